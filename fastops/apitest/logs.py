"""The log folder: a checkpoint to resume from, and a file of configs for each outcome."""

import json
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from fastops.apitest.outcome import Outcome, Verdict


class _Record(NamedTuple):
    config: str
    mode: str
    timeout: float
    outcome: str
    cause: str


class LogFolder:
    """The checkpoint is the truth. The other files follow it, with each config's latest outcome.

    A file with a line that no run here wrote is somebody else's, and is only ever added to. One of
    the run's `inputs` is not touched.
    """

    def __init__(self, folder: Path, mode: str, timeout: float, inputs: list[Path]) -> None:
        self._folder, self._mode, self._timeout = folder, mode, timeout
        self._checkpoint = folder / "checkpoint.jsonl"
        folder.mkdir(parents=True, exist_ok=True)
        self._checkpoint.touch()
        content = self._checkpoint.read_text("utf-8", "replace")
        if content and not content.endswith("\n"):
            _append(self._checkpoint, "")
        self._latest: dict[str, _Record] = {}
        written: dict[Outcome, set[str]] = {outcome: set() for outcome in Outcome}
        for line in content.split("\n"):
            with suppress(ValueError, TypeError):  # cut short by a kill, so its case runs again
                record = _Record(**json.loads(line))
                written[Outcome(record.outcome)].add(_as_written(record.config))
                self._latest[record.config] = record
        self._earlier = dict(self._latest)
        self._files: dict[Outcome, Path] = {}
        self._foreign: dict[Outcome, set[str]] = {}  # their lines
        self._unfinished: set[Outcome] = set()  # whose last line has no end
        for outcome in Outcome:
            path = folder / f"api_config_{outcome.name.lower()}.txt"
            if path.exists():
                if any(map(path.samefile, inputs)):
                    continue
                lines = path.read_bytes().decode("utf-8", "replace").split("\n")
                if not written[outcome] or not written[outcome].issuperset(filter(None, lines)):
                    self._foreign[outcome] = {line.strip() for line in lines}
                if lines[-1]:
                    self._unfinished.add(outcome)
            self._files[outcome] = path

    def recall(self, config: str) -> Verdict | None:
        """The verdict of an earlier run, if it still holds."""
        record = self._earlier.get(config)
        if record is None or record.mode != self._mode:
            return None
        outcome = Outcome(record.outcome)
        if outcome in (Outcome.SKIP, Outcome.PARSE_ERROR):  # limits and line numbers change
            return None
        if outcome is Outcome.TIMEOUT and self._timeout > record.timeout:
            return None
        return Verdict(outcome, record.cause)

    def add(self, config: str, verdict: Verdict) -> None:
        record = _Record(config, self._mode, self._timeout, verdict.outcome.value, verdict.cause)
        _append(self._checkpoint, json.dumps(record._asdict()))
        self._latest[config] = record
        outcome = verdict.outcome
        present = self._foreign.get(outcome, set())
        if outcome in self._files and _as_written(config) not in present:
            _append(self._files[outcome], "\n" * (outcome in self._unfinished) + config)
            self._unfinished.discard(outcome)
            present.add(_as_written(config))

    def close(self) -> None:
        """Drop the entries that repeat, or whose outcome has changed."""
        for outcome, path in self._files.items():
            if outcome in self._foreign:
                continue
            if configs := [r.config for r in self._latest.values() if r.outcome == outcome.value]:
                path.write_text("\n".join(configs) + "\n", "utf-8", "backslashreplace", "\n")
            else:
                path.unlink(missing_ok=True)


def _as_written(config: str) -> str:
    return config.encode("utf-8", "backslashreplace").decode()


def _append(path: Path, line: str) -> None:
    with path.open("a", encoding="utf-8", errors="backslashreplace", newline="\n") as file:
        file.write(line + "\n")
