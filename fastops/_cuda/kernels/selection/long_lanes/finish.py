"""Selects among what the last round kept, or in the input itself if a bracket missed."""

from functools import cache
from typing import Any

from numba import cuda

from fastops._cuda.compiler import Kernel, inline
from fastops._cuda.kernels.intrinsics import as_key, atomic_min, pointer, replace, width_of
from fastops._cuda.kernels.masks import mark_equal, mark_sides
from fastops._cuda.kernels.scalars import divide, int32, int64, uint32, wrapping_add
from fastops._cuda.kernels.selection.keys import KeyCode
from fastops._cuda.kernels.selection.lanes import (
    Lane,
    Source,
    Variant,
    lane_at,
    read_keys,
    specialised,
)
from fastops._cuda.kernels.selection.long_lanes.rounds import (
    HAS_NAN,
    LOWER,
    UPPER,
    Batch,
    add_count,
    count_of,
    lane_of,
    quantile_of,
    rank_after,
    summary_of,
)
from fastops._cuda.kernels.selection.planes import (
    KEYS,
    SLOTS,
    counter_words,
    find_ranks,
    first_place,
    most_threads,
    planes_of,
)
from fastops._cuda.kernels.selection.results import Job, locate, write_deviation, write_quantile
from fastops._cuda.kernels.teams import MOST_TEAMS, Team, TeamLayout, join_team, whole_block
from fastops._cuda.kernels.tuples import reduce_slots, slots

_FEW_SLOTS = slots(16)


@inline
def _bisect(team: Team, source: Source, code: KeyCode, lane: Lane, ranks: Any) -> tuple[int, int]:
    """The keys of two ranks, by a pass over the lane for each of their bits."""
    totals = pointer(cuda.shared.array(2, int64), int64)
    lower = upper = ~code.top
    for bit in range(max(width_of(source.item), 16) - 1, -1, -1):
        trials = wrapping_add(lower, 1 << bit), wrapping_add(upper, 1 << bit)
        ends = as_key(trials[0], source.item), as_key(trials[1] - 1, source.item)
        fewer = int64(0), int64(0)
        for first in range(team.member, lane.length, len(_FEW_SLOTS) * team.size):
            keys = read_keys(_FEW_SLOTS, source, code, lane, first, team.size)
            masks = reduce_slots(mark_sides, keys, (uint32(0), uint32(0)), ends[0], ends[1])
            fewer = fewer[0] + int64(cuda.popc(masks[0])), fewer[1] + int64(cuda.popc(masks[1]))
        if team.member == 0:
            totals[0] = totals[1] = 0
        cuda.syncthreads()
        add_count(totals, 0, fewer[0])
        add_count(totals, 1, fewer[1])
        cuda.syncthreads()
        lower = trials[0] if totals[0] <= ranks[0] else lower
        upper = trials[1] if totals[1] <= ranks[1] else upper
        cuda.syncthreads()
    return lower, upper


@inline
def _finish(team: Team, source: Source, code: KeyCode, job: Job, batch: Batch, last: Any) -> None:
    """A block for each query. `last` is what the last round kept, and its code."""
    query, (kept, plain) = team.number, specialised(last[0], last[1], False)
    index, summary = divide(query, batch.quantiles)[0], summary_of(batch, query)
    rest = lane_of(kept, plain, batch, batch.rounds, query)
    planes = planes_of(read_keys(SLOTS, kept, plain, rest, team.member, team.size), kept.item)
    lower_rank, upper_rank, weight = locate(job, quantile_of(batch, query), count_of(batch, query))
    ranks = (
        rank_after(batch, query, batch.rounds, lower_rank),
        rank_after(batch, query, batch.rounds, upper_rank),
    )
    lower, upper, _ = find_ranks(team, planes, ranks, plain, kept.item)
    lane = lane_of(source, code, batch, 0, index)
    if summary[HAS_NAN]:
        lower = upper = ~code.top
    elif min(ranks) < 0:
        lower, upper = _bisect(team, source, code, lane, (lower_rank, upper_rank))
    if team.member:
        return
    index += batch.first_lane
    if batch.is_folded:
        write_deviation(job, code, index, lane.centre, lower, upper)
        return
    summary[LOWER], summary[UPPER] = lower, upper
    if not job.scale:
        write_quantile(
            job, code, quantile_of(batch, query) * job.lanes + index, lower, upper, weight
        )
    if job.indices:
        pointer(job.indices, int64)[index] = lane.length - 1


@cache
def finish_kernel(variant: Variant) -> Kernel:
    key_bytes, is_folded, is_scattered = variant
    words = counter_words(key_bytes)

    def finish(source: Source, code: KeyCode, job: Job, batch: Batch, last: Any) -> None:
        team = whole_block(pointer(cuda.shared.array(words, int32), int32))
        batch = replace(batch, "is_folded", is_folded)
        _finish(team, *specialised(source, code, is_scattered), job, batch, last)

    return Kernel(finish, most_threads(key_bytes))


@Kernel
def find_first(
    source: Source, code: KeyCode, batch: Batch, indices: int, layout: TeamLayout
) -> None:
    """Lower each lane's index to the first position of its result. Teams are as in the filter."""
    team = join_team(layout, pointer(cuda.shared.array(MOST_TEAMS, int32), int32))
    (source, code), share = specialised(source, code, False), KEYS * team.size
    part, index = divide(team.number, batch.lanes)
    lane = lane_at(source, batch.first_lane + index)
    keys = read_keys(SLOTS, source, code, lane, part * share + team.member, team.size)
    place = first_place(
        team, reduce_slots(mark_equal, keys, uint32(0), summary_of(batch, index)[LOWER])
    )
    if team.member == 0 and place < share:
        atomic_min(pointer(indices, int64), batch.first_lane + index, part * share + place)
