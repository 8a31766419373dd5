"""The attributes that say what the numbers of a variable mean, after the CF conventions."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import xarray as xr

from fastops._core.dtypes import DType
from fastops._core.markers import MARKERS, NEUTRAL_PACKING, Attributes
from fastops._core.measures import Output
from fastops._core.op import Reduction
from fastops._interop.labelled import agreed

_RANGES = ("valid_min", "valid_max", "valid_range", "actual_range")
_ABOUT_VALUES = frozenset(
    (*MARKERS, *NEUTRAL_PACKING, *_RANGES, "_Unsigned", "units", "calendar", "standard_name")
) | {"long_name", "flag_values", "flag_masks", "flag_meanings"}


def kept(attrs: Attributes) -> dict[Any, Any]:
    """All, unless xarray's `keep_attrs` option is off. The numbers mean nothing without a unit."""
    if xr.get_options()["keep_attrs"] is False:
        return {key: attrs[key] for key in ("units", "calendar") if key in attrs}
    return dict(attrs)


def after_reduction(op: Reduction, kind: Output, attrs: Attributes, dtype: DType) -> dict[Any, Any]:
    """`dtype` is the result's. Only integers still need a marker: the others use NaN or NaT."""
    if not kind.may_miss:
        return {}
    result = {key: value for key, value in kept(attrs).items() if key not in MARKERS}
    if op.statistic.nodata is not None and dtype.kind in "biu" and isinstance(dtype, np.dtype):
        keys = [key for key in MARKERS if key in attrs] or ["_FillValue"]
        result.update(dict.fromkeys(keys, dtype.type(op.statistic.nodata)))
    if kind is Output.SPREAD:
        for key in (*_RANGES, "calendar"):
            result.pop(key, None)
        if isinstance(result.get("units"), str):  # a spread of "days since 2000" is in days
            result["units"] = result["units"].partition(" since ")[0]
    return result


def after_map(operands: Sequence[Attributes]) -> dict[Any, Any]:
    """What does not describe the values, such as the projection, where the operands agree."""
    shared = agreed(map(kept, filter(None, operands)))
    return {key: value for key, value in shared.items() if key not in _ABOUT_VALUES}
