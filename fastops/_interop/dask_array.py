"""Dask arrays: lazy, exact results for any axis and chunking."""

import math
import operator
from functools import partial
from typing import Any

import dask
import dask.array as da
import numpy as np
from dask.array.utils import meta_from_array
from dask.system import CPU_COUNT
from dask.utils import parse_bytes

from fastops._core.containers import Adapter, as_operand
from fastops._core.dtypes import INT64
from fastops._core.op import PYTHON_SCALARS, Elementwise, Meta, Op, Reduction
from fastops._core.statistic import Plan
from fastops._cpu.threads import single_thread
from fastops._dispatch import apply
from fastops._interop.dask_counting import reduce_by_counting, table_bytes, with_blocks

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


def _chunk_limit() -> int:
    return int(parse_bytes(dask.config.get("array.chunk-size")))


def _needs_counting(op: Reduction, plan: Plan, x: da.Array) -> bool:
    """Whether lanes are in pieces that should not be joined."""
    if all(x.numblocks[axis] == 1 for axis in plan.reduced_axes):
        return False
    countable = type(x._meta) in (np.ndarray, np.memmap, np.ma.MaskedArray) and op.q.size > 0
    if not math.isnan(x.size):
        lane_bytes = x.itemsize * math.prod(x.shape[axis] for axis in plan.reduced_axes)
        # Joining needs the pieces and the whole at once, on each thread. But tables of counts that
        # outweigh their chunks are worse.
        is_heavy = table_bytes(x, plan) > x.itemsize * math.prod(x.chunksize)
        return countable and x.size > 0 and lane_bytes > _chunk_limit() // (1 if is_heavy else 4)
    if None in plan.shape or plan.indexed or not countable:
        raise ValueError(
            f"x has unknown chunk sizes (shape {x.shape}), and this reduction needs them: "
            "call x.compute_chunk_sizes() first"
        )
    return True


def _with_whole_lanes(plan: Plan, x: da.Array) -> da.Array:
    if all(x.numblocks[axis] == 1 for axis in plan.reduced_axes):
        return x
    chunks: dict[int, Any] = dict.fromkeys(plan.reduced_axes, -1)
    if not x.size:  # rechunking would lose the type of the chunks
        return da.from_array(np.empty_like(x._meta, shape=x.shape), -1, asarray=False)
    # Keep the CPUs busy, but do not cut the array finer than it was.
    size = max(x.nbytes // (2 * CPU_COUNT), x.itemsize * math.prod(x.chunksize))
    size = min(max(size, _LEAST_BLOCK_BYTES), _chunk_limit())
    chunks |= dict.fromkeys(plan.kept_axes, "auto" if x.nbytes > size else -1)
    return x.rechunk(chunks, block_size_limit=size)


def _reduce_blocks(op: Reduction, plan: Plan, x: da.Array) -> tuple[da.Array, ...]:
    q_axes = {-1 - axis: size for axis, size in enumerate(plan.q_shape)}
    keepdim, ndim = op.statistic.keepdim, len(plan.shape)
    meta = _meta_like(x, ndim, plan.formula.result_dtype)
    blocks = da.blockwise(
        partial(with_blocks, partial(_apply_to_blocks, op)),
        (*q_axes, *(range(x.ndim) if keepdim else plan.kept_axes)),
        _with_whole_lanes(plan, x),
        range(x.ndim),
        new_axes=q_axes,
        adjust_chunks=dict.fromkeys(plan.reduced_axes if keepdim else (), 1),
        align_arrays=False,
        token=f"fastops-{op.name}",
        meta=meta,
    )
    if not plan.indexed:
        return (blocks,)
    return (
        blocks.map_blocks(operator.itemgetter(0), meta=meta),
        blocks.map_blocks(operator.itemgetter(1), meta=np.empty((0,) * ndim, INT64)),
    )


def _reduce_pieces(op: Reduction, plan: Plan, x: da.Array) -> tuple[da.Array, ...]:
    values, *indices = reduce_by_counting(op, plan, x)
    if op.statistic.keepdim:
        values = da.expand_dims(values, tuple(1 + axis for axis in plan.reduced_axes))
        indices = [da.expand_dims(array, plan.reduced_axes) for array in indices]
    if len(plan.q_shape) > 1:
        values = values.reshape(plan.shape)
    return values if plan.q_shape else values[0], *indices


def _as_dask(x: Any, name: str) -> Any:
    if isinstance(x, da.Array) or type(x) in PYTHON_SCALARS:
        return x
    array = x if isinstance(x, np.ma.MaskedArray) else as_operand(x, name)
    return da.from_array(array, asarray=False)


class DaskAdapter(Adapter):
    kind = "dask array"

    def reduce(self, op: Reduction, x: Any) -> tuple[Any, ...]:
        plan = op.plan(_describe(x))
        if 0 in x.shape and 0 not in plan.shape:  # refuse now what no block could answer
            apply(op.replace(axis=None, indexed=False), (_meta_like(x, 1, x.dtype),))
        return (_reduce_pieces if _needs_counting(op, plan, x) else _reduce_blocks)(op, plan, x)

    def map(self, op: Elementwise, inputs: tuple[Any, ...]) -> Any:
        operands = list(map(_as_dask, inputs, "xy"))
        (result,) = op.infer(*map(_describe, operands))
        arrays = [x for x in operands if isinstance(x, da.Array)]
        like = max(arrays, key=lambda x: type(x._meta) is not np.ndarray)
        meta = _meta_like(like, len(result.shape), result.dtype)
        if 0 in result.shape and None not in result.shape:
            return da.from_array(np.empty_like(meta, shape=result.shape), asarray=False)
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
