"""`where=` makes entries absent, as a mask does, in every container."""

import awkward
import numpy as np
import oracle
import pytest
from awkward import pick
from numpy.testing import assert_array_equal

import fastops
from fastops import nanmedian
from fastops._cpu.backend import CPU

X = np.array([[1.0, 2.0, 40.0, np.nan], [8.0, 16.0, 3.0, 5.0]])
KEEP = np.array([[True, True, False, True], [False, True, True, True]])
MEDIANS = [1.5, 5]


def draw_where(rng, shape):
    own = tuple(pick(rng, [size, size, 1]) for size in shape)[rng.integers(len(shape) + 1) // 2 :]
    return awkward.lay_out(rng, np.asarray(awkward.gaps(rng, own)), pick(rng, awkward.LAYOUTS))


@pytest.mark.kernel
def test_against_the_oracle(rng, threads):
    for _ in range(40):
        shape = awkward.shape(rng) if rng.random() < 0.8 else pick(rng, [(40_000,), (300, 70)])
        x, nodata = awkward.with_missing(rng, shape)
        axis, where = awkward.axis(rng, len(shape)), draw_where(rng, shape)
        q, method, skips = awkward.quantiles(rng), pick(rng, oracle.METHODS), rng.random() < 0.7
        function = fastops.nanquantile if skips else fastops.quantile
        options = {"method": method, "nodata": nodata, "where": where}
        masked = function(np.ma.asanyarray(x), q, axis, **options)
        hidden = np.ma.MaskedArray(np.ma.getdata(x), np.ma.getmaskarray(x) | ~where)
        oracle.check_quantiles(masked, hidden, q, axis, method, skips, nodata)
        if np.ma.isMaskedArray(x) or masked is np.ma.masked:
            continue
        if masked.dtype.kind in "biu" and nodata is None and np.ma.is_masked(masked):
            with pytest.raises(ValueError, match="nodata"):
                function(x, q, axis, **options)
        else:
            plain = function(x, q, axis, **options)
            assert not np.ma.isMaskedArray(plain)
            assert plain.tobytes() == np.ma.getdata(masked).tobytes()


def test_a_back_end_without_masks_gives_the_same(rng, monkeypatch):
    def run(*args, **kwargs):
        try:
            result = function(*args, **kwargs)
        except (ValueError, OverflowError) as error:
            return type(error)
        return [(part.dtype, part.tobytes()) for part in np.broadcast_arrays(*_parts(result))]

    def _parts(result):
        return result if isinstance(result, tuple) else (result,)

    for _ in range(300):
        shape = awkward.shape(rng, most_items=200)
        x, nodata = awkward.with_missing(rng, shape, layout="c")
        function = pick(rng, [fastops.median, nanmedian, fastops.nanmad])
        options = {"nodata": nodata, "where": draw_where(rng, shape)}
        options |= {} if function is fastops.nanmad else {"mode": pick(rng, ["avg", "min"])}
        arguments = np.ma.getdata(x), awkward.axis(rng, len(shape))
        expected = run(*arguments, **options)
        with monkeypatch.context() as patch:
            patch.setattr(CPU, "reads_masks", False)
            assert run(*arguments, **options) == expected


def test_with_groups_and_indices():
    view = fastops.grouped(X, [0, 1, 0, 1], 1)
    assert_array_equal(nanmedian(view, where=KEEP), [[1, 2], [3, 10.5]])
    found = fastops.median([5, 1, 5, 9], 0, mode="min", where=[False, True, True, True])
    assert tuple(found) == (5, 2)


def test_dim_is_axis():
    for function in (nanmedian, fastops.median, fastops.nanmad):
        assert_array_equal(function(X, dim=1), function(X, 1))
    assert_array_equal(fastops.quantile(X, 0.3, dim=[0]), fastops.quantile(X, 0.3, 0))
    with pytest.raises(TypeError, match="dim"):
        nanmedian(X, 0, dim=1)


def test_bad_input():
    with pytest.raises(TypeError, match="booleans, not dtype int"):
        nanmedian(X, where=KEEP.astype(int))
    with pytest.raises(ValueError, match="does not broadcast"):
        nanmedian(X[0], where=KEEP)
    with pytest.raises(ValueError, match="does not broadcast"):
        nanmedian(np.empty((0, 3)), where=[True, False])


def test_a_masked_flag_is_false():
    assert_array_equal(nanmedian(X, 1, where=np.ma.array(np.ones_like(KEEP), mask=~KEEP)), MEDIANS)


def test_tensors_and_their_gradients():
    x = fastops.to_tensor(X, stop_gradient=False)
    result = nanmedian(x, 1, where=fastops.to_tensor(KEEP))
    result.backward()
    assert_array_equal(result.numpy(), MEDIANS)
    assert_array_equal(x.grad.numpy(), [[0.5, 0.5, 0, 0], [0, 0, 0, 1]])


def test_static_programs():
    with fastops.static.program_guard(program := fastops.static.Program()):
        x = fastops.static.data("x", [None, 4], "float64")
        fed = nanmedian(x, 1, where=fastops.static.data("keep", [None, 4], "bool"))
        constant = nanmedian(x, 1, where=KEEP)
    results = fastops.static.Executor().run(program, {"x": X, "keep": KEEP}, [fed, constant])
    assert_array_equal(results, [MEDIANS] * 2)


@pytest.mark.parametrize("function", [nanmedian, fastops.nanmad, fastops.median])
def test_torch_gradients_and_transforms(rng, function):
    torch = pytest.importorskip("torch")
    x = torch.tensor(rng.standard_normal((3, 9)), requires_grad=True)
    keep = torch.tensor(rng.random((3, 9)) < 0.5) | (torch.arange(9) < 4)
    expected = torch.stack([function(row[flags]) for row, flags in zip(x, keep, strict=True)])
    (gradient,) = torch.autograd.grad(expected.sum(), x)

    def call(x, keep):
        return function(x, -1, where=keep)

    compiled = torch.compile(call, fullgraph=True, backend="aot_eager")
    for way in (call, torch.vmap(call), compiled, lambda x, keep: call(x, keep.numpy())):
        result = way(x, keep)
        assert torch.equal(result, expected)
        assert torch.equal(torch.autograd.grad(result.sum(), x)[0], gradient)
    assert torch.equal(torch.vmap(call, (0, None))(x, keep[0]), call(x, keep[0]))


def test_units():
    pint = pytest.importorskip("pint")
    result = nanmedian(pint.UnitRegistry().Quantity(X, "m"), 1, where=KEEP)
    assert (result.magnitude.tolist(), str(result.units)) == (MEDIANS, "meter")


def test_dask():
    da = pytest.importorskip("dask.array")
    x = da.from_array(X, 1)
    for where in (KEEP, da.from_array(KEEP, (2, 3))):
        result = nanmedian(x, 1, where=where).compute()
        assert (type(result), result.tolist()) == (np.ndarray, MEDIANS)
    assert_array_equal(nanmedian(fastops.grouped(x, [0] * 4, 1), where=KEEP), [[1.5], [5]])
    with pytest.raises(TypeError, match="where is a Dask array"):
        nanmedian(X, where=x > 0)


def test_xarray_broadcasts_by_name():
    xr = pytest.importorskip("xarray")
    x = xr.DataArray(X, {"y": [10, 20]}, ("y", "t"))
    keep = x.copy(data=KEEP)
    assert nanmedian(x, dim="t", where=keep.T).values.tolist() == MEDIANS
    assert_array_equal(nanmedian(x, "t", where=x.y == 20), [np.nan, 6.5])
    both = nanmedian(xr.Dataset({"a": x, "b": x[1].drop_vars("y")}), "t", where=keep)
    assert (both.a.values.tolist(), both.b.values.tolist()) == (MEDIANS, [8, 5])
    with pytest.raises(ValueError, match="x and where have different labels"):
        nanmedian(x, where=keep[::-1])
    with pytest.raises(ValueError, match="does not fit"):
        nanmedian(x, where=keep.rename(t="u"))


@pytest.mark.parametrize("dtypes", ["f8", {1: "f4"}, "Float64", "double[pyarrow]"])
def test_pandas(dtypes):
    pd = pytest.importorskip("pandas")
    pytest.importorskip("pyarrow")
    frame = pd.DataFrame(X, ["a", "b"]).astype(dtypes)
    keep = pd.DataFrame(KEEP, ["a", "b"])
    assert nanmedian(frame, 1, where=keep).tolist() == MEDIANS
    assert nanmedian(frame, 0, where=keep).tolist() == [1, 9, 3, 5]
    assert nanmedian(frame, 0, where=pd.Series([None, True], ["a", "b"], "boolean")).tolist() == [
        *X[1]
    ]
    assert nanmedian(frame, 1, where=keep.loc["b"]).tolist() == [21, 5]
    assert nanmedian(frame.loc["b"], where=keep.loc["b"]) == 5
    with pytest.raises(ValueError, match="x and where have different labels"):
        nanmedian(frame, where=keep[::-1])
    with pytest.raises(ValueError, match="both the rows and the columns"):
        nanmedian(pd.DataFrame(np.eye(2)), where=pd.Series([True, False]))
