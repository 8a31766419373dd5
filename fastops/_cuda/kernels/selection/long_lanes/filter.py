"""The pass over a lane: it keeps the keys inside a bracket, and counts all others."""

from functools import cache
from typing import Any

from numba import cuda

from fastops._cuda.compiler import Kernel, inline
from fastops._cuda.kernels.intrinsics import as_key, atomic_add, pointer, replace, width_of
from fastops._cuda.kernels.masks import mark, mark_equal, mark_sides, pop_slot
from fastops._cuda.kernels.scalars import divide, int32, int64, uint32
from fastops._cuda.kernels.selection.keys import KeyCode
from fastops._cuda.kernels.selection.lanes import Source, Variant, read_keys, specialised
from fastops._cuda.kernels.selection.long_lanes.rounds import (
    AT_HIGH,
    AT_LOW,
    BELOW,
    HAS_NAN,
    KEPT,
    PRESENT,
    Batch,
    Round,
    add_count,
    is_first_read,
    kept_for,
    lane_of,
    queries_of,
    record_of,
    summary_of,
)
from fastops._cuda.kernels.selection.planes import KEYS, SLOTS, most_threads
from fastops._cuda.kernels.teams import (
    MOST_TEAMS,
    Team,
    TeamLayout,
    clear_counters,
    counter_index,
    join_team,
    team_sums,
)
from fastops._cuda.kernels.tuples import reduce_slots

TILE_WORDS = 4096  # hold all the keys of a block
_COUNTER_WORDS = 3 * MOST_TEAMS


@inline
def _tile_index(slot: int, key: Any) -> Any:
    """In this thread's column of the tile."""
    return slot * (TILE_WORDS * 64 // (KEYS * width_of(key))) + cuda.threadIdx.x


@inline
def _store_in_tile(tile: Any, slot: int, key: Any) -> Any:
    tile[_tile_index(slot, key)] = key
    return tile


@inline
def _count_present(team: Team, keys: Any, length: int, code: KeyCode) -> tuple[int, int]:
    """How many of the team's keys are present, and how many are a NaN that propagates."""
    tops = reduce_slots(mark_equal, keys, uint32(0), code.top) if code.may_miss else uint32(0)
    bottoms = (
        reduce_slots(mark_equal, keys, uint32(0), ~code.top) if code.propagates_nan else uint32(0)
    )
    clear_counters(team, 1)
    absent, nans = team_sums(team, 0, cuda.popc(tops), cuda.popc(bottoms))
    return KEYS * team.size - absent if code.may_miss else length, int64(nans)


@inline
def _classify(keys: Any, tile: Any, low: Any, high: Any) -> tuple[int, int, int, int]:
    """Masks of the keys below a bracket, at its low end, between its ends and at its high end."""
    none = uint32(0)
    below, not_above = reduce_slots(mark_sides, keys, (none, none), low, high)
    inside = uint32(not_above ^ below)
    if low == high:
        return below, inside, none, none
    at_low, at_high, rest = none, none, inside
    while rest:
        slot, rest = pop_slot(rest)
        key = tile[_tile_index(slot, low)]
        at_low, at_high = mark(at_low, slot, key == low), mark(at_high, slot, key == high)
    return below, at_low, uint32(inside ^ at_low ^ at_high), at_high


@inline
def _filter(team: Team, source: Source, code: KeyCode, batch: Batch, this: Round) -> None:
    """A team for each part of each lane. Neighbouring teams take neighbouring lanes."""
    example, share = as_key(0, source.item), KEYS * team.size
    tile = pointer(cuda.shared.array(TILE_WORDS, int64), example)
    starts = pointer(cuda.shared.array(MOST_TEAMS, int64), int64)
    part, index = divide(team.number, batch.lanes * (batch.quantiles if this.number else 1))
    lane, queries = lane_of(source, code, batch, this.number, index), queries_of(batch, this, index)
    keys = read_keys(SLOTS, source, code, lane, part * share + team.member, team.size)
    reduce_slots(_store_in_tile, keys, tile)  # since registers cannot be indexed by slot
    if is_first_read(batch, this):
        length = min(max(lane.length - part * share, 0), share)
        present, nans = _count_present(team, keys, length, code)
        for query in range(queries[0] + team.member, queries[1], team.size):
            add_count(summary_of(batch, query), PRESENT, present)
            add_count(summary_of(batch, query), HAS_NAN, nans)

    for query in range(*queries):
        kept, record = kept_for(this, query), record_of(batch, query, this.number)
        ends = as_key(kept[0], example), as_key(kept[1], example)
        below, at_low, between, at_high = _classify(keys, tile, *ends)
        clear_counters(team, 3)
        all_below, all_between = team_sums(team, 0, cuda.popc(below), cuda.popc(between))
        all_at_low, all_at_high = team_sums(team, 1, cuda.popc(at_low), cuda.popc(at_high))
        if team.member == 0:
            starts[team.column] = atomic_add(record, KEPT, all_between) if all_between else 0
            add_count(record, BELOW, all_below)
            add_count(record, AT_LOW, all_at_low)
            add_count(record, AT_HIGH, all_at_high)
        cuda.syncthreads()
        while between:  # taking one place at a time, neighbouring threads write side by side
            slot, between = pop_slot(between)
            place = starts[team.column] + atomic_add(team.counters, counter_index(team, 2), 1)
            if place < this.kept.length:
                kept[place] = tile[_tile_index(slot, example)]


@cache
def filter_kernel(variant: Variant) -> Kernel:
    key_bytes, is_folded, is_scattered = variant

    def filter_keys(
        source: Source, code: KeyCode, batch: Batch, this: Round, layout: TeamLayout
    ) -> None:
        team = join_team(layout, pointer(cuda.shared.array(_COUNTER_WORDS, int32), int32))
        batch = replace(batch, "is_folded", is_folded)
        _filter(team, *specialised(source, code, is_scattered), batch, this)

    return Kernel(filter_keys, most_threads(key_bytes))
