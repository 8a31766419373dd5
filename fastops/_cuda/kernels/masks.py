"""Sets of a thread's slots, as the bits of a word."""

from typing import Any

from numba import cuda

from fastops._cuda.compiler import inline
from fastops._cuda.kernels.intrinsics import as_key
from fastops._cuda.kernels.scalars import int32, uint32


@inline
def mark(mask: int, slot: int, is_set: bool) -> Any:
    return uint32(mask | 1 << slot) if is_set else mask


@inline
def mark_equal(mask: int, slot: int, key: Any, wanted: int) -> Any:
    return mark(mask, slot, key == as_key(wanted, key))


@inline
def mark_sides(masks: Any, slot: int, key: Any, low: Any, high: Any) -> Any:
    """Two masks: of the keys below `low`, and of those up to `high`."""
    return mark(masks[0], slot, key < low), mark(masks[1], slot, key <= high)


@inline
def pop_slot(mask: int) -> tuple[int, int]:
    """The highest slot of a mask, and the rest of the mask."""
    slot = int32(31 - cuda.clz(mask))
    return slot, uint32(mask ^ 1 << slot)
