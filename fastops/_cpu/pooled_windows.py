"""Groups of windows: the rows of some groups' windows are gathered, and reduced as groups."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy import ndarray

from fastops._core.footprints import Footprint, Pad, padded_indices
from fastops._core.lanes import Axes, Groups, Lanes, Windows
from fastops._core.statistic import Mask, Plan, Selected
from fastops._cpu.gathering import batches, fill_with_no_value, gathered, ranges, with_axis_first
from fastops._cpu.grouping import Grouping
from fastops._cpu.groups import select_groups
from fastops._cpu.selection import select
from fastops._cpu.windows import new_outputs


class _WindowRows:
    """The rows that the windows along one axis read."""

    def __init__(self, windows: Windows, size: int) -> None:
        self.pad, self.size, window = windows.pad, size, windows.window
        if isinstance(window, Footprint):
            window = window.clipped((size,)) if self.pad is Pad.CUT_SHORT else window
            edges = np.flatnonzero(np.diff(window.as_array, prepend=False, append=False))
            self._runs, self._spans = edges.reshape(-1, 2) + window.offsets[0], None
            self.lengths = np.broadcast_to(window.size, size)
        else:
            starts, stops = window.bounds(0, size).astype(np.intp)
            self._spans, self.lengths = starts, np.maximum(stops - starts, 0)

    def _ranges(self, members: ndarray) -> Iterator[tuple[ndarray, ndarray]]:
        """The start and the length in each window, for each run of its shape."""
        if self._spans is not None:
            yield self._spans[members], self.lengths[members]
            return
        for start, stop in self._runs:
            yield members + start, np.broadcast_to(stop - start, len(members))

    def listed(self, members: ndarray) -> Any:
        """Those of each window in turn."""
        starts, lengths = (
            np.stack(own, 1).ravel() for own in zip(*self._ranges(members), strict=True)
        )
        return padded_indices(self.pad, ranges(starts, lengths), self.size)

    def counted(self, members: ndarray) -> tuple[ndarray, ndarray]:
        """Each that occurs, and how often."""
        low = min(self._runs.min(), 0) if self._spans is None else 0
        high = self.size + (max(self._runs.max(), 0) if self._spans is None else 0)
        steps = np.zeros(high - low + 1, np.int64)
        for starts, lengths in self._ranges(members):
            np.add.at(steps, starts - low, 1)
            np.add.at(steps, starts + lengths - low, -1)
        counts = np.zeros(self.size + 1, np.int64)  # the last is for row -1
        np.add.at(
            counts, padded_indices(self.pad, np.arange(low, high), self.size), steps.cumsum()[:-1]
        )
        rows = np.flatnonzero(counts)
        return np.where(rows < self.size, rows, -1), counts[rows]


def _pooled_batches(
    grouping: Grouping, window_rows: _WindowRows, x: ndarray
) -> Iterator[tuple[slice, ndarray, Lanes, ndarray | None]]:
    """Some groups, their rows, the lanes among those, and any weights.

    A group whose windows have more rows than x reads each row once, with its count as a weight.
    """
    members, edges = grouping.members, np.append(0, np.cumsum(grouping.sizes, dtype=np.intp))
    totals = np.diff(np.append(0, np.cumsum(window_rows.lengths[members]))[edges])
    is_heavy = totals > len(x)
    for batch in batches(np.where(is_heavy, 0, totals), x):
        own = np.where(is_heavy[batch], 0, totals[batch])
        if own.any():
            chosen = members[edges[batch.start] : edges[batch.stop]].astype(np.intp)
            sizes = np.diff(edges[batch.start : batch.stop + 1])
            rows = window_rows.listed(chosen[~is_heavy[batch].repeat(sizes)])
            numbers = np.arange(len(own)).repeat(own)
            yield batch, rows, Groups((0,), Grouping.of_numbers(numbers, len(own))), None
    for group in np.flatnonzero(is_heavy):
        rows, counts = window_rows.counted(members[edges[group] : edges[group + 1]].astype(np.intp))
        yield slice(group, group + 1), rows, Axes(0, True), counts


def select_pooled_windows(
    plan: Plan,
    x: ndarray,
    mask: Mask | None,
    q: ndarray,
    marks_empty: bool,
    empty: Callable[..., ndarray],
) -> Selected:
    lanes = plan.lanes
    assert isinstance(lanes, Groups)
    assert isinstance(lanes.grouping, Grouping)
    assert lanes.windows is not None
    grouping, result = lanes.grouping, new_outputs(plan, x, q, marks_empty, empty)
    x, mask, outputs = with_axis_first(lanes.axis[0], x, mask, result)
    tables = outputs
    if lanes.transform:  # with one more group, for the items that are in none
        tables = outputs.map(
            lambda a: np.empty((len(a), grouping.count + 1, *x.shape[1:]), a.dtype)
        )
    fill_with_no_value(plan.formula, tables)
    for batch, rows, plain, counts in _pooled_batches(
        grouping, _WindowRows(lanes.windows, len(x)), x
    ):
        for columns, block, flags in gathered(x, mask, rows, lanes.windows):
            part = Plan.of(plan.formula, plain, block.shape)
            run = select_groups if counts is None else select
            weights = None if counts is None else np.broadcast_to(counts, block.shape[::-1]).T
            (values,), is_empty = run(part, block, flags, q, marks_empty, np.empty, weights)
            for table, found in zip(tables.wanted, (values, is_empty), strict=False):
                table[(slice(None), batch, *columns)] = found.reshape(-1, *part.lanes_shape)
    if lanes.transform:
        for table, output in zip(tables.wanted, outputs.wanted, strict=True):
            table.take(grouping.group_numbers(), 1, output, "clip")
    return result.as_selected(plan)
