"""Runs one config, forward and backward, and judges it."""

from decimal import Decimal
from typing import Any, NamedTuple

import numpy as np
from numpy import ndarray
from numpy.random import Generator

from fastops._core.op import FUNCTIONS
from fastops.apitest import inputs
from fastops.apitest.compare import difference
from fastops.apitest.config import Config, TensorSpec, signature_of
from fastops.apitest.outcome import Outcome, Verdict, describe
from fastops.apitest.reference import REFERENCES
from fastops.apitest.reference.call import Call, Expected, Refused
from fastops.places import Place, backend_at
from fastops.tensor import Tensor, to_tensor

_REFUSALS = (TypeError, ValueError, OverflowError)


class Checks(NamedTuple):
    accuracy: bool
    memory_limit: float  # in GB


class _Failed(Exception):
    def __init__(self, outcome: Outcome, cause: str) -> None:
        self.verdict = Verdict(outcome, cause)


def run_case(config: Config, checks: Checks, place: Place) -> Verdict:
    if checks.accuracy and config.op not in REFERENCES:
        return Verdict(Outcome.SKIP, f"{config.op} has no reference: use --paddle_only")
    try:
        with np.errstate(all="ignore"):  # the data holds NaN and zeros on purpose
            return _judge(config, checks, place)
    except _Failed as failed:
        return failed.verdict
    except Exception as error:
        return Verdict(Outcome.ERROR, describe(error))


def _judge(config: Config, checks: Checks, place: Place) -> Verdict:
    if (needed := memory_needed(config, checks)) > checks.memory_limit * 1e9:
        gigabytes = Decimal(needed).scaleb(-9)  # it may be beyond any float
        cause = f"needs {gigabytes:.5g} GB, and --required_memory is {checks.memory_limit:g}"
        return Verdict(Outcome.SKIP, cause)
    rng = inputs.generator(config)
    has_data = any(spec.nbytes for _, spec in config.leaves(TensorSpec))
    for draw in inputs.Draw if has_data else [inputs.Draw.PLAIN]:
        verdict = _run(inputs.with_data(config, draw, rng), checks, place, rng)
        if verdict.outcome is not Outcome.PASS:
            break
    return verdict


def memory_needed(config: Config, checks: Checks) -> int:
    """A bound on the bytes, from the shapes alone. It stops counting once past the limit."""
    copies = 3 if checks.accuracy else 2  # the tensor, its copy in NumPy, and what that should be
    needed = copies * sum(spec.nbytes for _, spec in config.leaves(TensorSpec))
    if needed > checks.memory_limit * 1e9:
        return int(needed)
    call = _consult(inputs.with_stand_ins(config))
    if isinstance(call, Call):
        needed += copies * call.result_bytes + call.op_scratch + checks.accuracy * call.scratch
        if call.gradient:
            needed += copies * (config.arguments["x"].nbytes + call.result_bytes)
    return int(needed)


def _consult(config: Config) -> Call | Refused | None:
    if config.op not in REFERENCES:
        return None
    try:
        return REFERENCES[config.op](*config.args, **config.kwargs)
    except Refused as refusal:
        return refusal.with_traceback(None)  # whose frames would keep the inputs alive


def _run(data: Config, checks: Checks, place: Place, rng: Generator) -> Verdict:
    reference = _consult(data)
    given = data.replace_leaves(
        ndarray, lambda name, array: to_tensor(array, place=place, stop_gradient=name != "x")
    )
    try:
        returned = _call(given, place)
    except _REFUSALS as error:
        if not isinstance(reference, Refused):
            raise
        if checks.accuracy:
            _check_untouched(data, given, written=None)
        return Verdict(Outcome.REFUSED, f"refused by both: {error}")

    results = returned if isinstance(returned, tuple) else (returned,)
    if checks.accuracy:
        if not isinstance(reference, Call):
            raise _Failed(Outcome.ACCURACY_ERROR, f"only the reference refuses it: {reference}")
        _check_results(results, reference.compute(), place)
        _check_containers(results, given, place)
    else:
        for result in results:
            _download(result, place)  # a GPU reports its faults only when asked for data

    first, x, upstream = results[0], given.arguments.get("x"), None
    if isinstance(first, Tensor) and not first.stop_gradient:
        upstream = inputs.upstream_gradient(first.shape, first.dtype, rng)
        first.backward(to_tensor(upstream, place=place))
    gradient = x.grad.numpy() if isinstance(x, Tensor) and x.grad is not None else None
    if checks.accuracy:
        if isinstance(reference, Call) and reference.gradient:
            if upstream is None or gradient is None:
                raise _Failed(Outcome.ACCURACY_ERROR, "no gradient reaches x")
            _check("the gradient", gradient, reference.gradient(upstream))
        _check_untouched(data, given, written="out")
    return Verdict(Outcome.PASS)


def _call(config: Config, place: Place) -> Any:
    if config.is_method:
        return getattr(config.args[0], config.op)(*config.args[1:], **config.kwargs)
    function = FUNCTIONS[config.op]
    device = {"device": place} if "device" in signature_of(function).parameters else {}
    return function(*config.args, **config.kwargs, **device)


def _download(result: Any, place: Place) -> ndarray:
    if isinstance(result, Tensor):
        return result.numpy()
    if isinstance(result, (ndarray, np.generic)):
        return np.asarray(result)
    return np.asarray(backend_at(place).download(result))


def _check(label: str, actual: ndarray, expected: Expected) -> None:
    if found := difference(actual, expected):
        raise _Failed(Outcome.ACCURACY_ERROR, f"{label} {found}")


def _check_results(results: tuple[Any, ...], expected: list[Expected], place: Place) -> None:
    if len(results) != len(expected):
        cause = f"{len(results)} results, but the reference has {len(expected)}"
        raise _Failed(Outcome.ACCURACY_ERROR, cause)
    for index, (result, wanted) in enumerate(zip(results, expected, strict=True)):
        _check(f"result {index}" if index else "the result", _download(result, place), wanted)


def _check_containers(results: tuple[Any, ...], given: Config, place: Place) -> None:
    tensors = given.leaves(Tensor)
    if any(name in ("x", "y") for name, _ in tensors) and not all(
        isinstance(result, Tensor) and result.place == place for result in results
    ):
        raise _Failed(Outcome.ACCURACY_ERROR, f"the result is not a Tensor on {place}")
    outs = [tensor for name, tensor in tensors if name == "out"]
    if any(out is not result for out, result in zip(outs, results, strict=False)):
        raise _Failed(Outcome.ACCURACY_ERROR, "out is not what was returned")


def _check_untouched(data: Config, given: Config, written: str | None) -> None:
    for (name, array), (_, tensor) in zip(data.leaves(ndarray), given.leaves(Tensor), strict=True):
        if name != written:
            _check(f"{name} was written to, and", tensor.numpy(), Expected(array))
