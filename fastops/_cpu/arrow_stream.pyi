from typing import Any

from numpy import ndarray

class ArrowStream:
    format: str
    def __init__(self, column: Any) -> None: ...
    def read(self, item_bits: int) -> list[tuple[ndarray, ndarray | None, int, int]]: ...
