"""Times several calls in turn, so that all meet the same state of the machine."""

import itertools
import statistics
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

Call = Callable[[], Any]

ROUNDS = 5
HEADLINE_ROUNDS = 15  # enough to outlast a busy spell of a shared machine
ROUND_SECONDS = 0.008
# Thread pools spin for a while after their work, which would slow the next contestant.
SETTLE_SECONDS = 0.008
OUT_OF_THE_RACE = 2.5  # times the best peer's best round


def _one_round(calls: Sequence[Call]) -> float:
    """The mean time of a call. Inputs differ, or branch prediction would learn one."""
    time.sleep(SETTLE_SECONDS)
    start = time.perf_counter()
    calls[0]()
    first = time.perf_counter() - start
    if first > 5 * ROUND_SECONDS:
        return first
    start = time.perf_counter()
    calls[-1]()
    repeats = max(1, int(ROUND_SECONDS / (time.perf_counter() - start)))
    batch = list(itertools.islice(itertools.cycle(calls), repeats))
    start = time.perf_counter()
    for call in batch:
        call()
    return (time.perf_counter() - start) / repeats


@dataclass
class Contest:
    """Calls that do the same job. "fastops" is ours, and the fastest of the others is the mark."""

    label: str
    size: int  # elements
    contestants: dict[str, Sequence[Call]]
    memory: float | None = None  # our scratch, as a share of what is promised
    rounds: int = ROUNDS


def in_turn(
    contestants: dict[str, Sequence[Call]], always: Sequence[str] = (), rounds: int = ROUNDS
) -> dict[str, float]:
    """Seconds for a call, the median of rounds. Far slower ones stop early, but for `always`."""
    times: dict[str, list[float]] = {name: [] for name in contestants}
    running = list(contestants)
    for round_ in range(rounds):
        for name in running:
            times[name].append(_one_round(contestants[name]))
        best = min((min(seen) for name, seen in times.items() if name not in always), default=0)
        limit = OUT_OF_THE_RACE * (best if round_ else max(best, 0.1))  # one round may be a stall
        running = [name for name in running if name in always or min(times[name]) < limit]
    return {name: statistics.median(seen) for name, seen in times.items()}
