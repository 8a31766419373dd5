"""Dask arrays: lazy, exact results for any axis and chunking."""

from functools import partial
from typing import Any

import dask.array as da
import numpy as np

from fastops._core.arguments import check_where
from fastops._core.containers import Adapter, as_operand, as_weights, as_where
from fastops._core.dtypes import is_float, no_marker
from fastops._core.lanes import Axes, Groups, Windows
from fastops._core.op import PYTHON_SCALARS, Elementwise, Reduction
from fastops._core.statistic import Formula
from fastops._core.weights import aligned_weights, check_weight_values, check_weights_dtype
from fastops._dispatch import apply
from fastops._interop.dask.axes import reduce_axes, reduce_whole_lanes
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
    return np.ma.filled(block, np.nan) if is_float(block.dtype) else np.ma.getdata(block)


def _reduce(op: Reduction, x: Any, weights: Any) -> tuple[Any, ...]:
    lanes = op.lanes
    if isinstance(lanes, Axes) and not op.extra_feature:
        return reduce_axes(op, x)
    if isinstance(lanes, Groups) and not (op.extra_feature or lanes.windows):
        return reduce_groups(op, x)
    if isinstance(lanes, Windows) and not lanes.within:
        return reduce_windows(op, x)
    return reduce_whole_lanes(op, x, weights)


def _lazy_weights(op: Reduction, x: Any, weights: Any) -> Any:
    """With the dimensions of x. Those in memory are checked at once."""
    is_lazy = isinstance(weights, da.Array)
    weights = weights if is_lazy else as_weights(weights)
    check_weights_dtype(weights, op.measure, op.lanes)
    weights = aligned_weights(weights, op.lanes, describe(x).shape)
    if is_lazy:
        return weights
    check_weight_values(weights)
    return da.from_array(
        weights[(*(slice(None if step else 1) for step in weights.strides), ...)], -1
    )


class DaskAdapter(Adapter):
    kind = "dask array"

    def reduce(
        self, op: Reduction, x: Any, where: Any = None, weights: Any = None
    ) -> tuple[Any, ...]:
        plan = op.plan(describe(x))
        if 0 in x.shape and 0 not in plan.shape:  # refuse now what no block could answer
            whole = op.replace(lanes=Axes(), operands=("x",)).over((0,))
            apply(whole, (meta_like(x, 1, x.dtype),))
        weights = None if weights is None else _lazy_weights(op, x, weights)
        if where is None:
            return _reduce(op, x, weights)
        where = where if isinstance(where, da.Array) else _as_dask(as_where(where), "where")
        check_where(describe(where), describe(x))
        if not isinstance(x._meta, np.ndarray):
            raise TypeError(
                f"where needs chunks that are NumPy arrays, not {type(x._meta).__name__}"
            )
        meta = np.ma.empty((0,) * x.ndim, x.dtype)
        masked = _broadcast(_mask_absent, [x, where], x.ndim, "where", meta)
        outputs = _reduce(op.with_operands(masked, None, weights)[0], masked, weights)
        if np.ma.isMaskedArray(x._meta):
            return outputs
        unmask = partial(_unmask, plan.formula)
        return tuple(y.map_blocks(unmask, meta=np.empty((0,) * y.ndim, y.dtype)) for y in outputs)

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

    def as_weights(self, weights: Any) -> Any:
        raise TypeError("weights is a Dask array, but x is not: compute it, or make x one too")

    def as_labels(self, by: Any) -> Any:
        raise TypeError(
            "by or times is a Dask array, but labels must be in memory: compute it first"
        )

    def to_numpy(self, x: Any, name: str) -> Any:
        return super().to_numpy(x.compute(), name)


ADAPTER = DaskAdapter()
