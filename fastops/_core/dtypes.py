"""Which dtypes have an order, and which of their values can mark missing data."""

import datetime
import math
from contextlib import suppress
from enum import IntEnum
from numbers import Real
from typing import Any

import numpy as np

DType = np.dtype[Any]

BOOL = np.dtype(np.bool_)
INT64 = np.dtype(np.int64)
FLOAT64 = np.dtype(np.float64)
# C types that NumPy keeps apart from an equal one: long long on Linux, long double on Windows.
_TWINS = {char for char in "iIlLqQgG" if np.dtype(np.dtype(char).str).char != char}


class Kind(IntEnum):
    FLOAT = 0
    INTEGER = 1  # bool too
    TIME = 2


def native(dtype: DType) -> DType:
    """The one form of dtypes that compare equal, so that a cache cannot pass on one's oddities."""
    if dtype.char in _TWINS:
        return np.dtype(dtype.str[1:])
    if dtype.isbuiltin != 1 and dtype.kind in "biufcmM" and dtype.type.__module__ == "numpy":
        return np.dtype(dtype.str[1:])  # without metadata or fields
    return dtype if dtype.isnative else dtype.newbyteorder("=")


def is_float(dtype: DType) -> bool:
    return dtype.kind == "f" or (dtype.itemsize == 2 and dtype.name == "bfloat16")  # `name` is slow


def ordered_kind(dtype: DType) -> Kind | None:
    if dtype.kind in "biu":
        return Kind.INTEGER
    if dtype.kind in "mM":
        return Kind.TIME
    if (dtype.char in "efdg" and dtype.itemsize <= 8) or dtype.name == "bfloat16":
        return Kind.FLOAT
    return None


def missing_value(dtype: DType) -> Any:
    """NaN or NaT, or None for a dtype that has neither."""
    if dtype.kind in "mM":
        return np.array("NaT", dtype)[()]
    return dtype.type(math.nan) if is_float(dtype) else None


def no_marker(dtype: DType) -> ValueError:
    return ValueError(
        f"x has lanes with no value, and a result of dtype {dtype} has no NaN to mark them. "
        "Pass nodata=, or use a masked array or floats."
    )


def cast_nodata(nodata: Any, dtype: DType, name: str = "nodata") -> Any:
    """`nodata` as a scalar of the native, ordered `dtype`."""
    if dtype.kind in "mM":
        return _time_nodata(nodata, dtype, name)
    if not isinstance(nodata, Real) or isinstance(nodata, np.timedelta64):
        raise TypeError(f"{name}={nodata!r} must be a real number, since x has dtype {dtype}")
    if is_float(dtype):
        return _float_nodata(nodata, dtype, name)
    return _integer_nodata(nodata, dtype, name)


def _float_nodata(nodata: Any, dtype: DType, name: str) -> Any:
    try:
        with np.errstate(all="ignore"):
            rounded = dtype.type(float(nodata))
    except OverflowError:
        rounded = math.inf
    if math.isinf(rounded) and abs(nodata) != math.inf:
        raise ValueError(f"{name}={nodata!r} is too large for x's dtype {dtype}")
    return rounded


def _integer_nodata(nodata: Any, dtype: DType, name: str) -> Any:
    least, most = (0, 1) if dtype == BOOL else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    if not least <= nodata <= most or nodata != int(nodata):
        raise ValueError(
            f"{name}={nodata!r} must be an integer from {least} to {most}, "
            f"since x has dtype {dtype}"
        )
    return dtype.type(int(nodata))


def _time_nodata(nodata: Any, dtype: DType, name: str) -> Any:
    if not isinstance(nodata, dtype.type):
        raise TypeError(
            f"{name}={nodata!r} must be a numpy.{dtype.type.__name__}, since x has dtype {dtype}"
        )
    with suppress(OverflowError):  # between units that are far apart
        value = nodata.astype(dtype)
        if np.isnat(nodata) or value.astype(nodata.dtype) == nodata:
            return value
    raise ValueError(f"{name}={nodata!r} is not a value of x's dtype {dtype}")


def as_numpy_time(time: Any) -> Any:
    if hasattr(time, "to_numpy"):  # pandas' subclasses, which have nanoseconds
        return time.to_numpy()
    if isinstance(time, datetime.timedelta):
        return np.timedelta64(time)
    if getattr(time, "tzinfo", None):
        time = time.astimezone(datetime.UTC).replace(tzinfo=None)
    return np.datetime64(time)
