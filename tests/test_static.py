"""Static programs agree with eager calls."""

import inspect
import pickle
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from threading import Barrier

import awkward
import numpy as np
import oracle
import pytest

import fastops
from fastops import static
from fastops._core.op import FUNCTIONS

run = static.Executor(fastops.CPUPlace()).run


def random_arguments(rng, function):
    parameters = inspect.signature(function).parameters
    if "row" in parameters:
        return {}, dict(zip(parameters, rng.integers([0, 0, -3], 4).tolist(), strict=False))
    shape = awkward.shape(rng, 3, (0, 1, 1, 2, 3))
    arrays = {"x": awkward.array(rng, shape)}
    if "y" in parameters:
        other = tuple(awkward.pick(rng, [size, size, 1, 2]) for size in shape[rng.integers(2) :])
        arrays["y"] = awkward.array(rng, other, awkward.pick(rng, [arrays["x"].dtype.name, None]))
    choices = {
        "axis": awkward.axis(rng, len(shape)),
        "keepdim": bool(rng.integers(2)),
        "mode": awkward.pick(rng, ["avg", "min"]),
        "method": awkward.pick(rng, oracle.METHODS),
        "q": awkward.quantiles(rng),
        "is_arithmetic": bool(rng.integers(2)),
    }
    return arrays, {name: value for name, value in choices.items() if name in parameters}


def as_tuple(result):
    return result if isinstance(result, tuple) else (result,)


@pytest.mark.parametrize("name", FUNCTIONS)
@np.errstate(all="ignore")
def test_inferred_shapes_and_dtypes_are_the_eager_ones(rng, name):
    function, agreed = FUNCTIONS[name], 0
    for _ in range(100):
        arrays, options = random_arguments(rng, function)
        program, unknown = static.Program(), awkward.pick(rng, [0, 0.5])

        def record(arrays=arrays, options=options, program=program, unknown=unknown):
            with static.program_guard(program, static.Program()):
                inputs = {
                    key: static.data(
                        key, [None if rng.random() < unknown else n for n in x.shape], x.dtype
                    )
                    for key, x in arrays.items()
                }
                return as_tuple(function(**inputs, **options))

        try:
            eager = as_tuple(function(**arrays, **options))
        except (TypeError, ValueError) as error:
            known_early = isinstance(error, TypeError) or not unknown
            with pytest.raises(type(error)):
                record() if known_early else run(program, arrays, record())
            continue
        values = record()
        for value, got, want in zip(values, run(program, arrays, values), eager, strict=True):
            assert value.dtype == got.dtype == want.dtype
            assert all(n in (None, size) for n, size in zip(value.shape, want.shape, strict=True))
            assert unknown or value.shape == want.shape
            assert (got.shape, got.tobytes()) == (want.shape, want.tobytes())
        agreed += 1
    assert agreed > 20


def test_unknown_sizes_stay_unknown_only_where_they_must():
    with static.program_guard(static.Program()):
        x = static.data("x", [None, -1, None, None, 10**15])
        y = static.data("y", [None, 1, 0, 3, 1])
        assert (x == y).shape == (None, None, 0, 3, 10**15)
        assert x.quantile([0.1, 0.9], axis=(0, 1), keepdim=True).shape == (
            2,
            1,
            1,
            None,
            None,
            10**15,
        )


def test_metadata_constants_and_printing():
    program, data = static.Program(), np.array([1, 2], "i2")
    with static.program_guard(program):
        x = static.data("x", [None, 2], "int16")
        constant = fastops.assign(data)
        same = fastops.equal(x, constant, name="same")
        fetches = [same, x.nelement(), x.nbytes, constant, fastops.to_tensor(3) << 1, 1 & x]
        assert x.itemsize == 2
        assert fastops.median([1, 3]) == 2
        data[:] = 0
        results = run(program, {"x": np.array([[1, 5]], ">i2")}, fetches)
    assert [result.tolist() for result in results] == [[[True, False]], 2, 4, [1, 2], 6, [[1, 1]]]
    assert str(program).splitlines()[:3] == [
        "x: int16[?, 2] = data()",
        "constant_1: int16[2] = constant()",
        "same: bool[?, 2] = equal(x, constant_1)",
    ]
    assert len(str(program).splitlines()) == 8
    assert run(program, {"x": np.empty((0, 2), "i2")}, "same")[0].shape == (0, 2)


def test_fetches_share_no_memory():
    program, feed = static.Program(), {"x": np.ones(2)}
    with static.program_guard(program):
        x = static.data("x", [2], "float64")
        y = x.log()
        fetches = [x, y, y, fastops.assign(y), fastops.assign([1.0, 1.0])]
    for result in run(program, feed, fetches):
        result += 5
        assert result[0] in (5, 6)
    assert [result[0] for result in run(program, feed, fetches)] == [1, 0, 0, 0, 1]


def test_programs_can_be_pickled():
    program = static.Program()
    with static.program_guard(program):
        static.data("x", [None]).nanmedian(name="middle")
    assert run(pickle.loads(pickle.dumps(program)), {"x": np.ones(3, "f4")}, "middle") == [1]


def test_only_needed_ops_run():
    program = static.Program()
    with static.program_guard(program):
        static.data("unused", [1]).log()
        fastops.tril_indices(10**8, 10**8)
        small = fastops.triu_indices(1, 2)
    assert run(program, fetch_list=[small])[0].tolist() == [[0, 0], [0, 1]]
    assert run(program) == []


def test_sparse_tensors():
    program = static.Program()
    with static.program_guard(program):
        indices = static.data("indices", [1, None], "int32")
        x = fastops.sparse.sparse_coo_tensor(indices, [1, 2], [3])
        with pytest.raises(RuntimeError, match="nbytes is not defined"):
            _ = x.nbytes
        dense = x.to_dense()
    assert run(program, {"indices": np.array([[2, 2]], "i4")}, dense)[0].tolist() == [0, 0, 3]
    with pytest.raises(ValueError, match="holds -1 for axis 0"):
        run(program, {"indices": np.array([[2, -1]], "i4")}, dense)


def test_mistakes():
    program, other = static.Program(), static.Program()
    with static.program_guard(other):
        foreign = static.data("x", [2])
    with static.program_guard(program):
        x = static.data("x", [None, 2])
        y = x.log()
        for call, error, message in [
            (lambda: x == foreign, ValueError, "another program"),
            (foreign.log, ValueError, "another program"),
            (lambda: static.data("x", [1]), ValueError, "name='x' is taken"),
            (lambda: static.data("z", [-2]), ValueError, "negative"),
            (lambda: x.median(axis=2), np.exceptions.AxisError, "axis 2"),
            (lambda: x.log(out=y), TypeError, "out="),
            (lambda: x.quantile(y), TypeError, "no elements until"),
            (lambda: bool(x), TypeError, "no elements until"),
        ]:
            with pytest.raises(error, match=message):
                call()
    good = {"x": np.ones((1, 2), "f4")}
    for feed, fetch, error, message in [
        ({}, y, ValueError, r"lacks x: float32\[\?, 2\]"),
        ({"x": np.ones((1, 3), "f4")}, y, ValueError, r"shape \(1, 3\) for x"),
        ({"x": np.ones(2, "f4")}, y, ValueError, r"shape \(2,\) for x"),
        ({"x": np.ones((1, 2))}, y, TypeError, "dtype float64 for x"),
        (good | {"z": 1}, y, ValueError, "no input named 'z'"),
        (good | {y.name: 1}, y, ValueError, "no input named 'log_1'"),
        (good, foreign, ValueError, "another program"),
        (good, "z", ValueError, "no value named 'z'"),
    ]:
        with pytest.raises(error, match=message):
            run(program, feed, fetch)
    with pytest.raises(RuntimeError, match="program_guard"):
        static.data("x", [1])


def test_a_thread_that_inherits_the_context_of_a_guard_records_nothing():
    """As every new thread does in free-threaded Python."""
    with static.program_guard(static.Program()), ThreadPoolExecutor(1) as pool:
        result = pool.submit(copy_context().run, fastops.tril_indices, 3, 3).result()
    assert isinstance(result, np.ndarray)


def test_guards_are_per_thread():
    together = Barrier(3)

    def build(size):
        program = static.Program()
        with static.program_guard(program):
            together.wait()
            value = fastops.tril_indices(size, size)
            together.wait()
        return str(program), value.shape

    with ThreadPoolExecutor(2) as pool:
        results = pool.map(build, (1, 2))
        together.wait()
        assert isinstance(fastops.tril_indices(3, 3), np.ndarray)
        together.wait()
    assert [(text.count("="), shape) for text, shape in results] == [(1, (2, 1)), (1, (2, 3))]
