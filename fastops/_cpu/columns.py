"""Columns that lie apart in memory, described so that the kernels read them as one array."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy import ndarray

_NO_MASK = -(2**62)  # kernels/load/masks.pxi


class Bitmap(NamedTuple):
    """Arrow's mask: a bit for each item, from the lowest of a byte, set if it is present."""

    buffer: ndarray
    first_bit: int


class ColumnTable:
    """Stands for an array of `shape`, in a reduction of one of two axes or to one lane.

    Each piece is rows x columns. All have one dtype and one step between rows, and none is empty.
    A piece of one column may have a mask: contiguous booleans, or else a `Bitmap` in all pieces.
    In one lane, they may differ in length. `order` sorts the columns.
    """

    def __init__(
        self,
        pieces: Sequence[ndarray],
        masks: Sequence[Any],
        shape: tuple[int, ...],
        is_one_lane: bool,
        order: Any = slice(None),
    ) -> None:
        self._owners = pieces, masks
        self.shape, self.dtype, self.is_one_lane = shape, pieces[0].dtype, is_one_lane
        self.size, self.rows, self.step = math.prod(shape), shape[0], pieces[0].strides[0]
        self.is_bitmap = Bitmap in map(type, masks)
        # Offsets count from these two addresses. That of the masks is 0 if there is none.
        self.items, self.mask = pieces[0].ctypes.data, 0
        facts = [
            (*piece.shape, piece.strides[1], piece.ctypes.data, self._mask_offset(mask))
            for piece, mask in zip(pieces, masks, strict=True)
        ]
        lengths, widths, gaps, addresses, mask_offsets = np.array(facts, np.int64).T
        owners = np.arange(len(pieces)).repeat(widths)
        within = np.arange(len(owners)) - (widths.cumsum() - widths)[owners]
        owners, within = owners[order], within[order]
        self.entries = np.zeros((len(owners) + 1, 3), np.int64)  # `Entry` in load/walk.pxi
        self.entries[1:, 0] = (lengths if is_one_lane else widths > 0)[owners].cumsum()
        self.entries[:-1, 1] = addresses[owners] - self.items + within * gaps[owners]
        self.entries[:-1, 2] = mask_offsets[owners]

    def _mask_offset(self, mask: Any) -> int:
        if mask is None:
            return _NO_MASK
        address: int = (mask.buffer if self.is_bitmap else mask).ctypes.data
        self.mask = self.mask or address
        return 8 * (address - self.mask) + mask.first_bit if self.is_bitmap else address - self.mask
