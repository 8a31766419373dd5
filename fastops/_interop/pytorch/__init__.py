"""torch tensors: read in place, with our gradient rules inside torch's autograd."""

import sys
from functools import partial
from typing import Any

import numpy as np
import torch

from fastops._core.containers import Adapter, as_host_operand
from fastops._core.dtypes import native
from fastops._core.op import Elementwise, Op, Reduction
from fastops._cuda import load
from fastops._interop.pytorch import eager
from fastops._interop.pytorch.autograd import call, is_traced, is_tracked


def _is_plain_memory(x: Any) -> bool:
    """Whether NumPy can stand in for torch, for writing too."""
    return not isinstance(x, torch.Tensor) or (
        eager.has_memory(x)
        and x.is_cpu
        and not (x.is_nested or x.is_conj() or x.is_neg() or x.is_inference() or is_tracked(x))
    )


def _values_of(x: torch.Tensor, name: str) -> torch.Tensor:
    """For what is read on the host, such as q. A trace would keep those values for every input."""
    eager.check(x, name)
    tracer = sys.modules.get("torch.fx.experimental.proxy_tensor")
    is_recorded = torch.jit.is_tracing() or (tracer and tracer.get_proxy_mode())
    if eager.has_memory(x) and not is_recorded:
        return x
    raise TypeError(
        f"{name} is a tensor whose values cannot be read here: torch is tracing or transforming "
        "the call, or it has no memory. Pass Python numbers."
    )


def _beside(x: torch.Tensor, name: str, operand: Any) -> torch.Tensor:
    """`where` or `weights`."""
    if isinstance(operand, torch.Tensor):
        return operand
    array = as_host_operand(name, operand)
    tensor = torch.as_tensor(array.astype(native(array.dtype), "C"))
    return tensor if tensor.ndim else tensor.to(x.device)


class TorchAdapter(Adapter):
    kind = "torch tensor"

    def apply(self, op: Op, inputs: tuple[Any, ...], name: str | None) -> tuple[Any, ...]:
        if isinstance(op, Reduction) and (inputs[1:] or op.extra_feature):
            if op.extra_feature and inputs[0].is_cuda:
                op.require_plain("GPU kernel")
            inputs = inputs[0], *map(partial(_beside, inputs[0]), op.operands[1:], inputs[1:])
        for x, label in zip(inputs, op.operands, strict=True):
            if isinstance(x, torch.Tensor):
                eager.check(x, label)
        return call(op, inputs)

    def apply_into(
        self, op: Op, inputs: tuple[Any, ...], name: str | None, outs: tuple[Any, ...]
    ) -> tuple[Any, ...]:
        tensors = inputs + outs
        is_plain = not is_traced(tensors) and all(map(_is_plain_memory, tensors))
        if not (is_plain and isinstance(op, Elementwise)):
            return super().apply_into(op, inputs, name, outs)
        op.map(eager.CPU, tuple(eager.unwrap(op, inputs)), eager.as_array(outs[0]))
        torch.autograd.graph.increment_version(outs[0])
        return outs

    def device_view(self, x: Any, name: str) -> tuple[Any, int] | None:
        if not x.is_cuda:
            return None
        device, held = x.get_device(), [x]
        address, shape, *rest = eager.as_cuda_operand(_values_of(x, name), name, device, held)
        view = load("array").DeviceArray(held, device, address, tuple(shape), *rest)
        return view, eager.current_stream(device)

    def to_numpy(self, x: Any, name: str) -> np.ndarray:
        return eager.as_array(_values_of(x, name).cpu())

    def as_in_numpy(self, x: Any) -> Any:
        is_plain = x.is_cpu and not x.requires_grad and x.dtype != torch.bfloat16
        return self.to_numpy(x, "a") if is_plain else np.asanyarray(x)  # which says why not

    def check_out(self, out: Any, output: Any) -> None:
        if out.dtype != output.dtype or not out.is_same_size(output):  # sizes may be traced
            super().check_out(out, output)
        if out.device != output.device:
            raise ValueError(f"out is on {out.device}, but the result is on {output.device}")

    def write(self, out: Any, output: Any) -> None:
        out.copy_(output)


ADAPTER = TorchAdapter()
