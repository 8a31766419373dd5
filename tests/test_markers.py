"""Missing values that other libraries mark in ways of their own are never read as data."""

import numpy as np
import pytest

import fastops

DATA = np.array([1, 2, 3, -9999, -9999, -9999, -9999], "i2")


@pytest.fixture(params=["h5py", "zarr"])
def store(request, tmp_path):
    library = pytest.importorskip(request.param)
    is_hdf5 = request.param == "h5py"
    file = library.File(tmp_path / "file.h5", "w") if is_hdf5 else library.group()

    def store(data, **attrs):
        array = (file.create_dataset if is_hdf5 else file.create_array)(f"v{len(file)}", data=data)
        array.attrs.update(attrs)
        return array

    yield store
    if is_hdf5:
        file.close()


@pytest.mark.parametrize("key", ["_FillValue", "missing_value", "nodata"])
def test_stored_arrays_follow_xarrays_rule(store, key):
    x = store(DATA, **{key: -9999})
    assert (fastops.median(x), fastops.nanmad(x), fastops.median(x, 0, mode="min")) == (
        2,
        1,
        (2, 1),
    )
    assert fastops.quantile(x, [1], out=np.empty(1)) == 3
    assert fastops.median(x, nodata=1) == -9999
    np.testing.assert_allclose(fastops.log(x), [0, *np.log([2, 3]), *[np.nan] * 4], rtol=1e-6)
    for call in (
        lambda: fastops.equal(1, x),
        lambda: fastops.to_tensor(x),
        lambda: fastops.median([x]),
    ):
        with pytest.raises(TypeError, match=f"marks missing values with {key}"):
            call()


def test_stored_arrays_with_several_markers_or_none_or_packing(store):
    assert fastops.median(store(DATA, _FillValue=-9999, missing_value=[1, 2])) == 3
    assert fastops.median(store(DATA, units="m", scale_factor=1)) == -9999
    for attrs in ({"scale_factor": 0.1}, {"_Unsigned": "true"}):
        for call in (fastops.median, fastops.log, lambda x: fastops.equal(x, 1)):
            with pytest.raises(ValueError, match="is packed"):
                call(store(DATA, **attrs))


@pytest.mark.parametrize("version", [2, 3])
@pytest.mark.parametrize("dtype", ["i2", "f4"])
def test_zarr_as_xarray_writes_it(tmp_path, version, dtype):
    xr, zarr = pytest.importorskip("xarray"), pytest.importorskip("zarr")
    dataset = xr.Dataset({"v": ("t", np.where(DATA < 0, np.nan, DATA))})
    encoding = {"v": {"dtype": dtype, "_FillValue": -9999}}
    dataset.to_zarr(tmp_path, zarr_format=version, encoding=encoding, consolidated=False)
    assert fastops.median(zarr.open_array(tmp_path / "v")) == 2


@pytest.mark.parametrize(
    ("unit", "difference"),
    [
        ("dBm", "dB"),
        ("dBW", "dB"),
        ("dB", "dB"),
        ("Np", "Np"),
        ("octave", "octave"),
        ("degF", "delta_degF"),
        ("mW", "mW"),
    ],
)
def test_a_spread_has_the_unit_of_a_difference(unit, difference):
    units = pytest.importorskip("pint").get_application_registry()
    spread = fastops.nanmad(units.Quantity(np.array([10.0, 12, 17]), unit))
    assert (spread.magnitude, spread.units) == (2, units.Unit(difference))


@pytest.mark.parametrize("dtype", ["f4", "i2", "c16"])
def test_masked_results_are_numpys(dtype):
    x = np.ma.array([4, 0, -1, 5, 1], dtype, mask=[0, 0, 0, 1, 0], fill_value=-99)
    with np.errstate(all="ignore"):
        got, want = fastops.log(x), np.log(x)
    assert got.mask.tolist() == want.mask.tolist() == [False, True, True, True, False]
    assert got.fill_value == -99
    np.testing.assert_array_equal(got.filled(), want.filled(), strict=True)
    if dtype == "i2":
        assert fastops.bitwise_or(1, x).fill_value == fastops.median(x[None], 0).fill_value == -99


@pytest.mark.filterwarnings("ignore:The 'generic' unit")
@pytest.mark.parametrize("first", [np.timedelta64(5, "M"), 5])
def test_nodata_does_not_depend_on_earlier_calls(first):
    months, numbers = np.array([5, 7, 9], "m8[M]"), np.array([5, 7, 9])
    right, wrong = (numbers, months) if type(first) is int else (months, numbers)
    second = np.timedelta64(5, "M") if type(first) is int else 5
    assert fastops.median(right, nodata=first) == 8
    assert fastops.median(wrong, nodata=second) == 8
    for x, nodata in [(right, second), (wrong, first)]:
        with pytest.raises(TypeError, match="nodata="):
            fastops.median(x, nodata=nodata)
