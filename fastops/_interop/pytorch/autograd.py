"""The way of a call through torch: straight to the kernels if nothing watches, else as an operator.

Derivatives of any order, in both modes, come from an op's gradient rule. That of an elementwise op
runs on torch's own functions. That of an order statistic is linear in `grad` and flat in x, so its
transpose serves both for forward mode and as its own derivative.
"""

from types import SimpleNamespace
from typing import Any

import torch
from torch.autograd import forward_ad
from torch.overrides import has_torch_function

from fastops._core import imports
from fastops._core.op import Gradient, Meta, Op, Reduction
from fastops._interop.pytorch import eager

_TORCH: Any = SimpleNamespace(
    xp=SimpleNamespace(
        asarray=lambda x: x, conjugate=torch.conj, divide=torch.div, iscomplexobj=torch.is_complex
    )
)


def is_tracked(x: torch.Tensor) -> bool:
    if x.requires_grad and torch.is_grad_enabled():
        return True
    return _is_wrapper(x) or forward_ad.unpack_dual(x).tangent is not None


def is_traced(inputs: tuple[Any, ...]) -> bool:
    """Whether a tracer, a mode or a subclass expects to see every op."""
    return bool(has_torch_function(inputs) or torch.jit.is_tracing())


def _is_wrapper(x: Any) -> bool:
    """Of vmap, grad or jvp."""
    if type(x) is torch.Tensor:
        try:
            x.data_ptr()
        except RuntimeError:
            return True
    return False


def _as_operator(op: Op, inputs: tuple[Any, ...]) -> tuple[Any, ...]:
    return tuple(imports.load(f"{__package__}.library").call(op, inputs))


def call(op: Op, inputs: tuple[Any, ...]) -> tuple[Any, ...]:
    if not is_traced(inputs):
        try:
            if not (op.has_gradient and any(map(is_tracked, inputs))):
                return eager.run(op, inputs)
            if all(map(eager.has_memory, (*inputs, torch.empty(0)))):
                return tuple(_Eager.apply(op, *inputs))
        except eager.NoMemoryError:
            pass
    if op.has_gradient and any(map(_is_wrapper, (*inputs, torch.empty(0)))):
        return tuple(_Transformable.apply(op, *inputs))
    return _as_operator(op, inputs)


def result_shape(op: Reduction, x: torch.Tensor) -> tuple[tuple[int, ...], tuple[Any, ...]]:
    """The reduced axes and the shape of the result. Sizes may be symbols, which no cache takes."""
    plan = op.plan(Meta((None,) * x.ndim, eager.numpy_dtype(x.dtype)))
    kept = (x.shape[axis] for axis in plan.kept_axes)
    return plan.reduced_axes, tuple(next(kept) if size is None else size for size in plan.shape)


def _push_forward(op: Op, tangent: torch.Tensor, x: torch.Tensor, *rest: Any) -> Any:
    """`rest` is any other input, and then the outputs that were saved."""
    if not isinstance(op, Reduction):
        return op.gradient(_TORCH, tangent.conj(), (x,), ()).conj()
    op.require_plain("gradient")
    (axes, shape), parts = result_shape(op, x), []
    ones = torch.ones(shape[op.q.ndim :], dtype=x.dtype, device=x.device)
    for single in op.for_each_q():
        (weights,) = call(Gradient(single), (ones, x, *rest))
        terms = torch.where(weights != 0, tangent, 0) * weights
        parts.append(terms.sum(axes) if axes else terms)
    return torch.stack(parts).reshape(shape) if parts else tangent.new_zeros(shape)


def save(ctx: Any, op: Op, inputs: Any, outputs: Any) -> None:
    ctx.op, ctx.input_count, ctx.output_count = op, len(inputs), len(outputs)
    ctx.mark_non_differentiable(*(own for own in outputs[1:] if not own.is_floating_point()))
    # torch raises if a saved tensor is modified, and only indices make the outputs matter.
    saved = inputs[1:] if isinstance(op, Gradient) else (*inputs, *(outputs if outputs[1:] else ()))
    ctx.save_for_backward(*saved)
    ctx.save_for_forward(*saved)


def pull_back(ctx: Any, grad: torch.Tensor) -> list[Any]:
    """A gradient for each input."""
    op, saved = ctx.op, ctx.saved_tensors
    if isinstance(op, Gradient):
        first = _push_forward(op.op, grad, *saved)
    elif isinstance(op, Reduction):
        (first,) = call(Gradient(op), (grad, *saved))
    else:
        first = op.gradient(_TORCH, grad, saved, ())
    return [first, *[None] * (ctx.input_count - 1)]


class _Derivatives(torch.autograd.Function):
    @staticmethod
    def backward(ctx: Any, grad: torch.Tensor, *unused: Any) -> tuple[Any, ...]:
        return None, *pull_back(ctx, grad)

    @staticmethod
    def jvp(ctx: Any, of_op: None, tangent: torch.Tensor, *unused: Any) -> tuple[Any, ...]:
        if isinstance(ctx.op, Gradient):
            return call(ctx.op, (tangent, *ctx.saved_tensors))
        return _push_forward(ctx.op, tangent, *ctx.saved_tensors), *[None] * (ctx.output_count - 1)


class _Eager(_Derivatives):
    """With a `setup_context`, torch would inspect a signature at every call."""

    @staticmethod
    def forward(ctx: Any, op: Op, *inputs: Any) -> tuple[Any, ...]:
        outputs = eager.run(op, inputs)
        save(ctx, op, inputs, outputs)
        return outputs


class _Transformable(_Derivatives):
    """`torch.func` cannot use the autograd formula of an operator."""

    generate_vmap_rule = True

    @staticmethod
    def forward(op: Op, *inputs: Any) -> tuple[Any, ...]:
        return _as_operator(op, inputs)

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: tuple[Any, ...]) -> None:
        save(ctx, inputs[0], inputs[1:], output)
