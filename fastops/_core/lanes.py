"""Which items of an array reduce to each result, and so what the result's axes are."""

import math
from enum import Enum, auto
from typing import Any, NamedTuple, Protocol

from fastops._core.arguments import Axis, resolve_axes
from fastops._core.dtypes import DType, cast_nodata, native
from fastops._core.footprints import Footprint, Pad


class Role(Enum):
    """What an axis of the input has become in the result."""

    KEPT = auto()  # no lane runs along it
    COLLAPSED = auto()  # reduced, and left with size 1
    GROUPED = auto()  # an entry for each group
    MAPPED = auto()  # lanes run along it, and each entry has the result of one


class Keys(NamedTuple):
    """The labels of groups. Each level is an array or a pandas Index, with an entry for each."""

    levels: tuple[Any, ...]
    names: tuple[Any, ...]
    types: tuple[Any, ...] = (None,)  # `Labels.own_type`


class Grouping(Protocol):
    """Labels that have been factorised."""

    shape: tuple[int, ...]

    @property
    def keys(self) -> Keys: ...

    @property
    def count(self) -> int: ...

    def __hash__(self) -> int: ...


class ResultAxis(NamedTuple):
    source: int
    role: Role
    size: int | None
    grouping: Grouping | None = None


# The axes that lanes run along, and those of the result.
Outline = tuple[tuple[int, ...], tuple[ResultAxis, ...]]


class Axes(NamedTuple):
    """A lane is all the items along some axes."""

    axis: Axis = None
    keepdim: bool = False

    @property
    def may_be_empty(self) -> bool:
        """Whether a lane may have no item, in an array that has some."""
        return False

    def outline(self, shape: tuple[Any, ...]) -> Outline:
        reduced = resolve_axes(self.axis, len(shape))
        return reduced, tuple(
            ResultAxis(axis, *((Role.COLLAPSED, 1) if axis in reduced else (Role.KEPT, size)))
            for axis, size in enumerate(shape)
            if self.keepdim or axis not in reduced
        )


class Transformed(NamedTuple):
    """The lanes of `Axes`, but each item has a result."""

    axis: Axis = None

    @property
    def may_be_empty(self) -> bool:
        return True

    def outline(self, shape: tuple[Any, ...]) -> Outline:
        reduced = resolve_axes(self.axis, len(shape))
        return reduced, tuple(
            ResultAxis(axis, Role.MAPPED if axis in reduced else Role.KEPT, size)
            for axis, size in enumerate(shape)
        )


class Spans(Protocol):
    """Windows along one axis, each with a start and a stop of its own."""

    @property
    def description(self) -> str: ...

    @property
    def size(self) -> int: ...

    def bounds(self, first: int, count: int) -> Any:
        """2 x count, for some of the windows."""

    def between(self, start: int, stop: int) -> "Spans":
        """Those of some rows, as if there were no others."""

    def __hash__(self) -> int: ...


class Windows(NamedTuple):
    """A lane is the items around each position along some axes."""

    axis: tuple[Any, ...]  # one for each of the window's own, in their order
    window: Footprint | Spans
    min_count: int = 1
    pad: Pad = Pad.CUT_SHORT
    constant: Any = None
    within: Grouping | None = None  # then a window counts only its own group's items
    is_cval: bool = False  # the constant is SciPy's, which integers truncate
    region: tuple[tuple[int, int], ...] | None = None  # the first output and the count, or all

    @property
    def footprint(self) -> Footprint:
        """For windows by count."""
        assert isinstance(self.window, Footprint)
        return self.window

    @property
    def is_box(self) -> bool:
        is_full = isinstance(self.window, Footprint) and self.window.flags is None
        return is_full and self.within is None

    @property
    def may_be_empty(self) -> bool:
        if not isinstance(self.window, Footprint) or self.within is not None:
            return True
        return self.pad is Pad.CUT_SHORT and (self.min_count > 1 or not self.window.holds_output)

    def constant_for(self, dtype: DType) -> Any:
        constant = self.constant
        if self.is_cval and dtype.kind in "iu" and isinstance(constant, float):
            constant = math.trunc(constant) if math.isfinite(constant) else constant
        return cast_nodata(constant, native(dtype), "cval" if self.is_cval else "pad")

    def outputs_of(self, shape: tuple[Any, ...]) -> tuple[tuple[int, Any], ...]:
        return self.region or tuple([(0, shape[axis]) for axis in self.axis])

    def reaches_of(self, shape: tuple[Any, ...]) -> list[tuple[int, int]]:
        """For windows by count: the first index that any reads along each axis, and how many."""
        axes = zip(self.outputs_of(shape), *self.footprint[:2], strict=True)
        return [(first + offset, count + length - 1) for (first, count), offset, length in axes]

    def along(self, axes: tuple[Any, ...]) -> "Windows":
        """For an array that has only some of the axes. A full window still has enough values."""
        if axes == self.axis or not isinstance(self.window, Footprint):
            return self
        window = self.window.along(tuple(map(self.axis.index, axes)))
        return self._replace(axis=axes, window=window, min_count=min(self.min_count, window.size))

    def outline(self, shape: tuple[Any, ...]) -> Outline:
        own = tuple(shape[axis] for axis in self.axis)
        needed = self.within.shape if self.within else own
        if not (self.within or isinstance(self.window, Footprint)):
            needed = (self.window.size,)
        if own != needed:
            raise ValueError(f"x has changed its shape to {shape} since its view was made")
        axes = [ResultAxis(axis, Role.KEPT, size) for axis, size in enumerate(shape)]
        for axis, (_, count) in zip(self.axis, self.outputs_of(shape), strict=True):
            axes[axis] = ResultAxis(axis, Role.MAPPED, count)
        return tuple(sorted(self.axis)), tuple(axes)

    def describe(self) -> str:
        window, axis = self.window, self.axis if self.axis[1:] else self.axis[0]
        if isinstance(window, Footprint):
            lasts = tuple(offset + length - 1 for offset, length in zip(*window[:2], strict=True))
            first, last = (ends if ends[1:] else ends[0] for ends in (window.offsets, lasts))
            text = (
                f"windows{f' of {window.size} items' * bool(window.flags)} from {first} to {last}"
            )
        else:
            text = f"spans of {window.description}"
        text += f" along axis {axis!r}" + (
            f" within {self.within.count} groups" if self.within else ""
        )
        pad = self.constant if self.pad is Pad.CONSTANT else self.pad.name.lower()
        return (
            text
            + f", min_count={self.min_count}" * (self.min_count > 1)
            + f", pad={pad!r}" * bool(self.pad)
        )


class Groups(NamedTuple):
    """A lane is the items along some axes that have one label."""

    axis: tuple[Any, ...]  # one for each of the labels' own, in their order
    grouping: Grouping
    transform: bool = False
    windows: Windows | None = None  # then each item brings its whole window into its group's lane

    @property
    def may_be_empty(self) -> bool:
        return True

    def outline(self, shape: tuple[Any, ...]) -> Outline:
        own = tuple(shape[axis] for axis in self.axis)
        if own != self.grouping.shape:
            raise ValueError(f"x has changed its shape to {shape} since it was grouped")
        axes = []
        for axis, size in enumerate(shape):
            if axis not in self.axis or self.transform:
                axes.append(ResultAxis(axis, Role.MAPPED if axis in self.axis else Role.KEPT, size))
            elif axis == min(self.axis):
                axes.append(ResultAxis(axis, Role.GROUPED, self.grouping.count, self.grouping))
        return tuple(sorted(self.axis)), tuple(axes)


Lanes = Axes | Transformed | Groups | Windows


def holds_no_data(lanes: Lanes) -> bool:
    if type(lanes) is Windows:
        return type(lanes.window) is Footprint and lanes.within is None
    return type(lanes) is not Groups


def require_axes(lanes: Lanes, what: str) -> None:
    if isinstance(lanes, Groups | Windows):
        kind = "grouped" if isinstance(lanes, Groups) else "rolling"
        raise NotImplementedError(f"fastops has no {what} for a {kind} view")
