"""A sorting network over a tuple of keys: a minimum and a maximum for each comparator."""

from collections.abc import Iterator
from typing import Any

from numba.cuda import cgutils

from fastops._cuda.kernels.intrinsics import intrinsic


def _comparators(size: int) -> Iterator[tuple[int, int]]:
    """Batcher's merge exchange, which sorts any number of keys."""
    bits = [1 << bit for bit in reversed(range((size - 1).bit_length()))]
    for bit in bits:
        for gap, side in [(bit, 0), *((higher - bit, bit) for higher in bits if higher > bit)]:
            yield from ((i, i + gap) for i in range(size - gap) if i & bit == side)


@intrinsic
def sort(typing: Any, keys: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        held = cgutils.unpack_tuple(builder, values[0])
        for i, j in _comparators(len(held)):
            a, b = held[i], held[j]
            less = builder.icmp_signed("<", a, b)
            held[i], held[j] = builder.select(less, a, b), builder.select(less, b, a)
        return context.make_tuple(builder, keys, held)

    return keys(keys), generate
