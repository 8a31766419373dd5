"""The attributes by which files mark missing and packed values, after the CF conventions."""

import base64
import struct
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import numpy as np

from fastops._core.dtypes import DType, cast_nodata, native, ordered_kind
from fastops._core.op import Elementwise, Reduction

Attributes = Mapping[Any, Any]

MARKERS = ("_FillValue", "missing_value", "nodata")
NEUTRAL_PACKING = {"scale_factor": 1, "add_offset": 0}  # raster readers set these on every file


def attributes_of(stored: Any) -> dict[str, Any]:
    """Those that matter here, of an array in a file: one of h5py, h5netcdf or Zarr, for example."""
    attrs = getattr(stored, "attrs", None)
    if not isinstance(attrs, Mapping) or not hasattr(stored, "dtype"):
        return {}
    found = {key: attrs[key] for key in (*MARKERS, *NEUTRAL_PACKING, "_Unsigned") if key in attrs}
    if isinstance(unsigned := found.get("_Unsigned"), bytes):
        found["_Unsigned"] = unsigned.decode()
    # How xarray writes `_FillValue` in Zarr 2, and for floats in Zarr 3
    if "_ARRAY_DIMENSIONS" in attrs and getattr(stored, "fill_value", None) is not None:
        found.setdefault("_FillValue", stored.fill_value)
    if isinstance(fill := found.get("_FillValue"), str):
        with suppress(ValueError, struct.error):
            (found["_FillValue"],) = struct.unpack("<d", base64.b64decode(fill))
    return found


def held_by(dtype: DType, marker: Any) -> Any:
    """A marker of missing data as a scalar of `dtype`, or None if no such scalar equals it."""
    try:
        return cast_nodata(marker, native(dtype))
    except ValueError:
        return None


def matches(data: Any, marker: Any) -> Any:
    return data != data if marker != marker else data == marker


def refuse_packed(attrs: Attributes, dtype: DType, name: str) -> None:
    packing = [
        key
        for key, neutral in NEUTRAL_PACKING.items()
        if key in attrs and np.any(np.asarray(attrs[key]) != neutral)
    ]
    if (dtype.kind, str(attrs.get("_Unsigned")).lower()) in (("i", "true"), ("u", "false")):
        packing.append("_Unsigned")
    if packing:
        raise ValueError(
            f"{name} is packed: it has {' and '.join(packing)} in its attrs. "
            "Unpack it with xr.decode_cf first."
        )


def markers_in(attrs: Attributes, dtype: DType) -> list[Any]:
    """The distinct values that stand for missing data and that `dtype` can hold."""
    found: dict[bytes, Any] = {}
    for key in MARKERS:
        if attrs.get(key) is None:
            continue
        if not isinstance(dtype, np.dtype):
            raise TypeError(f"the attribute {key} cannot mark missing values of dtype {dtype}")
        if ordered_kind(dtype) is None:
            continue
        for given in np.ravel(attrs[key]):
            try:
                marker = held_by(dtype, given if given.dtype.kind in "mM" else given.item())
            except (TypeError, AttributeError):
                raise TypeError(
                    f"the attribute {key}={attrs[key]!r} is not a value of dtype {dtype}"
                ) from None
            if marker is not None:
                found[marker.tobytes()] = marker
    return list(found.values())


def refuse_markers(attrs: Attributes, dtype: DType, name: str) -> None:
    """For results that have no way to say "missing". NaN speaks for itself."""
    if any(marker == marker for marker in markers_in(attrs, dtype)):
        keys = " and ".join(key for key in MARKERS if key in attrs)
        raise TypeError(
            f"{name} marks missing values with {keys}, which the result would lose. Turn them "
            "into NaN with xr.decode_cf or where(), or treat them as data with np.asarray()."
        )


def matches_any(data: Any, markers: list[Any]) -> Any:
    if hasattr(data, "unit") or hasattr(data, "units"):
        raise TypeError("x has a unit but is not decoded: call xr.decode_cf before adding the unit")
    found = matches(data, markers[0])
    for marker in markers[1:]:
        found = found | matches(data, marker)
    return found


def with_nodata(op: Reduction, attrs: Attributes, dtype: DType) -> tuple[Reduction, list[Any]]:
    """The first marker becomes the op's `nodata`, unless it has one. The others are returned."""
    markers = markers_in(attrs, dtype) if op.statistic.nodata is None else []
    if op.statistic.skips_nan:
        markers = [marker for marker in markers if marker == marker]
    if markers:
        op = op.replace(nodata=markers[0] if dtype.kind in "mM" else markers[0].item())
    return op, markers[1:]


def for_elementwise(op: Elementwise, data: Any, attrs: Attributes, name: str) -> Any:
    """`log` gets NaN for what is missing, in the dtype of its result. No other op can say so."""
    if op.ufunc is not np.log:
        refuse_markers(attrs, data.dtype, name)
    elif markers := [marker for marker in markers_in(attrs, data.dtype) if marker == marker]:
        dtype = op.ufunc.resolve_dtypes((data.dtype, None))[-1]
        data = np.where(matches_any(data, markers), dtype.type(np.nan), data.astype(dtype))
    return data
