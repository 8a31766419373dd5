"""numpy.ma arrays: the kernels read the mask beside the data."""

from typing import Any

import numpy as np

from fastops._core.containers import Adapter, as_operand, refuse_attached
from fastops._core.op import Elementwise, Reduction
from fastops._cpu.backend import CPU


def _split(x: Any, name: str) -> tuple[Any, Any]:
    """The data, and the mask or None."""
    if not isinstance(x, np.ma.MaskedArray):
        return as_operand(x, name), None
    refuse_attached(x, name, ("unit", "units"))
    refuse_attached(x.data, f"the data of {name}", ("unit", "units"))
    return np.asarray(x.data), None if x.mask is np.ma.nomask else x.mask


class MaskedAdapter(Adapter):
    kind = "masked array"

    def reduce(self, op: Reduction, x: Any) -> tuple[Any, ...]:
        values, indices, is_empty = op.select(CPU, *_split(x, "x"), True)
        masked: Any = np.ma.MaskedArray(values, np.broadcast_to(is_empty, values.shape).copy())
        if values.dtype == x.dtype:
            masked._fill_value = x._fill_value  # the setter refuses the default of narrow dtypes
        return (masked,) if indices is None else (masked, indices)

    def map(self, op: Elementwise, inputs: tuple[Any, ...]) -> Any:
        data, masks = zip(*map(_split, inputs, "xy"), strict=True)
        if op.ufunc is np.log and masks[0] is not None:  # hidden values must raise no warning
            data = (np.where(masks[0], data[0].dtype.type(1), data[0]),)
        (values,) = op.compute(CPU, *data)
        hidden = np.zeros(values.shape, bool)
        for mask in masks:
            if mask is not None:
                hidden |= mask
        return np.ma.MaskedArray(values, hidden)


ADAPTER = MaskedAdapter()
