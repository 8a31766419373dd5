"""torch tensors on the CPU."""

import tracemalloc

import awkward
import numpy as np
import oracle
import pytest

import fastops
from fastops._cpu.backend import CpuBackend

torch = pytest.importorskip("torch")


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float32", "float64", "int16", "bool"])
def test_tensors_give_tensors(rng, dtype):
    data = np.array(awkward.array(rng, (7, 30), dtype, "random", "c"))
    x = torch.from_numpy(data.astype(float)).to(getattr(torch, dtype)).T
    values, indices = fastops.nanmedian(x, 0, mode="min")
    assert (values.dtype, indices.dtype) == (x.dtype, torch.int64)
    values = values.double().numpy().astype(dtype)
    oracle.check_quantiles(values, data.T, axis=0, method="lower", indices=indices.numpy())
    assert fastops.nanquantile(x, torch.tensor([0.1, 0.9])).shape == (2,)
    assert fastops.nanmad(x[:0]).isnan()
    assert torch.equal(fastops.not_equal(x, x[0]), x != x[0])
    assert torch.equal(fastops.logical_or(np.zeros(7), x), x != 0)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_the_data_is_not_copied(monkeypatch, dtype):
    addresses, select = [], CpuBackend.select

    def spy(self, plan, x, *rest):
        addresses.append(x.ctypes.data)
        return select(self, plan, x, *rest)

    monkeypatch.setattr(CpuBackend, "select", spy)
    x = torch.ones(4, 6, dtype=dtype, requires_grad=True)[1:, ::2].T
    fastops.median(x)
    assert addresses == [x.data_ptr()]


def test_more_than_torch_quantile_takes():
    x = torch.arange(2**24 + 1, dtype=torch.int32)
    assert fastops.quantile(x, 0.25).item() == 2**22


@pytest.mark.parametrize(
    "function",
    [
        fastops.nanmedian,
        lambda x: fastops.median(x, 1, mode="min").values,
        lambda x: fastops.quantile(x.T, [0.9, 0.2], 1, keepdim=True),
        lambda x: fastops.nanmad(x, 1, scale="normal"),
        lambda x: fastops.log(x * 2).sum(),
        lambda x: fastops.log((x + 1j).conj()),
    ],
)
@pytest.mark.filterwarnings("ignore:.*torch.jit.script")  # forward mode imports it
def test_gradcheck(rng, function):
    x = torch.tensor(rng.random((3, 6)) + 1, requires_grad=True)
    assert torch.autograd.gradcheck(function, x, check_forward_ad=True)
    assert torch.autograd.gradgradcheck(function, x, check_fwd_over_rev=True)


def test_half_precision_gradients_and_modified_inputs():
    x = torch.tensor([1, 1, 3, 3, np.nan], dtype=torch.bfloat16, requires_grad=True)
    fastops.nanmedian(x).backward()
    assert x.grad.tolist() == [0.25] * 4 + [0]
    y = x * 1
    result = fastops.nanmedian(y)
    y += 1
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        result.backward()
    with torch.no_grad():
        assert not fastops.nanmedian(x).requires_grad


def test_out_and_refusals():
    x, out = torch.tensor([[1.0, 3.0]]), torch.zeros(1)
    assert fastops.median(x, 1, out=out) is out
    assert out.item() == 2
    for call, error, message in [
        (lambda: fastops.median(x, 1, out=out.double()), TypeError, "out has dtype"),
        (lambda: fastops.median(x, 1, out=np.zeros(1, "f4")), TypeError, "a torch tensor"),
        (lambda: fastops.median(x.to_sparse()), TypeError, "to_dense"),
        (lambda: fastops.median(x.to(torch.float8_e5m2)), TypeError, "float8_e5m2"),
        (lambda: fastops.median([x, x]), TypeError, "Stack the items"),
    ]:
        with pytest.raises(error, match=message):
            call()


def test_every_thread_has_the_callers_floating_point_mode():
    x = np.full((3, 500_000), 1e-40, "f4")
    fastops.set_num_threads(3)
    fastops.median(x, 0)
    torch.set_flush_denormal(True)
    try:
        results = [fastops.median(x, 0).view("i4") for _ in range(5)]
    finally:
        torch.set_flush_denormal(False)
    assert len(np.unique(results)) == 1


def test_long_long_results_do_not_linger():
    fastops.median(np.ones(3, "Q"), mode="min")
    assert fastops.median(torch.ones(3, dtype=torch.uint64), mode="min").item() == 1


def test_inputs_and_results_can_be_resized():
    x = torch.rand(4, 5, 6).requires_grad_()
    y, q, out = torch.rand(4, 5, 6), torch.tensor([0.2, 0.4]), torch.empty(4, 5, 6)
    results = [
        *fastops.nanmedian(y, 0, mode="min"),
        fastops.nanquantile(y.transpose(0, 2), q, 1),
        fastops.nanmedian(y[:0], 0),
        fastops.equal(y.mT, 2),
        fastops.log(y, out=out),
        *(torch.autograd.grad(op(x).sum(), x)[0] for op in (fastops.median, fastops.nanmad)),
    ]
    fastops.to_tensor(y), fastops.numpy.median(y)
    for tensor in (y, q, *results):
        first = tensor.flatten()[:1].clone()
        torch.testing.assert_close(tensor.resize_(1000)[:1], first, equal_nan=True)


def test_results_follow_the_memory_order_of_the_input():
    x = torch.rand(2, 3, 4, 5).to(memory_format=torch.channels_last)
    assert fastops.log(x).stride() == x.stride()
    assert torch.equal(fastops.median(x, 0), torch.as_tensor(np.median(x.numpy(), 0)))


def test_a_result_may_change_in_place_before_backward():
    x = torch.tensor([1.0, 2.0, 4.0], requires_grad=True)
    fastops.median(x).mul_(3).backward()
    assert x.grad.tolist() == [0, 3, 0]


def test_elementwise_out_needs_no_temporary_and_tells_autograd():
    x, out = torch.full((1_000_000,), 1.0), torch.ones(1_000_000)
    product = (torch.ones(1, requires_grad=True) * out).sum()
    fastops.log(x)
    tracemalloc.start()
    assert fastops.log(x, out=out) is out
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < out.nbytes // 10
    assert not out.any()
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        product.backward()
