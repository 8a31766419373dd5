"""Weights and sigma clipping in each container, against the same call on plain arrays."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import fastops
from fastops import grouped, nanmedian, nanquantile, sigma_clip, sigma_clipped_stats

dask = pytest.importorskip("dask")
da = pytest.importorskip("dask.array")
pd = pytest.importorskip("pandas")
xr = pytest.importorskip("xarray")
Callback = pytest.importorskip("dask.callbacks").Callback


@pytest.fixture
def data(rng):
    return rng.standard_cauchy((40, 6, 4))


@pytest.fixture
def frame(data):
    columns = {"a": data[:, 0, 0], "n": (data[:, 1, 0] * 9).astype(int), "b": data[:, 2, 0]}
    return pd.DataFrame(columns, np.arange(40) * 2).astype({"b": "Float64"})


def test_pandas_weights(rng, frame):
    weights, plain = pd.Series(rng.random(40), frame.index), frame.to_numpy(float)
    for x in (frame, frame.astype(float)):
        assert (
            nanmedian(x, 0, weights=weights).tolist()
            == nanmedian(plain, 0, weights=weights.values).tolist()
        )
        assert_array_equal(nanmedian(x, "columns", weights=[3, 1, 1]), plain[:, 0])
        assert nanmedian(x, weights=abs(x)) == nanmedian(plain, weights=abs(plain))
        assert_array_equal(nanmedian(x, 0, weights=abs(x)), nanmedian(plain, 0, weights=abs(plain)))
    key = np.arange(40) % 3
    by_key = nanmedian(grouped(frame.a, key), weights=weights)
    assert by_key.tolist() == [
        nanmedian(frame.a[key == k], weights=weights[key == k]) for k in range(3)
    ]
    with pytest.raises(ValueError, match="x and weights have different labels"):
        nanmedian(frame.a, weights=weights[::-1])
    with pytest.raises(ValueError, match="one is NA"):
        nanmedian(frame.a, weights=frame.b.mask(frame.b < 0))


def test_pandas_clipping(frame):
    plain = frame.to_numpy(float)
    for got, wanted in zip(
        sigma_clipped_stats(frame, 0), sigma_clipped_stats(plain, 0), strict=True
    ):
        assert got.astype(float).to_dict() == dict(zip(frame, wanted, strict=True))
    for axis in (0, 1, None):
        clipped = sigma_clip(frame, axis, sigma=1.2)
        assert_array_equal(
            clipped.to_numpy(float, na_value=np.nan),
            sigma_clip(plain, axis, sigma=1.2).filled(np.nan),
        )
        assert clipped.index.equals(frame.index)
    assert sigma_clip(frame, 0).dtypes.astype(str).tolist() == ["float64", "float64", "Float64"]
    if pd.__version__ >= "3":
        view, key = frame.a.groupby(frame.n % 2), plain[:, 1] % 2
        clipped, lower, _ = sigma_clip(view, return_bounds=True)
        wanted = sigma_clip(grouped(plain[:, 0], key), return_bounds=True)
        assert_array_equal(clipped, wanted[0].filled(np.nan))
        assert lower.to_dict() == dict(enumerate(wanted[1]))


def test_xarray(data):
    cube = xr.DataArray(
        data, {"lat": np.linspace(-80, 80, 6)}, ("time", "lat", "lon"), attrs={"units": "K"}
    )
    area = np.cos(np.deg2rad(cube.lat))
    wanted = nanmedian(data, (1, 2), weights=area.values[:, None])
    for x in (cube, cube.transpose("lon", "time", "lat"), cube.chunk(lat=2)):
        assert_array_equal(nanmedian(x, ("lat", "lon"), weights=area), wanted)
    assert_array_equal(nanmedian(cube.to_dataset(name="t"), ("lat", "lon"), weights=area).t, wanted)
    blocks = nanmedian(cube.coarsen(lat=4, boundary="pad"), weights=area)
    assert_array_equal(blocks[:, 1], nanmedian(cube[:, 4:], "lat", weights=area[4:]))
    with pytest.raises(TypeError, match="weights="):
        nanmedian(cube.weighted(area), "lat")
    stats = sigma_clipped_stats(cube.to_dataset(name="t"), "time")
    assert_array_equal([own.t for own in stats], sigma_clipped_stats(data, 0))
    assert stats.std.t.attrs == {"units": "K"}
    xr.testing.assert_identical(sigma_clip(cube, "time"), cube.where(~sigma_clip(data, 0).mask))


def test_units(data):
    units = pytest.importorskip("astropy.units")
    stats = sigma_clipped_stats(data * units.ABmag)
    assert [own.unit for own in stats] == [units.ABmag, units.ABmag, units.mag]
    assert_array_equal(sigma_clip(data * units.K).to_value("K"), sigma_clip(data).filled(np.nan))
    assert nanmedian([1, 5] * units.K, weights=[1, 2] * units.km**2) == 5 * units.K


def test_dask_is_lazy_where_lanes_can_be_whole(rng, data):
    x, weights, key = (
        da.from_array(data, (9, 2, 3)),
        rng.integers(4, size=(40, 1, 4)),
        np.arange(40) % 3,
    )
    calls = [
        lambda x, w: [nanquantile(x, [0.2, 0.9], (0, 2), weights=w)],
        lambda x, w: nanmedian(x, 0, True, "min", weights=w[:, 0, 0]),
        lambda x, w: [nanmedian(x, weights=w, where=data > 0)],
        lambda x, w: [nanmedian(grouped(x, key, 0), weights=w)],
        lambda x, w: sigma_clipped_stats(x, 0, where=data < 9),
        lambda x, w: sigma_clipped_stats(grouped(x, key, 0)),
        lambda x, w: sigma_clip(x, (0, 1), return_bounds=True, where=data < 2),
        lambda x, w: [sigma_clip(grouped(x, key, 0))],
    ]
    for call in calls:
        for own in (weights, da.from_array(weights, 7)):
            with Callback(start=lambda _: pytest.fail("it computed")):
                results = call(x, own)
            for result, wanted in zip(results, call(data, weights), strict=True):
                assert (result.shape, result.dtype) == (wanted.shape, wanted.dtype)
                assert_array_equal(result.compute(), np.ma.filled(wanted, np.nan))
    with pytest.raises(ValueError, match="not negative"):
        nanmedian(x, weights=-weights)
    with dask.config.set({"array.chunk-size": 1000}):
        with pytest.raises(ValueError, match="with sigma clipping, each lane must be whole"):
            sigma_clipped_stats(x)
        with pytest.raises(ValueError, match="with weights, each lane must be whole"):
            nanmedian(x, weights=1)


def test_tensors_have_no_gradient_through_them(data):
    x = fastops.to_tensor(data, stop_gradient=False)
    for result, name in (
        (x.nanmedian(weights=2), "weights"),
        (sigma_clipped_stats(x).std, "sigma"),
    ):
        with pytest.raises(NotImplementedError, match=f"no gradient for {name}"):
            result.backward()
    with pytest.raises(NotImplementedError, match="no gradient for weights"):
        nanmedian(fastops.to_tensor(data), weights=x)
    with fastops.static.program_guard(program := fastops.static.Program()):
        median = nanmedian(fastops.static.data("x", [None, 2], "float64"), 1, weights=[1, 2])
    (result,) = fastops.static.Executor().run(program, {"x": np.array([[1.0, 5]])}, [median])
    assert result.tolist() == [5]


def test_torch(data):
    torch = pytest.importorskip("torch")
    x, weights = torch.tensor(data, requires_grad=True), abs(data[:, 0, 0])
    stats = sigma_clipped_stats(x, 0)
    assert_array_equal([own.detach() for own in stats], sigma_clipped_stats(data, 0))
    for result in (stats.std, nanmedian(x, 0, weights=weights), sigma_clip(x)):
        with pytest.raises(NotImplementedError, match="no gradient"):
            result.sum().backward()

    def both(x, weights):
        return nanmedian(x, 0, weights=weights) + sigma_clipped_stats(x, 0).mean

    compiled = torch.compile(both, backend="eager")(x.detach(), torch.tensor(weights))
    assert_array_equal(compiled, both(data, weights))
