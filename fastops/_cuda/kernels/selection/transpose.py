"""Turns 32 keys into bit planes, as one transposes a matrix of 32 x 32 bits.

Swap the two off-diagonal blocks of 16 x 16 bits, then those of 8 x 8 within each block, and so on
down to single bits. Whole bytes move with `prmt`, and smaller fields with a shift and `lop3`.
"""

from typing import Any

from llvmlite import ir
from numba.cuda import cgutils, types

from fastops._cuda.kernels.intrinsics import intrinsic, ptx

_WORD = ir.IntType(32)


def _exchange(builder: Any, a: Any, b: Any, width: int) -> tuple[Any, Any]:
    """Of each two fields of `width` bits, swap the upper one of a with the lower one of b."""

    def run(instruction: str, *words: Any) -> Any:
        registers = "=r" + ",r" * (len(words) - 1) + ",n"  # the last is a constant
        return ptx(builder, instruction, registers, _WORD, words)

    if width >= 8:
        picks = (0x5410, 0x7632) if width == 16 else (0x6240, 0x7351)
        lower, upper = (run("prmt.b32", a, b, _WORD(pick)) for pick in picks)
        return lower, upper
    lower_fields, blend = _WORD((2**32 - 1) // (2**width + 1)), _WORD(0xE4)  # a if c else b
    return (
        run("lop3.b32", a, builder.shl(b, _WORD(width)), lower_fields, blend),
        run("lop3.b32", builder.lshr(a, _WORD(width)), b, lower_fields, blend),
    )


@intrinsic
def transpose(typing: Any, keys: Any, item: Any) -> Any:
    """32 keys as a word for each of their bits, from the sign down. Bit i of a word is of key i."""
    result = types.UniTuple(types.uint32, max(item.bitwidth, 16))

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        whole, planes = cgutils.unpack_tuple(builder, values[0]), []
        for shift in range(0, keys.dtype.bitwidth, 32):
            words = [builder.trunc(builder.lshr(key, key.type(shift)), _WORD) for key in whole]
            for width in (16, 8, 4, 2, 1):
                for i in (i for i in range(32) if not i & width):
                    j = i + width
                    words[i], words[j] = _exchange(builder, words[i], words[j], width)
            planes += words
        return context.make_tuple(builder, result, planes[len(result) - 1 :: -1])

    return result(keys, item), generate
