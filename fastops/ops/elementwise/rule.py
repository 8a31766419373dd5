"""The record that all elementwise ops share: shape rule, empty result and back end."""

import math
from functools import lru_cache
from itertools import zip_longest
from typing import Any

import numpy as np

from fastops._core.arguments import check_out
from fastops._core.backend import Backend
from fastops._core.dtypes import BOOL, DType, native
from fastops._core.op import PYTHON_SCALARS, Elementwise, MapPlan, Meta


def _broadcast(name: str, x: tuple[Any, ...], y: tuple[Any, ...] = ()) -> tuple[Any, ...]:
    sizes = []
    for a, b in zip_longest(x[::-1], y[::-1], fillvalue=1):
        if len({a, b} - {1, None}) > 1:
            raise ValueError(f"{name} cannot broadcast x of shape {x} with y of shape {y}")
        sizes.append(b if a == 1 or (a is None and b != 1) else a)
    return tuple(sizes[::-1])


def _result_dtype(op: Elementwise, kinds: tuple[Any, ...]) -> DType:
    """Ask the ufunc, with no data. Each kind is a dtype or a Python scalar."""
    probes = [np.empty(0, kind) if isinstance(kind, np.dtype) else kind for kind in kinds]
    if op.ufunc not in (np.equal, np.not_equal):
        for label, kind in zip("xy", kinds, strict=False):
            if isinstance(kind, np.dtype) and kind.hasobject:  # no rule gives the result's dtype
                raise TypeError(f"{op.name} needs numbers, but {label} has dtype {kind}")
    try:
        with np.errstate(all="ignore"):
            dtype: DType = op.ufunc(*probes).dtype
    except (TypeError, OverflowError) as error:
        given = " and ".join(
            f"{label} of dtype {kind}" if isinstance(kind, np.dtype) else f"{label}={kind!r}"
            for label, kind in zip("xy", kinds, strict=False)
        )
        if isinstance(error, OverflowError):
            raise OverflowError(f"{op.name} cannot take {given}: {error}") from None
        takes = "integers and bool with a common integer dtype"
        if not op.name.startswith("bitwise"):
            takes = f"what numpy.{op.ufunc.__name__} does"
        raise TypeError(f"{op.name} cannot take {given}: it takes {takes}") from None
    return native(dtype)


def _loop_dtypes(op: Elementwise, kinds: tuple[Any, ...]) -> tuple[DType, ...] | None:
    weak = (BOOL if type(k) is bool else k if isinstance(k, np.dtype) else type(k) for k in kinds)
    try:
        dtypes: tuple[DType, ...] = op.ufunc.resolve_dtypes((*weak, None))
        for kind, dtype in zip(kinds, dtypes, strict=False):
            if type(kind) is int:
                with np.errstate(all="ignore"):
                    np.array(kind, dtype)
    except (TypeError, OverflowError):
        return None
    return tuple(map(native, dtypes)) if all(d.kind not in "OSUT" for d in dtypes) else None


@lru_cache(maxsize=1024, typed=True)
def _plan(op: Elementwise, *shapes_and_kinds: Any) -> MapPlan:
    """The shape rule."""
    kinds = shapes_and_kinds[1::2]
    dtype = _result_dtype(op, kinds)
    shape = _broadcast(op.name, *shapes_and_kinds[::2])
    size = None if None in shape else math.prod(shape)
    return MapPlan(Meta(shape, dtype), size, _loop_dtypes(op, kinds))


def _scalar_kind(scalar: Any) -> Any:
    """Only an integer's value can change the outcome, so the others share cache entries."""
    return scalar if type(scalar) is int else type(scalar)(1)


class Ufunc(Elementwise):
    __slots__ = ()

    def plan(self, x: Any, y: Any = None) -> MapPlan:
        if y is None:
            return _plan(self, x.shape, x.dtype)
        if type(y) in PYTHON_SCALARS:
            return _plan(self, x.shape, x.dtype, (), _scalar_kind(y))
        if type(x) in PYTHON_SCALARS:
            return _plan(self, (), _scalar_kind(x), y.shape, y.dtype)
        return _plan(self, x.shape, x.dtype, y.shape, y.dtype)

    def infer(self, *inputs: Any) -> tuple[Meta, ...]:
        return (self.plan(*inputs).result,)

    def map(self, backend: Backend, inputs: tuple[Any, ...], out: Any) -> Any:
        plan = self.plan(*inputs)
        if out is not None:
            check_out(out, plan.result)
        if plan.size:
            return backend.map_items(self, plan, inputs, out)
        shape, dtype = plan.result
        return backend.xp.empty(shape, dtype) if out is None else out

    def compute(self, backend: Backend, *inputs: Any) -> tuple[Any, ...]:
        return (backend.xp.asarray(self.map(backend, inputs, None)),)
