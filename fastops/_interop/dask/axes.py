"""Reduces whole axes: by joining the pieces of each lane, or by counting in them."""

import math
from functools import partial
from typing import Any

import dask.array as da
import numpy as np
from dask.array.core import normalize_chunks
from dask.system import CPU_COUNT
from dask.utils import format_bytes

from fastops._core.lanes import Axes, Role, Transformed
from fastops._core.op import Reduction
from fastops._core.statistic import Plan
from fastops._interop.dask.blocks import apply_to_blocks, describe, empty, meta_like, split_outputs
from fastops._interop.dask.counting import reduce_by_counting, result_axes, table_bytes
from fastops._interop.dask.sizes import chunk_limit, likely_chunks

_LEAST_BLOCK_BYTES = 4 << 20  # a task for less would cost more than its work


def _needs_counting(op: Reduction, plan: Plan, x: da.Array) -> bool:
    """Whether lanes are in pieces that should not be joined."""
    if all(x.numblocks[axis] == 1 for axis in plan.reduced_axes) or 0 in x.shape or not op.q.size:
        return False
    if type(x._meta) not in (np.ndarray, np.memmap, np.ma.MaskedArray):
        return False
    if None in plan.shape or (plan.indexed and math.isnan(x.size)):
        return False
    chunks, itemsize = likely_chunks(x), x.dtype.itemsize
    lane_bytes = itemsize * math.prod(sum(chunks[axis]) for axis in plan.reduced_axes)
    # Joining needs the pieces and the whole at once, on each thread. But tables of counts that
    # outweigh their chunks are worse.
    is_heavy = table_bytes(x, plan) > itemsize * math.prod(map(max, chunks))
    return bool(lane_bytes > chunk_limit() // (1 if is_heavy else 4))


def _with_room_for_lanes(plan: Plan, x: da.Array) -> da.Array:
    """Rechunked so that whole lanes fit a block. Along an axis of unknown size, they stay apart."""
    if all(x.numblocks[axis] == 1 for axis in plan.reduced_axes):
        return x
    if not x.size:  # rechunking would lose the type of the chunks
        return empty(x._meta, x.shape)
    chunks, itemsize = likely_chunks(x), x.dtype.itemsize
    shape = tuple(map(sum, chunks))
    # Keep the CPUs busy, but do not cut the array finer than it was.
    size = itemsize * max(math.prod(shape) // (2 * CPU_COUNT), math.prod(map(max, chunks)))
    size = min(max(size, _LEAST_BLOCK_BYTES), chunk_limit())
    known = [axis for axis in range(x.ndim) if not math.isnan(x.shape[axis])]
    wanted: list[Any] = [
        -1 if axis in plan.reduced_axes else own for axis, own in enumerate(chunks)
    ]
    for axis in set(known).intersection(plan.kept_axes):
        wanted[axis] = "auto" if itemsize * math.prod(shape) > size else -1
    if 0 in shape:
        return x
    wanted = normalize_chunks(tuple(wanted), shape, size, x.dtype, chunks)
    return x.rechunk({axis: wanted[axis] for axis in known})


def _joined(blocks: Any, axes: tuple[int, ...]) -> Any:
    """Blockwise hands over each axis that the output lacks as a list."""
    if not axes:
        return blocks
    parts = [_joined(part, axes[1:]) for part in blocks]
    if len(parts) == 1:
        return parts[0]
    return (np.ma if any(map(np.ma.isMaskedArray, parts)) else np).concatenate(parts, axes[0])


def _reduce_joined(op: Reduction, axes: tuple[int, ...], blocks: Any) -> Any:
    return apply_to_blocks(op, _joined(blocks, axes))


def _reduce_blocks(op: Reduction, plan: Plan, x: da.Array) -> tuple[da.Array, ...]:
    axes, new_axes = result_axes(plan)
    meta = meta_like(x, len(axes), plan.formula.result_dtype)
    blocks = da.blockwise(
        partial(_reduce_joined, op, plan.reduced_axes),
        axes,
        _with_room_for_lanes(plan, x),
        tuple(range(x.ndim)),
        new_axes=new_axes,
        align_arrays=False,
        token=f"fastops-{op.name}",
        meta=meta,
    )
    return split_outputs(plan.formula, blocks)


def reduce_axes(op: Reduction, x: da.Array) -> tuple[da.Array, ...]:
    plan = op.plan(describe(x))
    return (reduce_by_counting if _needs_counting(op, plan, x) else _reduce_blocks)(op, plan, x)


def _refuse_long_lanes(op: Reduction, plan: Plan, x: da.Array) -> None:
    if any(math.isnan(size) for size in x.shape):
        raise ValueError(
            f"{op.extra_feature} needs the sizes of x's chunks: call compute_chunk_sizes()"
        )
    lane_bytes = x.dtype.itemsize * math.prod(x.shape[axis] for axis in plan.reduced_axes)
    if lane_bytes > chunk_limit() and any(x.numblocks[axis] > 1 for axis in plan.reduced_axes):
        raise ValueError(
            f"with {op.extra_feature}, each lane must be whole in one chunk, and these have "
            f"{format_bytes(lane_bytes)}: rechunk x so, or raise Dask's array.chunk-size"
        )


def _reduce_whole(op: Reduction, block: Any, weights: Any = None) -> Any:
    op, inputs = op.with_operands(block, None, weights)
    return apply_to_blocks(op, *inputs)


def reduce_whole_lanes(op: Reduction, x: da.Array, weights: Any = None) -> tuple[da.Array, ...]:
    """For what cannot be done in pieces. `weights` has the dimensions of x.

    With groups there is no limit on the length, since their labels are as long, and in memory.
    """
    plan, own = op.plan(describe(x)), tuple(range(x.ndim))
    if isinstance(op.lanes, Axes | Transformed):
        _refuse_long_lanes(op, plan, x)
    x = _with_room_for_lanes(plan, x).rechunk(dict.fromkeys(plan.reduced_axes, -1))
    inputs = [x, own]
    if weights is not None:
        chunks = tuple(c if n > 1 else -1 for c, n in zip(x.chunks, weights.shape, strict=True))
        inputs += [weights.rechunk(chunks) if weights.ndim and weights.size else weights, own]
    q_axes = {-1 - number: size for number, size in enumerate(op.q.shape)}
    blocks = da.blockwise(
        partial(_reduce_whole, op),
        (*q_axes, *(axis.source for axis in plan.result_axes)),
        *inputs,
        new_axes=q_axes,
        adjust_chunks={a.source: a.size for a in plan.result_axes if a.role is not Role.KEPT},
        concatenate=True,
        token=f"fastops-{op.name}",
        meta=meta_like(x, len(plan.shape), plan.formula.result_dtype),
    )
    return split_outputs(plan.formula, blocks)
