"""An order statistic as data, and what it asks of a back end for one shape and dtype."""

from dataclasses import dataclass
from enum import IntEnum
from typing import Any, NamedTuple

from fastops._core.arguments import Axis
from fastops._core.dtypes import DType
from fastops._core.methods import Method


class Part(IntEnum):
    """A quantile is (1 - weight) * lower + weight * upper. Gradients need those three."""

    VALUE = 0
    LOWER = 1
    UPPER = 2
    WEIGHT = 3


class Statistic(NamedTuple):
    """Everything about a call but the values of x and q. It serves as a cache key."""

    name: str
    axis: Axis
    keepdim: bool
    skips_nan: bool
    method: str = "linear"
    takes_q: bool = False  # the caller chose q
    q_shape: tuple[int, ...] = ()
    nodata_dtype: str = ""  # keeps 5 and a duration of 5 apart, which compare equal
    nodata: Any = None
    indexed: bool = False
    mad_scale: float | None = None  # set for the median absolute deviation
    widened: bool = False  # float results are float64
    part: Part = Part.VALUE


@dataclass(frozen=True, eq=False, slots=True)
class Formula:
    """What to compute in each lane, whatever the shape."""

    dtype: DType
    result_dtype: DType
    method: Method
    skips_nan: bool
    nodata: Any  # None, or a scalar of the dtype
    mad_scale: float | None
    part: Part


@dataclass(frozen=True, eq=False, slots=True)
class Plan:
    formula: Formula
    reduced_axes: tuple[int, ...]
    kept_axes: tuple[int, ...]
    q_shape: tuple[int, ...]
    lanes_shape: tuple[Any, ...]  # with the ones that `keepdim` leaves
    shape: tuple[Any, ...]  # q_shape + lanes_shape
    indexed: bool


# Values, then the indices and the lanes that have no value, each if it was asked for.
Selected = tuple[Any, Any, Any]
