"""Reads a column that lies in Arrow's format where it is, without pyarrow, and builds one."""

from functools import lru_cache
from typing import Any

import numpy as np

from fastops._core.dtypes import BOOL, FLOAT64, DType
from fastops._cpu.arrow_stream import ArrowStream
from fastops._cpu.columns import Bitmap
from fastops._interop.columnar.blocks import Storage, Values, unpack

_LEAST_CHUNK = 8192  # rows on average. Shorter ones are copied sooner than described.

_NUMBERS = {
    "b": "?", "c": "i1", "s": "i2", "i": "i4", "l": "i8", "C": "u1", "S": "u2", "I": "u4",
    "L": "u8", "e": "f2", "f": "f4", "g": "f8",
}  # fmt: skip
_DAYS = {"tdD": "i4", "tdm": "M8[ms]"}
_TIMES = {"ts": "M8", "tD": "m8"}
_UNITS = {"s": "s", "m": "ms", "u": "us", "n": "ns"}


@lru_cache(maxsize=256)
def _parse(format: str) -> tuple[DType, str | None] | None:
    """The dtype of the items as they are stored, and their time zone."""
    if format[:2] in _TIMES:
        return np.dtype(f"{_TIMES[format[:2]]}[{_UNITS[format[2]]}]"), format[4:] or None
    stored = _NUMBERS.get(format) or _DAYS.get(format)
    return (np.dtype(stored), None) if stored else None


def is_finely_chunked(rows: int, chunks: int) -> bool:
    """Then its library should join the chunks first."""
    return chunks > 1 and rows < chunks * _LEAST_CHUNK


def read_arrow(column: Any) -> list[Values] | None:
    """At least one piece, or None if it holds something else than numbers or times."""
    stream = ArrowStream(column)
    if stream.format == "n":  # a column that was empty in its file
        nulls = Bitmap(np.zeros(len(column) // 8 + 1, np.uint8), 0)
        return [Values(np.zeros(len(column), FLOAT64), nulls, Storage.ARROW)]
    if not (parsed := _parse(stream.format)):
        return None
    (dtype, zone), pieces = parsed, []
    for items, validity, offset, length in stream.read(1 if dtype == BOOL else 8 * dtype.itemsize):
        data = (
            unpack(Bitmap(items, offset), length) if dtype == BOOL else items.view(dtype)[offset:]
        )
        mask = None if validity is None else Bitmap(validity, offset)
        pieces.append(Values(data, mask, Storage.ARROW, zone))
    pieces = pieces or [Values(np.empty(0, dtype), None, Storage.ARROW, zone)]
    if stream.format in _DAYS:
        return [piece._replace(data=piece.data.astype("M8[D]")) for piece in pieces]
    return pieces


def as_pyarrow(pa: Any, values: Values) -> Any:
    """An array that shares the 1-D data. Arrow packs a mask many times slower than NumPy."""
    data, mask, _, zone = values
    if data.dtype.kind in "mM" and data.dtype != "M8[D]":
        data = data.astype(np.promote_types(data.dtype, f"{data.dtype.kind}8[s]"), copy=False)
    has_nulls = mask is not None and mask.any()
    if data.dtype == "M8[D]":
        return pa.array(data, mask=np.ascontiguousarray(mask) if has_nulls else None)
    kind = pa.from_numpy_dtype(data.dtype)
    if zone is not None and data.dtype.kind == "M":
        kind = pa.timestamp(kind.unit, zone)
    validity = pa.py_buffer(np.packbits(~mask, bitorder="little")) if has_nulls else None
    items = (
        np.packbits(data, bitorder="little") if data.dtype == BOOL else np.ascontiguousarray(data)
    )
    return pa.Array.from_buffers(kind, len(data), [validity, pa.py_buffer(items.view(np.uint8))])
