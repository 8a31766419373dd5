"""Elementwise ops on pandas objects. Labels must match: nothing is aligned behind the caller."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from numpy import ndarray

from fastops._core.op import PYTHON_SCALARS, Elementwise
from fastops._interop.columnar.blocks import Block, Values, as_key
from fastops._interop.columnar.elementwise import map_values, null_like, read_plain
from fastops._interop.labelled import blame, check_fits
from fastops._interop.pandas import columns
from fastops._interop.pandas.labels import check_labels

_ONE_DIMENSIONAL = (pd.Series, pd.Index, pd.api.extensions.ExtensionArray)


def _read(x: Any, name: str, shape: tuple[int, ...]) -> Values:
    """Any operand but a frame."""
    if type(x) in PYTHON_SCALARS or x is pd.NA or x is pd.NaT:
        return Values(x)
    values = columns.read(x, name) if isinstance(x, _ONE_DIMENSIONAL) else read_plain(x, name)
    if values.data.dtype == object and values.data.ndim == 1 and values.mask is None:
        values = columns.read(pd.array(values.data.tolist()), name)  # such as timestamps, or NA
    check_fits(values.data, name, shape)
    return values


def _typed(x: Values, other: Values) -> Values:
    """`NA` and `NaT` take their dtype from the other operand."""
    if x.data is pd.NA:
        return null_like(other)
    if x.data is pd.NaT:
        dtype = other.data.dtype
        return Values(np.array("NaT", dtype if dtype.kind in "mM" else "M8[s]"), zone=other.zone)
    return x


def _map(op: Elementwise, operands: list[Values]) -> Values:
    if len(operands) == 2:
        operands = [_typed(*operands), _typed(*operands[::-1])]
    return map_values(op, operands)


def map_columns(op: Elementwise, inputs: tuple[Any, ...]) -> Any:
    """Operands of which none is a frame. A Series outranks an Index, and that an array."""
    leaders = next(
        found for kind in _ONE_DIMENSIONAL if (found := [x for x in inputs if isinstance(x, kind)])
    )
    first, last = leaders[0], leaders[-1]
    if isinstance(first, pd.Series):
        check_labels(first.index, last.index, "x and y")
    shape = first.shape if len(first) != 1 else last.shape
    result = _map(op, [_read(x, name, shape) for x, name in zip(inputs, op.operands, strict=True)])
    names = [getattr(x, "name", None) for x in leaders]
    name = names[0] if len(set(names)) == 1 else None
    if isinstance(first, pd.Series):
        return pd.Series(columns.as_array(result), first.index.view(), name=name, copy=False)
    return columns.like(first, result, name)


def _homes(blocks: list[Block], width: int) -> ndarray:
    """For each column of a frame, its block and its place in that block."""
    homes = np.empty((2, width), np.intp)
    for number, (positions, _) in enumerate(blocks):
        homes[0, positions], homes[1, positions] = number, np.arange(len(positions))
    return homes


def _pair_frames(x: Any, y: Any) -> Iterator[tuple[ndarray, list[Values]]]:
    """The operands for each set of columns that share a block in both frames."""
    check_labels(x.index, y.index, "the rows of x and y")
    check_labels(x.columns, y.columns, "the columns of x and y")
    others = columns.read_blocks(y)
    numbers, places = _homes(others, y.shape[1])
    for positions, values in columns.read_blocks(x):
        order = np.argsort(numbers[positions], kind="stable")
        for own in np.split(order, np.flatnonzero(np.diff(numbers[positions[order]])) + 1):
            shared = positions[own]
            other = others[numbers[shared[0]]].values.cut((..., as_key(places[shared])))
            yield shared, [values.cut((..., as_key(own))), other]


def _pair(frame: Any, inputs: tuple[Any, ...]) -> Iterator[tuple[ndarray, list[Values]]]:
    """The operands for each block of the only frame. A Series lies along its columns."""
    blocks = columns.read_blocks(frame)
    if len(inputs) == 1:
        yield from ((positions, [values]) for positions, values in blocks)
        return
    side = 1 if inputs[0] is frame else 0
    if isinstance(inputs[side], pd.Series):
        check_labels(frame.columns, inputs[side].index, "the frame's columns and the Series")
    other = _read(inputs[side], "xy"[side], frame.shape)
    varies = getattr(other.data, "shape", ())[-1:] not in ((), (1,))
    for positions, values in blocks:
        part = other.cut((..., as_key(positions))) if varies else other
        yield positions, [values, part] if side else [part, values]


def map_frames(op: Elementwise, inputs: tuple[Any, ...]) -> Any:
    frames = [x for x in inputs if isinstance(x, pd.DataFrame)]
    frame, blocks = frames[0], []
    for positions, operands in _pair_frames(*frames) if frames[1:] else _pair(frame, inputs):
        try:
            blocks.append(Block(positions, _map(op, operands)))
        except (TypeError, ValueError) as error:
            raise blame(columns.describe_column(frame, positions[0]), error) from None
    return columns.as_frame(blocks, frame.index, frame.columns)
