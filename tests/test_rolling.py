"""Windows against brute force, by each algorithm and on both sides of its thresholds."""

import datetime
import tracemalloc
from importlib.util import find_spec

import awkward
import brute_windows as brute
import numpy as np
import pytest
from awkward import pick
from numpy.testing import assert_array_equal

import fastops
from fastops import grouped, hampel, nanmedian, rolling
from fastops._cpu import groups
from fastops._cpu.tiling import Strategy

NAN, INF = np.nan, np.inf
PADS = (None, None, None, "edge", "symmetric", "reflect", "wrap", "constant")
CLOSED = ("right", "left", "both", "neither")
HAS_PANDAS, MINUTE = find_spec("pandas"), np.timedelta64(1, "m")
needs_pandas = pytest.mark.skipif(not HAS_PANDAS, reason="only pandas reads a duration from text")


def draw_pad(rng, dtype):
    pad = pick(rng, PADS)
    return (
        awkward.values(rng, 1, dtype.newbyteorder("="), "random")[0] if pad == "constant" else pad
    )


def draw_footprint(rng, box):
    flags = rng.random(box) < pick(rng, [0.1, 0.7, 1, 1, 1, 1])
    flags.flat[rng.integers(flags.size)] = True
    return flags


def check_by_count(rng, shape, axes, footprint, dtype=None, **options):
    x, nodata = awkward.with_missing(rng, shape, dtype)
    center, pad = rng.random() < 0.5, draw_pad(rng, x.dtype)
    size = int(footprint.sum())
    min_count = pick(rng, [0, 1, 1, size, int(rng.integers(size + 1))])
    window = footprint.shape if footprint.all() else footprint
    view = rolling(x, window, axes, center=center, min_count=min_count, pad=pad)
    indices = brute.by_count(shape, axes, footprint, center, pad)
    brute.check(rng, view, x, indices, nodata, pad, min_count, **options)


def vary_tiles(rng, set_tiling, strategy):
    set_tiling(
        strategy=strategy,
        tile_bytes=pick(rng, [1024, 4096, 65536]),
        ranked_keys=pick(rng, [1, 1024]),
        long_line=pick(rng, [1, 20, 96]),
        piece_windows=pick(rng, [7, 1 << 19]),
    )


@pytest.mark.kernel
@pytest.mark.parametrize("strategy", Strategy)
def test_any_layout_dtype_and_footprint(rng, threads, set_tiling, strategy):
    for _ in range(40):
        vary_tiles(rng, set_tiling, strategy)
        shape = awkward.shape(rng, 4, (1, 2, 3, 7, 17, 40, 130, 700), 4000) or (300,)
        dims = 1 if strategy is Strategy.SHARED_CORES else pick(rng, [1, 1, 2, 2, 3])
        axes = tuple(rng.permutation(len(shape))[:dims].tolist())
        lengths = (1, 2, 3, 4, 5, 8) if axes[1:] else (1, 2, 5, 14, 15, 16, 17, 31, 32, 47, 48, 150)
        box = tuple(pick(rng, lengths) for _ in axes)
        is_full = strategy is Strategy.SHARED_CORES
        check_by_count(
            rng, shape, axes, np.ones(box, bool) if is_full else draw_footprint(rng, box)
        )


@pytest.mark.kernel
@pytest.mark.parametrize("box", [(5, 9), (6, 6), (21, 20), (3, 2, 7), (130, 140)])
def test_large_boxes(rng, threads, set_tiling, box):
    for _ in range(3):
        vary_tiles(rng, set_tiling, Strategy.RANKED_WINDOWS)
        shape = (*(pick(rng, [5, 45, 150][: 5 - len(box)]) for _ in box), pick(rng, [1, 2]))
        check_by_count(rng, shape, tuple(range(len(box))), np.ones(box, bool), most=8)


@pytest.mark.kernel
@pytest.mark.parametrize("window", [15, 46, 47, 95, 96, 128, 257, 1001, 4097, 16383, 16384])
def test_long_series(rng, target, set_limits, set_tiling, window):
    for strategy, shape in ((Strategy.SHARED_CORES, (40_000,)), (None, (window + 900, 19))):
        set_tiling(strategy=strategy, long_line=pick(rng, [1, 96]))
        set_limits(core_block=pick(rng, [32, 4096]))
        names = ["nanquantile", "quantile"] if strategy else None
        check_by_count(rng, shape, (0,), np.ones(window, bool), most=8, names=names)


@pytest.mark.kernel
@pytest.mark.parametrize("window", [15, 16, 23, 64])
def test_absent_keys_never_move_a_rank_out_of_the_band(rng, set_tiling, window):
    set_tiling(strategy=Strategy.SHARED_CORES)
    x = rng.standard_normal(3000).astype("f4")
    x[rng.random(3000) < np.linspace(-0.1, 1.1, 3000)] = NAN
    q = np.r_[np.linspace(0, 1, 2 * window + 1), rng.random(20), 1e-9, 1 - 1e-9]
    lanes = np.lib.stride_tricks.sliding_window_view(
        np.r_[[x.dtype.type(NAN)] * (window - 1), x], window
    )
    for method in brute.oracle.METHODS:
        got = fastops.nanquantile(rolling(x, window), q, method=method)
        assert_array_equal(got, fastops.nanquantile(lanes, q, 1, method=method))


@pytest.mark.kernel
@pytest.mark.parametrize("dtype", ["f4", "f8", "i8"])
def test_a_median_that_jumps_far_and_keys_that_differ_only_in_low_bits(
    rng, set_limits, set_tiling, dtype
):
    set_tiling(strategy=Strategy.RANKED_WINDOWS, ranked_keys=1 << 20)
    set_limits(longest_walk=1, unbroken_keys=5000)
    x = np.where(np.arange(600_000) % 2, 1, -1) * (
        np.arange(600_000) + rng.integers(9, size=600_000)
    )
    x = x.astype(dtype)
    x[::1000] = 2**62 * (1 if dtype == "i8" else 1e10)
    x[0] = -x[0]
    x = 1 + x * 2.0**-52 if dtype == "f8" else x
    indices = brute.by_count(x.shape, (0,), np.ones(9, bool), False, None)
    for name in ("nanquantile", "nanmad"):
        brute.check(rng, rolling(x, 9), x, indices, names=[name])


def draw_spans(rng, size):
    """Times and a window for fastops, and the same as plain numbers."""
    ticks = np.cumsum(rng.integers(pick(rng, [2, 4, 30]), size=size)) - pick(rng, [0, 50])
    window = pick(rng, [1, 2, 3, 10, 75, 10**6])
    given = pick(rng, [
        (ticks, window),
        (ticks.astype(">i4"), window + 0.0),
        ((ticks + 50).astype("u8") + (2**63 - 90), window),
        ((ticks / 4).astype("f4"), window / 4),
        (ticks.astype("M8[s]"), np.timedelta64(window * 1000, "ms")),
        (ticks.astype("m8[2h]"), datetime.timedelta(hours=2 * window)),
        (ticks.astype("M8[M]"), np.timedelta64(window, "M")),
        (ticks.astype("M8[m]").tolist(), f"{window}min" if HAS_PANDAS else MINUTE * window),
    ])  # fmt: skip
    return given, (ticks.tolist(), window)


@pytest.mark.kernel
def test_spans_of_time(rng, threads, set_tiling):
    for _ in range(30):
        vary_tiles(rng, set_tiling, None)
        shape = awkward.shape(rng, 3, (1, 2, 7, 40, 90), 2000) or (70,)
        axis, center, closed = rng.integers(len(shape)), rng.random() < 0.5, pick(rng, CLOSED)
        (times, window), plain = draw_spans(rng, shape[axis])
        x, nodata = awkward.with_missing(rng, shape)
        min_count = pick(rng, [1, 1, 3])
        view = rolling(
            x, window, axis, times=times, center=center, closed=closed, min_count=min_count
        )
        rows = [np.flatnonzero(row) for row in brute.in_span(*plain, center, closed)]
        brute.check(rng, view, x, brute.from_rows(shape, axis, rows), nodata, None, min_count)


def test_long_spans_across_slices(rng):
    times, x = np.cumsum(rng.integers(3, size=70_000)), rng.standard_normal(70_000)
    got = nanmedian(rolling(x, 40, times=times, center=True, closed="both"))
    starts, stops = times.searchsorted(times - 20), times.searchsorted(times + 20, "right")
    for i in np.r_[16380:16390, rng.integers(70_000, size=300)]:
        assert got[i] == np.median(x[starts[i] : stops[i]])


@pytest.mark.parametrize(
    ("closed", "trailing", "centred"),
    [
        ("right", [1, 1.5, 3, 6, 16], [1.5, 3, 6, 8, 16]),
        ("left", [NAN, 1, 1.5, 3, 8], [1, 1.5, 3, 6, 16]),
        ("both", [1, 1.5, 2, 4, 12], [1.5, 2, 4, 6, 16]),
        ("neither", [NAN, 1, 2, 4, NAN], [1, 2, 4, 8, 16]),
    ],
)
def test_the_ends_of_a_span(closed, trailing, centred):
    for center, wanted in enumerate((trailing, centred)):
        view = rolling([1, 2, 4, 8, 16], 2, times=[0, 1, 2, 3, 5], closed=closed, center=center)
        assert_array_equal(nanmedian(view), wanted)


def test_times_as_far_apart_as_their_dtype_allows():
    times = np.array([-(2**63) + 1, 0, 2**63 - 1])
    assert nanmedian(rolling([1, 3, 9], 2**63, times=times)).tolist() == [1, 2, 6]
    assert nanmedian(rolling([1, 3, 9], 10**400, times=times)).tolist() == [1, 2, 3]
    assert nanmedian(rolling([1, 3], 1.0, times=[1e300, 2e300])).tolist() == [1, 3]


def rows_of_windows(rng, size, dtype):
    """The arguments of a view along one axis, and for some rows the rows of their windows."""
    center = rng.random() < 0.5
    if rng.random() < 0.35:
        ((times, window), (ticks, length)), closed = draw_spans(rng, size), pick(rng, CLOSED)

        def in_spans(own):
            flags = brute.in_span([ticks[row] for row in own], length, center, closed)
            return [own[row] for row in flags]

        return {"window": window, "times": times, "center": center, "closed": closed}, in_spans
    footprint, pad = draw_footprint(rng, pick(rng, [1, 2, 5, 20, 70])), draw_pad(rng, dtype)

    def in_counts(own):
        found = brute.by_count(own.shape, (0,), footprint, center, pad)(np.arange(len(own)))
        return np.where(found < 0, found, own[found.clip(0)])

    return {"window": footprint, "center": center, "pad": pad}, in_counts


def draw_grouped(rng, monkeypatch):
    monkeypatch.setattr(groups.limits, "scratch_bytes", pick(rng, [1, 20_000, 10**7]))
    shape = awkward.shape(rng, 3, (1, 2, 7, 40, 90), 1000) or (70,)
    axis = int(rng.integers(len(shape)))
    labels = np.minimum(rng.zipf(pick(rng, [1.3, 3]), shape[axis]), 12).astype(float)
    labels[1:][rng.random(len(labels) - 1) < pick(rng, [0, 0.2])] = NAN
    members = [np.flatnonzero(labels == key) for key in np.unique(labels[labels == labels])]
    return *awkward.with_missing(rng, shape), axis, labels, members


@pytest.mark.kernel
def test_windows_within_groups(rng, target, monkeypatch):
    for _ in range(40):
        x, nodata, axis, labels, members = draw_grouped(rng, monkeypatch)
        options, windows_of = rows_of_windows(rng, len(labels), x.dtype)
        rows = [[]] * len(labels)
        for own in members:
            for row, window in zip(own, windows_of(own), strict=True):
                rows[row] = window
        view = rolling(grouped(x, labels, axis), **options)
        brute.check(rng, view, x, brute.from_rows(x.shape, axis, rows), nodata, options.get("pad"))


@pytest.mark.kernel
def test_groups_of_windows(rng, target, monkeypatch):
    for _ in range(40):
        x, nodata, axis, labels, members = draw_grouped(rng, monkeypatch)
        options, windows_of = rows_of_windows(rng, len(labels), x.dtype)
        windows = windows_of(np.arange(len(labels)))
        rows = [np.concatenate([windows[row] for row in own]) for own in members]
        if transform := rng.random() < 0.3:
            keys = np.unique(labels[labels == labels]).tolist()
            rows = [rows[keys.index(label)] if label == label else [] for label in labels]
        view = grouped(rolling(x, axis=axis, **options), labels, transform=transform)
        brute.check(rng, view, x, brute.from_rows(x.shape, axis, rows), nodata, options.get("pad"))


@pytest.mark.kernel
@pytest.mark.parametrize("strategy", [Strategy.SORTED_WINDOWS, Strategy.RANKED_WINDOWS])
def test_hampel(rng, threads, set_tiling, strategy):
    for _ in range(25):
        vary_tiles(rng, set_tiling, strategy)
        shape = awkward.shape(rng, 3, (1, 2, 7, 40, 300), 2000) or (200,)
        x, nodata = awkward.with_missing(rng, shape)
        axes = tuple(rng.permutation(len(shape))[: pick(rng, [1, 1, 2])].tolist())
        threshold = pick(rng, [0, 0.5, 1, 3.0])
        if axes[1:] or rng.random() < 0.7:
            footprint = draw_footprint(rng, tuple(pick(rng, [1, 3, 4, 7, 20]) for _ in axes))
            result = hampel(x, footprint, axes, threshold, nodata=nodata)
            indices = brute.by_count(shape, axes, footprint, True, None)
        else:
            (times, window), plain = draw_spans(rng, shape[axes[0]])
            result = hampel(x, window, axes, threshold, times=times, nodata=nodata)
            rows = [np.flatnonzero(row) for row in brute.in_span(*plain, True, "right")]
            indices = brute.from_rows(shape, axes[0], rows)
        brute.check_hampel(rng, result, x, indices, threshold, nodata)


def test_hampel_within_groups_and_with_where():
    x, key = np.array([1.0, 100, 2, 101, 50, 102, 3, 103, 4]), np.arange(9) % 2
    values, outliers = hampel(grouped(x, key), 5, where=x != 103)
    assert_array_equal(values, [1, 100, 2, 101, 3, 102, 3, NAN, 4])
    assert np.flatnonzero(outliers).tolist() == [4]


def test_what_peers_get_wrong():
    assert_array_equal(nanmedian(rolling([1, INF, 3, 4], 3, min_count=3)), [NAN, NAN, 3, 4])
    assert nanmedian(rolling([1.6e308, 1.7e308], 2))[1] == 1.6e308 / 2 + 1.7e308 / 2
    view = rolling([1, NAN, 3, 4, 5], 3, center=True, pad="symmetric")
    assert nanmedian(view).tolist() == [1, 2, 3.5, 4, 5]


def test_where_out_and_lower_medians():
    x, out = np.array([[1.0, 5, 2, 8], [3, 3, 9, 1]]), np.empty((2, 4))
    view = rolling(x, 2, 1)
    assert nanmedian(view, where=[True, True, False, True], out=out) is out
    assert out.tolist() == [[1, 3, 5, 8], [3, 3, 3, 1]]
    assert nanmedian(view, mode="min").tolist() == [[1, 1, 2, 2], [3, 3, 3, 1]]
    assert nanmedian(view, out=x) is x
    assert x.tolist() == [[1, 3, 3.5, 5], [3, 3, 6, 5]]


def test_results_follow_the_memory_order_of_x(rng):
    x = rng.random((200, 150, 3))
    assert nanmedian(rolling(x, (3, 3), (0, 1))).flags.c_contiguous
    assert nanmedian(rolling(x.T, 20, 2)).flags.f_contiguous


@pytest.mark.parametrize("pad", [None, "wrap", 0])
def test_empty_input_and_long_windows(pad):
    for shape in ((0, 3), (3, 0)):
        assert nanmedian(rolling(np.empty(shape, "f4"), 5, 0, pad=pad)).shape == shape
        assert [part.shape for part in hampel(np.empty(shape), (3, 3))] == [shape] * 2
    assert fastops.quantile(rolling([1.0], 2, pad=pad), []).shape == (0, 1)
    assert nanmedian(rolling([], 60 * MINUTE, times=np.array([], "M8[s]"))).shape == (0,)
    assert nanmedian(rolling([1, 2, 9], 10**30)).tolist() == [1, 1.5, 2]
    assert np.isnan(nanmedian(rolling([1, 2, 9], 10**30, min_count=10**30))).all()


X, DAYS = np.arange(4.0), np.arange(4).astype("M8[D]")


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: rolling(X, 0), ValueError, "window=0 must be positive"),
        (lambda: rolling(X, (-2,)), ValueError, "must be positive"),
        (lambda: rolling(X, 2.5), TypeError, "whole number"),
        (lambda: rolling(X, True), TypeError, "window=True"),
        (lambda: rolling(X, None), TypeError, "window=None"),
        (lambda: rolling(X, ()), ValueError, "at least one axis"),
        (lambda: rolling(X, np.ones(3)), TypeError, "must be of booleans"),
        (lambda: rolling(X, np.zeros(3, bool)), ValueError, "empty footprint"),
        (lambda: rolling(X, 2, min_count=3), ValueError, "min_count=3 is above"),
        (lambda: rolling(X, 2, min_count=-1), ValueError, "min_count=-1"),
        (lambda: rolling(X, 2, min_count=1.0), TypeError, "min_count=1.0"),
        (lambda: rolling(X, (2, 2)), ValueError, "window has 2 dimensions"),
        (lambda: rolling(np.eye(2), 2), ValueError, "say which with axis="),
        (lambda: rolling(np.eye(2), (2, 2), 0), ValueError, "for each dimension"),
        (lambda: rolling(np.array(1.0), 2, 0), ValueError, "for each dimension"),
        (lambda: rolling(X, 2, closed="left"), ValueError, "is for spans"),
        (lambda: rolling(X, 2, pad="mirror"), ValueError, "pad='mirror' must be"),
        (lambda: rolling(X, 2**40, pad="edge"), ValueError, r"more than 2\*\*29"),
        (lambda: nanmedian(rolling([1], 2, pad=0.5)), ValueError, "pad=0.5 must be an integer"),
        (lambda: rolling(X, "1D"), ValueError, "needs times"),
        (lambda: rolling(X, 2, times=DAYS), TypeError, "must be a duration"),
        (lambda: rolling(X, "1D", times=X), TypeError, "must be a number"),
        pytest.param(
            lambda: rolling(X, "1MS", times=DAYS), ValueError, "fixed length", marks=needs_pandas
        ),
        (lambda: rolling(X, np.timedelta64(1, "M"), times=DAYS), ValueError, "fixed length"),
        pytest.param(
            lambda: rolling(X, "0D", times=DAYS), ValueError, "must be positive", marks=needs_pandas
        ),
        (lambda: rolling(X, np.timedelta64("NaT", "D"), times=DAYS), ValueError, "be positive"),
        (lambda: rolling([], -1, times=[]), ValueError, "must be positive"),
        pytest.param(
            lambda: rolling([], "junk", times=[]), ValueError, "fixed length", marks=needs_pandas
        ),
        (lambda: rolling(X, NAN, times=X), ValueError, "must be finite"),
        (lambda: rolling(X, 1, times=[0, 2, 1, 3]), ValueError, "not decrease.*position 2"),
        (lambda: rolling(X, 1, times=[0, 1, NAN, 3]), ValueError, "missing.*position 2"),
        (lambda: rolling(X, 1, times=np.ma.masked_equal(X, 1)), ValueError, "missing.*position 1"),
        (lambda: rolling(X, 1, times=[0, 1, 2, INF]), ValueError, "finite"),
        (lambda: rolling(X, 1, times=list("abcd")), TypeError, "dates, durations or numbers"),
        (lambda: rolling(X, 1, times=[0, 1]), ValueError, "times has shape"),
        (lambda: rolling(X, 1, times=X, pad="edge"), ValueError, "is for windows by count"),
        (lambda: rolling(X, 1, times=X, closed="open"), ValueError, "closed='open'"),
        (lambda: nanmedian(rolling(X, 2), 0), TypeError, "no axis"),
        (lambda: rolling(rolling(X, 2), 2), TypeError, "windows already"),
        (lambda: rolling(grouped(np.eye(2), [0, 1], 0), 2, 1), ValueError, "along their axis"),
        (lambda: grouped(rolling(np.eye(2), 2, 0), [0, 1], 1), ValueError, "along their axis"),
        (lambda: grouped(rolling(X, 2, min_count=2), X), ValueError, "min_count=2"),
        (lambda: rolling(grouped(X, X % 2), 1, times=[2, 0, 1, 5]), ValueError, "within a group"),
        (lambda: nanmedian(rolling([1, 2], 2, min_count=2), mode="min"), ValueError, "no value"),
        (lambda: hampel(X, 3, threshold=-1), ValueError, "threshold=-1"),
        (lambda: hampel(X, 3, threshold=NAN), ValueError, "threshold=nan"),
        (lambda: hampel(X, 3, threshold="3"), TypeError, "threshold='3'"),
    ],
)
def test_bad_input(call, error, message):
    with pytest.raises(error, match=message):
        call()


@needs_pandas
def test_repr():
    view = rolling(grouped(X, X % 2), np.array([True, False, True]), min_count=2, pad="edge")
    assert repr(view) == (
        "Rolling(ndarray of shape (4,), windows of 2 items from -2 to 0 along axis 0 within 2 "
        "groups, min_count=2, pad='edge')"
    )
    assert "spans of 2D along axis 0, 2 groups" in repr(
        grouped(rolling(X, "2D", times=DAYS), X % 2)
    )


@pytest.mark.parametrize("window", [5, 101, 10_001, 50_001, 900_001, (5, 5), (51, 51), 500.0])
def test_memory_is_the_output_and_a_few_windows(rng, window):
    x = rng.standard_normal((2500, 2500) if isinstance(window, tuple) else 6_000_000)
    options = {"times": np.arange(x.size)} if isinstance(window, float) else {"pad": "reflect"}
    fastops.set_num_threads(2)
    tracemalloc.start()
    nanmedian(rolling(x, window, **options))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert x.nbytes < peak < x.nbytes + 16e6 + 2 * 64 * np.prod(window)


def test_a_large_group_of_windows_is_counted_and_not_copied(rng):
    x, window = rng.standard_normal(40_000), 20_001
    tracemalloc.start()
    view = grouped(rolling(x, window, pad="wrap"), np.zeros(len(x)))
    assert (nanmedian(view), fastops.nanmad(view)) == (nanmedian(x), fastops.nanmad(x))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 16e6


def test_tensors_have_windows_but_no_gradient():
    x = fastops.to_tensor([1.0, 2.0, 50.0], stop_gradient=False)
    for result in (nanmedian(rolling(x, 3, center=True)), hampel(x, 3, threshold=0).values):
        assert result.numpy().tolist() == [1.5, 2, 26]
        with pytest.raises(NotImplementedError, match="no gradient for a rolling view"):
            result.backward()
    with fastops.static.program_guard(fastops.static.Program()):
        value = fastops.static.data("x", [2], "float64")
        with pytest.raises(NotImplementedError, match="rolling view"):
            rolling(value, 2)


def test_torch():
    torch = pytest.importorskip("torch")
    x = torch.tensor([[1.0, 2.0, 50.0]] * 2, requires_grad=True)
    values, outliers = hampel(x.T, 3, 0, 0)
    assert (values[:, 1].tolist(), outliers[:, 1].tolist()) == ([1.5, 2, 26], [True, False, True])
    with pytest.raises(NotImplementedError, match="no gradient for a rolling view"):
        values.sum().backward()

    def smooth(x):
        filtered = fastops.ndimage.median_filter(hampel(x, 3).values, 1)
        return nanmedian(rolling(filtered, 2)) + 1

    assert torch.compile(smooth, backend="eager")(x.detach()[0]).tolist() == [2, 2.5, 27]


def test_units():
    units = pytest.importorskip("astropy.units")
    x = [1.0, 2, 50] * units.m
    values, outliers = hampel(x, 3)
    assert (values.unit, type(outliers)) == (units.m, np.ndarray)
    assert fastops.nanmad(rolling(x, 2)).to_value("m").tolist() == [0, 0.5, 24]
