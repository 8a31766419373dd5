"""The two steps of gradient rules that go by lanes: a sum, and a write at an index."""

from numba import cuda

from fastops._cuda.compiler import Kernel
from fastops._cuda.kernels.intrinsics import pointer
from fastops._cuda.kernels.items import load_bytes, store_bytes
from fastops._cuda.kernels.scalars import divide, float64, int64
from fastops._cuda.kernels.walk import Walk, offset

SUMMED = 64  # items for each thread


@Kernel
def sum_parts(
    count: int, address: int, lanes: Walk, positions: Walk, length: int, parts: int, target: int
) -> None:
    """Add float64 lanes up to `parts` sums each, in an order that never changes."""
    if cuda.grid(1) >= count:
        return
    lane, part = divide(cuda.grid(1), parts)
    start, total = address + offset(lanes, lane), 0.0
    for position in range(part, length, parts):
        total += pointer(start + offset(positions, position), float64)[0]
    pointer(target, float64)[cuda.grid(1)] = total


@Kernel
def put_items(
    count: int, target: int, lanes: Walk, step: int, indices: int, values: int, size: int
) -> None:
    """Write one value into each lane, at its index."""
    lane = cuda.grid(1)
    if lane < count:
        address = target + offset(lanes, lane) + step * pointer(indices, int64)[lane]
        store_bytes(address, size, *load_bytes(values + lane * size, size))
