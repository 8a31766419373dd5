"""From a caller's times and the length of a window to its spans, with no rounding of units."""

import datetime
import math
import sys
from fractions import Fraction
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy import ndarray

from fastops._core.dtypes import as_numpy_time
from fastops._core.imports import load
from fastops._core.views import Labels
from fastops._cpu.grouping import Grouping
from fastops._cpu.memo import Memo
from fastops._cpu.spans import Stop, TimeSpans

CLOSED = ("right", "left", "both", "neither")

_MONTHS = {"Y": 12, "M": 1}
_SECONDS = {"W": 604800, "D": 86400, "h": 3600, "m": 60, "s": 1} | {
    unit: Fraction(1, 1000**power)
    for power, unit in enumerate(("ms", "us", "ns", "ps", "fs", "as"), 1)
}
_MOST_TICKS = 2**64 - 1


def is_duration(window: Any) -> bool:
    """pandas' offsets have `freqstr`."""
    kinds = str, datetime.timedelta, np.timedelta64
    return isinstance(window, kinds) or hasattr(window, "freqstr")


def _as_timedelta(window: Any) -> Any:
    if isinstance(window, datetime.timedelta | np.timedelta64):
        return window if isinstance(window, np.timedelta64) else as_numpy_time(window)
    try:
        return np.timedelta64(load("pandas").tseries.frequencies.to_offset(window).nanos, "ns")
    except ImportError:
        raise TypeError(f"window={window!r} needs pandas: or pass a numpy.timedelta64") from None
    except (ValueError, OverflowError) as error:
        raise ValueError(f"window={window!r} is not a duration of fixed length: {error}") from None


def _in_ticks(window: Any, dtype: np.dtype[Any]) -> Fraction:
    """The length of the window in the unit of the times."""
    if is_duration(window) != (dtype.kind in "mM"):
        wanted = "a duration" if dtype.kind in "mM" else "a number"
        raise TypeError(f"window={window!r} must be {wanted}, since times have dtype {dtype}")
    if dtype.kind not in "mM":
        if isinstance(window, bool) or not isinstance(window, Real):
            raise TypeError(f"window={window!r} must be one number, since times are given")
        if not isinstance(window, Integral) and not math.isfinite(window):
            raise ValueError(f"window={window!r} must be finite")
        return Fraction(int(window) if isinstance(window, Integral) else float(window))
    duration = _as_timedelta(window)
    (unit, step), (tick, tick_step) = np.datetime_data(duration.dtype), np.datetime_data(dtype)
    for table in (_SECONDS, _MONTHS):
        if unit in table and tick in table:
            return Fraction(int(duration.astype(np.int64)) * step * table[unit]) / (
                tick_step * table[tick]
            )
    raise ValueError(f"window={window!r} has no fixed length in times of dtype {dtype}")


def _plain_times(labels: Labels) -> ndarray:
    times = labels.values
    if labels.categories is not None or times.dtype.kind not in "iufmMO":
        kind = times.dtype if labels.categories is None else labels.categories.dtype
        raise TypeError(f"times must be dates, durations or numbers, not of dtype {kind}")
    gaps = [labels.missing]
    if times.dtype.kind not in "iu":
        gaps += [np.isnat(times) if times.dtype.kind in "mM" else times != times]
        gaps += [[time is None for time in times] if times.dtype == object else None]
    for row in (np.argmax(gap) for gap in gaps if gap is not None and np.count_nonzero(gap)):
        raise ValueError(f"times must not be missing, but the one at position {row} is")
    if times.dtype == object:  # the dates of any calendar have differences
        try:
            return np.array([as_numpy_time(time - times[0]) for time in times], "m8")
        except (TypeError, ValueError):
            raise TypeError(
                "times must be dates, durations or numbers, not other objects"
            ) from None
    if times.dtype.kind == "f" and np.isinf(times).any():
        raise ValueError("times must be finite")
    return times


def _as_numbers(times: ndarray) -> ndarray:
    """Contiguous int64 or float64, with the same differences."""
    if times.dtype.kind == "f":
        return np.require(times, np.float64, ["C", "A"])
    if times.dtype.kind == "u":
        return (times.astype(np.uint64) ^ np.uint64(1 << 63)).view(np.int64)
    ticks = times if times.dtype.kind == "i" else times.view(times.dtype.str[0] + "i8")
    return np.require(ticks, np.int64, ["C", "A"])


def _reach(length: Fraction, is_closed: bool, is_float: bool) -> float:
    if is_float:
        reach = float(min(length, Fraction(sys.float_info.max)))
        return reach if is_closed else math.nextafter(reach, -math.inf)
    return min(math.floor(length) if is_closed else math.ceil(length) - 1, _MOST_TICKS)


@Memo
def _reaches(window: Any, dtype: str, center: bool, closed: str) -> ndarray:
    length, is_float = _in_ticks(window, np.dtype(dtype)), np.dtype(dtype).kind == "f"
    if length <= 0:
        raise ValueError(f"window={window!r} must be positive")
    ends = closed in ("left", "both"), closed in ("right", "both")
    reaches = [_reach(length / (1 + center), is_closed, is_float) for is_closed in ends]
    return np.array(reaches, "f8" if is_float else "u8")


def make_spans(
    window: Any, labels: Labels, center: bool, closed: str, within: Grouping | None
) -> TimeSpans:
    """Within groups, the spans are those of the rows in the order of `within.members`."""
    given = _plain_times(labels)
    if not given.size:  # an empty list has no dtype to speak of
        given = np.empty(0, getattr(window, "dtype", "m8[ns]") if is_duration(window) else float)
    reaches = _reaches(window, given.dtype.str, center, closed)
    times, series = _as_numbers(given), np.array([0, len(given)], np.int64)
    if len(times) >= 2**31:
        raise ValueError("there must be fewer than 2**31 times")
    if within is not None:
        times, series = times[within.members], np.append(0, within.sizes.cumsum(dtype=np.int64))
    falls = np.flatnonzero(times[1:] < times[:-1]) + 1
    if len(falls) and len(wrong := np.setdiff1d(falls, series)):
        row = wrong[0] if within is None else within.members[wrong[0]]
        scope = "" if within is None else " within a group"
        raise ValueError(f"times must not decrease{scope}, but do at position {row}: sort first")
    has_right = closed in ("right", "both")
    stop = Stop.AHEAD if center else Stop.AT_OWN_ROW if has_right else Stop.BEFORE_OWN_TIME
    return TimeSpans(times, series, reaches, stop, str(window))
