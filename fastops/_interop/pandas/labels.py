"""The axes that a call names, and the labels of its result."""

from typing import Any

import numpy as np
import pandas as pd

from fastops._core.arguments import Axis, resolve_axes
from fastops._core.lanes import Axes, Keys, Role
from fastops._core.op import Reduction
from fastops._interop.columnar.blocks import Block, Values
from fastops._interop.pandas import columns

_AXIS_NAMES = {"index": 0, "rows": 0, "columns": 1}


def numbered_axes(axis: Axis, ndim: int) -> tuple[int, ...]:
    """In the order given."""
    if axis is None:
        return tuple(range(ndim))
    entries = axis if isinstance(axis, tuple) else (axis,)
    for entry in entries:
        if isinstance(entry, str) and _AXIS_NAMES.get(entry, ndim) >= ndim:
            names = "'index' or 'columns'" if ndim == 2 else "'index'"
            raise ValueError(f"axis={entry!r} must be an integer, {names}")
    numbers = tuple(_AXIS_NAMES[e] if isinstance(e, str) else e for e in entries)
    resolve_axes(numbers, ndim)
    return tuple(number % ndim for number in numbers)


def check_labels(first: Any, second: Any, names: str) -> None:
    if not first.equals(second):
        raise ValueError(f"{names} have different labels: pair them with align or reindex first")


def _of_groups(keys: Keys) -> Any:
    if keys.levels[1:]:
        return pd.MultiIndex.from_arrays(list(map(columns.as_index, keys.levels)), names=keys.names)
    return columns.as_index(keys.levels[0], keys.names[0])


def as_levels(index: Any) -> tuple[Any, Any]:
    """The levels and codes that it brings into a MultiIndex."""
    if not isinstance(index, pd.MultiIndex):
        if index.is_monotonic_increasing and index.is_unique:  # so it need not be factorised
            return [index], [np.arange(len(index))]
        index = pd.MultiIndex.from_arrays([index])
    return index.levels, index.codes


def _with_level(index: Any, q: np.ndarray) -> Any:
    """Levels keep the order in which they come, as in pandas: `unstack` follows it."""
    is_level = not isinstance(index, pd.MultiIndex) and index.is_unique and not index.hasnans
    levels, codes = ([index], [np.arange(len(index))]) if is_level else as_levels(index)
    places, distinct = pd.factorize(q)
    codes = [*(own.repeat(len(q)) for own in codes), np.tile(places, len(index))]
    names = [*index.names, None]
    return pd.MultiIndex([*levels, distinct], codes, names=names, verify_integrity=False)


class ResultLabels:
    """`indexes` has one for each dimension of the result.

    Several q lead the result of whole axes. With a view they are the last level of the groups, or
    else of the columns, as in pandas.
    """

    def __init__(self, op: Reduction, axes: list[Any], shape: tuple[int, ...]) -> None:
        if op.q.ndim > 1:
            raise ValueError(f"q of shape {op.q.shape} must be a scalar or 1-D for pandas objects")
        self.q_name = op.q.item() if op.measure.takes_q and not op.q.ndim else None
        self.indexes: list[Any] = []
        self.q_axis: int | None = None  # that several q become a part of
        for axis in op.lanes.outline(shape)[1]:
            if axis.grouping:
                self.q_axis = len(self.indexes) if op.q.ndim else None
                self.indexes.append(_of_groups(axis.grouping.keys))
            elif axis.role is Role.COLLAPSED:  # labelled as by `agg` and `quantile`
                self.indexes.append(pd.Index([op.name if self.q_name is None else self.q_name]))
            else:
                self.indexes.append(axes[axis.source])
        if op.q.ndim:
            self._add_quantiles(op)

    def _add_quantiles(self, op: Reduction) -> None:
        if isinstance(op.lanes, Axes):
            if len(self.indexes) == 2:
                raise ValueError(
                    "the result would have 3 dimensions, and a DataFrame has 2: "
                    "pass a scalar q, or reduce an axis without keepdim"
                )
            self.indexes.insert(0, pd.Index(op.q, copy=True))
            return
        self.q_axis = 1 if self.q_axis is None else self.q_axis
        if self.q_axis == len(self.indexes):
            self.indexes.append(pd.Index(op.q, copy=True))
        else:
            self.indexes[self.q_axis] = _with_level(self.indexes[self.q_axis], op.q)

    def fold(self, values: Values) -> Values:
        """Move the leading axis of several q to its place."""
        if (at := self.q_axis) is None:
            return values

        def move(array: Any) -> Any:
            count, *shape = array.shape
            moved = np.moveaxis(array, 0, min(at + 1, len(shape)))
            shape[at : at + 1] = [count * (shape[at] if at < len(shape) else 1)]
            return moved.reshape(shape)

        mask = None if values.mask is None else move(values.mask)
        return values._replace(data=move(values.data), mask=mask)

    def attach(self, values: Values, name: Any) -> Any:
        values = self.fold(values)
        if not self.indexes:
            return columns.as_scalar(values)
        if len(self.indexes) == 1:
            index = self.indexes[0].view()
            return pd.Series(columns.as_array(values), index, name=name, copy=False)
        return columns.as_frame([Block(np.arange(len(self.indexes[1])), values)], *self.indexes)

    def attach_to_blocks(self, blocks: list[Block]) -> Any:
        folded = []
        for positions, values in blocks:
            if self.q_axis == 1:
                count = len(values.data)
                positions = (positions[:, None] * count + np.arange(count)).ravel()
            folded.append(Block(positions, self.fold(values)))
        return columns.as_frame(folded, *self.indexes)
