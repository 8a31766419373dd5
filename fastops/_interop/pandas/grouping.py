"""pandas objects as labels, times and `where`, and the names by which a view finds those."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from numpy import ndarray

from fastops._core.arguments import Axis, check_where, resolve_grouped_axes, resolve_window_axes
from fastops._core.containers import as_host_operand, as_labels, check_label_shapes, check_times
from fastops._core.op import Reduction
from fastops._core.views import Labels
from fastops._core.weights import aligned_weights
from fastops._interop.columnar.blocks import Values
from fastops._interop.pandas import columns
from fastops._interop.pandas.labels import check_labels, numbered_axes


def _like(values: Values, keys: ndarray) -> Any:
    return columns.as_index(columns.as_array(values._replace(data=keys, mask=None)))


def read_labels(by: Any) -> Labels:
    if isinstance(by, pd.DataFrame):
        return Labels(by.to_numpy())
    if isinstance(by, pd.MultiIndex):
        raise TypeError("by is a MultiIndex: pass a tuple of its levels, or of their names")
    name = getattr(by, "name", None)
    array = by.array if isinstance(by, pd.Series | pd.Index) else by
    if isinstance(array, pd.Categorical):
        every = pd.Categorical.from_codes(np.arange(len(array.categories)), dtype=array.dtype)
        return Labels(array.codes, categories=pd.Index(every), name=name)
    if isinstance(array, pd.arrays.NumpyExtensionArray):
        is_text = isinstance(array.dtype, pd.StringDtype)
        restore = partial(pd.Index, dtype=array.dtype) if is_text else None
        return Labels(np.asarray(array), name=name, restore=restore)
    if values := columns.read_array(array):
        return Labels(values.data, values.mask, name=name, restore=partial(_like, values))
    try:
        codes, found = array.factorize()
    except (TypeError, NotImplementedError) as error:
        raise TypeError(f"by has labels that cannot be ordered: {error}") from None
    return Labels(codes, categories=columns.as_index(found), name=name)


def _is_name(x: Any, key: Any) -> bool:
    return pd.api.types.is_hashable(key) and (
        (x.ndim == 2 and key in x.columns) or (key is not None and key in x.index.names)
    )


def _look_up(x: Any, key: Any, name: str = "by") -> Any:
    if isinstance(key, pd.Grouper):
        raise TypeError(f"{name} is a pd.Grouper: pass x.groupby(by) in place of the view")
    if not _is_name(x, key):
        if pd.api.types.is_scalar(key):
            raise ValueError(f"{name}={key!r} names no column and no level of the index")
        return key
    if x.ndim == 1 or key not in x.columns:
        return x.index.get_level_values(x.index.names.index(key))
    column = x[key]
    if column.ndim == 2 or key in x.index.names:
        raise ValueError(f"{name}={key!r} is ambiguous: it names several columns or levels")
    return column


def find_groups(x: Any, by: Any, axis: Axis) -> tuple[Any, tuple[int, ...], list[Labels]]:
    """Columns that serve as keys leave the values."""
    is_names = type(by) is list and len(by) < 64 and all(_is_name(x, key) for key in by)
    if is_names and by and len(by) == len(x):
        raise ValueError(f"by={by!r} could be labels or names: pass an array, or a tuple of names")
    is_several = (is_names and by) or (isinstance(by, tuple) and not _is_name(x, by))
    given = list(by) if is_several else [by]
    keys = [_look_up(x, key) for key in given]
    labels = list(map(as_labels, keys))
    ndim = labels[0].values.ndim
    named = numbered_axes(0 if axis is None and ndim == 1 else axis, x.ndim)
    axes = resolve_grouped_axes(named, x.ndim, ndim)
    if names := [key for key in given if _is_name(x, key)]:
        if axes != (0,):
            raise ValueError(f"by={names[0]!r} labels the rows, but axis={axis!r}")
        x = x.drop(columns=[name for name in names if name in x.columns]) if x.ndim == 2 else x
    check_label_shapes(labels, [x.shape[axis] for axis in axes], axes)
    for key in keys:
        if isinstance(key, pd.Series | pd.DataFrame):
            for own, index in zip(axes, key.axes, strict=True):
                check_labels(x.axes[own], index, "x and by")
    return x, axes, labels


def find_window_axes(x: Any, axis: Axis, count: int | None) -> tuple[Any, tuple[int, ...]]:
    named = numbered_axes(0 if axis is None and count == 1 else axis, x.ndim)
    return x, resolve_window_axes(named, x.ndim, count)


def read_times(times: Any) -> Labels:
    if isinstance(getattr(times, "dtype", None), pd.PeriodDtype):
        times = pd.PeriodIndex(times).to_timestamp()
    return as_labels(times, "times")


def find_times(x: Any, axis: Axis, times: Any) -> tuple[Any, tuple[int, ...], Labels]:
    """A column that serves as the times leaves the values."""
    x, axes = find_window_axes(x, axis, 1)
    index = x.axes[axes[0]]
    if times is None and index.dtype.kind not in "mM" and not isinstance(index, pd.PeriodIndex):
        raise ValueError(f"a duration needs times: pass times=, as the index holds {index.dtype}")
    found = index if times is None else _look_up(x, times, "times")
    if isinstance(found, pd.Series):
        check_labels(index, found.index, "x and times")
    if x.ndim == 2 and _is_name(x, times) and times in x.columns:
        x = x.drop(columns=[times])
    return x, axes, check_times(read_times(found), len(index))


def as_flags(where: Any) -> ndarray:
    """NA counts as false."""
    for dtype in set(where.dtypes) if where.ndim == 2 else (where.dtype,):
        if dtype.kind != "b":
            raise TypeError(f"where must hold booleans, not dtype {dtype}")
    flags: ndarray = where.to_numpy(bool, na_value=False)
    return flags


def _by_labels(x: Any, operand: Any, name: str) -> ndarray:
    """A Series beside a frame lies along the axis whose labels it has."""
    are_frames = isinstance(operand, pd.DataFrame) and x.ndim == 2
    if are_frames and operand.columns.is_unique and operand.shape[1] > x.shape[1]:
        operand = operand.loc[:, operand.columns.isin(x.columns)]  # without the keys of a view
    array: ndarray = as_host_operand(name, operand)
    if isinstance(operand, pd.Series) and x.ndim == 2:
        by_rows, by_columns = (operand.index.equals(index) for index in x.axes)
        if by_rows and by_columns and len(operand) > 1:
            raise ValueError(
                f"{name} has the labels of both the rows and the columns: pass an array"
            )
        check_labels(x.columns if by_columns else x.index, operand.index, f"x and {name}")
        return array[None] if by_columns else array[:, None]
    if isinstance(operand, pd.Series | pd.DataFrame) and isinstance(x, pd.Series | pd.DataFrame):
        for own, other in zip(x.axes, operand.axes, strict=False):
            check_labels(own, other, f"x and {name}")
    return array


def read_where(x: Any, where: Any) -> ndarray:
    check_where(flags := _by_labels(x, where, "where"), x)
    return flags


def read_weights(op: Reduction, x: Any, weights: Any) -> ndarray:
    """With the shape of x."""
    lanes = op.replace(axis=numbered_axes(op.lanes.axis, x.ndim)).lanes
    return np.broadcast_to(
        aligned_weights(_by_labels(x, weights, "weights"), lanes, x.shape), x.shape
    )
