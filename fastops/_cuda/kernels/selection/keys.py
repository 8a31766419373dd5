"""Items as keys of the same order, and back. fastops/_core/encoding.py explains them."""

import math
from typing import Any, NamedTuple

from numba.cuda import libdevice

from fastops._core.dtypes import Kind
from fastops._cuda.compiler import inline
from fastops._cuda.kernels.floats import BFLOAT, DOUBLE, HALF, SINGLE, from_bits, to_bits
from fastops._cuda.kernels.intrinsics import as_key, replace, width_of
from fastops._cuda.kernels.scalars import (
    INT64_MAX,
    float32,
    float64,
    int64,
    wrapping_add,
    wrapping_subtract,
)
from fastops._cuda.kernels.tuples import map_slots

FLOAT, INTEGER, TIME = int(Kind.FLOAT), int(Kind.INTEGER), int(Kind.TIME)


class KeyCode(NamedTuple):
    kind: int
    top: int  # the largest key; `~top` is the smallest
    infinity: int
    flip: int
    hole: int
    padding: int  # an item that no other comes after
    has_hole: bool
    is_bool: bool
    may_miss: bool
    propagates_nan: bool


@inline
def specialised_code(code: KeyCode, item: Any) -> Any:
    """The same code. What the size of an item rules out, the compiler now knows too."""
    width = width_of(item)
    if width == 64:
        return replace(replace(code, "top", INT64_MAX), "infinity", DOUBLE)
    infinity = SINGLE if width == 32 else HALF if code.infinity == HALF else BFLOAT
    code = replace(replace(code, "top", (1 << max(width, 16) - 1) - 1), "infinity", infinity)
    code = replace(code, "is_bool", width == 8 and code.is_bool)
    return replace(code, "kind", FLOAT if width > 8 and code.kind == FLOAT else INTEGER)


@inline
def _float_key(item: Any, code: KeyCode) -> Any:
    magnitude = as_key(item & code.top, item)
    if magnitude > as_key(code.infinity, item):
        return as_key(~code.top if code.propagates_nan else code.top, item)
    return as_key(-magnitude if item < 0 else magnitude, item)


@inline
def _integer_key(item: Any, code: KeyCode) -> Any:
    key = as_key(item ^ code.flip, item)
    return as_key(min(key, 1), item) if width_of(item) == 32 and code.is_bool else key


@inline
def _mark_hole(key: Any, code: KeyCode) -> Any:
    return as_key(code.top, key) if key == as_key(code.hole, key) else key


@inline
def _close_hole(key: Any, code: KeyCode) -> Any:
    if key == as_key(code.hole, key):
        return as_key(code.top, key)
    if width_of(key) == 64 and code.kind == TIME and key == ~code.top:
        return as_key(~code.top if code.propagates_nan else code.top, key)
    return as_key(key - int64(key > as_key(code.hole, key)), key)


@inline
def encode(items: Any, code: KeyCode) -> Any:
    """A tuple at once, so that they share the branches. Items come in the type of keys."""
    if code.kind == FLOAT:
        keys = map_slots(_float_key, items, code)
        return map_slots(_mark_hole, keys, code) if code.has_hole else keys
    keys = map_slots(_integer_key, items, code)
    return map_slots(_close_hole, keys, code) if code.has_hole else keys


@inline
def padding_key(code: KeyCode, item: Any) -> Any:
    return encode((as_key(code.padding, item),), code)[0]


@inline
def is_absent(key: int, code: KeyCode) -> bool:
    return code.may_miss and key == code.top


@inline
def lane_count(length: int, under_top: int, has_bottom: bool, code: KeyCode) -> int:
    """With a count of 1, every quantile is the least key: the marker of a lane's trouble."""
    if code.propagates_nan and has_bottom:
        return 1
    return max(under_top, 1) if code.may_miss else length


@inline
def reopen_hole(key: int, code: KeyCode) -> Any:
    return wrapping_add(key, int64(code.has_hole and key >= code.hole))


@inline
def float_of(key: int, code: KeyCode) -> Any:
    if key == code.top or key == ~code.top:
        return math.nan
    magnitude = from_bits(abs(key), code.infinity)
    return -magnitude if key < 0 else magnitude


@inline
def _rounded_bits(value: float, infinity: int) -> Any:
    """As on the CPU, narrow floats are float32 first."""
    return to_bits(value if infinity == DOUBLE else float64(float32(value)), infinity)


@inline
def result_bits(value: float, infinity: int) -> Any:
    """Zero is +0.0 and NaN is the canonical one."""
    if value != value:
        return infinity | infinity >> 1
    bits = _rounded_bits(value, infinity)
    return bits if bits & (infinity | (infinity - 1)) else 0


@inline
def midpoint(a: float, b: float) -> Any:
    """Correctly rounded. The `_rn` functions are never fused into a multiply-add."""
    total = a + b
    if abs(total) < math.inf:
        return libdevice.dmul_rn(total, 0.5)
    return libdevice.dmul_rn(a, 0.5) + libdevice.dmul_rn(b, 0.5)


class Centre(NamedTuple):
    """What the keys of a lane are folded about, for the median absolute deviation."""

    lower: int
    upper: int
    value: float  # floats only: the rounded median


@inline
def centre_of(lower: int, upper: int, code: KeyCode) -> Centre:
    value = 0.0
    if code.kind == FLOAT:
        middle = midpoint(float_of(lower, code), float_of(upper, code))
        value = from_bits(result_bits(middle, code.infinity), code.infinity)
    return Centre(lower, upper, value)


@inline
def headroom(centre: Centre) -> float:
    """Deviations from a large centre are halved, which is exact, so that none overflows."""
    return 0.5 if abs(centre.value) >= 16 else 1.0


@inline
def _fold_float(key: Any, centre: Centre, code: KeyCode) -> Any:
    value, factor = float_of(int64(key), code), headroom(centre)
    deviation = libdevice.dmul_rn(value, factor) - libdevice.dmul_rn(centre.value, factor)
    bits = as_key(_rounded_bits(abs(deviation), code.infinity), key)
    return as_key(0 if value == centre.value else bits if deviation == deviation else code.top, key)


@inline
def _fold_integer(key: Any, centre: Centre, code: KeyCode) -> Any:
    if key >= centre.upper:
        gap = wrapping_subtract(reopen_hole(key, code), reopen_hole(centre.upper, code))
    else:
        gap = wrapping_subtract(reopen_hole(centre.lower, code), reopen_hole(key, code))
    return as_key(code.top if is_absent(key, code) else wrapping_add(gap, ~code.top), key)


@inline
def fold(keys: Any, centre: Centre, code: KeyCode) -> Any:
    """The keys of their deviations."""
    if code.kind == FLOAT:
        return map_slots(_fold_float, keys, centre, code)
    return map_slots(_fold_integer, keys, centre, code)
