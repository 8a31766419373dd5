"""The interface of every compiled module, `fastops._cpu._{target}_{key bits}`."""

from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

class Weights:
    def __init__(
        self, code: dict[str, Any], array: NDArray[Any], kept_axes: tuple[int, ...], are_keys: bool
    ) -> None: ...

class Selection:
    key_bytes: int
    vector_bytes: int
    def __init__(self, formula: dict[str, Any]) -> None: ...
    def run(
        self,
        x: Any,
        mask: NDArray[Any] | None,
        kept_axes: tuple[int, ...],
        qs: NDArray[Any],
        results: NDArray[Any],
        indices: NDArray[Any] | None,
        is_empty: NDArray[Any] | None,
        weights: Weights | None,
    ) -> bool: ...
    def scatter(
        self,
        x: NDArray[Any],
        mask: Any,
        kept_axes: tuple[int, ...],
        first: int,
        lanes: int,
        arrangement: Any,
        keys: NDArray[Any],
        by_rows: bool,
    ) -> bool: ...
    def run_on_keys(
        self,
        keys: NDArray[Any],
        kept_axes: tuple[int, ...],
        qs: NDArray[Any],
        results: NDArray[Any],
        is_empty: NDArray[Any] | None,
        weights: Weights | None,
    ) -> None: ...
    def slide(
        self,
        x: NDArray[Any],
        mask: Any,
        tiling: Any,
        bounds: NDArray[Any] | None,
        pad: int,
        constant: bytes | None,
        min_count: int,
        qs: NDArray[Any],
        results: NDArray[Any],
        is_outlier: NDArray[Any] | None,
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

class RadixCounter:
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
        totals: NDArray[Any],
    ) -> bool: ...

class Kernels(Protocol):
    RadixCounter: type[RadixCounter]
    Selection: type[Selection]
    Weights: type[Weights]
    def fill_triangle(
        self,
        pairs: NDArray[Any],
        trapezoid: tuple[int, ...],
    ) -> None: ...
