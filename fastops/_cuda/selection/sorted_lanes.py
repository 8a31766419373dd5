"""Launches the merge sort that serves many quantiles."""

from fastops._cuda.kernels.selection import sorted_lanes
from fastops._cuda.kernels.selection.keys import KeyCode
from fastops._cuda.kernels.selection.lanes import Source
from fastops._cuda.kernels.selection.results import Job
from fastops._cuda.queue import THREADS, Queue, Scratch, divide_up
from fastops._cuda.selection.sources import EXAMPLE_ITEMS, batch_size, key_bytes_of


def select_by_sorting(queue: Queue, source: Source, code: KeyCode, job: Job) -> None:
    length, key_bytes, scratch = source.length, key_bytes_of(source), Scratch(queue)
    example = EXAMPLE_ITEMS[key_bytes]
    lanes = min(batch_size(source, job, 2 * length * key_bytes), job.lanes)
    keys, spare = (scratch.take(lanes * length, key_bytes) for _ in range(2))
    for first in range(0, job.lanes, lanes):
        count = min(lanes, job.lanes - first)
        runs = count * divide_up(length, sorted_lanes.RUN)
        arguments = source, code, first, count, keys
        queue.launch(sorted_lanes.sort_runs, divide_up(runs, THREADS), *arguments)
        width = sorted_lanes.RUN
        while width < length:
            merge = example, count, length, width, keys, spare
            queue.launch(sorted_lanes.merge_runs, divide_up(runs, THREADS), *merge)
            keys, spare, width = spare, keys, 2 * width
        look_up = example, code, job, (first, count), length, keys
        queue.launch_each(sorted_lanes.look_up, count * job.q_count, *look_up)
