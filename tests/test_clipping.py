"""Sigma clipping against exact rational arithmetic, and against astropy."""

import math
import tracemalloc
import warnings
from fractions import Fraction

import awkward
import numpy as np
import oracle
import pytest
from awkward import pick
from numpy.testing import assert_allclose, assert_array_equal

import fastops
from fastops import grouped, sigma_clip, sigma_clipped_stats
from fastops._cpu import targets

NUMERIC = awkward.FLOATS + awkward.INTEGERS
LIMITS = {
    "usual": {},
    "medium": {"short_length": 0},
    "long": {"short_length": 0, "medium_bytes": 0, "medium_across": 0},
}


def root(value):
    """Of a fraction of any size, to about 60 bits."""
    shift = 2 * (64 - (value.numerator.bit_length() - value.denominator.bit_length()) // 2)
    return Fraction(math.isqrt(int(value * Fraction(2) ** shift))) / Fraction(2) ** (shift // 2)


def moments(values, ddof=0):
    mean = sum(values) / len(values)
    squares = sum((value - mean) ** 2 for value in values)
    return mean, root(squares / (len(values) - ddof)) if len(values) > ddof else math.nan


def exact_clip(lane, lower, upper, maxiters, cenfunc, stdfunc):
    """The survivors, or None if some value lies so near a bound that rounding decides."""
    values = kept = sorted(Fraction(value) for value in lane if math.isfinite(value))
    low = high = 0
    for _ in range(maxiters or 10**6):
        if not kept:
            break
        median, (mean, spread) = oracle.middle(kept), moments(kept)
        if stdfunc == "mad_std":
            spread = oracle.middle(sorted(abs(x - median) for x in kept)) * Fraction(
                1.482602218505602
            )
        centre = mean if cenfunc == "mean" else median
        low, high = centre - Fraction(lower) * spread, centre + Fraction(upper) * spread
        size = abs(centre) + (kept[-1] - kept[0] if cenfunc == "mean" else 0) + 10 * spread
        blur = size / 10**14 + Fraction(1e-322)
        is_rounded = kept[0] < kept[-1] and (spread or cenfunc == "mean")
        if is_rounded and any(abs(x - end) <= blur for x in set(values) for end in (low, high)):
            return None
        kept, before = [x for x in kept if low <= x <= high], kept
        if kept == before:
            break
    return [x for x in values if low <= x <= high]


def draw_options(rng):
    options = {
        "sigma_lower": pick(rng, [3.0, 2.1, 1.3, 0.4]),
        "sigma_upper": pick(rng, [3.0, 2.1, 1.3]),
        "maxiters": pick(rng, [1, 2, 5, None]),
        "cenfunc": pick(rng, ["median", "mean"]),
        "stdfunc": pick(rng, ["std", "mad_std"]),
    }
    return options, pick(rng, [0, 0, 1])


def check_lanes(rng, x, axis, nodata):
    options, ddof = draw_options(rng)
    stats = sigma_clipped_stats(x, axis, std_ddof=ddof, nodata=nodata, **options)
    clipped, lanes = sigma_clip(x, axis, nodata=nodata, **options), oracle.Lanes(x, axis, nodata)
    assert clipped.dtype == lanes.dtype
    assert clipped.data.tobytes() == np.ma.getdata(x).astype(lanes.dtype).tobytes()
    dtype = lanes.dtype if oracle.is_float(lanes.dtype) else np.dtype("f8")
    assert all(
        own is np.ma.masked or (own.dtype, own.shape) == (dtype, lanes.shape) for own in stats
    )
    results = np.stack(
        [np.ma.filled(np.ma.array(own).astype("f8"), np.nan).ravel() for own in stats], 1
    )
    masks = oracle.lanes_of(np.ma.getmaskarray(clipped), axis)[0]
    for (values, present, _), got, mask, _ in zip(lanes, results, masks, range(12), strict=False):
        values = values.astype("f8")
        if (kept := exact_clip(values[present].tolist(), *options.values())) is None:
            continue
        assert not (~mask & ~present).any()
        assert np.sort(values[~mask]).tolist() == kept
        if not kept:
            assert np.isnan(got).all()
            continue
        (mean, std), median = moments(kept, ddof), oracle.middle(kept)
        assert got[1] == oracle.round_to(Fraction(oracle.round_to(median, np.dtype("f8"))), dtype)
        for value, wanted, size in ((got[0], mean, kept[-1] - kept[0]), (got[2], std, 50 * std)):
            if wanted != wanted or math.isinf(value):
                assert_array_equal(
                    value, wanted if wanted != wanted else oracle.round_to(wanted, dtype)
                )
            else:
                assert abs(Fraction(value) - wanted) <= oracle.ulp(value, dtype) + size / 10**15


@pytest.mark.kernel
@pytest.mark.parametrize("limits", LIMITS)
def test_any_layout_and_dtype(rng, threads, set_limits, limits):
    set_limits(**LIMITS[limits])
    for _ in range(15):
        shape = awkward.shape(rng, 3, (1, 2, 3, 7, 20, 70), 300)
        x, nodata = awkward.with_missing(rng, shape, pick(rng, NUMERIC))
        check_lanes(rng, x, awkward.axis(rng, len(shape)), nodata)


@pytest.mark.kernel
@pytest.mark.parametrize("limits", LIMITS)
def test_subnormal_spreads_keep_their_digits(set_limits, limits):
    set_limits(**LIMITS[limits])
    x = np.tile([[-2.0], [0.0], [0.0], [6.0]], (1, 32))  # the mean is 1, and the deviation 3
    for exponent in range(-1074, -990, 3):
        unit = math.ldexp(1, exponent)
        mean, median, std = sigma_clipped_stats(x * unit, 0, sigma=10)
        assert_array_equal([mean, median, std], np.tile([[unit], [0], [3 * unit]], (1, 32)))


def with_outliers(rng, shape, dtype):
    x = rng.standard_normal(shape) if rng.random() < 0.6 else rng.standard_cauchy(shape)
    x = np.where(rng.random(shape) < 0.02, 30 * x, x).clip(-600, 600)
    if np.dtype(dtype).kind in "iu":
        return (x * 20 + 20_000).astype(dtype)
    return np.where(rng.random(shape) < 0.05, pick(rng, [np.nan, np.inf]), x).astype(dtype)


@pytest.mark.kernel
def test_every_way_gives_the_same_bits(rng, use_target, monkeypatch):
    for dtype in ("f2", "f4", "f8", "u2", "i4"):
        x, (options, _), found = (
            with_outliers(rng, (pick(rng, [30, 5000]), 20), dtype),
            draw_options(rng),
            set(),
        )
        for target in targets.available_targets():
            use_target(target)
            for count, limits in enumerate(LIMITS.values(), 1):
                with monkeypatch.context() as patch:
                    for name, value in limits.items():
                        patch.setattr(targets.load_kernels(x.itemsize).limits, name, value)
                    fastops.set_num_threads(count)
                    shuffled = np.asarray(rng.permuted(x, axis=0), order=pick(rng, "CF"))
                    found.add(np.array(sigma_clipped_stats(shuffled, 0, **options)).tobytes())
        assert len(found) == 1


@pytest.mark.kernel
@pytest.mark.parametrize("shape", [(20, 300), (900, 30), (150_000, 1), (70_000, 3)])
def test_agrees_with_astropy(rng, threads, shape):
    stats = pytest.importorskip("astropy.stats")
    for dtype in (">f4", "f8", "i2"):
        x, (options, ddof) = with_outliers(rng, shape, dtype), draw_options(rng)
        options |= {"sigma_lower": max(options["sigma_lower"], 2.1), "sigma_upper": 2.9}
        with warnings.catch_warnings(action="ignore"):
            wanted = stats.sigma_clipped_stats(x.astype("f8"), axis=0, std_ddof=ddof, **options)
            clipped, *bounds = stats.sigma_clip(x, axis=0, return_bounds=True, **options)
        tolerance = 1e-6 if dtype == ">f4" else 1e-11
        assert_allclose(
            sigma_clipped_stats(x, 0, std_ddof=ddof, **options), wanted, tolerance, 1e-12
        )
        ours, *own_bounds = sigma_clip(x, 0, return_bounds=True, **options)
        assert_array_equal(ours.mask, clipped.mask)
        assert_allclose(own_bounds, bounds, tolerance)


@pytest.mark.kernel
def test_groups(rng, threads):
    for _ in range(12):
        shape = awkward.shape(rng, 3, (2, 7, 40, 200), 3000) or (500,)
        x, nodata = awkward.with_missing(rng, shape, pick(rng, NUMERIC))
        axis, options = int(rng.integers(len(shape))), draw_options(rng)[0] | {"nodata": nodata}
        labels = rng.zipf(1.5, shape[axis]) % 5
        view = grouped(x, labels, axis, keys=[3, 1, 2, 9])
        stats, clipped = sigma_clipped_stats(view, **options), sigma_clip(view, **options)
        for at, key in enumerate(view.keys):
            own = x.compress(labels == key, axis)
            for got, wanted in zip(
                stats, sigma_clipped_stats(own, axis, True, **options), strict=True
            ):
                assert_array_equal(
                    *(np.ma.filled(a.astype("f8"), np.nan) for a in (got.take([at], axis), wanted))
                )
            assert_array_equal(
                clipped.mask.compress(labels == key, axis), sigma_clip(own, axis, **options).mask
            )
        assert clipped.mask.compress(np.isin(labels, [0, 4]), axis).all()


@pytest.mark.parametrize("size", [1000, 200_000])
def test_an_offset_costs_no_accuracy_and_no_size_overflows(rng, size):
    x = (rng.standard_normal(size) + 1e9) - 1e9
    x[:3] = 1e15, -1e12, 1e6
    mean, median, std = sigma_clipped_stats(x, maxiters=None)
    assert_allclose(
        sigma_clipped_stats(x + 1e9, maxiters=None), (mean + 1e9, median + 1e9, std), 1e-15
    )
    for scale in (2.0**970, 2.0**-990):
        assert sigma_clipped_stats(x * scale, maxiters=None) == (
            mean * scale,
            median * scale,
            std * scale,
        )


def test_small_cases():
    assert sigma_clip(np.uint32([0x7F800001, 0]).view("f4")).mask.tolist() == [True, False]
    assert sigma_clip(np.float16([0, 1] * 10 + [1000])).mask.tolist() == [False] * 20 + [True]
    assert sigma_clipped_stats([0] * 9 + [10], cenfunc="mean") == (1, 0, 3)  # on the bound
    assert np.isnan(sigma_clipped_stats([0, 10], sigma=0.5)).all()
    assert sigma_clip([0, 10], sigma=0.5, return_bounds=True)[1:] == (2.5, 7.5)
    assert sigma_clip([-90, 1, 1, 1, 90], sigma_lower=np.inf, stdfunc="mad_std").count() == 4
    assert sigma_clipped_stats([1, 3, 50], where=[True, True, False], std_ddof=2)[:2] == (2, 2)
    assert np.isnan(sigma_clipped_stats(np.empty((0, 2), "i2"), 0)).all()
    assert sigma_clipped_stats(np.empty((0, 2)), dim=1, keepdims=True).std.shape == (0, 1)
    assert sigma_clip(np.empty((0, 2), "i2"), 0).dtype == "i2"
    assert sigma_clip(grouped([1.0], [np.nan])).mask.all()


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"sigma": 0}, ValueError, "sigma=0 must be a positive"),
        ({"sigma_lower": -1}, ValueError, "sigma_lower=-1"),
        ({"sigma_upper": np.nan}, ValueError, "sigma_upper=nan"),
        ({"sigma": "3"}, TypeError, "sigma='3'"),
        ({"maxiters": 0}, ValueError, "maxiters=0"),
        ({"maxiters": 2.5}, TypeError, "maxiters=2.5"),
        ({"cenfunc": "mode"}, ValueError, "cenfunc='mode'"),
        ({"cenfunc": np.median}, TypeError, "cenfunc=.*cannot call"),
        ({"stdfunc": "mad"}, ValueError, "stdfunc='mad'"),
        ({"std_ddof": -1}, ValueError, "std_ddof=-1"),
        ({"x": np.zeros(2, "M8[s]")}, TypeError, "takes numbers"),
        ({"x": fastops.rolling([1.0], 2)}, NotImplementedError, "groups"),
        ({"x": grouped([1.0], [1]), "axis": 0}, TypeError, "no axis"),
    ],
)
@pytest.mark.parametrize("function", [sigma_clip, sigma_clipped_stats])
def test_bad_input(function, options, error, message):
    with pytest.raises(error, match=message):
        function(**{"x": [1.0]} | options)


@pytest.mark.parametrize(
    ("shape", "axis"), [((12_000_000,), 0), ((5, 2_400_000), 0), ((3000, 4000), 0)]
)
def test_no_full_size_temporary(rng, shape, axis):
    x = rng.standard_normal(shape, "f4")
    for function in (sigma_clipped_stats, sigma_clip)[: 1 + (shape[0] > 5)]:
        tracemalloc.start()
        result = function(x, axis, stdfunc="mad_std")
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert peak < 16e6 + (x.size * 5 if function is sigma_clip else 3 * result.mean.nbytes)
