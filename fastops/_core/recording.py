"""Which static program, if any, the current thread or task is building."""

from contextvars import ContextVar
from typing import Any, Protocol

from fastops._core.op import Op


class Recorder(Protocol):
    def record(self, op: Op, inputs: tuple[Any, ...], name: str | None) -> tuple[Any, ...]: ...


RECORDER: ContextVar[Recorder | None] = ContextVar("fastops_program", default=None)
