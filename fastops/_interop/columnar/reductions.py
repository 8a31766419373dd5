"""Order statistics of columns and frames, without their labels."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from fastops._core.dtypes import ordered_kind
from fastops._core.lanes import Axes
from fastops._core.methods import ALL_METHODS
from fastops._core.op import Meta, Reduction
from fastops._cpu.backend import CPU
from fastops._interop.columnar import mixing, tables
from fastops._interop.columnar.blocks import (
    Block,
    Chunked,
    Frame,
    Storage,
    Values,
    as_key,
    join_pieces,
)
from fastops._interop.labelled import blame, share_nodata

_SLAB_BYTES = 1 << 22  # of rows copied from several blocks at a time

Outputs = list[Values]  # one for each of the measure's


def select(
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


def _takes_tables(op: Reduction, shape: tuple[int, ...]) -> bool:
    return bool(type(op.lanes) is Axes and op.lanes.axis and all(shape) and not op.operands[1:])


def reduce_pieces(op: Reduction, pieces: list[Values], where: Any, weights: Any) -> Outputs:
    """Of one column."""
    shape = (sum([len(piece.data) for piece in pieces]),)
    is_bare = len(pieces) == 1 and (pieces[0].mask is None or pieces[0].storage != Storage.ARROW)
    if not is_bare and _takes_tables(op, shape):
        return select(op, tables.as_table(pieces, shape, True))
    return select(op, join_pieces(pieces), False, where, weights)


def _of_columns(operand: Any, positions: Any) -> Any:
    varies = operand.strides[1] and operand.shape[1] > 1
    return operand[:, as_key(positions)] if varies else operand[:, :1]


def _batches(frame: Frame) -> list[list[Chunked]]:
    """Short columns of one kind go together, since copying one costs less than its own call."""
    batches: list[list[Chunked]] = []
    filling: dict[Any, list[Chunked]] = {}
    for block in frame.blocks:
        column_bytes = frame.shape[0] * block.dtype.itemsize
        is_short = block.pieces[0].data.ndim == 1 and 0 < column_bytes <= _SLAB_BYTES // 8
        batch = filling.get(block.layout) if is_short else None
        if batch is None or len(batch) * column_bytes >= _SLAB_BYTES:
            batches.append(batch := [])
        if is_short:
            filling[block.layout] = batch
        batch.append(block)
    return batches


def _joined(frame: Frame, batch: list[Chunked], where: Any) -> Block:
    """With what `where` leaves out in its mask."""
    positions, values = batch[0].joined()
    if batch[1:]:
        positions = np.concatenate([block.positions for block in batch])
        run = join_pieces([piece for block in batch for piece in block.pieces])
        data, mask = (a if a is None else a.reshape(len(batch), -1).T for a in run[:2])
        values = run._replace(data=data, mask=mask)
    if where is not None:
        absent = np.broadcast_to(~_of_columns(np.atleast_2d(where), positions), values.data.shape)
        values = values._replace(mask=absent if values.mask is None else absent | values.mask)
    return Block(positions, values)


def within_columns(
    op: Reduction, frame: Frame, where: Any, weights: Any, marks_empty: bool = False
) -> list[list[Block]]:
    """The blocks of each output, for lanes that run down the columns."""
    blocks: Iterable[Block]
    if _takes_tables(op, frame.shape):
        blocks = tables.by_columns(frame.blocks, frame.shape[0])
        dtypes = [block.values.data.dtype for block in blocks]
    else:
        batches = _batches(frame)
        blocks = (_joined(frame, batch, where) for batch in batches)
        dtypes = [batch[0].dtype for batch in batches]
    outputs: list[list[Block]] = [[] for _ in op.measure.outputs]
    for own, block in zip(share_nodata(op, dtypes), blocks, strict=True):
        try:
            marks = marks_empty and (own.statistic.nodata is not None or len(op.operands) > 1)
            own_weights = None if weights is None else _of_columns(weights, block.positions)
            results = select(own, block.values, marks, None, own_weights)
        except (TypeError, ValueError) as error:
            raise blame(frame.describe(block.positions[0]), error) from None
        for output, result in zip(outputs, results, strict=True):
            output.append(Block(block.positions, result))
    return outputs


def _by_slabs(
    op: Reduction, shape: tuple[int, ...], slabs: Iterable[Values], weights: Any = None
) -> Outputs:
    """Unless there is only one slab of rows, each row must have lanes of its own."""
    start, outputs = 0, list[Values]()
    for slab in slabs:
        own = None if weights is None else weights[start : start + slab.data.shape[0]]
        results = select(op, slab, weights=own)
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


def across_columns(op: Reduction, frame: Frame, where: Any, weights: Any) -> Outputs:
    """For lanes that run along the rows. Blocks that cannot share a table are copied."""
    axes: Any = op.lanes.axis
    if _takes_tables(op, frame.shape) and (slabs := tables.by_rows(frame.blocks, 0 in axes)):
        return _by_slabs(op, frame.shape, slabs)
    for chunked in frame.blocks:
        if ordered_kind(chunked.dtype) is None:
            raise TypeError(f"{op.name} cannot order {frame.describe(chunked.positions[0])}")
    blocks = [_joined(frame, [block], where) for block in frame.blocks]
    needs_digits = ALL_METHODS[op.measure.method].picks or op.measure.deviates
    dtype = mixing.row_dtype(blocks, needs_digits, frame.describe)
    nodata = None
    if dtype.kind == "f" and any(block.values.data.dtype != dtype for block in blocks):
        nodata, op = op.statistic.nodata, op.replace(nodata=None)
    rows, width = frame.shape
    step = max(_SLAB_BYTES // (width * dtype.itemsize), 256)
    if axes != (1,) or rows <= step:
        return select(op, mixing.join(blocks, dtype, ..., nodata), weights=weights)
    parts = (slice(start, start + step) for start in range(0, rows, step))
    return _by_slabs(
        op, frame.shape, (mixing.join(blocks, dtype, part, nodata) for part in parts), weights
    )
