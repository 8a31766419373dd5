"""What each elementwise operation does to one item, with NumPy's corner cases."""

import math
from typing import Any

from fastops._cuda.compiler import inline
from fastops._cuda.kernels.items import (
    COMPLEX,
    FLOAT,
    SIGNED,
    SIZE,
    TIME,
    UNSIGNED,
    Number,
    Words,
    pack,
    unpack,
)
from fastops._cuda.kernels.scalars import INT64_MIN, float32, float64, int64, low_bits, uint64

# NumPy's names. Predicates come first, then what works on bits, then what gives floats.
NAMES = (
    "equal", "not_equal", "logical_and", "logical_or", "logical_xor", "logical_not",
    "bitwise_and", "bitwise_or", "bitwise_xor", "invert",
    "left_shift", "right_shift", "logical_right_shift",
    "log", "add", "subtract", "multiply", "divide", "absolute", "sign", "conjugate",
    "astype", "where",
)  # fmt: skip
(
    EQUAL, NOT_EQUAL, LOGICAL_AND, LOGICAL_OR, LOGICAL_XOR, LOGICAL_NOT,
    AND, OR, XOR, INVERT,
    LEFT_SHIFT, RIGHT_SHIFT, LOGICAL_RIGHT_SHIFT,
    LOG, ADD, SUBTRACT, MULTIPLY, DIVIDE, ABSOLUTE, SIGN, CONJUGATE,
    ASTYPE, WHERE,
) = range(len(NAMES))  # fmt: skip

_LOG_2 = math.log(2)


@inline
def _is_true(x: Number, form: int) -> bool:
    return x.real != 0 or x.imag != 0 if form >= FLOAT else x.integer != 0


@inline
def _are_equal(x: Number, y: Number, x_form: int, y_form: int) -> bool:
    if max(x_form, y_form) >= FLOAT:
        return x.real == y.real and x.imag == y.imag
    if max(x_form, y_form) >= TIME and x.integer == INT64_MIN:
        return False  # NaT
    same_meaning = (x_form == UNSIGNED + 8) == (y_form == UNSIGNED + 8)
    return x.integer == y.integer and (same_meaning or x.integer >= 0)


@inline
def _predicate(op: int, x: Number, y: Number, x_form: int, y_form: int) -> bool:
    if op <= NOT_EQUAL:
        return _are_equal(x, y, x_form, y_form) == (op == EQUAL)
    a, b = _is_true(x, x_form), _is_true(y, y_form)
    if op == LOGICAL_AND:
        return a & b
    if op == LOGICAL_OR:
        return a | b
    return a != b if op == LOGICAL_XOR else not a


@inline
def _bitwise(op: int, x: int, y: int, form: int) -> Any:
    if op == AND:
        return x & y
    if op == OR:
        return x | y
    if op == XOR:
        return x ^ y
    if op == INVERT:
        return x ^ 1 if form < UNSIGNED else ~x
    bits = 8 * (form & SIZE)
    fits = 0 <= y < bits
    if op == RIGHT_SHIFT and form >= SIGNED:
        return x >> (y if fits else 63)
    if not fits:
        return 0
    return x << y if op == LEFT_SHIFT else int64(uint64(low_bits(x, bits)) >> uint64(y))


@inline
def _log_of_modulus(x: Number) -> float:
    a, b = abs(x.real), abs(x.imag)
    if a < b:
        a, b = b, a
    if 0.5 < a < 1.5:
        return math.log1p((a - 1) * (a + 1) + b * b) / 2
    # Scaling keeps the modulus from overflowing, and from losing digits among the subnormals.
    if a > 1e300:
        return math.log(math.hypot(a / 2, b / 2)) + _LOG_2
    if a < 1e-300:
        return math.log(math.hypot(a * 2.0**60, b * 2.0**60)) - 60 * _LOG_2
    return math.log(math.hypot(a, b))


@inline
def _complex_quotient(x: Number, y: Number) -> tuple[float, float]:
    """Smith's method, which squares nothing."""
    if y.real == 0 and y.imag == 0:
        return x.real / abs(y.real), x.imag / abs(y.real)
    if abs(y.real) >= abs(y.imag):
        ratio = y.imag / y.real
        size = y.real + y.imag * ratio
        return (x.real + x.imag * ratio) / size, (x.imag - x.real * ratio) / size
    ratio = y.real / y.imag
    size = y.imag + y.real * ratio
    return (x.real * ratio + x.imag) / size, (x.imag * ratio - x.real) / size


@inline
def _arithmetic(op: int, x: Number, y: Number, form: int) -> tuple[float, float]:
    """In float64, since rounding that again gives what a narrower float would have."""
    if op == LOG:
        if form >= COMPLEX:
            return _log_of_modulus(x), math.atan2(x.imag, x.real)
        return math.log(x.real) if form == FLOAT + 8 else float64(math.log(float32(x.real))), 0.0
    if op == ADD:
        return x.real + y.real, x.imag + y.imag
    if op == SUBTRACT:
        return x.real - y.real, x.imag - y.imag
    if op == DIVIDE:
        return _complex_quotient(x, y) if form >= COMPLEX else (x.real / y.real, 0.0)
    if op == CONJUGATE:
        return x.real, -x.imag
    # Gradients need these three for real numbers only.
    if op == MULTIPLY:
        return x.real * y.real, 0.0
    if op == ABSOLUTE:
        return abs(x.real), 0.0
    if op == SIGN:
        return 1.0 if x.real > 0 else -1.0 if x.real < 0 else abs(x.real), 0.0
    return x.real, x.imag


@inline
def operate(op: int, forms: tuple[int, int, int, int], x: Words, y: Words, z: Words) -> Any:
    """`forms` are those of x, y, z and the result. Bits above the result are unspecified."""
    x_form, y_form, z_form, form = forms
    if op == WHERE:
        x, x_form = (y, y_form) if x[0] & 0xFF else (z, z_form)
    if op >= ASTYPE and x_form == form:
        return x
    a, b = unpack(x, x_form), unpack(y, y_form)
    if op <= LOGICAL_NOT:
        return int64(_predicate(op, a, b, x_form, y_form)), int64(0)
    if op <= LOGICAL_RIGHT_SHIFT:
        return _bitwise(op, a.integer, b.integer, form), int64(0)
    if op == ASTYPE and form < FLOAT:
        return int64(_is_true(a, x_form)) if form < UNSIGNED else a.integer, int64(0)
    real, imag = _arithmetic(op, a, b, form)
    return pack(real, imag, form)
