"""Windows of pandas, xarray and Dask, against those libraries and against plain arrays."""

import awkward
import numpy as np
import pytest
from awkward import pick
from numpy.testing import assert_array_equal

import fastops
from fastops import grouped, hampel, nanmedian, nanquantile, rolling

da = pytest.importorskip("dask.array")
pd = pytest.importorskip("pandas")
xr = pytest.importorskip("xarray")
Callback = pytest.importorskip("dask.callbacks").Callback

needs_pandas_3 = pytest.mark.skipif(pd.__version__ < "3", reason="pandas' own views need pandas 3")
CLOSED = (None, "right", "left", "both", "neither")


def assert_same(ours, theirs):
    check = pd.testing.assert_series_equal if theirs.ndim == 1 else pd.testing.assert_frame_equal
    check(ours, theirs)


@pytest.fixture
def frame(rng):
    values = np.where(rng.random((60, 2)) < 0.2, np.nan, rng.random((60, 2)))
    times = pd.to_datetime(np.cumsum(rng.integers(4, size=60)), unit="s")
    columns = {"a": values[:, 0], "t": times, "b": values[:, 1], "n": rng.integers(9, size=60)}
    keys = {"k": rng.choice(["x", "y", "z", None], 60), "j": rng.integers(2, size=60)}
    return pd.DataFrame(columns | keys, pd.Index(rng.permutation(60), name="row"))


def draw_options(rng, is_span):
    window = pick(rng, ["1s", "4s", "5s", "1h"] if is_span else [0, 1, 2, 5, 6, 100])
    least = pick(rng, [None, 0, 2 if is_span else min(window, 2)])
    center = bool(rng.integers(2))
    return {"window": window, "min_periods": least, "center": center, "closed": pick(rng, CLOSED)}


@needs_pandas_3
def test_pandas_rolling(rng, frame):
    for _ in range(120):
        options = draw_options(rng, is_span := rng.random() < 0.5)
        x = frame[["a", "t", "b", "n"]].iloc[:: pick(rng, [1, 1, -1])]
        if rng.random() < 0.5:
            options["on"] = "t"
        else:
            x = x.set_index("t").tz_localize(pick(rng, [None, "Europe/Paris"]))
        view = x.rolling(step=None if is_span else pick(rng, [None, 3]), **options)
        view = pick(rng, [view, view["a"], view[["b", "a"]]])
        assert_same(nanmedian(view), view.median())
        assert_same(nanquantile(view, 0.3), view.quantile(0.3))


@needs_pandas_3
def test_pandas_groupby_rolling(rng, frame):
    for _ in range(120):
        by = pick(rng, ["k", "j", ["k", "j"]])
        options = {name: bool(rng.integers(2)) for name in ("sort", "dropna", "as_index")}
        x = frame[["a", "t", "b", *np.atleast_1d(by)]]
        if "k" in x and options["dropna"] and rng.random() < 0.4:  # or pandas loses the NaN's rows
            x = x.astype({"k": "category"})
        on = pick(rng, ["t", None])
        source = (x if on else x.set_index("t")).groupby(by, **options)
        if rng.random() < 0.2 and not on:
            view = source.expanding(2)
        else:
            view = source.rolling(on=on, **draw_options(rng, rng.random() < 0.5))
        view = pick(rng, [view, view["a"]])
        assert_same(nanmedian(view), view.median())


@needs_pandas_3
def test_pandas_expanding_periods_and_indexers(frame):
    series = frame.a.set_axis(pd.date_range("2020", periods=60))
    indexers = pd.api.indexers
    for view in (
        series.expanding(),
        frame[["a", "n"]].expanding(5),
        series.to_period().rolling("3D"),
        series.rolling(indexers.FixedForwardWindowIndexer(window_size=4)),
        series.rolling(
            indexers.VariableOffsetWindowIndexer(index=series.index, offset=pd.offsets.BDay(2))
        ),
        series[:0].rolling(3),
        series[:0].rolling("3D"),
    ):
        assert_same(nanmedian(view), view.median())


@needs_pandas_3
def test_bounds_in_any_order(rng):
    class Shuffled(pd.api.indexers.BaseIndexer):
        def get_window_bounds(self, num_values, min_periods, center, closed, step):
            return starts, stops

    x, (starts, stops) = rng.random(3000), np.sort(rng.integers(3001, size=(2, 3000)), 0)
    wanted = [np.median(x[a:b]) if a < b else np.nan for a, b in zip(starts, stops, strict=True)]
    assert_array_equal(nanmedian(pd.Series(x).rolling(Shuffled())), wanted)


@needs_pandas_3
def test_what_pandas_views_refuse(frame):
    with pytest.raises(TypeError, match="win_type='triang'"):
        nanmedian(frame.a.rolling(3, win_type=pytest.importorskip("scipy") and "triang"))
    with pytest.raises(ValueError, match="method='table'"):
        nanmedian(frame[["a"]].rolling(3, method="table"))
    with pytest.raises(TypeError, match="ExponentialMovingWindow"):
        nanmedian(frame.a.ewm(1))
    with pytest.raises(TypeError, match="column 'k'"):
        nanmedian(frame.rolling(3))


def test_frames_in_a_view(frame):
    x = frame[["a", "t", "n"]].astype({"n": "Int64"})
    result = nanmedian(rolling(x, "5s", times="t", min_count=2))
    assert result.dtypes.astype(str).to_dict() == {"a": "float64", "n": "Float64"}
    assert_same(result.astype(float), x.rolling("5s", 2, on="t").median().drop(columns="t"))
    several = nanquantile(rolling(x.set_index("t"), "5s"), [0.25, 0.5])
    assert several.columns.tolist() == [("a", 0.25), ("a", 0.5), ("n", 0.25), ("n", 0.5)]
    within = nanmedian(rolling(grouped(frame[["a", "j", "t"]], "j"), "9s", times="t"))
    wanted = frame.groupby("j").a.transform(
        lambda a: a.set_axis(frame.t[a.index]).rolling("9s").median().values
    )
    assert_same(within, wanted.to_frame())
    across = frame[["a", "b", "n"]]
    assert_same(nanmedian(rolling(across, 2, "columns")), across.T.rolling(2, 1).median().T)
    with pytest.raises(ValueError, match="needs times"):
        rolling(x, "5s")


def test_hampel_keeps_labels(frame):
    x = frame[["a", "n"]].astype({"n": "Int64"})
    values, outliers = hampel(x, 5, threshold=1)
    for name in x:
        own = hampel(frame[name].to_numpy(), 5, threshold=1)
        assert_array_equal(values[name].to_numpy(float), own.values)
        assert_same(outliers[name], pd.Series(own.outliers, x.index, name=name))
    cube = xr.DataArray(x.a.values, {"t": frame.t.values}, attrs={"units": "K"})
    values, outliers = hampel(cube, "9s")
    assert (values.attrs, outliers.attrs, outliers.dtype) == ({"units": "K"}, {}, bool)
    assert_array_equal(values, hampel(x.a.values, "9s", times=frame.t).values)


@pytest.fixture
def dataset(rng):
    data = np.where(rng.random((20, 6, 5)) < 0.1, np.nan, rng.random((20, 6, 5)))
    variables = {
        "a": (("t", "y", "x"), data, {"units": "K"}),
        "b": (("x", "t"), data[:, 0].T),
        "c": ("y", data[0, :, 0]),
    }
    return xr.Dataset(variables, {"t": pd.date_range("2020", periods=20), "x": np.arange(5)})


@pytest.mark.filterwarnings("ignore:All-NaN")
def test_xarray_rolling(rng, dataset):
    for _ in range(25):
        sizes = pick(rng, [{"t": 4}, {"t": 5}, {"x": 2, "t": 3}, {"t": 2, "y": 3}])
        center = pick(rng, [True, False, {dim: dim == "t" for dim in sizes}])
        view = pick(rng, [dataset, dataset.a]).rolling(sizes, pick(rng, [None, 1, 2]), center)
        with xr.set_options(use_bottleneck=False, use_numbagg=False):
            wanted = view.median()
        xr.testing.assert_identical(nanmedian(view), wanted)


def test_xarray_in_a_view(dataset):
    by_time = nanquantile(rolling(dataset.a.assign_attrs(_FillValue=-1.0), "3D", "t"), [0.5])
    assert (by_time.dims, by_time.attrs) == (("quantile", "t", "y", "x"), {"units": "K"})
    assert_array_equal(by_time[0], nanmedian(rolling(dataset.a.values, 3, 0)))
    xr.testing.assert_identical(
        nanmedian(rolling(dataset, "3D", times="t")), nanmedian(rolling(dataset, 3, "t"))
    )
    filtered = fastops.ndimage.median_filter(dataset.a, 3, axes=("y", "x"))
    assert_array_equal(filtered, fastops.ndimage.median_filter(dataset.a.values, (1, 3, 3)))
    with pytest.raises(ValueError, match="needs times"):
        rolling(dataset.a, "3D", "y")


def test_a_day_of_year_percentile(rng):
    pytest.importorskip("cftime")
    days = xr.date_range("1991", periods=4 * 365, calendar="noleap", use_cftime=True)
    tmax = xr.DataArray(rng.random((len(days), 3)), {"time": days}, ("time", "site"))
    windows = tmax.rolling(time=5, center=True, min_periods=1).construct("w").values
    lanes = windows.reshape(4, 365, 3, 5)
    wanted = np.nanquantile(lanes, 0.9, (0, 3), method="median_unbiased")
    for x, window in ((tmax, 5), (tmax.chunk(time=100), 5), (tmax, "5D")):
        view = grouped(rolling(x, window, "time", center=True), "time.dayofyear")
        result = nanquantile(view, 0.9, method="median_unbiased")
        assert result.dims == ("dayofyear", "site")
        np.testing.assert_allclose(result, wanted, 1e-14)


def test_dask_gives_the_same_bits_lazily(rng):
    for _ in range(70):
        shape = awkward.shape(rng, 3, (0, 1, 2, 7, 20, 40), 900) or (30,)
        x, nodata = awkward.with_missing(rng, shape, pick(rng, ["f4", "f8", "i2"]), layout="c")
        lazy = da.from_array(x, [pick(rng, [3, 9, 100]) for _ in shape], asarray=False)
        axes = tuple(rng.permutation(len(shape))[: pick(rng, [1, 1, 2])].tolist())
        options = {"center": rng.random() < 0.5, "axis": axes}
        if not axes[1:] and rng.random() < 0.3:
            options |= {"window": 8, "times": np.cumsum(rng.integers(3, size=shape[axes[0]]))}
            options["closed"] = pick(rng, CLOSED[1:])
        else:
            options["window"] = tuple(
                pick(rng, [1, 2, 5, 12, 50][: 6 - 2 * len(axes) + 1]) for _ in axes
            )
            options["pad"] = pick(rng, [None, 1, "edge", "reflect", "symmetric", "wrap"])
        labels, q = rng.integers(3, size=shape[axes[0]]), pick(rng, [0.3, [0.1, 0.5]])
        kind = pick(rng, ["plain", "plain", "hampel", *["within", "pooled"] * (len(axes) == 1)])

        def compute(x, kind=kind, labels=labels, q=q, options=options, nodata=nodata):
            if kind == "hampel":
                return hampel(x, options["window"], options["axis"], 1, times=options.get("times"))
            view = rolling(
                grouped(x, labels, options["axis"]) if kind == "within" else x, **options
            )
            return [
                nanquantile(grouped(view, labels) if kind == "pooled" else view, q, nodata=nodata)
            ]

        with Callback(start=lambda _: pytest.fail("it computed")):
            results = compute(lazy)
        for result, wanted in zip(results, compute(x), strict=True):
            got = result.compute(scheduler="synchronous")
            assert (result.shape, result.dtype) == (wanted.shape, wanted.dtype)
            assert_array_equal(np.ma.getmaskarray(got), np.ma.getmaskarray(wanted))
            assert_array_equal(np.ma.filled(got, 0), np.ma.filled(wanted, 0), strict=True)


def test_dask_keeps_its_chunks_and_needs_their_sizes():
    x = da.arange(100.0, chunks=20)
    assert nanmedian(rolling(x, 5), where=x > 3).chunks == x.chunks
    spans = rolling(x, 45, times=np.arange(100))
    assert nanmedian(spans).chunks == ((100,),)
    assert (
        nanmedian(spans).name
        == nanmedian(spans).name
        != nanmedian(rolling(x, 45, times=np.arange(100) * 2)).name
    )
    assert fastops.ndimage.median_filter(x, 3).compute().tolist() == list(range(100))
    with pytest.raises(ValueError, match="compute_chunk_sizes"):
        nanmedian(rolling(x[x > 3], 5))
