"""Seeded data for the tensors of a config."""

import zlib
from contextlib import suppress
from enum import Enum
from typing import Any

import numpy as np
from numpy import ndarray
from numpy.random import Generator

from fastops._core.dtypes import DType
from fastops.apitest.config import DTYPES, Config, TensorSpec

BLOCK = 1 << 16  # items made or compared at a time, so that temporaries stay small


class Draw(Enum):
    """Each case runs on both: a NaN would hide every other value from `median`."""

    PLAIN = "plain"  # positive floats that seldom repeat, and integers of the whole range
    AWKWARD = "awkward"  # also ties, negative numbers, both zeros, infinities and NaN


def generator(config: Config) -> Generator:
    """It depends on the call, but not on its spacing, its line or its worker."""
    return np.random.default_rng(zlib.crc32(ascii(config).encode()))


def with_stand_ins(config: Config) -> Config:
    """Arrays of the right shapes and dtypes that take no memory."""
    return config.replace_leaves(
        TensorSpec, lambda _, spec: np.broadcast_to(np.zeros((), DTYPES[spec.dtype]), spec.shape)
    )


def with_data(config: Config, draw: Draw, rng: Generator) -> Config:
    # Without these among the data, `equal(x, 7.5)` and `nodata=-9999` would test nothing.
    named = [config.arguments.get(name) for name in ("x", "y", "nodata")]
    scalars = [value for value in named if isinstance(value, (int, float, complex))]

    def make(parameter: str, spec: TensorSpec) -> ndarray:
        dtype = DTYPES[spec.dtype]
        array = np.empty(spec.shape, dtype)
        for block in blocks(array):
            if parameter == "q":
                block[:] = (
                    rng.integers(0, 2, block.size)
                    if dtype.kind in "biu"
                    else rng.random(block.size)
                )
            elif parameter == "y" and config.op.endswith("_shift") and dtype.kind in "iu":
                beyond = 4 if draw is Draw.AWKWARD else 0
                block[:] = rng.integers(-beyond, 8 * dtype.itemsize + beyond, block.size)
            else:
                _fill_plain(block, rng)
                if draw is Draw.AWKWARD:
                    _make_awkward(block, scalars, rng)
        return array

    return config.replace_leaves(TensorSpec, make)


def upstream_gradient(shape: tuple[int, ...], dtype: DType, rng: Generator) -> ndarray:
    """Not ones, with which a rule that ignores it would pass."""
    array = np.empty(shape, dtype)
    for block in blocks(array):
        for part in _parts(block):
            part[:] = rng.uniform(0.5, 1.5, block.size)
    return array


def blocks(array: ndarray) -> list[ndarray]:
    """Views, if the array is C-ordered."""
    flat = array.reshape(-1)
    return [flat[start : start + BLOCK] for start in range(0, flat.size, BLOCK)]


def _parts(block: ndarray) -> tuple[ndarray, ...]:
    return (block.real, block.imag) if block.dtype.kind == "c" else (block,)


def _fill_plain(block: ndarray, rng: Generator) -> None:
    if block.dtype.kind == "b":
        block[:] = rng.integers(0, 2, block.size, bool)
    elif block.dtype.kind in "iu":
        block[:] = np.frombuffer(rng.bytes(block.nbytes), block.dtype)
    else:
        for part in _parts(block):
            part[:] = rng.lognormal(0, 1, block.size)


def _make_awkward(block: ndarray, scalars: list[Any], rng: Generator) -> None:
    dtype = block.dtype
    if dtype.kind == "b":
        return
    is_integer = dtype.kind in "iu"
    common: list[float] = [0, 0, 0, 1, 1, 2, 3, -1, -2]
    if is_integer:
        common += [np.iinfo(dtype).min, np.iinfo(dtype).max]
    else:
        common = 2 * [*common, -0.0, np.nan, np.nan] + [np.inf, -np.inf]
    for part in _parts(block):
        _sprinkle(part, common, 0.6, rng)
    _sprinkle(block, scalars, 0.2, rng)
    if not is_integer and block.size > 1:
        block[rng.integers(block.size)] = np.nan


def _sprinkle(block: ndarray, values: list[Any], share: float, rng: Generator) -> None:
    held = []
    for value in values:
        with suppress(OverflowError, TypeError, ValueError):  # the dtype has no such value
            held.append(np.array(value, block.dtype))
    if held:
        chosen = rng.random(block.size) < share
        block[chosen] = rng.choice(np.stack(held), np.count_nonzero(chosen))
