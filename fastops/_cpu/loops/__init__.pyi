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

class Loops(Protocol):
    DirectLoops: type[DirectLoops]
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
