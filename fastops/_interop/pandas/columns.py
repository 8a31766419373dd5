"""Reads pandas' arrays as NumPy data and a mask, in place, and builds them again."""

import sys
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from numpy import ndarray

from fastops._core.dtypes import is_float
from fastops._interop.columnar.arrow_memory import as_pyarrow, is_finely_chunked, read_arrow
from fastops._interop.columnar.blocks import Block, Chunked, Frame, Storage, Values, join_pieces

_NULLABLE = {
    "b": pd.arrays.BooleanArray,
    "i": pd.arrays.IntegerArray,
    "u": pd.arrays.IntegerArray,
    "f": pd.arrays.FloatingArray,
}
_NULLABLE_TYPES = tuple(_NULLABLE.values())


def _refusal(dtype: Any, name: str) -> TypeError:
    if isinstance(dtype, pd.CategoricalDtype):
        problem = "is categorical: pass its values, with astype, or its cat.codes"
    elif isinstance(dtype, pd.PeriodDtype):
        problem = "holds periods: convert them with to_timestamp"
    elif dtype == np.object_:
        problem = "holds text or other objects: drop it, or convert it with pd.to_numeric"
    elif pd.api.types.is_string_dtype(dtype):
        problem = "holds text: drop it, or convert it with pd.to_numeric"
    else:
        problem = "holds neither plain numbers nor times: drop it, or convert it with astype"
    return TypeError(f"{name} {problem}")


def _read_arrow(array: Any) -> list[Values] | None:
    chunks = array.__arrow_array__()
    if is_finely_chunked(len(chunks), chunks.num_chunks):
        chunks = sys.modules["pyarrow"].chunked_array([chunks.combine_chunks()])
    pieces = read_arrow(chunks)
    if pieces and pieces[0].zone:
        zone = pd.DatetimeTZDtype(tz=pieces[0].zone).tz
        return [piece._replace(zone=zone) for piece in pieces]
    return pieces


def read_array(array: Any) -> Values | None:
    if isinstance(array, _NULLABLE_TYPES):
        return Values(array._data, array._mask if array._mask.any() else None, Storage.NULLABLE)
    if type(array) is not ndarray:
        if isinstance(array.dtype, pd.ArrowDtype):
            return join_pieces(pieces) if (pieces := _read_arrow(array)) else None
        if isinstance(array.dtype, pd.DatetimeTZDtype):
            return Values(array.asi8.view(array.dtype.base), zone=array.tz)
        if not (
            type(array) is pd.arrays.NumpyExtensionArray
            or isinstance(array.dtype, np.dtype | pd.SparseDtype)
        ):
            return None
        array = np.asarray(array)
    if array.dtype.kind in "OSUT":  # pandas gives an empty column the dtype object
        return None if array.size else Values(np.empty(array.shape))
    return Values(array)


def _read_pieces(array: Any) -> list[Values] | None:
    """pandas stores a block as columns x rows."""
    if isinstance(array.dtype, pd.ArrowDtype):
        return _read_arrow(array)
    values = read_array(array)
    return values and [values._replace(data=values.data.T) if array.ndim == 2 else values]


def read_pieces(x: Any, name: str) -> list[Values]:
    """A Series, an Index or an extension array."""
    if isinstance(x, pd.MultiIndex):
        raise TypeError(f"{name} is a MultiIndex: choose a level with get_level_values")
    pieces = _read_pieces(x.array if isinstance(x, pd.Series | pd.Index) else x)
    if pieces is None:
        label = getattr(x, "name", None)
        name = name if label is None else f"{name} ({label!r})"
        raise _refusal(x.dtype, f"{name} of dtype {x.dtype}")
    return pieces


def read(x: Any, name: str) -> Values:
    return join_pieces(read_pieces(x, name))


def describe_column(frame: Any, position: int) -> str:
    label = frame.columns[position : position + 1].tolist()[0]
    return f"column {label!r} of dtype {frame.dtypes.iloc[position]}"


def _read_block(frame: Any, stored: Any, positions: ndarray) -> Chunked:
    if (pieces := _read_pieces(stored)) is None:
        raise _refusal(stored.dtype, describe_column(frame, positions[0]))
    return Chunked(positions, pieces)


def read_frame(frame: Any) -> Frame:
    """Every public way to a frame's data either copies it or builds a Series for each column."""
    blocks = [_read_block(frame, own.values, own.mgr_locs.as_array) for own in frame._mgr.blocks]
    return Frame(blocks, frame.shape, partial(describe_column, frame))


def block_dtypes(frame: Any) -> list[Any]:
    """`frame.dtypes` takes ten times as long."""
    return [block.dtype for block in frame._mgr.blocks]


def numeric_columns(frame: Any) -> Any:
    """What `numeric_only` means. `select_dtypes` differs on booleans, and is slower."""
    return frame._get_numeric_data()


def read_blocks(frame: Any) -> list[Block]:
    return [block.joined() for block in read_frame(frame).blocks]


def read_whole(frame: Any) -> Values | None:
    """The only block, if its columns are in order. It does not list them, perhaps millions."""
    if len(frame._mgr.blocks) != 1:
        return None
    (stored,) = frame._mgr.blocks
    if isinstance(stored.dtype, pd.ArrowDtype):
        return None
    if not stored.mgr_locs.is_slice_like or stored.mgr_locs.as_slice.step != 1:
        return None
    return _read_block(frame, stored.values, np.zeros(1, np.intp)).joined().values


def is_read_only(x: Any) -> bool:
    """A Series or a DataFrame."""
    arrays = (block.values for block in x._mgr.blocks)
    return any(isinstance(array, ndarray) and not array.flags.writeable for array in arrays)


def as_array(values: Values) -> Any:
    """An ndarray or an extension array, which owns the one-dimensional data from here on."""
    data, mask, storage, zone = values
    kind = data.dtype.kind
    if storage != Storage.NUMPY and kind in "biufmM":
        # pandas takes a NaN that arises in a nullable column for NA.
        mask = data != data if mask is None else mask | (data != data)
        if storage == Storage.ARROW:
            array = as_pyarrow(sys.modules["pyarrow"], Values(data, mask, storage, zone))
            return pd.arrays.ArrowExtensionArray(array)
        if kind in _NULLABLE:
            return _NULLABLE[kind](_without_half(data), mask)
    if kind not in "mM":
        return data
    times = pd.array(data, copy=False)
    return times if zone is None or kind == "m" else times.tz_localize("UTC").tz_convert(zone)


def _without_half(data: ndarray) -> ndarray:
    """Nullable arrays and indexes have no floats of 16 bits."""
    return data.astype(np.float32) if is_float(data.dtype) and data.itemsize == 2 else data


def as_scalar(values: Values) -> Any:
    if values.storage == Storage.NUMPY and values.data.dtype.kind not in "mM":
        return values.data[()]
    item = as_array(values.cut(None))[0]
    is_number = values.data.dtype.kind not in "mM" and item is not pd.NA
    return values.data[()] if is_number else item


def as_index(array: Any, name: Any = None) -> Any:
    if isinstance(array, pd.Index):
        return array if name is None else array.rename(name)
    array = _without_half(array) if type(array) is ndarray else array
    return pd.Index(array, copy=False, name=name, tupleize_cols=False)


def like(x: Any, values: Values, name: Any) -> Any:
    """An Index or an extension array, whichever x is."""
    array = as_array(values)
    if isinstance(x, pd.Index):
        return as_index(array, name)
    return pd.arrays.NumpyExtensionArray(array) if type(array) is ndarray else array


def _frame_of(values: Values) -> Any:
    if values.storage == Storage.NUMPY and values.zone is None:
        return pd.DataFrame(values.data, dtype=values.data.dtype, copy=False)
    arrays = (as_array(values.cut((slice(None), at))) for at in range(values.data.shape[1]))
    return pd.DataFrame(dict(enumerate(arrays)), pd.RangeIndex(len(values.data)), copy=False)


def as_frame(blocks: list[Block], index: Any, columns: Any) -> Any:
    """The columns of a block stay one block."""
    if not blocks:
        return pd.DataFrame(index=index.view(), columns=columns.view())
    blocks = sorted(blocks, key=lambda block: block.positions[:1].tolist())
    frames = [_frame_of(block.values) for block in blocks]
    frame = pd.concat(frames, axis=1, ignore_index=True) if frames[1:] else frames[0]
    positions = np.concatenate([block.positions for block in blocks])
    if (np.diff(positions) < 0).any():
        frame = frame.take(np.argsort(positions), axis=1)
    frame.index, frame.columns = index.view(), columns.view()
    return frame
