"""Launches a thread for each lane."""

import math

from fastops._cuda.kernels.selection import short_lanes
from fastops._cuda.kernels.selection.keys import KeyCode
from fastops._cuda.kernels.selection.lanes import Source
from fastops._cuda.kernels.selection.results import Job
from fastops._cuda.kernels.selection.short_lanes import short_kernel
from fastops._cuda.queue import Queue, divide_up
from fastops._cuda.selection.limits import limits
from fastops._cuda.selection.sources import column_count, variant_of


def _is_packed(source: Source) -> bool:
    """Whether all lanes consist of aligned groups of four items."""
    size, lanes = source.item.itemsize, source.lanes
    if source.is_scattered or source.positions.step != size or lanes.table:
        return False
    places = source.address, size * source.length, lanes.step, lanes.outer_step
    return bool(math.gcd(*places) % (4 * size) == 0)


def fits_a_thread(source: Source) -> bool:
    is_loose_row = column_count(source) == 1 and not _is_packed(source)
    if is_loose_row and source.length > limits.loose_row_length:
        return False
    return source.length <= limits.networks[-1]


def select_short(queue: Queue, source: Source, code: KeyCode, job: Job) -> None:
    size = next(size for size in limits.networks if size >= source.length)
    kernel, threads = short_kernel(variant_of(source, bool(job.scale)), size), short_lanes.BLOCK
    arguments = source, code, job, _is_packed(source)
    queue.launch(kernel, divide_up(job.lanes, threads), *arguments, threads=threads)
