"""Finds the op that a public function makes of its keywords, by calling it on a stand-in."""

import inspect
from typing import Any

from fastops._core.containers import Adapter
from fastops._core.op import FUNCTIONS, Op


class Probe:
    op: Op


class _ProbeAdapter(Adapter):
    kind = "probe"

    def apply(self, op: Op, inputs: tuple[Any, ...], name: str | None) -> tuple[Any, ...]:
        inputs[0].op = op
        return None, None


ADAPTER = _ProbeAdapter()


def input_names(function: str) -> list[str]:
    return [name for name in "xy" if name in inspect.signature(FUNCTIONS[function]).parameters]


def find_op(function: str, keywords: dict[str, Any]) -> Op:
    """The inverse of `Op.keywords`."""
    probe = Probe()
    if "q" in inspect.signature(FUNCTIONS[function]).parameters:
        keywords = {"q": 0.5} | keywords
    FUNCTIONS[function](**dict.fromkeys(input_names(function), probe), **keywords)
    return probe.op
