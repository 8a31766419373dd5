"""The path of every call: find the container, apply the op, deliver the outputs."""

from typing import Any

import numpy as np
from numpy import ndarray

from fastops._core.containers import as_plain_array, find_adapter
from fastops._core.dtypes import native
from fastops._core.op import Meta, Op


def apply(op: Op, inputs: tuple[Any, ...], name: str | None = None) -> tuple[Any, ...]:
    """The outputs of an op, in the kind of container that went in."""
    found = [entry for entry in map(find_adapter, map(type, inputs)) if entry]
    if found:
        return min(found, key=lambda entry: entry[0])[1].apply(op, inputs, name)
    return op.compute(*(as_plain_array(x, label) for x, label in zip(inputs, "xy", strict=False)))


def unbox(output: Any) -> Any:
    """A 0-d NumPy array becomes a scalar, as in NumPy."""
    return output[()] if isinstance(output, ndarray) and not output.ndim else output


def check_out(out: Any, result: Meta, name: str = "out") -> None:
    if not isinstance(out, ndarray):
        raise TypeError(f"{name} must be a NumPy array, not {type(out).__name__}")
    if out.shape != result.shape:
        raise ValueError(f"{name} has shape {out.shape}, but the result has shape {result.shape}")
    if native(out.dtype) != result.dtype:
        raise TypeError(f"{name} has dtype {out.dtype}, but the result has dtype {result.dtype}")
    if not out.flags.writeable:
        raise ValueError(f"{name} is read-only")


def deliver(outs: tuple[Any, ...], results: tuple[Any, ...]) -> None:
    """Copy results into the caller's arrays, after checking them all."""
    for out, result in zip(outs, results, strict=False):
        check_out(out, Meta(result.shape, result.dtype))
        if find_adapter(type(out)) != find_adapter(type(result)):
            raise TypeError(
                f"out is a {type(out).__name__}, but the result is a {type(result).__name__}"
            )
    for out, result in zip(outs, results, strict=False):
        out[...] = np.asanyarray(result)
