"""From the number of an item to its offset, in any number of dimensions."""

from typing import NamedTuple

from fastops._cuda.compiler import inline
from fastops._cuda.kernels.intrinsics import pointer
from fastops._cuda.kernels.scalars import divide, int64


class Walk(NamedTuple):
    size: int  # of the innermost axis
    step: int
    outer_step: int
    table: int  # 0, or the address of the size and step of each axis between, ending with size 0


@inline
def offset(walk: Walk, index: int) -> int:
    if index < walk.size:
        return index * walk.step
    index, inner = divide(index, walk.size)
    total = inner * walk.step
    if walk.table:
        table, entry = pointer(walk.table, int64), 0
        while table[entry]:
            index, inner = divide(index, table[entry])
            total += inner * table[entry + 1]
            entry += 2
    return total + index * walk.outer_step
