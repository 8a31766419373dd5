"""Windows for kernels that know only whole axes, through overlapping strides of a padded copy."""

from typing import Any

import numpy as np

from fastops._core.backend import Backend
from fastops._core.dtypes import BOOL, FLOAT64, INT64, missing_value, no_marker
from fastops._core.footprints import Footprint, Pad, padded_indices
from fastops._core.lanes import Windows
from fastops._core.measures import Deviation, Outliers, Quantiles
from fastops._core.op import Reduction
from fastops._core.statistic import Selected
from fastops.ops.order.where import RARE_INTEGER


def _straight_runs(indices: np.ndarray) -> list[tuple[int, int, int]]:
    """The start, the length and the step of each part along which the indices change evenly."""
    runs, start, steps = [], 0, np.append(np.diff(indices), len(indices) + 1)
    bends = np.append(np.flatnonzero(steps[1:] != steps[:-1]) + 1, len(indices) - 1)
    while start < len(indices):
        stop = int(bends[np.searchsorted(bends[:-1], start, "right")]) + 1
        runs.append((start, stop - start, int(steps[start])))
        start = stop
    return runs


def _padded(xp: Any, x: Any, axis: int, low: int, extent: int, pad: Pad, constant: Any) -> Any:
    """The indices from `low` on along an axis, which may lie beyond its ends."""
    size, shape = x.shape[axis], (*x.shape[:axis], extent, *x.shape[axis + 1 :])
    start = min(max(-low, 0), extent)
    stop = min(max(size - low, start), extent)
    if (start, stop) == (0, extent):
        return xp.narrow(x, axis, low, extent)
    result = xp.empty(shape, x.dtype)
    xp.copyto(
        xp.narrow(result, axis, start, stop - start), xp.narrow(x, axis, low + start, stop - start)
    )
    for first, count in ((0, start), (stop, extent - stop)):
        if pad <= Pad.CONSTANT:
            xp.copyto(xp.narrow(result, axis, first, count), np.array(constant, x.dtype))
        elif count:
            indices = padded_indices(pad, np.arange(count) + (low + first), size)
            for at, length, step in _straight_runs(indices):
                source = xp.narrow(x, axis, int(indices[at]), length, step)
                xp.copyto(xp.narrow(result, axis, first + at, length), source)
    return result


def _present(op: Reduction, xp: Any, x: Any, where: Any) -> Any:
    formula = op.plan(x).formula
    present = xp.full(x.shape, True, BOOL)
    if where is not None:
        present = xp.logical_and(present, where)
    if formula.skips_nan or formula.nodata != formula.nodata:
        present = xp.logical_and(present, xp.equal(x, x))
    if formula.nodata is not None:
        present = xp.logical_and(present, xp.not_equal(x, formula.nodata))
    return present


def _without_sparse(
    op: Reduction, backend: Backend, x: Any, where: Any, values: Any, size: int, min_count: int
) -> Any:
    """A window has enough values if the flag of that rank from the top is set."""
    xp, formula = backend.xp, op.plan(x).formula
    flags = op.replace(measure=Quantiles("nearest"), nodata=None, operands=("x",)).statistic
    q = np.array(max(size - min_count, 0) / max(size - 1, 1))
    (enough,) = type(op)(flags, q).compute(backend, _present(op, xp, x, where))
    enough = xp.logical_and(enough, np.bool_(min_count <= size))
    blank = formula.nodata if formula.picks_integers else missing_value(values.dtype)
    if blank is None:
        if not backend.download(enough).all():
            raise no_marker(values.dtype)
        return values
    return xp.where(enough, values, blank)


def _exceeds(xp: Any, a: Any, b: Any) -> Any:
    return xp.equal(xp.sign(xp.subtract(a, b)), 1.0)


def _difference(xp: Any, a: Any, b: Any) -> Any:
    """Of 64-bit integers, rounded once. Each half of them is exact in float64."""
    high = xp.subtract(*(xp.astype(xp.right_shift(x, 32), FLOAT64) for x in (a, b)))
    low = xp.subtract(*(xp.astype(xp.bitwise_and(x, 2**32 - 1), FLOAT64) for x in (a, b)))
    return xp.add(xp.multiply(high, 2.0**32), low)


def _replace_outliers(op: Reduction, backend: Backend, x: Any, where: Any, mads: float) -> Selected:
    """Hampel's test, from a median and a MAD."""
    xp, lanes = backend.xp, op.lanes
    assert isinstance(lanes, Windows)
    present = _present(op, xp, x, where)

    def statistic(measure: Any, items: Any, **changes: Any) -> Any:
        # Under its own name, a cache would take a `Deviation` for the `Outliers` that equal it.
        part = op.replace(name="nanmad", measure=measure, **changes)
        return part.select(backend, items, None, False, present)[0][0]

    def own(array: Any) -> Any:
        for axis, part in zip(lanes.axis, lanes.outputs_of(x.shape), strict=True):
            array = xp.narrow(array, axis, *part)
        return array

    median = statistic(Quantiles(), x)
    if x.dtype.kind in "biumM":
        ticks = xp.view(x, INT64) if x.dtype.kind in "mM" else x
        ticks = xp.astype(ticks, INT64) if ticks.dtype.itemsize < 8 else ticks
        marker = RARE_INTEGER  # so that a window with no value is not refused
        lower, upper = (statistic(Quantiles(m), ticks, nodata=marker) for m in ("lower", "higher"))
        twice = xp.add(_difference(xp, own(ticks), lower), _difference(xp, own(ticks), upper))
        distance = xp.abs(xp.multiply(twice, 0.5))
        spread = statistic(Deviation(1.0), ticks, nodata=marker)
    else:
        centre = xp.astype(median, FLOAT64)
        factor = xp.where(_exceeds(xp, xp.abs(centre), 1.0), 0.5, 1.0)  # against overflow
        distance = xp.abs(xp.subtract(xp.multiply(own(x), factor), xp.multiply(centre, factor)))
        spread = xp.multiply(statistic(Deviation(1.0), x), factor)
    is_outlier = xp.logical_and(_exceeds(xp, distance, xp.multiply(spread, mads)), own(present))
    kept = xp.astype(own(x), median.dtype)
    kept = kept if x.dtype.kind in "mM" else xp.add(kept, median.dtype.type(0))  # no -0.0
    kept = xp.where(own(present), kept, missing_value(median.dtype))
    return (xp.where(is_outlier, median, kept), is_outlier), None


def needs_padding(op: Reduction, x: Any) -> bool:
    """Whether there is more to do than select in windows that all lie within x."""
    lanes = op.lanes
    if not isinstance(lanes, Windows) or not lanes.is_box:
        return False
    reaches = zip(lanes.axis, lanes.reaches_of(x.shape), strict=True)
    is_within = all(0 <= low <= x.shape[axis] - extent for axis, (low, extent) in reaches)
    return not is_within or lanes.min_count > 1 or isinstance(op.measure, Outliers)


def select_by_padding(op: Reduction, backend: Backend, x: Any, where: Any) -> Selected:
    xp, lanes = backend.xp, op.lanes
    assert isinstance(lanes, Windows)
    if isinstance(op.measure, Outliers):
        return _replace_outliers(op, backend, x, where, op.measure.scale)
    window, is_cut_short = lanes.footprint, lanes.pad is Pad.CUT_SHORT
    if is_cut_short:
        window = window.clipped(tuple(x.shape[axis] for axis in lanes.axis))
    if is_cut_short or where is not None:
        where = xp.logical_and(xp.full(x.shape, True, BOOL), np.True_ if where is None else where)
    constant = lanes.constant_for(x.dtype) if lanes.pad is Pad.CONSTANT else 0
    region = tuple((0, count) for _, count in lanes.outputs_of(x.shape))
    reaches = lanes._replace(window=window).reaches_of(x.shape)
    for axis, reach in zip(lanes.axis, reaches, strict=True):
        x = _padded(xp, x, axis, *reach, lanes.pad, constant)
        if where is not None:
            where = _padded(xp, where, axis, *reach, lanes.pad, not is_cut_short)
    inside = Windows(lanes.axis, Footprint((0,) * len(region), window.shape), region=region)
    op = op.replace(lanes=inside)
    (values,), _ = op.select(backend, x, None, False, where)
    if lanes.min_count > 1:
        values = _without_sparse(op, backend, x, where, values, window.size, lanes.min_count)
    return (values,), None
