"""What a statistic works out from the values of one lane."""

from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np

from fastops._core.dtypes import FLOAT64, DType, native
from fastops._core.methods import METHODS


class Part(IntEnum):
    """A quantile is (1 - weight) * lower + weight * upper. Gradients need those three."""

    VALUE = 0
    LOWER = 1
    UPPER = 2
    WEIGHT = 3


class Quantiles(NamedTuple):
    """A median is the one at q = 0.5."""

    method: str = "linear"
    takes_q: bool = False  # the caller chose q, so it labels the result
    q_shape: tuple[int, ...] = ()
    indexed: bool = False  # a second output has the position of each value
    widened: bool = False  # results are float64
    part: Part = Part.VALUE

    @property
    def is_spread(self) -> bool:
        return False

    def result_dtype(self, dtype: DType) -> DType:
        is_averaged_integer = dtype.kind in "biu" and not METHODS[self.method].picks
        return FLOAT64 if self.widened or is_averaged_integer else native(dtype)

    def keywords(self, q: np.ndarray) -> dict[str, Any]:
        if self.takes_q:
            return {"q": q.tolist(), "method": self.method}
        return {"mode": "min" if self.method == "lower" else "avg"}


class _Scaled(NamedTuple):
    scale: float


class Deviation(_Scaled):
    """The median distance from the median, over `scale`."""

    __slots__ = ()
    method, takes_q, q_shape, indexed, part = "linear", False, (), False, Part.VALUE
    is_spread = True  # a result is a difference of two items, in its unit and dtype

    def result_dtype(self, dtype: DType) -> DType:
        if dtype.kind == "M":
            return np.dtype(native(dtype).str.replace("M", "m", 1))
        return FLOAT64 if dtype.kind in "biu" else native(dtype)

    def keywords(self, q: np.ndarray) -> dict[str, Any]:
        return {"scale": self.scale}


Measure = Quantiles | Deviation
