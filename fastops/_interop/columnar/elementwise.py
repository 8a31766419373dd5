"""Elementwise ops on values with nulls."""

import datetime
from typing import Any

import numpy as np
from numpy import ndarray

from fastops._core.containers import as_operand
from fastops._core.dtypes import as_numpy_time
from fastops._core.op import PYTHON_SCALARS, Elementwise
from fastops._dispatch import apply
from fastops._interop.columnar.blocks import Storage, Values

# The truth value that decides the result whatever a null stands for, as with pandas' `&` and `|`.
_DECISIVE: dict[np.ufunc, bool] = {np.bitwise_and: False, np.bitwise_or: True}


def read_plain(x: Any, name: str) -> Values:
    """An operand that is no column."""
    if type(x) in PYTHON_SCALARS:
        return Values(x)
    if isinstance(x, datetime.date | datetime.timedelta):
        return Values(np.asarray(as_numpy_time(x)), zone=getattr(x, "tzinfo", None))
    if isinstance(x, np.ma.MaskedArray):
        return Values(as_operand(x.data, name), np.ma.getmaskarray(x), Storage.NULLABLE)
    return Values(as_operand(x, name))


def null_like(other: Values) -> Values:
    return Values(np.zeros((), other.data.dtype), np.True_, Storage.NULLABLE, other.zone)


def map_values(op: Elementwise, operands: list[Values]) -> Values:
    zones = [x.zone for x in operands if x.zone is not None]
    if len(zones) == 1 and op.ufunc in (np.equal, np.not_equal):
        raise TypeError(
            f"{op.name} cannot compare dates in the time zone {zones[0]} with values "
            "that have none: give those one, as with tz_localize"
        )
    storage = max(x.storage for x in operands)
    arrays = tuple(
        x.data if x.mask is None else np.ma.MaskedArray(x.data, x.mask) for x in operands
    )
    (result,) = apply(op, arrays)
    if type(result) is ndarray:
        return Values(result, None, storage)
    data, mask = result.data, result.mask
    if data.dtype == bool and op.ufunc in _DECISIVE:
        for x in operands:
            decides = x.data == _DECISIVE[op.ufunc]
            mask = mask & ~np.asarray(decides if x.mask is None else decides & ~x.mask)
    return Values(data, mask, storage)
