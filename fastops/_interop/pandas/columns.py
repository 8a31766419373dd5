"""Reads pandas' arrays as NumPy data and a mask, in place, and builds them again."""

import sys
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy import ndarray

from fastops._core.dtypes import is_float
from fastops._cpu.columns import Bitmap

_NULLABLE = {
    "b": pd.arrays.BooleanArray,
    "i": pd.arrays.IntegerArray,
    "u": pd.arrays.IntegerArray,
    "f": pd.arrays.FloatingArray,
}
_NULLABLE_TYPES = tuple(_NULLABLE.values())


class Storage(IntEnum):
    """Where several meet, the result has the highest, as in pandas."""

    NUMPY = 0
    NULLABLE = 1
    ARROW = 2


class Values(NamedTuple):
    data: Any  # dates with a time zone are in UTC
    mask: Any = None  # None, or true for NA, in the shape of the data
    storage: Storage = Storage.NUMPY
    zone: Any = None

    def cut(self, key: Any) -> "Values":
        mask = None if self.mask is None else self.mask[key]
        return Values(self.data[key], mask, self.storage, self.zone)


class Block(NamedTuple):
    """Columns of one dtype. The last axis of the values runs over them."""

    positions: ndarray
    values: Values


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
    return TypeError(f"{name} of dtype {dtype} {problem}")


def _unpack(array: Any, buffer: int, invert: bool = False) -> ndarray:
    """A bitmap of an Arrow array as bool, many times faster than Arrow converts it."""
    first, skipped = divmod(array.offset, 8)
    count = skipped + len(array)
    bits = np.frombuffer(array.buffers()[buffer] or b"", np.uint8)[first : first + count // 8 + 1]
    return np.unpackbits(~bits if invert else bits, None, count, "little")[skipped:].view(bool)


def read_arrow(whole: Any, pandas_dtype: Any, keeps_bitmap: bool = False) -> Values | None:
    """One chunk. Only a `ColumnTable` can take a mask that stays a bitmap."""
    pa, kind = sys.modules["pyarrow"], whole.type  # which the data came in
    if pa.types.is_null(kind):  # a column that was empty in its file
        return read_arrow(whole.cast("f8"), pd.ArrowDtype(pa.float64()), keeps_bitmap)
    if pa.types.is_boolean(kind):
        data = _unpack(whole, 1)
    elif pa.types.is_date(kind):
        data = whole.to_numpy(zero_copy_only=False).astype("M8[D]", copy=False)
    elif pa.types.is_integer(kind) or pa.types.is_floating(kind) or hasattr(kind, "unit"):
        dtype = pandas_dtype.numpy_dtype
        if dtype.kind == "O":  # a time of day
            return None
        buffer = whole.buffers()[1] if len(whole) else b""
        data = np.frombuffer(
            buffer, dtype, len(whole), len(buffer) and whole.offset * dtype.itemsize
        )
    else:
        return None
    mask: Any = None
    if whole.null_count:
        mask = Bitmap(whole.buffers()[0], whole.offset) if keeps_bitmap else _unpack(whole, 0, True)
    zone = getattr(kind, "tz", None)
    return Values(data, mask, Storage.ARROW, zone and pd.DatetimeTZDtype(tz=zone).tz)


def read_array(array: Any) -> Values | None:
    if isinstance(array, _NULLABLE_TYPES):
        return Values(array._data, array._mask if array._mask.any() else None, Storage.NULLABLE)
    if type(array) is not ndarray:
        if isinstance(array.dtype, pd.ArrowDtype):
            chunks = array.__arrow_array__()
            whole = chunks.chunk(0) if chunks.num_chunks == 1 else chunks.combine_chunks()
            return read_arrow(whole, array.dtype)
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


def read(x: Any, name: str) -> Values:
    """A Series, an Index or an extension array."""
    if isinstance(x, pd.MultiIndex):
        raise TypeError(f"{name} is a MultiIndex: choose a level with get_level_values")
    values = read_array(x.array if isinstance(x, pd.Series | pd.Index) else x)
    if values is None:
        label = getattr(x, "name", None)
        raise _refusal(x.dtype, name if label is None else f"{name} ({label!r})")
    return values


def as_key(positions: ndarray) -> Any:
    """A slice where one serves, since it copies nothing."""
    is_run = (np.diff(positions) == 1).all()
    return slice(positions[0], positions[-1] + 1) if is_run else positions


def column_name(frame: Any, block: Block | ndarray) -> str:
    position = (block.positions if isinstance(block, Block) else block)[0]
    return f"column {frame.columns[position : position + 1].tolist()[0]!r}"


def _read_block(frame: Any, stored: Any, positions: ndarray) -> Block:
    values = read_array(stored)
    if values is None:
        raise _refusal(stored.dtype, column_name(frame, positions))
    if values.data.ndim == 1:
        return Block(positions, values.cut((slice(None), None)))
    return Block(positions, Values(values.data.T, None, values.storage, values.zone))


def stored_blocks(frame: Any) -> list[tuple[Any, ndarray]]:
    """Every public way to a frame's data either copies it or builds a Series for each column."""
    return [(block.values, block.mgr_locs.as_array) for block in frame._mgr.blocks]


def read_blocks(frame: Any) -> list[Block]:
    return [_read_block(frame, *block) for block in stored_blocks(frame)]


def read_whole(frame: Any) -> Block | None:
    """The only block, if its columns are in order. Of perhaps millions, it lists only the first."""
    if len(frame._mgr.blocks) != 1:
        return None
    (stored,) = frame._mgr.blocks
    if isinstance(stored.dtype, pd.ArrowDtype):
        return None
    if not stored.mgr_locs.is_slice_like or stored.mgr_locs.as_slice.step != 1:
        return None
    return _read_block(frame, stored.values, np.zeros(1, np.intp))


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
            return _as_arrow(data, mask, zone)
        if kind in _NULLABLE:
            return _NULLABLE[kind](_without_half(data), mask)
    if kind not in "mM":
        return data
    times = pd.array(data, copy=False)
    return times if zone is None or kind == "m" else times.tz_localize("UTC").tz_convert(zone)


def _without_half(data: ndarray) -> ndarray:
    """Nullable arrays and indexes have no floats of 16 bits."""
    return data.astype(np.float32) if is_float(data.dtype) and data.itemsize == 2 else data


def _as_arrow(data: ndarray, mask: ndarray, zone: Any) -> Any:
    pa = sys.modules["pyarrow"]  # which the data came in
    if data.dtype == "m8[D]":
        data = data.astype("m8[s]")
    zoned = zone is not None and data.dtype.kind == "M"
    kind = pa.timestamp(np.datetime_data(data.dtype)[0], zone) if zoned else None
    return pd.arrays.ArrowExtensionArray(pa.array(data, kind, mask=mask))


def as_scalar(values: Values) -> Any:
    if values.storage == Storage.NUMPY and values.data.dtype.kind not in "mM":
        return values.data[()]
    item = as_array(values.cut(None))[0]
    is_number = values.data.dtype.kind not in "mM" and item is not pd.NA
    return values.data[()] if is_number else item


def as_index(array: Any) -> Any:
    if isinstance(array, pd.Index):
        return array
    plain = type(array) is ndarray
    return pd.Index(_without_half(array) if plain else array, copy=False, tupleize_cols=False)


def like(x: Any, values: Values, name: Any) -> Any:
    """An Index or an extension array, whichever x is."""
    array = as_array(values)
    if isinstance(x, pd.Index):
        return as_index(array).rename(name)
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
