"""Reduces windows. Each block of the result reads its own chunk, and the halo around that."""

import itertools
from functools import partial
from typing import Any

import dask.array as da
import numpy as np

from fastops._core.footprints import Footprint, Pad
from fastops._core.lanes import Windows
from fastops._core.op import Reduction
from fastops._interop.dask.blocks import apply_to_blocks, describe, empty, meta_like, split_outputs


def _coarse_chunks(chunks: tuple[int, ...], least: int) -> list[tuple[int, int]]:
    """The start and stop of each. Chunks shorter than the halo would be read many times over."""
    edges = [0]
    for stop in itertools.accumulate(chunks):
        if stop - edges[-1] >= max(least, 1):
            edges.append(stop)
    edges[max(len(edges) - 1, 1) :] = [sum(chunks)]
    return list(itertools.pairwise(edges))


def _stretches(lanes: Windows, at: int, chunks: tuple[int, ...]) -> list[tuple[int, int, int, int]]:
    """Along one axis, the start and stop of each block's outputs, and of what it reads."""
    window, size = lanes.window, sum(chunks)
    if not isinstance(window, Footprint):

        def with_halo(start: int, stop: int) -> tuple[int, int, int, int]:
            low, high = int(window.bounds(start, 1)[0, 0]), int(window.bounds(stop - 1, 1)[1, 0])
            return start, stop, min(low, start), max(high, stop)

        fine = itertools.starmap(with_halo, _coarse_chunks(chunks, 1))
        halo = max(max(start - low, high - stop) for start, stop, low, high in fine)
        return list(itertools.starmap(with_halo, _coarse_chunks(chunks, halo)))
    before, after = max(-window.offsets[at], 0), max(window.offsets[at] + window.shape[at] - 1, 0)
    # A block at an end then holds all that its reflection needs.
    parts = _coarse_chunks(chunks, max(before, after) + 1)
    if lanes.pad is Pad.WRAP and parts[1:]:
        return [(start, stop, start - before, stop + after) for start, stop in parts]
    return [(start, stop, max(start - before, 0), min(stop + after, size)) for start, stop in parts]


def _read(x: da.Array, axis: int, low: int, high: int) -> da.Array:
    """One chunk along the axis. Indices beyond its ends wrap around."""
    size, before = x.shape[axis], (slice(None),) * axis
    ranges = (low + size, size), (max(low, 0), min(high, size)), (0, high - size)
    pieces = [x[(*before, slice(start, stop))] for start, stop in ranges if start < stop]
    return da.concatenate(pieces, axis).rechunk({axis: -1})


def _reduce_block(op: Reduction, block: Any, *own: np.ndarray) -> Any:
    """`own` has an entry for each axis: the first output, their count, and any spans."""
    firsts, counts, spans = zip(*(one[0] for one in own), strict=True)
    op = op.replace(region=tuple(zip(firsts, counts, strict=True)))
    return apply_to_blocks(op.replace(window=spans[0]) if spans[0] else op, block)


def reduce_windows(op: Reduction, x: da.Array) -> tuple[da.Array, ...]:
    plan, lanes = op.plan(describe(x)), op.lanes
    assert isinstance(lanes, Windows)
    if any(plan.lanes_shape[axis] is None for axis in lanes.axis):
        raise ValueError("windows need the sizes of x's chunks: call compute_chunk_sizes() first")
    if 0 in plan.shape and None not in plan.shape:
        metas = (meta_like(x, len(plan.shape), dtype) for dtype in plan.formula.dtypes)
        return tuple(empty(meta, plan.shape) for meta in metas)
    window, tables, chunks = lanes.window, [], {}
    for at, axis in enumerate(lanes.axis):
        stretches = _stretches(lanes, at, x.chunks[axis]) if x.shape[axis] else []
        table = np.empty((len(stretches) or 1), object)
        table.fill((0, 0, None))
        for row, (start, stop, low, high) in enumerate(stretches):
            spans = None if isinstance(window, Footprint) else window.between(low, high)
            table[row] = start - low, stop - start, spans
        x = da.concatenate([_read(x, axis, low, high) for *_, low, high in stretches] or [x], axis)
        tables += [da.from_array(table, 1), (axis,)]
        chunks[axis] = tuple(count for _, count, _ in table)
    q_axes = {-1 - number: size for number, size in enumerate(op.q.shape)}
    blocks = da.blockwise(
        # No task carries all the times.
        partial(_reduce_block, op if isinstance(window, Footprint) else op.replace(window=None)),
        (*q_axes, *range(x.ndim)),
        *(x, tuple(range(x.ndim)), *tables),
        new_axes=q_axes,
        adjust_chunks=chunks,
        align_arrays=False,
        token=f"fastops-{op.name}",
        meta=meta_like(x, len(plan.shape), plan.formula.result_dtype),
    )
    return split_outputs(plan.formula, blocks)
