"""The one factory of elementwise kernels."""

from functools import cache
from typing import Any, NamedTuple

from numba import cuda

from fastops._cuda.compiler import Kernel, inline
from fastops._cuda.kernels.items import SIZE, Words, load_bytes, store_bytes
from fastops._cuda.kernels.operations import operate
from fastops._cuda.kernels.scalars import int64, low_bits, uint64
from fastops._cuda.kernels.walk import Walk, offset

PACK_BYTES = 16
ANY = -1


class Operand(NamedTuple):
    address: int  # 0 for a scalar
    walk: Walk
    scalar: Words


@inline
def _fetch(operand: Operand, index: int, size: int, pack: int) -> Any:
    """The bytes of `pack` consecutive items."""
    if not operand.address:
        words = operand.scalar
    else:
        address = operand.address + offset(operand.walk, index)
        if pack == 1 or operand.walk.step:
            return load_bytes(address, size * pack)
        words = load_bytes(address, size)
    if pack == 1:
        return words
    ones = uint64(-1) // uint64(low_bits(-1, 8 * size))  # a 1 at the start of every item
    repeated = int64(uint64(low_bits(words[0], 8 * size)) * ones)
    return repeated, repeated


@inline
def _item(words: Words, start: int) -> Any:
    """Move the item at a byte to the front."""
    return (words[0] if start < 8 else words[1]) >> 8 * (start & 7), words[1]


@cache
def elementwise_kernel(
    fixed_op: int, fixed_forms: tuple[int, ...], arity: int, pack: int
) -> Kernel:
    """With `ANY` op, a kernel that looks up the op and the formats as it runs.

    Otherwise they are constants, which leaves only the code that they need, and each thread loads
    and stores `pack` items at once.
    """

    def map_items(
        count: int,
        first: int,
        op: int,
        forms: Any,
        x: Operand,
        y: Operand,
        z: Operand,
        out: Operand,
    ) -> None:
        if cuda.grid(1) >= count:
            return
        if fixed_op != ANY:
            op, forms = fixed_op, fixed_forms
        index, size = first + cuda.grid(1) * pack, forms[3] & SIZE
        x_size, y_size, z_size = forms[0] & SIZE, forms[1] & SIZE, forms[2] & SIZE
        xs = _fetch(x, index, x_size, pack)
        ys = _fetch(y, index, y_size, pack) if arity > 1 else xs
        zs = _fetch(z, index, z_size, pack) if arity > 2 else xs
        low = high = 0
        for i in range(pack):
            a, b, c = _item(xs, i * x_size), _item(ys, i * y_size), _item(zs, i * z_size)
            result = operate(op, forms, a, b, c)
            if pack == 1:
                low, high = result
            elif i * size < 8:
                low |= low_bits(result[0], 8 * size) << 8 * (i * size)
            else:
                high |= low_bits(result[0], 8 * size) << 8 * (i * size - 8)
        store_bytes(out.address + offset(out.walk, index), size * pack, low, high)

    return Kernel(map_items)
