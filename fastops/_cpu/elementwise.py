"""Runs an elementwise op on NumPy arrays: NumPy's loops or faster ones, shared among threads."""

from functools import lru_cache, partial
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy import ndarray

from fastops._core.dtypes import DType, native
from fastops._core.op import Elementwise, MapPlan
from fastops._cpu.targets import load_loops

if TYPE_CHECKING:
    from fastops._cpu.loops import DirectLoops, Loop

_BYTE_SECONDS = 9e-12  # in the cache, where it decides whether threads pay
_LOG_SECONDS = {"f": 0.4e-9, "c": 30e-9}


def _log_table(dtype: DType) -> ndarray:
    with np.errstate(all="ignore"):
        logs: ndarray = np.log(np.arange(256, dtype=np.uint8).view(dtype))
    table: ndarray = logs.view(np.uint16) | np.isinf(logs) << 16 | np.isnan(logs) << 17
    return table


@lru_cache(maxsize=256)
def find_loop(op: Elementwise, dtypes: tuple[DType, ...], x_dtype: DType) -> "Loop | None":
    """`dtypes` are those of the ufunc's loop, and `x_dtype` is that of its first input."""
    loops = load_loops()
    if any(dtype.kind not in "biufc" or dtype.isbuiltin > 1 for dtype in dtypes):
        return None
    seconds = _BYTE_SECONDS * sum(dtype.itemsize for dtype in dtypes)
    if op.ufunc is np.log:
        seconds = _LOG_SECONDS[dtypes[0].kind]
        if x_dtype.itemsize == 1:
            return loops.table_loop("log", _log_table(x_dtype), (x_dtype, dtypes[1]), seconds)
    signature = dtypes
    if op.fills_with_zeros:
        signature = tuple(np.dtype(dtype.char.upper()) for dtype in dtypes)
    name = op.ufunc.__name__
    return (
        loops.find_predicate(name, dtypes, seconds)
        or loops.integer_loop(name, signature[0].kind == "i", dtypes, seconds)
        or loops.numpy_loop(op.ufunc, signature, dtypes, seconds)
    )


def _loop_for(op: Elementwise, dtypes: tuple[DType, ...] | None, inputs: Any) -> "Loop | None":
    """None leaves the call to the ufunc itself: text, times, long doubles and rare casts."""
    given = [x.dtype for x in inputs if isinstance(x, ndarray)]
    if dtypes is None or any(dtype.kind not in "biufc" for dtype in given):
        return None
    loop = find_loop(op, dtypes, native(given[0]))
    arrays = ((at, x.dtype) for at, x in enumerate(inputs) if isinstance(x, ndarray))
    return loop if loop and all(loop.reads(*array) for array in arrays) else None


def _choose_loop(op: Elementwise, *inputs: Any) -> "Loop | None":
    """For these types, whatever the shapes and values."""
    probes = [np.empty(0, x.dtype) if isinstance(x, ndarray) else type(x)(1) for x in inputs]
    try:
        return _loop_for(op, op.plan(*probes).loop_dtypes, probes)
    except TypeError:
        return None


@lru_cache(maxsize=256)
def direct_loops(op: Elementwise) -> "DirectLoops":
    return load_loops().DirectLoops(partial(_choose_loop, op))


def map_items(op: Elementwise, plan: MapPlan, inputs: tuple[Any, ...], out: ndarray | None) -> Any:
    """The result, which is not empty. A 0-d one may be a NumPy scalar."""
    if (result := direct_loops(op).run(inputs, out)) is not None:
        return result
    if loop := _loop_for(op, plan.loop_dtypes, inputs):
        arrays = tuple(
            x if isinstance(x, ndarray) else np.array(x, dtype)
            for x, dtype in zip(inputs, loop.dtypes, strict=False)
        )
        if (result := loop.run(arrays, out)) is not None:  # else NumPy says that it is too large
            return result
    return op.ufunc(*inputs) if out is None else op.ufunc(*inputs, out)
