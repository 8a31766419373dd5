"""The path of every call: find the container, apply the op, deliver the outputs."""

from typing import Any

from numpy import ndarray

from fastops._core.arguments import check_out
from fastops._core.containers import Adapter, as_operands, find_adapter
from fastops._core.op import Op
from fastops._cpu.backend import CPU


def _outermost_adapter(inputs: tuple[Any, ...]) -> Adapter | None:
    best = None
    for x in inputs:
        found = find_adapter(type(x))
        if found and (best is None or found[0] < best[0]):
            best = found
    return best[1] if best else None


def apply(op: Op, inputs: tuple[Any, ...], name: str | None = None) -> tuple[Any, ...]:
    """The outputs of an op, in the kind of container that went in."""
    if adapter := _outermost_adapter(inputs):
        return adapter.apply(op, inputs, name)
    return op.compute(CPU, *as_operands(inputs))


def apply_into(
    op: Op, inputs: tuple[Any, ...], name: str | None, outs: tuple[Any, ...]
) -> tuple[Any, ...]:
    """`apply`, with the first outputs copied to `outs` once all have passed their checks."""
    adapter = _outermost_adapter(inputs)
    for out in outs:
        if _outermost_adapter((out,)) is not adapter or not (adapter or isinstance(out, ndarray)):
            kind = f"a {adapter.kind}" if adapter else "a plain NumPy array"
            raise TypeError(f"out must be {kind}, like the result, not {type(out).__name__}")
    if adapter:
        return adapter.apply_into(op, inputs, name, outs)
    operands = as_operands(inputs)
    for out, result in zip(outs, op.infer(*operands), strict=False):
        check_out(out, result)
    outputs = op.compute(CPU, *operands)
    for out, output in zip(outs, outputs, strict=False):
        out[...] = output
    return outs + outputs[len(outs) :]


def unbox(output: Any) -> Any:
    """A 0-d NumPy array becomes a scalar, as in NumPy."""
    return output[()] if isinstance(output, ndarray) and not output.ndim else output
