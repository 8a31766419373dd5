"""torch's tracers, transforms and compiler see the ops, and get what eager calls give."""

import io
import subprocess
import sys

import numpy as np
import pytest

import fastops

torch = pytest.importorskip("torch")
pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning")

DIFFERENTIABLE = {
    "centred": lambda x: x - fastops.nanmedian(x),
    "at an index": lambda x: fastops.median(x, -1, mode="min").values,
    "lower": lambda x: fastops.median(x, (0,), True, mode="min"),
    "quantiles": lambda x: fastops.nanquantile(x, [[0.9], [0.2]], 0, keepdims=True, method="hazen"),
    "mad": lambda x: fastops.nanmad(x, axis=-1, scale="normal", nodata=-1),
    "log": lambda x: fastops.log(x),
}
CALLS = DIFFERENTIABLE | {
    "indices": lambda x: fastops.median(x, 0, mode="min").indices,
    "equal": lambda x: fastops.equal(x.round(), x.round().amax(0)),
    "number first": lambda x: fastops.not_equal(2 + 0j, x.round()),
    "shift": lambda x: fastops.bitwise_right_shift(-(x * 99).short(), 3, is_arithmetic=False),
    "out": lambda x: fastops.log(x, out=torch.zeros_like(x)),
}


def draw(rng, *shape):
    return torch.tensor(rng.random(shape) * 2 + 1)


class Module(torch.nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, x):
        return self.function(x)


def make_fx(function, x, mode):
    from torch.fx.experimental.proxy_tensor import make_fx

    return make_fx(function, tracing_mode=mode)(x)


def jit_trace(function, x):
    torch.jit.save(torch.jit.trace(Module(function), x), file := io.BytesIO())
    return torch.jit.load(io.BytesIO(file.getvalue()))


def export(function, x, strict):
    sizes = {"x": dict.fromkeys((0, 1), torch.export.Dim.DYNAMIC)}
    return torch.export.export(Module(function), (x,), dynamic_shapes=sizes, strict=strict).module()


def compile_whole(function, x):
    torch.compiler.reset()
    compiled = torch.compile(function, fullgraph=True, backend="aot_eager")
    compiled(x)
    return compiled


TRACERS = {
    "make_fx": lambda f, x: make_fx(f, x, "real"),
    "symbolic": lambda f, x: make_fx(f, x, "symbolic"),
    "jit": jit_trace,
    "export": lambda f, x: export(f, x, False),
    "strict export": lambda f, x: export(f, x, True),
    "compile": compile_whole,
    "functionalize": lambda f, x: torch.func.functionalize(f),
}


@pytest.mark.parametrize("tracer", TRACERS)
@pytest.mark.parametrize("name", CALLS)
def test_a_trace_follows_new_values_and_shapes(rng, tracer, name):
    traced = TRACERS[tracer](CALLS[name], draw(rng, 3, 4))
    for x in [draw(rng, 3, 4)] + [draw(rng, 5, 7)] * (tracer != "make_fx"):
        x.requires_grad_(name in DIFFERENTIABLE)
        got, want = traced(x), CALLS[name](x)
        torch.testing.assert_close(got, want, rtol=0, atol=0)
        if name in DIFFERENTIABLE:
            torch.testing.assert_close(
                *(torch.autograd.grad((y * y).sum(), x) for y in (got, want))
            )


@pytest.mark.parametrize("name", CALLS)
@pytest.mark.parametrize(("shape", "axis"), [((5, 3, 4), 0), ((3, 4, 5), 2), ((6,), 0)])
def test_vmap(rng, name, shape, axis):
    x = draw(rng, *shape)
    want = torch.stack([CALLS[name](entry) for entry in x.unbind(axis)])
    torch.testing.assert_close(torch.vmap(CALLS[name], axis)(x), want, rtol=0, atol=0)


def test_vmap_of_one_operand(rng):
    x, y = draw(rng, 4, 3).round(), draw(rng, 2, 3).round()
    assert torch.equal(torch.vmap(fastops.equal, (0, None))(x, y), x[:, None] == y)
    assert torch.equal(torch.vmap(lambda x: fastops.equal(y.numpy(), x))(x), x[:, None] == y)


@pytest.mark.parametrize("name", DIFFERENTIABLE)
@pytest.mark.parametrize("shape", [(3, 4), ()])
def test_functional_derivatives(rng, name, shape):
    function, x = DIFFERENTIABLE[name], draw(rng, *shape)

    def loss(x):
        return (function(x) ** 3).sum()

    jacobian = torch.autograd.functional.jacobian(function, x)
    for transform in (torch.func.jacrev, torch.func.jacfwd):
        torch.testing.assert_close(transform(function)(x), jacobian)
    torch.testing.assert_close(
        torch.func.hessian(loss)(x), torch.autograd.functional.hessian(loss, x)
    )
    batch = draw(rng, 2, *shape)
    want = torch.stack([torch.autograd.functional.jacobian(loss, entry) for entry in batch])
    torch.testing.assert_close(torch.vmap(torch.func.grad(loss))(batch), want)


@pytest.mark.parametrize("tracked", [False, True])
def test_a_constant_inside_a_transform(tracked):
    constant = torch.tensor([1.0, 2.0, 7.0], requires_grad=tracked)
    assert torch.func.grad(lambda x: x * fastops.median(constant))(torch.tensor(5.0)) == 2


@pytest.mark.parametrize("name", CALLS)
def test_opcheck(rng, name):
    from torch.utils._python_dispatch import TorchDispatchMode

    class Recorder(TorchDispatchMode):
        def __torch_dispatch__(self, operator, types, arguments=(), keywords=None):
            if operator.namespace == "fastops":
                seen.append((operator, arguments))
            return operator(*arguments, **keywords or {})

    seen, x = [], draw(rng, 3, 4).T.requires_grad_(name in DIFFERENTIABLE)
    with torch.device("cpu"), Recorder():
        CALLS[name](x)
    if name in DIFFERENTIABLE and name != "log":
        ((operator, (inputs, options)),) = seen
        outputs = operator([x.detach()], options)
        backward = getattr(torch.ops.fastops, f"{operator.__name__.split('.')[0]}_backward").default
        saved = outputs if len(outputs) > 1 else []
        seen.append((backward, ([torch.ones_like(outputs[0]), x, *saved], options)))
    assert seen
    for operator, (inputs, options) in seen:
        inputs = [
            t.detach().requires_grad_(name in DIFFERENTIABLE and t.is_floating_point())
            for t in inputs
        ]
        assert set(torch.library.opcheck(operator, (inputs, options)).values()) == {"SUCCESS"}


def test_numbers_that_change_between_compiled_calls():
    torch.compiler.reset()
    x = torch.tensor([[1.0, 2.0], [3.0, 5.0]])

    def function(x, q, axis):
        return fastops.quantile(x, q, axis), fastops.equal(x, axis + 1)

    compiled = torch.compile(function, fullgraph=True, backend="aot_eager")
    for arguments in [(0.5, 0), (0.25, 1), (1.0, -1), (0.1, 1)]:
        torch.testing.assert_close(compiled(x, *arguments), function(x, *arguments))


@pytest.mark.parametrize("tracer", ["make_fx", "jit"])
def test_a_traced_q_is_refused_and_not_frozen(tracer):
    with pytest.raises(TypeError, match="q is a tensor whose values cannot be read"):
        TRACERS[tracer](lambda q: fastops.quantile(torch.arange(5.0), q), torch.tensor([0.5]))


def test_tensors_without_values_get_shapes():
    result = fastops.nanquantile(torch.empty(3, 0, 4, dtype=torch.int8, device="meta"), [0, 1], 1)
    assert (result.shape, result.dtype, result.is_meta) == ((2, 3, 4), torch.float64, True)


def test_a_subclass_keeps_its_type():
    class Tagged(torch.Tensor):
        pass

    result = fastops.quantile(
        torch.arange(5.0).as_subclass(Tagged), torch.ones(1).as_subclass(Tagged)
    )
    assert (type(result), result.tolist()) == (Tagged, [4])


def test_a_new_process_compiles_first_or_loads_a_saved_graph(tmp_path):
    x = torch.tensor([1.0, np.nan, 3.0])
    path = tmp_path / "centred.pt2"
    torch.export.save(torch.export.export(Module(DIFFERENTIABLE["centred"]), (x,)), path)
    for code in [
        f"import fastops.torch; f = torch.export.load({str(path)!r}).module()",
        "f = torch.compile(lambda x: x - fastops.nanmedian(x), fullgraph=True, backend='eager')",
    ]:
        code = f"import fastops, torch; {code}; print(f(torch.tensor([101.0, 102, 103])).tolist())"
        output = subprocess.check_output([sys.executable, "-W", "ignore", "-c", code], text=True)
        assert output.strip() == "[-1.0, 0.0, 1.0]"
