"""Dask arrays: lazy, and equal to the in-memory result for any chunking."""

import itertools
import subprocess
import sys
import weakref

import awkward
import numpy as np
import oracle
import pytest

import fastops

dask = pytest.importorskip("dask")
da = pytest.importorskip("dask.array")

# Dask casts the default fill value when it joins masked float16 chunks.
pytestmark = pytest.mark.filterwarnings(
    "ignore:overflow encountered in cast:RuntimeWarning:numpy.ma"
)

STRATEGIES = {"joined": "128MiB", "counted": "4B"}


@pytest.fixture(params=STRATEGIES)
def strategy(request):
    with dask.config.set({"array.chunk-size": STRATEGIES[request.param]}, scheduler="sync"):
        yield request.param


@pytest.fixture
def counted():
    with dask.config.set({"array.chunk-size": STRATEGIES["counted"]}, scheduler="sync"):
        yield


def refuse_to_compute(*args, **kwargs):
    raise AssertionError("computed at call time")


def lazily(function, *args, **kwargs):
    with dask.config.set(scheduler=refuse_to_compute):
        return function(*args, **kwargs)


def in_chunks(rng, array):
    """Uneven chunks, some of them empty."""
    cuts = [np.sort(rng.integers(size + 1, size=rng.integers(3))) for size in array.shape]
    chunks = [np.diff([0, *at, size]).tolist() for at, size in zip(cuts, array.shape, strict=True)]
    return da.from_array(array, tuple(map(tuple, chunks)), asarray=False, name=False)


def assert_same(lazy, want):
    pairs = zip(lazy, want, strict=True) if isinstance(want, tuple) else [(lazy, want)]
    for array, expected in pairs:
        assert isinstance(array, da.Array)
        got = array.compute()
        assert array.shape == got.shape == expected.shape
        np.testing.assert_array_equal(np.ma.getmaskarray(got), np.ma.getmaskarray(expected))
        if expected is not np.ma.masked:
            assert array.dtype == got.dtype == expected.dtype
            shown = ~np.ma.getmaskarray(expected)
            assert np.asarray(got)[shown].tobytes() == np.asarray(expected)[shown].tobytes()


def random_options(rng, ndim):
    name = awkward.pick(rng, ["nanmedian", "median", "nanquantile", "quantile", "nanmad"])
    options = {"axis": awkward.axis(rng, ndim), "keepdim": bool(rng.integers(2))}
    if name.endswith("median"):
        options["mode"] = awkward.pick(rng, ["avg", "min"])
    elif name.endswith("quantile"):
        q = awkward.pick(rng, [awkward.quantiles(rng), awkward.quantiles(rng), rng.random((2, 2))])
        options |= {"q": q, "method": awkward.pick(rng, oracle.METHODS)}
    return getattr(fastops, name), options


@pytest.mark.kernel
def test_any_axis_dtype_and_chunking(rng, strategy):
    for _ in range(50):
        shape = awkward.shape(rng, 3, (1, 2, 3, 7, 150), 1500)
        dtype = awkward.pick(rng, [dtype for dtype in awkward.ORDERED if dtype.kind != "V"])
        x, nodata = awkward.with_missing(rng, shape, dtype)
        function, options = random_options(rng, len(shape))
        lazy = lazily(function, in_chunks(rng, x), nodata=nodata, **options)
        assert_same(lazy, function(x, nodata=nodata, **options))


@pytest.mark.kernel
@pytest.mark.parametrize("q_count", [1, 40, 600])
def test_counting_on_each_target_and_digit_width(rng, target, counted, q_count):
    for dtype in ("i2", "f4", "f8"):
        x, q = awkward.array(rng, (3000, 2), dtype), awkward.quantiles(rng, q_count)
        result = fastops.nanquantile(da.from_array(x, (1700, 2)), q, axis=0).compute()
        oracle.check_quantiles(result, x, q, axis=0)


def test_trending_data_is_exact(strategy):
    x = np.linspace(0, 1, 10_001) ** 4 * 100
    assert fastops.nanmedian(da.from_array(x, 1000)).compute() == 6.25


@pytest.mark.parametrize("shape", [(0,), (0, 4), (4, 0)])
def test_zero_size(rng, strategy, shape):
    x = np.empty(shape, np.float32)
    for _ in range(10):
        function, options = random_options(rng, len(shape))
        assert_same(function(da.from_array(x, 2), **options), function(x, **options))
    with pytest.raises(ValueError, match="no NaN to mark"):
        fastops.median(da.empty(shape, dtype=int, chunks=2), mode="min")


def test_unknown_chunk_sizes(strategy):
    x = da.arange(100, chunks=30)
    assert fastops.median(x[x % 7 == 0]).compute() == 49
    assert np.isnan(fastops.median(x[x < 0]).compute())
    assert fastops.equal(x[x > 97], 99).compute().tolist() == [False, True]
    rows = da.ones((6, 4), chunks=(2, 4))[da.arange(6, chunks=2) > 2]
    assert fastops.median(rows, axis=1).compute().tolist() == [1, 1, 1]
    assert dask.compute(*fastops.median(x[x > 3], 0, mode="min")) == (51, 47)
    with pytest.raises(ValueError, match="no NaN to mark"):
        fastops.median(x[x < 0], mode="min").compute()


@pytest.mark.parametrize("dtype", ["u2", "i4", "f4"])
def test_masked_chunks_that_the_meta_does_not_announce(strategy, dtype):
    x = da.arange(100, chunks=30, dtype=dtype)
    hidden = x.map_blocks(lambda block: np.ma.masked_greater(block, 10), meta=x._meta)
    assert fastops.median(hidden).compute() == 5


def test_chunks_that_differ_from_what_is_declared(counted):
    data = np.arange(101.0)
    shuffled = da.from_array(data.astype(">f8"), 30)[np.arange(101) * 7 % 101]
    assert fastops.median(shuffled).compute() == 50
    x = da.from_array(data, 30)
    assert fastops.median(x.map_blocks(np.int32, meta=x._meta)).compute() == 50
    with pytest.raises(TypeError, match="dtype float32, but a chunk has float64"):
        fastops.median(x.map_blocks(np.float64, meta=np.empty(0, "f4"))).compute()


def test_units_in_chunks(counted):
    metre = pytest.importorskip("astropy.units").m
    x = da.from_array(np.arange(101.0) * metre, 30, asarray=False)
    with dask.config.set({"array.chunk-size": "400B"}):
        assert fastops.median(x).compute() == 50 * metre
    with pytest.raises(TypeError, match="a chunk of x is a quantity"):
        fastops.median(x.map_blocks(lambda block: block, meta=np.empty(0))).compute()


def test_tables_of_counts_stay_small():
    x = da.ones((10**8, 200), chunks=(10**7, 200), dtype="f4")
    result = fastops.quantile(x, np.linspace(0, 1, 101), axis=0)
    assert max(result.chunks[1]) * 202 * 256 * 8 <= 16 << 20


def from_loader(load, chunks):
    return da.map_blocks(lambda block_id: load(), chunks=((100,) * chunks,), meta=np.empty(0, "f4"))


def test_each_pass_rereads_its_chunks_and_holds_none(counted):
    loaded, most = [], []

    def load():
        chunk = np.arange(100, dtype="f4")
        loaded.append(weakref.ref(chunk))
        most.append(sum(ref() is not None for ref in loaded))
        return chunk

    assert fastops.nanmedian(from_loader(load, 20)).compute() == 49.5
    assert len(loaded) == 2 * 20
    assert max(most) <= 2


def test_data_that_changes_between_passes_is_refused(counted):
    calls = itertools.count()
    x = from_loader(lambda: np.arange(100, dtype="f4") + next(calls), 4)
    with pytest.raises(RuntimeError, match="different values in two passes"):
        fastops.nanmedian(x).compute()


def test_blocks_use_one_thread_each(monkeypatch):
    from fastops._cpu.backend import CpuBackend

    seen, select = [], CpuBackend.select
    fastops.set_num_threads(4)

    def spy(*args):
        seen.append(fastops.get_num_threads())
        return select(*args)

    monkeypatch.setattr(CpuBackend, "select", spy)
    fastops.median(da.ones((4, 4), chunks=(2, 4)), axis=1).compute(scheduler="threads")
    assert seen == [1, 1]


def test_elementwise(rng):
    x, y = rng.integers(-8, 8, (4, 1, 6), np.int8), rng.integers(0, 3, (5, 6), np.int8)
    masked = np.ma.masked_less(y, 1)
    for function, inputs in [
        (fastops.equal, (x, y)),
        (fastops.bitwise_and, (3, x)),
        (fastops.logical_or, (x[:, :, :0], y[:, :1])),
        (fastops.log, (masked,)),
        (fastops.not_equal, (x, masked)),
        (lambda a, b: fastops.bitwise_right_shift(a, b, False), (x, y)),
    ]:
        for count in (1, 2):
            given = [da.from_array(a, 2) if np.ndim(a) else a for a in inputs[::-1][:count]][::-1]
            assert_same(lazily(function, *inputs[: -len(given)], *given), function(*inputs))
    with pytest.raises(ValueError, match="cannot broadcast"):
        fastops.equal(da.ones(2), da.ones(0))


def test_other_dask_collections_are_refused():
    pandas = pytest.importorskip("pandas")
    dataframe = pytest.importorskip("dask.dataframe")
    with pytest.raises(TypeError, match="to_dask_array"):
        fastops.median(dataframe.from_pandas(pandas.Series([1.0, 2.0])))


def test_on_worker_processes(rng):
    distributed = pytest.importorskip("distributed")
    data = awkward.array(rng, (400, 6), "f8", "random", "c")
    with (
        distributed.LocalCluster(
            n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
        ) as cluster,
        distributed.Client(cluster),
    ):
        for x in (da.from_array(data, (100, 3)), da.from_array(data, (100, 3)).persist()):
            for limit in STRATEGIES.values():
                with dask.config.set({"array.chunk-size": limit}):
                    lazy = fastops.nanmad(x), fastops.nanmedian(x, 0, mode="min")
                assert_same(lazy[0], fastops.nanmad(data))
                assert_same(lazy[1], fastops.nanmedian(data, 0, mode="min"))
            assert_same(fastops.equal(x, 0), data == 0)
            lazy, eager = (fastops.grouped(one, np.arange(400) % 7, 0) for one in (x, data))
            assert_same(fastops.nanmedian(lazy), fastops.nanmedian(eager))


def test_an_empty_masked_array_stays_masked():
    x = da.from_array(np.ma.zeros((0, 4), int), chunks=(1, 2), asarray=False)
    assert np.ma.is_masked(fastops.median(x, mode="min").compute())


@pytest.mark.parametrize("axis", [0, 1, (1, 2), (0, 2), None])
def test_a_filtered_stack_costs_what_one_of_known_size_does(rng, axis):
    data = rng.standard_normal((12, 40, 30))
    x = da.from_array(data, (2, 20, 30))
    kept = x[x.mean((1, 2)) > 0]
    result = lazily(fastops.nanquantile, kept, [0.5, 0.1], axis, keepdim=axis == 0)
    want = fastops.nanquantile(data[data.mean((1, 2)) > 0], [0.5, 0.1], axis, keepdim=axis == 0)
    np.testing.assert_array_equal(result.compute(), want, strict=True)
    assert len(result.dask) <= len(kept.dask) + 2 * kept.npartitions


def test_empty_slices_of_many_chunks():
    x = da.ones((10, 300, 400), chunks=5)[:0]
    assert fastops.log(x).compute().shape == (0, 300, 400)
    assert fastops.equal(x[:, :, :1], np.ones((0, 1, 400))).compute().shape == (0, 300, 400)
    assert np.isnan(fastops.nanmedian(x, 0).compute()).sum() == 120_000


def test_query_planning():
    code = """if True:
        import dask, numpy as np, fastops
        dask.config.set({"array.query-planning": True})
        import dask.array as da
        data = np.random.default_rng(0).random((9, 8))
        for limit in ("128MiB", "8B"):
            dask.config.set({"array.chunk-size": limit})
            for call in [
                fastops.nanmad, fastops.log, lambda x: fastops.equal(x[:0], 1),
                lambda x: fastops.nanquantile(x, [[0.1], [0.7]], 0, keepdim=True),
                lambda x: fastops.median(x, 1, mode="min").indices, fastops.numpy.nanmedian,
            ]:
                result = call(da.from_array(data, (4, 3)))
                np.testing.assert_array_equal(result.compute(), call(data))
    """
    subprocess.run([sys.executable, "-c", code], check=True)


def test_groups(rng, strategy):
    for _ in range(25 if strategy == "joined" else 6):
        shape = awkward.shape(rng, 3, (1, 2, 5, 12), 150) or (30,)
        x, nodata = awkward.with_missing(rng, shape, awkward.pick(rng, ["f4", "i2", "M8[ns]"]))
        axes = tuple(rng.permutation(len(shape))[: rng.integers(1, 3)].tolist())
        by = rng.choice([0, 1, 1, 1, 5, np.nan], [shape[axis] for axis in axes])
        options = {"transform": rng.random() < 0.3, "keys": awkward.pick(rng, [None, [5, 9, 1]])}
        q = awkward.pick(rng, [0.5, [0.9, 0.2]])
        view = lazily(fastops.grouped, in_chunks(rng, x), by, axes, **options)
        result = lazily(fastops.nanquantile, view, q, nodata=nodata)
        expected = fastops.nanquantile(fastops.grouped(x, by, axes, **options), q, nodata=nodata)
        assert (result.shape, result.dtype) == (expected.shape, expected.dtype)
        computed = result.compute()
        np.testing.assert_array_equal(np.ma.getmaskarray(computed), np.ma.getmaskarray(expected))
        np.testing.assert_array_equal(computed, expected)


def test_lazy_labels_are_refused():
    with pytest.raises(TypeError, match="labels must be in memory"):
        fastops.grouped(da.ones(3), da.ones(3))
