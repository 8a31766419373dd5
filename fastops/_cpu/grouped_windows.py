"""Windows within groups, and groups of windows.

Both gather the rows of some groups, a block of columns at a time, and hand them to the plain
windows or the plain groups. A column is one choice of index along the other axes.
"""

import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy import ndarray

from fastops._core.dtypes import missing_value
from fastops._core.footprints import MOST_WINDOW_ITEMS, Footprint, Pad, padded_indices
from fastops._core.lanes import Groups, Windows
from fastops._core.statistic import Formula, Mask, Plan, Selected
from fastops._cpu.grouping import Grouping
from fastops._cpu.groups import limits, select_groups
from fastops._cpu.windows import Outputs, new_outputs, slide

_ROW_BYTES = 40  # of the lists that go with a gathered row


def _column_blocks(shape: tuple[int, ...], most: int) -> Iterator[tuple[slice, ...]]:
    if math.prod(shape) <= max(most, 1):
        yield ()
        return
    step = max(most // math.prod(shape[1:]), 1)
    for start in range(0, shape[0], step):
        for rest in _column_blocks(shape[1:], most):
            yield slice(start, start + step), *rest


def _batches(rows: ndarray, x: ndarray) -> Iterator[slice]:
    """Of neighbouring groups, given how many rows each gathers."""
    most = limits.scratch_bytes // 3 // (x[0].size * x.itemsize + _ROW_BYTES)
    stops, start = np.cumsum(rows), 0
    while start < len(rows):
        stop = int(np.searchsorted(stops, stops[start] - rows[start] + most, "right"))
        yield slice(start, start := max(stop, start + 1))


def _ranges(starts: ndarray, lengths: ndarray) -> Any:
    """One after another."""
    return np.arange(lengths.sum()) + np.repeat(starts - (np.cumsum(lengths) - lengths), lengths)


def _gathered(
    x: ndarray, mask: Mask | None, rows: ndarray, lanes: Windows
) -> Iterator[tuple[tuple[slice, ...], ndarray, Mask | None]]:
    """A block of columns at a time. Row -1 is the constant of the padding, or else absent."""
    beyond = rows < 0
    for columns in _column_blocks(
        x.shape[1:], limits.scratch_bytes // 3 // x.itemsize // len(rows)
    ):
        place: Any = (rows, *columns)
        block, own = x[place], mask and mask._replace(flags=mask.flags[place])
        if lanes.pad is Pad.CONSTANT:
            block[beyond] = lanes.constant_for(x.dtype)
        if own:
            own.flags[beyond] = own.keeps == (lanes.pad is Pad.CONSTANT)
        elif lanes.pad is Pad.CUT_SHORT and beyond.any():
            own = Mask(np.broadcast_to(beyond.reshape(-1, *[1] * (x.ndim - 1)), block.shape))
        yield columns, block, own


def _with_axis_first(
    axis: int, x: ndarray, mask: Mask | None, outputs: Outputs
) -> tuple[ndarray, Mask | None, Outputs]:
    return (
        np.moveaxis(x, axis, 0),
        mask and mask._replace(flags=np.moveaxis(mask.flags, axis, 0)),
        outputs.map(lambda array: np.moveaxis(array, 1 + axis, 1)),
    )


def _fill_with_no_value(formula: Formula, outputs: Outputs) -> None:
    blank = (formula.nodata or 0) if formula.picks_integers else missing_value(outputs.values.dtype)
    for array, value in zip(outputs, (blank, False, True), strict=True):
        if array is not None:
            array[...] = value


def _series_within(
    lanes: Windows, grouping: Grouping, x: ndarray
) -> Iterator[tuple[Windows, ndarray, ndarray, Any]]:
    """Plain windows, the rows that they run along, and the rows and the places of their results.

    Spans keep to their groups by themselves. For windows by count, each group gets padding of its
    own. So that this stays short, groups of like size go together, with the window clipped to them.
    """
    members, sizes = grouping.members, grouping.sizes.astype(np.intp)
    starts, plain = np.cumsum(sizes) - sizes, lanes._replace(axis=(0,), within=None)
    if not isinstance(lanes.window, Footprint):
        for batch in _batches(sizes, x):
            start = int(starts[batch.start])
            if len(rows := members[start : start + sizes[batch].sum()].astype(np.intp)):
                spans = lanes.window.between(start, start + len(rows))
                yield plain._replace(window=spans), rows, rows, slice(None)
        return
    classes = np.frexp(sizes)[1]
    for size_class in np.unique(classes[sizes > 0]).tolist():
        (chosen,) = np.nonzero(classes == size_class)
        is_cut_short = lanes.pad is Pad.CUT_SHORT
        window = lanes.window.clipped((2**size_class,)) if is_cut_short else lanes.window
        before = max(-window.offsets[0], 0)
        lengths = sizes[chosen] + before + max(window.offsets[0] + window.shape[0] - 1, 0)
        for batch in _batches(lengths, x):
            own, count = chosen[batch], lengths[batch]
            within, size = _ranges(np.full(len(own), -before), count), sizes[own].repeat(count)
            found = padded_indices(lanes.pad, within, size)
            rows = members[starts[own].repeat(count) + found].astype(np.intp)
            rows[found < 0] = -1
            places = np.flatnonzero((within >= 0) & (within < size))
            yield plain._replace(window=window), rows, rows[places], places


def select_within_groups(
    plan: Plan,
    x: ndarray,
    mask: Mask | None,
    q: ndarray,
    marks_empty: bool,
    empty: Callable[..., ndarray],
) -> Selected:
    lanes = plan.lanes
    assert isinstance(lanes, Windows)
    assert isinstance(lanes.within, Grouping)
    result = new_outputs(plan, x, q, marks_empty, empty)
    x, mask, outputs = _with_axis_first(lanes.axis[0], x, mask, result)
    if lanes.within.has_ungrouped:
        _fill_with_no_value(plan.formula, outputs)
    for plain, rows, targets, places in _series_within(lanes, lanes.within, x):
        for columns, block, own in _gathered(x, mask, rows, lanes):
            found = outputs.map(lambda a: np.empty((len(a), *block.shape), a.dtype))  # noqa: B023
            slide(plan.formula, plain, block, own, q, found)
            for output, part in zip(outputs.wanted, found.wanted, strict=True):
                for row, values in zip(output, part, strict=True):
                    row[(targets, *columns)] = values[places]
    return result.as_selected(plan)


def _window_rows(windows: Windows, size: int) -> tuple[Any, Callable[[ndarray], Any]]:
    """The length of each row's window, and the way from some rows to the rows of their windows."""
    if not isinstance(windows.window, Footprint):
        starts, stops = windows.window.bounds(0, size).astype(np.intp)
        lengths = np.maximum(stops - starts, 0)
        return lengths, lambda rows: _ranges(starts[rows], lengths[rows])
    window = windows.window.clipped((size,)) if windows.pad is Pad.CUT_SHORT else windows.window
    offsets = np.flatnonzero(window.as_array) + window.offsets[0]
    return (
        np.broadcast_to(len(offsets), size),
        lambda rows: padded_indices(windows.pad, (rows[:, None] + offsets).ravel(), size),
    )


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
    x, mask, outputs = _with_axis_first(lanes.axis[0], x, mask, result)
    tables = outputs
    if lanes.transform:  # with one more group, for the items that are in none
        tables = outputs.map(
            lambda a: np.empty((len(a), grouping.count + 1, *x.shape[1:]), a.dtype)
        )
    _fill_with_no_value(plan.formula, tables)
    lengths, rows_of = _window_rows(lanes.windows, len(x))
    members, edges = grouping.members, np.append(0, np.cumsum(grouping.sizes, dtype=np.intp))
    totals = np.diff(np.append(0, np.cumsum(lengths[members]))[edges])
    if totals.max(initial=0) > MOST_WINDOW_ITEMS:
        raise ValueError("the windows of one group have more than 2**29 items together")
    for batch in _batches(totals, x):
        own = totals[batch]
        if not own.any():
            continue
        rows = rows_of(members[edges[batch.start] : edges[batch.stop]].astype(np.intp))
        plain = Groups((0,), Grouping.of_numbers(np.arange(len(own)).repeat(own), len(own)))
        for columns, block, flags in _gathered(x, mask, rows, lanes.windows):
            part = Plan.of(plan.formula, plain, block.shape)
            (values,), is_empty = select_groups(part, block, flags, q, marks_empty, np.empty)
            for table, found in zip(tables.wanted, (values, is_empty), strict=False):
                table[(slice(None), batch, *columns)] = found.reshape(-1, *part.lanes_shape)
    if lanes.transform:
        for table, output in zip(tables.wanted, outputs.wanted, strict=True):
            table.take(grouping.group_numbers(), 1, output, "clip")
    return result.as_selected(plan)
