"""A team for each lane that a block can hold.

1. Each member loads 32 keys, and transposes them into bit planes.
2. The team counts the keys that are present, which tells the ranks.
3. It finds the two neighbours of each quantile in its registers: see planes.py. For a deviation,
   it loads the lane again, folded about the median, and searches once more.
"""

from functools import cache

from numba import cuda

from fastops._cuda.compiler import Kernel
from fastops._cuda.kernels.intrinsics import pointer
from fastops._cuda.kernels.scalars import int32, int64
from fastops._cuda.kernels.selection.keys import KeyCode, centre_of
from fastops._cuda.kernels.selection.lanes import (
    Source,
    Variant,
    folded,
    lane_at,
    read_keys,
    specialised,
)
from fastops._cuda.kernels.selection.planes import (
    SLOTS,
    count_present,
    counter_words,
    find_ranks,
    first_place,
    most_threads,
    planes_of,
)
from fastops._cuda.kernels.selection.results import (
    Job,
    locate,
    specialised_job,
    write_deviation,
    write_quantile,
)
from fastops._cuda.kernels.teams import TeamLayout, join_team, whole_block


@cache
def medium_kernel(variant: Variant, is_alone: bool) -> Kernel:
    """If a team `is_alone`, it has the whole block."""
    key_bytes, is_deviation, is_scattered = variant
    words = counter_words(key_bytes)

    def select_medium(source: Source, code: KeyCode, job: Job, layout: TeamLayout) -> None:
        (source, code), job = (
            specialised(source, code, is_scattered),
            specialised_job(job, source.item),
        )
        counters = pointer(cuda.shared.array(words, int32), int32)
        team = whole_block(counters) if is_alone else join_team(layout, counters)
        writes = team.member == 0 and team.number < job.lanes
        lane = lane_at(source, min(team.number, job.lanes - 1))  # spare teams must meet at barriers
        keys = read_keys(SLOTS, source, code, lane, team.member, team.size)
        planes = planes_of(keys, source.item)
        count = count_present(team, planes, lane.length, code)
        if is_deviation:
            ranks = locate(job, 0, count)[:2]
            lower, upper, _ = find_ranks(team, planes, ranks, code, source.item)
            centre = centre_of(lower, upper, code)
            first = team.size - 1 - team.member  # else the compiler would hoard 32 addresses
            keys = read_keys(SLOTS, source, code, folded(lane, centre), first, team.size)
            planes = planes_of(keys, source.item)
            lower, upper, _ = find_ranks(team, planes, ranks, code, source.item)
            if writes:
                write_deviation(job, code, team.number, centre, lower, upper)
            return
        for which in range(job.q_count):
            lower_rank, upper_rank, weight = locate(job, which, count)
            ranks = lower_rank, upper_rank
            lower, upper, equals = find_ranks(team, planes, ranks, code, source.item)
            if writes:
                write_quantile(job, code, which * job.lanes + team.number, lower, upper, weight)
        if job.indices:
            position = first_place(team, equals)
            if writes:
                pointer(job.indices, int64)[team.number] = position

    return Kernel(select_medium, most_threads(key_bytes))
