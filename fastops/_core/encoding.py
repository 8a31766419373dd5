"""How items become signed integer keys of the same order, for every back end.

The largest key marks an absent item, and the smallest a NaN or NaT that propagates.
"""

import os
from typing import Any, NamedTuple

import numpy as np

from fastops._core.dtypes import BOOL, DType, Kind, native, ordered_kind


class Encoding(NamedTuple):
    key_bytes: int
    kind: Kind
    itemsize: int
    swapped: bool
    is_bool: bool
    may_miss: bool  # the largest key means "absent"
    propagates_nan: bool  # the smallest key means "NaN, which propagates"
    mask_keeps: bool  # a mask is true for the items that are present, as `where` is
    infinity: int = 0  # floats: the bits of +inf, which also tell the format
    flip: int = 0  # integers: key = item ^ flip, with a narrow item extended by zeros
    bias: float = 0  # integers: item = key + bias
    has_hole: bool = False  # one key means "absent"; larger integer keys close the gap it leaves
    hole: int = 0
    hole_is_guess: bool = False  # kernels report an item that has it


def choose_encoding(
    dtype: DType,
    skips_nan: bool,
    nodata: Any,
    masked: bool,
    attempt: int = 0,
    mask_keeps: bool = False,
) -> Encoding:
    """`nodata` is None or a scalar of the dtype. Raise `attempt` after a wrong guess of a hole."""
    kind = ordered_kind(dtype)
    assert kind is not None
    if kind == Kind.INTEGER:
        skips_nan = False
    elif nodata is not None and nodata != nodata:
        skips_nan, nodata = True, None
    widens = dtype.itemsize == 1 or (attempt > 0 and dtype.itemsize < 8)
    code = Encoding(
        key_bytes=dtype.itemsize * (2 if widens else 1),
        kind=kind,
        itemsize=dtype.itemsize,
        swapped=not dtype.isnative,
        is_bool=dtype == BOOL,
        may_miss=skips_nan or masked or nodata is not None,
        propagates_nan=kind != Kind.INTEGER and not skips_nan,
        mask_keeps=mask_keeps,
    )
    if kind == Kind.FLOAT:
        return _for_floats(code, native(dtype), nodata)

    sign = 1 << (8 * dtype.itemsize - 1)
    if widens and dtype.kind == "i":
        code = code._replace(flip=sign, bias=-sign)
    elif not widens and dtype.kind == "u":
        code = code._replace(flip=-sign, bias=sign)
    if nodata is not None:
        item = _bits(nodata) if kind == Kind.TIME else int(nodata)
        return code._replace(has_hole=True, hole=item - int(code.bias))
    if skips_nan:
        return code._replace(has_hole=True, hole=-sign)  # NaT
    if masked and not widens:
        # Any value may be in use, so guess one that is not. If that fails, a wider key has room
        # to spare, and a random 64-bit value is as good as certain.
        guess = int.from_bytes(os.urandom(7)) if attempt else sign - 3
        return code._replace(has_hole=True, hole=guess, hole_is_guess=True)
    return code


def _for_floats(code: Encoding, dtype: DType, nodata: Any) -> Encoding:
    code = code._replace(infinity=_bits(dtype.type(np.inf)))
    if nodata is None:
        return code
    magnitude = _bits(abs(nodata))
    return code._replace(has_hole=True, hole=-magnitude if nodata < 0 else magnitude)


def _bits(scalar: Any) -> int:
    return int(np.asarray(scalar).view(f"i{scalar.dtype.itemsize}"))
