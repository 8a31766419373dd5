"""Chooses the instruction set, and loads the kernels built for it."""

import os
from collections.abc import Mapping
from functools import cache
from importlib.util import find_spec
from typing import TYPE_CHECKING, cast

from fastops._core.imports import load

try:
    from fastops._cpu.processor import feature_words
except ModuleNotFoundError:
    raise ImportError(
        f"the fastops in {os.path.dirname(os.path.dirname(__file__))} has no compiled kernels. "
        "If that is a checkout, run `pip install -e .` there, or start Python elsewhere."
    ) from None

if TYPE_CHECKING:
    from fastops._cpu.kernels import Kernels
    from fastops._cpu.loops import Loops

# The bits that x86-64-v3 and v4 stand for. The compiler may use any of these instructions.
_AVX2 = {
    # SSE3, SSSE3, FMA, CMPXCHG16B, SSE4.1, SSE4.2, MOVBE, POPCNT, OSXSAVE, AVX and F16C
    "1.ecx": (0, 9, 12, 13, 19, 20, 22, 23, 27, 28, 29),
    "7.ebx": (3, 5, 8),  # BMI1, AVX2 and BMI2
    "80000001.ecx": (0, 5),  # LAHF and LZCNT
    "xcr0": (1, 2),  # the system saves the vector registers
}
_AVX512 = {"7.ebx": (16, 17, 28, 30, 31), "xcr0": (5, 6, 7)}  # F, DQ, CD, BW and VL
_NEON = {"arm64": (0,)}  # every 64-bit Arm processor has it
_NEEDS: dict[str, tuple[Mapping[str, tuple[int, ...]], ...]] = {
    "baseline": (),
    "neon": (_NEON,),
    "avx2": (_AVX2,),
    "avx512": (_AVX2, _AVX512),
}


def available_targets() -> list[str]:
    """What this processor can run, worst first. Loading any other would crash the process."""
    words = feature_words()
    return [
        target
        for target, levels in _NEEDS.items()
        if all(words[word] >> bit & 1 for level in levels for word in level for bit in level[word])
        and find_spec(f"fastops._cpu._{target}_32")
    ]


def _choose_target() -> str:
    cap = os.environ.get("FASTOPS_CPU", "").strip().lower() or "avx512"
    order = list(_NEEDS)
    if cap not in order:
        raise ValueError(f"FASTOPS_CPU={cap!r} must be one of {', '.join(order)}")
    return [target for target in available_targets() if order.index(target) <= order.index(cap)][-1]


_target = _choose_target()


def get_instruction_set() -> str:
    """Return the instruction set of the CPU kernels in use.

    It is the best that the processor has, capped by the environment variable ``FASTOPS_CPU``.
    Results are the same, bit for bit, on all of them.

    Returns
    -------
    str
        ``"baseline"``, ``"neon"``, ``"avx2"`` or ``"avx512"``.

    Examples
    --------
    >>> fastops.get_instruction_set() in ("baseline", "neon", "avx2", "avx512")
    True
    """
    return _target


@cache
def load_loops() -> "Loops":
    return cast("Loops", load(f"fastops._cpu._{_target}_loops"))


@cache
def load_kernels(key_bytes: int) -> "Kernels":
    return cast("Kernels", load(f"fastops._cpu._{_target}_{8 * key_bytes}"))


load("fastops._cpu.scheduler")  # threadpoolctl looks among the libraries that are loaded
