"""An order statistic of groups.

A column here is one choice of index along the axes that are not grouped. For a batch of columns:

1. Scatter their keys into a buffer, where each group's lie together, padded to its size class.
2. Select from each size class as from any array, with one lane for each group and column.
3. Put the results in the order of the groups, or give each item that of its group.
"""

import itertools
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
from numpy import ndarray

from fastops._core.dtypes import BOOL, FLOAT64, DType
from fastops._core.lanes import Groups
from fastops._core.measures import Quantiles
from fastops._core.methods import Method
from fastops._core.statistic import Formula, Mask, Plan, Selected
from fastops._cpu.grouping import Grouping
from fastops._cpu.selection import memory_order, prepare, read_weights

_CACHE_LINE = 64
_SPREAD_ITEMS = 1 << 16  # that get their groups' results at a time


@dataclass
class Limits:
    """Tests lower these."""

    scratch_bytes: int = 10_000_000  # or a twelfth of the input, or one column
    cached_bytes: int = 8_000_000  # a batch that is larger gains nothing,
    row_bytes: int = 512  # unless its rows would be too short for memory to stream
    groups_at_once: int = 1 << 16
    row_columns: int = 16  # from so many, the keys of one position move as a row


limits = Limits()


def _batch_size(x: ndarray, columns: int, column_bytes: int, key_bytes: int) -> int:
    most = max(limits.scratch_bytes, x.nbytes // 12) // column_bytes
    size = min(most, max(limits.cached_bytes // column_bytes, limits.row_bytes // key_bytes))
    line = _CACHE_LINE // key_bytes
    return min(max(size if size < line else size // line * line, 1), columns)


def _new_buffer(places: int, columns: int, key_bytes: int, by_rows: bool) -> ndarray:
    """Its rows are an odd number of cache lines, so that a column uses every set of the cache."""
    rows, length = (places, columns) if by_rows else (columns, places)
    pitch = (-(-length * key_bytes // _CACHE_LINE) | (length * key_bytes > 256)) * _CACHE_LINE
    memory = np.empty(rows * pitch + _CACHE_LINE, np.uint8)
    start = -memory.ctypes.data % _CACHE_LINE
    return memory[start : start + rows * pitch].view(f"i{key_bytes}").reshape(rows, -1)


def _without_single_column(matrix: ndarray) -> ndarray:
    """NumPy indexes one dimension several times faster."""
    return matrix[:, 0] if matrix.shape[1] == 1 else matrix


def _classes(grouping: Grouping, *buffers: ndarray) -> Iterator[tuple[Any, list[ndarray]]]:
    """Some groups of one class at a time, and their keys as groups x positions x columns."""
    arrangement, listed, start = grouping.arrangement, 0, 0
    for members, size in arrangement.classes:
        for done in range(0, members, limits.groups_at_once):
            count = min(limits.groups_at_once, members - done)
            listing = arrangement.groups[listed : listed + count].astype(np.intp)
            groups = listing if len(listing) else slice(listed, listed + count)
            yield (
                groups,
                [own[start : start + count * size].reshape(count, size, -1) for own in buffers],
            )
            listed, start = listed + count, start + count * size


@lru_cache(maxsize=32)
def _plain_formula(dtype: DType) -> Formula:
    return Formula(Quantiles(), Method(), dtype, FLOAT64, False, None)


def _for_weights(dtype: DType) -> Any:
    """A kernel that only scatters."""
    return prepare(_plain_formula(dtype), False, 0)


class _Reducer:
    """For x with the kept axes first. Outputs have the shape (q, groups or items, columns)."""

    def __init__(
        self, plan: Plan, lanes: Groups, x: ndarray, mask: Mask | None, q: ndarray, weights: Any
    ):
        assert isinstance(lanes.grouping, Grouping)
        self.plan, self.grouping, self.transform = plan, lanes.grouping, lanes.transform
        self.x, self.mask, self.q, self.weights = x, mask, q, weights

    def fill(self, attempt: int, values: ndarray, is_empty: ndarray | None) -> bool:
        """False if the guessed hole was in use."""
        grouping, arrangement, mask = self.grouping, self.grouping.arrangement, self.mask
        is_padded = len(arrangement.padding) > 0
        keeps = mask is not None and mask.keeps
        weights, weighs = self.weights, self.weights is not None
        kernel = prepare(self.plan.formula, is_padded or weighs or mask is not None, attempt, keeps)
        weigher = _for_weights(weights.dtype) if weighs else None
        weight_bytes = weigher.key_bytes if weigher else 0
        key_bytes, columns = kernel.key_bytes, values.shape[2]
        results_bytes = len(values) * grouping.count * 8 * (1 + self.transform)
        batch = _batch_size(
            self.x,
            columns,
            arrangement.places * (key_bytes + weight_bytes) + results_bytes,
            key_bytes,
        )
        by_rows = batch >= limits.row_columns
        buffer = _new_buffer(arrangement.places, batch, key_bytes, by_rows)
        places = buffer if by_rows else buffer.T
        weight_buffer = (
            _new_buffer(arrangement.places, batch, weight_bytes, by_rows) if weighs else buffer
        )
        weight_places = weight_buffer if by_rows else weight_buffer.T
        source = self.x, mask and mask.flags, tuple(range(len(self.plan.kept_axes)))
        for first in range(0, columns, batch):
            count = min(batch, columns - first)
            if not kernel.scatter(*source, first, count, arrangement, buffer, by_rows):
                return False
            if weigher:
                weigher.scatter(
                    weights, None, source[2], first, count, arrangement, weight_buffer, by_rows
                )
            if not first:  # now that the threads have brought the buffer's pages in
                _without_single_column(places)[arrangement.padding] = np.iinfo(places.dtype).max
            parts = [
                out[..., first : first + count] for out in (values, is_empty) if out is not None
            ]
            tables = self._new_tables(parts) if self.transform else parts
            for groups, keys in _classes(grouping, places[:, :count], weight_places[:, :count]):
                for table, found in zip(
                    tables, self._select(kernel, keys, by_rows, tables), strict=True
                ):
                    for row, own in zip(table, found, strict=True):
                        _without_single_column(row)[groups] = _without_single_column(own)
            if self.transform:
                self._spread(tables, parts)
        return True

    def _select(self, kernel: Any, both: list[ndarray], by_rows: bool, like: list[ndarray]) -> Any:
        """The lanes are numbered in the order of the buffer. `both` is keys, and their weights."""
        (keys, weights), kept = both, (0, 2) if by_rows else (2, 0)
        reader = (
            None if self.weights is None else read_weights(self.weights.dtype, weights, kept, True)
        )
        sizes = (keys.shape[0], keys.shape[2])[:: 1 if by_rows else -1]
        found = [np.empty((len(table), *sizes), table.dtype) for table in like]
        is_empty = found[1] if found[1:] else None
        kernel.run_on_keys(keys, kept, self.q, found[0], is_empty, reader)
        return found if by_rows else [array.transpose(0, 2, 1) for array in found]

    def _new_tables(self, parts: list[ndarray]) -> list[ndarray]:
        """With one more group, of no value, for the items that are in none."""
        rows = self.grouping.count + 1
        tables = [np.empty((len(part), rows, part.shape[2]), part.dtype) for part in parts]
        for table, value in zip(tables, (self.plan.formula.blank, True), strict=False):
            table[:, -1] = value
        return tables

    def _spread(self, tables: list[ndarray], parts: list[ndarray]) -> None:
        step = max(_SPREAD_ITEMS // parts[0][:, 0].size, 1)
        for start in range(0, self.grouping.codes.size, step):
            items = slice(start, start + step)
            groups = self.grouping.group_numbers(items)
            for table, part in zip(tables, parts, strict=True):
                part[:, items] = table.take(groups, 1)


def select_groups(
    plan: Plan,
    x: ndarray,
    mask: Mask | None,
    q: ndarray,
    marks_empty: bool,
    empty: Callable[..., ndarray],
    weights: ndarray | None = None,
) -> Selected:
    """For x and a result that are not empty. Outputs follow the memory order of x."""
    lanes = plan.lanes
    assert isinstance(lanes, Groups)
    kept = memory_order(x, plan.kept_axes)
    own = lanes.axis if lanes.transform else (min(lanes.axis),)
    sizes = {axis.source: axis.size for axis in plan.result_axes}
    is_last = min(abs(x.strides[axis]) for axis in lanes.axis) < min(
        (abs(x.strides[axis]) for axis in kept if x.shape[axis] > 1), default=0
    )
    stored = (*kept, *own) if is_last else (*own, *kept)
    back = [1 + stored.index(axis) for axis in sorted(stored)]
    counts = [math.prod(sizes[axis] for axis in axes) for axes in (own, kept)]  # type: ignore[misc]

    def allocate(rows: int, dtype: Any) -> tuple[ndarray, ndarray]:
        array = empty((rows, *(sizes[axis] for axis in stored)), dtype)
        flat = array.reshape(rows, *counts[:: -1 if is_last else 1])
        return array.transpose(0, *back), flat.transpose(0, 2, 1) if is_last else flat

    values, flat_values = allocate(math.prod(plan.q_shape), plan.formula.result_dtype)
    is_empty, flat_is_empty = allocate(1, BOOL) if marks_empty else (None, None)
    order = (*kept, *lanes.axis)
    mask = mask and mask._replace(flags=mask.flags.transpose(order))
    weights = None if weights is None else weights.transpose(order)
    reducer = _Reducer(plan, lanes, x.transpose(order), mask, q, weights)
    next(
        attempt
        for attempt in itertools.count()
        if reducer.fill(attempt, flat_values, flat_is_empty)
    )
    return (values.reshape(plan.shape),), None if is_empty is None else is_empty[0]
