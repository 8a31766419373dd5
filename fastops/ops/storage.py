"""The ops that hold, copy or measure data, for tensors and static programs."""

from typing import Any

import numpy as np

from fastops._core.backend import Backend
from fastops._core.dtypes import INT64
from fastops._core.op import Meta, Op


class Constant(Op):
    __slots__ = ("array",)
    name, operands = "constant", ()
    shares_memory = True

    def __init__(self, array: np.ndarray) -> None:
        self.array = array

    def infer(self, *inputs: Any) -> tuple[Meta, ...]:
        return (Meta(self.array.shape, self.array.dtype),)

    def compute(self, backend: Backend, *inputs: Any) -> tuple[Any, ...]:
        return (backend.upload(self.array),)


class Assign(Op):
    """Tensors and values never change, so a copy may share its memory."""

    __slots__ = ()
    name = "assign"
    shares_memory = True
    has_gradient = True

    def infer(self, *inputs: Any) -> tuple[Meta, ...]:
        return (Meta(inputs[0].shape, inputs[0].dtype),)

    def compute(self, backend: Backend, *inputs: Any) -> tuple[Any, ...]:
        return inputs

    def gradient(
        self, backend: Backend, grad: Any, inputs: tuple[Any, ...], outputs: tuple[Any, ...]
    ) -> Any:
        return grad


class Size(Op):
    """The number of elements, or of their bytes."""

    __slots__ = ("in_bytes",)

    def __init__(self, in_bytes: bool) -> None:
        self.in_bytes = in_bytes

    @property
    def name(self) -> str:
        return "nbytes" if self.in_bytes else "nelement"

    def infer(self, *inputs: Any) -> tuple[Meta, ...]:
        return (Meta((), INT64),)

    def compute(self, backend: Backend, *inputs: Any) -> tuple[Any, ...]:
        (x,) = inputs
        return (backend.xp.full((), x.size * (x.dtype.itemsize if self.in_bytes else 1), INT64),)
