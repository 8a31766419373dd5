"""Translations for the methods of pandas' objects, and of their groups and windows."""

import sys
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd
from numpy import ndarray

from fastops._core.dtypes import FLOAT64, INT64
from fastops._core.lanes import Groups
from fastops._core.op import Reduction
from fastops._core.views import View
from fastops._interop.columnar.blocks import Block, Storage, Values
from fastops._interop.columnar.reductions import reduce_pieces, select
from fastops._interop.pandas import columns
from fastops._interop.pandas.reductions import reduce_frame
from fastops._interop.pandas.views import GroupByView, reduce_groups, values_in_groups
from fastops._interop.pandas.windows import WindowsView, values_in_windows
from fastops._numpy_conventions import NotCoveredError, name_of
from fastops.ops.order import median, nanmedian
from fastops.ops.order.arguments import median_op, quantile_op
from fastops.ops.order.rule import select_from_array

if int(pd.__version__.partition(".")[0]) < 3:
    raise ImportError("it needs pandas 3")

_INTERPOLATIONS = ("linear", "lower", "higher", "midpoint", "nearest")
_HAS_PYTHON_SCALARS = hasattr(pd.options.future, "python_scalars")
_AXES = {0: 0, "index": 0, "rows": 0, 1: 1, "columns": 1, None: None}


@lru_cache(maxsize=256)
def _storage_of(dtype: Any) -> Storage | None:
    """For integers, float32 and float64."""
    if isinstance(dtype, np.dtype):
        storage = Storage.NUMPY
    elif isinstance(dtype, pd.ArrowDtype):
        dtype, storage = dtype.numpy_dtype, Storage.ARROW
    elif dtype.construct_array_type() in (pd.arrays.IntegerArray, pd.arrays.FloatingArray):
        dtype, storage = dtype.numpy_dtype, Storage.NULLABLE
    else:
        return None
    return storage if dtype.isnative and (dtype.kind in "iu" or dtype.char in "fd") else None


def _numbers(x: Any, numeric_only: Any = False, skipna: Any = True) -> tuple[Any, set[Any]]:
    """The columns that take part, and how they are stored."""
    if type(x) is not pd.Series and type(x) is not pd.DataFrame:
        raise NotCoveredError(f"an object of type {type(x).__name__}")
    if type(numeric_only) is not bool or type(skipna) is not bool:
        raise NotCoveredError("a flag that is no bool")
    dtypes = [x.dtype] if x.ndim == 1 else columns.block_dtypes(x)
    storages = {_storage_of(dtype) if dtype.kind in "iuf" else None for dtype in dtypes}
    if None in storages:
        others = [own for own in dtypes if own.kind not in "iuf" or _storage_of(own) is None]
        if not numeric_only or x.ndim == 1:
            raise NotCoveredError(name_of(others[0]))
        return _numbers(columns.numeric_columns(x), False, skipna)
    if not len(x.index) or not storages:
        raise NotCoveredError("no values")
    if not skipna and storages != {Storage.NUMPY}:
        raise NotCoveredError("skipna=False with pd.NA")
    return x, storages


def _as_axis(axis: Any) -> int | None:
    if axis not in _AXES:
        raise NotCoveredError(f"axis={axis!r}")
    return _AXES[axis]


def _median_op(skipna: bool = True, axis: Any = None) -> Reduction:
    op: Reduction = median_op("nan" * skipna + "median", axis, None, False, None, None, "avg")
    return op


def _quantile_op(q: Any, interpolation: Any, axis: Any = None, skipna: bool = True) -> Reduction:
    if interpolation not in _INTERPOLATIONS:
        raise NotCoveredError(f"interpolation={interpolation!r}")
    if not isinstance(q, float | int | list | tuple | ndarray | np.number | pd.Index):
        raise NotCoveredError(f"q of type {type(q).__name__}")
    op = quantile_op("nan" * skipna + "quantile", axis, None, False, None, None, interpolation, q)
    if op.q.ndim > 1 or not op.q.size or (isinstance(q, ndarray) and not q.ndim):
        raise NotCoveredError(f"q of shape {op.q.shape}")
    return op


def _widened(op: Reduction) -> Reduction:
    return op.replace(widened=True)


def _as_scalar(value: Any, is_plain: bool = False) -> Any:
    is_plain = is_plain or (_HAS_PYTHON_SCALARS and pd.get_option("future.python_scalars"))
    return value.item() if is_plain and isinstance(value, np.generic) else value


def _uses_bottleneck() -> bool:
    """Which gives a Python float."""
    return "bottleneck" in sys.modules and pd.get_option("compute.use_bottleneck")


def series_median(self: Any, axis: Any, skipna: Any, numeric_only: Any) -> Any:
    _, (storage,) = _numbers(self, numeric_only, skipna)
    if axis != 0 and _as_axis(axis):
        raise NotCoveredError(f"axis={axis!r}")
    if storage == Storage.NUMPY:
        values = self.values
        is_compiled = skipna and values.dtype.char in "fdilq" and _uses_bottleneck()
        return _as_scalar((nanmedian if skipna else median)(values), is_compiled)
    op, pieces = _median_op(True, 0), columns.read_pieces(self, "x")
    (result,) = reduce_pieces(_widened(op) if storage == Storage.ARROW else op, pieces, None, None)
    return _as_scalar(columns.as_scalar(result), storage == Storage.ARROW)


def frame_median(self: Any, axis: Any, skipna: Any, numeric_only: Any) -> Any:
    x, storages = _numbers(self, numeric_only, skipna)
    if (axis := _as_axis(axis)) is None:
        if storages != {Storage.NUMPY}:
            raise NotCoveredError("axis=None with pd.NA")
        return series_median(pd.Series(x.values.ravel("K"), copy=False), 0, skipna, False)
    if Storage.ARROW in storages and (axis or len(storages) > 1):
        raise NotCoveredError("Arrow columns beside others, or across the columns")
    if storages == {Storage.NUMPY} and len(columns.block_dtypes(x)) == 1:
        values = (nanmedian if skipna else median)(x.values, axis)
        result = pd.Series(values, x.index.view() if axis else x.columns.view(), copy=False)
        return result.__finalize__(self, method="median")
    op = _median_op(skipna, axis)
    (result,) = reduce_frame(_widened(op) if Storage.ARROW in storages else op, x, None, None)
    return result.__finalize__(self, method="median")


def _quantiles(q: Any, interpolation: Any, x: Values) -> Values:
    """pandas' results are float64, unless values are missing and their own dtype holds them."""
    op, dtype = _quantile_op(q, interpolation, 0, x.storage != Storage.NULLABLE), x.data.dtype
    interpolates, misses = interpolation in ("linear", "midpoint"), False
    if interpolates and dtype != FLOAT64:
        if x.storage != Storage.ARROW:
            misses = x.mask is not None or (dtype.kind == "f" and bool(np.isnan(x.data.max())))
        op = op if misses else _widened(op)
    (result,) = select(op, x)
    if misses and dtype.kind != "f":
        whole = np.where(result.mask, 0, result.data)
        with np.errstate(invalid="ignore"):
            if ((cast := whole.astype(dtype)) == whole).all():
                return result._replace(data=cast)
    return result


def series_quantile(self: Any, q: Any, interpolation: Any) -> Any:
    _, (storage,) = _numbers(self)
    result = _quantiles(q, interpolation, columns.read(self, "x"))
    if not result.data.ndim:
        return _as_scalar(columns.as_scalar(result), storage == Storage.ARROW)
    return pd.Series(columns.as_array(result), pd.Index(q, FLOAT64), name=self.name, copy=False)


def frame_quantile(self: Any, q: Any, axis: Any, numeric_only: Any, interpolation: Any) -> Any:
    x, storages = _numbers(self, numeric_only)
    if (axis := _as_axis(axis)) is None or (axis and storages != {Storage.NUMPY}):
        raise NotCoveredError("quantiles of rows with pd.NA" if axis else "axis=None")
    x, qs = x.T if axis else x, _quantile_op(q, interpolation).q
    blocks = [
        Block(positions, _quantiles(qs.reshape(-1), interpolation, values))
        for positions, values in columns.read_blocks(x)
    ]
    result = columns.as_frame(blocks, pd.Index(q if qs.ndim else [q], FLOAT64), x.columns)
    result = result.__finalize__(self, method="quantile")
    return result if qs.ndim else result.iloc[0]


def _open_groups(source: Any, numeric_only: Any, skipna: Any = True) -> View:
    return GroupByView(source, _numbers(values_in_groups(source), numeric_only, skipna)[0])


def groups_median(self: Any, numeric_only: Any, skipna: Any = True) -> Any:
    view = _open_groups(self, numeric_only, skipna)
    result = view.relabel(reduce_groups(_median_op(skipna), view.x, view.lanes))
    return result.__finalize__(self.obj, method="groupby")


def _for_group_quantiles(x: Any, interpolation: str) -> Any:
    """NumPy's dtypes give float64, or int64 where integers are picked. Others keep theirs."""

    def needed(dtype: Any) -> Any:
        if not isinstance(dtype, np.dtype) or dtype.kind == "f":
            return FLOAT64 if isinstance(dtype, np.dtype) else dtype
        if interpolation not in ("lower", "higher"):
            return dtype
        if dtype == np.uint64:
            raise NotCoveredError("dtype uint64")
        return INT64

    if x.ndim == 1:
        return x if needed(x.dtype) == x.dtype else x.astype(needed(x.dtype))
    if all(needed(dtype) == dtype for dtype in columns.block_dtypes(x)):
        return x
    numbered = x.set_axis(range(x.shape[1]), axis=1)
    return numbered.astype(dict(enumerate(map(needed, x.dtypes)))).set_axis(x.columns, axis=1)


def groups_quantile(
    self: Any, q: Any, interpolation: Any = "linear", numeric_only: Any = False
) -> Any:
    op = _quantile_op(q, interpolation)
    if interpolation == "nearest":
        raise NotCoveredError("interpolation='nearest'")  # here pandas breaks ties by q
    view = _open_groups(self, numeric_only)
    return view.relabel(reduce_groups(op, _for_group_quantiles(view.x, interpolation), view.lanes))


def _require_members(grouping: Any) -> None:
    if not grouping.sizes.any():
        raise NotCoveredError("no values in any group")


def groups_transform(self: Any, func: Any) -> Any:
    if not isinstance(func, str) or func != "median":
        return NotImplemented
    view = _open_groups(self, False)
    assert isinstance(view.lanes, Groups)
    _require_members(view.lanes.grouping)
    result = reduce_groups(_median_op(), view.x, view.lanes._replace(transform=True))
    return result.__finalize__(self.obj) if result.ndim == 2 else result


def _over_windows(source: Any, op: Reduction, numeric_only: Any) -> Any:
    """In float64, and with infinities missing."""
    x, storages = _numbers(values_in_windows(source), numeric_only)
    if not op.measure.takes_q and pd.get_option("compute.use_numba"):
        raise NotCoveredError("the option compute.use_numba")
    view = WindowsView(source, x)
    if (groups := view.lanes.within) is not None:
        _require_members(groups)
        index = groups.keys.levels[0]  # pandas mishandles unused and missing categories here
        levels = [index.get_level_values(at) for at in range(index.nlevels)]
        has_gaps = not groups.sizes.all() or any(level.hasnans for level in levels)  # type: ignore[attr-defined]
        if has_gaps and any(level.dtype == "category" for level in levels):
            raise NotCoveredError("categorical keys with unused or missing labels")
    data = x.values if storages == {Storage.NUMPY} else x.to_numpy(FLOAT64, na_value=np.nan)
    if data.dtype.kind == "f" and (is_infinite := np.isinf(data)).any():
        data = np.where(is_infinite, np.nan, data)
    op = op if data.dtype == FLOAT64 else _widened(op)
    values = select_from_array(op.statistic._replace(lanes=view.lanes), op.q, data)
    if x.ndim == 1:
        return view.relabel(pd.Series(values, x.index.view(), name=x.name, copy=False))
    return view.relabel(pd.DataFrame(values, x.index.view(), x.columns.view(), copy=False))


def windows_median(self: Any, numeric_only: Any) -> Any:
    return _over_windows(self, _median_op(), numeric_only)


def windows_quantile(self: Any, q: Any, interpolation: Any, numeric_only: Any) -> Any:
    if (op := _quantile_op(q, interpolation)).q.ndim:
        raise NotCoveredError("several q")
    return _over_windows(self, op, numeric_only)
