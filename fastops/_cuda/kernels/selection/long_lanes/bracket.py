"""Chooses the two ends of a bracket from a random sample."""

from functools import cache
from typing import Any

from numba import cuda
from numba.cuda import libdevice

from fastops._cuda.compiler import Kernel, inline
from fastops._cuda.kernels.intrinsics import pointer, replace
from fastops._cuda.kernels.scalars import divide, int32, int64, uint32, uint64
from fastops._cuda.kernels.selection.keys import KeyCode, padding_key
from fastops._cuda.kernels.selection.lanes import Source, Variant, gather, keys_of, specialised
from fastops._cuda.kernels.selection.long_lanes.rounds import (
    AT_HIGH,
    AT_LOW,
    BELOW,
    HAS_NAN,
    KEPT,
    PRESENT,
    ROOM,
    Batch,
    Round,
    count_of,
    is_first_read,
    kept_for,
    lane_of,
    quantile_of,
    queries_of,
    rank_after,
    record_of,
    summary_of,
)
from fastops._cuda.kernels.selection.planes import (
    KEYS,
    SLOTS,
    count_present,
    counter_words,
    find_ranks,
    most_threads,
    planes_of,
)
from fastops._cuda.kernels.selection.results import Job, locate
from fastops._cuda.kernels.teams import Team, whole_block


@inline
def _draw(slot: int, pattern: Any) -> Any:
    """A random position in one of the equal stretches of a lane."""
    team, seed, stretch, length = pattern
    number = uint32(team.member + slot * team.size)
    noise = uint32((number + uint32(seed << 15)) * uint32(0x9E3779B1))
    noise = uint32((noise ^ noise >> uint32(15)) * uint32(0x85EBCA77))
    noise = uint32((noise ^ noise >> uint32(13)) * uint32(0xC2B2AE3D))
    fraction = number * stretch + noise * (stretch >> uint64(32))  # in units of 2**-64
    return int64(libdevice.umul64hi(int64(fraction), length))


@inline
def _bracket(
    team: Team, source: Source, code: KeyCode, job: Job, batch: Batch, this: Round
) -> None:
    """A block for each lane."""
    lane, drawn = lane_of(source, code, batch, this.number, team.number), KEYS * team.size
    pattern = team, this.seed, uint64(-1) // uint64(drawn), lane.length
    sample = keys_of(gather(SLOTS, source, code, lane, _draw, pattern), code, lane)
    planes = planes_of(sample, source.item)
    count = count_present(team, planes, drawn, code)
    for query in range(*queries_of(batch, this, team.number)):
        if is_first_read(batch, this):
            first = locate(job, quantile_of(batch, query), count)[0]
            last = first + 1
        else:  # the lane may be far shorter than the sample
            rank = locate(job, quantile_of(batch, query), count_of(batch, query))[0]
            rank = max(rank_after(batch, query, this.number, rank), 0)
            first = divide(rank * drawn, lane.length)[0]
            last = divide((rank + 2) * drawn, lane.length)[0]
        first, last = first - this.margin, last + this.margin
        ranks = max(first, 0), min(last, drawn - 1)
        low, high, _ = find_ranks(team, planes, ranks, code, source.item)
        if team.member == 0:
            most = code.top if batch.is_folded else padding_key(code, source.item)
            kept, record = kept_for(this, query), record_of(batch, query, this.number)
            kept[0], kept[1] = ~code.top if first < 0 else low, most if last >= drawn else high
            record[BELOW] = record[AT_LOW] = record[AT_HIGH] = 0
            record[KEPT], record[ROOM] = 2, this.kept.length
            if is_first_read(batch, this):
                summary = summary_of(batch, query)
                summary[PRESENT] = summary[HAS_NAN] = 0


@cache
def bracket_kernel(variant: Variant) -> Kernel:
    key_bytes, is_folded, is_scattered = variant
    words = counter_words(key_bytes)

    def choose_bracket(source: Source, code: KeyCode, job: Job, batch: Batch, this: Round) -> None:
        team = whole_block(pointer(cuda.shared.array(words, int32), int32))
        batch = replace(batch, "is_folded", is_folded)
        _bracket(team, *specialised(source, code, is_scattered), job, batch, this)

    return Kernel(choose_bracket, most_threads(key_bytes))
