"""The reference's float64 arithmetic, against fractions."""

import math
from fractions import Fraction

import awkward
import numpy as np
import pytest

from fastops.apitest.reference import arithmetic


def draw(rng, dtype, rows):
    """Sorted columns of finite values, and the same as fractions."""
    pool = np.concatenate(
        [awkward.values(rng, 300, np.dtype(dtype), kind) for kind in ("bits", "extremes", "random")]
    )
    values = np.sort(rng.choice(pool[np.isfinite(pool)], (rows, 2000)), axis=0)
    return values, [list(map(Fraction, row)) for row in values.tolist()]


@pytest.mark.parametrize("dtype", ["f4", "f8", "i1", "i8", "u8"])
def test_midpoints_and_interpolation(rng, dtype):
    (lower, upper), exact = draw(rng, dtype, 2)
    weights = rng.random(lower.size) ** rng.choice([1e-9, 1, 9], lower.size)
    with np.errstate(all="ignore"):
        middles = arithmetic.midpoint(lower, upper)
        values = arithmetic.interpolate(lower, upper, weights)
    assert middles.tolist() == [float((a + b) / 2) for a, b in zip(*exact, strict=True)]
    for a, b, weight, value in zip(*exact, weights, values, strict=True):
        error = abs(Fraction(value) - (a + (b - a) * Fraction(weight)))
        ulps = error / Fraction(math.ulp(max(abs(a), abs(b))))
        assert ulps < (0.501 if abs(value) > 2.0**-1022 else 0.751)


@pytest.mark.parametrize("dtype", ["u1", "i8", "u8"])
def test_offsets_of_large_integers_lose_no_digit(rng, dtype):
    (lower, x, upper), exact = draw(rng, dtype, 3)
    wanted = [float(x - (a + b) / 2) for a, x, b in zip(*exact, strict=True)]
    assert arithmetic.offsets_from_midpoint(x, lower, upper).tolist() == wanted
