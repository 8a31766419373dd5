"""The path of every call: find the container, apply the op, deliver the outputs."""

import sys
from typing import Any

import numpy as np
from numpy import ndarray

from fastops._core.arguments import check_out
from fastops._core.containers import (
    PLAIN,
    Adapter,
    as_operand,
    as_operands,
    as_weights,
    as_where,
    find_adapter,
)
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


def _adapter_for(op: Op, inputs: tuple[Any, ...]) -> Adapter | None:
    """The result of a reduction is of the kind of x, whatever its other operands are."""
    return _outermost_adapter(inputs[:1] if isinstance(op, Reduction) else inputs)


def as_plain_call(op: Op, inputs: tuple[Any, ...]) -> tuple[Op, tuple[Any, ...]]:
    """For inputs that have no adapter. An array in a file may mark missing values, as in xarray."""
    if attrs := attributes_of(inputs[0]):
        refuse_packed(attrs, inputs[0].dtype, "x")
    if isinstance(op, Reduction):
        x, where, weights = op.split(inputs)
        given, x = x, np.asarray(x if attrs else as_operand(x, "x"))
        if x.dtype.hasobject and not x.ndim and x[()] is given:
            raise TypeError(
                f"x is a {type(given).__name__}, which {op.name} cannot order: convert it to a "
                "NumPy array of numbers or times, or to a column that holds them"
            )
        op, more_markers = with_nodata(op, attrs, x.dtype) if attrs else (op, [])
        if more_markers:
            x = np.where(matches_any(x, more_markers), x.dtype.type(op.statistic.nodata), x)
        return op.with_operands(x, as_where(where), as_weights(weights))
    if attrs and isinstance(op, Elementwise):
        inputs = (for_elementwise(op, np.asarray(inputs[0]), attrs, "x"), *inputs[1:])
    return op, as_operands(op, inputs)


def apply(op: Op, inputs: tuple[Any, ...], name: str | None = None) -> tuple[Any, ...]:
    """The outputs of an op, in the kind of container that went in."""
    if adapter := _adapter_for(op, inputs):
        return adapter.apply(op, inputs, name)
    op, operands = as_plain_call(op, inputs)
    return op.compute(CPU, *operands)


def _check_kind(adapter: Adapter, outs: tuple[Any, ...]) -> None:
    for out in outs:
        if not adapter.accepts_out(out):
            raise TypeError(
                f"out must be a {adapter.kind}, like the result, not {type(out).__name__}"
            )


def deliver(outs: tuple[Any, ...], outputs: tuple[Any, ...]) -> tuple[Any, ...]:
    """For outputs of any kind."""
    adapter = _outermost_adapter(outputs) or PLAIN
    _check_kind(adapter, outs)
    return adapter.deliver(outs, outputs)


def apply_into(
    op: Op, inputs: tuple[Any, ...], name: str | None, outs: tuple[Any, ...]
) -> tuple[Any, ...]:
    """`apply`, with the first outputs copied to `outs` once all have passed their checks."""
    adapter = _adapter_for(op, inputs)
    _check_kind(adapter or PLAIN, outs)
    if adapter:
        return adapter.apply_into(op, inputs, name, outs)
    op, operands = as_plain_call(op, inputs)
    for out, result in zip(outs, op.infer(*operands), strict=False):
        check_out(out, result)
    return PLAIN.deliver(outs, op.compute(CPU, *operands))


def unbox(output: Any) -> Any:
    """A 0-d NumPy array becomes a scalar, as in NumPy."""
    return output[()] if isinstance(output, ndarray) and not output.ndim else output


def is_compiling() -> bool:
    """Whether `torch.compile` is reading this call. It cannot follow it into Cython."""
    torch = sys.modules.get("torch")
    return torch is not None and hasattr(torch, "compiler") and torch.compiler.is_dynamo_compiling()


def has_tensor(inputs: tuple[Any, ...]) -> bool:
    return any(isinstance(x, sys.modules["torch"].Tensor) for x in inputs)


def call_outside_graph(function: Any, *arguments: Any, **keywords: Any) -> Any:
    from fastops._interop.pytorch.dynamo import call_outside

    return call_outside(function, *arguments, **keywords)


def call_in_graph(function: str, inputs: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
    from fastops._interop.pytorch.dynamo import call  # the compiler runs only a plain import

    return call(function, *inputs, **keywords)
