import tracemalloc

import awkward
import numpy as np
import oracle
import pytest

import fastops

xr = pytest.importorskip("xarray")
pd = pytest.importorskip("pandas")
assert_identical = xr.testing.assert_identical

BINARY = {
    "equal": np.equal,
    "not_equal": np.not_equal,
    "logical_and": np.logical_and,
    "logical_or": np.logical_or,
    "logical_xor": np.logical_xor,
    "bitwise_and": np.bitwise_and,
    "bitwise_or": np.bitwise_or,
    "bitwise_xor": np.bitwise_xor,
    "bitwise_left_shift": np.left_shift,
    "bitwise_right_shift": np.right_shift,
}


@pytest.fixture(autouse=True)
def plain_numpy_reference():
    with xr.set_options(use_numbagg=False):  # it would spend seconds compiling
        yield


@pytest.fixture
def cube(rng):
    data = rng.integers(1, 200, (8, 3, 4)).astype(float)
    data[rng.integers(8, size=3), range(3), range(3)] = np.nan
    coords = {
        "time": pd.date_range("2020-01-29", periods=8),
        "y": [10, 20, 30],
        "x": ("x", list("abcd"), {"axis": "X"}),
        "area": (("y", "x"), rng.random((3, 4))),
        "cloud": ("time", rng.random(8)),
        "band": "red",
    }
    return xr.DataArray(data, coords, ("time", "y", "x"), "rain", {"units": "mm", "crs": "4326"})


def raw(values, dtype="i2", **attrs):
    return xr.DataArray(np.array(values, dtype), dims=("x", "time"), attrs=attrs)


@pytest.mark.parametrize("dim", ["time", "x", ["x", "time"], None])
@pytest.mark.parametrize("keepdims", [False, True])
def test_medians_equal_xarrays(cube, dim, keepdims):
    for ours, skipna in ((fastops.nanmedian, True), (fastops.median, False)):
        expected = cube.median(dim, skipna=skipna, keepdims=keepdims)
        assert_identical(ours(cube, dim, keepdims), expected)
        assert_identical(ours(cube.variable, dim, keepdims), expected.variable)


@pytest.mark.parametrize("q", [0.25, [0.75, 0.5], [0.5]])
@pytest.mark.parametrize("dim", ["time", ["y", "x"], None])
def test_quantiles_equal_xarrays(cube, q, dim):
    expected = cube.quantile(q, dim).assign_coords(band="red")  # xarray loses scalar coordinates
    assert_identical(fastops.nanquantile(cube, q, dim), expected)


def test_against_the_oracle(rng):
    for _ in range(100):
        data = awkward.array(rng, awkward.shape(rng, most_items=200), layout="permuted")
        x = xr.DataArray(xr.Variable(list("abcd")[: data.ndim], data, fastpath=True))
        axis, q = awkward.axis(rng, data.ndim), awkward.quantiles(rng, 2)
        names = None if axis is None else [x.dims[a] for a in np.ravel(axis).astype(int)]
        method = awkward.pick(rng, oracle.METHODS)
        with np.errstate(all="ignore"):
            got = fastops.nanquantile(x, q, names, method=method)
            oracle.check_quantiles(got.data, x.data, q, axis, method)
            oracle.check_quantiles(fastops.median(x, axis).data, x.data, 0.5, axis, skips_nan=False)


def test_indices_are_labelled_and_select_the_values(cube):
    values, indices = fastops.nanmedian(cube, "time", mode="min")
    assert_identical(values, cube.isel(time=indices).drop_vars(["time", "cloud"]))
    assert (indices.dtype, indices.attrs) == (np.int64, {})
    assert fastops.nanmedian(cube, 0, True, "min").indices.shape == (1, 3, 4)
    assert fastops.nanmedian(xr.DataArray(2.0), 0, mode="min") == (2.0, 0)


def test_q_of_any_shape(cube):
    q = [[0.1, 0.2], [0.3, 0.4]]
    result = fastops.nanquantile(cube, q, "time", keepdim=True)
    assert result.dims == ("quantile_0", "quantile_1", "time", "y", "x")
    assert result["quantile"].values.tolist() == q
    assert fastops.nanquantile(cube, [], "time").shape == (0, 3, 4)
    several = fastops.nanquantile(cube, xr.DataArray([0.1, 0.5]), "time")
    assert_identical(several.sel(quantile=0.5, drop=True), cube.median("time"))
    assert fastops.nanquantile(several, [0.5], "quantile").shape == (1, 3, 4)
    with pytest.raises(ValueError, match="already has a coordinate 'quantile'"):
        fastops.nanquantile(several, 0.5, "x")


def test_bad_axes(cube):
    with pytest.raises(ValueError, match=r"'depth' is not one of.*'time'"):
        fastops.nanmedian(cube, "depth")
    with pytest.raises(ValueError, match="twice"):
        fastops.nanmedian(cube, ["time", 0])
    with pytest.raises(np.exceptions.AxisError):
        fastops.nanmedian(cube, 3)
    with pytest.raises(TypeError, match="ambiguous"):
        fastops.nanmedian(cube.to_dataset(), 0)


def test_multi_indexes_stay_or_go_whole(cube):
    stacked = cube.stack(cell=("y", "x"))
    for dim in ("time", "cell"):
        assert_identical(fastops.nanmedian(stacked, dim), stacked.median(dim))


def test_results_share_no_metadata_with_the_input(cube):
    before = cube.copy()
    for result in (fastops.nanmedian(cube, "time"), fastops.log(cube)):
        result.attrs["units"] = result.x.attrs["axis"] = "changed"
        result.coords["new"] = 1
    assert_identical(cube, before)


@pytest.mark.parametrize("key", ["_FillValue", "missing_value", "nodata"])
def test_attributes_mark_missing_values(key):
    x = raw([[1, -99, -99, 4], [-99] * 4], units="K", **{key: -99})
    median = fastops.median(x, "time")
    np.testing.assert_array_equal(median, [2.5, np.nan])
    assert median.attrs == {"units": "K"}
    lower = fastops.median(x, "time", mode="min").values
    assert (lower.values.tolist(), lower.attrs) == ([1, -99], x.attrs)
    assert fastops.median(lower) == 1
    other = fastops.median(x, "time", mode="min", nodata=4).values
    assert (other.values.tolist(), other.attrs[key]) == ([-99, -99], 4)
    np.testing.assert_allclose(fastops.log(x)[0], [0, np.nan, np.nan, np.log(4)], rtol=1e-6)
    for call in (
        lambda: fastops.equal(x, 1),
        lambda: fastops.to_tensor(x.drop_attrs().assign_attrs({key: 1})),
    ):
        with pytest.raises(TypeError, match=key):
            call()


def test_several_and_odd_markers():
    x = raw([[1, 7, 8, 9, 9, 3]], _FillValue=9, missing_value=np.array([7, 8]))
    assert fastops.median(x) == 2
    x = raw([[1, 1e20, np.nan, 3]], "f4", _FillValue=np.nan, missing_value=1e20)
    assert fastops.median(x) == fastops.nanmedian(x) == 2
    assert fastops.median(raw([[1, 255, 255]], "u1", _FillValue=-1, nodata=np.nan)) == 255
    assert fastops.median(raw([[1, 2]], nodata=None)) == 1.5
    big = 2**63 - 1
    assert fastops.median(raw([[big, big - 1, big]], "i8", nodata=big), mode="min") == big - 1
    with pytest.raises(TypeError, match="nodata='none'"):
        fastops.median(raw([[1]], nodata="none"))


@pytest.mark.parametrize("attrs", [{"scale_factor": 0.1}, {"add_offset": 5}, {"_Unsigned": "true"}])
def test_packed_data_is_refused(attrs):
    x = raw([[1, 2]], **attrs)
    for function in (fastops.nanmedian, fastops.log):
        for packed in (x, x.to_dataset(name="v")):
            with pytest.raises(ValueError, match=r"xr\.decode_cf"):
                function(packed)
    assert fastops.median(raw([[1, 2]], scale_factor=1.0, add_offset=0.0)) == 1.5


def test_attributes_of_results(cube):
    days = raw([[1, 5]], units="days since 2000-01-01", calendar="noleap", valid_min=1)
    assert fastops.nanmad(days).attrs == {"units": "days"}
    assert fastops.log(cube).attrs == fastops.equal(cube, cube).attrs == {"crs": "4326"}
    assert fastops.equal(cube, cube.assign_attrs(crs="3857")).attrs == {}
    with xr.set_options(keep_attrs=False):
        assert fastops.nanmedian(cube).attrs == {"units": "mm"}
    with pytest.raises(TypeError, match=r"'mm'.*'m'"):
        fastops.equal(cube, cube.assign_attrs(units="m"))


def test_datasets(cube):
    data = xr.Dataset(
        {"a": cube, "b": cube.variable[..., 0], "c": cube.area.variable}, attrs={"k": 1}
    )
    assert_identical(fastops.nanmedian(data, "time"), data.median("time"))
    assert_identical(fastops.nanmedian(data), data.median())
    xr.testing.assert_equal(
        fastops.nanquantile(data, [0.25, 0.5], "time"),
        data.quantile([0.25, 0.5], "time").assign_coords(band="red"),
    )
    assert not fastops.nanmad(data, "time").c.any()
    values, indices = fastops.nanmedian(data, "time", mode="min")
    assert (list(values), list(indices)) == (["a", "b", "c"], ["a", "b"])
    assert_identical(indices.a.rename("rain"), fastops.nanmedian(cube, "time", mode="min").indices)
    xr.testing.assert_equal(fastops.log(data), np.log(data))
    for other in (data, cube, 5):
        xr.testing.assert_equal(fastops.equal(data, other), data == other)
    with pytest.raises(ValueError, match=r"\['c'\]"):
        fastops.equal(data, data[["a", "b"]])
    with pytest.raises(TypeError, match=r"variable 'note'.*text"):
        fastops.nanmedian(data.assign(note=("y", list("abc"))), "y")


@pytest.mark.parametrize("name", BINARY)
def test_binary_ops_broadcast_by_name(cube, name):
    x = cube.fillna(0).astype(int).drop_attrs().drop_vars("cloud") % 4
    ours, theirs = getattr(fastops, name), BINARY[name]
    for y in (
        x.T,
        x.isel(time=0),
        x.isel(x=1).rename(y="z", area="a"),
        2,
        np.arange(4),
        x.variable,
    ):
        assert_identical(ours(x, y), theirs(x, y))
        np.testing.assert_array_equal(ours(y, x), theirs(y, x))
    assert_identical(ours(x[0], x[1]), theirs(x[0], x[1]))
    assert_identical(ours(x.variable, [1, 2, 3, 4]), theirs(x, np.arange(1, 5)).variable)
    assert_identical(fastops.bitwise_not(x), ~x)


def test_labels_are_never_mismatched(cube):
    for other in (cube.isel(y=[2, 1, 0]), cube.isel(y=[0]), cube.assign_coords(area=cube.area + 1)):
        with pytest.raises(ValueError, match="different labels"):
            fastops.equal(cube, other)
    with pytest.raises(ValueError, match="'y' has size 3"):
        fastops.equal(cube.variable, cube.variable[:, :1])
    with pytest.raises(ValueError, match="labelled shape"):
        fastops.equal(cube, np.ones((2, 1, 1, 1)))
    with pytest.raises(TypeError, match="Series"):
        fastops.equal(cube, pd.Series(range(4)))


def test_nodata_in_a_dataset_reaches_the_variables_that_can_hold_it():
    data = xr.Dataset({"a": ("t", [1, -9]), "b": ("t", np.uint8([1, 3])), "c": ("x", [-9, 5])})
    result = fastops.median(data, "t", nodata=-9)
    assert_identical(result, xr.Dataset({"a": 1.0, "b": 2.0, "c": ("x", [np.nan, 5])}))
    assert list(fastops.median(data, "t", mode="min", nodata=-9).indices) == ["a", "b"]


def test_dates_as_operands(cube):
    time = cube.time.astype("M8[ns]")
    day = pd.Timestamp("2020-01-30")
    for form in (day, day.to_pydatetime(), day.date(), day.to_numpy()):
        assert_identical(fastops.equal(time, form), time == day)
    with pytest.raises(TypeError, match="time zone"):
        fastops.equal(time, day.tz_localize("UTC"))


def test_out(cube):
    expected = cube.median("time")
    memory = np.zeros((3, 4))
    out = xr.DataArray(memory, dims=("y", "x"), name="rain", attrs={"_FillValue": 0})
    assert fastops.nanmedian(cube, "time", out=out) is out
    assert_identical(out, expected)
    np.testing.assert_array_equal(memory, expected)
    zeros = xr.zeros_like(expected)
    for bad in (zeros.T, zeros.astype("f4"), zeros.isel(y=[1, 0, 2]), zeros.variable, zeros.values):
        with pytest.raises((TypeError, ValueError), match="out"):
            fastops.nanmedian(cube, "time", out=bad)
        assert not bad.any()
    data = cube.to_dataset().copy(deep=True)
    assert fastops.log(data, out=data) is data
    xr.testing.assert_equal(data.rain, np.log(cube))


def test_data_with_a_unit():
    pint = pytest.importorskip("pint")
    x = xr.DataArray(pint.Quantity(np.array([[1.0, np.nan, 3.0]]), "m"), dims=("x", "time"))
    assert fastops.nanmedian(x).data == pint.Quantity(2.0, "m")
    assert fastops.nanquantile(x, [0.5], "time").data.units == x.data.units
    with pytest.raises(TypeError, match="unit"):
        fastops.log(x)


def test_pandas_arrays_inside():
    counts = xr.DataArray(pd.array([1, None, 4], "Int64"), dims="x")
    assert fastops.median(counts) == 2.5
    assert fastops.median(counts, "x", mode="min") == (1, 0)
    assert list(fastops.equal(counts, 1).data) == [True, pd.NA, False]
    times = pd.date_range("2020", periods=3, tz="Asia/Tokyo")
    x = xr.DataArray([1, 2, 3], {"time": times})
    assert str(fastops.median(x.time).item()) == str(times[1])
    assert list(fastops.quantile(x.time, [0, 1]).data) == [times[0], times[2]]
    assert fastops.equal(x.time, times[1]).values.tolist() == [False, True, False]


@pytest.mark.parametrize(
    "group",
    [
        lambda x: x.groupby("time.month"),
        lambda x: x.resample(time="3D"),
        lambda x: x.coarsen(time=2, x=2, coord_func={"x": lambda v, axis: v[:, 0]}),
        lambda x: x.rolling(time=3, center=True, min_periods=1),
    ],
    ids=["groupby", "resample", "coarsen", "rolling"],
)
def test_as_the_function_of_reduce(cube, group):
    for x in (cube, cube.to_dataset()):
        xr.testing.assert_equal(group(x).reduce(fastops.nanmedian), group(x).median())
        for dim in ("time", ["y", "x"], None):
            assert_identical(x.reduce(fastops.nanmedian, dim), x.median(dim))


def test_no_copy_of_the_data():
    x = xr.DataArray(np.ones((400, 50, 50), "f4"), dims=("time", "y", "x"), attrs={"nodata": 0}).T
    fastops.nanmedian(x, "time")
    tracemalloc.start()
    fastops.nanmedian(x, "time")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < x.nbytes / 5


@pytest.mark.parametrize(
    "call",
    [
        lambda x: fastops.nanmedian(x, "time"),
        lambda x: fastops.nanmedian(x),
        lambda x: fastops.nanmedian(x, "time", mode="min").indices,
        lambda x: fastops.nanquantile(x, [0.1, 0.9], ["time", "x"], keepdim=True),
        lambda x: fastops.nanmad(x.to_dataset(), "time").rain,
        lambda x: fastops.median(x.fillna(-1).assign_attrs(nodata=-1, missing_value=[7, 9]), "y"),
        lambda x: fastops.log(x.fillna(-1).assign_attrs(nodata=-1)),
        lambda x: fastops.equal(x, x.isel(y=0, drop=True)),
        lambda x: x.reduce(fastops.nanmedian, "time"),
        lambda x: x.groupby("time.month").reduce(fastops.nanmedian),
        lambda x: x.rolling(time=3).reduce(fastops.nanmedian),
    ],
)
def test_dask_backed_data_stays_lazy(cube, call):
    dask = pytest.importorskip("dask")
    lazy = cube.copy(data=cube.chunk(time=3, x=2).data)
    with dask.config.set(scheduler=lambda *_, **__: pytest.fail("computed at call time")):
        result = call(lazy)
    assert result.chunks is not None
    assert_identical(result.compute(scheduler="synchronous"), call(cube))


def test_attributes_of_any_nesting_are_compared():
    def attrs(last):
        same = {"a": np.arange(3), "b": [np.ones(2), {"c": np.nan}]}
        return {"same": same, "differs": {"a": np.array([1, last])}, "ragged": [np.ones(last), 1]}

    x, y = (xr.DataArray([1, 2], attrs=attrs(last)) for last in (2, 3))
    assert list(fastops.equal(x, y).attrs) == ["same"]


@pytest.mark.parametrize("q", [0.25, [0.25, 1]])
def test_a_quantile_of_quantiles(q):
    x = xr.DataArray(np.arange(12.0).reshape(3, 4), dims=("a", "b"))
    got = fastops.nanquantile(fastops.nanquantile(x, 0.5, "a"), q, "b")
    xr.testing.assert_identical(got, x.quantile(0.5, "a").quantile(q, "b"))
