"""Bad arguments of the order statistics get errors that name them, and `out` is handled safely."""

from collections import deque

import numpy as np
import pytest
from numpy.exceptions import AxisError

import fastops

X = np.arange(6.0).reshape(2, 3)
ENDLESS = []
ENDLESS += [ENDLESS, ENDLESS]


@pytest.mark.parametrize("x", [X, X[:0]], ids=["data", "empty"])
@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"axis": 2}, AxisError, "axis 2 is out of bounds"),
        ({"axis": (0, -3)}, AxisError, "axis -3"),
        ({"axis": (1, -1)}, ValueError, "names axis 1 twice"),
        ({"axis": True}, TypeError, "axis=True"),
        ({"axis": np.True_}, TypeError, "axis=np.True_"),
        ({"axis": (True,)}, TypeError, "axis=True"),
        ({"axis": 1.0}, TypeError, "axis=1.0"),
        ({"axis": [1.0]}, TypeError, "axis=1.0"),
        ({"axis": "time"}, TypeError, "no named dimensions"),
        ({"keepdim": "min"}, TypeError, "keepdim='min'"),
        ({"keepdim": True, "keepdims": False}, ValueError, "disagree"),
        ({"mode": "max"}, ValueError, "mode='max' must be 'avg' or 'min'"),
        ({"mode": ["avg"]}, ValueError, "mode="),
        ({"nodata": "none"}, TypeError, "nodata='none'"),
        ({"nodata": [1, 2]}, TypeError, "nodata="),
        ({"nodata": 1j}, TypeError, "nodata=1j"),
        ({"nodata": np.timedelta64(1, "s")}, TypeError, "must be a real number"),
    ],
)
def test_common_arguments(x, options, error, message):
    for valid in (1, (1,)):  # what was valid must not vouch for what only compares equal to it
        fastops.nanmedian(x, axis=valid)
    with pytest.raises(error, match=message):
        fastops.nanmedian(x, **options)


@pytest.mark.parametrize(
    ("q", "error", "message"),
    [
        (-0.1, ValueError, r"q=-0.1 must be from 0 to 1$"),
        ([0.5, np.nan], ValueError, "q=nan"),
        (10**400, ValueError, "q=inf"),
        (fastops.to_tensor(0.5, stop_gradient=False), TypeError, "no gradient with respect to q"),
        (101, ValueError, r"from 0 to 1$"),
        ([0, 50, 100], ValueError, r"q=50.0 .* fastops\.numpy\.nanpercentile"),
        ("0.5", TypeError, "q must hold real numbers"),
        (None, TypeError, "q must hold real numbers"),
        ([[0.5], [0.1, 0.2]], ValueError, "q is ragged"),
        (np.ma.masked_equal([0.5, 0], 0), TypeError, "mask"),
    ],
)
def test_quantiles(q, error, message):
    with pytest.raises(error, match=message):
        fastops.nanquantile(X, q)


def test_quantiles_of_any_real_type():
    for q in (-0.0, False, np.float16(0), np.zeros((), ">f8"), fastops.to_tensor(0)):
        assert fastops.quantile(X, q) == 0


def test_method_and_scale():
    with pytest.raises(ValueError, match=r"method='cubic' must be one of .*hazen"):
        fastops.quantile(X, 0.5, method="cubic")
    for scale in (0, -1, np.nan, np.inf, "gauss"):
        with pytest.raises(ValueError, match=f"scale={scale!r}"):
            fastops.nanmad(X, scale=scale)
    with pytest.raises(TypeError, match="scale=None"):
        fastops.nanmad(X, scale=None)


@pytest.mark.parametrize(
    ("dtype", "nodata"),
    [
        ("u2", -1), ("u2", 65536), ("i4", 0.5), ("i8", np.nan), ("i8", 2.0**63), ("?", 2),
        ("f2", 1e20), ("f8", 10**400), ("M8[D]", np.datetime64("2020-01-01T12")),
    ],
)  # fmt: skip
def test_nodata_that_the_dtype_cannot_hold(dtype, nodata):
    with pytest.raises(ValueError, match=f"nodata=.*dtype {np.dtype(dtype).name[:5]}"):
        fastops.median(np.zeros(3, dtype), nodata=nodata)


@pytest.mark.parametrize(
    ("x", "error", "message"),
    [
        (["1", "2"], TypeError, "text"),
        (np.array(["1"], np.dtypes.StringDType()), TypeError, "text"),
        ([1j], TypeError, "dtype complex128"),
        (np.ones(2, np.clongdouble), TypeError, "cannot order"),
        ([1, None], TypeError, "dtype object"),
        (iter([1, 2]), TypeError, "list_iterator.*convert it to a NumPy array"),
        ([[1, 2], [3]], ValueError, "x is ragged"),
        (ENDLESS, ValueError, "nested more than 64"),
        ([[np.ma.masked_all(2)]], TypeError, "list that holds a MaskedArray"),
        ([1.0, np.ma.masked], TypeError, "list that holds a MaskedConstant"),
        (
            type("Image", (), {"unit": "adu", "__array__": lambda *_, **__: X})(),
            TypeError,
            "`unit`",
        ),
    ],
    ids=range(11),
)
def test_inputs(x, error, message):
    with pytest.raises(error, match=message):
        fastops.nanmedian(x)


def test_masks_in_other_wrappers_are_never_dropped():
    masked = np.ma.masked_equal([1, 2, 3, 900, 900], 900)
    wrapper = type("Variable", (), {"__array__": lambda *_, **__: masked})()
    for x in (deque([masked, masked]), [[masked, masked]], wrapper):
        assert fastops.numpy.median(x) == 2
        with pytest.raises(TypeError, match="mask"):
            fastops.median(x)
    for options in ({"out": np.zeros(1, int), "keepdims": True}, {"weights": np.ones(5)}):
        with pytest.raises(TypeError, match="ignore the mask"):
            fastops.numpy.quantile(masked, 0.5, **options)


def test_unknown_gpu_arrays_are_never_copied():
    class OnDevice:
        __cuda_array_interface__ = None

        def __array__(self, dtype=None, copy=None):
            return np.ones(3)

    with pytest.raises(TypeError, match="is on a GPU"):
        fastops.median(OnDevice())


def test_out_that_cannot_hold_the_result():
    shared = np.lib.stride_tricks.as_strided(np.zeros(1), (2,), (0,))
    with pytest.raises(ValueError, match="broadcast view"):
        fastops.log([1.0, 2.0], out=shared)
    with pytest.raises(ValueError, match="hard mask"):
        fastops.median(np.ma.array(X), 1, out=np.ma.masked_all(2).harden_mask())


def test_out_is_written_and_returned():
    out = np.zeros(4, ">f8")[::-2]
    assert fastops.nanmedian(X, 1, out=out) is out
    assert out.tolist() == [1, 4]
    scalar = np.zeros(())
    assert fastops.nanmad(X.tolist(), out=scalar) is scalar
    assert scalar == 1.5
    pair = np.zeros(2), np.zeros(2, np.int64)
    values, indices = fastops.median(X, 1, mode="min", out=pair)
    assert values is pair[0]
    assert indices is pair[1]
    assert fastops.median(X, 1, mode="min", out=out).indices.tolist() == indices.tolist() == [1, 1]
    masked = np.ma.zeros(2)
    fastops.median(np.ma.masked_less(X, 3), 1, out=masked)
    assert masked.tolist() == [None, 4]


def test_out_may_be_part_of_the_input(rng):
    x = rng.standard_normal((5, 100_000))
    want = np.median(x, axis=0)
    np.testing.assert_array_equal(fastops.median(x, 0, out=x[2, ::-1]), want)


def test_a_refused_call_leaves_out_untouched():
    out = np.full(2, 9.0)
    for x, options, error in [
        (X, {"axis": 0, "out": out}, ValueError),
        (X.astype("f4"), {"axis": 1, "out": out}, TypeError),
        (X, {"axis": 1, "mode": "min", "out": (out, np.zeros(2, "i4"))}, TypeError),
        (X, {"axis": 1, "out": (out,)}, TypeError),
        (np.ma.array(X), {"axis": 1, "out": out}, TypeError),
    ]:
        with pytest.raises(error, match="out"):
            fastops.median(x, **options)
    assert out.tolist() == [9, 9]


def test_the_most_dimensions():
    x = np.arange(8.0).reshape((2, 2, 2) + (1,) * 61)
    assert fastops.median(x, axis=(0, 63)).ravel().tolist() == [2, 3, 4, 5]


def test_remembered_arguments_are_not_confused_with_equal_ones():
    x = np.arange(6.0).reshape(2, 3)
    for good, bad in [(1, True), (1, 1.0), ((1,), (True,)), ((0, 1), (0, 1.0))]:
        fastops.median(x, good)
        with pytest.raises(TypeError, match="axis"):
            fastops.median(x, bad)
    q = np.array([0.0, 1.0])
    assert fastops.quantile(x, q).tolist() == [0, 5]
    q[0] = 1
    assert fastops.quantile(x, q).tolist() == [5, 5]
