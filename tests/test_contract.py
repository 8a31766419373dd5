"""The corners of the order statistics, by example: shapes, zero size, and what peers get wrong."""

import datetime
import warnings

import awkward
import numpy as np
import oracle
import pytest
from numpy.testing import assert_array_equal

import fastops
from fastops._cpu.backend import CpuBackend

NAN, INF = np.nan, np.inf
DATES = np.array(["2020-01-01", "NaT", "2020-01-03"], "M8[D]")


def same(got, want):
    assert type(got) is type(want)
    assert_array_equal(got, want, strict=True)


def test_inputs_that_popular_libraries_get_wrong():
    same(fastops.median(np.array([3e38, 3.2e38], "f4")), np.float32(3.1e38))
    same(fastops.median(np.array([2000000000, 2000000002], "i4")), np.float64(2000000001))
    same(fastops.quantile(np.array([-100, 100], "i1"), 0.5), np.float64(0))
    same(fastops.quantile([1, 2, INF], 0.5), np.float64(2))
    same(fastops.quantile([1, INF, INF], 0.75), np.float64(INF))
    same(fastops.median(np.array([], "i8")), np.float64(NAN))
    same(fastops.median(np.ma.masked_equal([1, 2, 3, 900, 900], 900)), np.float64(2))
    same(fastops.nanmedian(DATES), np.datetime64("2020-01-02"))
    same(fastops.median(np.roll(np.arange(1_000_001), 1)), np.float64(500_000))


@pytest.mark.kernel
@pytest.mark.parametrize("dtype", awkward.ORDERED, ids=str)
def test_every_pair_of_extreme_neighbours_by_every_method(dtype):
    ends = awkward.extremes(dtype)
    pairs = np.stack([ends[index] for index in np.triu_indices(len(ends))], axis=1)
    for method in oracle.METHODS:
        q = [0, 0.3, 0.5, 0.6, 1]
        oracle.check_quantiles(fastops.nanquantile(pairs, q, 1, method=method), pairs, q, 1, method)


@pytest.mark.kernel
@pytest.mark.parametrize("copies", [40, 700, 70_000])
@pytest.mark.parametrize("dtype", awkward.ORDERED, ids=str)
def test_extreme_neighbours_at_each_lane_length(rng, dtype, copies):
    lanes = np.repeat(rng.choice(awkward.extremes(dtype), (2, 2)), copies, axis=1)
    oracle.check_quantiles(fastops.nanmedian(lanes, 1), lanes, axis=1)
    oracle.check_mad(fastops.nanmad(lanes, 1), lanes, 1)


@pytest.mark.parametrize("method", oracle.METHODS)
def test_ranks_are_numpys(rng, method):
    for n in [*range(1, 14), 100, 1001]:
        q = np.concatenate(
            [np.arange(2 * n + 1) / (2 * n), np.linspace(0, 1, 2 * n - 1), rng.random(9)]
        )
        x = np.arange(float(n))
        np.testing.assert_allclose(
            fastops.quantile(x, q, method=method), np.quantile(x, q, method=method), 1e-15, 1e-15
        )


def test_mad_does_not_overflow_or_lose_digits():
    same(fastops.nanmad(np.array([-3e38, 3e38, 3e38, INF], "f4")), np.float32(3e38))
    same(fastops.nanmad([INF, INF, 1]), np.float64(0))
    same(fastops.nanmad([-INF, INF]), np.float64(NAN))
    same(fastops.nanmad(np.array([1, 2, 4, 8], "u8") + np.uint64(2**63)), np.float64(1.5))
    same(fastops.nanmad(DATES), np.timedelta64(1, "D"))
    with pytest.raises(ValueError, match="scale=1e-30 makes a deviation too long"):
        fastops.nanmad(DATES, scale=1e-30)


def test_mad_agrees_with_scipy(rng):
    stats = pytest.importorskip("scipy.stats")
    x = rng.standard_normal((30, 7))
    want = stats.median_abs_deviation(x, scale="normal")
    np.testing.assert_allclose(fastops.nanmad(x, 0, scale="normal"), want, 1e-15)


@pytest.mark.parametrize(
    ("axis", "shape", "kept"),
    [
        (None, (), (1, 1, 1)),
        (np.int8(-1), (2, 3), (2, 3, 1)),
        ([2, 0], (3,), (1, 3, 1)),
        ((), (2, 3, 4), (2, 3, 4)),
    ],
)
@pytest.mark.parametrize("order", "CF")
def test_result_shapes(axis, shape, kept, order):
    x = np.ones((2, 3, 4), order=order)
    assert fastops.nanmedian(x, axis).shape == shape
    assert fastops.nanmad(x, axis, True).shape == kept
    assert fastops.median(x=x, axis=axis, keepdims=True).shape == kept
    assert fastops.quantile(x, np.ones((5, 1)), axis, keepdim=True).shape == (5, 1, *kept)
    assert fastops.nanquantile(x, [], axis).shape == (0, *shape)


def test_indices_come_with_one_axis_only():
    x = np.array([[5, 3, 3, 9]])
    assert fastops.median(x, 1, True, "min")._asdict() == {"values": [[3]], "indices": [[1]]}
    same(fastops.median(x, (1,), mode="min"), np.array([3]))
    same(fastops.median(x, mode="min"), np.int64(3))
    values, indices = fastops.median(np.float32(7), -1, mode="min")
    same(values, np.float32(7))
    same(indices, np.int64(0))


def test_zero_size_needs_no_back_end(monkeypatch):
    monkeypatch.setattr(CpuBackend, "select", None)
    x = np.empty((0, 3), ">f4")
    same(fastops.nanmedian(x), np.float32(NAN))
    same(fastops.nanmedian(x, keepdim=True), np.full((1, 1), NAN, "f4"))
    values, indices = fastops.median(x, 0, mode="min")
    same(values, np.full(3, NAN, "f4"))
    same(indices, np.zeros(3, "i8"))
    same(fastops.nanmad(x, 1, True), np.empty((0, 1), "f4"))
    same(fastops.quantile(x[:, :2], [0, 0.5, 1], 0, True), np.full((3, 1, 2), NAN, "f4"))
    same(fastops.nanmedian(DATES[:0]), np.datetime64("NaT", "D"))
    same(fastops.nanmad(DATES[:0]), np.timedelta64("NaT", "D"))


def test_integer_results_of_lanes_with_no_value():
    x = np.empty((0, 3), "u1")
    with pytest.raises(ValueError, match="uint8 has no NaN"):
        fastops.median(x, 0, mode="min")
    assert fastops.median(x, 1, mode="min").values.shape == (0,)
    same(fastops.quantile(x, 1, 0, method="lower", nodata=7), np.full(3, 7, "u1"))
    same(fastops.median(np.full(3, 7, "u1"), mode="min", nodata=7), np.uint8(7))
    assert fastops.median(np.ma.array(x), 0, mode="min").values.mask.all()


def test_nodata_is_rounded_to_the_dtype():
    x = np.array([1, 1e20, 1e20, 3, -0.0], "f4")
    assert fastops.median(x, nodata=1e20) == 1
    assert fastops.median(x[[0, 3, 4]], nodata=0) == 2
    assert fastops.median([1, NAN, 3], nodata=NAN) == 2
    assert fastops.median(np.array([1, -9999, 3], "i2"), nodata=-9999.0) == 2
    assert fastops.median([1, 7, 3], nodata=np.array([7])) == 2
    assert fastops.nanmedian(DATES, nodata=datetime.date(2020, 1, 1)) == DATES[2]
    assert (
        fastops.median(np.array([2**64 - 1, 2**64 - 2], "u8"), mode="min", nodata=2**64 - 2)
        == 2**64 - 1
    )


def test_nodata_as_a_pandas_or_zoned_time():
    pandas = pytest.importorskip("pandas")
    x = np.array([0, 1, 1, 4], "M8[ns]")
    assert fastops.median(x, nodata=pandas.Timestamp(1, tz="Asia/Tokyo")) == np.datetime64(2, "ns")
    assert fastops.median(x - x[0], nodata=pandas.Timedelta(1)) == np.timedelta64(2, "ns")
    assert fastops.median(DATES, nodata=pandas.NaT) == np.datetime64("2020-01-02")
    one_am = datetime.datetime(1970, 1, 1, 1, tzinfo=datetime.timezone(datetime.timedelta(hours=1)))
    assert fastops.nanquantile(x, 0, nodata=one_am) == x[1]


def test_booleans_that_are_not_zero_or_one():
    x = np.array([0, 2, 200], "u1").view(bool)
    assert fastops.median(x) == 1


def test_masked_results():
    x = np.ma.array([[1, NAN], [NAN, 5], [3, 4]], mask=[[0, 0], [0, 1], [1, 1]], fill_value=-1)
    result = fastops.nanquantile(x, [0, 1], axis=1)
    assert result.tolist() == [[1, None, None]] * 2
    assert result.fill_value == fastops.median(x.astype(">f8"), 1).fill_value == -1
    result.fill_value = 7
    assert x.fill_value == -1
    assert fastops.median(x, axis=1).mask.tolist() == [False, False, True]
    assert fastops.median(x[2]) is np.ma.masked


@pytest.mark.parametrize("dtype", [">f4", ">i2", "<f8"])
def test_memory_mapped_files(rng, tmp_path, dtype):
    data = (100 * rng.standard_normal((30, 50))).astype(dtype)
    data.tofile(tmp_path / "stack")
    mapped = np.memmap(tmp_path / "stack", dtype, "r", shape=data.shape)
    result = fastops.nanmedian(mapped, 0)
    assert type(result) is np.ndarray
    oracle.check_quantiles(result, data, axis=0)


def test_astropy_units():
    u = pytest.importorskip("astropy.units")
    from astropy.coordinates import Latitude
    from astropy.utils.masked import Masked

    x = [1, NAN, 3] * u.m
    assert fastops.nanmedian(x) == fastops.numpy.nanmedian(x) == 2 * u.m
    assert fastops.nanmad(x) == 1 * u.m
    values, indices = fastops.nanmedian(x, 0, mode="min")
    assert (values, indices) == (1 * u.m, 0)
    assert type(fastops.median(Latitude([1, 2], "deg"))) is Latitude
    assert fastops.median([20, 22] * u.ABmag) == 21 * u.ABmag
    assert fastops.nanmad([20, 22] * u.ABmag) == 1 * u.mag
    out = np.zeros(2) * u.km
    assert fastops.nanquantile(x, [0, 1], out=out) is out
    assert list(out) == [1 * u.m, 3 * u.m]
    for call in (
        lambda: fastops.equal(x, 1),
        lambda: fastops.median([x, x]),
        lambda: fastops.nanmedian(x, out=np.zeros(())),
        lambda: fastops.median(np.ma.array(x)),
        lambda: fastops.median(Masked(x, mask=[0, 0, 1])),
        lambda: fastops.median(Masked(x.value, mask=[0, 0, 1])),
        lambda: fastops.quantile([1, 2], 50 * u.percent),
    ):
        with pytest.raises(TypeError, match=r"unit|mask"):
            call()


def test_pint_units():
    quantity = pytest.importorskip("pint").UnitRegistry().Quantity
    assert fastops.nanmedian(quantity([1, NAN, 3], "m")) == quantity(2, "m")
    assert fastops.median(quantity(np.ma.masked_equal([1, 9, 3], 9), "m")) == quantity(2, "m")
    assert fastops.nanmad(quantity([10, 14], "degC")) == quantity(2, "delta_degC")
    out = quantity(np.zeros(2), "cm")
    fastops.quantile(quantity([1, 3], "m"), [0, 1], out=out)
    assert out.magnitude.tolist() == [100, 300]


def test_no_warnings_under_any_errstate():
    with warnings.catch_warnings(action="error"), np.errstate(all="raise"):
        assert np.isnan(fastops.nanquantile([[NAN, NAN], [-INF, INF]], 0.3, axis=1)).all()
        assert np.log(np.ones(3)).sum() == 0  # no floating-point flag was left behind
