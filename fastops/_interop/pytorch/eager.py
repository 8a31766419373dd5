"""Runs an op on the memory of ordinary tensors. torch allocates the results, so it owns them."""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
import torch
from numpy import ndarray

from fastops._core import imports
from fastops._core.containers import as_operand
from fastops._core.dtypes import DType
from fastops._core.op import Elementwise, MapPlan, Op
from fastops._cpu.backend import CpuBackend
from fastops._cpu.foreign import view
from fastops._cuda import load
from fastops._interop.device import as_scalar, refuse_mixed

_HOST = torch.device("cpu")
_PLAIN_DISPATCH = torch.Tensor.__torch_dispatch__


class NoMemoryError(Exception):
    """A tensor only stands for values, so torch itself must see the op."""


def check(x: torch.Tensor, name: str) -> None:
    if x.layout != torch.strided or x.is_nested:
        raise TypeError(f"{name} has layout {x.layout} or is nested: call to_dense() or unbind()")
    if hasattr(x, "get_mask"):
        raise TypeError(f"{name} is a MaskedTensor, whose mask would be lost")
    if not (x.is_cpu or (x.is_cuda and torch.version.hip is None) or x.is_meta):
        raise TypeError(f"{name} is on the device {x.device}, which fastops does not support")


@cache
def numpy_dtype(dtype: torch.dtype) -> DType:
    name = str(dtype).removeprefix("torch.")
    if name == "bfloat16":
        try:
            imports.load("ml_dtypes")
        except ImportError as error:
            raise TypeError(f"{dtype} needs NumPy's bfloat16: pip install ml_dtypes") from error
    elif not hasattr(np, name):
        raise TypeError(f"fastops cannot take a tensor of dtype {dtype}, which NumPy lacks")
    return np.dtype(name)


@cache
def torch_dtype(dtype: DType) -> torch.dtype:
    return getattr(torch, dtype.name)


def _address(x: torch.Tensor) -> int:
    if type(x) is not torch.Tensor and type(x).__torch_dispatch__ is not _PLAIN_DISPATCH:
        raise NoMemoryError
    try:
        address: int = x.data_ptr()
    except RuntimeError:  # inside vmap or grad, even a new tensor is a wrapper
        raise NoMemoryError from None
    if not address and (x.numel() or x.is_meta):
        raise NoMemoryError
    return address


def has_memory(x: torch.Tensor) -> bool:
    try:
        _address(x)
    except NoMemoryError:
        return False
    return True


def _resolved(x: torch.Tensor) -> torch.Tensor:
    return x.detach().clone() if x.is_conj() or x.is_neg() else x


def as_array(x: torch.Tensor) -> ndarray:
    """`Tensor.numpy` would forbid resizing the tensor for good."""
    x = _resolved(x)
    return view(x, _address(x), x.shape, x.stride(), numpy_dtype(x.dtype))


def _new_array(tensor: torch.Tensor, dtype: DType) -> ndarray:
    return view(tensor, _address(tensor), tensor.shape, tensor.stride(), dtype, True)


class _TorchMemory(CpuBackend):
    def empty(self, shape: tuple[int, ...], dtype: DType) -> ndarray:
        # torch parses `size=` a microsecond faster than the same tuple by position.
        return _new_array(torch.empty(size=shape, dtype=torch_dtype(dtype), device=_HOST), dtype)

    def empty_like(self, x: ndarray, dtype: DType) -> ndarray:
        if not isinstance(x.base, torch.Tensor):
            return self.empty(x.shape, dtype)
        return _new_array(torch.empty_like(x.base, dtype=torch_dtype(dtype)), dtype)

    def map_items(self, op: Elementwise, plan: MapPlan, inputs: tuple[Any, ...], out: Any) -> Any:
        if out is None:
            shape, dtype = plan.result
            model = inputs[0] if getattr(inputs[0], "shape", None) == shape else inputs[-1]
            is_full = getattr(model, "shape", None) == shape
            out = self.empty_like(model, dtype) if is_full else self.empty(shape, dtype)
        return super().map_items(op, plan, inputs, out)

    def export(self, array: ndarray) -> Any:
        owner = array.base
        if isinstance(owner, torch.Tensor):
            return owner
        tensor = getattr(owner, "base", None)
        if isinstance(tensor, torch.Tensor) and tensor.numel() == array.size:  # its axes were moved
            steps = [stride // array.itemsize for stride in array.strides]
            return tensor.as_strided_(array.shape, steps)
        copy = self.empty(array.shape, array.dtype)
        copy[...] = array
        return copy.base


CPU = _TorchMemory()


@cache
def _allocator(index: int) -> Callable[[tuple[int, ...], DType], tuple[Any, int]]:
    device = torch.device("cuda", index)

    def allocate(shape: tuple[int, ...], dtype: DType) -> tuple[Any, int]:
        tensor = torch.empty(size=shape, dtype=torch_dtype(dtype), device=device)
        return tensor, _address(tensor)

    return allocate


def as_cuda_operand(x: Any, name: str, device: int, held: list[Any]) -> Any:
    """As `replay.run` takes it. `held` keeps any copy alive."""
    if not isinstance(x, torch.Tensor):
        return as_scalar(x, name, device)
    if x.get_device() != device:
        if x.is_cuda or x.ndim:  # like torch, take a 0-d CPU tensor as a number
            raise refuse_mixed(f"cuda:{device}", str(x.device))
        return as_array(x)
    held.append(x := _resolved(x))
    dtype = numpy_dtype(x.dtype)
    size = dtype.itemsize
    return _address(x), x.shape, tuple([step * size for step in x.stride()]), dtype


def current_stream(device: int) -> int:
    """Tensors carry no stream, so only launching on torch's current one orders the work."""
    return int(torch.cuda.current_stream(device).cuda_stream)


def unwrap(op: Op, inputs: tuple[Any, ...]) -> list[Any]:
    return [
        as_array(x) if isinstance(x, torch.Tensor) else as_operand(x, op.operands[place])
        for place, x in enumerate(inputs)
    ]


def run(op: Op, inputs: tuple[Any, ...]) -> tuple[Any, ...]:
    for x in inputs:
        if isinstance(x, torch.Tensor) and x.is_cuda:
            break
    else:
        return tuple(map(CPU.export, op.compute(CPU, *unwrap(op, inputs))))
    device = x.get_device()
    operands: list[Any] = []
    held: list[Any] = []
    for x in inputs:
        operands.append(as_cuda_operand(x, op.operands[-1 if operands else 0], device, held))
    allocate, stream = _allocator(device), current_stream(device)
    outputs: tuple[Any, ...] = load("replay").run(op, operands, device, stream, allocate, allocate)
    return outputs
