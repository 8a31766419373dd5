"""What a reference returns, and the checks that several share."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import ml_dtypes
import numpy as np
from numpy import ndarray

DType = np.dtype[Any]


class Refused(Exception):
    """The call is invalid. Any other exception is a fault of the reference."""


class Expected(NamedTuple):
    """Floats may be off by `ulps` of their own, plus `slack`."""

    values: ndarray
    ulps: float = 0
    slack: ndarray | float = 0.0
    positive_zeros: bool = False


class Call(NamedTuple):
    """A valid call, whose cost is known before any work is done."""

    result_bytes: int
    compute: Callable[[], list[Expected]]
    gradient: Callable[[ndarray], Expected] | None = None  # of x, from that of the first result
    op_scratch: int = 0  # a bound on the bytes of temporaries in fastops, backward included
    scratch: int = 0  # the same for the reference


def require(condition: object, reason: str) -> None:
    if not condition:
        raise Refused(reason)


def flag(value: Any, name: str) -> bool:
    require(
        not as_array(value, name).ndim and value in (True, False), f"{name} is not True or False"
    )
    return bool(value)


def as_array(value: Any, name: str) -> ndarray:
    def holds_tensor(item: Any) -> bool:
        is_list = isinstance(item, (list, tuple))
        return any(map(holds_tensor, item)) if is_list else isinstance(item, ndarray)

    require(isinstance(value, ndarray) or not holds_tensor(value), f"{name} is a list of tensors")
    try:
        return np.asarray(value)
    except ValueError:
        raise Refused(f"{name} is ragged") from None


def check_out(out: Any, inputs: tuple[Any, ...], shape: tuple[int, ...], dtype: DType) -> None:
    if out is not None:
        has_tensor = any(isinstance(x, ndarray) for x in inputs)
        require(has_tensor and isinstance(out, ndarray), "out is not of the result's kind")
        require(out.shape == shape, f"out has shape {out.shape}, not {shape}")
        require(out.dtype == dtype, f"out has dtype {out.dtype}, not {dtype}")


def nbytes(shape: tuple[int, ...], dtype: DType) -> int:
    return math.prod(shape) * dtype.itemsize


def is_float(dtype: DType) -> bool:
    return dtype.kind == "f" or dtype == ml_dtypes.bfloat16


def is_inexact(dtype: DType) -> bool:
    return dtype.kind == "c" or is_float(dtype)


def ulp(values: ndarray, dtype: DType) -> ndarray:
    """The spacing of `dtype` around real values. Zero, infinities and NaN get the smallest."""
    info = ml_dtypes.finfo(dtype)  # type: ignore[no-untyped-call]
    magnitudes = np.nan_to_num(np.abs(values.astype(float)), posinf=0)
    exponents = np.frexp(np.maximum(magnitudes, float(info.smallest_normal)))[1]
    spacing: ndarray = np.ldexp(float(info.eps), exponents - 1)
    return spacing
