"""A case through each interface of fastops, and the rivals that are given the same container."""

from functools import lru_cache, partial
from typing import Any

import numpy as np

import fastops
from benchmarks.accelerated import SWITCH
from benchmarks.peers import PEERS
from benchmarks.timing import Call
from benchmarks.workloads import Case

INTERFACES = (
    "numpy", "fastops.numpy", "accelerate", "Tensor", "static", "xarray", "pandas", "torch", "dask"
)  # fmt: skip


def _contain(case: Case, x: np.ndarray) -> Any:
    match case.interface:
        case "Tensor":
            return fastops.to_tensor(x)
        case "xarray":
            import xarray

            return xarray.DataArray(x)
        case "pandas":
            import pandas

            return (pandas.Series if x.ndim == 1 else pandas.DataFrame)(x, copy=False)
        case "torch":
            import torch

            return torch.from_numpy(x)
        case "dask":
            import dask.array

            return dask.array.from_array(x, {0: -(-len(x) // 4)}, name=False).persist()
    return x


def _options(case: Case) -> dict[str, Any]:
    options: dict[str, Any] = {"axis": case.axis}
    if case.q:
        options["q"] = np.array(case.q)
    if case.mode != "avg":
        options["mode"] = case.mode
    if case.marker == "nodata":
        options["nodata"] = case.nodata
    return options


@lru_cache(maxsize=1)
def _record(case: Case, dtype: np.dtype[Any]) -> tuple[Any, list[Any]]:
    """One program serves all the feeds of a case."""
    program = fastops.static.Program()
    with fastops.static.program_guard(program):
        value = getattr(fastops, case.op)(
            fastops.static.data("x", case.shape, dtype), **_options(case)
        )
    return program, list(value) if isinstance(value, tuple) else [value]


def own_call(case: Case, x: np.ndarray) -> Call:
    if case.interface == "static":
        executor = fastops.static.Executor()
        program, fetches = _record(case, x.dtype)
        if fetches[1:]:
            return lambda: tuple(executor.run(program, {"x": x}, fetches))
        return lambda: executor.run(program, {"x": x}, fetches)[0]
    function = getattr(fastops.numpy if case.interface == "fastops.numpy" else fastops, case.op)
    data, options = _contain(case, x), _options(case)
    if case.interface == "accelerate":
        return SWITCH.around(partial(getattr(np, case.op), data, **options), True)
    if case.marker == "where":
        data, options["where"] = np.ma.getdata(x), ~np.ma.getmaskarray(x)
    if case.interface == "dask":
        import dask

        return lambda: dask.compute(function(data, **options))[0]
    if len(options) == 1:
        axis = case.axis
        return lambda: function(data, axis=axis)
    return lambda: function(data, **options)


def _xarray_rival(case: Case, data: Any) -> Call:
    dims = None if case.axis is None else [data.dims[a] for a in np.atleast_1d(case.axis)]
    options = {"dim": dims, "skipna": case.op.startswith("nan")}
    if case.op == "nanmad":
        return lambda: abs(data - data.median(**options)).median(**options)
    return (lambda: data.quantile(case.q, **options)) if case.q else lambda: data.median(**options)


def _pandas_rival(case: Case, data: Any) -> Call:
    axis = {} if data.ndim == 1 else {"axis": case.axis}
    if case.op == "nanmad":
        across = 0 if data.ndim == 1 else 1 - axis["axis"]
        return lambda: data.sub(data.median(**axis), axis=across).abs().median(**axis)
    if case.q:
        return lambda: data.quantile(list(case.q or ()), **axis)
    return lambda: data.median(skipna=case.op.startswith("nan"), **axis)


def _dask_rival(case: Case, data: Any) -> Call:
    import dask.array

    axis = tuple(range(data.ndim)) if case.axis is None else case.axis
    if case.op == "nanmad":
        median = dask.array.nanmedian
        return lambda: median(abs(data - median(data, axis, keepdims=True)), axis).compute()
    q = (np.array(case.q),) if case.q else ()
    return lambda: getattr(dask.array, case.op)(data, *q, axis=axis).compute()


_CONTAINER_RIVALS = {"xarray": _xarray_rival, "pandas": _pandas_rival, "dask": _dask_rival}


def rival_names(case: Case) -> list[str]:
    if case.interface in (*_CONTAINER_RIVALS, "torch"):
        return [case.interface]
    return list(PEERS)


def rival_call(name: str, case: Case, x: np.ndarray) -> Call | None:
    if name in _CONTAINER_RIVALS:
        return _CONTAINER_RIVALS[name](case, _contain(case, x))
    call = PEERS[name](case, x)
    return SWITCH.around(call, False) if call and case.interface == "accelerate" else call
