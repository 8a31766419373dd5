"""Ops on `xarray.Variable`: named dimensions and attributes, but no coordinates."""

import datetime
from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from fastops._core.arguments import Axis, resolve_axes
from fastops._core.containers import as_operand, find_adapter
from fastops._core.markers import for_elementwise, matches_any, refuse_packed, with_nodata
from fastops._core.op import PYTHON_SCALARS, Elementwise, Reduction
from fastops._cpu.backend import CPU
from fastops._dispatch import apply
from fastops._interop.labelled import check_fits
from fastops._interop.xarray import attributes

Dims = tuple[Hashable, ...]

LABELLED = (xr.DataArray, xr.Dataset, xr.Variable)
QUANTILE = "quantile"


def quantile_dims(op: Reduction) -> Dims:
    if op.q.ndim == 1:
        return (QUANTILE,)
    return tuple(f"{QUANTILE}_{axis}" for axis in range(op.q.ndim))


def reduced_dims(axis: Axis, dims: Dims, by_position: bool) -> Dims:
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
    return tuple(dims[position] for position in resolve_axes(tuple(positions), len(dims)))


def _reduce_data(op: Reduction, data: Any, more_markers: list[Any]) -> tuple[Any, ...]:
    """An op knows one marker, its `nodata`."""
    if more_markers:
        absent = matches_any(data, more_markers)
        if type(data) is np.ndarray:
            values, indices, _ = op.select(CPU, data, np.asarray(absent), False)
            return (values,) if indices is None else (values, indices)
        data = np.where(absent, data.dtype.type(op.statistic.nodata), data)
    return apply(op, (data,))


def _as_data(output: Any) -> Any:
    """A pandas array reduces to a scalar. As an object, `NA` or a time zone survives."""
    if output is pd.NaT:
        return np.array("NaT", "M8[s]")
    if isinstance(output, pd.arrays.NumpyExtensionArray | np.generic):
        return np.asarray(output)
    return output if hasattr(output, "ndim") else np.array(output, object)


def reduce_variable(op: Reduction, x: xr.Variable, dims: Dims) -> tuple[xr.Variable, ...]:
    attrs, statistic = x.attrs, op.statistic
    refuse_packed(attrs, x.dtype, "x")
    if len(set(x.dims)) < x.ndim:
        raise ValueError(f"x has a dimension twice in {x.dims}: rename one")
    kept = x.dims if statistic.keepdim else tuple(dim for dim in x.dims if dim not in dims)
    leading = quantile_dims(op)
    if clash := set(leading).intersection(kept):
        raise ValueError(f"x already has a dimension {clash.pop()!r}: rename it")
    op, more_markers = with_nodata(op, attrs, x.dtype)
    axes = tuple(map(x.dims.index, dims))
    indexed = statistic.indexed and (len(axes) == 1 or not x.ndim)
    op = op.replace(axis=axes[0] if len(axes) == 1 else axes, indexed=indexed)
    values, *indices = map(_as_data, _reduce_data(op, x.data, more_markers))
    attrs = attributes.after_reduction(op, attrs, values.dtype)
    return (
        xr.Variable(leading + kept, values, attrs, fastpath=isinstance(values, np.ndarray)),
        *(xr.Variable(kept, positions) for positions in indices),
    )


def _joint_sizes(variables: list[xr.Variable]) -> dict[Hashable, int]:
    sizes: dict[Hashable, int] = {}
    for variable in variables:
        if len(set(variable.dims)) < variable.ndim:
            raise ValueError(f"an argument has a dimension twice in {variable.dims}: rename one")
        for dim, size in zip(variable.dims, variable.shape, strict=True):
            if sizes.setdefault(dim, size) != size:
                raise ValueError(f"dimension {dim!r} has size {sizes[dim]} in x but {size} in y")
    return sizes


def _positional(x: Any, name: str, sizes: dict[Hashable, int]) -> Any:
    """The data, laid out so that broadcasting by position pairs dimensions of the same name."""
    dims = tuple(sizes)
    if isinstance(x, xr.Variable):
        refuse_packed(x.attrs, x.dtype, name)
        if x.dims == dims[len(dims) - x.ndim :]:
            return x.data
        return x.set_dims(dims).data
    if isinstance(x, pd.Series | pd.DataFrame | pd.Index):
        raise TypeError(
            f"{name} is a pandas {type(x).__name__}, whose labels would be lost. "
            "Convert it with xr.DataArray first."
        )
    kind: type = type(x)
    if kind not in PYTHON_SCALARS:
        if isinstance(x, datetime.timedelta):
            return pd.Timedelta(x).to_numpy()
        if isinstance(x, datetime.date):
            # The pandas adapter knows time zones, so a date that has one stays as it is.
            return x if getattr(x, "tzinfo", None) else pd.Timestamp(x).to_numpy()
        if not find_adapter(kind):
            x = as_operand(x, name)
        check_fits(x, name, tuple(sizes.values()))
    return x


def map_variables(op: Elementwise, inputs: tuple[Any, ...]) -> xr.Variable:
    variables = [x for x in inputs if isinstance(x, xr.Variable)]
    sizes = _joint_sizes(variables)
    units = [str(x.attrs["units"]) for x in variables if "units" in x.attrs]
    if op.ufunc in (np.equal, np.not_equal) and len(set(units)) > 1:
        raise TypeError(f"x has units {units[0]!r} but y has units {units[1]!r}: convert one")
    operands = []
    for x, name in zip(inputs, "xy", strict=False):
        data = _positional(x, name, sizes)
        if isinstance(x, xr.Variable):
            data = for_elementwise(op, data, x.attrs, name)
        operands.append(data)
    zoned = [x for x in operands if isinstance(x, datetime.datetime)]
    if zoned and isinstance(variables[0].dtype, np.dtype) and variables[0].dtype != object:
        raise TypeError(f"{zoned[0]!r} has a time zone, but the other argument has none")
    (values,) = apply(op, tuple(operands))
    attrs = attributes.after_map([x.attrs for x in variables])
    return xr.Variable(tuple(sizes), _as_data(values), attrs)
