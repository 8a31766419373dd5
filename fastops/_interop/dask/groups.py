"""Reduces groups, whose labels are in memory.

1. Bring the grouped axes into one.
2. Dask's shuffle gathers the members of whole groups into each block, which is then reduced by
   itself. A group too large for a block is taken out alone, and reduced like any long lane.
3. For a transform, each block of x's shape looks its items' groups up in those results.
"""

from functools import partial
from typing import Any

import dask.array as da
import numpy as np

from fastops._core.lanes import Axes, Groups
from fastops._core.op import Reduction
from fastops._cpu.grouping import Grouping
from fastops._interop.dask.axes import reduce_axes
from fastops._interop.dask.blocks import apply_to_blocks, describe, empty, meta_like
from fastops._interop.dask.sizes import chunk_limit


def _with_one_axis(x: da.Array, axes: tuple[int, ...]) -> da.Array:
    if len(axes) == 1:
        return x
    before = list(range(min(axes)))
    after = [axis for axis in range(min(axes), x.ndim) if axis not in axes]
    size = int(np.prod([x.shape[axis] for axis in axes]))
    shape = (*x.shape[: len(before)], size, *(x.shape[axis] for axis in after))
    x = x.rechunk([tuple(filter(None, sizes)) or (0,) for sizes in x.chunks])  # or reshape fails
    return x.transpose(*before, *axes, *after).reshape(shape)


def _reduce_block(op: Reduction, axis: int, block: Any, sizes: np.ndarray) -> Any:
    grouping = Grouping.of_numbers(np.repeat(np.arange(len(sizes)), sizes), len(sizes))
    return apply_to_blocks(op.replace(lanes=Groups((axis,), grouping)), block)


def _gathered(x: da.Array, axis: int, members: np.ndarray, sizes: np.ndarray) -> da.Array:
    """The members in their order, in chunks of about the same length that split no group."""
    if not (members.size and x.size):
        return empty(x._meta, (*x.shape[:axis], members.size, *x.shape[axis + 1 :]))
    stops = np.cumsum(sizes)
    length = x.shape[axis] // x.numblocks[axis] or 1
    cuts = np.unique(stops[np.searchsorted(stops, range(length, members.size, length))])
    parts = np.split(members, cuts[cuts < members.size])
    return x.shuffle([part.tolist() for part in parts], axis, "auto")


def _reduce_gathered(op: Reduction, x: da.Array, axis: int, members: Any, sizes: Any) -> da.Array:
    gathered = _gathered(x, axis, members, sizes)
    stops = np.searchsorted(np.cumsum(sizes), np.cumsum(gathered.chunks[axis]), "right")
    counts = tuple(np.diff(stops, prepend=0).tolist())
    q_axes = {-1 - number: size for number, size in enumerate(op.q.shape)}
    own = tuple(range(x.ndim))
    return da.blockwise(
        partial(_reduce_block, op, axis),
        (*q_axes, *own),
        *(gathered, own, da.from_array(sizes, (counts,)), (axis,)),
        new_axes=q_axes,
        adjust_chunks={axis: counts},
        align_arrays=False,
        token=f"fastops-{op.name}",
        meta=meta_like(x, op.q.ndim + x.ndim, op.measure.result_dtype(x.dtype)),
    )


def _by_group(op: Reduction, x: da.Array, axis: int, members: Any, sizes: Any) -> da.Array:
    is_long = sizes * x.dtype.itemsize > chunk_limit()
    in_long, stops = np.repeat(is_long, sizes), np.cumsum(sizes)
    short = members[~in_long], sizes[~is_long]
    parts = [] if is_long.all() else [_reduce_gathered(op, x, axis, *short)]
    whole = op.replace(lanes=Axes(axis, keepdim=True))
    for group in np.flatnonzero(is_long):
        own = members[stops[group] - sizes[group] : stops[group]]
        parts += reduce_axes(whole, da.take(x, own, axis))
    if not is_long.any():
        return parts[0]
    order = np.argsort(np.argsort(is_long, kind="stable"))
    return da.take(da.concatenate(parts, op.q.ndim + axis), order, op.q.ndim + axis)


def _look_up(at: int, places: tuple[int, ...], results: list[Any], numbers: np.ndarray) -> Any:
    found = results[0].take(numbers, at)
    return np.moveaxis(found, range(at, at + numbers.ndim), places)


def reduce_groups(op: Reduction, x: da.Array) -> tuple[da.Array]:
    plan, lanes = op.plan(describe(x)), op.lanes
    assert isinstance(lanes, Groups)
    assert isinstance(lanes.grouping, Grouping)
    meta = meta_like(x, len(plan.shape), plan.formula.result_dtype)
    if 0 in plan.shape:
        return (empty(meta, plan.shape),)
    axes, grouping, q_ndim = lanes.axis, lanes.grouping, op.q.ndim
    numbers, sizes = grouping.group_numbers(), grouping.sizes.astype(np.intp)
    if lanes.transform and grouping.has_ungrouped:  # they look up one more group, of no value
        sizes = np.append(sizes, 0)
    plain = op.replace(lanes=Axes())  # so that no task carries all the labels
    results = _by_group(plain, _with_one_axis(x, axes), min(axes), grouping.members, sizes)
    if not lanes.transform:
        return (results,)
    at, q_axes = q_ndim + min(axes), tuple(range(-q_ndim, 0))
    kept = [
        axis if axis != min(axes) else x.ndim
        for axis in range(x.ndim)
        if axis not in axes or axis == min(axes)
    ]
    numbers = da.from_array(numbers.reshape(grouping.shape), tuple(x.chunks[axis] for axis in axes))
    return (
        da.blockwise(
            partial(_look_up, at, tuple(q_ndim + axis for axis in axes)),
            (*q_axes, *range(x.ndim)),
            *(results.rechunk({at: -1}), (*q_axes, *kept), numbers, axes),
            align_arrays=False,
            token="fastops-transform",
            meta=meta,
        ),
    )
