"""Runs the selection kernel on a NumPy array."""

from collections.abc import Callable
from functools import lru_cache, partial
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy import ndarray

from fastops._core.dtypes import BOOL, INT64, DType, native
from fastops._core.encoding import Encoding, choose_encoding
from fastops._core.measures import Clipped, Gives
from fastops._core.statistic import Formula, Mask, Plan, Selected
from fastops._cpu.columns import ColumnTable
from fastops._cpu.sparse import SparseLanes
from fastops._cpu.targets import load_kernels

if TYPE_CHECKING:
    from fastops._cpu.kernels import Selection, Weights


def build_selection(formula: Formula, code: Encoding) -> "Selection":
    measure = formula.measure
    clipping = measure if isinstance(measure, Clipped) else Clipped(0, 0, 0, False, False, 0)
    return load_kernels(code.key_bytes).Selection(
        {
            "code": code._asdict(),
            "method": formula.method._asdict(),
            "picks": formula.method.picks and formula.result_dtype == native(formula.dtype),
            "deviates": formula.measure.deviates,
            "scale": getattr(formula.measure, "scale", 1.0),
            "clips": isinstance(measure, Clipped),
            "clipping": clipping._asdict() | {"gives_bounds": clipping.gives is Gives.BOUNDS},
            "part": measure.part,
            "outputs": len(measure.outputs) if isinstance(measure, Clipped) else 1,
            "result_size": formula.result_dtype.itemsize,
        }
    )


@lru_cache(maxsize=256)
def prepare(formula: Formula, masked: bool, attempt: int, mask_keeps: bool = False) -> "Selection":
    masked |= isinstance(formula.measure, Clipped)
    options = formula.skips_nan, formula.nodata, masked, attempt, mask_keeps
    return build_selection(formula, choose_encoding(formula.dtype, *options))


def read_weights(
    dtype: DType, array: ndarray, kept_axes: tuple[int, ...], are_keys: bool
) -> "Weights":
    code = choose_encoding(dtype, False, None, False)
    return load_kernels(code.key_bytes).Weights(code._asdict(), array, kept_axes, are_keys)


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
    weights: ndarray | None = None,
) -> Selected:
    """Reduce whole axes of an array, or of what stands for one, with items. `empty` allocates."""
    formula, order = plan.formula, plan.kept_axes
    values = empty(plan.shape, formula.result_dtype)
    if isinstance(x, SparseLanes):
        return _select_sparse(plan, x, q, marks_empty, values)
    indices = empty(plan.lanes_shape, INT64) if plan.indexed else None
    is_empty = empty(plan.lanes_shape, BOOL) if marks_empty else None
    flags, keeps = mask or (None, False)
    masked = mask is not None or weights is not None
    if isinstance(x, ColumnTable):
        masked, keeps, order = bool(x.mask), x.is_bitmap, () if x.is_one_lane else order
    elif len(order) > 1 and not x.flags.c_contiguous:
        order = memory_order(x, order)
    source, reader, attempt = (x, flags, order), None, 0
    if weights is not None:  # both are read in one order, which should be that of x's memory
        axes = order + (plan.reduced_axes if plan.indexed else memory_order(x, plan.reduced_axes))
        source = x.transpose(axes), mask and mask.flags.transpose(axes), tuple(range(len(order)))
        reader = read_weights(weights.dtype, weights.transpose(axes), source[2], False)
    while not prepare(formula, masked, attempt, keeps).run(
        *source, q, values, indices, is_empty, reader
    ):
        attempt += 1
    if order and order != plan.kept_axes:
        values = _restore_order(values, x, order, plan.q_shape)
        indices, is_empty = (_restore_order(own, x, order, ()) for own in (indices, is_empty))
    return (values,) if indices is None else (values, indices), is_empty


def _select_sparse(
    plan: Plan, x: SparseLanes, q: ndarray, marks_empty: bool, values: ndarray
) -> Selected:
    is_empty: Any = np.empty(plan.lanes_shape, BOOL) if marks_empty or plan.indexed else None
    prepare(plan.formula, False, 0).run(x, None, (), q, values, None, is_empty, None)
    return (values, x.find(values, is_empty)) if plan.indexed else (values,), is_empty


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
