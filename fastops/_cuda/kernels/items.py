"""Items of any dtype as two words of bits, and as numbers."""

from typing import Any, NamedTuple

from fastops._core.dtypes import DType
from fastops._cuda.compiler import inline
from fastops._cuda.kernels import floats
from fastops._cuda.kernels.floats import from_bits, round_to_odd, to_bits
from fastops._cuda.kernels.intrinsics import load_pair, pointer, store_pair
from fastops._cuda.kernels.scalars import float64, int8, int16, int32, int64, low_bits, uint64

# A format is one of these plus the size of an item in bytes.
BOOL, UNSIGNED, SIGNED, TIME, FLOAT, BFLOAT, COMPLEX = range(0, 7 * 32, 32)
SIZE = 31
_KINDS = dict(
    zip("buimMfVc", (BOOL, UNSIGNED, SIGNED, TIME, TIME, FLOAT, BFLOAT, COMPLEX), strict=True)
)

Words = tuple[int, int]


def format_of(dtype: DType) -> int:
    return _KINDS[dtype.kind] + dtype.itemsize


class Number(NamedTuple):
    integer: int  # 0 for floats
    real: float
    imag: float


@inline
def load_bytes(address: int, count: int) -> Any:
    """1, 2, 4, 8 or 16 aligned bytes."""
    if count == 16:
        return load_pair(address)
    if count == 8:
        word = pointer(address, int64)[0]
    elif count == 4:
        word = int64(pointer(address, int32)[0])
    elif count == 2:
        word = int64(pointer(address, int16)[0])
    else:
        word = int64(pointer(address, int8)[0])
    return word, int64(0)


@inline
def store_bytes(address: int, count: int, low: int, high: int) -> None:
    if count == 16:
        store_pair(address, low, high)
    elif count == 8:
        pointer(address, int64)[0] = low
    elif count == 4:
        pointer(address, int32)[0] = int32(low)
    elif count == 2:
        pointer(address, int16)[0] = int16(low)
    else:
        pointer(address, int8)[0] = int8(low)


@inline
def _infinity(form: int) -> int:
    if form == FLOAT + 2:
        return floats.HALF
    if form == BFLOAT + 2:
        return floats.BFLOAT
    return floats.DOUBLE if form == FLOAT + 8 or form == COMPLEX + 16 else floats.SINGLE


@inline
def unpack(words: Words, form: int) -> Number:
    """Bits above the item are ignored."""
    low, high = words
    if form >= FLOAT:
        infinity, imag = _infinity(form), 0.0
        if form >= COMPLEX:
            imag = from_bits(high if form == COMPLEX + 16 else low >> 32, infinity)
        return Number(int64(0), from_bits(low, infinity), imag)
    bits = 8 * (form & SIZE)
    if form >= SIGNED:
        integer = low << (64 - bits) >> (64 - bits)
        return Number(integer, float64(integer), 0.0)
    integer = low_bits(low, bits)
    if form < UNSIGNED:
        integer = int64(integer != 0)
    return Number(integer, float64(uint64(integer)), 0.0)


@inline
def pack(real: float, imag: float, form: int) -> Any:
    """The words of a float or a complex number."""
    infinity = _infinity(form)
    low, high = to_bits(round_to_odd(real) if form == BFLOAT + 2 else real, infinity), int64(0)
    if form == COMPLEX + 16:
        high = to_bits(imag, infinity)
    elif form == COMPLEX + 8:
        low = low & 0xFFFFFFFF | to_bits(imag, infinity) << 32
    return low, high
