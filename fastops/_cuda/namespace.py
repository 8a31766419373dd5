"""The part of NumPy that empty results, windows and gradient rules use, on device arrays."""

import dataclasses
from functools import partialmethod
from typing import Any

import numpy as np

from fastops._core.dtypes import FLOAT64, DType
from fastops._cuda.array import DeviceArray, c_strides
from fastops._cuda.axes import split_axes
from fastops._cuda.elementwise import as_inputs, map_into
from fastops._cuda.kernels.lanewise import SUMMED, put_items, sum_parts
from fastops._cuda.queue import Queue, Scratch, divide_up


def _broadcast_shape(inputs: tuple[Any, ...]) -> tuple[int, ...]:
    return np.broadcast_shapes(*(getattr(x, "shape", ()) for x in inputs))


class Namespace:
    def __init__(self, queue: Queue) -> None:
        self._queue = queue
        self.empty = queue.empty

    def _map(self, name: str, inputs: tuple[Any, ...], dtypes: tuple[DType, ...]) -> DeviceArray:
        out = self.empty(_broadcast_shape(inputs), dtypes[-1])
        return map_into(self._queue, name, as_inputs(inputs, dtypes), out)

    def _ufunc(self, ufunc: np.ufunc, *inputs: Any) -> DeviceArray:
        kinds = (getattr(x, "dtype", type(x)) for x in inputs)
        return self._map(ufunc.__name__, inputs, ufunc.resolve_dtypes((*kinds, None)))

    abs = partialmethod(_ufunc, np.absolute)
    add = partialmethod(_ufunc, np.add)
    bitwise_and = partialmethod(_ufunc, np.bitwise_and)
    conjugate = partialmethod(_ufunc, np.conjugate)
    divide = partialmethod(_ufunc, np.divide)
    equal = partialmethod(_ufunc, np.equal)
    logical_and = partialmethod(_ufunc, np.logical_and)
    not_equal = partialmethod(_ufunc, np.not_equal)
    multiply = partialmethod(_ufunc, np.multiply)
    right_shift = partialmethod(_ufunc, np.right_shift)
    sign = partialmethod(_ufunc, np.sign)
    subtract = partialmethod(_ufunc, np.subtract)

    def where(self, condition: DeviceArray, x: Any, y: Any) -> DeviceArray:
        dtype = np.result_type(getattr(x, "dtype", x), getattr(y, "dtype", y))
        return self._map("where", (condition, x, y), (condition.dtype, dtype, dtype, dtype))

    def asarray(self, x: DeviceArray) -> DeviceArray:
        return x

    def iscomplexobj(self, x: DeviceArray) -> bool:
        return x.dtype.kind == "c"

    def full(self, shape: tuple[int, ...], value: Any, dtype: DType) -> DeviceArray:
        return map_into(self._queue, "astype", (np.array(value, dtype),), self.empty(shape, dtype))

    def astype(self, x: DeviceArray, dtype: DType) -> DeviceArray:
        """To the same dtype, bool, a float or a complex one, or from one integer to another."""
        return map_into(self._queue, "astype", (x,), self.empty(x.shape, dtype))

    def copy(self, x: DeviceArray) -> DeviceArray:
        return self.astype(x, x.dtype)

    def copyto(self, target: DeviceArray, x: Any) -> None:
        map_into(self._queue, "astype", (x,), target)

    def ascontiguousarray(self, x: DeviceArray) -> DeviceArray:
        return x if x.is_contiguous else self.copy(x)

    def reshape(self, x: DeviceArray, shape: tuple[int, ...]) -> DeviceArray:
        strides = c_strides(shape, x.dtype.itemsize)
        return dataclasses.replace(self.ascontiguousarray(x), shape=shape, strides=strides)

    def narrow(
        self, x: DeviceArray, axis: int, start: int, count: int, step: int = 1
    ) -> DeviceArray:
        """A view of some indices along an axis."""
        shape, strides = list(x.shape), list(x.strides)
        address = x.address + start * strides[axis]
        shape[axis], strides[axis] = count, step * strides[axis]
        return dataclasses.replace(x, address=address, shape=tuple(shape), strides=tuple(strides))

    def view(self, x: DeviceArray, dtype: DType) -> DeviceArray:
        return dataclasses.replace(x, dtype=dtype)

    def sum(self, x: DeviceArray, axis: tuple[int, ...], keepdims: bool) -> DeviceArray:
        """Of float64 that is not empty."""
        assert x.dtype == FLOAT64
        assert keepdims
        shape = tuple(1 if index in axis else size for index, size in enumerate(x.shape))
        scratch, lanes = Scratch(self._queue), int(np.prod(shape))
        while (length := x.size // lanes) > 1:
            sums = self.empty((lanes, divide_up(length, SUMMED)), FLOAT64)
            walks = map(scratch.walk, split_axes(x, axis))
            self._queue.launch_each(
                sum_parts, sums.size, x.address, *walks, length, sums.shape[1], sums.address
            )
            x, axis = sums, (1,)
        return self.reshape(x, shape)

    def put_along_axis(
        self, target: DeviceArray, indices: DeviceArray, values: DeviceArray, axis: int
    ) -> None:
        """With one index and one value for each lane."""
        scratch = Scratch(self._queue)
        indices, values = self.ascontiguousarray(indices), self.ascontiguousarray(values)
        lanes = scratch.walk(split_axes(target, (axis,))[0])
        place = target.address, lanes, target.strides[axis]
        self._queue.launch_each(
            put_items, indices.size, *place, indices.address, values.address, values.dtype.itemsize
        )
