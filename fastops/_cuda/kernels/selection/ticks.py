"""Exact arithmetic on times, in uint64."""

from typing import Any

from numba.cuda import libdevice

from fastops._cuda.compiler import inline
from fastops._cuda.kernels.scalars import float64, int64, uint64

_ZERO, _ONE, _LAST, _HALF = uint64(0), uint64(1), uint64(63), uint64(2**63)
_UNIT = 2.0**64


@inline
def _round_to_even(whole: Any, fraction: Any, sticky: bool) -> Any:
    """`fraction` is in units of 2**-64, and `sticky` says that something lies below even that."""
    is_odd = whole & _ONE != _ZERO
    return whole + uint64(fraction > _HALF or (fraction == _HALF and (sticky or is_odd)))


@inline
def ticks_between(a: Any, b: Any, weight: float) -> Any:
    """The gap times the weight in 128-bit fixed point."""
    gap = b - a
    if gap == _ZERO or weight == 0.5:
        return _round_to_even(a + (gap >> _ONE), gap << _LAST, False)
    high = uint64(weight * _UNIT)
    low = uint64((weight * _UNIT - float64(high)) * _UNIT)
    fraction = gap * high + uint64(libdevice.umul64hi(int64(gap), int64(low)))
    whole = uint64(libdevice.umul64hi(int64(gap), int64(high))) + uint64(fraction < gap * high)
    return _round_to_even(a + whole, fraction, gap * low != _ZERO)


@inline
def scale_ticks(doubled: Any, scale: float) -> tuple[Any, bool]:
    """doubled / 2 / scale to the nearest tick, by long division, and whether that overflows."""
    bits = float64(scale).view(int64)
    exponent = bits >> 52
    divisor = uint64(bits & (2**52 - 1) | (2**52 if exponent else 0))
    shift = 1075 - max(exponent, 1)  # doubled / scale = doubled * 2**shift / divisor
    quotient, rest = doubled // divisor, doubled % divisor
    while shift < 0:
        rest |= quotient & _ONE
        quotient >>= _ONE
        shift += 1
    while shift > 0 and quotient < _HALF:
        rest <<= _ONE
        quotient = quotient << _ONE | uint64(rest >= divisor)
        rest -= divisor if rest >= divisor else _ZERO
        shift -= 1
    quotient = _round_to_even(quotient >> _ONE, quotient << _LAST, rest != _ZERO)
    return quotient, shift > 0 or quotient >= _HALF
