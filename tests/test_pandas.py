import tracemalloc

import awkward
import numpy as np
import oracle
import pytest

import fastops

pd = pytest.importorskip("pandas")
pa = pytest.importorskip("pyarrow")
assert_series = pd.testing.assert_series_equal
assert_frame = pd.testing.assert_frame_equal

UFUNCS = {"bitwise_left_shift": np.left_shift, "bitwise_right_shift": np.right_shift} | {
    name: getattr(np, name)
    for name in (
        "equal",
        "not_equal",
        "logical_and",
        "logical_or",
        "logical_xor",
        "bitwise_and",
        "bitwise_or",
        "bitwise_xor",
    )
}
BIG = 2**62 + 1


@pytest.fixture
def frame(rng):
    data = rng.integers(1, 99, (7, 4)).astype(float)
    data[[0, 2, 5], [0, 1, 1]] = np.nan
    return pd.DataFrame(data, pd.Index(list("tuvwxyz"), name="row"), list("abcd"))


def layouts(frame):
    yield frame
    yield frame.iloc[::-1, [2, 0, 3, 1]]
    yield pd.concat([frame[name] for name in frame], axis=1)
    yield frame.astype({"a": "f4", "c": "i2", "d": "u8"})
    yield frame.astype({"a": "Float64", "b": "Int32"})
    yield frame.astype("float64[pyarrow]")
    yield frame.set_axis(list("aabb"), axis=1)


def test_frames_equal_pandas(frame):
    for x in layouts(frame):
        for axis in (0, 1, "index", "columns"):
            assert_series(fastops.nanmedian(x, axis), x.median(axis=axis))
            got, expected = fastops.nanquantile(x, [0.75, 0.25], axis), x.astype(float)
            assert_frame(got.astype(float), expected.quantile([0.75, 0.25], axis=axis))
            got = fastops.nanquantile(x, 0.25, axis)
            assert_series(got.astype(float), expected.quantile(0.25, axis=axis))
        assert fastops.nanmedian(x) == frame.median(axis=None)
        assert_series(fastops.nanquantile(x, [0.5]).astype(float), frame.stack().quantile([0.5]))
    assert_series(fastops.median(frame, 0), frame.median(skipna=False))


def test_series_equal_pandas(frame):
    x = frame.b
    assert fastops.nanmedian(x) == fastops.nanmedian(x, "index") == x.median()
    assert np.isnan(fastops.median(x))
    assert_series(fastops.nanquantile(x, [0.1, 0.9]), x.quantile([0.1, 0.9]))
    assert_series(fastops.nanmedian(x, ()), x)
    assert fastops.nanquantile(x.dropna(), pd.Series([0.5])).tolist() == [x.median()]
    assert_series(frame.apply(fastops.nanmedian), frame.median())
    assert_frame(
        frame.groupby([0, 0, 0, 1, 1, 1, 1]).agg(fastops.nanmedian),
        frame.groupby([0, 0, 0, 1, 1, 1, 1]).median(),
    )


def stored(rng, data, mask, storage):
    if storage == "arrow":  # with an offset, and in one chunk or two
        whole = pa.array(np.r_[data[[0] * 11], data], mask=np.r_[[True] * 11, mask])[11:]
        cut = awkward.pick(rng, [0, len(data) // 2])
        return pd.arrays.ArrowExtensionArray(
            pa.chunked_array([whole[:cut], whole[cut:]]) if cut else whole
        )
    return type(pd.array(data[:0]))(data.copy(), mask.copy())


@pytest.mark.parametrize("storage", ["nullable", "arrow"])
def test_missing_values_against_the_oracle(rng, storage, monkeypatch):
    monkeypatch.setattr("fastops._interop.columnar.reductions._SLAB_BYTES", 1)
    for _ in range(25):
        dtype = awkward.pick(rng, [*awkward.INTEGERS, np.dtype("f4"), np.dtype("f8")])
        shape = awkward.pick(rng, [(1, 3), (9, 4), (300, 2)])
        data = awkward.array(rng, shape, dtype, layout="c")
        mask = awkward.gaps(rng, shape)
        x = pd.DataFrame({i: stored(rng, data[:, i], mask[:, i], storage) for i in range(shape[1])})
        axis, method = int(rng.integers(2)), awkward.pick(rng, oracle.METHODS)
        got = fastops.nanquantile(x, 0.3, axis, method=method)
        assert isinstance(got.dtype, pd.ArrowDtype) == (storage == "arrow")
        values = got.to_numpy(got.dtype.numpy_dtype, na_value=got.dtype.numpy_dtype.type(0))
        empty = (mask | (data != data)).all(axis)
        if values.dtype.kind == "f":
            values = np.where(got.isna(), np.nan, values)
        assert got.isna()[empty].all()
        masked = np.ma.MaskedArray(data, mask)
        oracle.check_quantiles(np.ma.MaskedArray(values, empty), masked, 0.3, axis, method)


@pytest.mark.parametrize("dtype", ["Int64", "int64[pyarrow]"])
def test_na_is_absent_and_marks_empty_lanes(dtype):
    x = pd.Series([BIG + 2, None, BIG, BIG + 4], dtype=dtype)
    assert fastops.median(x, 0, mode="min") == (BIG + 2, 0)
    assert fastops.nanmad(x) == 2
    assert fastops.median(x[1:2]) is fastops.median(x[:0], mode="min") is pd.NA
    assert fastops.median(x[:1], nodata=BIG + 2) is pd.NA
    lower = fastops.quantile(x.array, [0, 1], method="lower")
    pd.testing.assert_extension_array_equal(lower, pd.array([BIG, BIG + 4], dtype))


def test_indices_are_positions(frame, monkeypatch):
    monkeypatch.setattr("fastops._interop.columnar.reductions._SLAB_BYTES", 1)
    for x in layouts(pd.concat([frame] * 40)):
        for axis in (0, 1):
            values, indices = fastops.nanmedian(x, axis, mode="min")
            assert indices.index.equals(x.axes[1 - axis])
            expected = fastops.nanmedian(x.astype(float).to_numpy(), axis, mode="min")
            np.testing.assert_array_equal(values.astype(float), expected.values)
            np.testing.assert_array_equal(indices, expected.indices, strict=True)


def test_keepdim(frame):
    for x in layouts(frame):
        got = fastops.nanmedian(x, 0, keepdim=True)
        assert_frame(got.astype(float), x.median().to_frame("nanmedian").T.astype(float))
        assert fastops.nanquantile(x, 0.5, 1, keepdim=True).columns.tolist() == [0.5]
        assert fastops.nanmad(x, keepdim=True).shape == (1, 1)
        assert_frame(fastops.median(x, ()).astype(float), x.astype(float))
    assert fastops.nanquantile(frame.a, [0, 1], keepdim=True).shape == (2, 1)
    with pytest.raises(ValueError, match="3 dimensions"):
        fastops.nanquantile(frame, [0, 1], 0, keepdim=True)
    with pytest.raises(ValueError, match="1-D"):
        fastops.nanquantile(frame.a, [[0, 1]])
    with pytest.raises(ValueError, match="axis='columns'"):
        fastops.nanmedian(frame.a, "columns")


def test_large_integers_keep_their_digits():
    x = pd.DataFrame({"a": [BIG, BIG + 2], "b": np.array([BIG + 2, BIG + 6], "u8")})
    assert fastops.median(x, 1, mode="min").values.tolist() == [BIG, BIG + 2]
    assert fastops.nanmad(x, 1).tolist() == [1, 2]
    x["c"] = 0.5
    assert fastops.median(x, 0, mode="min").values.tolist() == [BIG, BIG + 2, 0.5]
    assert fastops.quantile(x, [0], 0, method="lower").dtypes.tolist() == x.dtypes.tolist()
    assert fastops.median(x, 1).tolist() == [float(BIG)] * 2
    with pytest.raises(ValueError, match="column 'a'"):
        fastops.nanmad(x, 1)


def test_nodata_matches_in_each_columns_dtype():
    x = pd.DataFrame({"a": np.float32([1e20, 1]), "b": [3, 1e20], "c": np.uint8([5, 7])})
    assert fastops.median(x, 0, nodata=1e20).tolist() == [1, 3, 6]
    assert fastops.median(x, 1, nodata=1e20).tolist() == [4, 4]
    with pytest.raises(ValueError, match=r"column 'c'.*nodata=-1"):
        fastops.median(x[["c"]], 0, nodata=-1)


@pytest.mark.parametrize(
    "dtype",
    ["M8[s]", "datetime64[ns, Europe/Paris]", "timestamp[ms, tz=Asia/Tokyo][pyarrow]"],
)
def test_dates_keep_unit_and_time_zone(dtype):
    dates = pd.Series(pd.to_datetime(["2021-03-27", None, "2021-03-31", "2021-04-09"], utc=True))
    x = (dates.dt.tz_localize(None) if dtype == "M8[s]" else dates).astype(dtype)
    assert str(fastops.nanmedian(x)) == str(x[2])
    assert fastops.nanmad(x) == pd.Timedelta(days=4)
    assert pd.isna(fastops.nanmedian(x[1:2]))
    assert_series(fastops.nanquantile(x, [0, 1]), x[[0, 3]].set_axis([0.0, 1.0]))
    both = pd.DataFrame({"a": x, "b": x})
    assert_series(fastops.nanmedian(both, 1), x)
    assert_series(fastops.nanmedian(both, 0), x[[2, 2]].set_axis(["a", "b"]))
    assert fastops.nanquantile(both, [0.5], 0).dtypes.tolist() == [x.dtype] * 2
    assert fastops.nanquantile(both, [0.5], 1).dtypes.tolist() == [x.dtype] * 4
    assert fastops.nanmad(both, 0).tolist() == [pd.Timedelta(days=4)] * 2
    assert fastops.nanmedian(both.assign(b=1), 0).tolist() == [x[2], 1]
    assert_series(fastops.equal(x, x[2]), x == x[2])
    assert not fastops.equal(x, pd.NaT).any()
    assert fastops.equal(x.dropna(), x.dropna().to_numpy(object)).all()
    with pytest.raises(TypeError, match=r"column 'a'.*column 'b'"):
        fastops.nanmedian(both.assign(b=1), 1)


def test_times_that_do_not_mix():
    naive = pd.Series(pd.to_datetime(["2020-01-01"]))
    paris = naive.dt.tz_localize("Europe/Paris")
    assert fastops.equal(paris, paris.dt.tz_convert("UTC")).all()
    with pytest.raises(TypeError, match="Europe/Paris"):
        fastops.equal(paris, naive)
    with pytest.raises(TypeError, match="time zone"):
        fastops.median(pd.DataFrame({"a": paris, "b": naive}), 1)
    far = pd.DataFrame({"a": naive.dt.as_unit("ns"), "b": np.array(["3000"], "M8[s]")})
    with pytest.raises(ValueError, match="column 'b'"):
        fastops.median(far, 1)
    assert fastops.median(far, 0).tolist() == [far.a[0], far.b[0]]


def test_other_kinds_of_column():
    days = pd.Series(pd.to_datetime(["2020-01-01", None, "2020-01-05"])).astype("date32[pyarrow]")
    assert str(fastops.median(days)) == "2020-01-03"
    assert fastops.equal(days, days[0]).tolist() == [True, pd.NA, False]
    assert fastops.median(pd.Series([None], dtype="null[pyarrow]")) is pd.NA
    assert fastops.nanmad(days) == pd.Timedelta(days=2)
    assert fastops.median(pd.Series([0, 0, 3, 5], dtype="Sparse[int]")) == 1.5
    assert fastops.median(pd.RangeIndex(5)) == 2
    assert fastops.median(pd.to_timedelta([1, 3], "s")) == pd.Timedelta(seconds=2)
    index = pd.Index([1, 2], name="n")
    pd.testing.assert_index_equal(fastops.quantile(index, [0.5]), pd.Index([1.5], name="n"))
    pd.testing.assert_index_equal(fastops.bitwise_not(index), ~index)
    assert fastops.log(pd.array([1, None], "Int8")).dtype == "Float32"


@pytest.mark.parametrize(
    "dtype", ["str", object, "string[python]", "category", pd.ArrowDtype(pa.string())]
)
def test_text_is_refused_by_name(frame, dtype):
    x = frame.assign(city=pd.Series("Oslo", frame.index, dtype))
    for function in (lambda x: fastops.nanmedian(x, 0), fastops.nanmad, fastops.log):
        for given in (x, x.city):
            with pytest.raises(TypeError, match="'city'"):
                function(given)


def test_zero_size(frame):
    for x in (*layouts(frame), pd.DataFrame()):
        for empty in (x.iloc[:0], x.iloc[:, :0]):
            for axis in (0, 1):
                result = fastops.nanmedian(empty, axis)
                assert result.index.equals(empty.axes[1 - axis])
                assert result.isna().all()
            assert pd.isna(fastops.nanmedian(empty))
            assert fastops.log(empty).shape == empty.shape
        assert fastops.nanquantile(x, [], 0).shape == (0, x.shape[1])
    assert np.isnan(fastops.nanmedian(pd.Series([])))


@pytest.mark.parametrize("name", UFUNCS)
def test_binary_ops_equal_the_ufuncs(frame, name):
    ours, theirs = getattr(fastops, name), UFUNCS[name]
    x = frame.fillna(0).astype(int) % 4
    mixed = x.astype({"b": "i1", "d": "i1"})
    for y in (x, 2, np.arange(4), x.to_numpy()[::-1]):
        assert_frame(ours(x, y), theirs(x, y))
        assert_frame(ours(y, mixed), theirs(y, x), check_dtype=False)
    assert_frame(ours(x, x.iloc[0]), theirs(x, x.to_numpy()[0]))
    for y in (x.a, x.b, 2, np.arange(7), pd.Index(range(7), name="a")):
        assert_series(ours(x.a, y), theirs(x.a, y))
    flags = pd.Series([True, False, None] * 3, dtype="boolean")
    others = flags.sort_values(ignore_index=True)
    for a, b in ((flags, others), (flags.astype("Int64"), others.astype("Int64")), (flags, True)):
        expected = theirs(a, b)
        assert_series(ours(a, b), expected)
        arrow = ours(a.convert_dtypes(dtype_backend="pyarrow"), b)
        assert_series(arrow, expected.convert_dtypes(dtype_backend="pyarrow"))


def test_unary_ops_and_masks(frame):
    for x in layouts(frame):
        assert_frame(fastops.log(x).astype(float), np.log(x.astype(float)), rtol=1e-6)
    x = pd.Series(pd.arrays.IntegerArray(np.array([0, 1]), np.array([True, False])))
    assert fastops.log(x).tolist() == [pd.NA, 0]  # and no warning for the hidden zero
    assert fastops.equal(x, pd.NA).isna().all()
    hidden = np.ma.MaskedArray([1, 2], [False, True])
    assert fastops.equal(pd.Series([1, 2]), hidden).tolist() == [True, pd.NA]
    with pytest.raises(TypeError, match="column 'a'"):
        fastops.bitwise_not(frame)
    with pytest.raises(TypeError, match="column 'z'"):
        fastops.median(frame.assign(z=1j), 1)
    with pytest.raises(TypeError, match=r"pd\.NA"):
        fastops.to_tensor(x)


def test_labels_are_never_mismatched(frame):
    for x, y in (
        (frame.a, frame.a[::-1]),
        (frame.a, frame.a[:1]),
        (frame, frame[::-1]),
        (frame, frame.iloc[:, ::-1]),
        (frame.iloc[:4], frame.a[:4]),
    ):
        with pytest.raises(ValueError, match="different labels"):
            fastops.equal(x, y)
    with pytest.raises(ValueError, match="labelled shape"):
        fastops.equal(frame.a[:1], np.ones(3))


def test_results_are_independent_and_writable(frame):
    for x in layouts(frame):
        x.attrs = {"source": ["gauge"]}
        before = x.copy()
        for result in (fastops.log(x), fastops.nanmedian(x, 1), fastops.nanquantile(x, [0, 1], 0)):
            assert result.attrs == x.attrs
            result.iloc[0] = np.nan
            assert not np.all(result.iloc[1:].isna())
            result.index.name = "changed"
        assert_frame(x, before)


def test_out(frame):
    source = pd.Series(0.0, frame.columns)
    out = source[:]
    assert fastops.nanmedian(frame, 0, out=out) is out
    assert_series(out, frame.median())
    for bad in (source[::-1], source[:2], source.astype("f4"), source.to_frame(), np.zeros(4)):
        with pytest.raises((TypeError, ValueError), match="out"):
            fastops.nanmedian(frame, 0, out=bad)
    assert not source.any()
    with pytest.raises(ValueError, match="out is read-only"):
        fastops.nanmedian(frame, 0, out=pd.Series(source.to_numpy(), source.index, copy=False))
    pair = source.copy(), source.astype(int)
    assert fastops.nanmedian(frame, 0, mode="min", out=pair).indices is pair[1]
    assert_series(pair[1], fastops.nanmedian(frame, 0, mode="min").indices)
    for x in (frame.copy(), frame.astype({"a": "Float64", "b": "f4"})):
        expected = fastops.log(x)
        assert fastops.log(x, out=x) is x
        assert_frame(x, expected)


@pytest.mark.parametrize("dtypes", ["f8", {0: "f4"}, "Float64", "float64[pyarrow]"], ids=str)
def test_columns_are_read_in_place(dtypes):
    data = np.ones((1_000_000, 2))
    data[::7] = np.nan
    x = pd.DataFrame(data).astype(dtypes)
    fastops.nanmedian(x, 0)
    tracemalloc.start()
    fastops.nanmedian(x, 0)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < data.nbytes / 3


def test_a_wide_frame_needs_no_list_of_its_columns():
    frame = pd.DataFrame(np.ones((2, 3_000_000), "f4"), copy=False)
    tracemalloc.start()
    result = fastops.nanmedian(frame, axis=1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert result.tolist() == [1, 1]
    assert peak < 16e6


@pytest.mark.parametrize("rows", [0, 2])
def test_a_column_of_nodata_beside_others(rows):
    frame = pd.DataFrame({"a": np.zeros(2, "u2"), "b": pd.array([3, 5], "Int64")})[:rows]
    assert fastops.median(frame, 0, mode="min", nodata=0).values["a"] is pd.NA
    assert np.isnan(fastops.median(frame.astype({"b": "f8"}), 0, mode="min", nodata=0).values["a"])
    assert fastops.median(frame.astype({"b": "i8"}), 0, mode="min", nodata=0).values["a"] == 0


@pytest.mark.parametrize("place", [0, 250, 500])
def test_the_blocks_of_a_wide_frame_stay_whole(rng, place):
    frame = pd.DataFrame(rng.random((3, 500)) + 1, columns=[f"c{i}" for i in range(500)])
    frame.insert(place, "n", np.int16([1, 2, 3]))
    for got, want in [
        (fastops.log(frame), np.log(frame)),
        (fastops.equal(frame, frame.astype("f8")), frame == frame),
        (fastops.quantile(frame, [0, 1], 0), frame.quantile([0.0, 1.0])),
    ]:
        assert len(got._mgr.blocks) <= 3
        pd.testing.assert_frame_equal(got, want)
