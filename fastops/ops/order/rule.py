"""The record that all order statistics share: shape rule, empty result and back end."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any

import numpy as np

from fastops._core.arguments import check_where
from fastops._core.backend import Backend
from fastops._core.dtypes import BOOL, DType, cast_nodata, native, no_marker, ordered_kind
from fastops._core.footprints import Pad
from fastops._core.lanes import Axes, Windows, holds_no_data
from fastops._core.measures import Clipped
from fastops._core.methods import ALL_METHODS
from fastops._core.op import Meta, Reduction
from fastops._core.statistic import Formula, Mask, Plan, Selected, Statistic
from fastops._core.weights import (
    aligned_weights,
    check_weight_values,
    check_weights_dtype,
    weight_axes,
)
from fastops._cpu.backend import CPU
from fastops._cpu.selection import bind
from fastops._cpu.windows import bind_windows
from fastops.ops.order.gradient import gradient_of
from fastops.ops.order.padded_windows import needs_padding, select_by_padding
from fastops.ops.order.where import select_without_masks


@lru_cache(maxsize=256)
def _formula(statistic: Statistic, dtype: DType) -> Formula:
    if ordered_kind(dtype) is None:
        raise TypeError(
            f"{statistic.name} cannot order x of dtype {dtype}"
            f"{' (text)' if dtype.kind in 'SUT' else ''}: it takes bool, integers, "
            "float16, float32, float64, bfloat16, datetime64 and timedelta64"
        )
    measure = statistic.measure
    nodata = None if statistic.nodata is None else cast_nodata(statistic.nodata, native(dtype))
    method, result_dtype = ALL_METHODS[measure.method], measure.result_dtype(dtype)
    return Formula(measure, method, dtype, result_dtype, statistic.skips_nan, nodata)


def _make_plan(statistic: Statistic, shape: tuple[Any, ...], dtype: DType) -> Plan:
    formula, lanes = _formula(statistic._replace(lanes=Axes()), dtype), statistic.lanes
    windows = getattr(lanes, "windows", lanes)
    if isinstance(windows, Windows) and isinstance(statistic.measure, Clipped):
        raise NotImplementedError(
            "sigma clipping goes with axes and groups: for windows, see hampel"
        )
    if isinstance(windows, Windows) and windows.pad is Pad.CONSTANT:
        windows.constant_for(dtype)
    return Plan.of(formula, lanes, shape)


_remembered_plan = lru_cache(maxsize=1024)(_make_plan)


@lru_cache(maxsize=1024)
def direct_selection(
    statistic: Statistic, shape: tuple[int, ...], dtype: DType
) -> Callable[[Any, Any], Any] | None:
    """For a NumPy array, in the calls that have values to select and no other output."""
    plan = _remembered_plan(statistic, shape, dtype)
    if plan.indexed or 0 in shape + plan.shape:
        return None
    return bind_windows(plan, shape) if isinstance(plan.lanes, Windows) else bind(plan)


def _empty_lane_value(plan: Plan, marks_empty: bool) -> Any:
    formula = plan.formula
    is_unmarked = formula.picks_integers and formula.nodata is None and not marks_empty
    if is_unmarked and 0 not in plan.shape:
        raise no_marker(formula.result_dtype)
    return formula.blank


def _select_from_nothing(xp: Any, plan: Plan, marks_empty: bool) -> Selected:
    kinds = zip(plan.formula.measure.outputs, plan.formula.dtypes, strict=True)
    blank = _empty_lane_value(plan, marks_empty)
    return (
        tuple(xp.full(plan.shape, blank if kind.may_miss else 0, dtype) for kind, dtype in kinds),
        xp.full(plan.lanes_shape, True, BOOL) if marks_empty else None,
    )


def _joint_mask(x: Any, mask: Any, where: Any) -> Mask | None:
    if where is None:
        return None if mask is None else Mask(mask)
    if mask is None:
        return Mask(np.broadcast_to(where, x.shape), keeps=True)
    return Mask(np.asarray(where > mask), keeps=True)


def select_from_array(statistic: Statistic, q: np.ndarray, x: np.ndarray) -> Any:
    """The values alone, by the shortest way. The lanes are axes or windows."""
    if holds_no_data(statistic.lanes):
        direct = direct_selection(statistic, x.shape, x.dtype)
        if direct and (values := direct(x, q)) is not None:
            return values
    return OrderStatistic(statistic, q).compute(CPU, x)[0]


class OrderStatistic(Reduction):
    __slots__ = ()
    has_gradient = True

    def plan(self, x: Any) -> Plan:
        # A cache would keep the labels or the times of a view alive.
        make = _remembered_plan if holds_no_data(self.lanes) else _make_plan
        return make(self.statistic, x.shape, x.dtype)

    def infer(self, *inputs: Any) -> tuple[Meta, ...]:
        x, where, weights = self.split(inputs)
        plan = self.plan(x)
        check_where(where, x)
        if weights is not None:
            check_weights_dtype(weights, self.measure, self.lanes)
            weight_axes(weights.shape, self.lanes, x.shape)
        if 0 in x.shape and None not in plan.shape:
            _empty_lane_value(plan, False)
        return tuple(Meta(plan.shape, dtype) for dtype in plan.formula.dtypes)

    def select(
        self,
        backend: Backend,
        x: Any,
        mask: Any,
        marks_empty: bool,
        where: Any = None,
        weights: Any = None,
    ) -> Selected:
        plan = self.plan(x)
        if where is not None:
            check_where(where, x)
        if not backend.has_extra_features and self.extra_feature:
            self.require_plain("GPU kernel")
        if weights is not None:
            check_weights_dtype(weights, self.measure, self.lanes)
            weights = np.broadcast_to(aligned_weights(weights, self.lanes, x.shape), x.shape)
            check_weight_values(weights)
        if not x.size or 0 in plan.shape:
            return _select_from_nothing(backend.xp, plan, marks_empty)
        if not backend.slides_windows and needs_padding(self, x):
            return select_by_padding(self, backend, x, where)
        if where is not None and not backend.reads_masks:
            return select_without_masks(self, backend, x, where)
        return backend.select(plan, x, _joint_mask(x, mask, where), self.q, marks_empty, weights)

    def compute(self, backend: Backend, *inputs: Any) -> tuple[Any, ...]:
        x, where, weights = self.split(inputs)
        return self.select(backend, x, None, False, where, weights)[0]

    def gradient(
        self, backend: Backend, grad: Any, inputs: tuple[Any, ...], outputs: tuple[Any, ...]
    ) -> Any:
        with np.errstate(all="ignore"):  # NaN and infinities are ordinary inputs
            return gradient_of(self, backend, grad, *self.split(inputs)[:2], outputs)
