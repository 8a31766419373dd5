"""What the kernels of long lanes leave in global memory for one another."""

from typing import Any, NamedTuple

from fastops._cuda.compiler import inline
from fastops._cuda.kernels.intrinsics import atomic_add, pointer, replace
from fastops._cuda.kernels.scalars import divide, int64
from fastops._cuda.kernels.selection.keys import KeyCode, centre_of
from fastops._cuda.kernels.selection.lanes import Source, folded, lane_at

# The words of the record that a round leaves for a query. The first four count the keys below the
# bracket, at its low end, kept (with the two ends) and at its high end. ROOM is the most to keep.
BELOW, AT_LOW, KEPT, AT_HIGH, ROOM, RECORD_WORDS = range(6)
# The words of a query's summary: two counts of its lane's keys, and the two keys that were found.
PRESENT, HAS_NAN, LOWER, UPPER, SUMMARY_WORDS = range(5)


class Batch(NamedTuple):
    """Some quantiles of some lanes. Each such pair is a query, and a lane's come in a row."""

    first_lane: int
    lanes: int
    first_quantile: int
    quantiles: int
    rounds: int
    records: int
    summaries: int
    is_folded: bool  # about the keys in the summaries


class Round(NamedTuple):
    number: int
    seed: int
    margin: int  # in ranks of the sample, on each side
    kept: Source  # a lane for each query: the two ends of its bracket, then the keys between


@inline
def record_of(batch: Batch, query: int, number: int) -> Any:
    return pointer(batch.records + (query * batch.rounds + number) * RECORD_WORDS * 8, int64)


@inline
def summary_of(batch: Batch, query: int) -> Any:
    return pointer(batch.summaries + query * SUMMARY_WORDS * 8, int64)


@inline
def kept_for(this: Round, query: int) -> Any:
    return pointer(this.kept.address + query * this.kept.lanes.step, this.kept.item)


@inline
def lane_of(source: Source, code: KeyCode, batch: Batch, number: int, index: int) -> Any:
    """What a round starts from: a lane of the input, or what the one before kept for a query."""
    if number:
        record = record_of(batch, index, number - 1)
        return replace(lane_at(source, index), "length", min(record[KEPT], record[ROOM]))
    lane, summary = lane_at(source, batch.first_lane + index), summary_of(batch, index)
    if batch.is_folded:
        return folded(lane, centre_of(summary[LOWER], summary[UPPER], code))
    return lane


@inline
def queries_of(batch: Batch, this: Round, index: int) -> tuple[int, int]:
    """The range of those that share a round's lane."""
    count = 1 if this.number else batch.quantiles
    return index * count, (index + 1) * count


@inline
def is_first_read(batch: Batch, this: Round) -> bool:
    """Until it is over, nobody knows how many keys are present."""
    return this.number == 0 and not batch.is_folded


@inline
def count_of(batch: Batch, query: int) -> int:
    summary = summary_of(batch, query)
    return 1 if summary[HAS_NAN] else max(summary[PRESENT], 1)


@inline
def quantile_of(batch: Batch, query: int) -> int:
    return batch.first_quantile + divide(query, batch.quantiles)[1]


@inline
def rank_after(batch: Batch, query: int, rounds: int, rank: int) -> int:
    """Where a rank of the input is after some rounds, or -1 if they lost it."""
    for number in range(rounds):
        record = record_of(batch, query, number)
        rank -= record[BELOW]
        inside = record[AT_LOW] + record[KEPT] - 2 + record[AT_HIGH]
        if not 0 <= rank < inside or record[KEPT] > record[ROOM]:
            return -1
        rank = min(max(rank - record[AT_LOW] + 1, 0), record[KEPT] - 1)
    return rank


@inline
def add_count(words: Any, word: int, count: int) -> None:
    if count:
        atomic_add(words, word, count)
