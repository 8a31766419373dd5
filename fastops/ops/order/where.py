"""`where` for kernels that read no mask: a copy of x gets a marker for each absent item."""

import os
from typing import Any

import numpy as np

from fastops._core.backend import Backend
from fastops._core.dtypes import missing_value, no_marker
from fastops._core.measures import Quantiles
from fastops._core.op import Reduction
from fastops._core.statistic import Selected

RARE_INTEGER = int.from_bytes(os.urandom(7)) | 1 << 62  # as good as certain to be unused


def lanes_with_nan(op: Reduction, backend: Backend, x: Any, where: Any) -> tuple[Any, ...] | None:
    """Where a NaN propagates, and perhaps the position of the first. None if none can."""
    nodata, xp = op.statistic.nodata, backend.xp
    if op.statistic.skips_nan or nodata != nodata or x.dtype.kind in "biu":
        return None
    flags = xp.asarray(xp.logical_and(where, xp.not_equal(x, x)))
    measure = Quantiles("lower", indexed=op.measure.indexed)
    largest = op.replace(measure=measure, nodata=None, operands=("x",))
    return type(op)(largest.statistic, np.array(1.0)).compute(backend, flags)


def select_without_masks(op: Reduction, backend: Backend, x: Any, where: Any) -> Selected:
    xp, formula, dtype = backend.xp, op.plan(x).formula, x.dtype
    if formula.nodata is not None:
        return op.select(backend, xp.where(where, x, formula.nodata), None, False)
    if (nan := missing_value(dtype)) is not None:
        skipping = op.replace(skips_nan=True)
        (values, *indices), _ = skipping.select(backend, xp.where(where, x, nan), None, False)
        if found := lanes_with_nan(op, backend, x, where):
            values = xp.where(found[0], nan, values)
            indices = [xp.where(found[0], found[1], own) for own in indices]
        return (values, *indices), None

    wide = dtype if dtype.itemsize == 8 else np.dtype(f"i{2 * dtype.itemsize}")
    marker = wide.type(RARE_INTEGER if wide == dtype else np.iinfo(wide).max)
    marked = xp.where(where, xp.astype(x, wide), marker)
    (values, *indices), _ = op.replace(nodata=int(marker)).select(backend, marked, None, False)
    if formula.picks_integers:
        if backend.download(xp.equal(values, marker)).any():
            raise no_marker(dtype)
        values = xp.astype(values, dtype)
    return (values, *indices), None
