"""Copies the rows of some groups out of an array, in blocks that keep to the limit on memory.

A column is one choice of index along the other axes.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy import ndarray

from fastops._core.footprints import Pad
from fastops._core.lanes import Windows
from fastops._core.statistic import Formula, Mask
from fastops._cpu.boxes import boxes
from fastops._cpu.groups import limits
from fastops._cpu.windows import Outputs

_ROW_BYTES = 40  # of the lists that go with a gathered row


def batches(rows: ndarray, x: ndarray) -> Iterator[slice]:
    """Of neighbouring groups, given how many rows each gathers."""
    most = limits.scratch_bytes // 3 // (x[0].size * x.itemsize + _ROW_BYTES)
    stops, start = np.cumsum(rows), 0
    while start < len(rows):
        stop = int(np.searchsorted(stops, stops[start] - rows[start] + most, "right"))
        yield slice(start, start := max(stop, start + 1))


def ranges(starts: ndarray, lengths: ndarray) -> Any:
    """One after another."""
    return np.arange(lengths.sum()) + np.repeat(starts - (np.cumsum(lengths) - lengths), lengths)


def gathered(
    x: ndarray, mask: Mask | None, rows: ndarray, lanes: Windows
) -> Iterator[tuple[tuple[slice, ...], ndarray, Mask | None]]:
    """A block of columns at a time. Row -1 is the constant of the padding, or else absent."""
    beyond = rows < 0
    most = limits.scratch_bytes // 3 // x.itemsize // len(rows)
    for columns in boxes(x.shape[1:], x.strides[1:], most):
        place: Any = (rows, *columns)
        block, own = x[place], mask and mask._replace(flags=mask.flags[place])
        if lanes.pad is Pad.CONSTANT:
            block[beyond] = lanes.constant_for(x.dtype)
        if own:
            own.flags[beyond] = own.keeps == (lanes.pad is Pad.CONSTANT)
        elif lanes.pad is Pad.CUT_SHORT and beyond.any():
            own = Mask(np.broadcast_to(beyond.reshape(-1, *[1] * (x.ndim - 1)), block.shape))
        yield columns, block, own


def with_axis_first(
    axis: int, x: ndarray, mask: Mask | None, outputs: Outputs
) -> tuple[ndarray, Mask | None, Outputs]:
    return (
        np.moveaxis(x, axis, 0),
        mask and mask._replace(flags=np.moveaxis(mask.flags, axis, 0)),
        outputs.map(lambda array: np.moveaxis(array, 1 + axis, 1)),
    )


def fill_with_no_value(formula: Formula, outputs: Outputs) -> None:
    for array, value in zip(outputs, (formula.blank, False, True), strict=True):
        if array is not None:
            array[...] = value
