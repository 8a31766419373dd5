"""Translations for the methods of xarray's objects, and of their groups and windows.

xarray itself treats `_FillValue` and the other markers in attributes as data, and so do these.
"""

from functools import cache
from importlib.util import find_spec
from typing import Any

import numpy as np
import xarray as xr
from numpy import ndarray

from fastops._accelerate.for_arrays import first_lane_decides_dtype, reduce_as_numpy, with_values
from fastops._core.methods import METHODS
from fastops._core.op import Reduction
from fastops._cpu.backend import CPU
from fastops._dispatch import apply
from fastops._interop.xarray.labels import data_array
from fastops._interop.xarray.variables import QUANTILE, variables_of
from fastops._interop.xarray.views import GroupByView, windows_of
from fastops._numpy_conventions import NotCoveredError, name_of, prepare_call, run_call
from fastops.ops import order
from fastops.ops.order.arguments import median_op, quantile_op

_DTYPES = frozenset(map(np.dtype, "bBhHiIlLqQfd"))


@cache
def _is_installed(library: str) -> bool:
    return find_spec(library) is not None


def _uses(library: str) -> bool:
    """xarray's dtypes and labels differ with the helper that it calls."""
    return _is_installed(library) and xr.get_options()[f"use_{library}"]


def _data(variable: Any, is_reduced: bool = True) -> ndarray:
    """Dask calls NumPy on each chunk, and so gains without us."""
    if variable.dtype not in _DTYPES:
        raise NotCoveredError(name_of(variable.dtype))
    if type(data := variable.data) is not ndarray:
        raise NotCoveredError(f"data of type {type(data).__module__}.{type(data).__name__}")
    return with_values(data) if is_reduced else data


def _variables(x: Any) -> dict[Any, xr.Variable]:
    if type(x) not in (xr.DataArray, xr.Dataset, xr.Variable):
        raise NotCoveredError(f"an object of type {type(x).__name__}")
    return variables_of(x)


def _keeps_attrs(keep_attrs: Any) -> bool:
    return bool(xr.get_options()["keep_attrs"] if keep_attrs is None else keep_attrs)


def _prefix(skipna: Any) -> str:
    return "nan" if skipna or skipna is None else ""


def _goes_to(helper: str, values: Any, skipna: Any) -> bool:
    """numbagg gives float64, and so does bottleneck for a single value."""
    return bool(skipna or (skipna is None and values.dtype.kind == "f")) and _uses(helper)


def _median_op(skipna: Any, widened: bool) -> Reduction:
    op = median_op(f"{_prefix(skipna)}median", None, None, False, None, None, "avg")
    return op.replace(widened=True) if widened else op


def median(self: Any, dim: Any, skipna: Any, keep_attrs: Any = None) -> Any:
    for variable in _variables(self).values():
        _data(variable, is_reduced=bool(variable.ndim))
    function = getattr(order, f"{_prefix(skipna)}median")

    def reduce(data: ndarray, axis: Any = None) -> Any:
        if axis == ():
            return data
        result = function(data, axis)
        if result.dtype == np.float32 and (
            _goes_to("numbagg", data, skipna)
            or (not result.ndim and _goes_to("bottleneck", data, skipna))
        ):
            return result.astype(np.float64)
        return result

    return self.reduce(reduce, dim=dim, keep_attrs=keep_attrs)


def quantile(self: Any, q: Any, dim: Any, method: Any, keep_attrs: Any, skipna: Any) -> Any:
    data, q = _data(self), np.asarray(q, np.float64)
    dims = self.dims if dim is None else [dim] if isinstance(dim, str) else list(dim)
    kept = [own for own in self.dims if own not in dims]
    if q.ndim > 1 or not dims or QUANTILE in kept:
        raise NotCoveredError("unusual dimensions")
    name, options = f"{_prefix(skipna)}quantile", {"q": q.reshape(-1), "method": method}
    axes = self.get_axis_num(dims)
    if method == "linear" and _goes_to("numbagg", data, skipna):
        values, _ = run_call(prepare_call(name, data, axes, None, False, options), data, None)
    else:
        values, _ = reduce_as_numpy(name, data, axes, None, False, options)
    attrs = self.attrs if keep_attrs or _keeps_attrs(None) else None
    if q.ndim:
        return xr.Variable((QUANTILE, *kept), values, attrs, fastpath=True)
    return xr.Variable(kept, values[0, ...], attrs, fastpath=True)


def _over_groups(source: Any, op: Reduction, dim: Any, keeps: bool) -> Any:
    (grouper, *others), x = source.groupers, GroupByView.values_of(source)
    along = grouper.group.dims
    if others or len(along) > 1:
        raise NotCoveredError("several keys, or labels of several dimensions")
    if dim is not None and (tuple(dim) if isinstance(dim, list | tuple) else (dim,)) != along:
        raise NotCoveredError("another dim than that of the groups")
    for name, variable in _variables(x).items():
        _data(variable)
        if along[0] not in variable.dims or name == grouper.name:
            raise NotCoveredError("a variable that the groups do not divide")
    if not keeps and any(one.attrs for one in x.coords.variables.values()) and _uses("flox"):
        raise NotCoveredError("keep_attrs=False, with coordinates that have attributes")
    view = GroupByView(source)
    view.x = x.copy(deep=False)
    for variable in variables_of(view.x).values():
        variable.attrs = {}
    (result,) = apply(op, (view,))
    for name, variable in variables_of(result).items():
        variable.attrs = variables_of(x)[name].attrs if keeps else {}
    result.attrs = x.attrs if keeps else {}
    return result


def groups_median(self: Any, dim: Any, skipna: Any, keep_attrs: Any) -> Any:
    widened = False
    if not _uses("flox") and _prefix(skipna):  # then xarray reduces each group by itself
        variables = _variables(GroupByView.values_of(self)).values()
        ndims = {one.ndim == 1 for one in variables if one.dtype == np.float32}
        if len(ndims) > 1:
            raise NotCoveredError("float32 variables of one dimension beside others")
        widened = _uses("numbagg") or (ndims == {True} and _uses("bottleneck"))
    return _over_groups(self, _median_op(skipna, widened), dim, _keeps_attrs(keep_attrs))


def groups_quantile(self: Any, q: Any, dim: Any, method: Any, keep_attrs: Any, skipna: Any) -> Any:
    q = np.asarray(q, np.float64)
    if q.ndim > 1 or not q.size:
        raise NotCoveredError(f"q of shape {q.shape}")
    op = quantile_op(f"{_prefix(skipna)}quantile", None, None, False, None, None, method, q)
    op = op if METHODS[method].picks else op.replace(widened=True)
    x, keeps = GroupByView.values_of(self), _keeps_attrs(keep_attrs)
    if method == "linear" and _uses("flox"):
        result = _over_groups(self, op, dim, keeps)
        return result.transpose(..., QUANTILE) if q.ndim else result
    if keeps != _keeps_attrs(None):
        raise NotCoveredError("keep_attrs= against the option")
    # Without flox, xarray joins the results of each group's own `quantile`.
    result = _over_groups(self, op, dim, keeps)
    result = result.drop_vars([name for name, coord in x.coords.items() if not coord.ndim])
    for name, variable in variables_of(result).items():
        own = variables_of(x)[name]
        is_compiled = method == "linear" and _goes_to("numbagg", own, skipna)
        if (
            own.dtype == np.float32
            and _prefix(skipna)
            and not is_compiled
            and first_lane_decides_dtype()
        ):
            first_lane = variable[{d: 0 for d in own.dims if d not in self.groupers[0].group.dims}]
            if np.isnan(first_lane.data).all():  # from which NumPy takes the dtype
                variable.data = variable.data.astype(np.float32)
    if not q.ndim:
        return result
    if isinstance(x, xr.DataArray):
        return result.transpose(..., QUANTILE)
    variables = variables_of(result).items()
    return result.assign({name: one.transpose(one.dims[1], ...) for name, one in variables})


def _over_windows(source: Any, x: Any, keeps_attrs: bool) -> Any:
    data, lanes = _data(x.variable), windows_of(source)
    if any(length > x.sizes[dim] for dim, length in zip(source.dim, source.window, strict=True)):
        raise NotCoveredError("a window that is longer than its dimension")
    if len(lanes.axis) == 1 and lanes.min_count > source.window[0]:
        raise NotCoveredError("min_periods above the window")
    moves = len(source.dim) == 1 and _uses("bottleneck")  # or else xarray reduces a view
    widened = not moves and _uses("numbagg")
    lanes = lanes._replace(axis=x.get_axis_num(lanes.axis))
    (values,) = _median_op(True, widened).replace(lanes=lanes).compute(CPU, data)
    if data.itemsize < 4 and not widened and (source.center[0] or not moves):  # padded with NaN
        values = values.astype(np.float32)
    variable = xr.Variable(x.dims, values, x.attrs if keeps_attrs else None, fastpath=True)
    return data_array(variable, x.coords, x.name)


def windows_median(self: Any, keep_attrs: Any) -> Any:
    x, keeps = self.obj, _keeps_attrs(keep_attrs)
    _variables(x)
    if isinstance(x, xr.DataArray):
        return _over_windows(self, x, keeps)
    results = {}
    for name, array in x.data_vars.items():
        if name in self.rollings:
            results[name] = _over_windows(self.rollings[name], array, keeps)
        else:
            results[name] = array.copy() if keeps else array.drop_attrs(deep=False)
    return xr.Dataset(results, x.coords, x.attrs if keeps else {})
