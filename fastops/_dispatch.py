"""The path of every call: find the container, apply the op, deliver the outputs."""

import sys
from typing import Any

import numpy as np
from numpy import ndarray

from fastops._core.arguments import check_out
from fastops._core.containers import Adapter, as_operands, find_adapter
from fastops._core.markers import (
    attributes_of,
    for_elementwise,
    matches_any,
    refuse_packed,
    with_nodata,
)
from fastops._core.op import Elementwise, Op, Reduction
from fastops._cpu.backend import CPU


def _outermost_adapter(inputs: tuple[Any, ...]) -> Adapter | None:
    best = None
    for x in inputs:
        found = find_adapter(type(x))
        if found and (best is None or found[0] < best[0]):
            best = found
    return best[1] if best else None


def as_plain_call(op: Op, inputs: tuple[Any, ...]) -> tuple[Op, tuple[Any, ...]]:
    """For inputs that have no adapter. An array in a file may mark missing values, as in xarray."""
    if len(inputs) > 1 or not (attrs := attributes_of(inputs[0])):
        return op, as_operands(inputs)
    refuse_packed(attrs, inputs[0].dtype, "x")
    x = np.asarray(inputs[0])
    if isinstance(op, Elementwise):
        return op, (for_elementwise(op, x, attrs, "x"),)
    assert isinstance(op, Reduction)
    op, more_markers = with_nodata(op, attrs, x.dtype)
    if more_markers:
        x = np.where(matches_any(x, more_markers), x.dtype.type(op.statistic.nodata), x)
    return op, (x,)


def apply(op: Op, inputs: tuple[Any, ...], name: str | None = None) -> tuple[Any, ...]:
    """The outputs of an op, in the kind of container that went in."""
    if adapter := _outermost_adapter(inputs):
        return adapter.apply(op, inputs, name)
    op, operands = as_plain_call(op, inputs)
    return op.compute(CPU, *operands)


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
    op, operands = as_plain_call(op, inputs)
    for out, result in zip(outs, op.infer(*operands), strict=False):
        check_out(out, result)
    outputs = op.compute(CPU, *operands)
    for out, output in zip(outs, outputs, strict=False):
        out[...] = output
    return outs + outputs[len(outs) :]


def unbox(output: Any) -> Any:
    """A 0-d NumPy array becomes a scalar, as in NumPy."""
    return output[()] if isinstance(output, ndarray) and not output.ndim else output


def is_compiling(inputs: tuple[Any, ...]) -> bool:
    """Whether `torch.compile` is reading this call on a tensor. It cannot follow it into Cython."""
    torch = sys.modules.get("torch")
    if torch is None or not hasattr(torch, "compiler") or not torch.compiler.is_dynamo_compiling():
        return False
    return any(isinstance(x, torch.Tensor) for x in inputs)


def call_in_graph(function: str, inputs: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
    from fastops._interop.pytorch.dynamo import call  # the compiler runs only a plain import

    return call(function, *inputs, **keywords)
