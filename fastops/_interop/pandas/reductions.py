"""Order statistics of pandas objects."""

from typing import Any

import numpy as np
import pandas as pd

from fastops._core.op import Reduction
from fastops._interop.columnar import mixing
from fastops._interop.columnar.blocks import Block, Values
from fastops._interop.columnar.reductions import (
    across_columns,
    reduce_pieces,
    select,
    within_columns,
)
from fastops._interop.labelled import blame
from fastops._interop.pandas import columns
from fastops._interop.pandas.labels import ResultLabels, numbered_axes


def _with_numbered_axes(op: Reduction, ndim: int) -> Reduction:
    return op if op.lanes.axis == (0,) else op.replace(axis=numbered_axes(op.lanes.axis, ndim))


def reduce_column(op: Reduction, x: Any, where: Any, weights: Any) -> tuple[Any, ...]:
    """A Series, an Index or an extension array."""
    op = _with_numbered_axes(op, 1)
    is_series, name = isinstance(x, pd.Series), getattr(x, "name", None)
    labels = ResultLabels(op, [x.index if is_series else pd.RangeIndex(len(x))], x.shape)
    if not is_series and len(labels.indexes) > 1:
        raise ValueError(f"the result would have 2 dimensions, and a {type(x).__name__} has 1")
    outputs = reduce_pieces(op, columns.read_pieces(x, "x"), where, weights)
    if is_series or not labels.indexes:
        return tuple(labels.attach(output, name) for output in outputs)
    return tuple(columns.like(x, labels.fold(output), name) for output in outputs)


def _one_per_column(blocks: list[Block], labels: ResultLabels) -> Any:
    """A Series. Results that no one dtype holds are objects, as in pandas."""
    if not mixing.find_misfit(blocks):
        dtype = mixing.common_dtype(blocks)
        if all(mixing.survives(block.values, dtype) for block in blocks):
            joined = mixing.join(blocks, dtype)
            if joined.mask is not None and dtype.kind == "f":
                joined.data[joined.mask] = np.nan
            return labels.attach(joined, labels.q_name)
    (index,) = labels.indexes
    items = np.empty(len(index), object)
    for positions, values in blocks:
        for offset, position in enumerate(positions):
            item = columns.as_scalar(values.cut((offset, ...)))
            if values.mask is not None and values.mask[offset] and values.data.dtype.kind in "biu":
                item = pd.NA
            # NumPy's scalars would compare a large integer with a float as floats.
            items[position] = item.item() if isinstance(item, np.generic) else item
    return pd.Series(items, index.view(), object, labels.q_name, copy=False)


def reduce_frame(op: Reduction, frame: Any, where: Any, weights: Any) -> tuple[Any, ...]:
    op = _with_numbered_axes(op, 2)
    axes: Any = op.lanes.axis
    labels = ResultLabels(op, frame.axes, frame.shape)
    if whole := columns.read_whole(frame):
        try:
            outputs = select(op, whole, False, where, weights)
        except (TypeError, ValueError) as error:
            raise blame(columns.describe_column(frame, 0), error) from None
    elif not frame.shape[1]:
        outputs = select(op, Values(np.empty(frame.shape)))
    elif 1 in axes:
        outputs = across_columns(op, columns.read_frame(frame), where, weights)
    elif len(labels.indexes) == 2:
        each = within_columns(op, columns.read_frame(frame), where, weights)
        return tuple(map(labels.attach_to_blocks, each))
    else:
        # Beside other columns, an integer one may have something better than `nodata` for no value.
        each = within_columns(op, columns.read_frame(frame), where, weights, marks_empty=True)
        return tuple(_one_per_column(own, labels) for own in each)
    return tuple(labels.attach(output, labels.q_name) for output in outputs)
