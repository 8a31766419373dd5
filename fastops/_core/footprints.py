"""The shapes of windows by count, and what lies beyond the ends of an array."""

import math
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np
from numpy import ndarray

MOST_WINDOW_ITEMS = 2**29  # a window and its neighbours must have 32-bit ranks


class Pad(IntEnum):
    CUT_SHORT = 0
    CONSTANT = 1
    EDGE = 2
    SYMMETRIC = 3
    REFLECT = 4
    WRAP = 5


NAMED_PADS = {pad.name.lower(): pad for pad in Pad if pad > Pad.CONSTANT}


def padded_indices(pad: Pad, indices: ndarray, size: Any) -> Any:
    """The index that each stands for, or -1 for none. `size` broadcasts, and is at least 1."""
    if pad <= Pad.CONSTANT:
        return np.where((indices >= 0) & (indices < size), indices, -1)
    if pad is Pad.EDGE:
        return np.clip(indices, 0, size - 1)
    period = size if pad is Pad.WRAP else np.maximum(2 * size - 2 * (pad is Pad.REFLECT), 1)
    indices = indices % period
    return np.where(indices < size, indices, period - indices - (pad is Pad.SYMMETRIC))


class Footprint(NamedTuple):
    """The items of a box that belong to a window."""

    offsets: tuple[int, ...]  # of the box's first item from the output
    shape: tuple[int, ...]
    flags: bytes | None = None  # in C order, unless the box is full

    @classmethod
    def of(cls, offsets: Any, flags: ndarray) -> "Footprint":
        return cls(tuple(offsets), flags.shape, None if flags.all() else (flags != 0).tobytes())

    @property
    def size(self) -> int:
        return math.prod(self.shape) if self.flags is None else self.flags.count(1)

    @property
    def as_array(self) -> ndarray:
        if self.flags is None:
            return np.broadcast_to(True, self.shape)
        return np.frombuffer(self.flags, bool).reshape(self.shape)

    @property
    def holds_output(self) -> bool:
        place = tuple(-offset for offset in self.offsets)
        is_inside = all(0 <= at < size for at, size in zip(place, self.shape, strict=True))
        return is_inside and (self.flags is None or bool(self.as_array[place]))

    def along(self, axes: tuple[int, ...]) -> "Footprint":
        """Its shadow on some of its axes, in their order."""
        offsets = tuple(self.offsets[axis] for axis in axes)
        if self.flags is None:
            return Footprint(offsets, tuple(self.shape[axis] for axis in axes))
        moved = np.moveaxis(self.as_array, axes, range(len(axes)))
        return Footprint.of(offsets, np.asarray(moved.any(tuple(range(len(axes), moved.ndim)))))

    def clipped(self, sizes: tuple[int, ...]) -> "Footprint":
        """The same windows of an array of these sizes, if they are cut short at its ends."""
        lows, shape = [], []
        for offset, length, size in zip(self.offsets, self.shape, sizes, strict=True):
            low, high = (min(max(end, -size), size) for end in (offset, offset + length - 1))
            lows.append(low)
            shape.append(high - low + 1)
        if self.flags is None or tuple(shape) == self.shape:
            return Footprint(tuple(lows), tuple(shape), self.flags)
        places = np.argwhere(self.as_array) + self.offsets - lows
        flags = np.zeros(shape, bool)
        flags[tuple(places.clip(0, np.subtract(shape, 1)).T)] = True
        return Footprint.of(lows, flags)
