"""Runs the window kernels on a NumPy array."""

import itertools
import math
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np
from numpy import ndarray

from fastops._core.dtypes import BOOL
from fastops._core.footprints import Footprint, Pad
from fastops._core.lanes import Windows
from fastops._core.statistic import Formula, Mask, Plan, Selected
from fastops._cpu.selection import memory_order, prepare
from fastops._cpu.tiling import Work, choose_tiling, limits


class Outputs(NamedTuple):
    """Each has one leading axis, which is that of q in the values."""

    values: ndarray
    is_outlier: ndarray | None
    is_empty: ndarray | None

    @property
    def wanted(self) -> list[ndarray]:
        return [array for array in self if array is not None]

    def map(self, change: Callable[[ndarray], ndarray]) -> "Outputs":
        return Outputs(*[None if array is None else change(array) for array in self])  # type: ignore[arg-type]

    def as_selected(self, plan: Plan) -> Selected:
        values, is_outlier, is_empty = self
        others = () if is_outlier is None else (is_outlier[0],)
        return (values.reshape(plan.shape), *others), None if is_empty is None else is_empty[0]


def new_outputs(
    plan: Plan, x: ndarray, q: ndarray, marks_empty: bool, empty: Callable[..., ndarray]
) -> Outputs:
    """In the memory order of x."""
    shape, back = plan.lanes_shape, None
    if not x.flags.c_contiguous:
        order = memory_order(x, tuple(range(x.ndim)))
        shape = tuple(shape[axis] for axis in order)
        back = 0, *(1 + order.index(axis) for axis in range(x.ndim))
    outputs = Outputs(
        empty((q.size, *shape), plan.formula.result_dtype),
        empty((1, *shape), BOOL) if plan.formula.measure.outputs[1:] else None,
        empty((1, *shape), BOOL) if marks_empty else None,
    )
    return outputs.map(lambda array: array.transpose(back)) if back else outputs


def _bind_kernel(
    formula: Formula,
    lanes: Windows,
    window: Footprint | int,
    x: Any,
    keeps: bool | None,
    q_count: int,
    attempt: int,
) -> tuple[Any, tuple[Any, ...]]:
    """The kernel, and the arguments of its `slide` from the tiling on, but for the bounds.

    `keeps` is that of the mask, or None if there is none.
    """
    is_cut_short, region = lanes.pad is Pad.CUT_SHORT, lanes.outputs_of(x.shape)
    constant = None
    if lanes.pad is Pad.CONSTANT:
        constant = np.array(lanes.constant_for(x.dtype), x.dtype).tobytes()
    kernel = prepare(formula, is_cut_short or keeps is not None, attempt, bool(keeps))
    work = Work(kernel.key_bytes, kernel.vector_bytes, q_count, formula.measure.deviates)
    tiling = choose_tiling(x.shape, x.strides, lanes.axis, window, region, is_cut_short, work)
    return kernel, (tiling, lanes.pad, constant, min(lanes.min_count, 2**62))


def _run_kernel(
    formula: Formula,
    lanes: Windows,
    window: Footprint | int,
    bounds: Any,
    x: ndarray,
    mask: Mask | None,
    q: ndarray,
    outputs: Outputs,
) -> None:
    flags, keeps = mask or (None, None)
    for attempt in itertools.count():
        kernel, (tiling, *rest) = _bind_kernel(formula, lanes, window, x, keeps, q.size, attempt)
        if kernel.slide(x, flags, tiling, bounds, *rest, q, *outputs):
            return


def bind_windows(plan: Plan, shape: tuple[int, ...]) -> Callable[[ndarray, ndarray], Any] | None:
    """The short way from x and q to the values, or to None where `select_windows` must do it."""
    formula, lanes, count = plan.formula, plan.lanes, math.prod(plan.q_shape)
    assert isinstance(lanes, Windows)
    if formula.measure.outputs[1:] or (formula.picks_integers and lanes.may_be_empty):
        return None
    steps = np.cumprod((formula.dtype.itemsize, *shape[:0:-1]))[::-1]
    like = SimpleNamespace(shape=shape, strides=tuple(steps.tolist()), dtype=formula.dtype)
    kernel, (tiling, *rest) = _bind_kernel(formula, lanes, lanes.footprint, like, None, count, 0)
    stacked, is_single = (count, *plan.lanes_shape), not plan.q_shape

    def run(x: ndarray, q: ndarray) -> Any:
        if not x.flags.c_contiguous:
            return None
        values = np.empty(stacked, formula.result_dtype)
        if kernel.slide(x, None, tiling, None, *rest, q, values, None, None):
            return values[0] if is_single else values.reshape(plan.shape)
        return None

    return run


def slide(
    formula: Formula, lanes: Windows, x: ndarray, mask: Mask | None, q: ndarray, outputs: Outputs
) -> None:
    """For windows that pay no heed to groups. Spans go in pieces, to bound their bounds."""
    if isinstance(lanes.window, Footprint):
        _run_kernel(formula, lanes, lanes.window, None, x, mask, q, outputs)
        return
    ((first, total),), before = lanes.outputs_of(x.shape), (slice(None),) * (1 + lanes.axis[0])
    done = longest = 0
    while done < total:
        count = min(max(limits.piece_windows, 2 * longest), total - done)
        starts, stops = bounds = lanes.window.bounds(first + done, count)
        longest = max(int(np.subtract(stops, starts).view(np.int32).max()), 1)
        piece = lanes._replace(region=((first + done, count),))
        own = outputs.map(lambda array: array[(*before, slice(done, done + count))])  # noqa: B023
        _run_kernel(formula, piece, 1 << longest.bit_length() - 1, bounds, x, mask, q, own)
        done += count


def select_windows(
    plan: Plan,
    x: ndarray,
    mask: Mask | None,
    q: ndarray,
    marks_empty: bool,
    empty: Callable[..., ndarray],
) -> Selected:
    """For x and a result that are not empty."""
    assert isinstance(plan.lanes, Windows)
    outputs = new_outputs(plan, x, q, marks_empty, empty)
    slide(plan.formula, plan.lanes, x, mask, q, outputs)
    return outputs.as_selected(plan)
