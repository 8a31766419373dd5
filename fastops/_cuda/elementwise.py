"""Chooses and launches the kernel of an elementwise operation."""

import math
from typing import Any

import numpy as np

from fastops._core.dtypes import DType
from fastops._cuda.array import DeviceArray, check_dtype
from fastops._cuda.axes import Axes, broadcast_axes
from fastops._cuda.kernels.elementwise import ANY, PACK_BYTES, Operand, elementwise_kernel
from fastops._cuda.kernels.items import BOOL, SIZE, format_of
from fastops._cuda.kernels.operations import NAMES
from fastops._cuda.kernels.walk import Walk
from fastops._cuda.queue import Queue, Scratch, words_of

# Below this many items a launch takes longer than the work, so no kernel of its own is compiled.
SPECIALISE_FROM = 2**18

_NO_WALK = Walk(1, 0, 0, 0)
_UNUSED = Operand(0, _NO_WALK, (0, 0))


def _can_pack(x: DeviceArray, axes: Axes, pack: int) -> bool:
    """Whether each run of `pack` items is one item repeated, or aligned and contiguous."""
    (size, step), *outer = axes
    if outer and size % pack:
        return False
    alignment = math.gcd(x.address, *(outer_step for _, outer_step in outer))
    return step == 0 or (step == x.dtype.itemsize and alignment % (pack * step) == 0)


def as_inputs(inputs: tuple[Any, ...], dtypes: tuple[DType, ...]) -> tuple[Any, ...]:
    """Scalars become 0-d NumPy arrays of the loop's dtypes. Kernels convert the device arrays."""
    for x, dtype in zip(inputs, dtypes, strict=False):
        check_dtype(dtype)
        if isinstance(x, DeviceArray) and x.dtype.kind == dtype.kind in "mM" and x.dtype != dtype:
            raise TypeError(
                f"the CUDA back end cannot convert dtype {x.dtype} to {dtype}: use one unit"
            )
    with np.errstate(all="ignore"):
        return tuple(
            x if isinstance(x, DeviceArray) else np.array(x, dtype)
            for x, dtype in zip(inputs, dtypes, strict=False)
        )


def map_into(
    queue: Queue, name: str, inputs: tuple[Any, ...], out: DeviceArray, may_vary: bool = False
) -> DeviceArray:
    """Inputs are device arrays and 0-d NumPy arrays. None may overlap `out`.

    If they `may_vary`, they are those of the op itself, and a replay may bring other scalars.
    """
    size = out.size
    if not size:
        return out
    scratch, op = Scratch(queue), NAMES.index(name)
    arguments = (*inputs, *[None] * (3 - len(inputs)), out)
    forms = tuple(BOOL + 1 if x is None else format_of(x.dtype) for x in arguments)
    pack = PACK_BYTES // max(form & SIZE for form in forms)
    operands = []
    for place, x in enumerate(arguments):
        if isinstance(x, DeviceArray):
            axes = broadcast_axes(x, out.shape)
            operands.append(Operand(x.address, scratch.walk(axes), (0, 0)))
            if not _can_pack(x, axes, pack) or (x is out and axes[0][1] == 0):
                pack = 1
        elif x is None:
            operands.append(_UNUSED)
        else:
            words = queue.variable(place, x) if may_vary else words_of(x)
            operands.append(Operand(0, _NO_WALK, words))
    done = 0
    if size >= SPECIALISE_FROM:
        queue.launch_each(
            elementwise_kernel(op, forms, len(inputs), pack), size // pack, 0, op, forms, *operands
        )
        done = size - size % pack
    if done < size:
        general = elementwise_kernel(ANY, (0, 0, 0, 0), 3, 1)
        queue.launch_each(general, size - done, done, op, forms, *operands)
    return out
