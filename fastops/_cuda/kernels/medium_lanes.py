"""A team for each lane, either a warp or a block: radix selection in shared memory.

Keys that do not fit there are read again in each pass, which the L2 cache serves.
"""

from typing import Any, NamedTuple

from numba import cuda

from fastops._cuda.kernels.intrinsics import as_key, atomic_add, distance, pointer, width_of
from fastops._cuda.kernels.keys import (
    Centre,
    Code,
    Source,
    centre_of,
    key_of,
    lane_count,
    read_four,
    read_item,
)
from fastops._cuda.kernels.results import Job, locate, write_deviation, write_quantile
from fastops._cuda.kernels.scalars import int32, int64, uint64, wrapping_add
from fastops._cuda.kernels.walk import offset
from fastops._cuda.kernels.warp import WARP, find_bin, warp_min, warp_sum
from fastops._cuda.runtime import inline, kernel

BLOCK = 256
TILE_WORDS = 4096
_WARPS = BLOCK // WARP
_DIGIT_BITS = 8
_BINS = 1 << _DIGIT_BITS
_ALL_BINS = _WARPS * _BINS


class Team(NamedTuple):
    size: int
    member: int
    first_key: int  # its share of the block's shared memory
    room: int
    first_bin: int


class Lane(NamedTuple):
    start: int
    is_folded: bool
    centre: Centre


@inline
def _wait(team: Team) -> None:
    if team.size == WARP:
        cuda.syncwarp()
    else:
        cuda.syncthreads()


@inline
def _combine(team: Team, board: Any, value: int, adds: bool) -> Any:
    """The sum or the least of the team's values."""
    value = warp_sum(value) if adds else warp_min(value)
    if team.size > WARP:
        if cuda.laneid == 0:
            board[team.member >> 5] = value
        cuda.syncthreads()
        value = board[0]
        for warp in range(1, _WARPS):
            value = value + board[warp] if adds else min(value, board[warp])
        cuda.syncthreads()
    return value


@inline
def _key(source: Source, code: Code, lane: Lane, team: Team, tile: Any, position: int) -> Any:
    if position < team.room:
        return tile[team.first_key + position]
    return key_of(read_item(source, lane.start, position), code, lane.is_folded, lane.centre)


@inline
def _load(source: Source, code: Code, lane: Lane, team: Team, memory: Any) -> tuple[int, int, int]:
    """Count the top keys, and find the range of the rest. Threads read back only their own keys."""
    tile, _, board = memory
    top = as_key(code.top, source.item)
    tops, least, most = 0, top, as_key(~top, top)
    for first in range(team.member, source.length, 4 * team.size):
        items = read_four(source, lane.start, first, team.size, source.length)
        for i in range(4):
            position = first + i * team.size
            key = key_of(items[i], code, lane.is_folded, lane.centre)
            if position < min(team.room, source.length):
                tile[team.first_key + position] = key
            if key != top:
                least, most = min(least, key), max(most, key)
            elif position < source.length:
                tops += 1
    return (
        _combine(team, board, tops, True),
        _combine(team, board, int64(least), False),
        ~_combine(team, board, ~int64(most), False),
    )


@inline
def _select(
    source: Source, code: Code, lane: Lane, team: Team, memory: Any, survey: Any, rank: int
) -> tuple[int, int]:
    """The keys of a rank and of the next one."""
    tile, counts, board = memory
    tops, low, high = survey
    held = source.length - tops
    if rank >= held:
        return code.top, code.top
    # Digits start where the keys differ, so a narrow range takes few passes and a constant none.
    span = distance(high, low)
    while span and held > 1:
        shift = uint64(max(64 - _DIGIT_BITS - int64(cuda.clz(span)), 0))
        for digit in range(team.member, _BINS, team.size):
            counts[team.first_bin + digit] = 0
        _wait(team)
        for position in range(team.member, source.length, team.size):
            key = _key(source, code, lane, team, tile, position)
            above = distance(key, as_key(low, key))
            if above <= span:
                atomic_add(counts, team.first_bin + int64(above >> shift), 1)
        _wait(team)
        digit, rank, held = find_bin(counts, team.first_bin, int64(_BINS), rank)
        _wait(team)
        skipped = uint64(digit) << shift
        low = wrapping_add(low, int64(skipped))
        span = min(span - skipped, (uint64(1) << shift) - uint64(1))

    inside = beyond = as_key(code.top, source.item)
    for position in range(team.member, source.length, team.size):
        key = _key(source, code, lane, team, tile, position)
        if distance(key, as_key(low, key)) <= span:
            inside = key
        elif key > low:
            beyond = min(beyond, key)
    found = _combine(team, board, int64(inside), False)
    return found, found if rank + 1 < held else _combine(team, board, int64(beyond), False)


@kernel
def select_medium(source: Source, code: Code, job: Job, team_size: int) -> None:
    example = as_key(0, source.item)
    tile = pointer(cuda.shared.array(TILE_WORDS, int64), example)
    board = pointer(cuda.shared.array(_WARPS, int64), int64)
    memory = tile, pointer(cuda.shared.array(_ALL_BINS, int32), int32), board

    teams = _WARPS if team_size == WARP else 1
    number = cuda.threadIdx.x >> 5 if team_size == WARP else 0
    room = TILE_WORDS * 64 // width_of(example) // teams
    team = Team(team_size, cuda.threadIdx.x & (team_size - 1), number * room, room, number * _BINS)
    index = cuda.blockIdx.x * teams + number
    if index >= job.lanes:
        return

    start = source.address + offset(source.lanes, index)
    lane = Lane(start, False, Centre(int64(0), int64(0), 0.0))
    survey = int64(0), int64(0), int64(0)
    count = lower = 0
    # The median absolute deviation takes a second round, on folded keys.
    for turn in range(2 if job.scale else job.q_count):
        if turn == 0 or lane.is_folded:
            survey = _load(source, code, lane, team, memory)
        if turn == 0:
            count = lane_count(source.length, survey[0], survey[1], code)
        lower_rank, upper_rank, weight = locate(job, 0 if job.scale else turn, count)
        lower, following = _select(source, code, lane, team, memory, survey, lower_rank)
        upper = following if upper_rank > lower_rank else lower
        if job.scale and turn == 0:
            lane = Lane(start, True, centre_of(lower, upper, code))
        elif team.member == 0 and job.scale:
            write_deviation(job, code, index, lane.centre, lower, upper)
        elif team.member == 0:
            write_quantile(job, code, turn * job.lanes + index, lower, upper, weight)

    if job.indices:
        first = source.length - 1
        for position in range(team.member, source.length, team.size):
            if _key(source, code, lane, team, tile, position) == lower:
                first = min(first, position)
        first = _combine(team, board, first, False)
        if team.member == 0:
            pointer(job.indices, int64)[index] = first
