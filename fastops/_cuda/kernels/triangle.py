"""The indices of a triangle. fastops/_core/trapezoid.py explains the fields."""

import math
from typing import Any

from numba import cuda

from fastops._core.trapezoid import Trapezoid
from fastops._cuda.compiler import Kernel, inline
from fastops._cuda.kernels.intrinsics import pointer
from fastops._cuda.kernels.scalars import divide, float64, int64

PAIRS_PER_THREAD = 8


@inline
def _pairs_in_ramp(shape: Trapezoid, rows: int) -> int:
    return rows * shape.first_length + shape.slope * (rows * (rows - 1) >> 1)


@inline
def locate_pair(shape: Trapezoid, pair: int) -> tuple[int, int, int]:
    """The row and the column of a pair, and how many pairs its row has from it on."""
    rest = pair - shape.steady_rows * shape.first_length
    ramp = _pairs_in_ramp(shape, shape.total_change)
    if rest < 0:
        change = 0
        row, col = divide(pair, shape.first_length)
    elif rest >= ramp:
        change = shape.total_change
        row, col = divide(rest - ramp, shape.first_length + shape.slope * change)
        row += shape.steady_rows + change
    else:
        # The root of a quadratic is a guess, which integers then correct.
        middle, twice = shape.first_length - shape.slope / 2, 2 * float64(rest)
        root = math.sqrt(max(middle * middle + shape.slope * twice, 0.0))
        change = min(int64(twice / (middle + root)), shape.total_change - 1)
        while _pairs_in_ramp(shape, change) > rest:
            change -= 1
        while _pairs_in_ramp(shape, change + 1) <= rest:
            change += 1
        row, col = shape.steady_rows + change, rest - _pairs_in_ramp(shape, change)
    start = shape.first_col + (change if shape.slope < 0 else 0)
    return shape.first_row + row, start + col, shape.first_length + shape.slope * change - col


@Kernel
def fill_triangle(shape: Trapezoid, size: int, example: Any, address: int) -> None:
    pairs, step = pointer(address, example), int64(cuda.blockDim.x)
    pair = cuda.blockIdx.x * step * PAIRS_PER_THREAD + cuda.threadIdx.x
    row = col = left = 0
    for _ in range(PAIRS_PER_THREAD):
        if pair >= size:
            return
        if left > step:
            col, left = col + step, left - step
        else:
            row, col, left = locate_pair(shape, pair)
        pairs[pair], pairs[size + pair] = row, col
        pair += step
