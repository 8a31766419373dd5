"""The gradient of a few quantiles: a team holds a lane in registers, and tries each quantile.

1. Each member loads its items, as float64.
2. For each quantile, from the highest down, it marks those that equal either neighbour. The team
   counts the marks, and each marked item gains the neighbour's amount over that count.
3. It writes the totals.

A lane that takes several teams needs two launches: one adds up the counts, and one writes.
"""

import math
from functools import cache
from typing import Any, NamedTuple

from numba import cuda

from fastops._cuda.compiler import Kernel, inline
from fastops._cuda.kernels.gradient.table import Items, Table, amounts_of, neighbours
from fastops._cuda.kernels.intrinsics import atomic_add, pointer, replace
from fastops._cuda.kernels.items import SIZE, load_bytes, pack, store_bytes, unpack
from fastops._cuda.kernels.masks import mark
from fastops._cuda.kernels.scalars import divide, int32, int64, uint32
from fastops._cuda.kernels.teams import Team, TeamLayout, clear_counters, join_team, team_sums
from fastops._cuda.kernels.tuples import map_slots, reduce_slots, slots
from fastops._cuda.kernels.walk import Walk, offset

MOST_THREADS = 512  # in a block
COUNT, WRITE, BOTH = range(3)  # stages: a lane of several parts needs its ties counted first


class Cursor(NamedTuple):
    """Goes through a thread's items. It counts in bytes, unless the positions are scattered."""

    start: int
    positions: Walk
    is_scattered: bool
    at: int
    step: int


@inline
def _cursor(x: Items, lane: int, first: int, stride: int, is_scattered: bool) -> Cursor:
    start, unit = x.address + offset(x.lanes, lane), 1 if is_scattered else x.positions.step
    return Cursor(start, x.positions, is_scattered, first * unit, stride * unit)


@inline
def _advance(cursor: Cursor) -> tuple[int, Cursor]:
    distance = offset(cursor.positions, cursor.at) if cursor.is_scattered else cursor.at
    return cursor.start + distance, replace(cursor, "at", cursor.at + cursor.step)


@inline
def _load(state: Any, slot: int, unused: float, count: int, form: int) -> Any:
    (address, cursor), items = _advance(state[0]), state[1]
    bits = load_bytes(address, form & SIZE)[0] if int32(slot) < count else int64(0)
    return cursor, items[1:] + (unpack((bits, bits), form).real,)  # noqa: RUF005


@inline
def _store(cursor: Cursor, slot: int, total: float, count: int, form: int) -> Cursor:
    (address, cursor), words = _advance(cursor), pack(total, 0.0, form)
    if int32(slot) < count:
        store_bytes(address, form & SIZE, *words)
    return cursor


@inline
def _mark_equal(mask: int, slot: int, item: float, wanted: float) -> Any:
    return mark(mask, slot, item == wanted)


@inline
def _matches(wanted: float, items: Any, count: int) -> Any:
    return uint32(reduce_slots(_mark_equal, items, uint32(0), wanted) & (1 << count) - 1)


@inline
def _credit(slot: int, totals: Any, masks: Any, shares: Any) -> Any:
    total = totals[slot] + shares[0] if masks[0] & 1 << slot else totals[slot]
    return total + shares[1] if masks[1] & 1 << slot else total


@inline
def _neighbour(table: Table, side: int, place: int, lane: int) -> Any:
    """Or NaN, if it leaves its amount to an equal one before it."""
    values = neighbours(table, side)
    entry = place * table.lanes + lane
    return math.nan if place and values[entry] == values[entry - table.lanes] else values[entry]


@inline
def _count(team: Team, masks: Any) -> tuple[int, int]:
    """It uses one row of the counters, so a block may have more teams than in a selection."""
    counts = int32(cuda.popc(masks[0])), int32(cuda.popc(masks[1]))
    if team.size > 1:
        clear_counters(team, 1)
        counts = team_sums(team, 0, *counts)
    return int64(counts[0]), int64(counts[1])


@cache
def sharing_kernel(
    forms: tuple[int, ...], held: int, is_single: bool, is_scattered: bool, stage: int
) -> Any:
    """A team for each part of each lane, whose members hold `held` items each.

    `forms` are those of x, `grad` and the result. If `is_single`, there is one quantile.
    """
    all_slots, zeros = slots(held), (0.0,) * held

    def share_gradient(x: Items, out: Items, table: Table, layout: TeamLayout) -> None:
        team = join_team(layout, pointer(cuda.shared.array(MOST_THREADS, int32), int32))
        table = replace(table, "q_count", 1 if is_single else table.q_count)
        part, lane = divide(team.number, table.lanes)
        first, ties = part * held * team.size + team.member, pointer(table.ties, int64)
        ahead = min(max(table.length - first, 0), held * team.size)
        count = int32(uint32(ahead + team.size - 1) // uint32(team.size))
        cursor, totals = _cursor(x, lane, first, team.size, is_scattered), zeros
        items, pooled = reduce_slots(_load, zeros, (cursor, zeros), count, forms[0])[1], (0.0, 0.0)
        for place in range(table.q_count - 1, -1, -1):
            lower, upper = _neighbour(table, 0, place, lane), _neighbour(table, 1, place, lane)
            entry = 2 * (place * table.lanes + lane)
            counts = (ties[entry], ties[entry + 1]) if stage == WRITE else (0, 0)
            amounts = amounts_of(table, place, lane, forms[1]) if stage != COUNT else pooled
            masks = _matches(lower, items, count), _matches(upper, items, count)
            if stage != WRITE:
                counts = _count(team, masks)
            if stage == COUNT and team.member == 0 and counts[0] + counts[1]:
                atomic_add(ties, entry, counts[0])
                atomic_add(ties, entry + 1, counts[1])
            pooled = pooled[0] + amounts[0], pooled[1] + amounts[1]
            if masks[0] | masks[1]:
                shares = pooled[0] / max(counts[0], 1), pooled[1] / max(counts[1], 1)
                totals = map_slots(_credit, all_slots, totals, masks, shares)
            pooled = 0.0 if lower == lower else pooled[0], 0.0 if upper == upper else pooled[1]
        if stage != COUNT:
            cursor = _cursor(out, lane, first, team.size, is_scattered)
            reduce_slots(_store, totals, cursor, count, forms[2])

    return Kernel(share_gradient, MOST_THREADS)
