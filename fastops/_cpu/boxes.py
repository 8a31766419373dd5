"""Cuts an array into boxes, for steps in NumPy that must not make a temporary of its size."""

from collections.abc import Iterator
from typing import Any

import numpy as np


def boxes(shape: tuple[int, ...], strides: tuple[int, ...], most: int) -> Iterator[Any]:
    """Of up to `most` items that lie close in memory. Each indexes to an array, even a 0-d one."""
    sizes, left = list(shape), max(most, 1)
    for axis in np.argsort(np.abs(strides)):
        sizes[axis] = min(shape[axis], left)
        left //= sizes[axis]
    counts = (-(-whole // size) for whole, size in zip(shape, sizes, strict=True))
    for corner in np.ndindex(*counts):
        starts = zip(corner, sizes, strict=True)
        yield *(slice(at * size, (at + 1) * size) for at, size in starts), ...
