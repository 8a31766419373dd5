"""Columns as NumPy data and a mask, in the pieces in which their library stores them."""

from collections.abc import Callable
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np
from numpy import ndarray

from fastops._cpu.columns import Bitmap


class Storage(IntEnum):
    """Where several meet, the result has the highest, as in pandas."""

    NUMPY = 0
    NULLABLE = 1
    ARROW = 2


class Values(NamedTuple):
    data: Any  # dates with a time zone are in UTC
    mask: Any = None  # None, or true for NA, in the shape of the data. In a piece, or a `Bitmap`
    storage: Storage = Storage.NUMPY
    zone: Any = None

    def cut(self, key: Any) -> "Values":
        mask = None if self.mask is None else self.mask[key]
        return Values(self.data[key], mask, self.storage, self.zone)


class Block(NamedTuple):
    """Columns of one dtype. The last axis of the values runs over them."""

    positions: ndarray
    values: Values


class Chunked(NamedTuple):
    """A block, in pieces of rows that follow each other. A piece of one column is 1-D."""

    positions: ndarray
    pieces: list[Values]

    @property
    def dtype(self) -> Any:
        return self.pieces[0].data.dtype

    @property
    def layout(self) -> tuple[Any, ...]:
        """Equal for blocks that can share a table."""
        data, _, storage, zone = self.pieces[0]
        return data.dtype, data.strides[0], storage, zone

    def joined(self) -> Block:
        values = join_pieces(self.pieces)
        return Block(self.positions, values.cut((..., None)) if values.data.ndim == 1 else values)


class Frame(NamedTuple):
    blocks: list[Chunked]
    shape: tuple[int, int]
    describe: Callable[[int], str]  # a column, for messages


def unpack(bitmap: Bitmap, count: int, invert: bool = False) -> ndarray:
    """As bool, many times faster than Arrow converts it."""
    first, skipped = divmod(bitmap.first_bit, 8)
    bits = bitmap.buffer[first : first + (skipped + count) // 8 + 1]
    flags = np.unpackbits(~bits if invert else bits, None, skipped + count, "little")
    return flags[skipped:].view(bool)


def join_pieces(pieces: list[Values]) -> Values:
    """With a mask of booleans. The data is copied only if there are several."""
    masks = [
        unpack(mask, len(data), invert=True) if type(mask) is Bitmap else mask
        for data, mask, _, _ in pieces
    ]
    data, _, storage, zone = pieces[0]
    if len(pieces) == 1:
        return Values(data, masks[0], storage, zone)
    parts, mask = [piece.data for piece in pieces], None
    if any(own is not None for own in masks):
        pairs = zip(masks, parts, strict=True)
        mask = np.concatenate([np.zeros(len(p), bool) if m is None else m for m, p in pairs])
    return Values(np.concatenate(parts), mask, storage, zone)


def as_key(positions: ndarray) -> Any:
    """A slice where one serves, since it copies nothing."""
    is_run = (np.diff(positions) == 1).all()
    return slice(positions[0], positions[-1] + 1) if is_run else positions
