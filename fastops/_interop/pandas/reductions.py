"""Order statistics of pandas objects."""

from typing import Any

import numpy as np
import pandas as pd

from fastops._core.arguments import Axis, resolve_axes
from fastops._core.dtypes import INT64, ordered_kind
from fastops._core.methods import METHODS
from fastops._core.op import Meta, Reduction
from fastops._cpu.backend import CPU
from fastops._interop.labelled import blame, share_nodata
from fastops._interop.pandas import columns, mixing
from fastops._interop.pandas.columns import Block, Storage, Values

_AXIS_NAMES = {"index": 0, "rows": 0, "columns": 1}
_SLAB_BYTES = 1 << 22  # of rows copied from several blocks at a time

Outputs = list[Values]  # the values, and the indices if the op has them


def _reduced_axes(axis: Axis, ndim: int) -> tuple[int, ...]:
    if axis is None:
        return tuple(range(ndim))
    entries = axis if isinstance(axis, tuple) else (axis,)
    for entry in entries:
        if isinstance(entry, str) and _AXIS_NAMES.get(entry, ndim) >= ndim:
            names = "'index' or 'columns'" if ndim == 2 else "'index'"
            raise ValueError(f"axis={entry!r} must be an integer, {names}")
    return resolve_axes(tuple(_AXIS_NAMES[e] if isinstance(e, str) else e for e in entries), ndim)


def _select(op: Reduction, x: Values, marks_empty: bool = False) -> Outputs:
    marks_empty |= x.storage != Storage.NUMPY
    values, indices, is_empty = op.select(CPU, x.data, x.mask, marks_empty)
    if is_empty is not None and is_empty.shape != values.shape:
        is_empty = np.broadcast_to(is_empty, values.shape)
    result = Values(values, is_empty, x.storage, x.zone if values.dtype.kind == "M" else None)
    return [result] if indices is None else [result, Values(indices)]


def _result_labels(op: Reduction, axes: list[Any], reduced: tuple[int, ...]) -> list[Any]:
    """An index for each dimension of the result."""
    if op.q.ndim > 1:
        raise ValueError(f"q of shape {op.q.shape} must be a scalar or 1-D for pandas objects")
    labels = [pd.Index(op.q, copy=True)] if op.q.ndim else []
    for axis, index in enumerate(axes):
        if axis not in reduced:
            labels.append(index)
        elif op.statistic.keepdim:  # labelled as by `agg` and `quantile`
            labels.append(
                pd.Index([op.q.item() if op.statistic.takes_q and not op.q.ndim else op.name])
            )
    if len(labels) > 2:
        raise ValueError(
            "the result would have 3 dimensions, and a DataFrame has 2: "
            "pass a scalar q, or reduce an axis without keepdim"
        )
    return labels


def _labelled(values: Values, labels: list[Any], name: Any) -> Any:
    if not labels:
        return columns.as_scalar(values)
    if len(labels) == 1:
        return pd.Series(columns.as_array(values), labels[0].view(), name=name, copy=False)
    return columns.as_frame([Block(np.arange(len(labels[1])), values)], *labels)


def reduce_column(op: Reduction, x: Any) -> tuple[Any, ...]:
    """A Series, an Index or an extension array."""
    reduced = _reduced_axes(op.statistic.axis, 1)
    is_series, name = isinstance(x, pd.Series), getattr(x, "name", None)
    labels = _result_labels(op, [x.index if is_series else None], reduced)
    if not is_series and len(labels) > 1:
        raise ValueError(f"the result would have 2 dimensions, and a {type(x).__name__} has 1")
    outputs = _select(op.replace(axis=reduced), columns.read(x, "x"))
    if is_series or not labels:
        return tuple(_labelled(output, labels, name) for output in outputs)
    return tuple(columns.like(x, output, name) for output in outputs)


def _within_columns(
    op: Reduction, frame: Any, blocks: list[Block], marks_empty: bool = False
) -> list[list[Block]]:
    """The blocks of each output."""
    ops = share_nodata(op, [block.values.data.dtype for block in blocks])
    outputs: list[list[Block]] = [[], []] if op.statistic.indexed else [[]]
    for own, block in zip(ops, blocks, strict=True):
        try:
            results = _select(own, block.values, marks_empty and own.statistic.nodata is not None)
        except (TypeError, ValueError) as error:
            raise blame(columns.column_name(frame, block), error) from None
        for output, result in zip(outputs, results, strict=True):
            output.append(Block(block.positions, result))
    return outputs


def _one_per_column(blocks: list[Block], labels: Any, name: Any) -> Any:
    """A Series. Results that no one dtype holds are objects, as in pandas."""
    if not mixing.find_misfit(blocks):
        dtype = mixing.common_dtype(blocks)
        if all(mixing.survives(block.values, dtype) for block in blocks):
            joined = mixing.join(blocks, dtype)
            if joined.mask is not None and dtype.kind == "f":
                joined.data[joined.mask] = np.nan
            return _labelled(joined, [labels], name)
    items = np.empty(len(labels), object)
    for positions, values in blocks:
        for offset, position in enumerate(positions):
            item = columns.as_scalar(values.cut((offset, ...)))
            if values.mask is not None and values.mask[offset] and values.data.dtype.kind in "biu":
                item = pd.NA
            # NumPy's scalars would compare a large integer with a float as floats.
            items[position] = item.item() if isinstance(item, np.generic) else item
    return pd.Series(items, labels.view(), object, name, copy=False)


def _across_columns(op: Reduction, frame: Any, blocks: list[Block]) -> Outputs:
    statistic = op.statistic
    for block in blocks:
        if ordered_kind(own := block.values.data.dtype) is None:
            raise TypeError(f"{op.name} cannot order {columns.column_name(frame, block)} ({own})")
    needs_digits = METHODS[statistic.method].picks or statistic.mad_scale is not None
    dtype = mixing.row_dtype(frame, blocks, needs_digits)
    plan = op.plan(Meta(frame.shape, dtype))
    nodata = None
    if dtype.kind == "f" and any(block.values.data.dtype != dtype for block in blocks):
        nodata, op = statistic.nodata, op.replace(nodata=None)
    rows, width = frame.shape
    step = max(_SLAB_BYTES // (width * dtype.itemsize), 256)
    if 0 in plan.reduced_axes or rows <= step:
        return _select(op, mixing.join(blocks, dtype, ..., nodata))
    storage = mixing.joint_storage(blocks)
    data = [np.empty(plan.shape, plan.formula.result_dtype)]
    data += [np.empty(plan.shape, INT64)] if plan.indexed else []
    mask = None if storage == Storage.NUMPY else np.empty(plan.shape, bool)
    for start in range(0, rows, step):
        slab = slice(start, start + step)
        results = _select(op, mixing.join(blocks, dtype, slab, nodata))
        place = (*[slice(None)] * op.q.ndim, slab)
        for whole, result in zip(data, results, strict=True):
            whole[place] = result.data
        if mask is not None:
            mask[place] = results[0].mask
    return [Values(data[0], mask, storage, results[0].zone), *map(Values, data[1:])]


def reduce_frame(op: Reduction, frame: Any) -> tuple[Any, ...]:
    reduced = _reduced_axes(op.statistic.axis, 2)
    labels = _result_labels(op, frame.axes, reduced)
    name = op.q.item() if op.statistic.takes_q and not op.q.ndim else None
    op = op.replace(axis=reduced)
    if whole := columns.read_whole(frame):
        outputs = [block.values for (block,) in _within_columns(op, frame, [whole])]
    elif not (blocks := columns.read_blocks(frame)):
        outputs = _select(op, Values(np.empty(frame.shape)))
    elif 1 in reduced:
        outputs = _across_columns(op, frame, blocks)
    elif len(labels) == 2:
        return tuple(columns.as_frame(own, *labels) for own in _within_columns(op, frame, blocks))
    else:
        # Beside other columns, an integer one may have something better than `nodata` for no value.
        each = _within_columns(op, frame, blocks, marks_empty=True)
        return tuple(_one_per_column(own, labels[0], name) for own in each)
    return tuple(_labelled(output, labels, name) for output in outputs)
