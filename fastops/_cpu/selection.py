"""Runs the selection kernel on a NumPy array."""

from collections.abc import Callable
from functools import lru_cache, partial
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy import ndarray

from fastops._core.dtypes import BOOL, INT64, native
from fastops._core.encoding import Encoding, choose_encoding
from fastops._core.statistic import Formula, Mask, Plan, Selected
from fastops._cpu.columns import ColumnTable
from fastops._cpu.targets import load_kernels

if TYPE_CHECKING:
    from fastops._cpu.kernels import Selection


def build_selection(formula: Formula, code: Encoding) -> "Selection":
    return load_kernels(code.key_bytes).Selection(
        {
            "code": code._asdict(),
            "method": formula.method._asdict(),
            "picks": formula.method.picks and formula.result_dtype == native(formula.dtype),
            "deviates": formula.measure.deviates,
            "scale": getattr(formula.measure, "scale", 1.0),
            "part": formula.measure.part,
            "result_size": formula.result_dtype.itemsize,
        }
    )


@lru_cache(maxsize=256)
def prepare(formula: Formula, masked: bool, attempt: int, mask_keeps: bool = False) -> "Selection":
    options = formula.skips_nan, formula.nodata, masked, attempt, mask_keeps
    return build_selection(formula, choose_encoding(formula.dtype, *options))


def bind(plan: Plan) -> Callable[[ndarray, ndarray], Any]:
    """The short way from x and q to the values, or to None where `select` must do it."""
    kernel = prepare(plan.formula, False, 0)
    return partial(kernel.values, plan.kept_axes, plan.shape, plan.formula.result_dtype)


def select(
    plan: Plan,
    x: Any,
    mask: Mask | None,
    q: ndarray,
    marks_empty: bool,
    empty: Callable[..., ndarray],
) -> Selected:
    """Reduce whole axes of an array or `ColumnTable` that has items. `empty` allocates."""
    formula, order = plan.formula, plan.kept_axes
    values = empty(plan.shape, formula.result_dtype)
    indices = empty(plan.lanes_shape, INT64) if plan.indexed else None
    is_empty = empty(plan.lanes_shape, BOOL) if marks_empty else None
    flags, keeps = mask or (None, False)
    masked = mask is not None
    if isinstance(x, ColumnTable):
        masked, keeps, order = bool(x.mask), x.is_bitmap, () if x.is_one_lane else order
    elif len(order) > 1 and not x.flags.c_contiguous:
        order = memory_order(x, order)
    attempt = 0
    while not prepare(formula, masked, attempt, keeps).run(
        x, flags, order, q, values, indices, is_empty
    ):
        attempt += 1
    if order and order != plan.kept_axes:
        values = _restore_order(values, x, order, plan.q_shape)
        indices, is_empty = (_restore_order(own, x, order, ()) for own in (indices, is_empty))
    return (values,) if indices is None else (values, indices), is_empty


def memory_order(x: ndarray, axes: tuple[int, ...]) -> tuple[int, ...]:
    strides = x.strides
    return tuple(sorted(axes, key=lambda axis: -abs(strides[axis]) or -np.inf))


def _restore_order(
    filled: ndarray | None, x: ndarray, order: tuple[int, ...], lead: tuple[int, ...]
) -> Any:
    """View an output that was filled in the memory order of x, as NumPy's reductions are."""
    if filled is None:
        return None
    stored = filled.reshape(*lead, *(x.shape[axis] for axis in order))
    back = (len(lead) + order.index(axis) for axis in sorted(order))
    return stored.transpose(*range(len(lead)), *back).reshape(filled.shape)
