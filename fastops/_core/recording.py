"""Which static program, if any, the current thread or task is building."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from threading import Thread, current_thread
from typing import Any, Protocol

from fastops._core.op import Op


class Recorder(Protocol):
    def record(self, op: Op, inputs: tuple[Any, ...], name: str | None) -> tuple[Any, ...]: ...


# With its thread, since in free-threaded Python a new thread inherits the context for good.
_GUARD: ContextVar[tuple[Recorder, Thread] | None] = ContextVar("fastops_program", default=None)


def current_recorder() -> Recorder | None:
    guard = _GUARD.get()
    return guard[0] if guard and guard[1] is current_thread() else None


@contextmanager
def recording_into(recorder: Recorder) -> Iterator[None]:
    token = _GUARD.set((recorder, current_thread()))
    try:
        yield
    finally:
        _GUARD.reset(token)
