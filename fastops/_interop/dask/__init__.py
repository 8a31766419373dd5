"""Dask arrays: lazy, exact results for any axis and chunking."""

from collections.abc import Callable
from functools import partial
from typing import Any

import dask.array as da
import numpy as np

from fastops._core.arguments import check_where
from fastops._core.containers import Adapter, as_operand, as_where
from fastops._core.dtypes import no_marker
from fastops._core.lanes import Axes, Groups, Lanes
from fastops._core.op import PYTHON_SCALARS, Elementwise, Reduction
from fastops._core.statistic import Formula
from fastops._dispatch import apply
from fastops._interop.dask.axes import reduce_axes, reduce_whole_columns
from fastops._interop.dask.blocks import apply_to_blocks, describe, empty, meta_like
from fastops._interop.dask.groups import reduce_groups
from fastops._interop.dask.windows import reduce_windows


def _as_dask(x: Any, name: str) -> Any:
    if isinstance(x, da.Array) or type(x) in PYTHON_SCALARS:
        return x
    array = x if isinstance(x, np.ma.MaskedArray) else as_operand(x, name)
    return da.from_array(array, "auto" if array.size else -1, asarray=False)


def _broadcast(function: Any, operands: list[Any], ndim: int, name: str, meta: Any) -> da.Array:
    pairs = [
        part
        for x in operands
        for part in (x, tuple(range(x.ndim))[::-1] if isinstance(x, da.Array) else None)
    ]
    return da.blockwise(
        function, tuple(range(ndim))[::-1], *pairs, token=f"fastops-{name}", meta=meta
    )


def _mask_absent(x: Any, where: Any) -> Any:
    return np.ma.MaskedArray(np.ma.getdata(x), np.ma.getmaskarray(x) | ~as_where(where))


def _unmask(formula: Formula, block: Any) -> Any:
    if formula.picks_integers and formula.nodata is None and np.ma.is_masked(block):
        raise no_marker(formula.result_dtype)
    return np.ma.getdata(block)


def _reducer(lanes: Lanes) -> Callable[[Reduction, Any], tuple[Any, ...]]:
    if isinstance(lanes, Axes):
        return reduce_axes
    if isinstance(lanes, Groups):
        return reduce_groups if lanes.windows is None else reduce_whole_columns
    return reduce_windows if lanes.within is None else reduce_whole_columns


class DaskAdapter(Adapter):
    kind = "dask array"

    def reduce(self, op: Reduction, x: Any, where: Any = None) -> tuple[Any, ...]:
        plan = op.plan(describe(x))
        if 0 in x.shape and 0 not in plan.shape:  # refuse now what no block could answer
            whole = op.replace(lanes=Axes(), operands=("x",)).over((0,))
            apply(whole, (meta_like(x, 1, x.dtype),))
        if where is None:
            return _reducer(op.lanes)(op, x)
        where = where if isinstance(where, da.Array) else _as_dask(as_where(where), "where")
        check_where(describe(where), describe(x))
        if not isinstance(x._meta, np.ndarray):
            raise TypeError(
                f"where needs chunks that are NumPy arrays, not {type(x._meta).__name__}"
            )
        meta = np.ma.empty((0,) * x.ndim, x.dtype)
        masked = _broadcast(_mask_absent, [x, where], x.ndim, "where", meta)
        values, *indices = self.reduce(op.replace(operands=("x",)), masked)
        if not np.ma.isMaskedArray(x._meta):
            plain = np.empty((0,) * values.ndim, values.dtype)
            values = values.map_blocks(partial(_unmask, plan.formula), meta=plain)
        return values, *indices

    def map(self, op: Elementwise, inputs: tuple[Any, ...]) -> Any:
        operands = list(map(_as_dask, inputs, op.operands))
        (result,) = op.infer(*map(describe, operands))
        arrays = [x for x in operands if isinstance(x, da.Array)]
        like = max(arrays, key=lambda x: type(x._meta) is not np.ndarray)
        meta = meta_like(like, len(result.shape), result.dtype)
        if 0 in result.shape and None not in result.shape:
            return empty(meta, result.shape)
        return _broadcast(partial(apply_to_blocks, op), operands, len(result.shape), op.name, meta)

    def as_where(self, where: Any) -> Any:
        raise TypeError("where is a Dask array, but x is not: compute it, or make x one too")

    def as_labels(self, by: Any) -> Any:
        raise TypeError(
            "by or times is a Dask array, but labels must be in memory: compute it first"
        )

    def to_numpy(self, x: Any, name: str) -> Any:
        return super().to_numpy(x.compute(), name)


ADAPTER = DaskAdapter()
