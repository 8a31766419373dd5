"""Each op as the torch operator `fastops::name`, and its gradient as `fastops::name_backward`.

All have one schema. The options are the public function's keywords as JSON, so a saved graph
depends on nothing private. A `where` of true says that it is the second input. Results are
contiguous.
"""

import json
from functools import lru_cache, partial
from typing import Any

import numpy as np
import torch

from fastops._core.containers import as_operand
from fastops._core.dtypes import native
from fastops._core.op import FUNCTIONS, PYTHON_SCALARS, Gradient, Meta, Op, Reduction
from fastops._core.probe import find_op, input_names
from fastops._interop.pytorch import autograd, eager

_SCHEMA = "(Tensor[] inputs, str options) -> Tensor[]"
_BACKWARD = "_backward"

Tensors = list[torch.Tensor]


def call(op: Op, inputs: tuple[Any, ...]) -> Tensors:
    forward = op.op if isinstance(op, Gradient) else op
    options, tensors = forward.keywords(), []
    options |= dict.fromkeys(set(forward.operands) - {"x", "y"}, True)
    for place, x in enumerate(inputs):
        name = op.operands[min(place, len(op.operands) - 1)]
        if type(x) in PYTHON_SCALARS:
            options[name] = [x.real, x.imag] if type(x) is complex else x
        elif isinstance(x, torch.Tensor):
            tensors.append(x)
        else:
            array = as_operand(x, name)
            tensors.append(torch.from_numpy(np.array(array, native(array.dtype), order="C")))
    operator = getattr(torch.ops.fastops, op.name + _BACKWARD * (op is not forward))
    outputs: Tensors = operator.default(tensors, json.dumps(options))
    return outputs


@lru_cache(maxsize=256)
def _parse(operator: str, options: str) -> tuple[Op, dict[int, Any]]:
    """The op, and the Python scalars among its inputs by place."""
    name, keywords = operator.removesuffix(_BACKWARD), json.loads(options)
    scalars = {place: keywords.pop(key) for place, key in enumerate("xy") if key in keywords}
    op = find_op(name, keywords)
    scalars = {place: complex(*x) if type(x) is list else x for place, x in scalars.items()}
    return op if name == operator else Gradient(op), scalars


def _restore(operator: str, tensors: list[Any], options: str) -> tuple[Op, list[Any]]:
    (op, scalars), inputs = _parse(operator, options), list(tensors)
    for place, scalar in scalars.items():
        inputs.insert(place, scalar)
    return op, inputs


def _compute(operator: str, tensors: Tensors, options: str) -> Tensors:
    for x in tensors:
        if not eager.has_memory(x):
            raise TypeError(f"fastops.{operator} got a {type(x).__name__} that has no memory")
    op, inputs = _restore(operator, tensors, options)
    return [output.contiguous() for output in eager.run(op, tuple(inputs))]


def _infer(operator: str, tensors: Tensors, options: str) -> Tensors:
    op, inputs = _restore(operator, tensors, options)
    if isinstance(op, Gradient):
        return [tensors[0].new_empty(tensors[1].shape)]
    if isinstance(op, Reduction):
        shape = autograd.result_shape(op, tensors[0])[1]
    else:
        shape = torch.broadcast_shapes(*(x.shape for x in tensors))
    described = [
        Meta((None,) * x.ndim, eager.numpy_dtype(x.dtype)) if isinstance(x, torch.Tensor) else x
        for x in inputs
    ]
    model = next((x for x in tensors if not x.is_cpu), tensors[0])
    return [model.new_empty(shape, dtype=eager.torch_dtype(r.dtype)) for r in op.infer(*described)]


def _batch_first(x: torch.Tensor, axis: int | None, size: int) -> torch.Tensor:
    return x.expand(size, *x.shape) if axis is None else x.movedim(axis, 0)


def _over_batch(op: Reduction, x: torch.Tensor) -> Reduction:
    """The same op for each entry of a batch. One that has no axis is given one, of size 1."""
    if x.ndim == 1:
        return op.replace(axis=1 if op.measure.indexed else (1,), keepdim=False)
    plan = op.plan(Meta((None,) * (x.ndim - 1), eager.numpy_dtype(x.dtype)))
    axes = tuple(1 + axis for axis in plan.reduced_axes)
    return op.replace(axis=axes[0] if op.measure.indexed else axes)


def _batch(operator: str, info: Any, axes: Any, tensors: Tensors, options: str) -> Any:
    op, _ = _parse(operator, options)
    forward, pairs = (
        op.op if isinstance(op, Gradient) else op,
        list(zip(tensors, axes[0], strict=True)),
    )
    if not isinstance(forward, Reduction):
        ndim = max(x.ndim + (axis is None) for x, axis in pairs)
        tensors = [
            x if axis is None else x.movedim(axis, 0)[(slice(None), *[None] * (ndim - x.ndim))]
            for x, axis in pairs
        ]
        return getattr(torch.ops.fastops, operator).default(tensors, options), [0]
    tensors = [_batch_first(x, axis, info.batch_size) for x, axis in pairs]
    place = int(op is not forward)  # of x
    x, batched = tensors[place], _over_batch(forward, tensors[place])
    for at in range(place, place + len(forward.operands)):  # `where` broadcasts from the right
        tensors[at] = tensors[at][(slice(None), *[None] * (max(x.ndim, 2) - tensors[at].ndim))]
    if op is forward:
        outputs = call(batched, tuple(tensors))
        return outputs, [forward.q.ndim] * len(outputs)
    tensors[0] = tensors[0].movedim(0, forward.q.ndim)
    return [call(Gradient(batched), tuple(tensors))[0].reshape(x.shape)], [0]


def _save(operator: str, ctx: Any, inputs: Any, output: Tensors) -> None:
    autograd.save(ctx, _parse(operator, inputs[1])[0], inputs[0], output)


def _backward(ctx: Any, grads: Tensors) -> tuple[Any, None]:
    return autograd.pull_back(ctx, grads[0]), None


def _register(operator: str, has_gradient: bool) -> None:
    name = f"fastops::{operator}"
    _LIBRARY.define(operator + _SCHEMA, tags=torch.Tag.pt2_compliant_tag)
    _LIBRARY.impl(operator, partial(_compute, operator), "CompositeExplicitAutograd")
    torch.library.register_fake(name, partial(_infer, operator), lib=_LIBRARY)
    torch.library.register_vmap(name, partial(_batch, operator), lib=_LIBRARY)
    if has_gradient:
        save = partial(_save, operator)
        torch.library.register_autograd(name, _backward, setup_context=save, lib=_LIBRARY)


_LIBRARY = torch.library.Library("fastops", "DEF")
for _name in filter(input_names, FUNCTIONS):
    _op = find_op(_name, {})
    _register(_name, _op.has_gradient)
    if isinstance(_op, Reduction):
        _register(_name + _BACKWARD, has_gradient=True)
