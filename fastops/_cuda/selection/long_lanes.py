"""Plans and launches the rounds that shorten long lanes."""

import itertools
import math
from typing import Any, NamedTuple

from fastops._cuda.compiler import Kernel
from fastops._cuda.kernels.selection.keys import INTEGER, KeyCode
from fastops._cuda.kernels.selection.lanes import Source
from fastops._cuda.kernels.selection.long_lanes.bracket import bracket_kernel
from fastops._cuda.kernels.selection.long_lanes.filter import TILE_WORDS, filter_kernel
from fastops._cuda.kernels.selection.long_lanes.finish import find_first, finish_kernel
from fastops._cuda.kernels.selection.long_lanes.rounds import (
    RECORD_WORDS,
    SUMMARY_WORDS,
    Batch,
    Round,
)
from fastops._cuda.kernels.selection.planes import KEYS, most_threads
from fastops._cuda.kernels.selection.results import Job
from fastops._cuda.kernels.teams import TeamLayout
from fastops._cuda.kernels.walk import Walk
from fastops._cuda.queue import Queue, Scratch, divide_up, next_power_of_two, round_up
from fastops._cuda.selection.limits import limits
from fastops._cuda.selection.sources import (
    EXAMPLE_ITEMS,
    WARP,
    batch_size,
    column_count,
    key_bytes_of,
    variant_of,
)

_seeds = itertools.count()  # no result depends on them


class _RoundPlan(NamedTuple):
    drawn: int  # the size of the sample
    margin: int  # of the bracket, in ranks of the sample
    room: int  # for the keys that are kept


def _plan_rounds(source: Source, lanes: int) -> list[_RoundPlan]:
    """A draw costs a memory sector, and what is kept falls with the root of their number."""
    plans: list[_RoundPlan] = []
    length, key_bytes = source.length, key_bytes_of(source)
    while not plans or length * key_bytes > limits.block_bytes:
        worthwhile = max(length ** (2 / 3), min(limits.free_draws / lanes, length / 8))
        drawn = min(round_up(int(worthwhile), KEYS * WARP), KEYS * most_threads(key_bytes))
        margin = int(limits.margin * math.sqrt(drawn) / 2)
        inside = 2 * margin + 1 + limits.margin * math.sqrt(2 * margin + 1)
        length = round_up(int(length * inside / drawn) + 2, WARP)
        plans.append(_RoundPlan(drawn, margin, length))
    return plans


def _launch_on_parts(queue: Queue, kernel: Kernel, lanes: int, source: Source, *rest: Any) -> None:
    """Start a team for each part of each lane. The layout is the kernel's last argument."""
    threads = 8 * TILE_WORDS // (KEYS * key_bytes_of(source))
    teams = min(next_power_of_two(min(column_count(source), lanes)), threads // 16)
    layout = TeamLayout(teams, threads // teams, teams)
    blocks = divide_up(lanes * divide_up(source.length, KEYS * layout.size), teams)
    queue.launch(kernel, blocks, source, *rest, layout, threads=threads)


def _select_batch(
    queue: Queue,
    source: Source,
    code: KeyCode,
    job: Job,
    batch: Batch,
    rounds: list[tuple[_RoundPlan, Source]],
) -> None:
    # What a round keeps are keys already.
    plain = KeyCode(INTEGER, code.top, 0, 0, 0, code.top, False, False, False, False)
    first = variant = variant_of(source, batch.is_folded)
    origin, count = (source, code), batch.lanes
    for number, (planned, kept) in enumerate(rounds):
        this = Round(number, next(_seeds), planned.margin, kept)
        queue.launch(
            bracket_kernel(variant), count, *origin, job, batch, this, threads=planned.drawn // KEYS
        )
        _launch_on_parts(queue, filter_kernel(variant), count, *origin, batch, this)
        variant, origin = variant_of(kept, False), (kept, plain)
        count = batch.lanes * batch.quantiles
    threads = round_up(divide_up(kept.length, KEYS), WARP)
    queue.launch(finish_kernel(first), count, source, code, job, batch, origin, threads=threads)
    if job.indices:
        _launch_on_parts(queue, find_first, count, source, code, batch, job.indices)


def select_long(queue: Queue, source: Source, code: KeyCode, job: Job) -> None:
    plans, scratch = _plan_rounds(source, job.lanes), Scratch(queue)
    size = max(source.item.itemsize, 2)  # of a key that is kept
    words = len(plans) * RECORD_WORDS, SUMMARY_WORDS
    most = batch_size(source, job, size * sum(planned.room for planned in plans) + 8 * sum(words))
    quantiles = min(most, job.q_count)
    lanes = min(most // quantiles, job.lanes)
    queries, rounds = lanes * quantiles, []
    records, summaries = (scratch.take(queries * count) for count in words)
    for planned in plans:
        walks = Walk(queries, planned.room * size, 0, 0), Walk(planned.room, size, 0, 0)
        address = scratch.take(queries * planned.room, size)
        rounds.append((planned, Source(EXAMPLE_ITEMS[size], address, planned.room, *walks, False)))
    firsts = range(0, job.lanes, lanes), range(0, job.q_count, quantiles)
    for lane, which in itertools.product(*firsts):
        part = lane, min(lanes, job.lanes - lane), which, min(quantiles, job.q_count - which)
        for is_folded in (False, True) if job.scale else (False,):
            batch = Batch(*part, len(plans), records, summaries, is_folded)
            _select_batch(queue, source, code, job, batch, rounds)
