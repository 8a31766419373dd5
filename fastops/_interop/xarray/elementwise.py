"""Elementwise ops on xarray objects. `apply_ufunc` broadcasts them and merges their coordinates."""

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
from fastops._interop.xarray.labels import check_aligned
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


def _check_labels(x: Any, y: Any) -> None:
    """xarray would drop a coordinate that differs along a dimension, and say nothing."""
    check_aligned(x, y, "x and y")
    ours, theirs = x.coords.variables, y.coords.variables
    for name in ours.keys() & theirs.keys():
        one, other = ours[name], theirs[name]
        is_slice = set(one.dims) < set(other.dims) or set(other.dims) < set(one.dims)
        if one.dims and not is_slice and not one.broadcast_equals(other):
            raise ValueError(f"x and y have different labels in {name!r}: drop_vars it from one")


def _map_arrays(op: Elementwise, inputs: tuple[Any, ...]) -> Any:
    arrays = [x for x in inputs if isinstance(x, LABELLED)]
    units = [str(x.attrs["units"]) for x in arrays if "units" in x.attrs]
    if op.ufunc in (np.equal, np.not_equal) and len(set(units)) > 1:
        raise TypeError(f"x has units {units[0]!r} but y has units {units[1]!r}: convert one")
    for dim, size in arrays[0].sizes.items():
        if (other := arrays[-1].sizes.get(dim, size)) != size:
            raise ValueError(f"dimension {dim!r} has size {size} in x but {other} in y")
    function = partial(_map_data, op, inputs)
    result = xr.apply_ufunc(
        function, *arrays, join="override", dask="allowed", keep_attrs="override"
    )
    result.attrs = attributes.after_map([x.attrs for x in arrays])
    if isinstance(result, xr.DataArray):
        result = result.copy(deep=False)  # its coordinates share their attributes with the inputs'
        names = {x.name for x in arrays if isinstance(x, xr.DataArray)}
        result.name = names.pop() if len(names) == 1 else None
    return result


def map_labelled(op: Elementwise, inputs: tuple[Any, ...]) -> Any:
    labelled = [x for x in inputs if isinstance(x, xr.DataArray | xr.Dataset)]
    if len(labelled) == 2:
        _check_labels(*labelled)
    datasets = [x for x in inputs if isinstance(x, xr.Dataset)]
    if not datasets:
        return _map_arrays(op, inputs)
    if unpaired := set(datasets[0].data_vars) ^ set(datasets[-1].data_vars):
        raise ValueError(f"only one of x and y has the variables {sorted(unpaired, key=str)}")
    result = labelled[0].coords.merge(labelled[-1].coords)
    for name in datasets[0].data_vars:
        own = [x.variables[name] if isinstance(x, xr.Dataset) else x for x in inputs]
        if name in result.coords:
            raise ValueError(f"{name!r} would name both a variable and a coordinate: rename it")
        try:
            result[name] = _map_arrays(
                op, tuple(x.variable if isinstance(x, xr.DataArray) else x for x in own)
            )
        except (TypeError, ValueError) as error:
            raise blame(f"variable {name!r}", error) from None
    result.attrs = attributes.after_map([x.attrs for x in datasets])
    return result
