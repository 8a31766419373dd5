"""Sigma clipping: the statistics of each lane, and the array without what they reject."""

from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np
from numpy import ndarray

from fastops._core.dtypes import BOOL, FLOAT64
from fastops._core.lanes import Axes, Groups
from fastops._core.measures import Clipped, Gives
from fastops._core.statistic import Formula, Mask, Plan, Selected
from fastops._cpu.boxes import boxes
from fastops._cpu.grouping import Grouping

_BOX_ITEMS = 1 << 16

Select = Callable[..., Selected]


@lru_cache(maxsize=256)
def _for_bounds(formula: Formula) -> Formula:
    assert isinstance(formula.measure, Clipped)
    return replace(
        formula, measure=formula.measure._replace(gives=Gives.BOUNDS), result_dtype=FLOAT64
    )


def select_clipped(select: Select, plan: Plan, *arguments: Any) -> Selected:
    """`select` gives the outputs as one array, as it would several quantiles."""
    rows = (len(plan.formula.measure.outputs),)
    (stacked,), is_empty = select(replace(plan, q_shape=rows, shape=rows + plan.shape), *arguments)
    return tuple(stacked[row, ...] for row in range(rows[0])), is_empty


def _bounds_by_box(select: Select, plan: Plan, x: ndarray, *arguments: Any) -> Callable[[Any], Any]:
    """For a box of x: its two bounds, which broadcast to it."""
    lanes, formula = plan.lanes, _for_bounds(plan.formula)
    own = lanes._replace(transform=False) if isinstance(lanes, Groups) else Axes(lanes.axis, True)
    if isinstance(lanes, Groups) and not lanes.grouping.count:
        return lambda box: (np.nan, np.nan)
    bounds, _ = select_clipped(select, Plan.of(formula, own, x.shape), x, *arguments)
    if not isinstance(lanes, Groups):
        return lambda box: [np.broadcast_to(bound, x.shape)[box] for bound in bounds]
    grouping, first = lanes.grouping, min(lanes.axis)
    assert isinstance(grouping, Grouping)
    codes = grouping.codes.reshape(grouping.shape)

    def of_groups(box: Any) -> Any:
        numbers = grouping.group_of_bin[codes[tuple(box[axis] for axis in lanes.axis)]]
        kept = [box[axis] for axis in plan.kept_axes]
        found = [
            np.moveaxis(bound, first, 0)[(numbers.clip(0, grouping.count - 1), *kept)]
            for bound in bounds
        ]
        found[0][numbers == grouping.count] = np.nan
        return [np.moveaxis(bound, range(numbers.ndim), lanes.axis) for bound in found]

    return of_groups


@np.errstate(invalid="ignore")  # a signalling NaN is as missing as any other
def select_survivors(
    select: Select,
    plan: Plan,
    x: ndarray,
    mask: Mask | None,
    q: ndarray,
    marks_empty: bool,
    empty: Callable[..., ndarray],
) -> Selected:
    """An item in no group has no bounds, and so does not survive."""
    bounds_of, nodata = (
        _bounds_by_box(select, plan, x, mask, q, False, np.empty),
        plan.formula.nodata,
    )
    values = empty(x.shape, plan.formula.result_dtype)
    is_empty = empty(x.shape, BOOL) if marks_empty else None
    for box in boxes(x.shape, x.strides, _BOX_ITEMS):
        low, high = bounds_of(box)
        items = x[box]
        numbers = items.astype(FLOAT64)
        survives = (numbers >= low) & (numbers <= high) & np.isfinite(numbers)
        if nodata is not None:
            survives &= items != nodata
        if mask is not None:
            survives &= mask.flags[box] == mask.keeps
        values[box] = items
        if is_empty is None:
            np.copyto(values[box], values.dtype.type(np.nan), where=~survives)
        else:
            is_empty[box] = ~survives
    return (values,), is_empty
