"""DLPack capsules of device memory, which numba's arrays do not offer.

NumPy builds the capsule and its deleter without reading an item, and then we set where it points.
"""

import ctypes
from types import SimpleNamespace
from typing import Any

import numpy as np

from fastops._core.dtypes import DType

CUDA_DEVICE = 2
_TENSOR_OFFSETS = {b"dltensor": 0, b"dltensor_versioned": 32}

_capsule_name = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(
    ("PyCapsule_GetName", ctypes.pythonapi)
)
_capsule_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


class _TensorHead(ctypes.Structure):
    _fields_ = (("data", ctypes.c_void_p), ("kind", ctypes.c_int32), ("device", ctypes.c_int32))


def make_capsule(
    owner: Any, device: int, address: int, shape: tuple[int, ...], dtype: DType, max_version: Any
) -> Any:
    """Of a contiguous array. It keeps `owner` alive."""
    if dtype.kind not in "biufc":
        raise BufferError(f"dtype {dtype} cannot be exported with DLPack")
    # An empty array has no address, but NumPy wants one.
    data = (address or dtype.itemsize, False)
    interface = {"data": data, "shape": shape, "typestr": dtype.str, "version": 3}
    view = np.asarray(SimpleNamespace(__array_interface__=interface, owner=owner))
    capsule = view.__dlpack__(max_version=max_version) if max_version else view.__dlpack__()
    name = _capsule_name(capsule)
    head = _TensorHead.from_address(_capsule_pointer(capsule, name) + _TENSOR_OFFSETS[name])
    head.data, head.kind, head.device = address, CUDA_DEVICE, device
    return capsule
