"""numpy.ma arrays: the kernels read the mask beside the data."""

from typing import Any

import numpy as np
from numpy.ma import MaskedArray

from fastops._core.containers import Adapter, as_operand, as_weights, as_where, refuse_attached
from fastops._core.dtypes import DType, native
from fastops._core.op import Elementwise, Reduction
from fastops._core.views import Labels
from fastops._cpu.backend import CPU


def _split(x: Any, name: str) -> tuple[Any, Any]:
    """The data, and the mask or None."""
    if not isinstance(x, MaskedArray):
        return as_operand(x, name), None
    if x.baseclass is not np.ndarray:
        refuse_attached(x.data, f"the data of {name}", ("unit", "units"))
    refuse_attached(x, name, ("unit", "units"))
    mask = np.ma.getmask(x)
    return np.asarray(x), None if mask is np.ma.nomask else mask


def _with_mask(values: np.ndarray, mask: np.ndarray, fill_value: Any = None) -> Any:
    """For a new mask of the right shape. The constructor takes twice as long."""
    masked: Any = values.view(MaskedArray)
    masked._mask = mask
    if fill_value is not None:  # the setter would refuse a narrow dtype's default
        masked._fill_value = np.array(fill_value)
    return masked


def _chosen_fill_value(x: Any, dtype: DType) -> Any:
    """That of an input, if the result's dtype can take it. Reading `fill_value` would set it."""
    fill = getattr(x, "_fill_value", None)
    if fill is None or dtype == native(x.dtype):
        return fill
    if dtype.kind in "mMb" or not np.can_cast(x.dtype, dtype):
        return None
    return None if fill == np.ma.default_fill_value(x.dtype) else fill.astype(dtype)


class MaskedAdapter(Adapter):
    kind = "masked array"

    def reduce(
        self, op: Reduction, x: Any, where: Any = None, weights: Any = None
    ) -> tuple[Any, ...]:
        (values, *others), is_empty = op.select(
            CPU, *_split(x, "x"), True, as_where(where), as_weights(weights)
        )
        if is_empty.shape != values.shape:
            is_empty = np.full(values.shape, is_empty)
        fill_value = _chosen_fill_value(x, values.dtype)
        for at, kind in enumerate(op.measure.outputs[1:]):
            if kind.may_miss:
                others[at] = _with_mask(others[at], is_empty.copy(), fill_value)
        return _with_mask(values, is_empty, fill_value), *others

    def map(self, op: Elementwise, inputs: tuple[Any, ...]) -> Any:
        data, masks = zip(*map(_split, inputs, op.operands), strict=True)
        if op.ufunc is np.log and masks[0] is not None:  # hidden values must raise no warning
            values = data[0].astype(op.infer(*data)[0].dtype)
            np.copyto(values, 1, where=masks[0])
            op.map(CPU, (values,), values)
        else:
            (values,) = op.compute(CPU, *data)
        hidden = np.zeros(values.shape, bool)
        for mask in masks:
            if mask is not None:
                hidden |= mask
        if op.ufunc is np.log:  # NumPy masks what lies outside its domain
            with np.errstate(invalid="ignore"):
                hidden |= data[0] <= 0
        first = next(x for x in inputs if isinstance(x, MaskedArray))
        return _with_mask(values, hidden, _chosen_fill_value(first, values.dtype))

    def as_where(self, where: Any) -> Any:
        return np.asarray(where.filled(False))

    def as_weights(self, weights: Any) -> Any:
        return np.asarray(weights.filled(0))

    def as_labels(self, by: Any) -> Labels:
        return Labels(*_split(by, "by"))

    def keeps_kind_in_numpy(self, x: Any) -> bool:
        return type(x) is MaskedArray and x.baseclass is np.ndarray

    def check_out(self, out: Any, output: Any) -> None:
        super().check_out(out, output)
        if out.hardmask:
            raise ValueError("out has a hard mask, which would hide the result: call soften_mask()")


ADAPTER = MaskedAdapter()
