"""The adapter of polars' and pyarrow's columns and frames."""

from typing import Any

import numpy as np
from numpy import ndarray

from fastops._core.arguments import (
    Axis,
    check_where,
    resolve_axes,
    resolve_grouped_axes,
    resolve_window_axes,
)
from fastops._core.containers import (
    Adapter,
    as_host_operand,
    as_labels,
    check_label_shapes,
    check_times,
)
from fastops._core.lanes import Axes, Transformed
from fastops._core.op import Elementwise, Reduction
from fastops._core.views import Labels
from fastops._core.weights import aligned_weights
from fastops._interop.arrow.elementwise import map_columns
from fastops._interop.arrow.library import Library
from fastops._interop.arrow.results import Layout
from fastops._interop.columnar import mixing
from fastops._interop.columnar.blocks import Values
from fastops._interop.columnar.reductions import (
    across_columns,
    reduce_pieces,
    select,
    within_columns,
)


class ArrowAdapter(Adapter):
    def __init__(self, library: Library, kind: str) -> None:
        self.library, self.kind = library, kind

    def _beside(self, x: Any, operand: Any, name: str) -> ndarray:
        """A column beside a frame lies along its rows, and a frame gives the columns of x."""
        library = self.library
        is_frame = isinstance(x, library.frame_types)
        if is_frame and isinstance(operand, library.frame_types):
            if lacking := set(library.names_of(x)) - set(library.names_of(operand)):
                raise ValueError(f"{name} lacks the column {min(lacking)!r} of x")
            operand = operand.select(library.names_of(x))
        array: ndarray = as_host_operand(name, operand)
        return array[:, None] if is_frame and isinstance(operand, library.column_types) else array

    def reduce(
        self, op: Reduction, x: Any, where: Any = None, weights: Any = None
    ) -> tuple[Any, ...]:
        library, shape = self.library, self.library.shape_of(x)
        if where is not None:
            where = self._beside(x, where, "where")
            check_where(where, np.broadcast_to(False, shape))
        if weights is not None:
            weights = aligned_weights(self._beside(x, weights, "weights"), op.lanes, shape)
            weights = np.broadcast_to(weights, shape)
        if isinstance(op.lanes, Axes | Transformed):
            op = op.replace(axis=resolve_axes(op.lanes.axis, len(shape)))
        layout, axes = Layout(library, op, x), op.lanes.axis
        if len(shape) == 1:
            outputs = reduce_pieces(op, library.read_pieces(x, "x"), where, weights)
        elif not shape[1]:
            outputs = select(op, Values(np.empty(shape)), marks_empty=True)
        elif 1 in axes:  # type: ignore[operator]
            outputs = across_columns(op, library.read_frame(x), where, weights)
        else:
            each = within_columns(op, library.read_frame(x), where, weights)
            return tuple(map(layout.attach_to_blocks, each))
        return tuple(map(layout.attach, outputs))

    def map(self, op: Elementwise, inputs: tuple[Any, ...]) -> Any:
        return map_columns(self.library, op, inputs)

    def _read(self, x: Any, name: str) -> Values:
        if isinstance(x, self.library.column_types):
            return self.library.read(x, name)
        frame = self.library.read_frame(x)
        if not (blocks := [block.joined() for block in frame.blocks]):
            return Values(np.empty(frame.shape))
        return mixing.join(blocks, mixing.row_dtype(blocks, True, frame.describe))

    def to_numpy(self, x: Any, name: str) -> ndarray:
        data, mask, _, zone = self._read(x, name)
        if mask is not None and mask.any():
            raise TypeError(f"{name} holds nulls, which an array would lose: use fill_null first")
        if zone is not None:
            raise TypeError(f"{name} has the time zone {zone}, which an array would lose")
        return np.asarray(data)

    def as_where(self, where: Any) -> ndarray:
        """A null counts as false."""
        data, mask, _, _ = self._read(where, "where")
        return np.asarray(data if mask is None or data.dtype != bool else data > mask)

    def as_weights(self, weights: Any) -> ndarray:
        data, mask, _, _ = self._read(weights, "weights")
        if mask is not None and mask.any():
            raise ValueError("weights must be finite and not negative, but one is null")
        return np.asarray(data)

    def as_labels(self, by: Any) -> Labels:
        if isinstance(by, self.library.frame_types):
            raise TypeError("by is a frame: pass a tuple of its columns")
        return self.library.read_labels(by, self.library.names_of(by)[0])

    def _find_labels(self, x: Any, key: Any, argument: str) -> Labels:
        if isinstance(key, str):
            return self.library.read_labels(self.library.column_named(x, key, argument), key)
        return as_labels(key, argument)

    def group(self, x: Any, by: Any, axis: Axis) -> tuple[Any, tuple[Any, ...], list[Labels]]:
        """Columns that serve as keys leave the values."""
        shape = self.library.shape_of(x)
        known = self.library.names_of(x) if shape[1:] else []
        is_names = type(by) is list and by and all(type(k) is str and k in known for k in by)
        if is_names and len(by) == shape[0]:
            raise ValueError(
                f"by={by!r} could be labels or names: pass an array, or a tuple of names"
            )
        given = list(by) if is_names or isinstance(by, tuple) else [by]
        labels = [self._find_labels(x, key, "by") for key in given]
        ndim = labels[0].values.ndim
        axes = resolve_grouped_axes(0 if axis is None and ndim == 1 else axis, len(shape), ndim)
        if names := [key for key in given if isinstance(key, str)]:
            if axes != (0,):
                raise ValueError(f"by={names[0]!r} labels the rows, but axis={axis!r}")
            x = self.library.without(x, names)
        check_label_shapes(labels, [shape[own] for own in axes], axes)
        return x, axes, labels

    def find_window_axes(
        self, x: Any, axis: Axis, count: int | None
    ) -> tuple[Any, tuple[Any, ...]]:
        axis = 0 if axis is None and count == 1 else axis
        return x, resolve_window_axes(axis, len(self.library.shape_of(x)), count)

    def find_times(self, x: Any, axis: Axis, times: Any) -> tuple[Any, tuple[Any, ...], Labels]:
        """A column that serves as the times leaves the values."""
        if times is None:
            return super().find_times(x, axis, times)
        _, axes = self.find_window_axes(x, axis, 1)
        labels = check_times(
            self._find_labels(x, times, "times"), self.library.shape_of(x)[axes[0]]
        )
        if labels.restore is not None and labels.own_type is not None:
            raise TypeError(f"times must be dates or numbers, not of type {labels.own_type}")
        return self.library.without(x, [times]) if isinstance(times, str) else x, axes, labels

    def accepts_out(self, out: Any) -> bool:
        raise TypeError(f"the result is a {self.kind}, which is immutable: leave out= away")
