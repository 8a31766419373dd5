"""What differs between the libraries that hold Arrow's columns, and what is built on just that."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy import ndarray

from fastops._core.views import Labels
from fastops._interop.columnar.arrow_memory import read_arrow
from fastops._interop.columnar.blocks import Chunked, Frame, Values, join_pieces


class Library(ABC):
    column_types: tuple[type, ...]
    frame_types: tuple[type, ...]

    @abstractmethod
    def names_of(self, x: Any) -> list[str]:
        """Of a frame's columns, or of the one that x is."""

    @abstractmethod
    def columns_of(self, frame: Any) -> list[Any]: ...

    @abstractmethod
    def type_of(self, column: Any) -> Any: ...

    @abstractmethod
    def as_stream(self, column: Any) -> Any:
        """With `__arrow_c_stream__`, and in chunks that are not too short."""

    @abstractmethod
    def conversion_for(self, column: Any) -> str:
        """What to do with a column that holds neither numbers nor times."""

    @abstractmethod
    def read_text(self, column: Any) -> Values | None:
        """As objects. None if it holds something else."""

    @abstractmethod
    def rank(self, column: Any) -> tuple[Any, Any] | None:
        """Columns: the place of each label among the distinct ones, and those in order."""

    @abstractmethod
    def new_column(self, values: Values, name: str, like: Any) -> Any:
        """For 1-D values that it may keep. `like` is the input."""

    @abstractmethod
    def new_key_column(self, keys: ndarray, name: str, own_type: Any) -> Any:
        """`own_type` is that of the labels, which may be None or another library's."""

    @abstractmethod
    def new_frame(self, names: Sequence[str], columns: Sequence[Any], like: Any) -> Any: ...

    @abstractmethod
    def new_scalar(self, values: Values) -> Any:
        """For 1-D values of one item."""

    def read_pieces(self, column: Any, name: str) -> list[Values]:
        if (pieces := read_arrow(self.as_stream(column))) is None:
            raise TypeError(f"{name} of type {self.type_of(column)} {self.conversion_for(column)}")
        return pieces

    def read(self, column: Any, name: str) -> Values:
        return join_pieces(self.read_pieces(column, name))

    def read_frame(self, frame: Any) -> Frame:
        names, columns = self.names_of(frame), self.columns_of(frame)
        positions = np.arange(len(names))[:, None]
        blocks = [
            Chunked(own, self.read_pieces(column, f"column {name!r}"))
            for own, name, column in zip(positions, names, columns, strict=True)
        ]
        return Frame(
            blocks,
            frame.shape,
            lambda at: f"column {names[at]!r} of type {self.type_of(columns[at])}",
        )

    def read_labels(self, column: Any, name: str | None) -> Labels:
        """The library's own hashing numbers the labels that are no numbers already."""
        own = {"name": name or None, "own_type": self.type_of(column)}
        if pieces := read_arrow(self.as_stream(column)):
            return Labels(*join_pieces(pieces)[:2], **own)
        if (ranked := self.rank(column)) is None:
            raise TypeError(f"by has labels that cannot be ordered, of type {own['own_type']}")
        ascending = np.asarray(ranked[1])
        ascending = ascending.astype(object) if ascending.dtype.kind in "SU" else ascending
        return Labels(
            *self.read(ranked[0], "by")[:2], restore=lambda at: ascending[at.astype(np.intp)], **own
        )

    def shape_of(self, x: Any) -> tuple[int, ...]:
        return x.shape if isinstance(x, self.frame_types) else (len(x),)

    def column_named(self, x: Any, key: str, argument: str) -> Any:
        names = self.names_of(x) if isinstance(x, self.frame_types) else []
        if names.count(key) != 1:
            problem = (
                "is ambiguous: it names several columns" if key in names else "names no column"
            )
            raise ValueError(f"{argument}={key!r} {problem}")
        return x[key]

    def without(self, frame: Any, names: Sequence[str]) -> Any:
        return frame.drop(list(dict.fromkeys(names))) if names else frame
