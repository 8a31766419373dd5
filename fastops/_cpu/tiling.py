"""Chooses how the window kernels go through an array: the algorithm, the axes and the tiles."""

import math
from dataclasses import dataclass
from enum import IntEnum
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy import ndarray

from fastops._core.footprints import MOST_WINDOW_ITEMS, Footprint

_CORE_WINDOWS = range(15, 1 << 14)  # that kernels/windows/shared_cores.pxi takes
_MOST_SORTED = 4096  # items of a window: a bundle of more would leave L2
_MOST_SPARE_KEYS = 180_000  # of a tile beyond a few windows. Ranking them takes 5 MB


class Strategy(IntEnum):
    SORTED_WINDOWS = 0
    SHARED_CORES = 1
    RANKED_WINDOWS = 2


@dataclass
class Limits:
    """Tests change these."""

    tile_bytes: int = 64 * 1024
    ranked_keys: int = 1024  # sorting fewer at a time is no faster for each
    long_line: int = 96  # outputs, from which a line pays for its own calls
    piece_windows: int = 1 << 19  # whose bounds are held at a time
    strategy: Strategy | None = None  # wherever it can serve


limits = Limits()


class Work(NamedTuple):
    key_bytes: int
    vector_bytes: int
    q_count: int
    deviates: bool


class Reach(NamedTuple):
    """One axis of the grid. All the axes that windows do not run along make one."""

    size: int  # in x
    first: int  # the index in x of the first output
    count: int  # type: ignore[assignment]  # of outputs
    offset: int = 0  # of a window's box from its output
    length: int = 1  # of that box
    tile: int = 1  # outputs


class Tiling(NamedTuple):
    strategy: Strategy
    order: tuple[int, ...] | None  # of the axes of x, unless it is their own
    row_axes: tuple[int, ...]  # those of them that are not in the grid's last
    reaches: ndarray
    runs: ndarray  # of the footprint along the last axis: a row has the first index, and the length
    is_bounded: bool  # windows have a start and a stop within x, so tiles need no padding
    seconds: float


class _Axis(NamedTuple):
    reach: Reach
    own: tuple[int, ...]  # the axes of x
    stride: float
    in_window: int | None


def _nanoseconds(strategy: Strategy, window: Footprint, runs: int, work: Work) -> float:
    """For an output, on one thread. Fitted to an AMD Zen 5."""
    size, slots = window.size, work.vector_bytes / work.key_bytes
    if work.vector_bytes < 32 or (work.key_bytes == 8 and work.vector_bytes < 64):
        slots /= 2  # there is no instruction for the lesser of two keys
    depth = math.log2(size + 1)
    if strategy is Strategy.SORTED_WINDOWS:
        steps = size * (0.075 * depth**2 + 0.1 + 2 * work.deviates)
        return steps / slots + work.q_count if size <= _MOST_SORTED else math.inf
    if strategy is Strategy.RANKED_WINDOWS:
        moves = min(10 + 3 * runs, 26 + runs / (2 if window.flags is None else 0.6))
        return 5 + work.q_count * (moves + work.deviates * (30 + runs / 2))
    is_line = len(window.shape) == 1 and window.flags is None and size in _CORE_WINDOWS
    if work.deviates or not is_line:
        return math.inf
    return work.q_count * (1 + (19 + 0.2 * depth**2) / slots)


def _choose_strategy(window: Footprint, work: Work) -> tuple[Strategy, float]:
    runs = -(-window.size // max(window.shape))
    costs = {strategy: _nanoseconds(strategy, window, runs, work) for strategy in Strategy}
    best = min(costs, key=costs.__getitem__)
    if limits.strategy is not None and costs[limits.strategy] < math.inf:
        best = limits.strategy
    return best, costs[best]


def _in_order(axes: list[_Axis], strategy: Strategy) -> list[_Axis]:
    """The last is the one that lines of outputs run along."""
    if strategy is Strategy.RANKED_WINDOWS:
        kept, *others = axes
        return [kept, *sorted(others, key=lambda axis: (axis.reach.length, -axis.stride))]
    last = min(axes, key=lambda axis: (-min(axis.reach.count, limits.long_line), axis.stride))
    return [*sorted((axis for axis in axes if axis is not last), key=lambda a: -a.stride), last]


def _halve_until(most_keys: int, axes: list[_Axis], cache_line: int) -> list[int]:
    """Tiles as large as fit. Each time, cut the axis along which that adds the least overhead."""
    closest = min(axes, key=lambda axis: axis.stride)
    tiles = [axis.reach.count for axis in axes]
    halos = [axis.reach.length - 1 for axis in axes]
    overheads = [
        halo + 0.1 + (axis is axes[-1]) * limits.long_line + (axis is closest) * cache_line
        for axis, halo in zip(axes, halos, strict=True)
    ]
    while math.prod(map(sum, zip(tiles, halos, strict=True))) > most_keys and max(tiles) > 1:
        at = min((overheads[at] / tile, at) for at, tile in enumerate(tiles) if tile > 1)[1]
        tiles[at] = (tiles[at] + 1) // 2
    return tiles


def _even_out(count: int, most: int, unit: int) -> int:
    """The length of the fewest parts that are no longer than `most`, in whole units if any fit."""
    parts = -(-count // max(most // unit * unit, most % unit * (most < unit), 1))
    length = -(-count // parts)
    return min(-(-length // unit) * unit, count) if most >= unit else length


def _core_tiles(axes: list[_Axis], work: Work) -> list[int]:
    """A stretch should be long beside its halo, and there should be enough to fill the slots."""
    is_across = axes[0].in_window is not None
    along, lanes = (axis.reach for axis in axes[:: 1 if is_across else -1])
    slots, rows = work.vector_bytes // work.key_bytes, limits.tile_bytes // work.vector_bytes
    block = 1 << max((2 * (along.length + 1) // 3).bit_length() - 1, 4)
    longest = max(rows // 2, min(4 * block, 8 * rows))
    if is_across:
        stretch = _even_out(along.count, longest, min(block, longest))
        bundles = max(4 * rows // (stretch + along.length), 1)
        return [stretch, _even_out(lanes.count, bundles * slots, slots)]
    enough = max(along.count * lanes.count // slots // (1 + (along.count > 2 * slots * block)), 16)
    return [1, _even_out(along.count, min(longest, -(-enough // 16) * 16 + 16), 16)]


def _tiles(axes: list[_Axis], strategy: Strategy, work: Work) -> list[int]:
    if strategy is Strategy.SHARED_CORES:
        return _core_tiles(axes, work)
    box, dims = math.prod(axis.reach.length for axis in axes), min(len(axes) - 1, 3)
    # A larger tile spreads its halo over more outputs, but is slower to rank and to search.
    most = min(box * (6, 14, 27)[dims - 1], box * 2**dims + _MOST_SPARE_KEYS)
    if strategy is Strategy.SORTED_WINDOWS:
        most = max(most, limits.tile_bytes // work.key_bytes)
        return _halve_until(most, axes, 64 // work.key_bytes)
    own = _halve_until(max(most, limits.ranked_keys), axes[1:], 0)
    # Lanes are ranked one by one, but those that share cache lines load together.
    lanes = limits.tile_bytes * 4 // work.key_bytes // max(most, limits.ranked_keys)
    is_closest = axes[0].stride < min(axis.stride for axis in axes[1:])
    return [max(min(lanes if is_closest else 1, axes[0].reach.count), 1), *own]


def _runs(window: Footprint, axes: list[_Axis]) -> ndarray:
    shape = [axis.reach.length for axis in axes]
    if window.flags is None:
        corners = np.indices((*shape[:-1], 1)).reshape(len(shape), -1).T
        return np.column_stack([corners, np.full(len(corners), shape[-1])])
    order = [axis.in_window for axis in axes if axis.in_window is not None]
    flags = window.as_array.transpose(order).reshape(shape)
    edges = np.argwhere(np.diff(flags, prepend=False, append=False))
    return np.column_stack([edges[::2], edges[1::2, -1] - edges[::2, -1]])


@lru_cache(maxsize=256)
def choose_tiling(
    shape: tuple[int, ...],
    strides: tuple[int, ...],
    window_axes: tuple[int, ...],
    window: Footprint | int,
    region: tuple[tuple[int, int], ...],
    is_cut_short: bool,
    work: Work,
) -> Tiling:
    """`window` is a number for windows with bounds of their own: about the longest of them."""
    has_bounds = isinstance(window, int)
    if isinstance(window, int):
        window = Footprint((0,), (window,))
        strategy = Strategy.RANKED_WINDOWS
        cost = _nanoseconds(strategy, window, 2, work)
    else:
        window = window.clipped(tuple(shape[a] for a in window_axes)) if is_cut_short else window
        strategy, cost = _choose_strategy(window, work)
    if math.prod(window.shape) > MOST_WINDOW_ITEMS:
        raise ValueError(f"a window of shape {window.shape} has more than 2**29 items")

    def stride(axis: int) -> float:
        return (shape[axis] > 1 and abs(strides[axis])) or math.inf

    kept = sorted(set(range(len(shape))) - set(window_axes), key=stride, reverse=True)
    lanes = math.prod(shape[axis] for axis in kept)
    axes = [
        _Axis(Reach(lanes, 0, lanes), tuple(kept), stride(kept[-1]) if kept else math.inf, None)
    ]
    for at, axis in enumerate(window_axes):
        reach = Reach(shape[axis], *region[at], window.offsets[at], window.shape[at])
        axes.append(_Axis(reach, (axis,), stride(axis), at))
    axes = _in_order(axes, strategy)
    tiles = _tiles(axes, strategy, work)
    order = tuple(axis for one in axes for axis in one.own)
    is_line = len(axes) == 2 and window.flags is None and strategy is Strategy.RANKED_WINDOWS
    return Tiling(
        strategy,
        None if order == tuple(range(len(order))) else order,
        tuple(range(len(order) - len(axes[-1].own))),
        np.array([a.reach._replace(tile=t) for a, t in zip(axes, tiles, strict=True)], np.int64),
        np.ascontiguousarray(_runs(window, axes), np.int64),
        has_bounds or (is_line and is_cut_short),
        1e-9 * cost * math.prod(axis.reach.count for axis in axes),
    )
