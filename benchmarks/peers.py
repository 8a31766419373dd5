"""The other libraries that can do a case, each called as its users would call it."""

import functools
import importlib
import math
from collections.abc import Callable
from importlib.util import find_spec
from typing import Any

import numpy as np

from benchmarks.workloads import Case

Call = Callable[[], Any]
PEERS: dict[str, Callable[[Case, np.ndarray], Call | None]] = {}


def peer(name: str, module: str) -> Callable[..., Any]:
    """Register `prepare(library, case, x)`, which gives the call to time, or None."""

    def register(prepare: Callable[..., Call | None]) -> Callable[..., Call | None]:
        if find_spec(module.split(".")[0]):
            PEERS[name] = lambda case, x: prepare(importlib.import_module(module), case, x)
        return prepare

    return register


def with_nan(case: Case, x: np.ndarray) -> np.ndarray:
    """What a library that knows only NaN needs first. It is part of that library's time."""
    if case.marker == "nan":
        return x
    gaps = x == case.nodata if case.marker == "nodata" else np.ma.getmaskarray(x)
    blank = np.array("NaT", x.dtype) if x.dtype.kind in "mM" else np.float32(np.nan)
    return np.where(gaps, blank, np.asarray(x))


def has_nan(case: Case) -> bool:
    return case.marker != "nan" or np.dtype(case.dtype).kind not in "biu"


def by_name(library: Any, case: Case, x: np.ndarray, name: str, *q: Any) -> Call | None:
    """Most libraries follow NumPy's names. Their plain forms are faster where NaN is impossible."""
    if case.op.startswith("nan") or case.marker != "nan":
        names = [f"nan{name}"] if has_nan(case) else [name, f"nan{name}"]
    else:
        names = [name]
    function = next((getattr(library, n) for n in names if hasattr(library, n)), None)
    if function is None or case.mode != "avg":
        return None
    return lambda: function(with_nan(case, x), *q, axis=case.axis)


def numpy_style(library: Any, case: Case, x: np.ndarray) -> Call | None:
    if case.op == "nanmad":
        median = getattr(library, "nanmedian", None)
        return median and (lambda: composed_mad(median, with_nan(case, x), case.axis))
    if case.q:
        return by_name(library, case, x, "quantile", np.array(case.q))
    return by_name(library, case, x, "median")


def composed_mad(median: Any, x: np.ndarray, axis: Any) -> Any:
    centre = median(x, axis=axis)
    return median(np.abs(x - (centre if axis is None else np.expand_dims(centre, axis))), axis=axis)


for _name in ("numpy", "bottleneck", "numbagg", "reducers"):
    peer(_name, _name)(numpy_style)


@peer("fastpercentile", "fastpercentile")
def _fastpercentile(library: Any, case: Case, x: np.ndarray) -> Call | None:
    if case.q:
        return by_name(library, case, x, "percentile", 100 * np.array(case.q))
    return numpy_style(library, case, x)


@peer("torch", "torch")
def _torch(torch: Any, case: Case, x: np.ndarray) -> Call | None:
    """torch's own median is the lower one, which is no more work than the midpoint."""
    if case.op == "nanmad" or isinstance(case.axis, tuple):
        return None
    prefix = "nan" if case.op.startswith("nan") or case.marker != "nan" else ""
    dim = {} if case.axis is None else {"dim": case.axis}

    def call() -> Any:
        data = with_nan(case, x)
        tensor = torch.from_numpy(data if min(data.strides) >= 0 else data.copy())
        if case.q:
            q = torch.tensor(case.q, dtype=tensor.dtype)
            return getattr(torch, f"{prefix}quantile")(tensor, q, **dim)
        return getattr(torch, f"{prefix}median")(tensor, **dim)

    return call


@peer("polars", "polars")
def _polars(polars: Any, case: Case, x: np.ndarray) -> Call | None:
    if x.ndim > 1 or case.op not in ("nanmedian", "nanquantile") or case.mode != "avg":
        return None
    series = polars.Series(np.ascontiguousarray(with_nan(case, x)), nan_to_null=True)
    if case.q:
        return lambda: series.quantile(list(case.q or ()), "linear")
    return lambda: series.median()


@peer("scipy", "scipy.stats")
def _scipy(stats: Any, case: Case, x: np.ndarray) -> Call | None:
    policy = "omit" if case.op.startswith("nan") or case.marker != "nan" else "propagate"
    options = {"axis": case.axis, "nan_policy": policy}
    if case.op == "nanmad":
        return lambda: stats.median_abs_deviation(with_nan(case, x), **options)
    if case.mode != "avg" or isinstance(case.axis, tuple):
        return None
    if not case.q:
        return lambda: stats.quantile(with_nan(case, x), 0.5, **options)
    axis = case.axis or 0
    q = np.array(case.q)
    if case.axis is not None:
        q = q.reshape([-1 if dim == axis else 1 for dim in range(x.ndim)])
    return lambda: np.moveaxis(
        stats.quantile(with_nan(case, x), q, keepdims=case.axis is not None or None, **options),
        axis,
        0,
    )


@peer("astropy", "astropy.stats")
def _astropy(stats: Any, case: Case, x: np.ndarray) -> Call | None:
    if case.op != "nanmad":
        return None
    return lambda: stats.median_absolute_deviation(with_nan(case, x), case.axis, ignore_nan=True)


def as_rows(x: np.ndarray, axis: Any) -> np.ndarray:
    axes = range(x.ndim) if axis is None else np.atleast_1d(axis)
    moved = np.moveaxis(x, axes, range(-len(axes), 0))
    kept = moved.shape[: x.ndim - len(axes)]
    return moved.reshape(*kept, math.prod(x.shape[a] for a in axes))


def by_sorting(case: Case, x: np.ndarray, axis: Any) -> Any:
    """`np.sort`, then pick among the values that are not NaN. It is also the race's reference."""
    if not isinstance(axis, int):
        x, axis = as_rows(x, axis), -1
    ordered = np.sort(x, axis)
    length = ordered.shape[axis]
    counts = np.full(np.take(ordered, [0], axis).shape, length)
    if x.dtype.kind not in "biu":
        counts = np.count_nonzero(ordered == ordered, axis, keepdims=True)
        if not case.op.startswith("nan") and case.marker == "nan":
            counts = np.where(counts < length, 0, counts)
    results = []
    for q in case.q or (0.5,):
        place = (counts - 1) * q
        lower = np.take_along_axis(ordered, np.floor(place).astype(int), axis)
        if case.mode == "avg":
            upper = np.take_along_axis(ordered, np.ceil(place).astype(int), axis)
            lower = lower + (upper - (lower * 1.0 if x.dtype.kind == "b" else lower)) * (place % 1)
        results.append(lower.squeeze(axis))
    return np.stack(results) if case.q else results[0]


@peer("sort", "numpy")
def sort_peer(_: Any, case: Case, x: np.ndarray) -> Call:
    median = functools.partial(by_sorting, case)
    if case.op == "nanmad":
        return lambda: composed_mad(median, with_nan(case, x), case.axis)
    if case.mode == "min" and isinstance(case.axis, int):

        def with_indices() -> Any:
            data = with_nan(case, x)
            values = median(data, case.axis)
            return values, np.argmax(data == np.expand_dims(values, case.axis), case.axis)

        return with_indices
    return lambda: median(with_nan(case, x), case.axis)
