"""What the adapters of labelled data, xarray and pandas, have in common."""

from typing import Any

import numpy as np

from fastops._core.dtypes import DType, cast_nodata, native
from fastops._core.op import Reduction


def takes_q(op: Reduction) -> bool:
    """Whether the caller chose `q`, which then labels the result."""
    return op.name.endswith("quantile")


def held_by(dtype: DType, marker: Any) -> Any:
    """A marker of missing data as a scalar of `dtype`, or None if no such scalar equals it."""
    try:
        return cast_nodata(marker, native(dtype))
    except ValueError:
        return None


def matches(data: Any, marker: Any) -> Any:
    return data != data if marker != marker else data == marker


def blame(part: str, error: TypeError | ValueError) -> Exception:
    """The same error, saying which column or variable caused it."""
    return (TypeError if isinstance(error, TypeError) else ValueError)(f"{part}: {error}")


def check_fits(operand: Any, name: str, shape: tuple[int, ...]) -> None:
    """Labels cannot be broadcast, so an array without them must fit inside their shape."""
    own = np.shape(operand)
    pairs = zip(own[::-1], shape[::-1], strict=False)
    if len(own) > len(shape) or any(size not in (1, labelled) for size, labelled in pairs):
        raise ValueError(
            f"{name} of shape {own} does not broadcast to the labelled shape {shape} "
            "of the other argument"
        )
