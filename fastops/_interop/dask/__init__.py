"""Dask arrays: lazy, exact results for any axis and chunking."""

import math
import operator
from functools import partial
from typing import Any

import dask.array as da
import numpy as np
from dask.array.core import normalize_chunks
from dask.array.utils import meta_from_array
from dask.system import CPU_COUNT

from fastops._core.containers import Adapter, as_operand
from fastops._core.dtypes import INT64
from fastops._core.op import PYTHON_SCALARS, Elementwise, Meta, Op, Reduction
from fastops._core.statistic import Plan
from fastops._cpu.threads import single_thread
from fastops._dispatch import apply
from fastops._interop.dask.counting import reduce_by_counting, result_axes, table_bytes
from fastops._interop.dask.sizes import chunk_limit, likely_chunks

_LEAST_BLOCK_BYTES = 4 << 20  # a task for less would cost more than its work


def _apply_to_blocks(op: Op, *blocks: Any) -> Any:
    with single_thread():  # Dask has a thread for each CPU already
        outputs = apply(op, blocks)
    return outputs if len(outputs) > 1 else outputs[0]


def _describe(x: Any) -> Any:
    if type(x) in PYTHON_SCALARS:
        return x
    return Meta(tuple(None if math.isnan(size) else size for size in x.shape), x.dtype)


def _meta_like(x: da.Array, ndim: int, dtype: Any) -> Any:
    if isinstance(x._meta, np.ma.MaskedArray):  # without its fill value, which may not fit
        return np.ma.empty((0,) * ndim, dtype)
    return meta_from_array(x._meta, ndim, dtype)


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
        return _empty(x._meta, x.shape)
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
    return _apply_to_blocks(op, _joined(blocks, axes))


def _reduce_blocks(op: Reduction, plan: Plan, x: da.Array) -> tuple[da.Array, ...]:
    axes, new_axes = result_axes(plan)
    meta = _meta_like(x, len(axes), plan.formula.result_dtype)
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
    if not plan.indexed:
        return (blocks,)
    return (
        blocks.map_blocks(operator.itemgetter(0), meta=meta),
        blocks.map_blocks(operator.itemgetter(1), meta=np.empty((0,) * len(axes), INT64)),
    )


def _empty(meta: Any, shape: tuple[int, ...]) -> da.Array:
    return da.from_array(np.empty_like(meta, shape=shape), -1, asarray=False)


def _as_dask(x: Any, name: str) -> Any:
    if isinstance(x, da.Array) or type(x) in PYTHON_SCALARS:
        return x
    array = x if isinstance(x, np.ma.MaskedArray) else as_operand(x, name)
    return da.from_array(array, "auto" if array.size else -1, asarray=False)


class DaskAdapter(Adapter):
    kind = "dask array"

    def reduce(self, op: Reduction, x: Any) -> tuple[Any, ...]:
        plan = op.plan(_describe(x))
        if 0 in x.shape and 0 not in plan.shape:  # refuse now what no block could answer
            apply(op.replace(axis=None, indexed=False), (_meta_like(x, 1, x.dtype),))
        return (reduce_by_counting if _needs_counting(op, plan, x) else _reduce_blocks)(op, plan, x)

    def map(self, op: Elementwise, inputs: tuple[Any, ...]) -> Any:
        operands = list(map(_as_dask, inputs, "xy"))
        (result,) = op.infer(*map(_describe, operands))
        arrays = [x for x in operands if isinstance(x, da.Array)]
        like = max(arrays, key=lambda x: type(x._meta) is not np.ndarray)
        meta = _meta_like(like, len(result.shape), result.dtype)
        if 0 in result.shape and None not in result.shape:
            return _empty(meta, result.shape)
        pairs = [
            part
            for x in operands
            for part in (x, range(x.ndim)[::-1] if isinstance(x, da.Array) else None)
        ]
        return da.blockwise(
            partial(_apply_to_blocks, op),
            range(len(result.shape))[::-1],
            *pairs,
            token=f"fastops-{op.name}",
            meta=meta,
        )

    def to_numpy(self, x: Any, name: str) -> Any:
        return super().to_numpy(x.compute(), name)


ADAPTER = DaskAdapter()
