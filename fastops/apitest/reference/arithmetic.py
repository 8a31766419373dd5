"""Results that are rounded once to float64, from float64 steps that lose nothing.

`np.longdouble` would not do: on Windows and Apple Silicon it is float64.
"""

import numpy as np
from numpy import ndarray


def _parts(x: ndarray) -> tuple[ndarray, ndarray]:
    """Two floats that add up to x. Those of integers are so short that a few add up exactly."""
    if x.dtype.kind == "f":
        return x.astype(float), np.zeros(())
    high, low = np.divmod(x.astype(f"{x.dtype.kind}8", copy=False), 1 << 32)
    return high * 2.0**32, low.astype(float)


def _exact_sum(a: ndarray, b: ndarray) -> tuple[ndarray, ndarray]:
    """The rounded sum, and what the rounding lost (Knuth)."""
    total = a + b
    from_b = total - a
    return total, (a - (total - from_b)) + (b - from_b)


def _leading_half(x: ndarray) -> ndarray:
    spread = x * (2.0**27 + 1)
    return np.asarray(spread - (spread - x))


def _exact_product(a: ndarray, b: ndarray) -> tuple[ndarray, ndarray]:
    """The rounded product, and what the rounding lost (Dekker)."""
    product, a_high, b_high = a * b, _leading_half(a), _leading_half(b)
    a_low, b_low = a - a_high, b - b_high
    return product, a_high * b_high - product + a_high * b_low + a_low * b_high + a_low * b_low


def midpoint(lower: ndarray, upper: ndarray) -> ndarray:
    (a, a_rest), (b, b_rest) = _parts(lower), _parts(upper)
    return np.asarray(np.where(np.isinf(a + b), a / 2 + b / 2, ((a + b) + (a_rest + b_rest)) / 2))


def offsets_from_midpoint(integers: ndarray, lower: ndarray, upper: ndarray) -> ndarray:
    (x, x_rest), (a, a_rest), (b, b_rest) = _parts(integers), _parts(lower), _parts(upper)
    return np.asarray((x - (a + b) / 2) + (x_rest - (a_rest + b_rest) / 2))


def interpolate(lower: ndarray, upper: ndarray, weight: ndarray) -> ndarray:
    """Off by half an ulp of the larger neighbour, or 3/4 if subnormal. Both must be finite.

    1. Scale both neighbours to below 1, so that nothing overflows or underflows.
    2. Compute a + (b - a) * weight, and add up beside it what each step loses.
    3. Add that, and scale back.
    """
    (a, a_rest), (b, b_rest) = _exact_sum(*_parts(lower)), _exact_sum(*_parts(upper))
    exponent = np.frexp(np.maximum(np.abs(a), np.abs(b)))[1]
    a, b = np.ldexp(a, -exponent), np.ldexp(b, -exponent)
    lost = np.ldexp(a_rest + (b_rest - a_rest) * weight, -exponent)
    gap, rest = _exact_sum(b, -a)
    lost += rest * weight
    step, rest = _exact_product(gap, weight)
    lost += rest
    total, rest = _exact_sum(a, step)
    return np.asarray(np.ldexp(total + (lost + rest), exponent))
