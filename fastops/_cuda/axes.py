"""The axes of device arrays, merged into as few as a kernel has to walk."""

from collections.abc import Iterable

from fastops._cuda.array import DeviceArray

Axes = list[tuple[int, int]]  # sizes and steps


def merge_axes(axes: Iterable[tuple[int, int]]) -> Axes:
    """The fewest axes that visit the same offsets in the same order, innermost first."""
    merged: Axes = []
    for size, step in reversed(list(axes)):
        if merged and step == merged[-1][0] * merged[-1][1]:
            merged[-1] = (merged[-1][0] * size, merged[-1][1])
        elif size != 1:
            merged.append((size, step))
    return merged or [(1, 0)]


def broadcast_axes(x: DeviceArray, shape: tuple[int, ...]) -> Axes:
    steps = [0 if size == 1 else step for size, step in zip(x.shape, x.strides, strict=True)]
    return merge_axes(zip(shape, [0] * (len(shape) - x.ndim) + steps, strict=True))


def split_axes(x: DeviceArray, reduced: tuple[int, ...]) -> tuple[Axes, Axes]:
    """The axes that number the lanes, in C order, and those within a lane, in memory order."""
    axes = list(zip(x.shape, x.strides, strict=True))
    within = sorted((axes[axis] for axis in reduced), key=lambda axis: -abs(axis[1]))
    return merge_axes(a for axis, a in enumerate(axes) if axis not in reduced), merge_axes(within)
