"""pandas objects: Series, DataFrame, Index and extension arrays."""

import copy
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from fastops._core.containers import Adapter
from fastops._core.op import Elementwise, Reduction
from fastops._core.views import Labels
from fastops._interop.columnar import mixing
from fastops._interop.labelled import agreed
from fastops._interop.pandas import columns
from fastops._interop.pandas.elementwise import map_columns, map_frames
from fastops._interop.pandas.grouping import (
    as_flags,
    find_groups,
    find_times,
    find_window_axes,
    read_labels,
    read_weights,
    read_where,
)
from fastops._interop.pandas.labels import check_labels
from fastops._interop.pandas.reductions import reduce_column, reduce_frame

_LABELLED = (pd.Series, pd.DataFrame)
_WRITABLE = (*_LABELLED, pd.api.extensions.ExtensionArray)


def _with_attrs(result: Any, inputs: tuple[Any, ...]) -> Any:
    given = [x.attrs for x in inputs if isinstance(x, _LABELLED) and x.attrs]
    if given and isinstance(result, _LABELLED):
        result.attrs = copy.deepcopy(agreed(given))
    return result


def _dtypes(x: Any) -> list[Any]:
    return x.dtypes.tolist() if isinstance(x, pd.DataFrame) else [x.dtype]


def _contents(x: Any) -> Any:
    return x.to_numpy() if isinstance(x.dtype, np.dtype) else x.array


class PandasAdapter(Adapter):
    kind = "pandas object"

    def reduce(
        self, op: Reduction, x: Any, where: Any = None, weights: Any = None
    ) -> tuple[Any, ...]:
        reduce = reduce_frame if isinstance(x, pd.DataFrame) else reduce_column
        where = None if where is None else read_where(x, where)
        outputs = reduce(op, x, where, None if weights is None else read_weights(op, x, weights))
        kinds = zip(outputs, op.measure.outputs, strict=True)
        return tuple(_with_attrs(own, (x,)) if kind.may_miss else own for own, kind in kinds)

    def map(self, op: Elementwise, inputs: tuple[Any, ...]) -> Any:
        has_frame = any(isinstance(x, pd.DataFrame) for x in inputs)
        return _with_attrs((map_frames if has_frame else map_columns)(op, inputs), inputs)

    def as_where(self, where: Any) -> np.ndarray:
        return as_flags(where)

    def as_weights(self, weights: Any) -> np.ndarray:
        try:
            return self.to_numpy(weights, "weights")
        except TypeError:
            if np.any(np.asarray(weights.isna())):
                raise ValueError("weights must be finite and not negative, but one is NA") from None
            raise

    def as_labels(self, by: Any) -> Labels:
        return read_labels(by)

    def group(self, x: Any, by: Any, axis: Any) -> Any:
        return (find_groups if isinstance(x, _LABELLED) else super().group)(x, by, axis)

    def find_window_axes(self, x: Any, axis: Any, count: int | None) -> Any:
        find = find_window_axes if isinstance(x, _LABELLED) else super().find_window_axes
        return find(x, axis, count)

    def find_times(self, x: Any, axis: Any, times: Any) -> Any:
        return (find_times if isinstance(x, _LABELLED) else super().find_times)(x, axis, times)

    def to_numpy(self, x: Any, name: str) -> np.ndarray:
        if not isinstance(x, pd.DataFrame):
            values = columns.read(x, name)
        elif blocks := columns.read_blocks(x):
            dtype = mixing.row_dtype(blocks, True, partial(columns.describe_column, x))
            values = mixing.join(blocks, dtype)
        else:
            return np.empty(x.shape)
        if values.mask is not None:
            raise TypeError(f"{name} holds pd.NA, which an array would lose: use fillna first")
        if values.zone is not None:
            raise TypeError(f"{name} has the time zone {values.zone}, which an array would lose")
        return np.asarray(values.data)

    def check_out(self, out: Any, output: Any) -> None:
        kind = next((kind for kind in _WRITABLE if isinstance(output, kind)), None)
        if kind is None:
            raise TypeError(f"out cannot receive a {type(output).__name__}, which is immutable")
        if not isinstance(out, kind):
            raise TypeError(
                f"out must be a {kind.__name__}, like the result, not a {type(out).__name__}"
            )
        if out.shape != output.shape:
            raise ValueError(f"out has shape {out.shape}, but the result has shape {output.shape}")
        for own, needed in zip(_dtypes(out), _dtypes(output), strict=True):
            if own != needed:
                raise TypeError(f"out has dtype {own}, but the result has dtype {needed}")
        if kind in _LABELLED:
            for own, needed in zip(out.axes, output.axes, strict=True):
                check_labels(own, needed, "out and the result")
            if columns.is_read_only(out):
                raise ValueError("out is read-only")

    def write(self, out: Any, output: Any) -> None:
        # Through pandas, whose copy-on-write protects the objects that share memory with `out`.
        if isinstance(out, pd.DataFrame):
            if len(out._mgr.blocks) == 1 and isinstance(_dtypes(out)[0], np.dtype):
                out.iloc[:, :] = output.to_numpy()
                return
            for position in range(out.shape[1]):
                out.iloc[:, position] = _contents(output.iloc[:, position])
        elif isinstance(out, pd.Series):
            out.iloc[:] = _contents(output)
        else:
            out[:] = output


ADAPTER = PandasAdapter()
