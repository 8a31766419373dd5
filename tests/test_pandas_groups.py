"""Groups of pandas objects, against pandas' own labels, and frames that are read in place."""

import itertools
import tracemalloc

import awkward
import numpy as np
import pytest
from awkward import pick

import fastops
from fastops import grouped, nanmedian, nanquantile

pd = pytest.importorskip("pandas", "3")
pa = pytest.importorskip("pyarrow")


def assert_same(result, expected):
    frames = isinstance(expected, pd.DataFrame)
    (pd.testing.assert_frame_equal if frames else pd.testing.assert_series_equal)(result, expected)


@pytest.fixture
def frame(rng):
    size = 60
    numbers = rng.integers(4, size=size)
    return pd.DataFrame(
        {
            "value": np.where(rng.random(size) < 0.2, np.nan, rng.integers(99, size=size)),
            "text": pd.Series(np.array(["b", "a", None, "c"])[numbers], dtype="str"),
            "count": rng.integers(99, size=size),
            "level": pd.Categorical.from_codes(rng.integers(-1, 2, size), ["low", "high", "never"]),
            "nullable": pd.array(rng.choice([1, 5, 6, None], size).tolist(), "Int64"),
            "when": pd.Timestamp("2020", tz="CET")
            + pd.to_timedelta(rng.integers(9, size=size), "D"),
        }
    ).set_axis(rng.permutation(size))


VALUES = ["value", "count", "nullable"]


@pytest.mark.parametrize("by", ["text", "level", "when", ["level", "text"]], ids=str)
@pytest.mark.parametrize("option", ["sort", "dropna", "observed", "as_index", "group_keys"])
def test_groupby_with_each_option(frame, by, option):
    groups = frame.groupby(by, **{option: False})
    for view in (groups[VALUES], groups["value"]):
        assert_same(nanmedian(view), view.median())
    for view in (groups[VALUES[:2]], groups["value"]):
        result, expected = nanquantile(view, [0.75, 0.25]), view.quantile([0.75, 0.25])
        assert_same(result, expected)


@pytest.mark.parametrize(
    "make",
    [
        lambda f: f[["when", *VALUES]].resample("2D", on="when"),
        lambda f: f.set_index("when")[VALUES].resample("12h", closed="right", label="right"),
        lambda f: f.set_index("when")["value"].resample("W"),
        lambda f: f.set_index("when").resample("3D")["value"],
        lambda f: f.set_index("when")["value"][:0].resample("D"),
        lambda f: f.groupby(["text", pd.Grouper(key="when", freq="4D")])[VALUES],
        lambda f: f.groupby(pd.Grouper(key="when", freq="4D"))[VALUES],
        lambda f: f.set_index(["text", "level"])[VALUES].groupby(level=1),
        lambda f: f[VALUES].groupby(lambda label: label % 3, as_index=False),
        lambda f: f[VALUES].groupby("count", as_index=False)[VALUES],
        lambda f: f[VALUES][:0].groupby("count"),
    ],
)
def test_other_views(frame, make):
    assert_same(nanmedian(make(frame)), make(frame).median())


KEYS = [
    ("str", ["b", None, "a"]),
    ("string[python]", ["b", None, "a"]),
    ("Int8", [3, None, 1]),
    ("Float64", [0.5, None, -1]),
    ("boolean", [True, None, False]),
    ("int32[pyarrow]", [3, None, 1]),
    ("datetime64[s, CET]", ["2021", None, "2020"]),
    ("period[M]", ["2021-01", None, "2020-05"]),
    ("timedelta64[s]", [5, None, 1]),
    ("category", ["b", None, "a"]),
    ("float32", [2, None, 1]),
]


@pytest.mark.parametrize(("dtype", "labels"), KEYS, ids=[dtype for dtype, _ in KEYS])
def test_labels_keep_their_dtype(dtype, labels):
    key = pd.Series(labels * 2, dtype=dtype, name="key")
    values = pd.Series([1.0, 2, 4, 8, 16, 32], name="v")
    assert_same(nanmedian(grouped(values, key)), values.groupby(key).median())
    view = pd.concat([key, values], axis=1).groupby("key")
    assert_same(nanmedian(view), view.median())
    assert nanmedian(grouped(values.to_numpy(), key)).tolist() == [18, 4.5]
    assert nanmedian(grouped(values, key, keys=key[:1].tolist())).tolist() == [4.5]


def test_names_of_columns_and_levels(frame):
    for by in ("text", ("level", "text"), ["when", "text"]):
        names = [by] if isinstance(by, str) else list(by)
        x = frame[names + VALUES]
        assert_same(nanmedian(grouped(x, by)), x.groupby(names).median())
        assert_same(nanmedian(grouped(x.set_index(names), by)), x.groupby(names).median())
    x = frame[["text", "value", "count"]]
    assert_same(nanquantile(grouped(x, "text"), [0.1, 1]), x.groupby("text").quantile([0.1, 1]))


def test_transform(frame):
    x = frame[["text", *VALUES]]
    view = grouped(x, "text", transform=True)
    assert_same(nanmedian(view), x.groupby("text").transform("median"))
    several = nanquantile(view, [0.5, 1])
    assert_same(several.xs(0.5, axis=1, level=1), nanmedian(view))
    assert_same(several.xs(1.0, axis=1, level=1), nanquantile(view, 1))
    one = nanquantile(grouped(x.value, x.text, transform=True), [0.5, 1])
    assert_same(one, several["value"])


def test_groups_of_columns_and_zones():
    x = pd.DataFrame({"a": [1.0, 2], "b": [4, 8], "c": [16.0, 32]})
    by_columns = nanmedian(grouped(x, ["u", "v", "u"], "columns"))
    assert by_columns.to_dict("list") == {"u": [8.5, 17], "v": [4, 8]}
    assert nanmedian(grouped(x, [[0, 0, 1], [1, 1, 1]])).to_dict() == {0: 2.5, 1: 12}


def test_where_in_a_groupby(frame):
    keep = frame["count"] > 9
    expected = frame.value.where(keep).groupby(frame.text).median()
    assert_same(nanmedian(frame.groupby("text")[VALUES], where=keep)["value"], expected)
    x = frame[["count", "value"]]
    assert_same(nanmedian(x.groupby("count"), where=x.notna()), x.groupby("count").median())
    with pytest.raises(ValueError, match="sorted the rows"):
        nanmedian(frame[["when", "value"]].resample("D", on="when"), where=keep.to_numpy()[:, None])
    with pytest.raises(ValueError, match="sorted the rows"):
        nanmedian(frame.groupby(pd.Grouper(key="when", freq="D")).value, where=keep.to_numpy())


@pytest.mark.parametrize(
    ("make", "error", "cause"),
    [
        (lambda f: grouped(f, "nothing"), ValueError, "'nothing' names no column"),
        (lambda f: grouped(f.value, f.text[::-1]), ValueError, "x and by have different labels"),
        (lambda f: grouped(f.value, [1, 2]), ValueError, r"by has shape \(2,\)"),
        (lambda f: grouped(f, "text", 1), ValueError, "labels the rows"),
        (lambda f: grouped(f[["text", "text"]], "text"), ValueError, "ambiguous"),
        (lambda f: grouped(f, pd.Grouper(key="text")), TypeError, "groupby"),
        (lambda f: f.groupby("count"), TypeError, "column 'text'"),
        (lambda f: f.groupby("text").resample("D", on="when"), TypeError, "pd.Grouper"),
        (
            lambda f: pd.Series(1, pd.period_range("2020", periods=2)).resample("Y"),
            TypeError,
            "periods",
        ),
    ],
)
def test_bad_input(frame, make, error, cause):
    with pytest.raises(error, match=cause):
        nanmedian(make(frame))


def stored_apart(rng, data, mask, storage, odd_chunks=0.05):
    """A frame whose columns lie in many places."""
    if storage == "blocks":
        order = rng.permutation(data.shape[1])
        parts = np.split(order, np.unique(rng.integers(1, len(order) + 1, 3)))
        frames = [pd.DataFrame(np.asfortranarray(data[:, own]), columns=own) for own in parts]
        return pd.concat(frames, axis=1).sort_index(axis=1)
    if storage == "nullable":
        kind = pd.arrays.FloatingArray if data.dtype.kind == "f" else pd.arrays.IntegerArray
        arrays = [kind(*map(np.copy, pair)) for pair in zip(data.T, mask.T, strict=True)]
        return pd.DataFrame(dict(enumerate(arrays)), copy=False)
    cuts = np.sort(rng.integers(len(data) + 1, size=pick(rng, [0, 1, 3])))
    arrays = []
    for values, absent in zip(data.T, mask.T, strict=True):
        whole = pa.array(values, mask=absent)
        ends = [0, *(cuts if rng.random() > odd_chunks else ()), len(data)]
        chunks = [whole[start:stop] for start, stop in itertools.pairwise(ends)]
        arrays.append(pd.arrays.ArrowExtensionArray(pa.chunked_array(chunks)))
    return pd.DataFrame(dict(enumerate(arrays)), copy=False)


@pytest.mark.kernel
@pytest.mark.parametrize("storage", ["blocks", "nullable", "arrow"])
def test_columns_apart_give_what_one_array_gives(rng, threads, storage, monkeypatch):
    monkeypatch.setattr("fastops._interop.columnar.arrow_memory._LEAST_CHUNK", 1)
    shapes = [(1, 5), (3, 3), (70, 2), (45, 40), (9, 300), (1300, 9), (33_000, 2), (500, 1)]
    for shape in shapes * 2:
        data = awkward.array(
            rng, shape, pick(rng, ["f8", "f4", "i8", "i2", "u1", "u4"]), layout="c"
        )
        mask = awkward.gaps(rng, shape) & (rng.random(shape[1]) < 0.7) & (storage != "blocks")
        x, masked = stored_apart(rng, data, mask, storage), np.ma.MaskedArray(data, mask)
        for axis in (0, 1, None):
            function, *q = pick(
                rng, [(nanmedian,), (fastops.nanmad,), (fastops.quantile, [0.1, 0.5, 1])]
            )
            result, expected = function(x, *q, axis), function(masked, *q, axis)
            result = (
                pd.DataFrame(np.ravel(result)).astype("Float64").to_numpy(float, na_value=np.nan)
            )
            np.testing.assert_array_equal(result.ravel(), np.ma.filled(expected, np.nan).ravel())
            if axis is not None:
                _, indices = nanmedian(x, axis, mode="min")
                assert indices.tolist() == nanmedian(masked, axis, mode="min")[1].tolist()


@pytest.mark.parametrize("storage", ["blocks", "nullable", "arrow"])
@pytest.mark.parametrize("axis", [0, 1, None])
def test_columns_apart_are_not_copied(storage, axis):
    rng = np.random.default_rng(0)
    data = rng.random((100_000, 8))
    x = stored_apart(rng, data, data < 0.1, storage, odd_chunks=0)
    tracemalloc.start()
    nanmedian(x, axis)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < data.nbytes / 2
