"""numpy.ma arrays: the kernels read the mask beside the data."""

from typing import Any

import numpy as np

from fastops._core.containers import Adapter, refuse_attached
from fastops._core.op import Reduction


class MaskedAdapter(Adapter):
    def reduce(self, op: Reduction, x: Any) -> tuple[Any, ...]:
        refuse_attached(x, "x", ("unit", "units"))
        refuse_attached(x.data, "the data of x", ("unit", "units"))
        mask = None if x.mask is np.ma.nomask else x.mask
        values, indices, is_empty = op.select(np.asarray(x.data), mask, True)
        masked = np.ma.MaskedArray(values, np.broadcast_to(is_empty, values.shape).copy())
        if values.dtype == x.dtype:
            masked._fill_value = x._fill_value  # the setter refuses the default of narrow dtypes
        return (masked,) if indices is None else (masked, indices)


ADAPTER = MaskedAdapter()
