"""Says how a result differs from what the reference expects."""

import numpy as np
from numpy import ndarray

from fastops.apitest.inputs import BLOCK
from fastops.apitest.reference.call import Expected, is_inexact, ulp


def difference(actual: ndarray, expected: Expected) -> str | None:
    wanted = expected.values
    if actual.shape != wanted.shape:
        return f"has shape {actual.shape}, but the reference has {wanted.shape}"
    if actual.dtype != wanted.dtype:
        return f"has dtype {actual.dtype}, but the reference has {wanted.dtype}"
    got, want = actual.reshape(-1), wanted.reshape(-1)
    slack = np.broadcast_to(expected.slack, wanted.shape).reshape(-1)
    count, first = 0, 0
    for start in range(0, got.size, BLOCK):
        block = slice(start, start + BLOCK)
        wrong = np.flatnonzero(~_agree(got[block], want[block], slack[block], expected))
        if wrong.size and not count:
            first = start + int(wrong[0])
        count += wrong.size
    if not count:
        return None
    where = list(map(int, np.unravel_index(first, wanted.shape)))
    return (
        f"differs in {count} of {got.size} elements: at {where} it is {got[first]!s}, "
        f"but the reference has {want[first]!s}"
    )


def _agree(got: ndarray, want: ndarray, slack: ndarray, expected: Expected) -> ndarray:
    agree: ndarray = got == want
    if want.dtype.kind == "O":
        agree |= (got != got) & (want != want)
    if not is_inexact(want.dtype) or (agree.all() and not expected.positive_zeros):
        return agree
    dtype = want.dtype
    got, want = (a.astype(complex if dtype.kind == "c" else float) for a in (got, want))
    tolerance = slack + expected.ulps * ulp(np.abs(want), dtype)

    def close(a: ndarray, b: ndarray) -> ndarray:
        near: ndarray = np.where(np.isfinite(b), np.abs(a - b) <= tolerance, a == b)
        either: ndarray = near | (np.isnan(a) & np.isnan(b))
        return either

    agree = close(got.real, want.real)
    if dtype.kind == "c":
        agree &= close(got.imag, want.imag)
    if expected.positive_zeros:
        agree &= (got != 0) | ~np.signbit(got)
    return agree
