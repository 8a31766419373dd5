"""fastops.numpy against NumPy, over generated calls."""

import functools
import inspect
import itertools
import warnings
from importlib.util import find_spec

import awkward
import numpy as np
import oracle
import pytest

import fastops
import fastops.numpy as fnp
from fastops._cpu.backend import CpuBackend

REDUCTIONS = [name for name in fnp.__all__ if "indices" not in name]


def outcome(function, *args, **kwargs):
    with warnings.catch_warnings(record=True, action="always") as seen:
        try:
            result = function(*args, **kwargs)
        except Exception as error:
            return (type(error), str(error)), None
    # NumPy can trip over its own deprecations.
    kept = (w for w in seen if w.category is not DeprecationWarning)
    return result, {(w.category, str(w.message)) for w in kept}


@pytest.mark.parametrize("name", fnp.__all__)
def test_signatures(name):
    def parameters(function):
        listed = inspect.signature(function).parameters.values()
        return [(p.name, p.kind, p.default) for p in listed if p.name != "interpolation"]

    assert parameters(getattr(fnp, name)) == parameters(getattr(np, name))


def tame_array(rng):
    """Values on which NumPy is right."""
    shape = awkward.shape(rng, 3, (0, 1, 2, 3, 4, 5, 8, 9, 30))
    dtype = np.dtype(awkward.pick(rng, [*"?bBhilLeeffffdddDgO", "m8[s]", "U3"]))
    array = np.array(rng.integers(0, 12, shape) * 4).astype(dtype)
    if dtype.kind == "f":
        array[awkward.gaps(rng, shape)] = np.nan
    if dtype.kind in "biuf":
        array = awkward.lay_out(rng, array, awkward.pick(rng, awkward.LAYOUTS))
    return array.tolist() if rng.random() < 0.1 and dtype.kind != "m" else array


def random_call(rng, name):
    a = tame_array(rng)
    ndim = np.ndim(a)
    options = {"axis": awkward.axis(rng, ndim)}
    if rng.random() < 0.1:
        options["axis"] = awkward.pick(rng, [ndim, (0, 0), 0.5, [0], np.int8(0), True, "x"])
    if rng.random() < 0.5:
        options["keepdims"] = awkward.pick(rng, [True, False, 1])
    if "median" not in name:
        top = 100 if "percentile" in name else 1
        eighths = rng.integers(9, size=(2, 2)) / 8 * top
        options["q"] = awkward.pick(rng, [
            eighths[0, 0], float(eighths[0, 0]), eighths[0], eighths[0].tolist(), eighths, top,
            [0, top], eighths[0].astype("f4"), np.array(top / 4), [], 2 * top, -1.0, np.nan,
            eighths[None], "half",
        ])  # fmt: skip
        options["method"] = awkward.pick(rng, [*oracle.METHODS, *["linear"] * 6, "cubic"])
        if name.startswith("nan") and np.ndim(options["q"]) == 2:
            options["axis"] = None  # else NumPy may split the axes of q around the others
        if rng.random() < 0.03:
            options["weights"] = np.ones(np.shape(a))
    return a, options


@pytest.mark.parametrize("name", REDUCTIONS)
def test_generated_calls(rng, name):
    for _ in range(500):
        a, options = random_call(rng, name)
        if not np.size(a):  # where NumPy is no oracle
            continue
        context = f"{name}({a!r}, **{options})"
        want, want_warnings = outcome(getattr(np, name), a, **options)
        got, got_warnings = outcome(getattr(fnp, name), a, **options)
        assert got_warnings == want_warnings, context
        if want_warnings is None:
            assert got == want, context
            continue
        assert np.shape(got) == np.shape(want), context
        # NumPy's quantiles fall back to the input's dtype if the first or only result is NaN.
        if "median" in name or not np.any(np.ravel(want)[:1] != np.ravel(want)[:1]):
            assert awkward.type_of(got) is awkward.type_of(want), context
            assert np.asarray(got).dtype.name == np.asarray(want).dtype.name, context
        if np.asarray(want).dtype.kind in "fc":
            coarse = "float16" in (np.asarray(a).dtype.name, want.dtype.name)
            np.testing.assert_allclose(got, want, 2e-3 if coarse else 1e-6, 1e-5, err_msg=context)
        elif np.asarray(want).dtype.kind == "m":  # NumPy truncates
            assert np.all(abs(got.view("i8") - want.view("i8")) <= 1), context
        else:
            np.testing.assert_array_equal(got, want, err_msg=context)


@pytest.mark.parametrize("name", REDUCTIONS)
def test_ordinary_calls_reach_the_kernels(monkeypatch, name):
    calls, select = [], CpuBackend.select
    monkeypatch.setattr(CpuBackend, "select", lambda *a: calls.append(a) or select(*a))
    q = () if "median" in name else ([0.5, 1],)
    inputs = [np.ones((2, 3), "f4"), np.ones((2, 3), ">i2"), [[1.0], [2.0]], np.ma.ones((2, 2))]
    for a in inputs:
        getattr(fnp, name)(a, *q, axis=0)
    assert len(calls) == len(inputs)


def test_out():
    a, out = np.array([[0.1, 0.2], [0.3, 0.7]], "f4"), np.zeros(2)
    assert fnp.median(a, 0, out) is out
    np.testing.assert_array_equal(out, a.astype(float).mean(0))
    for wrong in (np.zeros(3), np.zeros(2, int), [0, 0]):
        assert (
            outcome(fnp.quantile, a, 0.5, 0, wrong)[0] == outcome(np.quantile, a, 0.5, 0, wrong)[0]
        )


def test_the_warning_points_at_the_caller():
    with pytest.warns(RuntimeWarning, match="All-NaN slice") as seen:
        fnp.nanpercentile(np.full((3, 2), np.nan), 50, axis=1)
    assert [warning.filename for warning in seen] == [__file__]


def test_right_where_numpy_is_wrong():
    assert fnp.median(np.array([3e38, 3.2e38], "f4")) == np.float32(3.1e38)
    assert fnp.quantile(np.array([-100, 100], "i1"), 0.5) == 0
    assert fnp.quantile([1, 2, np.inf], 0.5) == 2
    assert fnp.percentile([1, np.inf, np.inf], 75) == np.inf
    masked = np.ma.masked_equal([1, 2, 3, 900, 900], 900)
    assert fnp.median(masked) == fnp.percentile(masked, 50) == 2
    assert fnp.median([masked.data, masked.data * 0, masked, masked.data], axis=0)[-1] == 900
    assert fnp.median([masked.data * 0, masked, masked.data], axis=0)[-1] == 450
    dates = np.array(["2020-01-01", "NaT", "2020-01-03"], "M8[D]")
    assert fnp.nanmedian(dates) == np.datetime64("2020-01-02")


@pytest.mark.parametrize("side", ["tril", "triu"])
def test_index_functions(side):
    for n in (-1, 0, 1, 4, np.uint8(3), "4", None):
        for k in (-5, -1, 0, 2):
            for m in (None, 0, 3):
                if isinstance(n, np.uint8) and k < 0:
                    continue  # NumPy wraps around
                want = outcome(getattr(np, f"{side}_indices"), int(n) if n == 3 else n, k, m)[0]
                got = outcome(getattr(fnp, f"{side}_indices"), n, k, m)[0]
                assert type(got) is tuple
                np.testing.assert_array_equal(got, want, strict=True)
    for arr in (np.ones((3, 5)), np.ones(3)):
        want, got = (outcome(getattr(m, f"{side}_indices_from"), arr, 1)[0] for m in (np, fnp))
        np.testing.assert_array_equal(got, want, strict=True)


@pytest.mark.parametrize("name", REDUCTIONS)
@pytest.mark.parametrize("dtype", ["f4", "i2", "m8[s]"])
def test_zero_size_arrays(name, dtype):
    """NumPy tells the shape and dtype on a stand-in that has a 7 for each size of 0."""
    qs = [()] if "median" in name else [(0.5,), ([0.1, 0.9],), ([],)]
    cases = [((0,), None), ((2, 0, 5), (0, 2)), ((2, 0, 5), 1), ((0, 3), ()), ((0, 0), -1)]
    for q, (shape, axis), keepdims in itertools.product(qs, cases, (False, True)):
        a, options = np.empty(shape, dtype), {"axis": axis, "keepdims": keepdims}
        stand_in = np.ones([size or 7 for size in shape], dtype)
        like = getattr(np, name.removeprefix("nan"))(stand_in, *q, **options)
        got, seen = outcome(getattr(fnp, name), a, *q, **options)
        assert np.shape(got) == tuple(size % 7 for size in like.shape)
        assert (got.dtype, type(got)) == (like.dtype, type(like))
        assert np.all(got != got)
        assert seen == ({(RuntimeWarning, "Mean of empty slice")} if got.size else set())


def test_a_picked_integer_of_no_value_is_nan():
    with pytest.warns(RuntimeWarning, match="empty slice"):
        assert np.isnan(fnp.quantile(np.empty(0, "i4"), 0.5, method="lower"))


def containers(data):
    for library in ("astropy", "dask", "pandas", "pint", "xarray"):
        pytest.importorskip(library)
    import astropy.units
    import dask.array as da
    import pandas as pd
    import pint
    import xarray as xr
    from astropy.nddata import CCDData
    from astropy.table import Column, MaskedColumn
    from astropy.utils.masked import Masked

    yield from (da.from_array(data, chunks) for chunks in [(1, 3), (3, 1), 2])
    yield from (pd.DataFrame(data), xr.DataArray(data, attrs={"units": "m"}), data.tolist())
    yield from (data * astropy.units.m, pint.Quantity(data, "m"), data.view(np.recarray))
    yield from (Column(data, unit="m"), CCDData(data, unit="m"), MaskedColumn(data, unit="m"))
    yield from (Masked(data), Masked(data * astropy.units.m), fastops.to_tensor(data))
    if find_spec("torch"):
        yield __import__("torch").as_tensor(data)


@pytest.mark.parametrize("name", REDUCTIONS)
def test_every_container(name):
    data = np.arange(9.0, dtype="f4").reshape(3, 3) ** 2
    qs = [()] if "median" in name else [(0.5,), (np.array([0.25, 1]),)]
    every = [{}, {"axis": 1}, {"axis": 0, "keepdims": True}, {"axis": (0, 1)}]
    for a, q, options in itertools.product(containers(data), qs, every):
        got, want = getattr(fnp, name)(a, *q, **options), getattr(np, name)(data, *q, **options)
        library = type(a).__module__.split(".")[0]
        if library == "dask" or type(a).__name__.endswith("Quantity"):
            assert type(got) is type(a)
        assert got.shape == want.shape
        got = np.asarray(getattr(got, "magnitude", got))
        np.testing.assert_allclose(got, want, 1e-6, err_msg=f"{type(a)} {options}")
        assert got.dtype == want.dtype or type(a) is list or "Masked" in type(a).__name__


def test_astropys_masks_are_honoured():
    pytest.importorskip("astropy")
    from astropy.nddata import CCDData
    from astropy.table import MaskedColumn
    from astropy.utils.masked import Masked

    data = np.array([[1.0, 2, 30], [4, 50, 6]])
    for kind in (
        functools.partial(CCDData, unit="m"),
        functools.partial(MaskedColumn, unit="m"),
        Masked,
    ):
        a = kind(data, mask=data > 20)
        assert float(np.asarray(fnp.median(a))) == 3
        assert np.asarray(fnp.quantile(a, [0.5], axis=1)).tolist() == [[1.5, 5]]


def test_another_library_gets_only_the_arguments_that_were_given():
    class Foreign:
        def __array_function__(self, function, types, arguments, keywords):
            return keywords

    assert fnp.nanmedian(Foreign(), axis=1) == {"axis": 1}
    assert fnp.nanquantile(Foreign(), 0.5) == {"method": "linear"}
