"""The interface of every compiled module, `fastops._cpu._{target}_{key bits}`."""

from typing import Any, Protocol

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

class Kernels(Protocol):
    Selection: type[Selection]
    def fill_triangle(
        self,
        pairs: NDArray[Any],
        trapezoid: tuple[int, ...],
    ) -> None: ...
