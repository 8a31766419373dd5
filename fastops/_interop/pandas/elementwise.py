"""Elementwise ops on pandas objects. Labels must match: nothing is aligned behind the caller."""

import datetime
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from numpy import ndarray

from fastops._core.containers import as_operand
from fastops._core.op import PYTHON_SCALARS, Elementwise
from fastops._dispatch import apply
from fastops._interop.labelled import blame, check_fits
from fastops._interop.pandas import columns
from fastops._interop.pandas.columns import Block, Storage, Values, as_key
from fastops._interop.pandas.labels import check_labels

_ONE_DIMENSIONAL = (pd.Series, pd.Index, pd.api.extensions.ExtensionArray)
# The truth value that decides the result whatever NA stands for, as with pandas' `&` and `|`.
_DECISIVE: dict[np.ufunc, bool] = {np.bitwise_and: False, np.bitwise_or: True}


def _read(x: Any, name: str, shape: tuple[int, ...]) -> Values:
    """Any operand but a frame."""
    if type(x) in PYTHON_SCALARS or x is pd.NA or x is pd.NaT:
        return Values(x)
    if isinstance(x, _ONE_DIMENSIONAL):
        values = columns.read(x, name)
    elif isinstance(x, datetime.datetime):
        values = Values(np.asarray(pd.Timestamp(x).to_datetime64()), zone=x.tzinfo)
    elif isinstance(x, datetime.date):
        values = Values(np.array(x, "M8[D]"))
    elif isinstance(x, datetime.timedelta):
        values = Values(np.asarray(pd.Timedelta(x).to_timedelta64()))
    elif isinstance(x, np.ma.MaskedArray):
        values = Values(as_operand(x.data, name), np.ma.getmaskarray(x), Storage.NULLABLE)
    else:
        values = Values(as_operand(x, name))
        if values.data.dtype == object and values.data.ndim == 1:  # such as timestamps, or NA
            values = columns.read(pd.array(values.data.tolist()), name)
    check_fits(values.data, name, shape)
    return values


def _typed(x: Values, other: Values) -> Values:
    """`NA` and `NaT` take their dtype from the other operand."""
    if x.data is pd.NA:
        return Values(np.zeros((), other.data.dtype), np.True_, Storage.NULLABLE, other.zone)
    if x.data is pd.NaT:
        dtype = other.data.dtype
        return Values(np.array("NaT", dtype if dtype.kind in "mM" else "M8[s]"), zone=other.zone)
    return x


def _map(op: Elementwise, operands: list[Values]) -> Values:
    if len(operands) == 2:
        x, y = operands = [_typed(*operands), _typed(*operands[::-1])]
        if (x.zone is None) != (y.zone is None) and op.ufunc in (np.equal, np.not_equal):
            raise TypeError(
                f"{op.name} cannot compare dates in the time zone {x.zone or y.zone} with values "
                "that have none: use tz_localize"
            )
    storage = max(x.storage for x in operands)
    arrays = tuple(
        x.data if x.mask is None else np.ma.MaskedArray(x.data, x.mask) for x in operands
    )
    (result,) = apply(op, arrays)
    if type(result) is ndarray:
        return Values(result, None, storage)
    data, mask = result.data, result.mask
    if data.dtype == bool and op.ufunc in _DECISIVE:
        for x in operands:
            decides = x.data == _DECISIVE[op.ufunc]
            mask = mask & ~np.asarray(decides if x.mask is None else decides & ~x.mask)
    return Values(data, mask, storage)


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
            raise blame(columns.column_name(frame, positions), error) from None
    return columns.as_frame(blocks, frame.index, frame.columns)
