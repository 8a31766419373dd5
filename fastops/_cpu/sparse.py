"""The lanes of a sparse array, described so that the kernels read only what is stored."""

import math

import numpy as np
from numpy import ndarray

MOST_LENGTH = 2**52  # ranks are worked out in float64


class SparseLanes:
    """Stands for an array of `shape`, in a reduction whose lanes have `length` items each.

    Lane i has `items[starts[i]:starts[i + 1]]` at their ascending `positions`, and else zeros.
    """

    def __init__(
        self,
        items: ndarray,
        positions: ndarray | None,
        starts: ndarray,
        shape: tuple[int, ...],
        length: int,
    ) -> None:
        self.items, self.positions = np.ascontiguousarray(items), positions
        self.starts, self.length = starts.astype(np.int64), length
        self.shape, self.dtype, self.size = shape, items.dtype, math.prod(shape)
        self._counts = np.diff(self.starts)
        self.most_stored = int(self._counts.max())
        is_within = self.starts[0] == 0 and self.starts[-1] <= len(items)
        if not is_within or self._counts.min() < 0 or self.most_stored > length:
            raise ValueError("x is not a valid sparse matrix: its indptr does not fit its data")

    def find(self, values: ndarray, is_empty: ndarray) -> ndarray:
        """The first position of each lane's value, or 0 if it has none."""
        assert self.positions is not None
        wanted, stored = values.reshape(-1), self.starts[-1]
        items, positions = self.items[:stored], self.positions[:stored]
        lanes = np.arange(len(wanted)).repeat(self._counts)
        # Stored entries stand at their own places up to the first implicit zero.
        is_leading = positions == np.arange(stored) - self.starts[lanes]
        first_zeros = np.bincount(lanes[is_leading], minlength=len(wanted))
        found = np.where(wanted == 0, first_zeros, self.length)
        matches = (items == wanted[lanes]) | ((items != items) & (wanted != wanted)[lanes])
        np.minimum.at(found, lanes[matches], positions[matches])
        return np.where(is_empty, 0, found.reshape(values.shape)).astype(np.int64)
