"""Runs the window kernels on a NumPy array."""

from collections.abc import Callable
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
    flags, keeps = mask or (None, False)
    is_cut_short, region = lanes.pad is Pad.CUT_SHORT, lanes.outputs_of(x.shape)
    constant = None
    if lanes.pad is Pad.CONSTANT:
        constant = np.array(lanes.constant_for(x.dtype), x.dtype).tobytes()
    attempt = 0
    while True:
        kernel = prepare(formula, is_cut_short or mask is not None, attempt, keeps)
        work = Work(kernel.key_bytes, kernel.vector_bytes, q.size, formula.measure.deviates)
        tiling = choose_tiling(x.shape, x.strides, lanes.axis, window, region, is_cut_short, work)
        if kernel.slide(
            x, flags, tiling, bounds, lanes.pad, constant, min(lanes.min_count, 2**62), q, *outputs
        ):
            return
        attempt += 1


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
