"""Builds the lane of each window by brute force, and hands it to the oracle."""

import math
from fractions import Fraction

import awkward
import numpy as np
import oracle
import pytest
from awkward import pick

import fastops

NORMAL_SCALE = 0.6744897501960817
ABSENT, CONSTANT = -1, -2


def by_count(shape, axes, footprint, center, pad):
    """Outputs x window: the flat index of each item."""
    indices = np.arange(math.prod(shape)).reshape(shape)
    widths = [(0, 0)] * len(shape)
    for axis, length in zip(axes, footprint.shape, strict=True):
        widths[axis] = (length // 2, (length - 1) // 2) if center else (length - 1, 0)
    if isinstance(pad, str):
        for axis in axes:  # np.pad repeats an axis rightly only if both sides are as wide
            own = np.arange(shape[axis])
            more = max(widths[axis])
            own = np.pad(own, more, pad)[more - widths[axis][0] :][
                : shape[axis] + sum(widths[axis])
            ]
            indices = indices.take(own, axis)
    else:
        indices = np.pad(indices, widths, constant_values=ABSENT if pad is None else CONSTANT)
    windows = np.lib.stride_tricks.sliding_window_view(indices, footprint.shape, axes)
    return lambda outputs: windows[np.unravel_index(outputs, shape)][:, footprint]


def in_span(times, window, center, closed):
    """Outputs x items: whether each is in the window."""
    times, window = [Fraction(time) for time in times], Fraction(window)
    flags = np.zeros((len(times), len(times)), bool)
    for i, own in enumerate(times):
        low, high = (own - window / 2, own + window / 2) if center else (own - window, own)
        for j, time in enumerate(times):
            after = time >= low if closed in ("left", "both") else time > low
            before = time <= high if closed in ("right", "both") else time < high
            flags[i, j] = after and before and (center or j <= i)
    return flags


def from_rows(shape, axis, rows):
    """For windows that are given as the rows along one axis of each row, or ABSENT or CONSTANT."""
    table = np.full((len(rows), max(map(len, rows), default=0) + 1), ABSENT)
    for own, listed in zip(table, rows, strict=True):
        own[: len(listed)] = listed
    sizes = (*shape[:axis], len(rows), *shape[axis + 1 :])

    def indices(outputs):
        place = [index[:, None] for index in np.unravel_index(outputs, sizes)]
        place[axis] = own = table[place[axis][:, 0]]
        return np.where(own < 0, own, np.ravel_multi_index(place, shape, "clip"))

    return indices


def lanes_of(x, indices, constant, nodata, min_count, skips_nan):
    lanes = np.ma.getdata(x).ravel()[indices.clip(0)]
    mask = np.where(indices < 0, indices == ABSENT, np.ma.getmaskarray(x).ravel()[indices.clip(0)])
    if (indices == CONSTANT).any():
        lanes[indices == CONSTANT] = constant
    found = oracle.Lanes(np.ma.MaskedArray(lanes, mask), 1, nodata)
    mask[(~found.absent & ~(found.nan & skips_nan)).sum(1) < min_count] = True
    return np.ma.MaskedArray(lanes, mask)


def as_masked(result, lanes, nodata, skips_nan):
    """A plain result must have NaN or `nodata` where the masked one of the lanes has a mask."""
    if np.ma.isMaskedArray(result):
        return result
    found = oracle.Lanes(lanes, 1, nodata)
    is_empty = np.broadcast_to((found.absent | (found.nan & skips_nan)).all(1), result.shape)
    blank = result[is_empty]
    assert (blank == nodata).all() if result.dtype.kind in "biu" else (blank != blank).all()
    return np.ma.MaskedArray(result, is_empty)


def sample(rng, size, most):
    if size <= most:
        return np.arange(size)
    return np.r_[: most // 4, size - most // 4 : size, rng.integers(size, size=most // 2)]


def check(rng, view, x, indices_of, nodata=None, constant=None, min_count=1, most=60, names=None):
    """One statistic at random. All outputs must equal those of plain lanes, and some are proved."""
    name = pick(rng, names or ["nanquantile", "nanquantile", "quantile", "nanmad"])
    function, skips_nan = getattr(fastops, name), name != "quantile"
    q, method = awkward.quantiles(rng, pick(rng, [None, None, 1, 2])), pick(rng, oracle.METHODS)
    options = {"nodata": nodata} | ({} if name == "nanmad" else {"q": q, "method": method})
    shape = np.shape(options.get("q"))
    try:
        result = function(view, **options)
    except ValueError as error:
        result = error
    size = math.prod(size for *_, size, _ in view.lanes.outline(x.shape)[1])
    width = indices_of(np.arange(1)).shape[1]
    outputs = sample(rng, size, 3_000_000 // width)
    lanes = lanes_of(x, indices_of(outputs), constant, nodata, min_count, skips_nan)
    if isinstance(result, ValueError):
        with pytest.raises(ValueError, match=r"no value|too long"):
            raise result
        assert "too long" in str(result) or lanes.mask.all(1).any() or len(outputs) < size
        return
    assert np.ma.isMaskedArray(result) == np.ma.isMaskedArray(x)
    got = as_masked(result.reshape(*shape, size)[..., outputs], lanes, nodata, skips_nan)
    wanted = function(lanes, axis=1, **options)
    np.testing.assert_array_equal(got.mask, wanted.mask)
    assert got.data[~got.mask].tobytes() == wanted.data[~got.mask].tobytes()
    few = sample(rng, len(outputs), max(most // max(math.prod(shape), 1), 4))
    if name == "nanmad":
        oracle.check_mad(got[few], lanes[few], 1, nodata=nodata)
    else:
        oracle.check_quantiles(got[..., few], lanes[few], q, 1, method, skips_nan, nodata)


def check_hampel(rng, result, x, indices_of, threshold, nodata=None):
    values, outliers = result
    assert (values.shape, outliers.shape, outliers.dtype) == (x.shape, x.shape, bool)
    outputs = sample(rng, x.size, 80)
    lanes = lanes_of(x, indices_of(outputs), None, nodata, 1, True)
    own = lanes_of(x, outputs[:, None], None, nodata, 1, True)
    medians, flags = fastops.nanmedian(lanes, 1, nodata=nodata), outliers.ravel()[outputs]
    wanted = np.ma.where(flags, medians, fastops.nanmedian(own, 1, nodata=nodata))
    got = as_masked(values.ravel()[outputs], own, nodata, True)
    np.testing.assert_array_equal(got.mask, own.mask[:, 0])
    assert got.data[~got.mask].tobytes() == wanted.data[~got.mask].astype(got.dtype).tobytes()
    found = oracle.Lanes(lanes, 1, nodata)
    items = oracle.Lanes(own, 1, nodata).values[:, 0].tolist()
    for flag, item, absent, (lane, present, _) in zip(flags, items, got.mask, found, strict=True):
        centre = (
            math.nan
            if absent or not present.any()
            else oracle.middle(np.sort(lane[present]).tolist())
        )
        if centre != centre:
            assert not flag
            continue
        spread = oracle.exact_mad(lane[present], found.dtype)
        if oracle.is_float(found.dtype):
            centre = oracle.exact(oracle.round_to(centre, found.dtype))
            rounded = oracle.round_to(spread, found.dtype)
            spread = spread if rounded == math.inf else oracle.exact(rounded)
        item = oracle.exact(item)
        if math.inf in (spread, abs(item), abs(centre)):
            assert flag == (item != centre and spread != math.inf)
            continue
        distance, limit = abs(item - centre), spread * Fraction(threshold / NORMAL_SCALE)
        if abs(distance - limit) > max(limit / 10**14, Fraction(5e-324) * bool(limit)):
            assert flag == (distance > limit)
        assert distance or not flag
