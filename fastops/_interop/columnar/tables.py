"""Lets the kernels read many blocks, and Arrow's chunks and bitmaps, where they lie."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy import ndarray

from fastops._cpu.columns import ColumnTable
from fastops._interop.columnar.blocks import Block, Chunked, Values


def as_table(pieces: list[Values], shape: tuple[int, ...], *options: Any) -> Values:
    data = [piece.data[:, None] if piece.data.ndim == 1 else piece.data for piece in pieces]
    masks = [np.ascontiguousarray(m) if type(m) is ndarray else m for _, m, _, _ in pieces]
    return Values(ColumnTable(data, masks, shape, *options), None, *pieces[0][2:])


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
