"""Decides whether a NumPy call suits the kernels, and dresses the result as NumPy would."""

import sys
import warnings
from collections import deque
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy import ndarray
from numpy.lib.array_utils import normalize_axis_tuple

from fastops._core.containers import find_adapter
from fastops._core.dtypes import FLOAT64, DType, Kind, native, ordered_kind
from fastops._core.op import Meta
from fastops._core.statistic import Plan
from fastops._core.weights import check_weights_dtype
from fastops._cpu.backend import CPU
from fastops._dispatch import apply, unbox
from fastops.ops.order.arguments import median_op, quantile_op
from fastops.ops.order.rule import OrderStatistic

NO_VALUE = np._NoValue
_MASK_DEPTH = 8  # of lists that are searched for masked arrays
ALL_NAN = "All-NaN slice encountered"

# Bound now, since a program may put those of `fastops.numpy` in their place.
ORIGINALS: dict[str, Any] = {
    name: getattr(np, name)
    for kind in ("median", "quantile", "percentile")
    for name in (kind, f"nan{kind}")
} | {"tril_indices": np.tril_indices, "triu_indices": np.triu_indices}


class NotCoveredError(Exception):
    """The kernels do not cover this call, or its library has an exception of its own for it."""


class Sample(ndarray):
    """What NumPy is asked about, which `accelerate` leaves to it."""


class Call(NamedTuple):
    op: OrderStatistic
    dtype: DType
    weights: ndarray | None


@lru_cache(maxsize=256)
def name_of(dtype: Any) -> str:
    """As a reason. Spelling it takes longer than a small call may."""
    return f"dtype {dtype}"


def _with_masks(items: Any, depth: int = 0) -> Any:
    """Stack nested lists that hold masked arrays. Others are returned as they are."""
    kinds = set(map(type, items))
    if kinds & {list, tuple} and depth < _MASK_DEPTH:
        rows = [_with_masks(row, depth + 1) if type(row) in (list, tuple) else row for row in items]
        return np.ma.stack(rows) if any(map(np.ma.isMaskedArray, rows)) else items
    return np.ma.stack(items) if any(issubclass(k, np.ma.MaskedArray) for k in kinds) else items


def _as_input(a: Any) -> Any:
    """What NumPy would work on, with any mask. None leaves the call to the array's own library."""
    if isinstance(a, (list, tuple, deque)) and "numpy.ma" in sys.modules:
        a = _with_masks(a)
    found = find_adapter(type(a))
    if found and found[1].keeps_kind_in_numpy(a):
        return a
    if found and not isinstance(a, ndarray):
        a = found[1].as_in_numpy(a)
    elif not isinstance(a, ndarray) and not hasattr(a, "__array_function__"):
        a = np.asanyarray(a)
    if getattr(type(a), "__array_function__", None) is not ndarray.__array_function__:
        return None
    if type(a) is ndarray or type(a) is np.memmap:
        return np.asarray(a)
    # Subclasses wrap results in ways of their own, but NumPy would ignore a mask.
    return np.ma.MaskedArray(np.asarray(a), a.mask) if isinstance(a, np.ma.MaskedArray) else None


@lru_cache(maxsize=256)
def _numpy_dtype(name: str, dtype: DType, method: Any, q_type: Any, q_ndim: int) -> DType | None:
    """NumPy's rules vary with its version, so ask it on two values. None if it raises."""
    options: dict[str, Any] = {}
    if q_type is not None:
        q = q_type(0) if isinstance(q_type, type) else np.zeros((1,) * q_ndim, q_type)
        options = {"q": q, "method": method}
    try:
        sample = np.ones(2, np.int8).astype(dtype).view(Sample)
        return native(ORIGINALS[name](sample, **options).dtype)
    except (TypeError, ValueError):
        return None


def _plan_for(op: OrderStatistic, x: Any) -> Plan:
    return op.plan(Meta(tuple(size if size == size else None for size in x.shape), x.dtype))


def _op_and_dtype(
    name: str, x: Any, axis: Any, keepdims: Any, quantile: dict[str, Any]
) -> tuple[OrderStatistic, DType]:
    dtype = getattr(x, "dtype", None)
    kind = ordered_kind(dtype) if isinstance(dtype, np.dtype) else None
    if dtype is None or kind is None or (not x.ndim and isinstance(x, ndarray)):
        raise NotCoveredError(name_of(dtype) if kind is None else "a scalar")
    if axis is not None and (type(axis) is not int or not -x.ndim <= axis < x.ndim):
        axis = normalize_axis_tuple(axis, x.ndim)
    keepdims = keepdims is not NO_VALUE and bool(keepdims)
    if not quantile:
        op = median_op(name, axis, None, keepdims, None, None, "avg")
        wanted = _numpy_dtype(name, dtype, None, None, 0)
    else:
        q, method = quantile["q"], quantile["method"]
        is_scalar = type(q) in (int, float) or isinstance(q, np.number)
        q = q if is_scalar else np.asanyarray(q)
        is_plain = is_scalar or (type(q) is ndarray and q.dtype != object)
        if not is_plain or (x.size and not (is_scalar or q.size)):
            raise NotCoveredError("an unusual q")
        q_type: Any = type(q) if is_scalar else q.dtype
        wanted = _numpy_dtype(name, dtype, method, q_type, 0 if is_scalar else q.ndim)
        if name.endswith("percentile"):
            q = float(q) / 100 if is_scalar else np.divide(q, 100, dtype=FLOAT64)
        own_name = name.replace("percentile", "quantile")
        op = quantile_op(own_name, axis, None, keepdims, None, None, method, q)
        if wanted is not None and wanted.kind in "biu" and method == "linear":
            op = op.replace(method="lower")  # integer q, so 0 or 1
    if kind == Kind.TIME and (wanted is not None or not quantile):
        return op, native(dtype)  # NumPy has no median of dates
    if wanted is None or ordered_kind(wanted) is None:
        raise NotCoveredError(f"dtype {dtype} with this q and method")
    if wanted.kind in "biu" and 0 in x.shape and 0 not in _plan_for(op, x).shape:
        wanted = FLOAT64  # for NaN
    return op, wanted


def _plain_weights(x: Any, op: OrderStatistic, method: str, weights: Any) -> ndarray:
    """NumPy takes fewer shapes and methods than fastops."""
    weights, axis = np.asanyarray(weights), op.lanes.axis
    axes = range(x.ndim) if axis is None else np.atleast_1d(axis)
    shapes = x.shape, tuple(x.shape[entry] for entry in axes)
    if method != "inverted_cdf" or type(weights) is not ndarray or weights.shape not in shapes:
        raise NotCoveredError("weights of this type or shape, or with this method")
    if not x.size or not op.q.size:
        raise NotCoveredError("no values")
    check_weights_dtype(weights, op.measure, op.lanes)
    most = 2**52 if weights.dtype.kind in "iu" else sys.float_info.max
    if float(weights.max()) * x.size > most:
        raise NotCoveredError("huge weights")
    may_hide_nan = type(x) is ndarray and not op.statistic.skips_nan and not weights.all()
    if may_hide_nan and (x != x).any():  # in NumPy, a NaN of weight 0 still propagates
        raise NotCoveredError("NaN beside weights of zero")
    return weights


def prepare_call(
    name: str, x: Any, axis: Any, out: Any, keepdims: Any, quantile: dict[str, Any]
) -> Call:
    """Raises NotCoveredError, TypeError or ValueError for a call that is NumPy's to answer."""
    op, dtype = _op_and_dtype(name, x, axis, keepdims, quantile)
    plan = op.plan(x) if type(x) is ndarray else _plan_for(op, x)
    if (weights := quantile.get("weights")) is not None:
        weights = _plain_weights(x, op, quantile["method"], weights)
    if out is not None:
        if not isinstance(out, ndarray) or out.shape != plan.shape:
            raise NotCoveredError("out of another shape")
        if out.dtype != dtype and not out.dtype.kind == dtype.kind == "f":
            raise NotCoveredError("out of another dtype")
    if dtype.kind == "f" and (dtype if out is None else out.dtype) != plan.formula.result_dtype:
        op = op.replace(widened=True)
    return Call(op, dtype, weights)


def run_call(call: Call, x: Any, out: Any) -> tuple[Any, Any]:
    """The result, and None or the lanes with no value, of which NumPy warns."""
    (op, dtype, weights), empty_lanes = call, None
    if type(x) is ndarray:
        marks_empty = op.statistic.skips_nan or weights is not None
        (values,), is_empty = op.select(CPU, x, None, marks_empty, None, weights)
        lacks_weight = weights is not None and is_empty.any()
        if lacks_weight and (is_empty != op.select(CPU, x, None, True)[1]).any():
            raise ValueError("the weights of a lane are all zero")
        if values.size and (not x.size or (marks_empty and np.count_nonzero(is_empty))):
            empty_lanes = is_empty if x.size else np.True_
    else:
        (values,) = apply(*op.with_operands(x, None, weights))
    if out is None:
        return unbox(values if values.dtype == dtype else values.astype(dtype)), empty_lanes
    if find_adapter(type(out)) != find_adapter(type(values)):
        raise TypeError(f"out must be a {type(values).__name__}, like the result")
    out[...] = values
    return out, empty_lanes


def reduce_like_numpy(
    name: str, a: Any, axis: Any, out: Any, keepdims: Any, **quantile: Any
) -> Any:
    x = a if type(a) is ndarray else _as_input(a)
    try:
        call = prepare_call(name, x, axis, out, keepdims, quantile)
    except NotCoveredError:
        if isinstance(x, ndarray) and find_adapter(type(x)) and np.ma.is_masked(x) and x.ndim:
            raise TypeError(
                f"only NumPy's {name} can do this call, and it would ignore the mask of a"
            ) from None
    except (TypeError, ValueError):
        pass
    else:
        result, empty_lanes = run_call(call, x, out)
        if empty_lanes is not None:
            warnings.warn(ALL_NAN if x.size else "Mean of empty slice", RuntimeWarning, 3)
        return result
    # Another library's version of the function may not know NumPy's defaults.
    given = {"axis": axis, "out": out, "weights": quantile.pop("weights", None)}
    options = {key: value for key, value in given.items() if value is not None}
    if keepdims is not NO_VALUE:
        options["keepdims"] = keepdims
    q = [quantile.pop("q")] if quantile else []
    return ORIGINALS[name](a, *q, **options, **quantile)
