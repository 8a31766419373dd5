"""Groups of xarray objects, against xarray's own labels."""

import tracemalloc

import numpy as np
import pytest

import fastops
from fastops import grouped, nanmedian

xr = pytest.importorskip("xarray")
pd = pytest.importorskip("pandas")
assert_identical = xr.testing.assert_identical


@pytest.fixture(autouse=True)
def plain_numpy_reference():
    with xr.set_options(use_numbagg=False, use_flox=False):
        yield


@pytest.fixture
def cube(rng):
    data = rng.integers(1, 200, (3, 23, 4)).astype(float)
    data[0, ::6] = np.nan
    coords = {
        "time": ("time", pd.date_range("2020-01-29", periods=23, freq="9D"), {"axis": "T"}),
        "y": [10, 20, 30],
        "zone": (("y", "x"), rng.choice([1, 5, np.nan], (3, 4)), {"source": "map"}),
        "kind": ("x", list("baab")),
        "cloud": ("time", rng.random(23)),
        "band": "red",
    }
    return xr.DataArray(data, coords, ("y", "time", "x"), "rain", {"units": "mm"})


VIEWS = {
    "month": lambda x: x.groupby("time.month"),
    "season": lambda x: x.groupby("time.season"),
    "zones": lambda x: x.groupby("zone"),
    "text": lambda x: x.groupby("kind"),
    "dimension": lambda x: x.groupby("y"),
    "bare dimension": lambda x: x.groupby("x"),
    "bins": lambda x: x.groupby_bins("cloud", [-1, 0, 0.5, 0.9]),
    "two keys": lambda x: x.groupby(["kind", "time.month"]),
    "resample": lambda x: x.resample(time="MS"),
    "gaps": lambda x: x.resample(time="5D", closed="right"),
    "calendar": lambda x: x.convert_calendar("noleap").resample(time="QS"),
    "coarsen": lambda x: x.coarsen(x=2),
    "trim": lambda x: x.coarsen(time=5, y=2, boundary="trim", side="right"),
    "pad": lambda x: x.coarsen(time=5, y=2, boundary="pad", coord_func="min"),
    "pad right": lambda x: x.coarsen(time=4, boundary="pad", side={"time": "right"}),
}


@pytest.mark.filterwarnings("ignore:All-NaN", "ignore:Mean of empty")
@pytest.mark.parametrize("name", VIEWS)
@pytest.mark.parametrize("form", ["array", "dataset", "lazy"])
def test_views_give_what_their_median_gives(cube, name, form):
    if name == "calendar":
        pytest.importorskip("cftime")
    if form == "lazy":
        pytest.importorskip("dask")
    x = cube.drop_vars("kind") if name == "coarsen" else cube
    x = x.reset_coords(drop=True) if "dimension" in name else x  # xarray keeps them by accident
    x = x.to_dataset().assign(half=x / 2) if form == "dataset" else x
    result = nanmedian(
        VIEWS[name](x.chunk(time=7, x=3).assign_coords(x.coords) if form == "lazy" else x)
    )
    assert bool(result.chunks) == (form == "lazy")
    assert_identical(result, VIEWS[name](x).median())


def test_variables_that_lack_a_dimension(cube):
    data = cube.to_dataset().assign(height=cube.y * 2.0, sun=cube.cloud)
    for name in ("month", "pad"):
        assert_identical(nanmedian(VIEWS[name](data)), VIEWS[name](data).median())


def test_several_quantiles_lead(cube):
    for name in ("month", "two keys", "trim"):
        result = fastops.nanquantile(VIEWS[name](cube), [0.5, 1])
        assert result.dims[0] == "quantile"
        assert_identical(result.sel(quantile=0.5, drop=True), nanmedian(VIEWS[name](cube)))


def test_grouped_by_name_or_array(cube):
    expected = cube.groupby("time.month").median()
    for by in ("time.month", cube.time.dt.month, ["time.month"]):
        xr.testing.assert_equal(nanmedian(grouped(cube, by)), expected)
    plain = nanmedian(grouped(cube, cube.time.dt.month.values, "time"))
    xr.testing.assert_equal(plain, expected.rename(month="group"))
    xr.testing.assert_equal(nanmedian(grouped(cube, "zone")).T, cube.groupby("zone").median())
    both = nanmedian(grouped(cube, ("kind", "time.month"))).unstack("group")
    xr.testing.assert_equal(both, cube.groupby(["kind", "time.month"]).median())


def test_transform_gives_anomalies(cube):
    cube = cube.drop_vars("band")
    months = cube.groupby("time.month")
    anomalies = cube - nanmedian(grouped(cube, "time.month", transform=True))
    xr.testing.assert_equal(anomalies, (months - months.median()).drop_vars("month"))


def test_zones_honour_their_own_marker(cube):
    zones = cube.zone.fillna(255).astype("u1").assign_attrs(nodata=255)
    assert nanmedian(grouped(cube, zones)).zone.values.tolist() == [1, 5]


@pytest.mark.parametrize("name", ["resample", "pad"])
def test_a_composite_of_integers_honours_nodata(cube, name):
    stack = cube.fillna(0).astype("u2").assign_attrs(nodata=0)
    result = nanmedian(VIEWS[name](stack), mode="min")
    assert (result.dtype, result.attrs["nodata"]) == ("u2", 0)
    assert (result == nanmedian(VIEWS[name](cube), mode="min").fillna(0)).all()


def test_a_composite_never_turns_the_stack_into_floats():
    times = pd.date_range("2020", periods=120)
    stack = xr.DataArray(np.ones((120, 400, 400), "u2"), {"time": times}, ("time", "y", "x"))
    view = stack.assign_attrs(nodata=0).resample(time="MS")
    tracemalloc.start()
    nanmedian(view)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < stack.nbytes / 2


@pytest.mark.parametrize("name", ["month", "zones", "pad", "trim"])
def test_where(cube, name):
    for keep in (cube > 50, cube.cloud < 0.7, (cube > 50).values):
        expected = nanmedian(VIEWS[name](cube.where(keep)))
        assert_identical(nanmedian(VIEWS[name](cube), where=keep), expected)


@pytest.mark.parametrize(
    ("make", "error", "cause"),
    [
        (lambda x: grouped(x, "time.moon"), ValueError, "'time.moon' names no coordinate"),
        (lambda x: grouped(x, x.cloud[::-1]), ValueError, "x and by have different labels"),
        (lambda x: grouped(x, "cloud", "x"), ValueError, "by lies along"),
        (lambda x: grouped(x, [1, 2], "x"), ValueError, r"by has shape \(2,\)"),
        (lambda x: grouped(x, xr.DataArray([1], dims="z")), ValueError, "'z', which x lacks"),
        (lambda x: x.coarsen(time=5), ValueError, "boundary='exact'"),
    ],
)
def test_bad_input(cube, make, error, cause):
    with pytest.raises(error, match=cause):
        nanmedian(make(cube))
