"""The interface of every compiled module, `fastops._cpu._{target}_{key bits}`."""

from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

class Selection:
    def __init__(self, recipe: dict[str, Any]) -> None: ...
    def run(
        self,
        x: NDArray[Any],
        mask: NDArray[Any] | None,
        kept_axes: tuple[int, ...],
        qs: NDArray[Any],
        results: NDArray[Any],
        indices: NDArray[Any] | None,
        is_empty: NDArray[Any] | None,
    ) -> bool: ...
    def values(
        self,
        kept_axes: tuple[int, ...],
        shape: tuple[int, ...],
        dtype: np.dtype[Any],
        x: NDArray[Any],
        qs: NDArray[Any],
    ) -> Any: ...

class Digits:
    def __init__(
        self, selection: Selection, lanes: int, middle_keys: NDArray[Any] | None
    ) -> None: ...
    def locate(self, counts: NDArray[Any], qs: NDArray[Any], ranks: NDArray[Any]) -> None: ...
    def finish(
        self, counts: NDArray[Any], qs: NDArray[Any], keys: NDArray[Any], results: NDArray[Any]
    ) -> None: ...
    def count(
        self,
        x: NDArray[Any],
        mask: NDArray[Any] | None,
        kept_axes: tuple[int, ...],
        lows: NDArray[Any],
        span_bits: int,
        shift: int,
        tallies: NDArray[Any],
        census: NDArray[Any],
    ) -> bool: ...

class Kernels(Protocol):
    Digits: type[Digits]
    Selection: type[Selection]
    def fill_triangle(
        self,
        pairs: NDArray[Any],
        trapezoid: tuple[int, ...],
    ) -> None: ...
