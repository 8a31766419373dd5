"""Rolling statistics and filters: their inputs, their peers and their contests."""

import importlib
import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from importlib.util import find_spec
from typing import Any

import numpy as np

import fastops
from benchmarks.order_contests import scratch_bytes
from benchmarks.timing import Call, Contest
from benchmarks.workloads import Case, make_array

SECONDS_APART = 10  # on average, for spans of time


@dataclass(frozen=True)
class WindowCase:
    """Trailing windows along the first axis, or a centred box with repeated edges."""

    shape: tuple[int, ...]
    window: int  # items, or the side of a box
    dtype: str = "float32"
    op: str = "nanmedian"  # or "nanquantile", "nanmad", "hampel" or "median_filter"
    q: float = 0.5
    is_span: bool = False
    pattern: str = "normal"
    missing: float = 0.1
    in_blocks: bool = False

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def is_filter(self) -> bool:
        return self.op == "median_filter"

    def __str__(self) -> str:
        window = f"{'span of about' if self.is_span else 'window'} {self.window}"
        notes = [
            f"box {self.window}x{self.window}" if self.is_filter else window,
            f"q={self.q}"
            if self.op == "nanquantile"
            else self.op * (self.op in ("nanmad", "hampel")),
            self.pattern * (self.pattern != "normal"),
            f"missing={self.missing}" * (self.missing != 0.1 and not self.is_filter),
            "blocks" * self.in_blocks,
        ]
        return " ".join(["x".join(map(str, self.shape)), self.dtype, *filter(None, notes)])


SERIES = WindowCase((2_000_000,), 31)
FLOATS = ("float32", "float64")
ROLLING_TABLE = [
    replace(case, dtype=dtype)
    for dtype in FLOATS
    for case in (
        *(replace(SERIES, window=window) for window in (5, 31, 101, 1001, 10_001)),
        WindowCase((365, 100, 100), 15),
        *(replace(SERIES, window=window, op="nanquantile", q=0.9) for window in (31, 1001)),
    )
]
SPAN_TABLE = [replace(SERIES, window=w, dtype=d, is_span=True) for d in FLOATS for w in (30, 1000)]
MAD_TABLE = [
    replace(SERIES, window=window, dtype=dtype, op=op)
    for window in (31, 1001, 10_001)
    for op in ("nanmad", "hampel")
    for dtype in FLOATS
]
FILTER_TABLE = [
    WindowCase((1024, 1024), side, dtype, "median_filter", missing=0)
    for dtype in ("float32", "uint16")
    for side in (3, 5, 9, 21, 51)
]


def make_values(case: WindowCase) -> np.ndarray:
    options = {"pattern": case.pattern, "missing": case.missing, "in_blocks": case.in_blocks}
    return make_array(Case(case.shape, 0, case.dtype, **options))  # type: ignore[arg-type]


def make_times(case: WindowCase) -> np.ndarray:
    steps = np.random.default_rng(1).exponential(SECONDS_APART * 1000, case.shape[0])
    return np.cumsum(steps).astype("M8[ms]")


def _span(case: WindowCase) -> np.timedelta64:
    return np.timedelta64(case.window * SECONDS_APART, "s")


def own_call(case: WindowCase, x: np.ndarray) -> Call:
    """Making the view, and checking its times, is part of every call."""
    window, times = (_span(case), make_times(case)) if case.is_span else (case.window, None)
    if case.is_filter:
        return partial(fastops.ndimage.median_filter, x, case.window, mode="nearest")
    if case.op == "hampel":
        return partial(fastops.hampel, x, window, 0, times=times)
    statistic, q = getattr(fastops, case.op), [case.q] * (case.op == "nanquantile")
    return lambda: statistic(fastops.rolling(x, window, 0, times=times), *q)


def _bottleneck(bottleneck: Any, case: WindowCase, x: np.ndarray) -> Call | None:
    """No peer has a rolling MAD, so the mark for that is this moving median."""
    is_compiled = case.dtype in (*FLOATS, "int32", "int64")  # or it takes each window's median anew
    if case.is_span or case.is_filter or case.q != 0.5 or not is_compiled:
        return None
    return partial(bottleneck.move_median, x, min(case.window, len(x)), 1, 0)


def _scipy(ndimage: Any, case: WindowCase, x: np.ndarray) -> Call | None:
    """It gets data without NaN. Only in one dimension is its time less than linear in the size."""
    items = case.window ** (1 + case.is_filter)
    if case.is_span or (x.ndim > 1 and items * x.size > 5e8) or x.dtype == np.float16:
        return None
    clean = make_values(replace(case, missing=0))
    options = {"axes": (0,)} if x.ndim > 1 and not case.is_filter else {}
    return partial(ndimage.percentile_filter, clean, 100 * case.q, case.window, **options)


def _pandas(pd: Any, case: WindowCase, x: np.ndarray) -> Call | None:
    if case.is_filter:
        return None
    frame = pd.DataFrame(x.reshape(len(x), -1), make_times(case) if case.is_span else None)
    view = partial(frame.rolling, pd.Timedelta(_span(case)) if case.is_span else case.window, 1)
    return lambda: view().median() if case.q == 0.5 else view().quantile(case.q)


def _polars(polars: Any, case: WindowCase, x: np.ndarray) -> Call | None:
    if x.ndim > 1:
        return None
    frame = polars.DataFrame({"t": make_times(case), "x": x}, nan_to_null=True).set_sorted("t")
    values, options = polars.col("x"), {"interpolation": "linear", "min_samples": 1}
    if case.is_span:
        moving = values.rolling_quantile_by("t", _span(case).item(), quantile=case.q, **options)
    else:
        moving = values.rolling_quantile(case.q, window_size=case.window, **options)
    return partial(frame.select, moving)


def _opencv(cv2: Any, case: WindowCase, x: np.ndarray) -> Call | None:
    is_small = case.window <= 5 and case.dtype in ("float32", "uint16", "int16")
    takes = case.is_filter and case.window % 2 and (is_small or case.dtype == "uint8")
    return partial(cv2.medianBlur, x, case.window) if takes else None


def _diplib(diplib: Any, case: WindowCase, x: np.ndarray) -> Call | None:
    box = diplib.Kernel(case.window, "rectangular")
    return partial(diplib.MedianFilter, x, box, ["zero order"]) if case.is_filter else None


PEERS = {
    "bottleneck": ("bottleneck", _bottleneck),
    "scipy": ("scipy.ndimage", _scipy),
    "pandas": ("pandas", _pandas),
    "polars": ("polars", _polars),
    "opencv": ("cv2", _opencv),
    "diplib": ("diplib", _diplib),
}


def peer_call(name: str, case: WindowCase, x: np.ndarray) -> Call | None:
    module, prepare = PEERS[name]
    is_installed = find_spec(module.partition(".")[0])
    return prepare(importlib.import_module(module), case, x) if is_installed else None


def _expected(case: WindowCase, x: np.ndarray, row: int) -> Any:
    start, stop = row - case.window + 1, row + 1
    if case.is_filter:
        rows, cols = ((np.arange(case.window) + at - case.window // 2) for at in (row, 0))
        box = x.take(rows, 0, mode="clip").take(cols, 1, mode="clip")
        return np.sort(box, None)[box.size // 2]
    if case.is_span:
        start = np.searchsorted(times := make_times(case), times[row] - _span(case), "right")
    elif case.op == "hampel":
        start, stop = row - case.window // 2, row + (case.window + 1) // 2
    lane = x[max(start, 0) : stop].astype(float)
    centre = np.nanquantile(lane, case.q, 0)
    spread = np.nanmedian(abs(lane - centre), 0)
    if case.op == "hampel":
        return np.where(abs(x[row] - centre) > 3 * 1.4826 * spread, centre, x[row])
    return spread if case.op == "nanmad" else centre


def _checked_call(case: WindowCase, x: np.ndarray) -> Call:
    result = (call := own_call(case, x))()
    result = result.values if case.op == "hampel" else result[:, 0] if case.is_filter else result
    for row in (0, len(x) // 2, len(x) - 1):
        np.testing.assert_allclose(
            result[row], _expected(case, x, row), 1e-3, 1e-3, err_msg=str(case)
        )
    return call


def against_peers(case: WindowCase, names: Any = PEERS) -> Contest:
    """The promise of memory adds a few windows a thread to that of whole axes."""
    x = make_values(case)
    calls = {"fastops": _checked_call(case, x)}
    calls |= {name: call for name in names if (call := peer_call(name, case, x))}
    windows = 8 * 8 * case.window ** (1 + case.is_filter) * fastops.get_num_threads()
    memory = round(scratch_bytes(calls["fastops"])[0] / (max(16e6, x.nbytes / 10) + windows), 3)
    return Contest(str(case), case.size, {name: [call] for name, call in calls.items()}, memory)


def _against(case: WindowCase, mark: str, other: WindowCase, calls: int = 1) -> Contest:
    ours, theirs = (_checked_call(one, make_values(one)) for one in (case, other))
    contestants = {"fastops": [ours], mark: [lambda: [theirs() for _ in range(calls)]]}
    return Contest(str(case), case.size, contestants)  # type: ignore[arg-type]


def against_the_table() -> Iterator[Contest]:
    for usual in (SERIES, replace(SERIES, window=1001, dtype="float64")):
        for change in (
            {"window": usual.window - 1},
            {"window": (1 << usual.window.bit_length()) + 1},
            {"op": "nanquantile", "q": 0.001},
            {"op": "nanquantile", "q": 1.0},
            {"pattern": "trending"},
            {"pattern": "sorted"},
            {"pattern": "two-valued"},
            {"missing": 0.5, "in_blocks": True},
        ):
            yield _against(replace(usual, **change), "clean", usual)  # type: ignore[arg-type]


def against_a_tenth() -> Iterator[Contest]:
    for usual in (SERIES, replace(SERIES, window=1001, dtype="float64")):
        yield _against(replace(usual, shape=(20_000_000,)), "ten calls", usual, 10)
    for dtype in FLOATS:
        for window in (5, 31, 101, 1001, 10_001, 50_001):
            case = replace(SERIES, window=window, dtype=dtype)
            yield _against(replace(case, window=10 * window), "a tenth of the window", case)


def through_libraries() -> Iterator[Contest]:
    """Making the library's view is part of both times."""
    import pandas as pd
    import xarray as xr

    def contest(label: str, size: int, library: str, make: Call) -> Contest:
        calls = {"fastops": lambda: fastops.nanmedian(make()), library: lambda: make().median()}
        np.testing.assert_allclose(*(call() for call in calls.values()), atol=1e-6)
        return Contest(label, size, {name: [call] for name, call in calls.items()})

    case = replace(SERIES, shape=(1_000_000,), dtype="float64")
    series = pd.Series(make_values(case), make_times(case))
    by_key = series.groupby(np.random.default_rng(2).integers(1000, size=case.size))
    for label, make in {
        "rolling(31)": partial(series.rolling, 31, 1),
        'rolling("5min")': partial(series.rolling, "5min"),
        "expanding()": series.expanding,
        "groupby.rolling(7)": partial(by_key.rolling, 7, 1),
        'groupby.rolling("1D")': partial(by_key.rolling, "1D"),
    }.items():
        yield contest(f"{label} of {case.size} float64", case.size, "pandas", make)
    cube = xr.DataArray(make_values(WindowCase((365, 100, 100), 0)), dims=("time", "y", "x"))
    for label, make in {
        "rolling(time=15)": partial(cube.rolling, time=15, min_periods=1),
        "rolling(y=3, x=3)": partial(cube[:36].rolling, y=3, x=3, center=True, min_periods=1),
    }.items():
        size = make().obj.size
        yield contest(f"{label} of {size // 10_000}x100x100 float32", size, "xarray", make)
