"""Lets the kernels read many blocks, and Arrow's chunks and bitmaps, where they lie."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy import ndarray

from fastops._cpu.columns import ColumnTable
from fastops._interop.pandas import columns
from fastops._interop.pandas.columns import Block, Values

_LEAST_CHUNK = 8192  # rows on average. Shorter ones are copied sooner than described.


class Chunked(NamedTuple):
    """A block, in pieces of rows x columns that follow each other."""

    positions: ndarray
    pieces: list[Values]

    @property
    def layout(self) -> tuple[Any, ...]:
        """Equal for blocks that can share a table."""
        data, _, storage, zone = self.pieces[0]
        return data.dtype, data.strides[0], storage, zone


def read_pieces(array: Any) -> list[Values] | None:
    """For an array that is not empty. None if it holds something else than numbers or times."""
    if isinstance(array.dtype, pd.ArrowDtype):
        chunks = array.__arrow_array__()
        is_fine = len(chunks) < chunks.num_chunks * _LEAST_CHUNK and chunks.num_chunks > 1
        parts = [chunks.combine_chunks()] if is_fine else filter(len, chunks.chunks)
        pieces = [columns.read_arrow(part, array.dtype, keeps_bitmap=True) for part in parts]
    else:
        pieces = [columns.read_array(array)]
    return [_upright(piece) for piece in pieces if piece] or None


def _upright(piece: Values) -> Values:
    data, mask, storage, zone = piece
    if type(mask) is ndarray:
        mask = np.ascontiguousarray(mask)
    return Values(data[:, None] if data.ndim == 1 else data.T, mask, storage, zone)


def as_table(pieces: list[Values], shape: tuple[int, ...], *options: Any) -> Values:
    data, masks, storages, zones = zip(*pieces, strict=True)
    return Values(ColumnTable(data, masks, shape, *options), None, storages[0], zones[0])


def read_frame(frame: Any) -> list[Chunked] | None:
    blocks = []
    for array, positions in columns.stored_blocks(frame):
        if not (pieces := read_pieces(array)):
            return None
        blocks.append(Chunked(positions, pieces))
    return blocks


def by_columns(blocks: list[Chunked], rows: int) -> list[Block]:
    """Few blocks, for reducing each column."""
    found, alike = [], dict[Any, list[Chunked]]()
    for block in blocks:
        if block.pieces[1:]:
            found.append(Block(block.positions, as_table(block.pieces, (rows, 1), True)))
        else:
            alike.setdefault(block.layout, []).append(block)
    for own in alike.values():
        positions = np.concatenate([block.positions for block in own])
        pieces = [block.pieces[0] for block in own]
        found.append(Block(positions, as_table(pieces, (rows, len(positions)), False)))
    return found


def by_rows(blocks: list[Chunked], is_one_lane: bool) -> Iterator[Values] | None:
    """Slabs of whole rows, or one for one lane. None if the blocks cannot share a table."""
    if len({block.layout for block in blocks}) > 1:
        return None
    lengths = {tuple(len(piece.data) for piece in block.pieces) for block in blocks}
    order = np.concatenate([block.positions for block in blocks]).argsort()
    if is_one_lane:
        pieces = [piece for block in blocks for piece in block.pieces]
        return iter([as_table(pieces, (sum(lengths.pop()), len(order)), True)])
    if len(lengths) > 1:
        return None
    slabs = map(list, zip(*(block.pieces for block in blocks), strict=True))
    return (as_table(slab, (len(slab[0].data), len(order)), False, order) for slab in slabs)
