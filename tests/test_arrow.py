"""polars and pyarrow. Results are read back with their own `to_list`, not with our reader."""

import datetime as dt
import tracemalloc
from decimal import Decimal
from itertools import pairwise

import awkward
import numpy as np
import oracle
import pytest
from awkward import pick
from processes import run_python

import fastops
from fastops._core.methods import METHODS

pa, pl = pytest.importorskip("pyarrow"), pytest.importorskip("polars")

DTYPES = [np.dtype("f4"), np.dtype("f8"), *awkward.INTEGERS]


@pytest.fixture(params=["polars", "pyarrow"])
def own(request):
    """Brings a pyarrow column or table, or what makes one, into the library."""

    def convert(x):
        x = pa.table(x) if isinstance(x, dict) else pa.array(x) if isinstance(x, list) else x
        return pl.from_arrow(x, rechunk=False) if request.param == "polars" else x

    return convert


def plain(x):
    if isinstance(x, pl.DataFrame):
        return x.to_dict(as_series=False)
    for method in ("to_pydict", "to_pylist", "to_list", "as_py"):
        if hasattr(x, method):
            return getattr(x, method)()
    return x


def as_masked(x):
    x = x.to_arrow() if isinstance(x, pl.Series | pl.DataFrame) else x
    if isinstance(x, pa.Table):
        return np.ma.stack([as_masked(column) for column in x.columns], 1)
    filled = x.fill_null(False if x.type == pa.bool_() else 0)
    return np.ma.MaskedArray(np.asarray(filled), np.asarray(x.is_null()))


def in_chunks(rng, column):
    """As slices of one array, so that their bitmaps start within bytes."""
    whole = pa.array(column.data, mask=np.ma.getmaskarray(column))
    cuts = [0, *np.sort(rng.integers(len(column) + 1, size=rng.integers(3))), len(column)]
    return pa.chunked_array([whole[start:stop] for start, stop in pairwise(cuts)])


def draw_table(rng):
    shape = pick(rng, [1, 2, 9, 40, 300]), pick(rng, [1, 2, 5, 20])
    data = awkward.array(rng, shape, pick(rng, DTYPES), layout="c")
    x = np.ma.MaskedArray(data, awkward.gaps(rng, shape))
    return x, pa.table({f"c{at}": in_chunks(rng, x[:, at]) for at in range(shape[1])})


@pytest.mark.kernel
def test_against_the_oracle(own, rng, monkeypatch):
    for _ in range(120):
        least = pick(rng, [1, 1, 8192])
        monkeypatch.setattr("fastops._interop.columnar.arrow_memory._LEAST_CHUNK", least)
        x, table = draw_table(rng)
        frame, q = own(table), awkward.quantiles(rng, pick(rng, [1, 3]))
        q, method, skips = np.unique(q), pick(rng, list(METHODS)), rng.random() < 0.5
        function = fastops.nanquantile if skips else fastops.quantile
        for axis in (None, 0, 1):
            result = as_masked(function(frame, q, axis, method=method))
            oracle.check_quantiles(result.T if axis == 1 else result, x, q, axis, method, skips)
        result = as_masked(function(frame["c0"], q, method=method))
        oracle.check_quantiles(result, x[:, 0], q, None, method, skips)
        oracle.check_mad(as_masked(fastops.nanmad(frame, 0))[0], x, 0)
        values, indices = map(as_masked, fastops.nanmedian(frame, 1, mode="min"))
        oracle.check_quantiles(values, x, 0.5, 1, "lower", indices=indices.data)


def test_views_weights_and_clipping_give_what_a_masked_array_gives(own, rng):
    for _ in range(25):
        x, table = draw_table(rng)
        frame, by, keep = own(table), rng.integers(3, size=len(x)), rng.random(len(x)) < 0.8
        for call in (
            lambda a, _: fastops.median(fastops.rolling(a, 3, 0, min_count=2)),
            lambda a, _: fastops.nanmad(fastops.rolling(a, (3, 2), center=True)),
            lambda a, _: fastops.hampel(a, 5, 0).values,
            lambda a, _: fastops.nanmedian(fastops.grouped(a, by, 0, transform=True)),  # noqa: B023
            lambda a, rows: fastops.nanmedian(a, 0, True, where=rows(keep)),  # noqa: B023
            lambda a, rows: fastops.nanmedian(a, 0, True, weights=rows(by)),  # noqa: B023
            lambda a, _: fastops.sigma_clipped_stats(a, 0, True).std,
        ):
            got = as_masked(call(frame, lambda rows: own(pa.array(rows))))
            want = call(x, lambda rows: rows[:, None])
            np.testing.assert_array_equal(got.mask, want.mask)
            np.testing.assert_array_equal(got.compressed(), want.compressed())


def test_the_kind_and_layout_of_results(own):
    frame = own({"a": [1, None, 4], "b": [2.0, float("nan"), 8.0], "c": pa.array([None] * 3)})
    column = frame["a"]
    for result, kind, want in [
        (fastops.nanmedian(frame, 0), frame, {"a": [2.5], "b": [5.0], "c": [None]}),
        (fastops.nanquantile(frame, [0, 1], 0), frame, {"a": [1, 4], "b": [2, 8], "c": [None] * 2}),
        (fastops.nanmedian(frame, 1), column, [1.5, None, 6.0]),
        (fastops.nanmedian(frame, -1, True), frame, {"nanmedian": [1.5, None, 6.0]}),
        (fastops.nanquantile(frame, [0, 1], 1), frame, {"0.0": [1, None, 4], "1.0": [2, None, 8]}),
        (fastops.quantile(column, [0, 1], method="lower"), column, [1, 4]),
        (fastops.median(column, keepdim=True), column, [2.5]),
        (fastops.median(fastops.rolling(column, 1)), column, [1, None, 4]),
        (fastops.sigma_clip(column), column, [1, None, 4]),
        (fastops.ndimage.median_filter(column, 3), column, [1, 4, 4]),
    ]:
        assert type(result) is type(kind)
        assert plain(result) == want
    assert plain(fastops.nanmedian(frame)) == 3
    assert np.isnan(plain(fastops.median(frame["b"])))
    assert plain(fastops.median(frame["c"])) is plain(fastops.median(column[:0])) is None
    assert plain(fastops.median(frame[:0], 0)) == {"a": [None], "b": [None], "c": [None]}
    assert plain(fastops.median(frame[:0], 1)) == []
    assert [plain(part) for part in fastops.median(column, 0, mode="min")] == [1, 0]


def test_pyarrows_kinds():
    array, batch = pa.array([1, None, 3]), pa.record_batch({"a": [1, 3]})
    assert fastops.median(array) == pa.scalar(2.0)
    assert fastops.quantile(array, [0.5]) == pa.array([2.0])
    assert fastops.median(batch, 0) == pa.record_batch({"a": [2.0]})
    assert fastops.median(pa.array(np.array([1, 2], "f2"))).type == pa.float16()


def test_times_keep_their_type(own):
    tokyo = pa.array([0, None, 4000], pa.timestamp("ms", "Asia/Tokyo"))
    days = pa.array([dt.date(2020, 1, 1), dt.date(2020, 1, 5), None])
    frame = own({"t": tokyo, "d": days, "span": pa.array([1, 3, None], pa.duration("us"))})
    result = fastops.median(frame, 0)
    assert result.schema == frame.schema
    middle = dt.datetime(1970, 1, 1, 0, 0, 2, tzinfo=dt.UTC)
    want = {"t": [middle], "d": [dt.date(2020, 1, 3)], "span": [dt.timedelta(microseconds=2)]}
    assert plain(result) == want
    assert plain(fastops.median(frame["t"])) == middle
    assert plain(fastops.nanmad(frame["d"])) == dt.timedelta(2)
    assert plain(fastops.equal(frame["t"], middle.replace(second=4))) == [False, None, True]
    with pytest.raises(TypeError, match="time zone"):
        fastops.equal(frame["t"], dt.datetime(1970, 1, 1))
    with pytest.raises(TypeError, match=r"column 't'.* and column 'd'.* cannot share a lane"):
        fastops.median(frame, 1)


@pytest.mark.parametrize(
    "labels",
    [
        pa.array(["b", "a", None, "b"]),
        pa.array(["b", "a", None, "b"], pa.string_view()),
        pa.array(["b", "a", None, "b"]).dictionary_encode(),
        pa.chunked_array([["b"], ["a", None, "b"]]),
        pa.array([7, -1, None, 7], pa.int8()),
        pa.array([True, False, None, True]),
        pa.array([7, 1, None, 7], pa.date32()),
        pa.array([7, 1, None, 7], pa.timestamp("ms", "Asia/Tokyo")),
        pa.array([Decimal(7), Decimal(1), None, Decimal(7)]),
    ],
    ids=lambda labels: str(labels.type),
)
def test_groups_are_labelled_in_the_keys_own_type(own, labels):
    frame = own({"v": [1.0, 5.0, 9.0, 2.0], "k": labels})
    keys = plain(frame["k"])[1::-1]
    result = fastops.median(fastops.grouped(frame, "k"))
    assert plain(result) == {"k": keys, "v": [5, 1.5]}
    assert result[:0]["k"].equals(frame[:0]["k"])
    assert plain(fastops.median(fastops.grouped(frame["v"], frame["k"]))) == [5, 1.5]
    assert fastops.median(fastops.grouped([1, 5, 9, 2], frame["k"])).tolist() == [5, 1.5]


@pytest.mark.parametrize("kind", [pa.string(), pa.dictionary(pa.int32(), pa.string())], ids=str)
def test_text_keys_of_a_long_frame(rng, own, kind):
    codes, values = rng.integers(5, size=300_000), rng.random(300_000)
    keys = pa.array(np.array(list("dbcae"))[codes], mask=codes == 4).cast(kind)
    result = plain(fastops.median(fastops.grouped(own({"k": keys, "v": values}), "k")))
    assert result == {"k": list("abcd"), "v": [np.median(values[codes == c]) for c in (3, 1, 2, 0)]}


def test_several_keys_quantiles_and_times(own):
    times = pa.array([0, 1, 2, 9], pa.timestamp("ms"))
    frame = own({"a": list("xyxx"), "b": [1, 1, 2, 1], "v": [1, 2, 4, 8]})
    assert plain(fastops.quantile(fastops.grouped(frame, ["a", "b"]), [0, 1])) == {
        "a": ["x", "x", "y"], "b": [1, 2, 1], "v_0.0": [1, 4, 2], "v_1.0": [8, 4, 2]
    }  # fmt: skip
    chosen = fastops.grouped(frame, "a", keys=["y", "z"])
    assert plain(fastops.median(chosen)) == {"a": ["y", "z"], "b": [1, None], "v": [2, None]}
    assert "of shape (4, 2), 2 groups" in repr(chosen)
    assert "of shape (4,)" in repr(fastops.rolling(frame["v"], 2))
    within = fastops.rolling(fastops.grouped(frame, "a"), 2)
    assert plain(fastops.median(within))["v"] == [1, 2, 2.5, 6]
    spans = fastops.rolling(own({"t": times, "v": [1, 2, 4, 8]}), "2ms", times="t")
    assert plain(fastops.median(spans)) == {"v": [1, 1.5, 3, 8]}
    with pytest.raises(TypeError, match="times must be dates or numbers"):
        fastops.rolling(frame, 2, times="a")
    with pytest.raises(ValueError, match="by='c' names no column"):
        fastops.grouped(frame, "c")
    assert plain(fastops.median(fastops.grouped(frame[:0], "a"))) == {"a": [], "b": [], "v": []}


def test_polars_enums_keep_their_order():
    sizes = pl.Series("size", ["L", "S", "L"], pl.Enum(["S", "M", "L"]))
    frame = pl.DataFrame([sizes, pl.Series("v", [1.0, 2.0, 5.0])])
    want = frame.group_by("size").median().sort("size")
    assert fastops.median(fastops.grouped(frame, "size")).equals(want)


def test_elementwise_ops_keep_the_kind_and_the_nulls(own):
    flags, frame = own([True, False, None]), own({"a": [1, None, 3], "b": [1.0, 2.0, 1.0]})
    for result, kind, want in [
        (fastops.logical_not(flags), flags, [False, True, None]),
        (fastops.bitwise_and(flags, False), flags, [False] * 3),
        (fastops.bitwise_or(flags, None), flags, [True, None, None]),
        (fastops.equal(np.array([1, 1, 1]), flags), flags, [True, False, None]),
        (fastops.equal(own(["a", None, "b"]), "a"), flags, [True, None, False]),
        (fastops.log(own([1.0, None])), own([0.0]), [0, None]),
        (fastops.log(own([1.0])[:0]), own([0.0]), []),
        (fastops.equal(frame, 1), frame, {"a": [True, None, False], "b": [True, False, True]}),
        (fastops.equal(frame, frame), frame, {"a": [True, None, True], "b": [True] * 3}),
        (fastops.equal(frame["a"], frame), frame, {"a": [True, None, True], "b": [1, None, 0]}),
        (fastops.equal(frame, [3, 2]), frame, {"a": [False, None, True], "b": [0, 1, 0]}),
    ]:
        assert type(result) is type(kind)
        assert plain(result) == want
    with pytest.raises(ValueError, match="the same columns"):
        fastops.equal(frame, frame.select(["b", "a"]))
    with pytest.raises(ValueError, match="does not broadcast"):
        fastops.equal(flags, own([True, True]))
    with pytest.raises(TypeError, match="column 'b'"):
        fastops.bitwise_not(frame)


def test_columns_are_read_in_place(own, rng):
    chunk = pa.array(rng.random(500_000), mask=rng.random(500_000) < 0.1)
    frame = own(pa.table(dict.fromkeys("abcd", pa.chunked_array([chunk] * 2))))
    for _ in range(2):  # the first time takes the kernels' scratch
        tracemalloc.start()
        fastops.median(frame, 0), fastops.median(frame), fastops.median(frame["a"])
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    assert peak < len(chunk) / 2


def test_the_memory_of_a_column_is_given_back():
    before = pa.total_allocated_bytes()
    column = pa.array([1.5, None] * 10_000)
    view = fastops.rolling(column, 3)
    fastops.median(column), fastops.median(view)
    del column, view
    assert pa.total_allocated_bytes() == before


def test_as_other_arguments(own):
    x = np.array([1.0, 5.0, 9.0])
    assert fastops.median(x, where=own([True, None, True]), weights=own([3, 1, 1])) == 1
    assert fastops.quantile(x, own([0.5])).tolist() == [5]
    assert fastops.numpy.nanmedian(own([1, None, 3])) == 2
    assert fastops.to_tensor(own({"a": [1], "b": [2]})).numpy().tolist() == [[1, 2]]
    for call, error, message in [
        (lambda: fastops.to_tensor(own({"a": [1, None]})), TypeError, "holds nulls"),
        (
            lambda: fastops.to_tensor(own(pa.array([1], pa.timestamp("s", "UTC")))),
            TypeError,
            "zone",
        ),
        (lambda: fastops.median(x, weights=own([1, None, 1])), ValueError, "one is null"),
        (lambda: fastops.median(x, where=own([1, 0, 1])), TypeError, "must hold booleans"),
        (lambda: fastops.median(own([1]), out=own([1.0])), TypeError, "immutable"),
        (lambda: fastops.median(own([1]), 1), np.exceptions.AxisError, "out of bounds"),
    ]:
        with pytest.raises(error, match=message):
            call()


def test_what_is_not_taken_names_its_conversion():
    frame, table = pl.DataFrame({"a": [1]}), pa.table({"a": [1]})
    for x, conversion in [
        (frame.lazy(), r"collect\(\)"),
        (pl.col("a"), "map_batches"),
        (frame.group_by("a"), "fastops.grouped"),
        (pl.Series([[1, None]]), r"explode\(\)"),
        (pl.Series([[1, None]], dtype=pl.Array(pl.Int64, 2)), r"explode\(\), or to_numpy"),
        (pl.DataFrame({"s": [{"a": 1}]}), r"column 's'.*unnest\(\)"),
        (pl.Series([Decimal(1)]), r"cast\(pl.Float64\)"),
        (pl.Series([1], dtype=pl.Int128), r"cast\(pl.Int64\)"),
        (pl.DataFrame({"name": ["a"]}), "column 'name' of type String.*drop it"),
        (pl.Series(["a"], dtype=pl.Categorical), r"cast\(\)"),
        (pl.Series([dt.time(1)]), r"cast\(\)"),
        (pa.array([[1]]), "list_flatten"),
        (pa.array([Decimal(1)]), r"cast\('float64'\)"),
        (pa.DictionaryArray.from_arrays([0, 1], [1.0, None]), r"cast\('double'\)"),
        (pa.RunEndEncodedArray.from_arrays([1, 3], [1.0, None]), "run_end_decode"),
        (pa.array([1], pa.bool8()), r"cast\(\)"),
        (pa.scalar(1), r"as_py\(\)"),
        (table.to_reader(), r"read_all\(\)"),
        (table.group_by("a"), "convert it to a NumPy array"),
        (pytest.importorskip("pyarrow.dataset").dataset(table), r"to_table\(\)"),
    ]:
        with pytest.raises(TypeError, match=conversion):
            fastops.median(x)
    with pytest.raises(TypeError, match="does not mix"):
        fastops.equal(frame["a"], table["a"])


def test_polars_needs_no_other_library():
    code = """
        import polars as pl
        frame = pl.DataFrame({"k": ["a", "b", "a"], "v": [1, None, 4]})
        print(fastops.median(fastops.grouped(frame, "k")).rows())
    """
    before = "import sys; sys.modules.update(pandas=None, pyarrow=None)"
    assert run_python(code, before) == "[('a', 2.5), ('b', None)]"
