"""Where a tensor lives, and the back end that computes there."""

import re
from dataclasses import dataclass
from typing import Any

from fastops._core.arguments import as_integer
from fastops._core.backend import Backend
from fastops._cpu.backend import CPU
from fastops._cuda import open_backend


@dataclass(frozen=True)
class CPUPlace:
    """Main memory.

    Examples
    --------
    >>> fastops.to_tensor([1, 2]).place
    CPUPlace()
    """


@dataclass(frozen=True)
class CUDAPlace:
    """The memory of one NVIDIA GPU. It needs the ``cuda`` extra.

    Parameters
    ----------
    index : int, default 0
        The number of the device.

    Examples
    --------
    >>> fastops.CUDAPlace(1)
    CUDAPlace(index=1)
    """

    index: int = 0

    def __post_init__(self) -> None:
        if as_integer(self.index, "index") < 0:
            raise ValueError(f"index={self.index} must not be negative")


Place = CPUPlace | CUDAPlace
HOST = CPUPlace()


def as_place(place: Any, name: str) -> Place:
    if isinstance(place, (CPUPlace, CUDAPlace)):
        return place
    if place is None or str(place) == "cpu":
        return HOST
    if match := re.fullmatch(r"(?:cuda|gpu)(?::([0-9]+))?", str(place)):
        return CUDAPlace(int(match[1] or 0))
    raise ValueError(
        f"{name}={place!r} must be CPUPlace(), CUDAPlace(i), 'cpu', 'cuda' or 'cuda:i'"
    )


def backend_at(place: Place) -> Backend:
    if isinstance(place, CPUPlace):
        return CPU
    return open_backend(int(place.index))
