"""What the kernels of a gradient are given: the items, and the neighbours of each quantile."""

from typing import Any, NamedTuple

from numba.cuda import libdevice

from fastops._cuda.compiler import inline
from fastops._cuda.kernels.intrinsics import pointer
from fastops._cuda.kernels.items import SIZE, load_bytes, unpack
from fastops._cuda.kernels.scalars import float64, int64
from fastops._cuda.kernels.walk import Walk, offset


class Items(NamedTuple):
    address: int
    lanes: Walk
    positions: Walk


class Table(NamedTuple):
    """Its arrays have an entry for each quantile, in ascending order, and each lane."""

    lanes: int
    length: int
    q_count: int
    parts: int  # the lower neighbours, the upper ones and the weights
    ties: int  # a pair of counts for each entry, or 0 if a team holds a whole lane
    q_order: int  # where the quantiles are in `grad`
    grad: int
    grad_walk: Walk


@inline
def amounts_of(table: Table, place: int, lane: int, form: int) -> tuple[float, float]:
    """What the lower and the upper neighbour of an entry get of `grad`."""
    weight = pointer(table.parts, float64)[(2 * table.q_count + place) * table.lanes + lane]
    which = pointer(table.q_order, int64)[place] if table.q_count > 1 else 0
    address = table.grad + offset(table.grad_walk, which * table.lanes + lane)
    flow = unpack(load_bytes(address, form & SIZE), form).real
    lower, upper = libdevice.dmul_rn(flow, 1 - weight), libdevice.dmul_rn(flow, weight)
    return 0.0 if weight == 1 else lower, 0.0 if weight == 0 else upper


@inline
def neighbours(table: Table, side: int) -> Any:
    """The lower ones for side 0, and the upper ones for side 1."""
    return pointer(table.parts + 8 * side * table.q_count * table.lanes, float64)
