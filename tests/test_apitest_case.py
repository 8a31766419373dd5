import ast
import inspect
import tracemalloc
from pathlib import Path

import numpy as np
import oracle
import pytest

import fastops
from fastops._core.op import FUNCTIONS
from fastops._cpu.backend import CPU
from fastops.apitest import inputs, reference, sources
from fastops.apitest.case import Checks, memory_needed, run_case
from fastops.apitest.compare import difference
from fastops.apitest.config import DTYPES, parse
from fastops.apitest.outcome import Outcome
from fastops.apitest.reference import REFERENCES
from fastops.apitest.reference.call import Expected
from fastops.ops.elementwise import Log
from fastops.places import HOST

X = 'Tensor([9, 20],"float32")'
ORDERED = [name for name in DTYPES if "complex" not in name]


def run(text, accuracy=True, memory=1):
    return run_case(parse(f"fastops.{text}"), Checks(accuracy, memory), HOST)


def replace_op(monkeypatch, name, wrong):
    """`wrong` also gets the real function."""
    real = FUNCTIONS[name]

    def replacement(*args, **kwargs):
        return wrong(real, *args, **kwargs)

    replacement.__signature__ = inspect.signature(real)
    monkeypatch.setitem(FUNCTIONS, name, replacement)


def test_every_op_has_a_reference_with_its_signature_and_a_sample():
    not_in_paddle = ("device", "weights", "where", "dim")

    def parameters(function):
        found = inspect.signature(function).parameters.values()
        return [(p.name, p.kind, p.default) for p in found if p.name not in not_in_paddle]

    assert {parse(line.text).op for line in sources.lines_of_file(sources.SAMPLE)} == set(FUNCTIONS)
    for name, function in FUNCTIONS.items():
        assert parameters(REFERENCES[name]) == parameters(function)


def test_the_reference_imports_nothing_else_from_fastops():
    for path in Path(reference.__file__).parent.glob("*.py"):
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, (ast.Import, ast.ImportFrom)) and "fastops" in ast.unparse(node):
                assert node.module.startswith("fastops.apitest.reference")


@pytest.mark.parametrize("method", oracle.METHODS)
def test_the_reference_agrees_with_the_exact_oracle(method, rng):
    q = [0, 0.25, 1 / 3, 0.5, 0.9, 1]
    for dtype in ORDERED:
        config = parse(f'fastops.median(Tensor([3, {rng.integers(1, 12)}],"{dtype}"))')
        for draw, name in zip(inputs.Draw, ("quantile", "nanquantile"), strict=True):
            with np.errstate(all="ignore"):
                (x,) = inputs.with_data(config, draw, rng).args
                values = REFERENCES[name](x, q, 1, method=method).compute()[0].values
                if oracle.is_float(values.dtype):  # the runner takes any NaN, and checks +0 apart
                    values[values != values], values[values == 0] = np.nan, 0
            oracle.check_quantiles(values, x, q, 1, method, name == "nanquantile")


def test_the_reference_agrees_with_numpy_on_triangles():
    for name in ("tril_indices", "triu_indices"):
        for row, col, offset in np.ndindex(5, 5, 13):
            call = REFERENCES[name](row, col, offset - 6)
            expected = np.array(getattr(np, name)(row, offset - 6, col))
            np.testing.assert_array_equal(call.compute()[0].values, expected, strict=True)
            assert call.result_bytes == expected.nbytes


def test_random_calls_pass(rng):
    def pick(*options):
        return options[rng.integers(len(options))]

    def tensor():
        return (
            f'Tensor({[pick(0, 1, 2, 5, 5, 8) for _ in range(pick(0, 1, 2, 3))]},"{pick(*DTYPES)}")'
        )

    outcomes = []
    for name in [name for name in FUNCTIONS for _ in range(30)]:
        values = {
            "x": tensor(),
            "y": pick(tensor(), tensor(), 3, -2, 2.5, True),
            "q": pick(0.5, 1, [0.1, 0.75], 'Tensor([2, 2],"float32")', 1.5),
            "axis": pick(None, 0, -1, 1, [1, 0], (), [0, 0]),
            "keepdim": pick(True, False),
            "mode": pick('"avg"', '"min"'),
            "method": repr(pick(*oracle.METHODS)),
            "nodata": pick(None, None, 1, "math.nan", -9999),
            "scale": pick(1.0, '"normal"', 3, 0),
            "is_arithmetic": pick(True, False),
            "out": pick(*[None] * 9, tensor()),
            "row": pick(0, 1, 6, -1),
            "col": pick(None, 0, 4, 9),
            "offset": pick(0, -2, 3, 10**30, -(10**30)),
            "dtype": pick('"int32"', '"int64"', '"int8"'),
        }
        parameters = inspect.signature(FUNCTIONS[name]).parameters
        text = f"{name}({', '.join(f'{k}={v}' for k, v in values.items() if k in parameters)})"
        verdict = run(text)
        assert verdict.outcome in (Outcome.PASS, Outcome.REFUSED), verdict.line(text)
        outcomes.append(verdict.outcome)
    assert outcomes.count(Outcome.PASS) > len(outcomes) / 3


def test_inputs_are_seeded_and_awkward():
    def draw(text):
        config = parse(text)
        return inputs.with_data(config, inputs.Draw.AWKWARD, inputs.generator(config)).args

    x, q = draw('paddle.quantile(Tensor([900],"float32"), Tensor([50],"float64"), nodata=-77, )')
    again, _ = draw("fastops.quantile(Tensor([900],'float32'),Tensor([50],'float64'),nodata=-77)")
    assert x.tobytes() == again.tobytes()
    assert np.isnan(x).any()
    assert np.isin([0, -1, np.inf, -np.inf, -77], x).all()
    assert 0 <= q.min() < q.max() <= 1


def changed(tensor, change):
    return fastops.to_tensor(change(tensor.numpy()))


def with_last_index(real, x, *args, **kwargs):
    values, _ = real(x, *args, **kwargs)
    _, from_end = real(x.numpy()[:, ::-1], *args, **kwargs)
    return values, fastops.to_tensor(x.shape[1] - 1 - from_end)


def scribbling(real, x):
    result = real(x)
    x._data[0, 0] = 12345
    return result


@pytest.mark.parametrize(
    ("text", "wrong", "cause"),
    [
        (f"median({X})", lambda real, x: fastops.nanmedian(x), "reference has nan"),
        (f"median({X})", lambda real, x: real(x, mode="min"), "differs in 1 of 1"),
        (f"nanmedian({X})", lambda real, x: fastops.median(x), "it is nan"),
        (f"median({X})", lambda real, x: real(x, keepdim=True), "shape (1, 1)"),
        (f"median({X})", lambda real, x: changed(real(x), np.float64), "dtype float64"),
        (f"median({X})", lambda real, x: changed(real(x), lambda v: np.nextafter(v, 9)), "differs"),
        (f"median({X})", lambda real, x: changed(real(x), np.copy), "no gradient"),
        (f"median({X})", lambda real, x: real(x.numpy()), "not a Tensor"),
        (f"median({X})", lambda real, x: (real(x), real(x)), "2 results"),
        (f'nanmedian({X}, 1, mode="min")', with_last_index, "result 1 differs"),
        (f"logical_not({X})", scribbling, "x was written to"),
        (f'logical_not({X}, Tensor([9, 20],"bool"))', lambda real, x, out: real(x), "out is not"),
        (f"equal({X}, 7.5)", lambda real, x, y: real(x, 7.25), "differs"),
        (
            'bitwise_right_shift(Tensor([40],"int8"), Tensor([40],"int8"), False)',
            lambda real, x, y, is_arithmetic: real(x, y),
            "differs",
        ),
        (f'equal({X}, Tensor([0],"int8"))', lambda real, x, y: real(x, x), "only the reference"),
        ("tril_indices(4, 5)", lambda real, *size, device: real(*size)[::-1], "differs"),
    ],
)
def test_a_wrong_op_is_an_accuracy_error(text, wrong, cause, monkeypatch):
    assert run(text).outcome in (Outcome.PASS, Outcome.REFUSED)
    replace_op(monkeypatch, text.partition("(")[0], wrong)
    verdict = run(text)
    assert verdict.outcome is Outcome.ACCURACY_ERROR
    assert cause in verdict.cause
    assert run(text, accuracy=False).outcome is Outcome.PASS


def test_a_gradient_that_ignores_the_upstream_one_is_found(monkeypatch):
    monkeypatch.setattr(Log, "gradient", lambda self, backend, grad, given, outputs: 1 / given[0])
    assert run(f"log({X})").cause.startswith("the gradient differs")


@pytest.mark.parametrize("accuracy", [True, False])
def test_exceptions(accuracy, monkeypatch):
    def fail(*args):
        raise ValueError("broken")

    assert run(f"median({X}, 2)", accuracy).outcome is Outcome.REFUSED
    monkeypatch.setattr(type(CPU), "share_gradient", fail)
    assert run(f"median({X})", accuracy) == (Outcome.ERROR, "ValueError: broken")
    replace_op(monkeypatch, "log", fail)
    assert run(f"log({X})", accuracy) == (Outcome.ERROR, "ValueError: broken")
    replace_op(monkeypatch, "median", lambda real, x, axis: x.shape[axis])
    assert run(f"median({X}, 2)", accuracy).outcome is Outcome.ERROR  # IndexError is no refusal


def test_a_new_op_runs_without_a_reference(monkeypatch):
    monkeypatch.setitem(FUNCTIONS, "log_twice", lambda x: x.log().log())
    assert run(f"log_twice({X})", accuracy=False).outcome is Outcome.PASS
    assert run(f"log_twice({X})").outcome is Outcome.SKIP


def test_comparison_reaches_the_last_block_and_the_sign_of_zero():
    wanted = np.zeros((3, inputs.BLOCK))
    actual = wanted.copy()
    actual[2, -1] = -0.0
    assert difference(actual, Expected(wanted)) is None
    assert f"at [2, {inputs.BLOCK - 1}]" in difference(
        actual, Expected(wanted, positive_zeros=True)
    )


def peak_bytes(function):
    tracemalloc.start()
    try:
        return function(), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    "text",
    [
        'log(Tensor([3000000000],"float32"))',
        f'log(Tensor({[10**70] * 8},"float32"))',
        'equal(Tensor([10000000, 1],"int8"), Tensor([10000000],"int8"))',
        'median(Tensor([0, 3000000000],"float32"), 0)',
        'quantile(Tensor([1000000, 1],"float32"), Tensor([1000000],"float32"), 1)',
        "triu_indices(1000000000000, None)",
    ],
    ids=lambda text: text[:30],
)
@pytest.mark.parametrize("accuracy", [True, False])
def test_large_cases_are_skipped_without_allocating(text, accuracy):
    verdict, peak = peak_bytes(lambda: run(text, accuracy))
    assert verdict.outcome is Outcome.SKIP
    assert peak < 1e6


@pytest.mark.parametrize(
    "text",
    [
        'log(Tensor([40000],"complex128"))',
        'bitwise_right_shift(Tensor([90000],"int8"), Tensor([90000],"int64"), False)',
        'nanmedian(Tensor([100, 500],"float16"), 0)',
        'median(Tensor([1, 30000],"float64"), 0, mode="min")',
        'nanquantile(Tensor([2, 5000],"float64"), list[0.1,0.3,0.5,0.9,], 0)',
        'nanmad(Tensor([2, 15000],"float64"), 0)',
        'nanmad(Tensor([50000],"int8"))',
        "triu_indices(300, 300)",
        "tril_indices(50000, 1)",
    ],
)
@pytest.mark.parametrize("accuracy", [True, False])
def test_the_memory_estimate_is_a_bound(text, accuracy, monkeypatch):
    for module in ("inputs", "compare"):
        monkeypatch.setattr(f"fastops.apitest.{module}.BLOCK", 2048)
    verdict, peak = peak_bytes(lambda: run(text, accuracy))
    assert verdict.outcome is Outcome.PASS
    assert peak < memory_needed(parse(f"fastops.{text}"), Checks(accuracy, 1)) + 3e5
