"""The record that all order statistics share: shape rule, empty result and back end."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any

import numpy as np

from fastops._core.arguments import resolve_axes
from fastops._core.backend import Backend
from fastops._core.dtypes import (
    BOOL,
    FLOAT64,
    INT64,
    DType,
    Kind,
    cast_nodata,
    missing_value,
    native,
    no_marker,
    ordered_kind,
)
from fastops._core.methods import METHODS
from fastops._core.op import Meta, Reduction
from fastops._core.statistic import Formula, Plan, Selected, Statistic
from fastops._cpu.selection import bind
from fastops.ops.order_gradient import gradient_of


def _result_dtype(statistic: Statistic, dtype: DType) -> DType:
    kind = ordered_kind(dtype)
    if kind is None:
        raise TypeError(
            f"{statistic.name} cannot order x of dtype {dtype}"
            f"{' (text)' if dtype.kind in 'SUT' else ''}: it takes bool, integers, "
            "float16, float32, float64, bfloat16, datetime64 and timedelta64"
        )
    if statistic.widened or (kind == Kind.INTEGER and not METHODS[statistic.method].picks):
        return FLOAT64
    if dtype.kind == "M" and statistic.mad_scale is not None:
        return np.dtype(native(dtype).str.replace("M", "m", 1))
    return native(dtype)


@lru_cache(maxsize=256)
def _formula(statistic: Statistic, dtype: DType) -> Formula:
    result_dtype = _result_dtype(statistic, dtype)
    nodata = None if statistic.nodata is None else cast_nodata(statistic.nodata, native(dtype))
    return Formula(
        dtype,
        result_dtype,
        METHODS[statistic.method],
        statistic.skips_nan,
        nodata,
        statistic.mad_scale,
        statistic.part,
    )


@lru_cache(maxsize=1024)
def _plan(statistic: Statistic, shape: tuple[Any, ...], dtype: DType) -> Plan:
    """The shape rule."""
    formula = _formula(statistic, dtype)
    reduced = resolve_axes(statistic.axis, len(shape))
    kept = tuple(axis for axis in range(len(shape)) if axis not in reduced)
    if statistic.keepdim:
        lanes_shape = tuple(1 if axis in reduced else size for axis, size in enumerate(shape))
    else:
        lanes_shape = tuple(shape[axis] for axis in kept)
    q_shape = statistic.q_shape
    return Plan(
        formula, reduced, kept, q_shape, lanes_shape, q_shape + lanes_shape, statistic.indexed
    )


@lru_cache(maxsize=1024)
def direct_selection(
    statistic: Statistic, shape: tuple[int, ...], dtype: DType
) -> Callable[[Any, Any], Any] | None:
    """For a NumPy array, in the calls that have values to select and no other output."""
    plan = _plan(statistic, shape, dtype)
    return None if plan.indexed or 0 in shape + plan.shape else bind(plan)


def _empty_lane_value(plan: Plan) -> Any:
    dtype = plan.formula.result_dtype
    fill = missing_value(dtype)
    if fill is None:
        fill = plan.formula.nodata
    if fill is None and 0 not in plan.shape:
        raise no_marker(dtype)
    return fill


def _select_from_nothing(xp: Any, plan: Plan, marks_empty: bool) -> Selected:
    dtype = plan.formula.result_dtype
    is_marked = marks_empty and plan.formula.nodata is None
    fill = missing_value(dtype) if is_marked else _empty_lane_value(plan)
    return (
        xp.full(plan.shape, 0 if fill is None else fill, dtype),
        xp.full(plan.lanes_shape, 0, INT64) if plan.indexed else None,
        xp.full(plan.lanes_shape, True, BOOL) if marks_empty else None,
    )


class OrderStatistic(Reduction):
    __slots__ = ()
    has_gradient = True

    def plan(self, x: Any) -> Plan:
        return _plan(self.statistic, x.shape, x.dtype)

    def infer(self, *inputs: Any) -> tuple[Meta, ...]:
        plan = self.plan(inputs[0])
        values = Meta(plan.shape, plan.formula.result_dtype)
        if 0 in inputs[0].shape and None not in plan.shape:
            _empty_lane_value(plan)
        return (values, Meta(plan.shape, INT64)) if plan.indexed else (values,)

    def select(self, backend: Backend, x: Any, mask: Any, marks_empty: bool) -> Selected:
        plan = _plan(self.statistic, x.shape, x.dtype)
        if x.size and self.q.size:
            return backend.select(plan, x, mask, self.q, marks_empty)
        return _select_from_nothing(backend.xp, plan, marks_empty)

    def compute(self, backend: Backend, *inputs: Any) -> tuple[Any, ...]:
        values, indices, _ = self.select(backend, inputs[0], None, False)
        return (values,) if indices is None else (values, indices)

    def gradient(
        self, backend: Backend, grad: Any, inputs: tuple[Any, ...], outputs: tuple[Any, ...]
    ) -> Any:
        with np.errstate(all="ignore"):  # NaN and infinities are ordinary inputs
            return gradient_of(self, backend, grad, inputs[0], outputs)
