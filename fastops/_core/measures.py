"""What a statistic works out from the values of one lane."""

from enum import Enum, IntEnum, auto
from typing import Any, NamedTuple

import numpy as np

from fastops._core.dtypes import BOOL, FLOAT64, INT64, DType, native
from fastops._core.methods import ALL_METHODS


class Part(IntEnum):
    """A quantile is (1 - weight) * lower + weight * upper. Gradients need those three."""

    VALUE = 0
    LOWER = 1
    UPPER = 2
    WEIGHT = 3


class Output(Enum):
    """What an output holds, which tells containers the unit and the marks that it gets."""

    VALUE = auto()  # one like the items
    SPREAD = auto()  # a difference of two items
    INDEX = auto()
    FLAG = auto()

    @property
    def may_miss(self) -> bool:
        return self in (Output.VALUE, Output.SPREAD)

    def dtype(self, result_dtype: DType) -> DType:
        return result_dtype if self.may_miss else INT64 if self is Output.INDEX else BOOL


class Quantiles(NamedTuple):
    """A median is the one at q = 0.5."""

    method: str = "linear"
    takes_q: bool = False  # the caller chose q, so it labels the result
    q_shape: tuple[int, ...] = ()
    indexed: bool = False  # a second output has the position of each value
    widened: bool = False  # results are float64
    part: Part = Part.VALUE

    @property
    def outputs(self) -> tuple[Output, ...]:
        return (Output.VALUE, Output.INDEX) if self.indexed else (Output.VALUE,)

    @property
    def deviates(self) -> bool:
        return False

    def result_dtype(self, dtype: DType) -> DType:
        is_averaged_integer = dtype.kind in "biu" and not ALL_METHODS[self.method].picks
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
    outputs: tuple[Output, ...] = (Output.SPREAD,)
    deviates = True

    def result_dtype(self, dtype: DType) -> DType:
        if dtype.kind == "M":
            return np.dtype(native(dtype).str.replace("M", "m", 1))
        return FLOAT64 if dtype.kind in "biu" else native(dtype)

    def keywords(self, q: np.ndarray) -> dict[str, Any]:
        return {"scale": self.scale}


class Outliers(Deviation):
    """Each item, or its lane's median if it lies more than `scale` MADs from that; and which."""

    __slots__ = ()
    outputs = Output.VALUE, Output.FLAG

    def result_dtype(self, dtype: DType) -> DType:
        return Quantiles().result_dtype(dtype)


class Gives(Enum):
    STATS = (Output.VALUE, Output.VALUE, Output.SPREAD)  # the mean, the median and the deviation
    BOUNDS = (Output.VALUE, Output.VALUE)
    SURVIVORS = (Output.VALUE,)  # each item, or no value


class _ClippingRule(NamedTuple):
    sigma_lower: float
    sigma_upper: float
    most_rounds: int
    by_mean: bool  # or the centre is the median
    by_mad: bool  # or the spread is the standard deviation
    ddof: float  # of the one that is returned
    gives: Gives = Gives.STATS
    keeps_dtype: bool = False  # survivors do, where a mask can mark the others
    takes_back: bool = True  # the last bounds apply to all values, and not just to survivors


class Clipped(_ClippingRule):
    """What is left when values that lie too many spreads from the centre go, round by round."""

    __slots__ = ()
    method, takes_q, q_shape, indexed, part = "linear", False, (), False, Part.VALUE
    deviates = False

    @property
    def outputs(self) -> tuple[Output, ...]:
        return tuple(self.gives.value)

    def result_dtype(self, dtype: DType) -> DType:
        if dtype.kind in "mM":
            raise TypeError(f"sigma clipping takes numbers, and x has dtype {dtype}")
        return native(dtype) if self.keeps_dtype else Quantiles().result_dtype(dtype)

    def keywords(self, q: np.ndarray) -> dict[str, Any]:
        return self._asdict()


Measure = Quantiles | Deviation | Clipped
