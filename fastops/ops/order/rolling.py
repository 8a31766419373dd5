"""The view of an array by its moving windows."""

from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy import ndarray

from fastops._core.arguments import as_flag, as_integer, clean_axis, resolve_window_axes
from fastops._core.containers import adapter_of, as_host_array
from fastops._core.footprints import MOST_WINDOW_ITEMS, NAMED_PADS, Footprint, Pad
from fastops._core.lanes import Groups, Windows
from fastops._core.views import View, describe_values
from fastops._cpu.grouping import Grouping
from fastops._cpu.memo import Memo
from fastops._cpu.times import CLOSED, is_duration, make_spans
from fastops._dispatch import call_outside_graph, is_compiling
from fastops.ops.order.arguments import clean_nodata


class Rolling(View):
    """The moving windows of an array. Make one with `rolling`.

    Examples
    --------
    >>> fastops.rolling(np.zeros((4, 100)), 5, axis=1, center=True)
    Rolling(ndarray of shape (4, 100), windows from -2 to 2 along axis 1)
    """

    __slots__ = ()
    lanes: Windows

    def __repr__(self) -> str:
        return f"Rolling({describe_values(self.x)}, {self.lanes.describe()})"


def _as_length(length: Any, window: Any) -> int:
    if isinstance(length, Real) and not isinstance(length, Integral):
        raise TypeError(
            f"window={window!r} must be a whole number of items, unless times are given"
        )
    allowed = "an integer, a tuple of them, a boolean array or a duration"
    if (length := as_integer(length, "window", allowed)) < 1:
        raise ValueError(f"window={window!r} must be positive")
    return int(length)


def _as_footprint(window: Any, center: bool, axis: Any) -> Footprint:
    flags = None
    if isinstance(window, tuple):
        shape = tuple(_as_length(length, window) for length in window)
    elif (given := as_host_array(window, "window")).dtype == bool and given.ndim:
        if not given.any():
            raise ValueError("window is an empty footprint: at least one entry must be true")
        shape, flags = given.shape, given
    elif isinstance(window, list) and given.ndim == 1:
        return _as_footprint(tuple(window), center, axis)
    elif given.ndim:
        raise TypeError(f"window is an array of {given.dtype}, but a footprint must be of booleans")
    else:
        shape = (_as_length(window, window),) * (len(axis) if isinstance(axis, tuple) else 1)
    if not shape:
        raise ValueError("window must have at least one axis")
    offsets = tuple(-(length // 2 if center else length - 1) for length in shape)
    return Footprint(offsets, shape) if flags is None else Footprint.of(offsets, flags)


def _as_min_count(min_count: Any) -> int:
    if (count := as_integer(min_count, "min_count")) < 0:
        raise ValueError(f"min_count={min_count} must not be negative")
    return count


def as_padding(pad: Any, window: Footprint, name: str = "pad") -> tuple[Pad, Any]:
    """The kind, and the constant."""
    if pad is None:
        return Pad.CUT_SHORT, None
    if np.prod(window.shape, dtype=object) > MOST_WINDOW_ITEMS:
        raise ValueError(f"a padded window of shape {window.shape} has more than 2**29 items")
    if not isinstance(pad, str):
        return Pad.CONSTANT, clean_nodata(pad, name)
    if pad not in NAMED_PADS:
        raise ValueError(f"pad={pad!r} must be None, a number, or one of {', '.join(NAMED_PADS)}")
    return NAMED_PADS[pad], None


@Memo
def _by_count(
    window: Any, axis: Any, center: Any, min_count: Any, closed: Any, pad: Any
) -> Windows:
    """With the axes as the caller named them."""
    axis, min_count = clean_axis(axis), _as_min_count(min_count)
    footprint = _as_footprint(window, as_flag(center, "center"), axis)
    if not isinstance(closed, str) or closed != "right":
        raise ValueError(f"closed={closed!r} is for spans of time, and this window is a count")
    if min_count > footprint.size:
        raise ValueError(f"min_count={min_count} is above the {footprint.size} items of a window")
    return Windows(axis, footprint, min_count, *as_padding(pad, footprint))


@Memo
def _of_plain_array(ndim: int, *options: Any) -> Windows:
    lanes = _by_count(*options)
    return lanes._replace(axis=resolve_window_axes(lanes.axis, ndim, len(lanes.footprint.shape)))


def _groups_of(view: View) -> tuple[Any, Grouping]:
    lanes = view.lanes
    if not isinstance(lanes, Groups) or lanes.windows is not None:
        raise TypeError("x is a view of windows already")
    if len(lanes.axis) != 1:
        raise ValueError("windows within groups need labels along one axis")
    assert isinstance(lanes.grouping, Grouping)
    return lanes.axis, lanes.grouping


def rolling(
    x: Any,
    window: Any,
    axis: Any = None,
    *,
    center: bool = False,
    min_count: int = 1,
    times: Any = None,
    closed: str = "right",
    pad: Any = None,
) -> Rolling:
    """View an array by its moving windows, for any order statistic.

    Pass the result in place of `x`, to get a moving median, quantile or MAD with the shape and the
    labels of `x`. It copies no values, and can be used again.

    Parameters
    ----------
    x : array_like or Grouped
        The values, in any container that the order statistics take. In a `grouped` view, each
        window stays within its group.
    window : int, tuple of int, array of bool, or duration
        The number of items, the shape of a box, a footprint, or a span of `times`. It may be longer
        than the data.
    axis : int, name, or tuple of them, optional
        An axis for each dimension of `window`. It may be left out if `window` has as many
        dimensions as `x`, and for the rows of a frame.
    center : bool, default False
        A window of w items is from ``i - w + 1`` to ``i``, or if centred from ``i - w // 2`` to
        ``i + (w - 1) // 2``.
    min_count : int, default 1
        A window with fewer values that are present has no value. In pandas, xarray and bottleneck
        the default is the length of the window.
    times : array_like or name, optional
        Dates, durations or numbers along `axis`, which never decrease and are never missing. With
        pandas and xarray, a duration such as ``"5min"`` uses the index by default.
    closed : {"right", "left", "both", "neither"}, default "right"
        The ends that belong to a span. ``"right"`` is from after ``t - w`` up to ``t``, or if
        centred from after ``t - w / 2`` up to ``t + w / 2``. Among equal times, a trailing window
        stops at its own row.
    pad : {"edge", "symmetric", "reflect", "wrap"} or scalar, optional
        What lies beyond the ends, as in ``numpy.pad``. By default, windows are cut short there.

    Returns
    -------
    Rolling
        It may also go into `grouped`: a group's lane is then all its members' windows together.

    Notes
    -----
    **Zero size.** An empty array has no windows, and gives an empty result.

    **Gradient.** None flows through a view: the backward pass raises NotImplementedError.

    Examples
    --------
    >>> x = np.array([1.0, np.nan, 3.0, 40.0, 5.0])
    >>> fastops.nanmedian(fastops.rolling(x, 3, center=True))
    array([ 1. ,  2. , 21.5,  5. , 22.5])
    >>> fastops.nanmedian(fastops.rolling([1, 2, 4, 8, 16], 2, times=[0, 1, 2, 3, 5]))
    array([ 1. ,  1.5,  3. ,  6. , 16. ])
    """
    is_by_count = times is None and (type(window) is int or not is_duration(window))
    if type(x) is ndarray and is_by_count and not is_compiling():
        return Rolling(x, _of_plain_array(x.ndim, window, axis, center, min_count, closed, pad))
    if is_compiling():
        options = {"center": center, "min_count": min_count, "closed": closed, "pad": pad}
        view: Rolling = call_outside_graph(rolling, x, window, axis, times=times, **options)
        return view
    grouped_axes = within = None
    if isinstance(x, View):
        (grouped_axes, within), x = _groups_of(x), x.x
        axis = grouped_axes if axis is None else axis
    adapter = adapter_of(x)
    if is_by_count:
        lanes = _by_count(window, axis, center, min_count, closed, pad)
        x, axes = adapter.find_window_axes(x, lanes.axis, len(lanes.footprint.shape))
    else:
        if pad is not None:
            raise ValueError(f"pad={pad!r} is for windows by count, and this one is a span of time")
        if not isinstance(closed, str) or closed not in CLOSED:
            raise ValueError(f"closed={closed!r} must be one of {', '.join(CLOSED)}")
        x, axes, labels = adapter.find_times(x, clean_axis(axis), times)
    if grouped_axes and grouped_axes != axes:
        raise ValueError(f"windows within groups must run along their axis, {grouped_axes[0]!r}")
    if not is_by_count:
        spans = make_spans(window, labels, as_flag(center, "center"), closed, within)
        lanes = Windows(axes, spans, _as_min_count(min_count))
    return Rolling(x, lanes._replace(axis=axes, within=within))
