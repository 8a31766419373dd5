"""Contests of the triangles and elementwise ops against NumPy and torch, with results checked."""

from functools import partial
from importlib.util import find_spec
from typing import Any

import numpy as np

import fastops
from benchmarks.timing import Contest

# Our name, then NumPy's and torch's where they differ
_NAMES = {
    "equal": ("equal", "eq"),
    "not_equal": ("not_equal", "ne"),
    "bitwise_left_shift": ("left_shift", "bitwise_left_shift"),
    "bitwise_right_shift": ("right_shift", "bitwise_right_shift"),
}
ELEMENTWISE = (
    "log", "equal", "not_equal", "logical_and", "logical_or", "logical_xor", "logical_not",
    "bitwise_and", "bitwise_or", "bitwise_xor", "bitwise_not", "bitwise_left_shift",
    "bitwise_right_shift",
)  # fmt: skip
INTEGERS = ("bool", "int8", "uint8", "int16", "int32", "int64")
NUMBERS = (*INTEGERS, "float16", "float32", "float64", "complex64", "complex128")


def dtypes_of(name: str) -> tuple[str, ...]:
    return INTEGERS["shift" in name :] if name.startswith("bitwise") else NUMBERS


def ufunc_of(name: str) -> np.ufunc:
    return getattr(np, _NAMES.get(name, (name,))[0])


def operand(shape: tuple[int, ...], dtype: str, seed: int = 0) -> np.ndarray:
    return np.asarray(np.random.default_rng(seed).uniform(1, 6, shape)).astype(dtype)


def elementwise(name: str, *inputs: np.ndarray, note: str = "") -> Contest:
    ours, theirs = (partial(f, *inputs) for f in (getattr(fastops, name), ufunc_of(name)))
    result = ours()
    np.testing.assert_allclose(result, theirs(), rtol=1e-3 if name == "log" else 0, strict=True)
    contestants: dict[str, Any] = {"fastops": [ours], "numpy": [theirs]}
    if find_spec("torch"):
        import torch

        function = getattr(torch, _NAMES.get(name, (name,))[-1])
        # torch ignores the width of a 0-d operand, and would write a narrower result.
        tensors = (torch.from_numpy(np.atleast_1d(x)) for x in inputs)
        contestants["torch"] = [partial(function, *tensors)]
    operands = " ".join(f"{x.dtype}[{'x'.join(map(str, x.shape))}]" for x in inputs)
    return Contest(f"{name} {operands} {note}".strip(), result.size, contestants)


def same_shape(name: str, dtype: str, size: int) -> Contest:
    return elementwise(name, *(operand((size,), dtype, seed) for seed in range(ufunc_of(name).nin)))


def triangle(side: str, rows: int, cols: int, offset: int = 0, dtype: str = "int64") -> Contest:
    name = f"{side}_indices"
    ours = partial(getattr(fastops, name), rows, cols, offset, dtype)
    theirs = partial(getattr(np, name), rows, offset, cols)
    pairs = ours()
    np.testing.assert_array_equal(pairs, theirs())
    contestants: dict[str, Any] = {"fastops": [ours], "numpy": [theirs]}
    if find_spec("torch"):
        import torch

        call = partial(getattr(torch, name), rows, cols, offset, dtype=getattr(torch, dtype))
        contestants["torch"] = [call]
    return Contest(f"{name}({rows}, {cols}, {offset}, {dtype})", pairs.shape[1], contestants)
