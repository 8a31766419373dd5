"""The triangle indices, row by row. NumPy's own would make a mask of the whole matrix."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from fastops.apitest.reference.call import Call, Expected, Refused, require


def _count_lower(row: int, col: int, offset: int) -> int:
    def triangle(side: int) -> int:
        return max(side, 0) * (side + 1) // 2

    def from_column(first: int) -> int:
        return triangle(row + offset - first) - triangle(offset - first)

    return from_column(0) - from_column(col)


def _indices(
    is_lower: bool, row: Any, col: Any = None, offset: Any = 0, dtype: Any = "int64"
) -> Call:
    col = row if col is None else col
    require(type(row) is type(col) is type(offset) is int, "a size or offset is not an integer")
    require(row >= 0 and col >= 0, "a size is negative")
    try:
        dtype = np.dtype(dtype)
    except (TypeError, ValueError) as error:
        raise Refused(str(error)) from None
    require(dtype in (np.int32, np.int64), "dtype is not int32 or int64")

    if is_lower:
        count = _count_lower(row, col, offset)
        top, bottom, right = max(0, -offset), row - 1, min(col - 1, row - 1 + offset)
    else:
        count = row * col - _count_lower(row, col, offset - 1)
        top, bottom, right = 0, min(row - 1, col - 1 - offset), col - 1
    if not count:
        return Call(0, lambda: [Expected(np.empty((2, 0), dtype))])
    require(max(bottom, right) <= np.iinfo(dtype).max, "dtype cannot hold the largest index")

    def compute() -> list[Expected]:
        steps = np.arange(bottom - top + 1)
        # The diagonal's column in each row, clipped first so that any offset fits in 64 bits.
        diagonal = steps + min(max(top + offset, -steps.size), right)
        starts = np.zeros_like(steps) if is_lower else np.maximum(diagonal, 0)
        lengths = (np.minimum(diagonal, right) if is_lower else right) - starts + 1
        before = np.cumsum(lengths) - lengths
        columns = np.repeat(starts - before, lengths) + np.arange(lengths.sum())
        return [Expected(np.array([np.repeat(top + steps, lengths), columns], dtype))]

    return Call(2 * count * dtype.itemsize, compute, scratch=80 * count)


REFERENCES: dict[str, Callable[..., Call]] = {
    "tril_indices": partial(_indices, True),
    "triu_indices": partial(_indices, False),
}
