"""The attributes that say what the numbers of a variable mean, after the CF conventions."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import xarray as xr

from fastops._core.dtypes import DType, ordered_kind
from fastops._core.op import Reduction
from fastops._interop.labelled import agreed, held_by

Attributes = Mapping[Any, Any]

_MARKERS = ("_FillValue", "missing_value", "nodata")
_NEUTRAL_PACKING = {"scale_factor": 1, "add_offset": 0}  # raster readers set these on every file
_RANGES = ("valid_min", "valid_max", "valid_range", "actual_range")
_ABOUT_VALUES = frozenset(
    (*_MARKERS, *_NEUTRAL_PACKING, *_RANGES, "_Unsigned", "units", "calendar", "standard_name")
) | {"long_name", "flag_values", "flag_masks", "flag_meanings"}


def refuse_packed(attrs: Attributes, dtype: DType, name: str) -> None:
    packing = [
        key
        for key, neutral in _NEUTRAL_PACKING.items()
        if key in attrs and np.any(np.asarray(attrs[key]) != neutral)
    ]
    if (dtype.kind, str(attrs.get("_Unsigned")).lower()) in (("i", "true"), ("u", "false")):
        packing.append("_Unsigned")
    if packing:
        raise ValueError(
            f"{name} is packed: it has {' and '.join(packing)} in its attrs. "
            "Unpack it with xr.decode_cf first."
        )


def markers(attrs: Attributes, dtype: DType) -> list[Any]:
    """The distinct values that stand for missing data and that `dtype` can hold."""
    found: dict[bytes, Any] = {}
    for key in _MARKERS:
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
    if any(marker == marker for marker in markers(attrs, dtype)):
        keys = " and ".join(key for key in _MARKERS if key in attrs)
        raise TypeError(
            f"{name} marks missing values with {keys}, which the result would lose. Turn them "
            "into NaN with xr.decode_cf or where(), or treat them as data with drop_attrs()."
        )


def kept(attrs: Attributes) -> dict[Any, Any]:
    """All, unless xarray's `keep_attrs` option is off. The numbers mean nothing without a unit."""
    if xr.get_options()["keep_attrs"] is False:
        return {key: attrs[key] for key in ("units", "calendar") if key in attrs}
    return dict(attrs)


def after_reduction(op: Reduction, attrs: Attributes, dtype: DType) -> dict[Any, Any]:
    """`dtype` is the result's. Only integers still need a marker: the others use NaN or NaT."""
    result = {key: value for key, value in kept(attrs).items() if key not in _MARKERS}
    if op.statistic.nodata is not None and dtype.kind in "biu" and isinstance(dtype, np.dtype):
        keys = [key for key in _MARKERS if key in attrs] or ["_FillValue"]
        result.update(dict.fromkeys(keys, dtype.type(op.statistic.nodata)))
    if op.statistic.mad_scale is not None:
        for key in (*_RANGES, "calendar"):
            result.pop(key, None)
        if isinstance(result.get("units"), str):  # a spread of "days since 2000" is in days
            result["units"] = result["units"].partition(" since ")[0]
    return result


def after_map(operands: Sequence[Attributes]) -> dict[Any, Any]:
    """What does not describe the values, such as the projection, where the operands agree."""
    shared = agreed(map(kept, filter(None, operands)))
    return {key: value for key, value in shared.items() if key not in _ABOUT_VALUES}
