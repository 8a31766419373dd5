"""What every graph that we build needs for its blocks."""

import math
import operator
from typing import Any

import dask.array as da
import numpy as np
from dask.array.utils import meta_from_array

from fastops._core.op import PYTHON_SCALARS, Meta, Op
from fastops._core.statistic import Formula
from fastops._cpu.threads import single_thread
from fastops._dispatch import apply


def apply_to_blocks(op: Op, *blocks: Any) -> Any:
    with single_thread():  # Dask has a thread for each CPU already
        outputs = apply(op, blocks)
    return outputs if len(outputs) > 1 else outputs[0]


def describe(x: Any) -> Any:
    if type(x) in PYTHON_SCALARS:
        return x
    return Meta(tuple(None if math.isnan(size) else size for size in x.shape), x.dtype)


def meta_like(x: da.Array, ndim: int, dtype: Any) -> Any:
    if isinstance(x._meta, np.ma.MaskedArray):  # without its fill value, which may not fit
        return np.ma.empty((0,) * ndim, dtype)
    return meta_from_array(x._meta, ndim, dtype)


def empty(meta: Any, shape: tuple[int, ...]) -> da.Array:
    return da.from_array(np.empty_like(meta, shape=shape), -1, asarray=False)


def split_outputs(formula: Formula, blocks: da.Array) -> tuple[da.Array, ...]:
    """If the measure has several outputs, each block is a tuple of them."""
    kinds = formula.measure.outputs
    if not kinds[1:]:
        return (blocks,)
    return tuple(
        blocks.map_blocks(
            operator.itemgetter(at),
            meta=blocks._meta if kind.may_miss else np.empty((0,) * blocks.ndim, dtype),
        )
        for at, (kind, dtype) in enumerate(zip(kinds, formula.dtypes, strict=True))
    )
