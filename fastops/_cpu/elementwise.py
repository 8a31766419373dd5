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

# With fewer items, the ufunc itself is done before NumPy's iterator is set up for our loops.
LOOP_ITEMS = 8192

_BYTE_SECONDS = 7e-12  # in the cache, where it decides whether threads pay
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
        loops.float_loop(name, dtypes, seconds)
        or loops.narrow_shift_loop(name, signature[0].kind == "i", dtypes, seconds)
        or loops.numpy_loop(op.ufunc, signature, dtypes, seconds)
    )


def _loop_without_casts(op: Elementwise, *inputs: Any) -> "Loop | None":
    probes = [np.empty(0, x.dtype) if type(x) is ndarray else type(x)(1) for x in inputs]
    try:
        dtypes = op.plan(*probes).loop_dtypes
    except TypeError:
        return None
    loop = dtypes and find_loop(op, dtypes, getattr(probes[0], "dtype", dtypes[0]))
    if loop and all(
        type(x) is not ndarray or (x.dtype == dtype and x.dtype.char not in "gG")
        for x, dtype in zip(probes, loop.dtypes, strict=False)
    ):
        return loop
    return None


@lru_cache(maxsize=256)
def direct_loops(op: Elementwise) -> "DirectLoops":
    return load_loops().DirectLoops(partial(_loop_without_casts, op))


def map_items(op: Elementwise, plan: MapPlan, inputs: tuple[Any, ...], out: ndarray | None) -> Any:
    """The result, which is not empty. A 0-d one may be a NumPy scalar."""
    if out is None and (result := direct_loops(op).run(inputs)) is not None:
        return result
    if ((plan.size or 0) >= LOOP_ITEMS or op.fills_with_zeros) and plan.loop_dtypes:
        arrays = tuple(
            x if isinstance(x, ndarray) else np.array(x, dtype)
            for x, dtype in zip(inputs, plan.loop_dtypes, strict=False)
        )
        loop = find_loop(op, plan.loop_dtypes, native(arrays[0].dtype))
        if loop and all(array.dtype.kind in "biufc" for array in arrays):
            return loop.run(arrays, out)
    return op.ufunc(*inputs) if out is None else op.ufunc(*inputs, out)
