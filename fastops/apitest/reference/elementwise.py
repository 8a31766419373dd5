"""The elementwise ops, which NumPy's ufuncs define."""

from collections.abc import Callable
from functools import partial
from itertools import zip_longest
from typing import Any

import numpy as np
from numpy import ndarray

from fastops.apitest.reference.call import (
    Call,
    Expected,
    Refused,
    as_array,
    check_out,
    flag,
    is_inexact,
    nbytes,
    require,
    ulp,
)

_LOG_ULPS = 4  # the bound of NumPy's vector code, which other devices meet too


def _broadcast(*shapes: tuple[int, ...]) -> tuple[int, ...]:
    """Unlike `np.broadcast_shapes`, it takes a result that is too large to exist."""
    columns = [set(sizes) - {1} for sizes in zip_longest(*map(reversed, shapes), fillvalue=1)]
    require(all(len(sizes) < 2 for sizes in columns), f"shapes {shapes} do not broadcast")
    return tuple(max(sizes, default=1) for sizes in reversed(columns))


def _map(function: Callable[..., Any], inputs: tuple[Any, ...], out: Any) -> Call:
    operands = [
        x if isinstance(x, (int, float, complex)) else as_array(x, name)
        for x, name in zip(inputs, "xy", strict=False)
    ]
    # One item each, since a loop over objects such as None refuses nothing that is empty.
    probes = [np.resize(x.flat[:1], 1) if isinstance(x, ndarray) else x for x in operands]
    try:
        with np.errstate(all="ignore"):
            dtype = np.asarray(function(*probes)).dtype
    except (TypeError, OverflowError, AttributeError) as error:
        raise Refused(str(error)) from None
    shape = _broadcast(*map(np.shape, operands))
    check_out(out, inputs, shape, dtype)
    size = nbytes(shape, dtype)
    return Call(size, lambda: [Expected(np.asarray(function(*operands), order="C"))])


def _log(x: Any, name: Any = None, *, out: Any = None) -> Call:
    call = _map(np.log, (x,), out)

    def compute() -> list[Expected]:
        values = call.compute()[0].values
        if values.dtype.kind != "c":
            return [Expected(values, _LOG_ULPS)]
        # Near the unit circle, rounding |x| costs the small result an ulp of 1.
        return [Expected(values, _LOG_ULPS, float(ulp(np.array(1), values.dtype)))]

    def gradient(upstream: ndarray) -> Expected:
        divisor = x.conj() if x.dtype.kind == "c" else x
        return Expected(np.asarray(upstream / divisor), 4 if x.dtype.kind == "c" else 1)

    has_gradient = isinstance(x, ndarray) and is_inexact(x.dtype)
    return call._replace(
        compute=compute, gradient=gradient if has_gradient else None, op_scratch=call.result_bytes
    )


def _comparison(ufunc: np.ufunc, x: Any, y: Any, name: Any = None, *, out: Any = None) -> Call:
    return _map(ufunc, (x, y), out)


def _binary(ufunc: np.ufunc, x: Any, y: Any, out: Any = None, name: Any = None) -> Call:
    return _map(ufunc, (x, y), out)


def _unary(ufunc: np.ufunc, x: Any, out: Any = None, name: Any = None) -> Call:
    return _map(ufunc, (x,), out)


def _shift_in_zeros(x: Any, y: Any) -> ndarray:
    dtype = np.asarray(np.right_shift(x, y)).dtype
    if dtype.kind not in "iu":
        raise TypeError(f"dtype {dtype} has no fixed width")
    # A negative count becomes a huge one, and so gives 0.
    unsigned = f"u{dtype.itemsize}"
    x, y = (np.asarray(operand, dtype).view(unsigned) for operand in (x, y))
    return np.asarray(x >> y).view(dtype)


def _shift(
    arithmetic: Callable[..., Any],
    logical: Callable[..., Any],
    x: Any,
    y: Any,
    is_arithmetic: Any = True,
    out: Any = None,
    name: Any = None,
) -> Call:
    call = _map(arithmetic if flag(is_arithmetic, "is_arithmetic") else logical, (x, y), out)
    return call._replace(scratch=2 * call.result_bytes)  # both operands, promoted


REFERENCES: dict[str, Callable[..., Call]] = {
    "log": _log,
    "equal": partial(_comparison, np.equal),
    "not_equal": partial(_comparison, np.not_equal),
    "logical_and": partial(_binary, np.logical_and),
    "logical_or": partial(_binary, np.logical_or),
    "logical_xor": partial(_binary, np.logical_xor),
    "logical_not": partial(_unary, np.logical_not),
    "bitwise_and": partial(_binary, np.bitwise_and),
    "bitwise_or": partial(_binary, np.bitwise_or),
    "bitwise_xor": partial(_binary, np.bitwise_xor),
    "bitwise_not": partial(_unary, np.invert),
    "bitwise_left_shift": partial(_shift, np.left_shift, np.left_shift),
    "bitwise_right_shift": partial(_shift, np.right_shift, _shift_in_zeros),
}
