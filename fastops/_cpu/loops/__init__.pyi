"""The interface of the compiled modules `fastops._cpu._{target}_loops`."""

from collections.abc import Callable
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

class Loop:
    dtypes: tuple[np.dtype[Any], ...]
    def run(self, inputs: tuple[NDArray[Any], ...], out: NDArray[Any] | None) -> Any: ...
    def reads(self, operand: int, dtype: np.dtype[Any]) -> bool: ...

class DirectLoops:
    def __init__(self, choose: Callable[..., Loop | None]) -> None: ...
    def run(self, inputs: tuple[Any, ...], out: Any) -> Any: ...

class IntegerLabels:
    range: tuple[int, int]
    def __init__(self, labels: NDArray[Any]) -> None: ...
    def write_codes(self, codes: NDArray[Any]) -> None: ...

class Loops(Protocol):
    IntegerLabels: type[IntegerLabels]
    DirectLoops: type[DirectLoops]
    def count_bins(self, codes: NDArray[Any], bins: int, chunks: int) -> NDArray[Any]: ...
    def list_members(self, numbers: NDArray[Any], sizes: NDArray[Any]) -> NDArray[Any]: ...
    def bound_spans(
        self,
        times: NDArray[Any],
        series: NDArray[Any],
        reaches: NDArray[Any],
        stop: int,
        first: int,
        count: int,
    ) -> NDArray[Any]: ...
    def number_labels(
        self, labels: NDArray[Any], codes: NDArray[Any], seed: int
    ) -> NDArray[Any]: ...
    def arrange(
        self, counts: NDArray[Any], sizes: NDArray[Any], bins: NDArray[Any]
    ) -> tuple[NDArray[Any], NDArray[Any], list[tuple[int, int]], NDArray[Any], int]: ...
    def numpy_loop(
        self,
        ufunc: np.ufunc,
        signature: tuple[np.dtype[Any], ...],
        dtypes: tuple[np.dtype[Any], ...],
        seconds: float,
    ) -> Loop | None: ...
    def find_predicate(
        self, name: str, dtypes: tuple[np.dtype[Any], ...], seconds: float
    ) -> Loop | None: ...
    def integer_loop(
        self, name: str, is_signed: bool, dtypes: tuple[np.dtype[Any], ...], seconds: float
    ) -> Loop | None: ...
    def table_loop(
        self,
        name: str,
        table: NDArray[np.uint32],
        dtypes: tuple[np.dtype[Any], ...],
        seconds: float,
    ) -> Loop: ...
    def match_neighbours(
        self,
        x: NDArray[Any],
        lanes: NDArray[Any],
        neighbours: NDArray[Any],
        amounts: NDArray[Any],
        gradient: NDArray[Any],
    ) -> None: ...
