"""Windows within groups: the rows of some groups are gathered, and get plain windows."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy import ndarray

from fastops._core.footprints import Footprint, Pad, padded_indices
from fastops._core.lanes import Windows
from fastops._core.statistic import Mask, Plan, Selected
from fastops._cpu.gathering import batches, fill_with_no_value, gathered, ranges, with_axis_first
from fastops._cpu.grouping import Grouping
from fastops._cpu.windows import new_outputs, slide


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
        for batch in batches(sizes, x):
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
        for batch in batches(lengths, x):
            own, count = chosen[batch], lengths[batch]
            within, size = ranges(np.full(len(own), -before), count), sizes[own].repeat(count)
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
    x, mask, outputs = with_axis_first(lanes.axis[0], x, mask, result)
    if lanes.within.has_ungrouped:
        fill_with_no_value(plan.formula, outputs)
    for plain, rows, targets, places in _series_within(lanes, lanes.within, x):
        for columns, block, own in gathered(x, mask, rows, lanes):
            found = outputs.map(lambda a: np.empty((len(a), *block.shape), a.dtype))  # noqa: B023
            slide(plan.formula, plain, block, own, q, found)
            for output, part in zip(outputs.wanted, found.wanted, strict=True):
                for row, values in zip(output, part, strict=True):
                    row[(targets, *columns)] = values[places]
    return result.as_selected(plan)
