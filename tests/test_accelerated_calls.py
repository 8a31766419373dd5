"""Random calls, with and without `accelerate`. Each library is the oracle for itself."""

import contextlib
import importlib.util
import warnings
from collections import Counter

import awkward
import numpy as np
import pytest
from awkward import pick

import fastops
from fastops._core.methods import METHODS

NUMBERS = ["f8", "f8", "f8", "f4", "f4", "i8", "i4", "u2", "i1", "u8", ">f8", "f2", "?"]
INTERPOLATIONS = ["linear", "linear", "linear", "lower", "higher", "midpoint", "nearest"]


def numbers(rng, shape, dtype=None, misses=True):
    """Tame ones, on which every library's arithmetic is right."""
    dtype = np.dtype(dtype or pick(rng, NUMBERS))
    x = rng.integers(0, 50, shape) + (dtype.kind == "f") * rng.integers(4, size=shape) / 4
    if dtype.kind == "f" and misses:
        x = np.where(rng.random(shape) < pick(rng, [0, 0.2, 0.9]), np.nan, x)
    return np.asarray(x).astype(dtype)


def some_q(rng):
    return pick(rng, [0.5, 0.25, 0.9, 0, 1, 1.5, [0.5], [0.1, 0.75], np.array([0.75, 0.25])])


def outcome(call):
    try:
        with warnings.catch_warnings(action="ignore"):
            return call()
    except Exception as error:
        return error


def assert_same_arrays(got, want):
    assert type(got) is type(want)
    assert (np.shape(got), np.asarray(got).dtype) == (np.shape(want), np.asarray(want).dtype)
    precision = 2e-3 if np.asarray(want).itemsize == 2 else 1e-5
    got, want = (np.ma.filled(x, 0) for x in (got, want))  # NumPy may leave junk under a mask
    np.testing.assert_allclose(np.asarray(got, complex), np.asarray(want, complex), precision, 1e-6)


def compare(rng, draw, assert_same, count, least_taken=0.3):
    """`draw` gives a call, which must make its objects anew, and its description."""
    taken, failures = 0, Counter()
    for _ in range(count):
        call, text, *settings = draw(rng)
        with settings[0] if settings else contextlib.nullcontext():
            want = outcome(call)
            with fastops.accelerate() as calls:
                got = outcome(call)
        taken += bool(calls.taken) and not calls.passed_on
        try:
            if isinstance(want, Exception) or isinstance(got, Exception):
                assert repr(got) == repr(want)
            else:
                assert_same(got, want)
        except AssertionError as error:
            failures[f"{text}: {' '.join(str(error).split())[:400]}"] += 1
    assert not failures, "\n".join([f"{len(failures)} differ", *list(failures)[:12]])
    assert taken > least_taken * count


def test_numpy(rng):
    def draw(rng):
        x = numbers(rng, awkward.shape(rng, 3, (0, 1, 2, 5, 8, 9)))
        name = pick(rng, ["", "nan"]) + pick(rng, ["median", "quantile", "percentile"])
        options = {"axis": awkward.axis(rng, x.ndim), "keepdims": rng.random() < 0.3}
        if "median" not in name:
            options |= {"q": some_q(rng), "method": pick(rng, ["linear"] * 9 + list(METHODS))}
            options["q"] = pick(rng, [options["q"]] * 6 + [np.float32(0.4), [[0.1, 0.5]]])
            if rng.random() < 0.2:
                weights = rng.integers(4, size=pick(rng, [x.shape, x.shape[-1:]])) * pick(
                    rng, [1, 0.5]
                )
                options |= {"method": "inverted_cdf", "weights": weights}
        a = pick(rng, [x, x, x, x.tolist(), np.ma.masked_greater(x, 40)])
        return lambda: getattr(np, name)(a, **options), (name, type(a), x.shape, x.dtype, options)

    compare(rng, draw, assert_same_arrays, 1500)


def test_bottleneck(rng):
    bn = pytest.importorskip("bottleneck")

    def draw(rng):
        x = numbers(rng, awkward.shape(rng, 3, (0, 1, 2, 5, 8, 9, 9)))
        name, axis = pick(rng, ["median", "nanmedian", "move_median"]), pick(rng, [None, 0, -1, 1])
        window = [pick(rng, [0, 1, 2, 3, 5]), pick(rng, [None, 0, 1, 1, 2])] * ("move" in name)
        return lambda: getattr(bn, name)(x, *window, axis), (name, x.shape, x.dtype, window, axis)

    compare(rng, draw, assert_same_arrays, 1500, 0.15)


def test_scipy(rng):
    ndimage = pytest.importorskip("scipy.ndimage")

    def draw(rng):
        x = numbers(rng, awkward.shape(rng, 3, (0, 5, 8, 9, 12)), misses=False)
        options = pick(rng, [{"size": pick(rng, [1, 2, 3, 4, 0])}, {"size": 3, "axes": 0}, {}]) or {
            "footprint": rng.random((3,) * x.ndim) < 0.7
        }
        options |= {
            "mode": pick(rng, ["reflect", "constant", "nearest", "mirror", "wrap", "other"]),
            "cval": pick(rng, [0.0, 0.0, 2.5, -1]),
            "origin": pick(rng, [0, 0, 0, -1, 1]),
            # SciPy 1.17 writes past the end of a narrower 1-D output.
            "output": pick(rng, [None, None, None, np.float64 if x.ndim == 1 else np.float32]),
        }
        return lambda: ndimage.median_filter(x, **options), (x.shape, x.dtype, options)

    compare(rng, draw, assert_same_arrays, 1000, 0.15)


def test_astropy(rng):
    stats, units = pytest.importorskip("astropy.stats"), pytest.importorskip("astropy.units")

    def draw(rng):
        shape, dtype = awkward.shape(rng, 3, (0, 3, 9, 12, 40)), pick(rng, NUMBERS)
        x = numbers(rng, shape, dtype)
        if x.dtype.kind == "f":  # with no value just on a bound, where rounding decides
            x = (x * 0 + rng.standard_t(1.5, shape)).astype(dtype)
        options = {
            "axis": awkward.axis(rng, x.ndim),
            "sigma": pick(rng, [3.01, 1.503, 1.107]),
            "sigma_upper": pick(rng, [None, 0, 2.003]),
            "maxiters": pick(rng, [5, 1, 2, None, 0]),
            "cenfunc": pick(rng, ["median", "median", "mean", np.nanmedian]),
            "stdfunc": pick(rng, ["std", "mad_std"]),
            "std_ddof": pick(rng, [0, 0, 1]),
            "mask": pick(rng, [None, None, rng.random(shape) < 0.2]),
            "mask_value": pick(rng, [None, None, None, 3]),
        }
        a = pick(rng, [x, x, x, x.tolist(), x * units.m])
        text = type(a), x.shape, x.dtype, options | {"mask": options["mask"] is not None}
        return lambda: stats.sigma_clipped_stats(a, **options), text

    def assert_same(got, want):
        for ours, theirs in zip(got, want, strict=True):
            assert getattr(ours, "unit", None) == getattr(theirs, "unit", None)
            assert_same_arrays(ours, theirs)

    compare(rng, draw, assert_same, 1000, 0.15)


def test_astropy_takes_nothing_back_without_an_axis():
    stats = pytest.importorskip("astropy.stats")
    samples = np.random.default_rng(0).standard_t(1.5, (400, 12))
    want = [stats.sigma_clipped_stats(x, stdfunc="mad_std") for x in samples]
    assert not np.allclose(
        np.transpose(want), fastops.sigma_clipped_stats(samples, 1, stdfunc="mad_std")
    )
    with fastops.accelerate():
        np.testing.assert_allclose(
            [stats.sigma_clipped_stats(x, stdfunc="mad_std") for x in samples], want
        )


def test_scikit_learn(rng):
    preprocessing = pytest.importorskip("sklearn.preprocessing")
    x = numbers(rng, (1200, 3), "f8")
    for model in (preprocessing.RobustScaler(), preprocessing.QuantileTransformer()):
        want = model.fit_transform(x + np.arange(1200)[:, None] / 1e4)
        with fastops.accelerate() as calls:
            got = model.fit_transform(x + np.arange(1200)[:, None] / 1e4)
        np.testing.assert_allclose(got, want, atol=1e-9)
        assert "numpy.nanpercentile" in calls.taken
        assert not calls.passed_on


def draw_frame(rng, pd):
    rows = pick(rng, [0, 1, 2, 7, 30, 30])
    frame = pd.DataFrame(index=pd.date_range("2020", periods=rows, freq="9h", name="t"))
    dtypes = pick(rng, [["f8"], ["f4"], ["i8"], NUMBERS[:-3], NUMBERS])
    backends = pick(rng, [[None]] * 5 + [["numpy_nullable"], ["pyarrow"], [None, "numpy_nullable"]])
    for name in "abc"[: pick(rng, [1, 2, 3])]:
        values = numbers(rng, rows, pick(rng, dtypes).lstrip(">"))
        column = pd.Series(values, frame.index)
        if (backend := pick(rng, backends)) and values.dtype != "f2":
            nullable = pd.array(values).dtype
            column = column.astype(f"{values.dtype}[pyarrow]" if backend == "pyarrow" else nullable)
            column = column.mask(rng.random(rows) < pick(rng, [0, 0.3, 1]))
        frame[name] = column
    if rng.random() < 0.15:
        frame.insert(1, "other", pick(rng, ["text", pd.Timestamp(0), True]))
    frame = frame.copy()
    frame.attrs = pick(rng, [{}, {"unit": "m"}])
    return frame


def pandas_case(rng, pd, frame, make, options, text):
    name = pick(rng, ["median", "quantile"])
    if name == "quantile":
        options = {key: value for key, value in options.items() if key != "skipna"}
        options |= {"q": some_q(rng), "interpolation": pick(rng, INTERPOLATIONS)}
    settings = "compute.use_bottleneck", bool(rng.integers(2))
    return (
        lambda: getattr(make(), name)(**options),
        (text, name, options, len(frame), [*map(str, frame.dtypes)], settings[1]),
        pd.option_context(*settings),
    )


def assert_same_pandas(got, want):
    pd = pytest.importorskip("pandas")
    assert type(got) is type(want)
    if isinstance(want, pd.Series | pd.DataFrame):
        check = pd.testing.assert_frame_equal if want.ndim == 2 else pd.testing.assert_series_equal
        check(got, want, check_index_type=True, check_exact=False)
        assert got.attrs == want.attrs
    elif want is not pd.NA:
        assert got == want or got == pytest.approx(want, 1e-3, nan_ok=True) or want is pd.NaT


@pytest.fixture
def pd():
    pytest.importorskip("pyarrow")
    return pytest.importorskip("pandas", "3")


def test_pandas_objects(rng, pd):
    def draw(rng):
        frame, options = draw_frame(rng, pd), {"skipna": rng.random() < 0.8}
        if rng.random() < 0.4:
            return pandas_case(rng, pd, frame[["a"]], lambda: frame["a"], options, "Series")
        options |= {
            "axis": pick(rng, [0, 0, 1, "columns", None]),
            "numeric_only": rng.random() < 0.5,
        }
        return pandas_case(rng, pd, frame, lambda: frame, options, "DataFrame")

    compare(rng, draw, assert_same_pandas, 1200)


def draw_groups(rng, pd, frame):
    codes = rng.integers(4, size=len(frame))
    frame["k"] = pick(
        rng,
        [
            codes,
            codes,
            np.where(codes, codes, np.nan),
            np.array([*"xyz", None])[codes],
            pd.Categorical.from_codes(codes - 1, [*"dcba"]),
            pd.array(codes, "Int64"),
            codes > 1,
        ],
    )
    frame["j"] = rng.integers(2, size=len(frame))
    by = pick(rng, ["k", "k", ["k"], ["k", "j"], codes, pd.Grouper(freq="2D"), frame["k"]])
    options = {name: rng.random() < 0.8 for name in ("sort", "dropna", "observed", "as_index")}
    columns = pick(rng, ["a", ["a"], [name for name in frame if name not in "kj"], None])
    text = str(by)[:12], options, columns
    if columns is None:
        return lambda: frame.groupby(by, **options), text
    return lambda: frame.groupby(by, **options)[columns], text


def test_pandas_groups(rng, pd):
    def draw(rng):
        frame, options = draw_frame(rng, pd), {"numeric_only": rng.random() < 0.3}
        if rng.random() < 0.2:
            x, rule = pick(rng, [frame, frame["a"]]), pick(rng, ["D", "4h", "MS"])
            return pandas_case(rng, pd, frame, lambda: x.resample(rule), options, (x.ndim, rule))
        make, text = draw_groups(rng, pd, frame)
        if rng.random() < 0.2:
            return lambda: make().transform("median"), (
                "transform",
                text,
                [*map(str, frame.dtypes)],
            )
        return pandas_case(rng, pd, frame, make, options | {"skipna": rng.random() < 0.8}, text)

    compare(rng, draw, assert_same_pandas, 1200)


def test_pandas_windows(rng, pd):
    def draw(rng):
        frame = draw_frame(rng, pd)
        if frame["a"].dtype == "f8":
            frame["a"] = frame["a"].mask(frame["a"] > 40, np.inf)
        window = {
            "window": pick(rng, [0, 1, 2, 3, 6, 50, "1D", "20h"]),
            "min_periods": pick(rng, [None, None, 0, 1, 2]),
            "center": rng.random() < 0.3,
            "closed": pick(rng, [None, None, "left", "both", "neither"]),
            "step": pick(rng, [None] * 5 + [2]),
        }
        base, text = pick(rng, [(lambda: frame, 2), (lambda: frame["a"], 1)])
        if rng.random() < 0.25:
            base, text = draw_groups(rng, pd, frame)
        elif rng.random() < 0.2:
            frame, window["on"] = frame.reset_index(), "t"
        expands = rng.random() < 0.15
        return pandas_case(
            rng,
            pd,
            frame,
            lambda: base().expanding(2) if expands else base().rolling(**window),
            {"numeric_only": rng.random() < 0.3},
            (text, expands or window),
        )

    compare(rng, draw, assert_same_pandas, 1200, 0.15)


def draw_cube(rng, xr):
    sizes = {"time": pick(rng, [1, 9, 40]), "y": pick(rng, [1, 3]), "x": 4}
    times = xr.date_range("2020-01-20", periods=sizes["time"], freq="5D")
    coords = {"time": ("time", times, {"axis": "T"}), "x": ("x", range(4), {"units": "m"})}
    coords |= {"band": "red", "label": ("time", rng.integers(3, size=sizes["time"]), {"a": 1})}

    def variable(least):
        dims = [str(dim) for dim in rng.permutation(["time", "y", "x"][: rng.integers(least, 4)])]
        attrs = pick(rng, [{}, {"units": "K"}, {"_FillValue": 3, "scale_factor": 2}])
        return dims, numbers(rng, [sizes[dim] for dim in dims]), attrs

    dataset = xr.Dataset({"a": variable(1), "b": variable(0)}, coords, {"title": "cube"})
    return dataset if rng.random() < 0.35 else dataset["a"]


def assert_same_xarray(got, want):
    xr = pytest.importorskip("xarray")
    assert type(got) is type(want)
    xr.testing.assert_allclose(got, want, rtol=2e-3)
    if isinstance(want, xr.Dataset):
        assert list(got) == list(want)
        for name in want:
            assert_same_xarray(got[name], want[name])
        assert got.attrs == want.attrs
    else:
        assert got.dtype == want.dtype
        xr.testing.assert_identical(got.copy(data=want.data), want)


@pytest.mark.parametrize("lanes", ["axes", "groups", "windows"])
def test_xarray(rng, lanes):
    xr = pytest.importorskip("xarray")
    helpers = [name for name in ("flox", "bottleneck", "numbagg") if importlib.util.find_spec(name)]

    def draw(rng):
        x, name = draw_cube(rng, xr), pick(rng, ["median", "quantile"])
        options = {"keep_attrs": pick(rng, [None, None, True, False])}
        if lanes == "windows":
            name, sizes = "median", pick(rng, [{"time": 3}, {"time": 4}, {"time": 2, "x": 3}])
            view = "rolling", sizes, pick(rng, [None, 1, 2]), rng.random() < 0.5
        elif lanes == "groups":
            view = pick(rng, [("groupby", "time.month"), ("groupby", "label"), ("groupby", "x")])
            view = pick(rng, [view, view, ("resample", {"time": pick(rng, ["MS", "3D"])})])
            view = pick(rng, [view] * 5 + [("groupby_bins", "label", [-1, 0, 5, 6])])
            options |= {"dim": pick(rng, [None, None, None, "time", ...])}
        else:
            x, view = pick(rng, [x, x, x["a"].variable if "a" in x.coords else x]), ("copy",)
            options |= {"dim": pick(rng, [None, "time", "time", ["x", "time"], ..., [], "z"])}
        if lanes != "windows":
            options["skipna"] = pick(rng, [None, None, True, False])
        if name == "quantile":
            options |= {"q": some_q(rng), "method": pick(rng, INTERPOLATIONS)}
        settings = {f"use_{name}": bool(rng.integers(2)) for name in helpers}
        variables = x.values() if isinstance(x, xr.Dataset) else [x]
        return (
            lambda: getattr(getattr(x, view[0])(*view[1:]), name)(**options),
            (view, name, options, [(v.dims, v.dtype.str) for v in variables], settings),
            xr.set_options(**settings),
        )

    compare(rng, draw, assert_same_xarray, 300, 0.15)
