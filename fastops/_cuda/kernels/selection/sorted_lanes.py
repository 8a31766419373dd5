"""For many quantiles: a merge sort of the keys, after which each quantile is a look-up."""

from typing import Any

from numba import cuda

from fastops._cuda.compiler import Kernel, inline
from fastops._cuda.kernels.intrinsics import pointer
from fastops._cuda.kernels.scalars import divide, int64
from fastops._cuda.kernels.selection.keys import KeyCode, lane_count, specialised_code
from fastops._cuda.kernels.selection.lanes import Source, lane_at, read_keys
from fastops._cuda.kernels.selection.network import sort
from fastops._cuda.kernels.selection.results import Job, locate, write_quantile
from fastops._cuda.kernels.tuples import reduce_slots, slots

RUN = 32  # keys for each thread
_SLOTS = slots(RUN)


@inline
def _my_run(length: int) -> tuple[int, int]:
    """The lane and the first position of this thread."""
    lane, run = divide(cuda.grid(1), (length + RUN - 1) // RUN)
    return lane, run * RUN


@inline
def _store(first: int, slot: int, key: Any, stop: int, target: int) -> int:
    if first + slot < stop:
        pointer(target, key)[first + slot] = key
    return first


@Kernel
def sort_runs(source: Source, code: KeyCode, first_lane: int, lanes: int, target: int) -> None:
    lane, position = _my_run(source.length)
    if lane >= lanes:
        return
    code = specialised_code(code, source.item)
    keys = read_keys(_SLOTS, source, code, lane_at(source, first_lane + lane), position, int64(1))
    base = lane * source.length
    reduce_slots(_store, sort(keys), base + position, base + source.length, target)


@Kernel
def merge_runs(example: Any, lanes: int, length: int, width: int, origin: int, target: int) -> None:
    """Merge sorted runs of `width` in pairs. A binary search finds where each thread starts."""
    lane, position = _my_run(length)
    if lane >= lanes:
        return
    keys, merged, base = pointer(origin, example), pointer(target, example), lane * length
    done = position & (2 * width - 1)
    left = base + position - done
    right, end = min(left + width, base + length), min(left + 2 * width, base + length)
    low, high = max(0, done - (end - right)), min(done, right - left)
    while low < high:
        taken = (low + high) >> 1
        if keys[left + taken] <= keys[right + done - taken - 1]:
            low = taken + 1
        else:
            high = taken
    i, j = left + low, right + done - low
    for slot in range(base + position, min(base + position + RUN, end)):
        if j == end or (i < right and keys[i] <= keys[j]):
            merged[slot] = keys[i]
            i += 1
        else:
            merged[slot] = keys[j]
            j += 1


@Kernel
def look_up(
    count: int,
    example: Any,
    code: KeyCode,
    job: Job,
    lanes: tuple[int, int],
    length: int,
    origin: int,
) -> None:
    """A thread for each quantile of each lane. `lanes` are the first one and their number."""
    if cuda.grid(1) >= count:
        return
    which, lane = divide(cuda.grid(1), lanes[1])
    keys, base = pointer(origin, example), lane * length
    low, high = 0, length
    while low < high:
        middle = (low + high) >> 1
        if keys[base + middle] < code.top:
            low = middle + 1
        else:
            high = middle
    present = lane_count(length, low, keys[base] == ~code.top, code)
    lower_rank, upper_rank, weight = locate(job, which, present)
    lower, upper = int64(keys[base + lower_rank]), int64(keys[base + upper_rank])
    write_quantile(job, code, which * job.lanes + lanes[0] + lane, lower, upper, weight)
