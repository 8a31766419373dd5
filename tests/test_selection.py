"""Every order statistic against the oracle, on every instruction set and code path."""

import awkward
import numpy as np
import oracle
import pytest
from processes import run_python

import fastops
from fastops._cpu import targets

pytestmark = pytest.mark.kernel

WIDTHS = {
    2: [dtype for dtype in awkward.ORDERED if dtype.itemsize <= 2],
    4: [dtype for dtype in awkward.ORDERED if dtype.itemsize == 4],
    8: [dtype for dtype in awkward.ORDERED if dtype.itemsize == 8],
}


def check_random_call(rng, shape, axis, dtype=None, q_count=None, **options):
    x, nodata = awkward.with_missing(rng, shape, dtype, **options)
    skips_nan = rng.random() < 0.7
    common = {"axis": axis, "nodata": nodata}
    median = fastops.nanmedian if skips_nan else fastops.median
    family = "quantile" if q_count else awkward.pick(rng, ["avg", "min", "quantile", "mad"])
    if family == "avg":
        oracle.check_quantiles(median(x, **common), x, skips_nan=skips_nan, **common)
    elif family == "min":
        result = median(x, mode="min", **common)
        values, indices = result if isinstance(axis, int) else (result, None)
        oracle.check_quantiles(
            values, x, method="lower", skips_nan=skips_nan, indices=indices, **common
        )
    elif family == "quantile":
        q, method = awkward.quantiles(rng, q_count), awkward.pick(rng, oracle.METHODS)
        quantile = fastops.nanquantile if skips_nan else fastops.quantile
        result = quantile(x, q, method=method, **common)
        oracle.check_quantiles(result, x, q, method=method, skips_nan=skips_nan, **common)
    else:
        scale = awkward.pick(rng, [1.0, 1.0, 1.0, 1.4826, 3.0, 1e17])
        oracle.check_mad(fastops.nanmad(x, scale=scale, **common), x, scale=scale, **common)


def check_lanes(rng, length, lanes, dtype=None, **options):
    if rng.random() < 0.5:
        check_random_call(rng, (lanes, length), 1, dtype, **options)
    else:
        check_random_call(rng, (length, lanes), 0, dtype, **options)


def test_any_shape_axis_and_layout(rng, threads):
    for _ in range(200):
        shape = awkward.shape(rng, most_items=600)
        check_random_call(rng, shape, awkward.axis(rng, len(shape)))


def test_several_axes_on_each_side(rng, threads):
    for _ in range(40):
        shape = tuple(rng.permutation([2, 3, 37, awkward.pick(rng, [5, 70, 300])]).tolist())
        kept = rng.permutation(np.argsort(shape)[:3])[: rng.integers(3)]
        check_random_call(rng, shape, tuple(set(range(4)) - set(kept.tolist())))


@pytest.mark.parametrize("key_bytes", WIDTHS)
def test_every_network_size(rng, target, key_bytes):
    for length in [*range(1, 50), 63, 64, 65, 100, 255, 256, 257, 365]:
        check_lanes(rng, length, 35, awkward.pick(rng, WIDTHS[key_bytes]))


@pytest.mark.parametrize("key_bytes", WIDTHS)
def test_both_sides_of_each_threshold(rng, threads, key_bytes):
    limits = targets.load_kernels(key_bytes).limits
    edges = {2**bits: (1, 3) for bits in range(1, 14)}  # small sorts and sample sizes
    edges |= {
        limits.short_length: (2, 17, 33),
        3 * limits.short_length: (17,),
        limits.least_counted - 1: (17, 33),
        limits.most_counted: (17, 33),
        limits.medium_across: (3, 17),
        limits.medium_bytes // key_bytes: (1, 2),
    }
    for edge, lane_counts in edges.items():
        for length in (edge, edge + 1):
            for lanes in lane_counts:
                check_lanes(rng, length, lanes, awkward.pick(rng, WIDTHS[key_bytes]))


@pytest.mark.parametrize("pattern", awkward.PATTERNS)
@pytest.mark.parametrize("most_probes", [4, 24], ids=["gives up", "goes on"])
def test_counting_side_by_side(rng, set_limits, pattern, most_probes):
    set_limits(least_counted=17, most_counted=200, most_probes=most_probes)
    for _ in range(8):
        length, lanes = rng.integers(17, 200), rng.integers(16, 40)
        x, nodata = awkward.with_missing(rng, (length, lanes), None, pattern=pattern)
        q, skips_nan = awkward.pick(rng, [0, 0.5, 0.5, 1, rng.random()]), rng.random() < 0.7
        result = (fastops.nanquantile if skips_nan else fastops.quantile)(x, q, 0, nodata=nodata)
        oracle.check_quantiles(result, x, q, 0, skips_nan=skips_nan, nodata=nodata)


@pytest.mark.skipif("avx512" not in targets.available_targets(), reason="needs AVX-512")
def test_avx512_without_vbmi2():
    code = """
        from fastops._cpu import processor

        words = processor.feature_words() | {"7.ecx": 0}
        processor.feature_words = lambda: print("asked") or words
        x, q = np.random.default_rng(0).integers(0, 2**16, (3, 200_000), "u2"), [0.1, 0.5, 0.9]
        for part in (x, x[:, :5000]):
            print(np.allclose(fastops.quantile(part, q, 1), np.quantile(part, q, 1), 1e-12))
    """
    assert run_python(code).split() == ["asked", "True", "True"]


def test_more_lanes_than_a_panel(rng, threads):
    for dtype in ("u2", "f4", "f8"):
        x = awkward.array(rng, (40, 2500), dtype, "random", "c")
        for data, axis in ((x, 0), (np.ascontiguousarray(x.T), 1)):
            middles = np.maximum(np.sum(data == data, axis, keepdims=True) - 1, 0) // 2
            lower = np.take_along_axis(np.sort(data, axis), middles, axis).squeeze(axis)
            result = fastops.nanquantile(data, [0.5, 0.5], axis, method="lower")
            np.testing.assert_array_equal(result, [lower] * 2)


@pytest.mark.parametrize("pattern", awkward.PATTERNS)
def test_long_lanes(rng, threads, set_limits, pattern):
    set_limits(medium_bytes=2048, medium_across=600)
    for _ in range(10):
        check_lanes(
            rng, rng.integers(1100, 12_000), awkward.pick(rng, [1, 1, 2, 5]), pattern=pattern
        )


@pytest.mark.parametrize("pattern", awkward.PATTERNS)
def test_brackets_that_share_partitions(rng, threads, set_limits, pattern):
    set_limits(medium_bytes=2048, medium_across=600)
    for lanes in (1, 3):
        check_lanes(rng, rng.integers(20_000, 40_000), lanes, pattern=pattern, q_count=9)


def test_more_long_lanes_than_a_group(rng, threads, set_limits):
    set_limits(medium_across=600)
    for dtype in ("i2", "f4", "f8"):
        check_random_call(rng, (700, 150), 0, dtype, layout="c")


@pytest.mark.parametrize(
    "limits",
    [{"margin": 0.0}, {"scratch_bytes": 1}, {"depth": 1}, {"margin": 0.0, "scratch_bytes": 1}],
    ids=["samples miss", "no memory", "depth limit", "both"],
)
def test_fallbacks(rng, threads, set_limits, limits):
    set_limits(medium_bytes=8192, medium_across=600, **limits)
    for _ in range(30):
        check_lanes(rng, rng.integers(600, 12_000), awkward.pick(rng, [1, 1, 3]))


@pytest.mark.parametrize("q_count", [4, 10, 11, 100, 1100])
def test_many_quantiles(rng, threads, q_count):
    for length, lanes in [(5, 3), (300, 2), (3000, 2), (140_000, 1)]:
        check_lanes(rng, length, lanes, q_count=q_count)
    check_lanes(rng, 20, 17, q_count=min(q_count, 100))


def test_overlapping_windows(rng, threads):
    for window in (3, 40, 700):
        series = awkward.array(rng, (window + 100,), layout="c")
        x = np.lib.stride_tricks.sliding_window_view(series, window)
        oracle.check_quantiles(fastops.nanmedian(x, 1), x, axis=1)


@pytest.mark.parametrize("dtype", ["i2", "u2", "i4", "u4", "i8", "u8", "m8[s]"])
def test_masked_integers_that_use_the_guessed_hole(rng, threads, dtype):
    top = awkward.extremes(np.dtype(dtype) if dtype[0] != "m" else np.dtype("i8")).view(dtype)[3:7]
    for shape in [(5,), (3, 700), (200, 40)]:
        x = np.ma.MaskedArray(rng.choice(top, shape), rng.random(shape) < 0.3)
        values, indices = fastops.median(x, -1, mode="min")
        oracle.check_quantiles(values, x, axis=-1, method="lower", skips_nan=False, indices=indices)


def test_same_bits_on_every_target_and_thread_count(rng, use_target):
    for shape, axis in [((9, 5000), 0), ((300, 700), 1), ((400_000,), 0)]:
        for dtype in awkward.ORDERED:
            x, q = awkward.array(rng, shape, dtype, "bits"), rng.random(3)
            results = set()
            for count, target in enumerate(targets.available_targets() * 2, 1):
                use_target(target)
                fastops.set_num_threads(count)
                results.add(
                    fastops.nanquantile(x, q, axis).tobytes() + fastops.nanmad(x, axis).tobytes()
                )
            assert len(results) == 1


@pytest.mark.parametrize("dtype", awkward.FLOATS + awkward.TIMES + ["i8", "u8"], ids=str)
def test_results_never_decrease_with_q(rng, target, dtype):
    near_half = 0.5 + np.arange(-20, 20) * 2.0**-54
    q = np.sort(np.concatenate([near_half, rng.random(200), [0, 1]]))
    for pattern in ("bits", "extremes", "random"):
        x = awkward.values(rng, 400, np.dtype(dtype), pattern).reshape(200, 2)
        for method in ("linear", "hazen", "median_unbiased"):
            result = fastops.nanquantile(x, q, axis=1, method=method)
            with np.errstate(invalid="ignore"):
                # Only a lane of no value, or of both infinities, has NaN among its results.
                is_ordered = (x == x).any(axis=1)
                if dtype in awkward.FLOATS:
                    is_ordered &= ~((x == np.inf).any(axis=1) & (x == -np.inf).any(axis=1))
                assert is_ordered.sum() > 20
                assert (result[1:] >= result[:-1])[:, is_ordered].all()


@pytest.mark.parametrize("dtype", [awkward.FLOATS[0], awkward.FLOATS[3]], ids=str)
def test_every_two_byte_float(rng, target, dtype):
    x = np.arange(2**16, dtype=np.uint16).view(dtype)
    pairs = np.stack([x, np.roll(x, 1)], axis=1)
    with np.errstate(invalid="ignore"):
        want = pairs.astype(np.float64).mean(axis=1).astype(dtype).astype(np.float64)
    np.testing.assert_array_equal(fastops.median(pairs, 1).astype(np.float64), want)


@pytest.mark.parametrize("pattern", awkward.PATTERNS)
def test_a_sort_in_pieces(rng, threads, set_limits, pattern):
    set_limits(unbroken_keys=700)
    for lanes in (1, 3):
        check_lanes(rng, rng.integers(5000, 9000), lanes, pattern=pattern, q_count=300)


@pytest.mark.parametrize("dtype", ["f4", "f8", "i2", "u8"])
def test_brackets_whose_keys_are_far_from_even(rng, target, dtype):
    """Interpolation then misses, or rules out little."""
    for length in (300, 1000, 9000, 70_000):
        steps = np.sort(rng.random((6, length)) ** rng.choice([0.02, 1, 50], (6, 1)))
        steps[::2, length // 2 :] += 3
        x = rng.permuted((steps - steps[:, [length // 3]] * (dtype[0] == "f")) * 8000, axis=1)
        x = x.astype(dtype)
        for q in (0.5, 0.34):
            oracle.check_quantiles(fastops.nanquantile(x, q, 1), x, q, 1)
