"""Elementwise ops on polars' and pyarrow's objects. A column beside a frame lies along its rows."""

from typing import Any

import numpy as np

from fastops._core.op import Elementwise
from fastops._interop.arrow.library import Library
from fastops._interop.columnar.blocks import Values
from fastops._interop.columnar.elementwise import map_values, null_like, read_plain
from fastops._interop.labelled import blame, check_fits


def _read(library: Library, column: Any, name: str) -> Values:
    return library.read_text(column) or library.read(column, name)


def _map(op: Elementwise, operands: list[Values | None]) -> Values:
    """None is a null of the other operand's type."""
    typed = next(x for x in operands if x is not None)
    return map_values(op, [null_like(typed) if x is None else x for x in operands])


def _read_beside(library: Library, x: Any, name: str, shape: tuple[int, ...]) -> Values | None:
    """Any operand but a frame."""
    if x is None:
        return None
    if not isinstance(x, library.column_types):
        values = read_plain(x, name)
    else:
        values = _read(library, x, name)
        values = values.cut((..., None)) if shape[1:] else values
    check_fits(values.data, name, shape)
    return values


def _in_column(values: Values | None, at: int) -> Values | None:
    if values is None or not np.ndim(values.data):
        return values
    return values.cut((..., min(at, values.data.shape[-1] - 1)))


def _map_frames(library: Library, op: Elementwise, inputs: tuple[Any, ...], frame: Any) -> Any:
    names, results = library.names_of(frame), []
    are_frames = [isinstance(x, library.frame_types) for x in inputs]
    last = inputs[-1]
    if all(are_frames) and (last.shape != frame.shape or library.names_of(last) != names):
        raise ValueError("x and y must have the same columns, in one order, and as many rows")
    sources: list[Any] = [
        library.columns_of(x) if is_frame else _read_beside(library, x, name, frame.shape)
        for x, name, is_frame in zip(inputs, op.operands, are_frames, strict=True)
    ]
    for at, name in enumerate(names):
        operands = [
            _read(library, source[at], f"column {name!r}") if is_frame else _in_column(source, at)
            for source, is_frame in zip(sources, are_frames, strict=True)
        ]
        try:
            results.append(library.new_column(_map(op, operands), name, frame))
        except (TypeError, ValueError) as error:
            raise blame(f"column {name!r}", error) from None
    return library.new_frame(names, results, frame)


def map_columns(library: Library, op: Elementwise, inputs: tuple[Any, ...]) -> Any:
    if frames := [x for x in inputs if isinstance(x, library.frame_types)]:
        return _map_frames(library, op, inputs, frames[0])
    first, *others = (x for x in inputs if isinstance(x, library.column_types))
    shape = (len(others[0] if others and len(first) == 1 else first),)
    operands = zip(inputs, op.operands, strict=True)
    result = _map(op, [_read_beside(library, x, name, shape) for x, name in operands])
    return library.new_column(result, library.names_of(first)[0], first)
