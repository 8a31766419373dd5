"""Hands lines to workers, and reports each as it ends."""

import sys
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import ExitStack, closing
from pathlib import Path
from typing import NamedTuple

from tqdm import tqdm

from fastops.apitest.case import Checks, run_case
from fastops.apitest.config import MAX_LENGTH, ParseError, parse
from fastops.apitest.logs import LogFolder
from fastops.apitest.outcome import Outcome, Verdict, shorten
from fastops.apitest.sources import Line
from fastops.apitest.workers import Worker
from fastops.places import HOST, Place

_MAX_SHOWN = 200  # of a line that does not parse


class Settings(NamedTuple):
    checks: Checks
    places: list[Place]  # one for each worker
    timeout: float
    log_dir: Path | None
    files: list[Path]  # that the configs were read from

    @property
    def mode(self) -> str:
        """What a verdict vouches for."""
        checked = "accuracy" if self.checks.accuracy else "paddle_only"
        return f"{checked} on {'cpu' if self.places[0] == HOST else 'gpu'}"


def run_batch(lines: list[Line], settings: Settings) -> bool:
    """Whether no case failed, counting those of the checkpoint."""
    counts: Counter[Outcome] = Counter()
    with ExitStack() as stack:
        log = None
        if settings.log_dir is not None:
            log = LogFolder(settings.log_dir, settings.mode, settings.timeout, settings.files)
            stack.callback(log.close)
        pending = []
        for line in lines:
            if verdict := log.recall(line.text) if log else None:
                counts[verdict.outcome] += 1
                if verdict.outcome.is_failure:
                    print(verdict._replace(cause=f"earlier run: {verdict.cause}").line(line.text))
            else:
                pending.append(line)
        resumed = counts.total()

        workers = [stack.enter_context(closing(Worker(place))) for place in settings.places]
        hidden = True if len(lines) == 1 else None  # None shows it on a terminal only
        bar = stack.enter_context(
            tqdm(total=len(lines), initial=resumed, unit="case", disable=hidden)
        )
        for line, verdict in _verdicts(pending, workers, settings):
            if log:  # an overlong line stays just too long
                log.add(shorten(line.text, MAX_LENGTH), verdict)
            counts[verdict.outcome] += 1
            parsed = verdict.outcome is not Outcome.PARSE_ERROR
            bar.write(verdict.line(line.text if parsed else shorten(line.text, _MAX_SHOWN)))
            sys.stdout.flush()
            bar.update()
    print(_summary(counts, resumed))
    return not any(outcome.is_failure for outcome in counts)


def _verdicts(
    lines: list[Line], workers: list[Worker], settings: Settings
) -> Iterator[tuple[Line, Verdict]]:
    """With one worker, they come in the order of the lines."""
    idle = workers[::-1]
    running: dict[Future[Verdict], tuple[Line, Worker]] = {}

    def collect() -> Iterator[tuple[Line, Verdict]]:
        for future in wait(running, return_when=FIRST_COMPLETED).done:
            line, worker = running.pop(future)
            idle.append(worker)
            yield line, worker.verdict(future)

    for line in lines:
        if not idle:
            yield from collect()
        try:
            config = parse(line.text)
        except ParseError as error:
            yield line, Verdict(Outcome.PARSE_ERROR, f"{line.source}, line {line.number}: {error}")
        else:
            worker = idle.pop()
            future = worker.submit(settings.timeout, run_case, config, settings.checks)
            running[future] = line, worker
    while running:
        yield from collect()


def _summary(counts: Counter[Outcome], resumed: int) -> str:
    refused, total = counts[Outcome.REFUSED], counts.total()
    failures = {outcome: counts[outcome] for outcome in Outcome if outcome.is_failure}
    kinds = ", ".join(f"{outcome.value}: {count}" for outcome, count in failures.items() if count)
    return (
        f"{total} case{'s' * (total != 1)}"
        + (f" ({resumed} from the checkpoint)" if resumed else "")
        + f": {counts[Outcome.PASS] + refused} passed ({refused} refused by both), "
        + f"{counts[Outcome.SKIP]} skipped, {sum(failures.values())} failed"
        + (f" ({kinds})" if kinds else "")
    )
