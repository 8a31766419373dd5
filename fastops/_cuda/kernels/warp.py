"""What the 32 threads of a warp work out together. All must call, and all get the result."""

from typing import Any

from numba import cuda

from fastops._cuda.kernels.scalars import int64
from fastops._cuda.runtime import inline

WARP = 32
EVERYONE = 0xFFFFFFFF


@inline
def warp_sum(value: int) -> Any:
    for level in range(5):
        value += cuda.shfl_xor_sync(EVERYONE, value, 1 << level)
    return value


@inline
def warp_min(value: Any) -> Any:
    for level in range(5):
        value = min(value, cuda.shfl_xor_sync(EVERYONE, value, 1 << level))
    return value


@inline
def find_bin(counts: Any, first: int, bins: int, rank: int) -> tuple[int, int, int]:
    """The bin of a histogram that holds a rank, the rank within it, and its count.

    Each round splits what is left in up to 32 spans, a thread to each. Past the last item, the bin
    is `bins`.
    """
    member, found, held = int64(cuda.laneid), 0, 0
    span = bins
    while span > 1:
        spans = min(span, WARP)
        span = max(span >> 5, 1)
        held = 0
        if member < spans:
            for i in range(span):
                # Starting at different places spreads the threads over the memory banks.
                held += counts[first + found + member * span + ((i + member) & (span - 1))]
        through = held
        for level in range(5):
            before = cuda.shfl_up_sync(EVERYONE, through, 1 << level)
            through += before if member >= 1 << level else 0
        owner = int64(cuda.popc(cuda.ballot_sync(EVERYONE, through <= rank)))
        if owner == WARP:
            return bins, rank, 0
        rank -= cuda.shfl_sync(EVERYONE, through - held, owner)
        held = cuda.shfl_sync(EVERYONE, held, owner)
        found += owner * span
    return found, rank, held
