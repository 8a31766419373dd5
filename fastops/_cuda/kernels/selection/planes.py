"""Radix selection among keys that a team holds as bit planes, 32 keys to a thread.

A plane is a word with the same bit of each of a thread's keys, so one instruction looks at all 32.
A search holds a mask of the keys that are still candidates, and the wanted rank among the team's
candidates. For each plane, from the highest bit down:

1. Each thread counts its candidates that have a 0 there, with one `popc`.
2. The team adds up the counts, with one atomic in shared memory and one barrier.
3. If the rank is below the total, the wanted key has a 0. Otherwise it has a 1, and the rank falls
   by the total. Candidates with the other bit leave the mask.

The bits that were chosen spell the key, and the last mask marks the keys equal to it. The searches
for both neighbours of a quantile share each step, and all data take the same time.
"""

from typing import Any

from numba import cuda

from fastops._cuda.compiler import inline
from fastops._cuda.kernels.intrinsics import as_key
from fastops._cuda.kernels.scalars import int32, int64, uint32, wrapping_add
from fastops._cuda.kernels.selection.keys import KeyCode, lane_count
from fastops._cuda.kernels.selection.transpose import transpose
from fastops._cuda.kernels.teams import MOST_TEAMS, Team, clear_counters, team_max, team_sums
from fastops._cuda.kernels.tuples import reduce_slots, slots

KEYS = 32  # for each thread
SLOTS = slots(KEYS)
_ALL = uint32(2**KEYS - 1)


def most_threads(key_bytes: int) -> int:
    """The keys of a block may take half of its 256 KiB of registers."""
    return 2**17 // (KEYS * key_bytes)


def counter_words(key_bytes: int) -> int:
    return 8 * key_bytes * MOST_TEAMS


@inline
def planes_of(keys: Any, item: Any) -> Any:
    """With the sign inverted, they are the bits of `key - ~top`."""
    planes = transpose(keys, item)
    return (uint32(~planes[0]),) + planes[1:]  # noqa: RUF005


@inline
def _extremes(masks: Any, slot: int, plane: int) -> Any:
    return uint32(masks[0] & plane), uint32(masks[1] & ~plane)


@inline
def count_present(team: Team, planes: Any, length: int, code: KeyCode) -> int:
    tops, bottoms = reduce_slots(_extremes, planes, (_ALL, _ALL))
    clear_counters(team, 1)
    top_count, bottom_count = team_sums(team, 0, cuda.popc(tops), cuda.popc(bottoms))
    return lane_count(length, KEYS * team.size - top_count, bottom_count > 0, code)


@inline
def _zeros(search: Any, plane: int) -> Any:
    return cuda.popc(uint32(search[0] & ~plane))


@inline
def _choose(search: Any, plane: int, zeros: int) -> Any:
    """A search is a mask of candidates, the rank among the team's, and `key - top` so far."""
    candidates, rank, bits = search
    rank_in_ones = int32(rank - zeros)
    is_zero = int32(rank_in_ones >> 31)  # -1 or 0
    return (
        uint32(candidates & (plane ^ is_zero)),
        int32(min(uint32(rank), uint32(rank_in_ones))),
        as_key(wrapping_add(wrapping_add(bits, bits), is_zero), bits),
    )


@inline
def _step(searches: Any, slot: int, plane: int, team: Team) -> Any:
    lower, upper = searches
    zeros = team_sums(team, slot, _zeros(lower, plane), _zeros(upper, plane))
    return _choose(lower, plane, zeros[0]), _choose(upper, plane, zeros[1])


@inline
def find_ranks(team: Team, planes: Any, ranks: tuple[int, int], code: KeyCode, item: Any) -> Any:
    """The keys of two ranks, and a mask of this thread's keys that equal the first."""
    clear_counters(team, len(planes))
    none = as_key(0, item)
    searches = (_ALL, int32(ranks[0]), none), (_ALL, int32(ranks[1]), none)
    lower, upper = reduce_slots(_step, planes, searches, team)
    return (
        int64(as_key(wrapping_add(lower[2], code.top), item)),
        int64(as_key(wrapping_add(upper[2], code.top), item)),
        lower[0],
    )


@inline
def first_place(team: Team, mask: int) -> Any:
    """The least `member + slot * size` that the team's masks mark, or else its number of keys."""
    end = KEYS * team.size
    place = team.member + (cuda.ffs(mask) - 1) * team.size if mask else end
    return end - team_max(team, end - place)
