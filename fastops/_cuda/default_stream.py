"""The back end of tensors and triangles: the default stream, and numba's arrays."""

from functools import partial
from typing import Any

import numpy as np

from fastops._core.dtypes import FLOAT64, DType, is_float
from fastops._core.op import Op
from fastops._cuda import pool, replay, runtime
from fastops._cuda.array import DeviceArray
from fastops._cuda.backend import CudaBackend
from fastops._cuda.queue import Queue


def backend_on(device: int, stream: int) -> CudaBackend:
    """For reading another library's array. What it allocates is scratch."""
    return CudaBackend(Queue(device, stream, partial(pool.borrow, device, stream)))


def _converts_like_numpy(source: DType, target: DType) -> bool:
    """Kernels convert through int64 or float64, and cannot warn of a value that is lost."""
    if source == target:
        return True
    if source.kind in "mM" or target.kind in "mM":
        return False
    if target.kind in "biu":
        return target.kind == "b" or source.kind in "biu"
    if source.kind in "iu" and source.itemsize == 8:
        return target in (FLOAT64, np.complex128)  # any other would be rounded twice
    return target.kind == "c" or (is_float(target) and source.kind != "c")


class DefaultStreamBackend(CudaBackend):
    def __init__(self, device: int) -> None:
        super().__init__(Queue(device, 0, partial(pool.allocate, device, 0)))
        self._device, self._borrow = device, partial(pool.borrow, device, 0)

    def _allocate(self, shape: tuple[int, ...], dtype: DType) -> tuple[DeviceArray, int]:
        array = self.xp.empty(shape, dtype)
        return array, array.address

    def _refuse_capture(self, name: str) -> None:
        if runtime.is_any_capturing(self._device):
            raise RuntimeError(
                f"fastops.{name} runs on the default stream here, so a CUDA graph cannot "
                "capture it. Call it before the capture, and keep the result."
            )

    def compute(self, op: Op, *inputs: Any) -> tuple[Any, ...]:
        self._refuse_capture(op.name)
        if op.shares_memory:
            return op.compute(self, *inputs)
        operands = [
            (x.address, x.shape, x.strides, x.dtype) if isinstance(x, DeviceArray) else x
            for x in inputs
        ]
        return replay.run(op, operands, self._device, 0, self._allocate, self._borrow)

    def copy_from_device(self, array: Any, stream: int, dtype: DType) -> DeviceArray | None:
        if array.device != self._device or not _converts_like_numpy(array.dtype, dtype):
            return None
        self._refuse_capture("to_tensor")
        # On the array's stream, which alone keeps its memory from being used again too early.
        copy = self.xp.empty(array.shape, dtype)
        runtime.order(self._device, 0, stream)
        backend_on(self._device, stream).xp.copyto(copy, array)
        runtime.order(self._device, stream, 0)
        return copy
