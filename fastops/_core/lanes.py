"""Which items of an array reduce to each result, and so what the result's axes are."""

from enum import Enum, auto
from typing import Any, NamedTuple, Protocol

from fastops._core.arguments import Axis, resolve_axes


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

    def outline(self, shape: tuple[Any, ...]) -> Outline:
        reduced = resolve_axes(self.axis, len(shape))
        return reduced, tuple(
            ResultAxis(axis, *((Role.COLLAPSED, 1) if axis in reduced else (Role.KEPT, size)))
            for axis, size in enumerate(shape)
            if self.keepdim or axis not in reduced
        )


class Groups(NamedTuple):
    """A lane is the items along some axes that have one label."""

    axis: tuple[Any, ...]  # one for each of the labels' own, in their order
    grouping: Grouping
    transform: bool = False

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


Lanes = Axes | Groups


def require_axes(lanes: Lanes, what: str) -> None:
    if not isinstance(lanes, Axes):
        raise NotImplementedError(f"fastops has no {what} for a grouped view")
