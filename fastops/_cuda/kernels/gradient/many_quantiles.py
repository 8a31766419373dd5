"""The gradient of many quantiles: each item finds its neighbours by bisection.

1. `match_neighbours` counts the items that equal each neighbour, in the first of equal ones.
2. `pool_amounts` adds up the amounts of equal neighbours, and divides them by that count.
3. `match_neighbours` runs again, and writes each item's shares.
"""

from typing import Any

from numba import cuda

from fastops._cuda.compiler import Kernel, inline
from fastops._cuda.kernels.gradient.table import Items, Table, amounts_of, neighbours
from fastops._cuda.kernels.intrinsics import atomic_add, pointer
from fastops._cuda.kernels.items import SIZE, load_bytes, pack, store_bytes, unpack
from fastops._cuda.kernels.scalars import divide, float64, int64
from fastops._cuda.kernels.walk import offset

HELD = 16  # items for each thread


@inline
def _find(table: Table, side: int, lane: int, item: float) -> Any:
    """Where the ties of the first neighbour that equals an item are counted, or -1."""
    values, entry, count = neighbours(table, side), lane, table.q_count
    while count > 1:
        half = count >> 1
        entry += half * table.lanes if values[entry + (half - 1) * table.lanes] < item else 0
        count -= half
    return 2 * entry + side if values[entry] == item else -1


@inline
def _tally(ties: Any, pending: tuple[int, int], found: int) -> tuple[int, int]:
    """`pending` is a place and its count so far: threads would queue up at a frequent value."""
    place, count = pending
    if found == place:
        return place, count + 1
    if place >= 0:
        atomic_add(ties, place, count)
    return found, 1


@Kernel
def match_neighbours(
    count: int, x: Items, out: Items, table: Table, forms: Any, columns: int, shares: int
) -> None:
    """It counts if `shares` is 0. Neighbouring threads take `columns` neighbouring lanes."""
    if cuda.grid(1) >= count:
        return
    members, ties = (table.length + HELD - 1) // HELD, pointer(table.ties, int64)
    rest, column = divide(cuda.grid(1), columns)
    group, member = divide(rest, members)
    lane = group * columns + column
    source, target = x.address + offset(x.lanes, lane), out.address + offset(out.lanes, lane)
    lowers = uppers = (-1, 0)
    for position in range(member, table.length, members):
        bits = load_bytes(source + offset(x.positions, position), forms[0] & SIZE)
        item = unpack(bits, forms[0]).real
        lower, upper = _find(table, 0, lane, item), _find(table, 1, lane, item)
        if shares:
            total = 0.0 + pointer(shares, float64)[lower] if lower >= 0 else 0.0
            total += pointer(shares, float64)[upper] if upper >= 0 else 0.0
            words = pack(total, 0.0, forms[2])
            store_bytes(target + offset(out.positions, position), forms[2] & SIZE, *words)
        else:
            lowers = _tally(ties, lowers, lower) if lower >= 0 else lowers
            uppers = _tally(ties, uppers, upper) if upper >= 0 else uppers
    _tally(ties, lowers, -1)
    _tally(ties, uppers, -1)


@Kernel
def pool_amounts(count: int, table: Table, form: int, shares: int) -> None:
    """A thread for each neighbour. Only the first of equal ones has ties, and works."""
    if cuda.grid(1) >= count or not pointer(table.ties, int64)[cuda.grid(1)]:
        return
    entry, side = divide(cuda.grid(1), 2)
    (first, lane), values = divide(entry, table.lanes), neighbours(table, side)
    last, total = first, 0.0
    while last + 1 < table.q_count and values[(last + 1) * table.lanes + lane] == values[entry]:
        last += 1
    for place in range(last, first - 1, -1):
        total += amounts_of(table, place, lane, form)[side]
    pointer(shares, float64)[cuda.grid(1)] = total / pointer(table.ties, int64)[cuda.grid(1)]
