"""The graph for lanes too large for a worker: counting passes, each over its own copy of x."""

import math
from functools import partial
from typing import Any

import dask.array as da
import numpy as np
from dask.base import tokenize
from dask.graph_manipulation import bind

from fastops._core.encoding import choose_encoding
from fastops._core.lanes import Role
from fastops._core.measures import Deviation
from fastops._core.op import Reduction
from fastops._core.statistic import Plan
from fastops._cpu.radix import FIELDS, TOTALS, RadixSelection, changed

# Wider digits mean fewer passes, but a larger table of counts for each chunk.
_DIGIT_BITS = (16, 11, 8)
_TABLE_BYTES = 16 << 20

# Labels for the axes that x does not have
_Q, _REGION, _DIGIT, _FIELD, _TARGET = range(-5, 0)  # the axes of q count down from the first


def result_axes(plan: Plan) -> tuple[tuple[int, ...], dict[int, int]]:
    """Labels for the axes of the result, and the sizes of those that x does not have."""
    q_axes = {_Q - axis: size for axis, size in enumerate(plan.q_shape)}
    ndim = len(plan.kept_axes) + len(plan.reduced_axes)
    lanes = [axis.source + ndim * (axis.role is Role.COLLAPSED) for axis in plan.result_axes]
    return (*q_axes, *lanes), q_axes | {label: 1 for label in lanes if label >= ndim}


def table_bytes(x: da.Array, plan: Plan, digit_bits: int = _DIGIT_BITS[-1]) -> int:
    lanes = math.prod(max(x.chunks[axis]) for axis in plan.kept_axes)
    return int(lanes * 2 * math.prod(plan.q_shape) * 8 << digit_bits)


def _with_small_tables(x: da.Array, plan: Plan) -> da.Array:
    """Cut chunks along the kept axes until their tables fit, and drop those that hold no lane."""
    sizes = {axis: max(x.chunks[axis]) for axis in plan.kept_axes}
    excess = table_bytes(x, plan) / _TABLE_BYTES
    for axis in sizes:
        smaller = max(1, int(sizes[axis] / max(excess, 1)))
        excess, sizes[axis] = excess * smaller / sizes[axis], smaller
    chunks = {
        axis: tuple(min(most, size - at) for size in x.chunks[axis] for at in range(0, size, most))
        for axis, most in sizes.items()
    }
    return x if all(x.chunks[axis] == chunks[axis] for axis in chunks) else x.rechunk(chunks)


def _spread(result: np.ndarray, new_axes: int) -> np.ndarray:
    """Each chunk's result gets a place of its own along the axes that are then reduced."""
    return result[(None,) * new_axes]


def _count(piece: Any, state: Any, middles: Any, *, selection: RadixSelection, bits: Any) -> Any:
    counts = selection.count(piece, state, middles, *bits)
    return _spread(counts, piece.ndim - len(selection.kept_axes))


def _first_positions(piece: Any, state: Any, start: Any, selection: Any, axis: int) -> Any:
    return _spread(selection.first_positions(piece, state, axis, start.item()), 1)


def _in_shape(plan: Plan, flat: np.ndarray) -> np.ndarray:
    """A block of results, whose one leading axis is that of q."""
    kept = iter(flat.shape[1:])
    lanes = (next(kept) if axis.role is Role.KEPT else 1 for axis in plan.result_axes)
    return flat.reshape((*plan.q_shape, *lanes))


def _finish(state: Any, middles: Any, *, selection: Any, plan: Plan, masked: bool) -> Any:
    return _in_shape(plan, selection.finish(state, middles, masked))


def _check_found(positions: np.ndarray, plan: Plan) -> np.ndarray:
    if np.any(positions == np.iinfo(np.int64).max):
        raise changed()
    return _in_shape(plan, np.asarray(positions)[None])


def _first(blocks: Any) -> Any:
    """Blockwise hands over an axis that the output lacks as a list, here of one block."""
    while isinstance(blocks, list):
        (blocks,) = blocks
    return blocks


def _with_blocks(function: Any, *blocks: Any) -> Any:
    return function(*map(_first, blocks))


class _Passes:
    def __init__(self, op: Reduction, plan: Plan, x: da.Array) -> None:
        formula = plan.formula
        self.masked = isinstance(x._meta, np.ma.MaskedArray)
        # A source may give masked chunks without saying so. Allow for it where that is free.
        is_wide_integer = x.dtype.itemsize == 8 and x.dtype.kind != "f"
        code = choose_encoding(
            x.dtype,
            formula.skips_nan,
            formula.nodata,
            masked=self.masked or not is_wide_integer,
            attempt=int(x.dtype.kind in "iumM"),
        )
        self.selection = RadixSelection(formula, code, op.q.ravel(), plan.kept_axes)
        fitting = (bits for bits in _DIGIT_BITS if table_bytes(x, plan, bits) <= _TABLE_BYTES)
        self.spans = self.selection.spans(next(fitting, _DIGIT_BITS[-1]))
        self.x, self.plan, self.targets = x, plan, 2 * op.q.size
        self.token = tokenize(x, op.statistic, op.q, code, self.spans)
        self.state_axes = (*plan.kept_axes, _FIELD, _TARGET)
        self.layers = 0

    def _blockwise(self, label: str, function: Any, axes: Any, *inputs: Any, **options: Any) -> Any:
        """Each input is an array, or None, and its axes."""
        self.layers += 1
        pairs = [
            part for array, index in inputs for part in (array, None if array is None else index)
        ]
        return da.blockwise(
            partial(_with_blocks, function),
            axes,
            *pairs,
            name=f"fastops-{label}-{tokenize(self.token, self.layers)}",
            align_arrays=False,
            **{"meta": np.empty((0,) * len(axes), np.int64)} | options,
        )

    def _reread(self, after: da.Array | None) -> tuple[da.Array, range]:
        """A copy of the graph of x that waits, so that no chunk is held from pass to pass."""
        if after is None or hasattr(self.x, "expr"):  # Dask cannot yet copy a planned query
            return self.x, range(self.x.ndim)
        x = bind(self.x, after, seed=after.name)
        return x, range(x.ndim)

    def select(self, middles: da.Array | None) -> da.Array:
        plan, selection = self.plan, self.selection
        state: Any = None
        count_axes = (*plan.kept_axes, _REGION, _DIGIT)
        for span, shift in self.spans:
            known = ((state, self.state_axes), (middles, self.state_axes))
            counts = self._blockwise(
                "count",
                partial(_count, selection=selection, bits=(span, shift)),
                plan.reduced_axes + count_axes,
                self._reread(middles if state is None else state),
                *known,
                new_axes={
                    _REGION: 1 if state is None else self.targets,
                    _DIGIT: (1 << (span - shift)) + TOTALS,
                },
                adjust_chunks=dict.fromkeys(plan.reduced_axes, 1),
            ).sum(axis=tuple(range(len(plan.reduced_axes))))
            state = self._blockwise(
                "narrow",
                partial(selection.narrow, shift=shift),
                self.state_axes,
                (counts, count_axes),
                *known,
                new_axes={_FIELD: len(FIELDS), _TARGET: self.targets},
            )
        return state

    def values(self, state: da.Array, middles: da.Array | None) -> da.Array:
        axes, new_axes = result_axes(self.plan)
        meta = np.empty((0,) * len(axes), self.plan.formula.result_dtype)
        return self._blockwise(
            "finish",
            partial(_finish, selection=self.selection, plan=self.plan, masked=self.masked),
            axes,
            (state, self.state_axes),
            (middles, self.state_axes),
            new_axes=new_axes,
            meta=np.ma.MaskedArray(meta) if self.masked else meta,
        )

    def indices(self, state: da.Array) -> da.Array:
        (axis,) = self.plan.reduced_axes
        starts = da.from_array(np.cumsum((0, *self.x.chunks[axis][:-1])), chunks=1)
        positions = self._blockwise(
            "find",
            partial(_first_positions, selection=self.selection, axis=axis),
            (axis, *self.plan.kept_axes),
            self._reread(state),
            (state, self.state_axes),
            (starts, (axis,)),
            adjust_chunks={axis: 1},
        ).min(axis=0)
        axes, new_axes = result_axes(self.plan)
        found = (positions, self.plan.kept_axes)
        check = partial(_check_found, plan=self.plan)
        return self._blockwise("index", check, axes, found, new_axes=new_axes)


def reduce_by_counting(op: Reduction, plan: Plan, x: da.Array) -> tuple[da.Array, ...]:
    """The values, and perhaps the indices."""
    passes = _Passes(op, plan, _with_small_tables(x, plan))
    state = passes.select(None)
    if isinstance(op.measure, Deviation):
        return (passes.values(passes.select(state), state),)
    values = passes.values(state, None)
    return (values, passes.indices(state)) if plan.indexed else (values,)
