"""Floats of four formats, as float64 and as bits. The bits of +inf name a format."""

from typing import Any

from fastops._cuda.compiler import inline
from fastops._cuda.kernels.intrinsics import round_to_half, widen_half
from fastops._cuda.kernels.scalars import float32, float64, int16, int32, int64

HALF, BFLOAT, SINGLE, DOUBLE = 0x7C00, 0x7F80, 0x7F800000, 0x7FF0000000000000


@inline
def from_bits(bits: int, infinity: int) -> Any:
    if infinity == DOUBLE:
        return int64(bits).view(float64)
    if infinity == HALF:
        return float64(widen_half(int16(bits)))
    return float64(int32(bits << 16 if infinity == BFLOAT else bits).view(float32))


@inline
def to_bits(value: float, infinity: int) -> Any:
    """Rounded to even, and extended by the sign. bfloat16 is float32 first."""
    if infinity == DOUBLE:
        return float64(value).view(int64)
    if infinity == HALF:
        return int64(round_to_half(value))
    bits = int64(float32(value).view(int32))
    if infinity == SINGLE:
        return bits
    return (bits + 0x7FFF + (bits >> 16 & 1)) >> 16 if value == value else BFLOAT | BFLOAT >> 1


@inline
def round_to_odd(value: float) -> Any:
    """A float32 whose last bit is set unless it is exact, so that rounding it again is right."""
    single = float32(value)
    if single == value or value != value:
        return float64(single)
    towards_zero = float32(single).view(int32) - int64(abs(single) > abs(value))
    return float64(int32(towards_zero | 1).view(float32))
