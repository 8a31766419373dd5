"""The order statistics: their arguments, shapes, missing values and tolerances."""

import math
from collections.abc import Callable
from functools import cached_property, partial
from statistics import NormalDist
from typing import Any

import numpy as np
from numpy import ndarray

from fastops.apitest.reference.arithmetic import offsets_from_midpoint
from fastops.apitest.reference.call import (
    Call,
    DType,
    Expected,
    as_array,
    check_out,
    flag,
    is_float,
    nbytes,
    require,
    ulp,
)
from fastops.apitest.reference.lanes import HALF, PICKING, PLACES, Quantiles

_FLOAT64 = np.dtype(np.float64)
_INT64 = np.dtype(np.int64)


def _axes(axis: Any, ndim: int) -> list[int]:
    if axis is None:
        return list(range(ndim))
    given = axis if isinstance(axis, (list, tuple)) else [axis]
    bound = max(ndim, 1)
    require(all(type(a) is int and -bound <= a < bound for a in given), f"axis={axis} is not valid")
    axes = sorted({a % bound for a in given})
    require(len(axes) == len(given), f"axis={axis} repeats an axis")
    return axes if ndim else []


def _nodata(nodata: Any, dtype: DType) -> Any:
    if isinstance(nodata, (ndarray, list, tuple)):
        array = as_array(nodata, "nodata")
        require(array.size == 1, "nodata is not one number")
        nodata = array.item()
    require(isinstance(nodata, (int, float)), "nodata is not a real number")
    if is_float(dtype):
        rounded = dtype.type(float(nodata))
        require(math.isinf(rounded) == math.isinf(nodata), f"nodata overflows {dtype}")
        return rounded
    least, most = (0, 1) if dtype.kind == "b" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    require(least <= nodata <= most and nodata % 1 == 0, f"{dtype} cannot hold nodata")
    return dtype.type(int(nodata))


class Reduction:
    """The lanes of x as the rows of a matrix, which is made on first use."""

    def __init__(
        self, skips_nan: bool, x: Any, axis: Any, keepdim: Any, keepdims: Any, nodata: Any
    ) -> None:
        self.skips_nan, self.given, self.x = skips_nan, x, as_array(x, "x")
        dtype, shape = self.x.dtype, self.x.shape
        self.is_float = is_float(dtype)
        require(self.is_float or dtype.kind in "biu", f"dtype {dtype} has no order")
        keepdim = flag(keepdim, "keepdim")
        if keepdims is not None:
            require(flag(keepdims, "keepdims") or not keepdim, "keepdim and keepdims disagree")
            keepdim = bool(keepdims)
        axes = _axes(axis, len(shape))
        self.order = [a for a in range(len(shape)) if a not in axes] + axes
        self.shape = tuple(
            1 if a in axes else size for a, size in enumerate(shape) if keepdim or a not in axes
        )
        self.nodata = None if nodata is None else _nodata(nodata, dtype)
        self.averaged_dtype = dtype if self.is_float else _FLOAT64

    @cached_property
    def rows(self) -> ndarray:
        rows = self.x.transpose(self.order).reshape(math.prod(self.shape), -1)
        if self.is_float:
            return rows.astype(f"f{max(rows.itemsize, 4)}", copy=False)
        return rows.view(np.uint8) if rows.dtype.kind == "b" else rows

    @cached_property
    def spoilers(self) -> ndarray:
        """The NaNs that make their lane's result NaN."""
        is_nodata = self.nodata is not None and math.isnan(self.nodata)
        found: ndarray = np.isnan(self.rows) & (not self.skips_nan and not is_nodata)
        return found

    @cached_property
    def present(self) -> ndarray:
        present: ndarray = ~np.isnan(self.rows) & ~self.spoilers.any(axis=1, keepdims=True)
        if self.nodata is not None:
            present &= self.rows != self.rows.dtype.type(self.nodata)
        return present

    def like_x(self, rows: ndarray) -> ndarray:
        moved = rows.reshape([self.x.shape[a] for a in self.order])
        return moved.transpose(np.argsort(self.order).tolist())

    def call(
        self,
        results: list[tuple[tuple[int, ...], DType]],
        out: Any,
        compute: Callable[[], list[Expected]],
        gradient: Callable[[ndarray], Expected],
    ) -> Call:
        """Adds the checks of `out`, the answers for zero sizes, and the costs."""
        is_pair = len(results) == 2 and isinstance(out, tuple) and len(out) == 2
        for array, result in zip(out if is_pair else [out], results, strict=False):
            require(array is not None or not is_pair, "out is a pair with None")
            check_out(array, (self.given,), *result)
        shape, dtype = results[0]
        count = math.prod(shape)
        if not (self.x.size and count):
            fill = self.missing(dtype)
            require(fill is not None or not count, f"{dtype} cannot mark an empty lane")

            def compute() -> list[Expected]:
                values = np.full(shape, 0 if fill is None else fill, dtype)
                return [Expected(values)] + [Expected(np.zeros(*rest)) for rest in results[1:]]

            def gradient(upstream: ndarray) -> Expected:
                return Expected(np.zeros(self.x.shape, dtype))

        return Call(
            sum(nbytes(*result) for result in results),
            compute,
            gradient if self.is_float and isinstance(self.given, ndarray) else None,
            op_scratch=self.x.nbytes + 16 * self.x.size + 160 * count,
            scratch=(56 + 3 * self.x.itemsize) * self.x.size + 200 * count,
        )

    def missing(self, dtype: DType) -> Any:
        return math.nan if is_float(dtype) else self.nodata

    def expect(
        self, values: ndarray, has_value: ndarray, slack: Any, shape: tuple[int, ...], dtype: DType
    ) -> Expected:
        values = values.astype(float if is_float(dtype) else dtype).astype(dtype)
        if not has_value.all():
            values[..., ~has_value] = self.missing(dtype)
        slack = np.broadcast_to(slack, values.shape).reshape(shape)
        return Expected(values.reshape(shape), slack=slack, positive_zeros=True)


def _quantiles(lanes: Reduction, q: ndarray, method: str, out: Any, indexed: bool = False) -> Call:
    shape = q.shape + lanes.shape
    dtype = lanes.x.dtype if method in PICKING else lanes.averaged_dtype

    def find() -> Quantiles:
        return Quantiles(lanes.rows, lanes.present, q.astype(float).ravel(), method)

    def first_positions(found: Quantiles) -> ndarray:
        holds_value = (lanes.rows == found.lower.T) & lanes.present
        positions: ndarray = (holds_value | lanes.spoilers).argmax(axis=1)
        return positions

    def compute() -> list[Expected]:
        found = find()
        if method in PICKING:
            values = lanes.expect(found.lower, found.has_value, 0.0, shape, dtype)
            indices = [Expected(first_positions(found).reshape(shape))] if indexed else []
            return [values, *indices]
        # Two ulps of the larger neighbour are allowed, and the expected value is rounded too.
        unit = np.maximum(ulp(found.lower, dtype), ulp(found.upper, dtype))
        is_exact = (found.lower == found.upper) | (found.weight == 0.5)
        slack = np.where(is_exact, 0, 2.5 * unit)
        return [lanes.expect(found.interpolated(), found.has_value, slack, shape, dtype)]

    def gradient(upstream: ndarray) -> Expected:
        found, upstream = find(), upstream.astype(float).reshape(q.size, -1)
        if indexed:
            rows = np.zeros(lanes.rows.shape)
            rows[found.lanes, first_positions(found)] = np.where(found.has_value, upstream[0], 0)
        else:
            rows = found.gradient(upstream)
        # Sums over q, in float64, may come in any order.
        ulps = 2 + (q.size if dtype == _FLOAT64 else 0)
        return Expected(lanes.like_x(rows).astype(dtype, order="C"), ulps)

    results = [(shape, dtype), (shape, _INT64)] if indexed else [(shape, dtype)]
    return lanes.call(results, out, compute, gradient)


def _median(
    skips_nan: bool,
    x: Any,
    axis: Any = None,
    keepdim: Any = False,
    mode: Any = "avg",
    name: Any = None,
    *,
    keepdims: Any = None,
    out: Any = None,
    nodata: Any = None,
) -> Call:
    lanes = Reduction(skips_nan, x, axis, keepdim, keepdims, nodata)
    require(isinstance(mode, str) and mode in ("avg", "min"), "mode is not 'avg' or 'min'")
    if mode == "avg":
        return _quantiles(lanes, np.array(0.5), "linear", out)
    return _quantiles(lanes, np.array(0.5), "lower", out, indexed=type(axis) is int)


def _quantile(
    skips_nan: bool,
    x: Any,
    q: Any,
    axis: Any = None,
    keepdim: Any = False,
    method: Any = "linear",
    name: Any = None,
    *,
    keepdims: Any = None,
    out: Any = None,
    nodata: Any = None,
) -> Call:
    lanes = Reduction(skips_nan, x, axis, keepdim, keepdims, nodata)
    require(isinstance(method, str) and method in PLACES, "method is not one of NumPy's")
    q = as_array(q, "q")
    require(q.dtype.kind in "biu" or is_float(q.dtype), "q is not real")
    require(not q.size or (q.min() >= 0 and q.max() <= 1), "q is not from 0 to 1")
    return _quantiles(lanes, q, method, out)


def _nanmad(
    x: Any,
    axis: Any = None,
    keepdim: Any = False,
    scale: Any = 1.0,
    name: Any = None,
    *,
    keepdims: Any = None,
    out: Any = None,
    nodata: Any = None,
) -> Call:
    lanes = Reduction(True, x, axis, keepdim, keepdims, nodata)
    if isinstance(scale, str) and scale.lower() == "normal":
        scale = NormalDist().inv_cdf(0.75)
    require(type(scale) in (int, float) and 0 < scale < math.inf, "scale is not positive")
    dtype = lanes.averaged_dtype

    def both_medians() -> tuple[Quantiles, ndarray, Quantiles]:
        centre = Quantiles(lanes.rows, lanes.present, HALF, "linear")
        if lanes.is_float:  # each step rounds to the dtype, which decides the ties
            middle = centre.interpolated().astype(dtype).T
            items = lanes.rows.astype(dtype)
            offsets = np.where(items == middle, 0, (items - middle).astype(float))
        else:  # exact differences first, so that large integers lose no digits
            offsets = offsets_from_midpoint(lanes.rows, centre.lower.T, centre.upper.T)
        present = lanes.present & ~np.isnan(offsets)
        return centre, offsets, Quantiles(np.abs(offsets), present, HALF, "linear")

    def compute() -> list[Expected]:
        _, _, spread = both_medians()
        values = spread.interpolated() / scale
        expected = lanes.expect(values, spread.has_value, 0.0, lanes.shape, dtype)
        return [expected._replace(ulps=3)]

    def gradient(upstream: ndarray) -> Expected:
        centre, offsets, spread = both_medians()
        upstream = upstream.astype(float).reshape(1, -1) / scale
        direct = spread.gradient(upstream) * np.sign(np.nan_to_num(offsets))
        total = direct - centre.gradient(direct.sum(axis=1))
        # The two terms may cancel, and leave their float64 rounding errors.
        slack = np.broadcast_to(64 * ulp(upstream.T, _FLOAT64), total.shape)
        return Expected(lanes.like_x(total).astype(dtype, order="C"), 2, lanes.like_x(slack))

    call = lanes.call([(lanes.shape, dtype)], out, compute, gradient)
    return call._replace(op_scratch=call.op_scratch + 64 * lanes.x.size, scratch=2 * call.scratch)


REFERENCES: dict[str, Callable[..., Call]] = {
    "median": partial(_median, False),
    "nanmedian": partial(_median, True),
    "quantile": partial(_quantile, False),
    "nanquantile": partial(_quantile, True),
    "nanmad": _nanmad,
}
