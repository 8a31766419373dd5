"""The translation for astropy's sigma-clipped statistics."""

import warnings
from typing import Any

import numpy as np
from astropy.units import Quantity
from astropy.utils.exceptions import AstropyUserWarning

from fastops._accelerate.for_arrays import with_values
from fastops._cpu.backend import CPU
from fastops._numpy_conventions import NotCoveredError
from fastops.ops.order.clipping import clipping_op

_DTYPES = frozenset(np.dtype(order + code) for order in "<>" for code in "bBhHiIlLqQfd")
_INVALID = "Input data contains invalid values (NaNs or infs), which were automatically clipped."


def sigma_clipped_stats(
    data: Any,
    mask: Any,
    mask_value: Any,
    sigma: Any,
    sigma_lower: Any,
    sigma_upper: Any,
    maxiters: Any,
    cenfunc: Any,
    stdfunc: Any,
    std_ddof: Any,
    axis: Any,
) -> Any:
    rule = sigma, sigma_lower or sigma, sigma_upper or sigma, maxiters or None, cenfunc, stdfunc
    op = clipping_op("sigma_clipped_stats", (axis, None, False, None), None, *rule, std_ddof)
    if isinstance(op.lanes.axis, tuple) and (type(axis) is list or min(axis, default=-1) < 0):
        raise NotCoveredError(f"axis={axis!r}")  # on which astropy may fail
    unit = data.unit if type(data) is Quantity and mask is mask_value is None else None
    if mask is not None:
        data = np.ma.MaskedArray(data, mask)
    if mask_value is not None:
        data = np.ma.masked_values(data, mask_value)
    data = np.asanyarray(data)
    kind = data.baseclass if type(data) is np.ma.MaskedArray else type(data)
    if unit is None and kind not in (np.ndarray, np.memmap):
        raise NotCoveredError(f"an array of type {kind.__name__}")
    x, hidden = with_values(np.asarray(data), _DTYPES), np.ma.getmask(data)
    hidden = None if hidden is np.ma.nomask else hidden
    if hidden is not None and hidden.all():
        raise NotCoveredError("no values")
    if axis is None:
        op = op.replace(takes_back=False)
    results = op.select(CPU, x, hidden, False)[0]
    if x.dtype.kind == "f" and not (is_finite := np.isfinite(x)).all():  # noqa: SIM102
        if axis is not None or hidden is None or not (is_finite | hidden).all():
            warnings.warn(_INVALID, AstropyUserWarning, stacklevel=4)
    if axis is not None and x.dtype.kind != "f":
        results = tuple(result.astype(np.float32) for result in results)
    return tuple(result[()] if unit is None else result[()] << unit for result in results)
