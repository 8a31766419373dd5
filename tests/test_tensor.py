"""Tensors and sparse tensors."""

import inspect
import operator
import pickle

import numpy as np
import pytest

import fastops
from fastops import Tensor, to_tensor
from fastops._core.op import FUNCTIONS
from fastops.sparse import sparse_coo_tensor

ITEMSIZES = {
    "bool": 1, "int8": 1, "uint8": 1, "float16": 2, "int16": 2, "float32": 4, "int32": 4,
    "float64": 8, "int64": 8, "complex64": 8, "complex128": 16,
}  # fmt: skip


@pytest.mark.parametrize(("shape", "size"), [((), 1), ((2, 3), 6), ((4, 0), 0)])
@pytest.mark.parametrize(("dtype", "itemsize"), ITEMSIZES.items())
def test_metadata(shape, size, dtype, itemsize):
    x = to_tensor(np.ones(shape), dtype, stop_gradient=False)
    assert (x.shape, x.ndim, x.dtype, x.place) == (shape, len(shape), dtype, fastops.CPUPlace())
    assert x.itemsize == x.element_size() == itemsize
    assert x.size == x.nelement() == x.numel() == size
    assert x.nbytes == size * itemsize
    assert x.stop_gradient is False


def test_conversions():
    x = to_tensor(np.array([[1, 2]], ">i2"))
    assert x.dtype == np.int16
    assert to_tensor([1.5]).dtype == np.float64
    assert to_tensor(x, "float32").numpy().tolist() == np.from_dlpack(x).tolist() == [[1, 2]]
    assert pickle.loads(pickle.dumps(x)).numpy().tolist() == [[1, 2]]
    assert (float(x.median()), int(to_tensor([7])), bool(to_tensor(0)), len(x)) == (
        1.5,
        7,
        False,
        1,
    )
    assert (
        repr(x)
        == "Tensor([[1, 2]], shape=(1, 2), dtype=int16, place=CPUPlace(), stop_gradient=True)"
    )
    for call, error, message in [
        (x.item, ValueError, "not one element"),
        (lambda: to_tensor(["a"]), TypeError, "not dtype <U1"),
        (lambda: to_tensor([300], "int8"), OverflowError, "300"),
        (lambda: to_tensor(np.ma.masked_all(2)), TypeError, "mask"),
        (lambda: to_tensor(1, place="moon"), ValueError, "place='moon'"),
        (lambda: Tensor([1]), TypeError, "to_tensor"),
        (lambda: fastops.equal(x, np.ma.ones(2)), TypeError, "masked array"),
    ]:
        with pytest.raises(error, match=message):
            call()


@pytest.mark.parametrize("name", [name for name in FUNCTIONS if "indices" not in name])
def test_every_op_is_public_and_a_method(name):
    data = np.array([[1, 2, 5], [4, 4, 3]])
    parameters = inspect.signature(FUNCTIONS[name]).parameters
    rest = [0.3] if "q" in parameters else [data[::-1]] if "y" in parameters else []
    result = getattr(to_tensor(data), name)(*rest)
    assert isinstance(result, Tensor)
    np.testing.assert_array_equal(result, getattr(fastops, name)(data, *rest), strict=True)


@pytest.mark.parametrize("name", ["eq", "ne", "and_", "or_", "xor", "lshift", "rshift"])
def test_operators(name):
    op, a, b = getattr(operator, name), np.array([5, 2], "i1"), np.array([1, 2], "i1")
    for x, y in [(a, b), (a, 2), (2, b), (np.int8(2), b)]:
        for wrap_x, wrap_y in [(True, False), (False, True), (True, True)]:
            if (wrap_x and not np.ndim(x)) or (wrap_y and not np.ndim(y)):
                continue
            result = op(to_tensor(x) if wrap_x else x, to_tensor(y) if wrap_y else y)
            assert isinstance(result, Tensor)
            np.testing.assert_array_equal(result, op(x, y), strict=True)
    assert (~to_tensor(a)).numpy().tolist() == [-6, -3]


def test_gradients_accumulate_until_cleared():
    x = to_tensor([2.0, 4.0], stop_gradient=False)
    y = x.log()
    y.backward()
    y.backward([2, 4])
    assert x.grad.numpy().tolist() == [1.5, 1.25]
    x.clear_grad()
    assert x.grad is None
    with pytest.raises(ValueError, match=r"grad has shape \(3,\)"):
        y.backward([1, 2, 3])
    y.stop_gradient = True
    for constant in (y.log(), x == 2, to_tensor(1.0).log()):
        with pytest.raises(RuntimeError, match="stop_gradient=False"):
            constant.backward()


def test_a_long_chain():
    x = y = to_tensor([3.0], stop_gradient=False)
    for _ in range(20_000):
        y = fastops.assign(y)
    y.backward()
    assert x.grad.item() == 1


def test_nothing_can_corrupt_a_gradient():
    data, seed = np.array([2.0, 4.0]), np.ones(2)
    x = to_tensor(data, stop_gradient=False)
    middle = fastops.assign(x)
    y = middle.log()
    data[:] = x.numpy()[:] = middle.numpy()[:] = 9
    np.array(x)[:] = 9
    with pytest.raises(ValueError, match="read-only"):
        np.asarray(x)[:] = 9
    assert not np.shares_memory(np.from_dlpack(x), np.asarray(x))
    with pytest.raises(ValueError, match="read-only"):
        np.from_dlpack(x, copy=False)[:] = 9
    with pytest.raises(ValueError, match="would lose its gradient"):
        fastops.log(y, out=x)
    assert fastops.log(to_tensor([1.0, 1.0]), out=middle) is middle
    assert middle.numpy().tolist() == [0, 0]
    y.backward(seed)
    seed[:] = 9
    assert x.grad.numpy().tolist() == [0.5, 0.25]


def test_sparse():
    values = to_tensor([[1.0, 2], [3, 4], [5, 6]], stop_gradient=False)
    x = sparse_coo_tensor([[2, 0, 2]], values, [3, 2])
    assert (x.shape, x.dtype, x.nnz()) == ((3, 2), np.float64, 3)
    assert x.indices().numpy().tolist() == [[2, 0, 2]]
    assert x.values() is values
    assert x.to_dense().numpy().tolist() == [[3, 4], [0, 0], [6, 8]]
    x.to_dense().backward(np.arange(6).reshape(3, 2))
    assert values.grad.numpy().tolist() == [[4, 5], [0, 1], [4, 5]]
    assert sparse_coo_tensor([[], []], [], (0, 3)).to_dense().shape == (0, 3)
    with pytest.raises(RuntimeError, match="nbytes is not defined"):
        _ = x.nbytes
    for call in (fastops.median, fastops.log, to_tensor, lambda x: fastops.equal(values, x)):
        with pytest.raises(TypeError, match=r"to_dense\(\)"):
            call(x)


@pytest.mark.parametrize(
    ("indices", "values", "shape", "error", "message"),
    [
        ([[0, 3]], [1, 2], [3], ValueError, "holds 3 for axis 0, which has size 3"),
        ([[0], [-1]], [1], [3, 3], ValueError, "holds -1 for axis 1"),
        ([[0.0]], [1], [3], TypeError, "must hold integers"),
        ([0, 1], [1, 2], [3], ValueError, "indices has shape"),
        ([[0], [0]], [1], [3], ValueError, "indices has shape"),
        ([[0, 1]], [1], [3], ValueError, "values has shape"),
        ([[0]], [1], [-3], ValueError, "negative"),
        (np.array([[2**63]], "u8"), [1], [2**64], ValueError, "past int64"),
        ([[0]], [1], 3, TypeError, "shape=3"),
    ],
)
def test_sparse_arguments(indices, values, shape, error, message):
    with pytest.raises(error, match=message):
        sparse_coo_tensor(indices, values, shape)


def test_one_element_formats_and_converts():
    assert f"{to_tensor([2.5]):.2f}" == "2.50"
    assert f"{to_tensor([1, 2])}".startswith("Tensor([1, 2]")
    assert complex(to_tensor(1 + 2j)) == 1 + 2j
