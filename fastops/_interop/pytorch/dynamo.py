"""What `torch.compile` puts into its graph for a call, without reading our Python."""

from typing import Any

import torch

from fastops._core.op import FUNCTIONS


def _concrete(value: Any) -> Any:
    """A number that changes between calls arrives as a symbol. Reading it adds a guard."""
    if isinstance(value, (list, tuple)):
        return type(value)(map(_concrete, value))
    kinds = {torch.SymInt: int, torch.SymFloat: float, torch.SymBool: bool}
    return kinds[type(value)](value) if type(value) in kinds else value


@torch.compiler.allow_in_graph
def call(function: str, *inputs: Any, **keywords: Any) -> Any:
    keywords = {key: _concrete(value) for key, value in keywords.items()}
    result = FUNCTIONS[function](*map(_concrete, inputs), **keywords)
    return tuple(result) if isinstance(result, tuple) else result


@torch.compiler.disable
def call_outside(function: Any, *arguments: Any, **keywords: Any) -> Any:
    """Between two graphs, for what no operator stands for."""
    return function(*arguments, **keywords)
