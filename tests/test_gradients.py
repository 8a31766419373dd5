"""Gradients against finite differences, hand-worked cases and torch."""

import awkward
import numpy as np
import oracle
import pytest

import fastops

NAN = np.nan


def gradient(function, data, seed=None):
    x = fastops.to_tensor(data, stop_gradient=False)
    y = function(x)
    getattr(y, "values", y).backward(seed)
    assert x.grad.shape == x.shape
    return x.grad.numpy()


def random_op(rng, ndim):
    options = {"axis": awkward.axis(rng, ndim), "keepdim": bool(rng.integers(2))}
    name = awkward.pick(rng, ["nanmedian", "median", "nanquantile", "quantile", "nanmad"])
    if name.endswith("median"):
        options["mode"] = awkward.pick(rng, ["avg", "min"])
    elif name == "nanmad":
        options["scale"] = awkward.pick(rng, [1.0, "normal"])
    else:
        options |= {"q": awkward.quantiles(rng), "method": awkward.pick(rng, oracle.METHODS)}
    if rng.random() < 0.3:
        options["nodata"] = -9999

    def op(x):
        result = getattr(fastops, name)(x, **options)
        return getattr(result, "values", result)

    return op, options


@pytest.mark.kernel
def test_order_statistics_by_finite_differences(rng, threads):
    for _ in range(60):
        shape = awkward.shape(rng, 3, (1, 2, 3, 4, 7), 60)
        op, options = random_op(rng, len(shape))
        data = np.array(rng.standard_normal(shape))
        data[rng.random(shape) < 0.1] = NAN
        if "nodata" in options:
            data[rng.random(shape) < 0.2] = options["nodata"]
        data = awkward.lay_out(rng, data, awkward.pick(rng, ["c", "fortran", "permuted"]))
        seed = rng.standard_normal(op(data).shape)
        want = np.zeros(shape)
        for index in np.ndindex(shape):
            step = np.zeros(shape)
            step[index] = 1e-7 * (data[index] != -9999)
            want[index] = np.nansum(seed * (op(data + step) - op(data - step))) / 2e-7
        np.testing.assert_allclose(gradient(op, data, seed), want, atol=1e-6, err_msg=str(options))


@pytest.mark.parametrize(
    ("op", "data", "want"),
    [
        (fastops.median, [1, 1, 3, 3], [0.25] * 4),
        (fastops.median, [0.0, -0.0, 5], [0.5, 0.5, 0]),
        (fastops.median, [1, NAN, 3], [0, 0, 0]),
        (fastops.nanmedian, [1, NAN, 3], [0.5, 0, 0.5]),
        (fastops.nanmedian, [NAN, NAN], [0, 0]),
        (fastops.nanmedian, [np.inf, np.inf, 1], [0.5, 0.5, 0]),
        (lambda x: x.median(mode="min"), [2, 2, 2, 9], [1 / 3] * 3 + [0]),
        (lambda x: x.median(0, mode="min"), [9, 2, 2, 2], [0, 1, 0, 0]),
        (lambda x: x.median(0, mode="min"), [9, NAN], [0, 0]),
        (lambda x: x.nanmedian(0, mode="min"), [NAN, NAN], [0, 0]),
        (lambda x: x.quantile([0.25, 0.25, 1]), [5, 1, 1, 7], [0, 1, 1, 1]),
        (lambda x: x.quantile(0.25), [4, 8], [0.75, 0.25]),
        (fastops.nanmad, [1, 3, 8], [-1, 1, 0]),
        (fastops.nanmad, [np.inf, np.inf, 8], [0, 0, 0]),
        (lambda x: x.log().nanmedian(), [1, 2, 4], [0, 0.5, 0]),
        (fastops.assign, [1, 2], [1, 1]),
    ],
)
@pytest.mark.parametrize("dtype", awkward.FLOATS, ids=str)
def test_ties_and_missing_values(op, data, want, dtype):
    got = gradient(op, np.array(data, dtype))
    assert got.dtype == dtype
    np.testing.assert_array_equal(got.astype(float), np.array(want).astype(dtype).astype(float))


@pytest.mark.kernel
def test_weights_add_up_on_long_tied_lanes(rng, threads):
    data = rng.integers(0, 50, (3, 20_000)).astype(np.float32)
    got = gradient(lambda x: x.quantile(rng.random(200), axis=1), data)
    np.testing.assert_allclose(got.sum(axis=1, dtype=float), 200, rtol=1e-6)
    assert len(np.unique(got[0][data[0] == 25])) == 1


@pytest.mark.parametrize("shape", [(0,), (0, 3), (2, 0, 3)])
def test_empty_inputs_get_empty_gradients(rng, shape):
    for op in [fastops.log] + [random_op(rng, len(shape))[0] for _ in range(20)]:
        assert gradient(op, np.empty(shape, np.float32)).dtype == np.float32


def test_integers_get_the_dtype_of_the_result():
    np.testing.assert_array_equal(gradient(fastops.median, [4, 2]), [0.5, 0.5], strict=True)


@pytest.mark.parametrize("dtype", ["f4", "f8", "c16"])
def test_log_agrees_with_torch(rng, dtype):
    torch = pytest.importorskip("torch")
    data, seed = (rng.random((2, 6)) + 0.5).view(complex if dtype == "c16" else float).astype(dtype)
    x = torch.tensor(data, requires_grad=True)
    x.log().backward(torch.tensor(seed))
    np.testing.assert_allclose(gradient(fastops.log, data, seed), x.grad.numpy(), rtol=1e-6)


def test_quantiles_agree_with_torch_where_there_are_no_ties(rng):
    torch = pytest.importorskip("torch")
    data, q = rng.standard_normal((4, 50)), rng.random(5)
    data[rng.random(data.shape) < 0.2] = NAN
    x = torch.tensor(data, requires_grad=True)
    x.nanquantile(torch.tensor(q), 1).sum().backward()
    np.testing.assert_allclose(gradient(lambda x: x.nanquantile(q, 1), data), x.grad.numpy())


@pytest.mark.kernel
@pytest.mark.parametrize("axis", [None, 0, 2, (0, 2)])
@pytest.mark.parametrize("values", [3, 100_000])
def test_long_lanes_with_and_without_ties(rng, threads, axis, values):
    data = rng.integers(values, size=(70, 3, 333)).astype(awkward.pick(rng, ["f4", "f8"]))
    want = np.zeros(data.shape)
    for method in ("lower", "higher"):
        ties = data == np.quantile(data, 0.5, axis, method=method, keepdims=True)
        want += ties / ties.sum(axis, keepdims=True) / 2
    np.testing.assert_allclose(gradient(lambda x: x.median(axis), data), want, rtol=1e-6)
