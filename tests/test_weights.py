"""Weighted quantiles: integers against repeated items, floats against exact rational arithmetic."""

import itertools
import tracemalloc
from fractions import Fraction

import awkward
import numpy as np
import oracle
import pytest
from awkward import pick
from numpy.testing import assert_array_equal

import fastops
from fastops import grouped, nanmedian, nanquantile
from fastops import numpy as fnp
from fastops._cpu import targets
from fastops._cpu.backend import CpuBackend

FOR_FLOATS = ("inverted_cdf", "averaged_inverted_cdf")
TOLERANCE = Fraction(1, 10**12)
LIMITS = {
    "usual": {},
    "binned": {"sorted_weights": 1},
    "streamed": {"sorted_weights": 3, "medium_bytes": 0, "scratch_bytes": 0},
}


def draw_weights(rng, shape, are_counts):
    if are_counts:
        weights = rng.integers(pick(rng, [2, 4]), size=shape).astype(pick(rng, awkward.INTEGERS))
    else:
        dtype = pick(rng, [*awkward.FLOATS, np.dtype("f8"), np.dtype("f8")])
        span = pick(rng, [0, 1, 3] if dtype == "f2" else [0, 1, 15, 300 if dtype == "f8" else 30])
        weights = np.where(rng.random(shape) < 0.1, 0, 0.1 * 10 ** rng.uniform(-span, span, shape))
        weights = weights.astype(dtype)
    return awkward.lay_out(rng, np.asarray(weights), pick(rng, awkward.LAYOUTS))


def neighbours(values, weights, q):
    """Of the entries that count: where the running sum reaches q, and where it passes it."""
    order = np.argsort(values, kind="stable")
    sums = list(itertools.accumulate(map(Fraction, weights[order].astype("f8").tolist())))
    for fraction in np.ravel(q).tolist():
        mark = Fraction(fraction) * sums[-1]
        lower = next(at for at, own in enumerate(sums) if own >= mark * (1 - TOLERANCE))
        upper = next((at for at, own in enumerate(sums) if own > mark * (1 + TOLERANCE)), -1)
        yield order[lower], order[upper]


def check_lane(got, lane, weights, q, method, skips_nan, nodata):
    """`got` is 1-D, for the flat q."""
    if weights.dtype.kind in "biu":
        repeated = lane.repeat(weights.astype(int))
        oracle.check_quantiles(got, repeated, np.ravel(q), 0, method, skips_nan, nodata)
        return
    lane, weights = lane[weights > 0], weights[weights > 0]
    ((values, present, nan),) = oracle.Lanes(lane, 0, nodata)
    if not present.any() or (nan.any() and not skips_nan):
        oracle.check_quantiles(got, lane, np.ravel(q), 0, method, skips_nan, nodata)
        return
    for at, pair in enumerate(neighbours(values[present], weights[present], q)):
        own = lane[present][list(pair if method == FOR_FLOATS[1] else pair[:1])]
        oracle.check_quantiles(got[at : at + 1], own, [0.5], 0, method)


def draw_call(rng, shape):
    x, nodata = awkward.with_missing(rng, shape)
    if x.dtype.kind in "biu" and nodata is None:  # so that a lane may be left with no value
        x = np.ma.MaskedArray(x)
    are_counts, skips_nan = rng.random() < 0.5, rng.random() < 0.7
    method = pick(rng, oracle.METHODS if are_counts else FOR_FLOATS)
    return x, are_counts, (awkward.quantiles(rng, pick(rng, [1, 3, 12])), method, skips_nan, nodata)


def call(x, weights, axis, q, method, skips_nan, nodata):
    function = nanquantile if skips_nan else fastops.quantile
    return function(x, q, axis, method=method, nodata=nodata, weights=weights)


def as_lanes(x, axis):
    lanes = oracle.lanes_of(np.ma.getdata(x), axis)[0]
    if not np.ma.isMaskedArray(x):
        return lanes
    return np.ma.MaskedArray(lanes, oracle.lanes_of(np.ma.getmaskarray(x), axis)[0])


@pytest.mark.kernel
@pytest.mark.parametrize("limits", LIMITS)
def test_any_layout_dtype_and_method(rng, threads, set_limits, limits):
    set_limits(**LIMITS[limits])
    for _ in range(25):
        shape = awkward.shape(rng, 3, (1, 2, 3, 7, 40, 300, 1500), 3000)
        (x, are_counts, options), axis = draw_call(rng, shape), awkward.axis(rng, len(shape))
        weights = draw_weights(
            rng, [size if rng.random() < 0.8 else 1 for size in shape], are_counts
        )
        result = call(x, weights, axis, *options).reshape(len(options[0]), -1)
        lanes = as_lanes(x, axis), as_lanes(np.broadcast_to(weights, shape), axis)
        for number in rng.permutation(result.shape[1])[:6]:
            check_lane(result[:, number], lanes[0][number], lanes[1][number], *options)


@pytest.mark.kernel
def test_groups(rng, threads):
    for _ in range(20):
        shape = (pick(rng, [5, 60, 700]), pick(rng, [1, 3, 20]))
        (x, are_counts, options), labels = draw_call(rng, shape), rng.zipf(1.5, shape[0]) % 6
        weights = draw_weights(rng, shape[: pick(rng, [1, 2])], are_counts)
        result = call(view := grouped(x, labels, 0), weights, None, *options)
        full, column = np.broadcast_to(weights.T, shape[::-1]).T, rng.integers(shape[1])
        for at, key in enumerate(view.keys):
            own = labels == key, column
            check_lane(result[:, at, column], x[own], full[own], *options)


@pytest.mark.kernel
@pytest.mark.parametrize("dtype", ["f4", "f8", "u2"])
def test_long_lanes_have_the_same_bits_in_any_order(rng, use_target, dtype):
    x, q = (rng.standard_normal(300_000) * 999 + 9999).astype(dtype), [0, 1e-25, 0.1, 0.5, 1]
    for weights in (10 ** rng.uniform(-15, 15, x.size), np.full(x.size, 0.1)):
        found = set()
        for count, target in enumerate(targets.available_targets(), 1):
            use_target(target)
            fastops.set_num_threads(count)
            order = rng.permutation(x.size)
            result = nanquantile(
                x[order], q, method=FOR_FLOATS[1], weights=weights[order] * 7**count
            )
            found.add(result.tobytes())
        assert len(found) == 1
    assert_array_equal(result, nanquantile(x, q, method=FOR_FLOATS[1]))
    counts, many = rng.integers(4, size=x.size), rng.random(3000)
    assert_array_equal(nanquantile(x, many, weights=counts), nanquantile(x.repeat(counts), many))


@pytest.mark.parametrize("limits", LIMITS)
def test_lower_medians_have_the_first_index_of_some_weight(rng, set_limits, limits):
    set_limits(**LIMITS[limits])
    x, counts = rng.integers(9, size=(4, 2500)).astype("f4"), rng.integers(3, size=(4, 2500))
    for weights in (counts, counts / 3):
        values, indices = nanmedian(x, 1, mode="min", weights=weights)
        assert values.tolist() == [
            nanmedian(a.repeat(n), mode="min") for a, n in zip(x, counts, strict=True)
        ]
        assert_array_equal(indices, ((x == values[:, None]) & (counts > 0)).argmax(1))


def test_what_peers_get_wrong():
    assert nanmedian(np.arange(14), weights=np.full(14, 0.1)) == 6.5
    assert nanquantile([2, 20, 200], 1, weights=[4, 4, 1]) == 200
    x = [[1, np.nan, 3], [4, 5, 6]]
    got = fnp.nanquantile(x, 0.5, 1, method="inverted_cdf", weights=[1, 5, 2])
    assert got.tolist() == [3, 5]


def test_shapes_of_weights(rng):
    x, weights = rng.random((3, 3, 2)), rng.integers(1, 9, (3, 2))
    assert_array_equal(
        nanmedian(x, 0, weights=weights[:, 0]), nanmedian(x.repeat(weights[:, 0], 0), 0)
    )
    wanted = nanmedian(x, (0, 2), weights=weights[:, None])
    assert_array_equal(nanmedian(x, (0, 2), weights=weights), wanted)
    assert_array_equal(nanmedian(x, (2, 0), weights=weights.T), wanted)
    assert_array_equal(nanmedian(x, 1, weights=2.5), nanmedian(x, 1))
    assert (
        nanmedian([1, 2, 9], weights=np.ma.masked_equal([1, 1, -1], -1), where=[False, True, True])
        == 2
    )
    assert np.isnan(nanmedian([1, 2], weights=[0, -0.0]))
    assert fastops.median([1, np.nan], weights=[1, 0]) == 1
    assert np.isnan(nanmedian(np.empty((0, 2)), 0, weights=[])).all()
    assert nanmedian([1, 2], weights=[2**51, 2**51]) == 1.5


def test_numpys_weights_run_on_the_kernels(rng, monkeypatch):
    x, weights = rng.random((50, 7)).astype("f4"), rng.random((50, 7))
    calls = [(name, q, axis, own) for name, q in (("quantile", [0.2, 1]), ("nanpercentile", 30))
             for axis, own in ((0, weights), (None, weights))]  # fmt: skip
    wanted = [getattr(np, n)(x, q, a, method="inverted_cdf", weights=w) for n, q, a, w in calls]
    with pytest.raises(ValueError, match="inverted_cdf"):
        fnp.quantile(x, 0.5, weights=weights)
    with pytest.raises(ValueError, match="all zero"):
        fnp.quantile(x, 0.5, 0, method="inverted_cdf", weights=0 * weights)
    assert np.isnan(fnp.quantile([np.nan, 1], 0.5, method="inverted_cdf", weights=[0, 1]))
    assert fnp.quantile([1, 2], 0.5, method="inverted_cdf", weights=[1, 2**60]) == 2
    selections, select = [], CpuBackend.select
    monkeypatch.setattr(CpuBackend, "select", lambda *a: selections.append(a) or select(*a))
    for (name, q, axis, own), result in zip(calls, wanted, strict=True):
        got = getattr(fnp, name)(x, q, axis, method="inverted_cdf", weights=own)
        assert_array_equal(got, result, strict=True)
    assert len(selections) == len(calls)


@pytest.mark.parametrize(
    ("x", "weights", "error", "message"),
    [
        ([1, 2], [1, -1], ValueError, "not negative, but one is -1"),
        ([1, 2], np.array([1, -0.5], ">f4"), ValueError, "one is -0.5"),
        ([1, np.nan], [1, np.nan], ValueError, "one is nan"),
        ([1, 2], [1, np.inf], ValueError, "one is inf"),
        ([1, 2], [1, 1, 1], ValueError, r"weights of shape \(3,\)"),
        ([1, 2], [[1, 1]], ValueError, "broadcast to x"),
        ([1, 2], [1j, 1], TypeError, "dtype complex128"),
        ([1, 2], [2**52, 1], ValueError, r"more than 2\*\*52"),
        (fastops.rolling([1, 2], 2), [1, 1], NotImplementedError, "rolling view"),
    ],
)
def test_bad_input(x, weights, error, message):
    with pytest.raises(error, match=message):
        nanmedian(x, weights=weights)


def test_what_has_no_meaning():
    with pytest.raises(ValueError, match="'inverted_cdf' or 'averaged_inverted_cdf'"):
        nanquantile([1, 2], 0.5, weights=[1.0, 1.0])
    with pytest.raises(ValueError, match="no value"):
        nanmedian([1, 2], mode="min", weights=[0, 0])


@pytest.mark.parametrize(
    ("shape", "own"), [((12_000_000,), 1), ((3000, 4000), 1), ((300_000, 40), 2)]
)
def test_no_full_size_temporary(rng, shape, own):
    x, weights = rng.standard_normal(shape, "f4"), rng.random(shape[:own], "f4")
    tracemalloc.start()
    nanquantile(x, np.linspace(0, 1, 10), 0, method="inverted_cdf", weights=weights)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 16e6
