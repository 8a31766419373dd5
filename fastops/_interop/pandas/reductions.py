"""Order statistics of pandas objects."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from fastops._core.dtypes import ordered_kind
from fastops._core.lanes import Axes
from fastops._core.methods import ALL_METHODS
from fastops._core.op import Meta, Reduction
from fastops._cpu.backend import CPU
from fastops._interop.labelled import blame, share_nodata
from fastops._interop.pandas import columns, mixing, tables
from fastops._interop.pandas.columns import Block, Storage, Values
from fastops._interop.pandas.labels import ResultLabels, numbered_axes

_SLAB_BYTES = 1 << 22  # of rows copied from several blocks at a time

Outputs = list[Values]  # one for each of the measure's


def _select(
    op: Reduction, x: Values, marks_empty: bool = False, where: Any = None, weights: Any = None
) -> Outputs:
    marks_empty |= x.storage != Storage.NUMPY
    outputs, is_empty = op.select(CPU, x.data, x.mask, marks_empty, where, weights)
    if is_empty is not None and is_empty.shape != outputs[0].shape:
        is_empty = np.broadcast_to(is_empty, outputs[0].shape)
    zone = x.zone if outputs[0].dtype.kind == "M" else None
    return [
        Values(output, is_empty, x.storage, zone) if kind.may_miss else Values(output)
        for output, kind in zip(outputs, op.measure.outputs, strict=True)
    ]


def _takes_tables(op: Reduction, x: Any) -> bool:
    return bool(type(op.lanes) is Axes and op.lanes.axis and x.size and not op.operands[1:])


def reduce_column(op: Reduction, x: Any, where: Any, weights: Any) -> tuple[Any, ...]:
    """A Series, an Index or an extension array."""
    op = op.replace(axis=numbered_axes(op.lanes.axis, 1))
    is_series, name = isinstance(x, pd.Series), getattr(x, "name", None)
    labels = ResultLabels(op, [x.index if is_series else pd.RangeIndex(len(x))], x.shape)
    if not is_series and len(labels.indexes) > 1:
        raise ValueError(f"the result would have 2 dimensions, and a {type(x).__name__} has 1")
    is_arrow = isinstance(x.dtype, pd.ArrowDtype) and _takes_tables(op, x)
    pieces = tables.read_pieces(getattr(x, "array", x)) if is_arrow else None
    values = tables.as_table(pieces, x.shape, True) if pieces else columns.read(x, "x")
    outputs = _select(op, values, False, where, weights)
    if is_series or not labels.indexes:
        return tuple(labels.attach(output, name) for output in outputs)
    return tuple(columns.like(x, labels.fold(output), name) for output in outputs)


def _of_columns(weights: Any, positions: Any) -> Any:
    return weights[:, columns.as_key(positions)] if weights.strides[1] else weights[:, :1]


def _within_columns(
    op: Reduction,
    frame: Any,
    blocks: list[Block],
    weights: Any,
    marks_empty: bool = False,
    where: Any = None,
) -> list[list[Block]]:
    """The blocks of each output."""
    ops = share_nodata(op, [block.values.data.dtype for block in blocks])
    outputs: list[list[Block]] = [[] for _ in op.measure.outputs]
    for own, block in zip(ops, blocks, strict=True):
        try:
            marks = marks_empty and (own.statistic.nodata is not None or len(op.operands) > 1)
            own_weights = None if weights is None else _of_columns(weights, block.positions)
            results = _select(own, block.values, marks, where, own_weights)
        except (TypeError, ValueError) as error:
            raise blame(columns.column_name(frame, block), error) from None
        for output, result in zip(outputs, results, strict=True):
            output.append(Block(block.positions, result))
    return outputs


def _one_per_column(blocks: list[Block], labels: ResultLabels) -> Any:
    """A Series. Results that no one dtype holds are objects, as in pandas."""
    if not mixing.find_misfit(blocks):
        dtype = mixing.common_dtype(blocks)
        if all(mixing.survives(block.values, dtype) for block in blocks):
            joined = mixing.join(blocks, dtype)
            if joined.mask is not None and dtype.kind == "f":
                joined.data[joined.mask] = np.nan
            return labels.attach(joined, labels.q_name)
    (index,) = labels.indexes
    items = np.empty(len(index), object)
    for positions, values in blocks:
        for offset, position in enumerate(positions):
            item = columns.as_scalar(values.cut((offset, ...)))
            if values.mask is not None and values.mask[offset] and values.data.dtype.kind in "biu":
                item = pd.NA
            # NumPy's scalars would compare a large integer with a float as floats.
            items[position] = item.item() if isinstance(item, np.generic) else item
    return pd.Series(items, index.view(), object, labels.q_name, copy=False)


def _by_slabs(
    op: Reduction, shape: tuple[int, ...], slabs: Iterable[Values], weights: Any = None
) -> Outputs:
    """Unless there is only one slab of rows, each row must have lanes of its own."""
    start, outputs = 0, list[Values]()
    for slab in slabs:
        own = None if weights is None else weights[start : start + slab.data.shape[0]]
        results = _select(op, slab, weights=own)
        if slab.data.shape == shape:
            return results
        if not outputs:
            whole = op.plan(Meta(shape, slab.data.dtype)).shape
            for result in results:
                mask = None if result.mask is None else np.empty(whole, bool)
                outputs.append(result._replace(data=np.empty(whole, result.data.dtype), mask=mask))
        place = (*[slice(None)] * op.q.ndim, slice(start, start := start + slab.data.shape[0]))
        for output, result in zip(outputs, results, strict=True):
            output.data[place] = result.data
            if output.mask is not None:
                output.mask[place] = result.mask
    return outputs


def _across_columns(op: Reduction, frame: Any, blocks: list[Block], weights: Any) -> Outputs:
    """For blocks that must be copied to one dtype."""
    for block in blocks:
        if ordered_kind(own := block.values.data.dtype) is None:
            raise TypeError(f"{op.name} cannot order {columns.column_name(frame, block)} ({own})")
    needs_digits = ALL_METHODS[op.measure.method].picks or op.measure.deviates
    dtype = mixing.row_dtype(frame, blocks, needs_digits)
    nodata = None
    if dtype.kind == "f" and any(block.values.data.dtype != dtype for block in blocks):
        nodata, op = op.statistic.nodata, op.replace(nodata=None)
    rows, width = frame.shape
    step = max(_SLAB_BYTES // (width * dtype.itemsize), 256)
    if op.lanes.axis != (1,) or rows <= step:
        return _select(op, mixing.join(blocks, dtype, ..., nodata), weights=weights)
    slabs = (slice(start, start + step) for start in range(0, rows, step))
    return _by_slabs(
        op, frame.shape, (mixing.join(blocks, dtype, s, nodata) for s in slabs), weights
    )


def _read_blocks(frame: Any, where: Any) -> list[Block]:
    """With what `where` leaves out in their masks."""
    blocks = columns.read_blocks(frame)
    if where is None:
        return blocks
    absent = np.broadcast_to(~where, frame.shape)
    for at, (positions, values) in enumerate(blocks):
        own = absent[:, columns.as_key(positions)]
        mask = own if values.mask is None else own | values.mask
        blocks[at] = Block(positions, values._replace(mask=mask))
    return blocks


def reduce_frame(op: Reduction, frame: Any, where: Any, weights: Any) -> tuple[Any, ...]:
    axes = numbered_axes(op.lanes.axis, 2)
    op = op.replace(axis=axes)
    labels = ResultLabels(op, frame.axes, frame.shape)
    if whole := columns.read_whole(frame):
        outputs = [
            block.values for (block,) in _within_columns(op, frame, [whole], weights, where=where)
        ]
        return tuple(labels.attach(output, labels.q_name) for output in outputs)
    chunked = tables.read_frame(frame) if _takes_tables(op, frame) else None
    if not frame.shape[1]:
        outputs = _select(op, Values(np.empty(frame.shape)))
    elif 1 not in axes:
        blocks = tables.by_columns(chunked, len(frame)) if chunked else _read_blocks(frame, where)
        if len(labels.indexes) == 2:
            return tuple(map(labels.attach_to_blocks, _within_columns(op, frame, blocks, weights)))
        # Beside other columns, an integer one may have something better than `nodata` for no value.
        each = _within_columns(op, frame, blocks, weights, marks_empty=True)
        return tuple(_one_per_column(own, labels) for own in each)
    elif chunked and (slabs := tables.by_rows(chunked, is_one_lane=0 in axes)):
        outputs = _by_slabs(op, frame.shape, slabs)
    else:
        outputs = _across_columns(op, frame, _read_blocks(frame, where), weights)
    return tuple(labels.attach(output, labels.q_name) for output in outputs)
