"""A thread for each short lane.

1. Load the lane into registers, padded to the size of a network with keys that sort last.
2. Sort it with the network, and store the keys in the tile, where a rank can index them.
3. Count the keys that are present: the absent ones are at the end.
4. Read the two neighbours of each quantile from the tile. For a deviation, fold the keys about the
   median, and sort and read once more.
"""

from functools import cache
from typing import Any

from numba import cuda

from fastops._cuda.compiler import Kernel, inline
from fastops._cuda.kernels.intrinsics import as_key, pointer
from fastops._cuda.kernels.scalars import int32, int64
from fastops._cuda.kernels.selection.keys import KeyCode, centre_of, encode, fold, lane_count
from fastops._cuda.kernels.selection.lanes import (
    Lane,
    Source,
    Variant,
    lane_at,
    padded,
    read_item,
    read_keys,
    read_packed,
    specialised,
)
from fastops._cuda.kernels.selection.network import sort
from fastops._cuda.kernels.selection.results import (
    Job,
    locate,
    specialised_job,
    write_deviation,
    write_quantile,
)
from fastops._cuda.kernels.tuples import reduce_slots, slots

BLOCK = 128  # its tile must fit in 48 KiB


@inline
def _store_in_tile(tile: Any, rank: int, key: Any) -> Any:
    tile[rank * BLOCK + cuda.threadIdx.x] = key
    return tile


@inline
def _key(tile: Any, rank: int) -> Any:
    return int64(tile[rank * BLOCK + cuda.threadIdx.x])


@inline
def _count_present(tile: Any, size: int, length: int, code: KeyCode) -> int:
    """By a binary search for the last key under the top one."""
    last = int32(0)
    while size > 1:
        half = size >> 1
        last = int32(last + half) if _key(tile, last + half) != code.top else last
        size -= half
    return lane_count(length, last + 1, _key(tile, 0) == ~code.top, code)


@inline
def _first_position(source: Source, code: KeyCode, lane: Lane, key: int) -> int:
    for position in range(lane.length - 1):
        if encode((read_item(source, lane, position),), code)[0] == key:
            return position
    return lane.length - 1


@cache
def short_kernel(variant: Variant, size: int) -> Kernel:
    """For lanes of up to `size` items, which is a multiple of four."""
    key_bytes, is_deviation, is_scattered = variant
    network, tile_words = slots(size), size * BLOCK * key_bytes // 8

    def select_short(source: Source, code: KeyCode, job: Job, is_packed: bool) -> None:
        (source, code), job = (
            specialised(source, code, is_scattered),
            specialised_job(job, source.item),
        )
        # A column of sorted keys for each thread, since registers cannot be indexed by rank.
        tile = pointer(cuda.shared.array(tile_words, int64), as_key(0, source.item))
        index = cuda.grid(1)
        if index >= job.lanes:
            return
        lane = lane_at(source, index)
        if is_packed:
            keys = read_packed(network, source, code, lane)
        else:
            keys = read_keys(network, source, code, lane, int64(0), int64(1))
        keys = sort(keys)
        reduce_slots(_store_in_tile, keys, tile)
        count = _count_present(tile, int64(size), lane.length, code)
        if is_deviation:
            lower_rank, upper_rank, _ = locate(job, 0, count)
            centre = centre_of(_key(tile, lower_rank), _key(tile, upper_rank), code)
            keys = padded(network, fold(keys, centre, code), code, int64(1), int32(lane.length))
            reduce_slots(_store_in_tile, sort(keys), tile)
            lower, upper = _key(tile, lower_rank), _key(tile, upper_rank)
            write_deviation(job, code, index, centre, lower, upper)
            return
        for which in range(job.q_count):
            lower_rank, upper_rank, weight = locate(job, which, count)
            lower, upper = _key(tile, lower_rank), _key(tile, upper_rank)
            write_quantile(job, code, which * job.lanes + index, lower, upper, weight)
        if job.indices:
            pointer(job.indices, int64)[index] = _first_position(source, code, lane, lower)

    return Kernel(select_short)
