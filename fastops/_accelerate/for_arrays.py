"""Translations for the functions of NumPy, bottleneck and SciPy, which take plain arrays."""

import warnings
from collections.abc import Callable
from functools import cache
from operator import index
from typing import Any

import numpy as np
from numpy import ndarray

from fastops._core.dtypes import FLOAT64, native
from fastops._core.measures import Quantiles
from fastops._core.methods import ALL_METHODS
from fastops._core.statistic import Statistic
from fastops._cpu.memo import Memo
from fastops._numpy_conventions import (
    ALL_NAN,
    ORIGINALS,
    Call,
    NotCoveredError,
    Sample,
    name_of,
    prepare_call,
    run_call,
)
from fastops.ndimage import median_filter
from fastops.ops.order import median, nanmedian
from fastops.ops.order.arguments import HALF
from fastops.ops.order.rolling import rolling
from fastops.ops.order.rule import select_from_array

_BOTTLENECK_DTYPES = frozenset(map(np.dtype, ("f4", "f8", "i4", "i8")))
_FILTER_DTYPES = frozenset(map(np.dtype, "?bBhHiIlLqQfd"))
_MOST_WARNINGS = 16  # NumPy gives one for each lane with no value


def with_values(a: Any, dtypes: frozenset[Any] | None = None) -> Any:
    """Each library has ways of its own with nothing, and no time to gain there."""
    if dtypes is not None and a.dtype not in dtypes:
        raise NotCoveredError(name_of(a.dtype))
    if not a.size or not a.ndim:
        raise NotCoveredError("no values" if a.ndim else "a scalar")
    return a


@cache
def first_lane_decides_dtype() -> bool:
    """Older versions of NumPy give the input's dtype if the first lane is all NaN."""
    sample = np.full(1, np.nan, np.float32).view(Sample)
    with warnings.catch_warnings(action="ignore"):
        return bool(ORIGINALS["nanquantile"](sample, np.zeros(1)).dtype == np.float32)


def _check_quantiles(call: Call, a: ndarray, q: Any) -> None:
    """Where NumPy's byte order, ranks, axes or exceptions are accidents of its code."""
    if not a.dtype.isnative and ALL_METHODS[call.op.measure.method].picks:
        raise NotCoveredError("a method that picks values, in another byte order")
    if getattr(q, "dtype", FLOAT64).char in "ef":
        raise NotCoveredError("q in float32 or float16")
    is_spread = call.weights is not None and call.weights.shape != a.shape
    if call.op.statistic.skips_nan and (call.op.q.ndim > 1 or is_spread):
        raise NotCoveredError("NaN skipped with a 2-D q, or with weights that lanes share")


def reduce_as_numpy(
    name: str, a: ndarray, axis: Any, out: Any, keepdims: Any, quantile: dict[str, Any]
) -> tuple[Any, Any]:
    """As `run_call`, but with the oddities that `fastops.numpy` does without."""
    if a.dtype.kind == "M" and not quantile:
        raise NotCoveredError("dates")
    call = prepare_call(name, a, axis, out, keepdims, quantile)
    if quantile:
        _check_quantiles(call, a, quantile["q"])
    result, empty_lanes = run_call(call, a, out)
    starts_empty = empty_lanes is not None and empty_lanes.flat[0]
    if starts_empty and quantile and out is None and first_lane_decides_dtype():
        result = result.astype(a.dtype if call.op.q.ndim else native(a.dtype))
    if call.weights is not None and not result.ndim and result == result:
        result = np.asarray(result)  # with weights, NumPy gives an array of no dimensions
    return result, empty_lanes


def _as_in_numpy(name: str, a: Any, axis: Any, out: Any, keepdims: Any, **quantile: Any) -> Any:
    """NumPy has dispatched already, so whatever is here becomes an array as it would there."""
    if type(a) is not ndarray:
        if type(a) is Sample:
            return NotImplemented
        if type(a := np.asanyarray(a)) not in (ndarray, np.memmap):
            raise NotCoveredError(f"an array of type {type(a).__name__}")
        a = np.asarray(a)
    if out is not None and type(out) is not ndarray:
        raise NotCoveredError(f"out of type {type(out).__name__}")
    result, empty_lanes = reduce_as_numpy(name, with_values(a), axis, out, keepdims, quantile)
    if empty_lanes is not None:
        for _ in range(min(int(np.count_nonzero(empty_lanes)), _MOST_WARNINGS)):
            warnings.warn(ALL_NAN, RuntimeWarning, 5)  # past the patch and NumPy's function
    return result


def _numpy_median(name: str) -> Callable[..., Any]:
    def translate(a: Any, axis: Any, out: Any, overwrite_input: Any, keepdims: Any) -> Any:
        return _as_in_numpy(name, a, axis, out, keepdims)

    return translate


def _numpy_quantile(name: str) -> Callable[..., Any]:
    def translate(
        a: Any,
        q: Any,
        axis: Any,
        out: Any,
        overwrite_input: Any,
        method: Any,
        keepdims: Any,
        weights: Any,
    ) -> Any:
        return _as_in_numpy(name, a, axis, out, keepdims, q=q, method=method, weights=weights)

    return translate


numpy_median, numpy_nanmedian = map(_numpy_median, ("median", "nanmedian"))
numpy_quantile, numpy_nanquantile, numpy_percentile, numpy_nanpercentile = map(
    _numpy_quantile, ("quantile", "nanquantile", "percentile", "nanpercentile")
)


def _bottleneck_median(function: Callable[..., Any]) -> Callable[..., Any]:
    def translate(a: Any, axis: Any = None) -> Any:
        """For other dtypes, bottleneck calls NumPy."""
        a = with_values(np.asarray(a), _BOTTLENECK_DTYPES)
        result = function(a, axis if axis is None or type(axis) is bool else index(axis))
        return result if type(result) is ndarray else float(result)

    return translate


bottleneck_median, bottleneck_nanmedian = map(_bottleneck_median, (median, nanmedian))


@Memo
def _moving_median(shape: tuple[int, ...], window: Any, min_count: Any, axis: Any) -> Statistic:
    min_count = window if min_count is None else min_count
    if not 1 <= min_count <= index(window) <= shape[index(axis)]:
        raise NotCoveredError("a window or min_count that is out of range")
    lanes = rolling(np.broadcast_to(0, shape), window, axis, min_count=min_count).lanes
    return Statistic("nanmedian", Quantiles(), lanes, True)


def bottleneck_move_median(a: Any, window: Any, min_count: Any = None, axis: Any = -1) -> Any:
    a = with_values(np.asarray(a))
    if a.dtype.kind not in "iuf":
        raise NotCoveredError(name_of(a.dtype))
    result = select_from_array(_moving_median(a.shape, window, min_count, axis), HALF, a)
    return result if a.dtype.isnative or a.dtype.kind != "f" else result.astype(a.dtype)


def scipy_median_filter(
    input: Any, size: Any, footprint: Any, output: Any, mode: Any, cval: Any, origin: Any, axes: Any
) -> Any:
    x = np.asarray(input)
    is_swapped = x.ndim > 1 and not x.dtype.isnative  # in one dimension SciPy may refuse it
    with_values(x.view(x.dtype.newbyteorder()) if is_swapped else x, _FILTER_DTYPES)
    if size is not None and footprint is not None:
        raise NotCoveredError("both size= and footprint=")
    if x.ndim == 1 and footprint is not None and not np.all(footprint):
        raise NotCoveredError("a 1-D footprint with gaps")  # which SciPy fills
    is_array = isinstance(output, ndarray)
    if output is not None and np.dtype(output.dtype if is_array else output) != x.dtype:
        raise NotCoveredError("an output of another dtype")
    if is_array and type(output) is not ndarray:
        raise NotCoveredError(f"an output of type {type(output).__name__}")
    return median_filter(x, size, footprint, output, mode, cval, origin, axes=axes)
