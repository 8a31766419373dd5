"""Chooses the instruction set, and loads the kernels built for it."""

import importlib
import os
from functools import cache
from importlib.util import find_spec
from typing import TYPE_CHECKING, cast

from numpy._core._multiarray_umath import __cpu_features__

if TYPE_CHECKING:
    from fastops._cpu.kernels import Kernels
    from fastops._cpu.loops import Loops

_AVX2 = ("AVX2", "FMA3", "F16C", "POPCNT")
_NEEDS = {
    "baseline": (),
    "avx2": _AVX2,
    "avx512": (*_AVX2, "AVX512F", "AVX512BW", "AVX512CD", "AVX512DQ", "AVX512VL"),
}


def available_targets() -> list[str]:
    """What this processor can run, worst first. Loading any other would crash the process."""
    return [
        target
        for target, features in _NEEDS.items()
        if all(__cpu_features__.get(feature) for feature in features)
        and find_spec(f"fastops._cpu._{target}_32")
    ]


def _choose_target() -> str:
    cap = os.environ.get("FASTOPS_CPU", "").strip().lower() or "avx512"
    order = list(_NEEDS)
    if cap not in order:
        raise ValueError(f"FASTOPS_CPU={cap!r} must be one of {', '.join(order)}")
    usable = [target for target in available_targets() if order.index(target) <= order.index(cap)]
    if not usable:
        raise ImportError(
            f"the fastops in {os.path.dirname(os.path.dirname(__file__))} has no compiled kernels. "
            "If that is a checkout, run `pip install -e .` there, or start Python elsewhere."
        )
    return usable[-1]


_target = _choose_target()


def get_instruction_set() -> str:
    """Return the instruction set of the CPU kernels in use.

    It is the best that the processor has, capped by the environment variable ``FASTOPS_CPU``.
    Results are the same, bit for bit, on all of them.

    Returns
    -------
    str
        ``"baseline"``, ``"avx2"`` or ``"avx512"``.

    Examples
    --------
    >>> fastops.get_instruction_set() in ("baseline", "avx2", "avx512")
    True
    """
    return _target


@cache
def load_loops() -> "Loops":
    return cast("Loops", importlib.import_module(f"fastops._cpu._{_target}_loops"))


@cache
def load_kernels(key_bytes: int) -> "Kernels":
    return cast("Kernels", importlib.import_module(f"fastops._cpu._{_target}_{8 * key_bytes}"))
