"""Elementwise ops on xarray objects. xarray broadcasts them and merges their coordinates."""

import datetime
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from fastops._core.containers import as_operand, find_adapter
from fastops._core.markers import for_elementwise, refuse_packed
from fastops._core.op import PYTHON_SCALARS, Elementwise
from fastops._dispatch import apply
from fastops._interop.labelled import blame, check_fits
from fastops._interop.xarray import attributes
from fastops._interop.xarray.labels import check_aligned, data_array
from fastops._interop.xarray.variables import LABELLED, as_data


def _unlabelled(x: Any, name: str, shape: tuple[int, ...]) -> Any:
    """An operand that is not xarray's."""
    if isinstance(x, pd.Series | pd.DataFrame | pd.Index):
        raise TypeError(
            f"{name} is a pandas {type(x).__name__}, whose labels would be lost. "
            "Convert it with xr.DataArray first."
        )
    kind: type = type(x)
    if kind in PYTHON_SCALARS:
        return x
    if isinstance(x, datetime.timedelta):
        return pd.Timedelta(x).to_numpy()
    if isinstance(x, datetime.date):
        # The pandas adapter knows time zones, so a date that has one stays as it is.
        return x if getattr(x, "tzinfo", None) else pd.Timestamp(x).to_numpy()
    x = x if find_adapter(kind) else as_operand(x, name)
    check_fits(x, name, shape)
    return x


def _map_data(op: Elementwise, inputs: tuple[Any, ...], *arrays: Any) -> Any:
    """`arrays` are the data of the xarray objects among the inputs, ready to broadcast."""
    operands, remaining = [], iter(arrays)
    for x, name in zip(inputs, op.operands, strict=True):
        if isinstance(x, LABELLED):
            refuse_packed(x.attrs, x.dtype, name)
            operands.append(for_elementwise(op, next(remaining), x.attrs, name))
        else:
            operands.append(_unlabelled(x, name, arrays[0].shape))
    zoned = [x for x in operands if isinstance(x, datetime.datetime)]
    if zoned and isinstance(arrays[0].dtype, np.dtype) and arrays[0].dtype != object:
        raise TypeError(f"{zoned[0]!r} has a time zone, but the other argument has none")
    return as_data(apply(op, tuple(operands))[0])


def _joint_coords(x: Any, y: Any) -> xr.Coordinates:
    """xarray would drop a coordinate that differs along a dimension, and say nothing."""
    if x is y:
        return x.coords
    check_aligned(x, y, "x and y")
    ours, theirs = x.coords.variables, y.coords.variables
    are_same = ours.keys() == theirs.keys() and set(x.dims) == set(y.dims)
    for name in (ours.keys() & theirs.keys()) - (set(x.xindexes) & set(y.xindexes)):
        one, other = ours[name], theirs[name]
        if set(one.dims) < set(other.dims) or set(other.dims) < set(one.dims):
            are_same = False  # one is a slice of the other
        elif not one.broadcast_equals(other):
            if one.dims:
                raise ValueError(
                    f"x and y have different labels in {name!r}: drop_vars it from one"
                )
            are_same = False
    return x.coords if are_same else x.coords.merge(y.coords).coords


def _map_variables(op: Elementwise, inputs: tuple[Any, ...]) -> Any:
    inputs = tuple(x.variable if isinstance(x, xr.DataArray) else x for x in inputs)
    arrays = [x for x in inputs if isinstance(x, xr.Variable)]
    units = [str(x.attrs["units"]) for x in arrays if "units" in x.attrs]
    if op.ufunc in (np.equal, np.not_equal) and len(set(units)) > 1:
        raise TypeError(f"x has units {units[0]!r} but y has units {units[1]!r}: convert one")
    for dim, size in arrays[0].sizes.items():
        if (other := arrays[-1].sizes.get(dim, size)) != size:
            raise ValueError(f"dimension {dim!r} has size {size} in x but {other} in y")
    function = partial(_map_data, op, inputs)
    result = xr.apply_ufunc(function, *arrays, dask="allowed", keep_attrs=False)
    result.attrs = attributes.after_map([x.attrs for x in arrays])
    return result


def map_labelled(op: Elementwise, inputs: tuple[Any, ...]) -> Any:
    labelled = [x for x in inputs if isinstance(x, xr.DataArray | xr.Dataset)]
    if not labelled:
        return _map_variables(op, inputs)
    coords = _joint_coords(labelled[0], labelled[-1])
    datasets = [x for x in inputs if isinstance(x, xr.Dataset)]
    if not datasets:
        result, names = _map_variables(op, inputs), {x.name for x in labelled}
        # A scalar coordinate cannot share its name with a dimension that the other operand brings.
        if clashes := [d for d in result.dims if d in coords and not coords.variables[d].ndim]:
            coords = coords.drop_vars(clashes)
        name = names.pop() if len(names) == 1 else None
        return data_array(result, coords, name)
    if unpaired := set(datasets[0].data_vars) ^ set(datasets[-1].data_vars):
        raise ValueError(f"only one of x and y has the variables {sorted(unpaired, key=str)}")
    variables = {}
    for name in datasets[0].data_vars:
        own = tuple(x.variables[name] if isinstance(x, xr.Dataset) else x for x in inputs)
        if name in coords:
            raise ValueError(f"{name!r} would name both a variable and a coordinate: rename it")
        try:
            variables[name] = _map_variables(op, own)
        except (TypeError, ValueError) as error:
            raise blame(f"variable {name!r}", error) from None
    return xr.Dataset(variables, coords, attributes.after_map([x.attrs for x in datasets]))
