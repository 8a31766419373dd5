"""Order statistics of an `xarray.Variable`: named dimensions and attributes, but no coordinates."""

from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from fastops._core.arguments import Axis, resolve_axes
from fastops._core.lanes import Keys
from fastops._core.markers import matches_any, refuse_markers, refuse_packed, with_nodata
from fastops._core.op import Reduction
from fastops._dispatch import apply
from fastops._interop.xarray import attributes

Dims = tuple[Hashable, ...]

LABELLED = (xr.DataArray, xr.Dataset, xr.Variable)
QUANTILE = "quantile"


def variables_of(x: Any) -> dict[Any, xr.Variable]:
    if isinstance(x, xr.Dataset):
        return {name: x.variables[name] for name in x.data_vars}
    return {None: x.variable if isinstance(x, xr.DataArray) else x}


def quantile_dims(op: Reduction) -> Dims:
    if op.q.ndim == 1:
        return (QUANTILE,)
    return tuple(f"{QUANTILE}_{axis}" for axis in range(op.q.ndim))


def named_dims(axis: Axis, dims: Dims, by_position: bool) -> Dims:
    """In the order given."""
    if axis is None:
        return dims
    positions = []
    for entry in axis if isinstance(axis, tuple) else (axis,):
        if isinstance(entry, str):
            if entry not in dims:
                raise ValueError(f"axis={entry!r} is not one of x's dimensions {dims}")
            entry = dims.index(entry)
        elif not by_position:
            raise TypeError(f"axis={entry} is ambiguous in a Dataset: name one of {dims}")
        positions.append(entry)
    return tuple(dims[at] for at in positions) if resolve_axes(tuple(positions), len(dims)) else ()


def group_dim(keys: Keys) -> Hashable:
    return keys.names[0] if len(keys.names) == 1 and keys.names[0] is not None else "group"


def _reduce_data(
    op: Reduction, data: Any, more_markers: list[Any], where: Any = None, weights: Any = None
) -> tuple[Any, ...]:
    """An op knows one marker, its `nodata`."""
    if more_markers:
        present = ~matches_any(data, more_markers)
        where = present if where is None else present & where
    return apply(*op.with_operands(data, where, weights))


def as_data(output: Any) -> Any:
    """A pandas array reduces to a scalar. As an object, `NA` or a time zone survives."""
    if output is pd.NaT:
        return np.array("NaT", "M8[s]")
    if isinstance(output, pd.arrays.NumpyExtensionArray | np.generic):
        return np.asarray(output)
    return output if hasattr(output, "ndim") else np.array(output, object)


def weight_data(weights: Any) -> Any:
    refuse_packed(weights.attrs, weights.dtype, "weights")
    refuse_markers(weights.attrs, weights.dtype, "weights")
    return weights.data


def _by_position(operand: Any, name: str, x: xr.Variable) -> Any:
    if not isinstance(operand, xr.Variable):
        return operand
    if any(x.sizes.get(dim) != size for dim, size in operand.sizes.items()):
        raise ValueError(
            f"{name} of sizes {dict(operand.sizes)} does not fit x, of {dict(x.sizes)}"
        )
    return (
        weight_data(operand.set_dims(x.dims))
        if name == "weights"
        else operand.set_dims(x.dims).data
    )


def reduce_variable(
    op: Reduction, x: xr.Variable, dims: Dims, beside: dict[str, Any]
) -> tuple[Any, ...]:
    """`beside` has any other operands: variables, or anything that broadcasts by position."""
    refuse_packed(x.attrs, x.dtype, "x")
    if len(set(x.dims)) < x.ndim:
        raise ValueError(f"x has a dimension twice in {x.dims}: rename one")
    op, more_markers = with_nodata(op, x.attrs, x.dtype)
    op = op.over(tuple(map(x.dims.index, dims)))
    _, axes = op.lanes.outline(x.shape)
    kept = tuple(group_dim(a.grouping.keys) if a.grouping else x.dims[a.source] for a in axes)
    leading = quantile_dims(op)
    for dim in kept:
        if (*leading, *kept).count(dim) > 1:
            raise ValueError(f"x already has a dimension {dim!r}: rename it")
    others = {name: _by_position(operand, name, x) for name, operand in beside.items()}
    outputs = _reduce_data(op, x.data, more_markers, **others)
    variables = []
    for values, kind in zip(map(as_data, outputs), op.measure.outputs, strict=True):
        attrs = attributes.after_reduction(op, kind, x.attrs, values.dtype)
        is_plain = isinstance(values, np.ndarray)
        variables.append(xr.Variable(leading + kept, values, attrs, fastpath=is_plain))
    return tuple(variables)
