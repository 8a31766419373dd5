"""An order statistic is a measure over lanes. A plan is what it asks for one shape and dtype."""

from dataclasses import dataclass
from typing import Any, NamedTuple

from fastops._core.dtypes import DType, missing_value
from fastops._core.lanes import Lanes, ResultAxis
from fastops._core.measures import Measure
from fastops._core.methods import Method


class Statistic(NamedTuple):
    """Everything about a call but the values of its operands and q. It serves as a cache key."""

    name: str
    measure: Measure
    lanes: Lanes
    skips_nan: bool
    nodata_dtype: str = ""  # keeps 5 and a duration of 5 apart, which compare equal
    nodata: Any = None
    operands: tuple[str, ...] = ("x",)


@dataclass(frozen=True, eq=False, slots=True)
class Formula:
    """What to compute in each lane, whatever the shape."""

    measure: Measure
    method: Method
    dtype: DType
    result_dtype: DType
    skips_nan: bool
    nodata: Any  # None, or a scalar of the dtype

    @property
    def picks_integers(self) -> bool:
        """Then only `nodata` can stand for a lane with no value."""
        return self.result_dtype.kind in "biu"

    @property
    def blank(self) -> Any:
        """What the result of a lane with no value holds."""
        return (self.nodata or 0) if self.picks_integers else missing_value(self.result_dtype)

    @property
    def dtypes(self) -> list[DType]:
        return [output.dtype(self.result_dtype) for output in self.measure.outputs]


@dataclass(frozen=True, eq=False, slots=True)
class Plan:
    formula: Formula
    lanes: Lanes
    reduced_axes: tuple[int, ...]
    kept_axes: tuple[int, ...]
    result_axes: tuple[ResultAxis, ...]  # after those of q
    q_shape: tuple[int, ...]
    lanes_shape: tuple[Any, ...]  # the sizes of `result_axes`
    shape: tuple[Any, ...]  # q_shape + lanes_shape
    indexed: bool

    @classmethod
    def of(cls, formula: Formula, lanes: Lanes, shape: tuple[Any, ...]) -> "Plan":
        """The shape rule."""
        reduced, result_axes = lanes.outline(shape)
        kept = tuple(axis for axis in range(len(shape)) if axis not in reduced)
        q_shape, sizes = formula.measure.q_shape, tuple(axis.size for axis in result_axes)
        shapes = q_shape, sizes, q_shape + sizes
        return cls(formula, lanes, reduced, kept, result_axes, *shapes, formula.measure.indexed)


class Mask(NamedTuple):
    flags: Any  # booleans of the shape of x
    keeps: bool = False  # they are true for the items that are present, and not the absent ones


# The outputs of the measure, and the lanes that have no value if those were asked for.
Selected = tuple[tuple[Any, ...], Any]
