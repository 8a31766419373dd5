"""xarray's groupby, resample, rolling and coarsen objects as views."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from xarray.computation.rolling import Rolling
from xarray.computation.weighted import Weighted
from xarray.core.groupby import GroupBy
from xarray.core.resample import Resample

from fastops._core.arguments import check_where
from fastops._core.containers import as_host_operand
from fastops._core.footprints import Footprint
from fastops._core.lanes import Axes, Groups, Keys, Windows
from fastops._core.views import View
from fastops._core.weights import weight_axes
from fastops._cpu.grouping import Grouping
from fastops._interop.views import ViewAdapter
from fastops._interop.xarray.labels import aligned_operand, data_array
from fastops._interop.xarray.variables import QUANTILE

_GROUP = "fastops group"


def _rebuilt(x: Any, change: Callable[[Any, xr.Variable], Any], gone: Any) -> Any:
    """With each variable changed, and without the coordinates along the dimensions `gone`."""
    along = [name for name, coord in x.coords.variables.items() if set(coord.dims) & set(gone)]
    coords = x.coords.drop_vars(along)
    if isinstance(x, xr.Dataset):
        variables = {name: change(name, x.variables[name]) for name in x.data_vars}
        return xr.Dataset(variables, coords, x.attrs)
    return data_array(change(x.name, x.variable).copy(deep=False), coords, x.name)


class GroupByView(View):
    """All combinations of the keys are reduced along one dimension, which is then split."""

    __slots__ = ("groupers", "names")
    lanes: Groups

    def __init__(self, source: Any) -> None:
        x, codes = self.values_of(source), source.encoded.codes
        if not isinstance(codes.data, np.ndarray):
            raise TypeError("the labels of this groupby are lazy: compute them first")
        if not set(codes.dims) <= set(x.dims):
            raise ValueError(f"the groups lie along {codes.dims}, and overlap or do not fit x")
        self.groupers = source.groupers
        is_resampled = isinstance(source, Resample)
        self.names = codes.dims if is_resampled else tuple(one.name for one in self.groupers)
        if isinstance(x, xr.Dataset):
            x = x.drop_vars([name for name in self.names if name in x.data_vars])
        count = len(source.encoded.full_index)
        grouping = Grouping.of_numbers(codes.data, count, Keys((np.arange(count),), (_GROUP,)))
        super().__init__(x, Groups(codes.dims, grouping))

    @staticmethod
    def values_of(source: Any) -> Any:
        return source._original_obj  # nothing public gives it

    def _split(self, _: Any, variable: xr.Variable) -> xr.Variable:
        sizes = {name: one.size for name, one in zip(self.names, self.groupers, strict=True)}
        if _GROUP not in variable.dims:
            variable = variable.set_dims({_GROUP: np.prod(list(sizes.values())), **variable.sizes})
        if len(sizes) == 1:
            dims = [self.names[0] if dim == _GROUP else dim for dim in variable.dims]
            variable = xr.Variable(dims, variable.data, variable.attrs, fastpath=True)
        else:
            attrs, variable = variable.attrs, variable.unstack({_GROUP: sizes})
            variable.attrs = attrs
        leading = [dim for dim in variable.dims if str(dim).startswith(QUANTILE)]
        if isinstance(self.x, xr.Dataset) and len(sizes) == 1:
            return variable.transpose(*leading, *self.names, ...)
        return variable.transpose(..., *self.names) if self.lanes.axis[1:] else variable

    def relabel(self, result: Any) -> Any:
        result = _rebuilt(result, self._split, [_GROUP])
        for name, grouper in zip(self.names, self.groupers, strict=True):
            index = grouper.full_index
            if isinstance(index, pd.MultiIndex):
                result.coords.update(xr.Coordinates.from_pandas_multiindex(index, name))
            elif name in self.x.coords or name not in self.x.dims:
                result.coords[name] = xr.Variable(name, index, grouper.group.attrs)
        return result


class _Coarsen(View):
    """Each dimension becomes two, of which the inner is reduced. Padding is absent."""

    __slots__ = ("padding", "source")

    def __init__(self, source: Any) -> None:
        self.source, self.padding = source, {}
        for dim, size in source.windows.items():
            if size < 1:
                raise ValueError(f"the window along {dim!r} must be at least 1, not {size}")
            if self._option("boundary", dim) == "pad" and (more := -source.obj.sizes[dim] % size):
                self.padding[dim] = (0, more) if self._option("side", dim) == "left" else (more, 0)
        # xarray's own padding would turn integers into floats.
        x = _rebuilt(source.obj, lambda _, one: self._windows(one, mode="edge"), source.windows)
        super().__init__(x, Axes(tuple(f"{dim} window" for dim in source.windows)))

    def _option(self, name: str, dim: Any) -> Any:
        option = getattr(self.source, name)
        return option if isinstance(option, str) else option[dim]

    def _windows(self, variable: xr.Variable, **padded_with: Any) -> xr.Variable:
        source = self.source
        if not (sizes := {d: size for d, size in source.windows.items() if d in variable.dims}):
            return variable
        if padding := {dim: self.padding[dim] for dim in sizes if dim in self.padding}:
            variable = variable.pad(padding, keep_attrs=True, **padded_with)
        view = xr.DataArray(variable).coarsen(sizes, source.boundary, source.side)
        return view.construct({d: (d, f"{d} window") for d in sizes}, keep_attrs=True).variable

    def adapt(self, operand: Any, name: str) -> Any:
        if operand is None and not (self.padding and name == "where"):
            return None
        x = self.source.obj
        operand = aligned_operand(x, np.True_ if operand is None else operand, name)

        def in_windows(key: Any, variable: xr.Variable) -> xr.Variable:
            given = operand.variables[key] if isinstance(operand, xr.Dataset) else operand
            if not isinstance(given, xr.Variable):
                given = as_host_operand(name, given)
                if name == "where":
                    check_where(given, variable)
                dims = (variable.dims[a] for a in weight_axes(given.shape, Axes(), variable.shape))
                given = xr.Variable(tuple(dims), given).squeeze()
            own = {d: n for d, n in variable.sizes.items() if d in self.source.windows}
            zero = given.dtype.type(0)
            return self._windows(given.set_dims({**given.sizes, **own}), constant_values=zero)

        if isinstance(x, xr.DataArray):
            return in_windows(None, x.variable)
        return xr.Dataset({key: in_windows(key, x.variables[key]) for key in x.data_vars})

    def relabel(self, result: Any) -> Any:
        source = self.source
        for name, coord in source.obj.coords.variables.items():
            if set(coord.dims) & set(source.windows):
                options = source.coord_func[name], source.boundary, source.side
                result.coords[name] = coord.coarsen(source.windows, *options)
        return result


def windows_of(source: Any) -> Windows:
    shape = tuple(map(int, source.window))
    offsets = (
        -(n // 2 if center else n - 1) for n, center in zip(shape, source.center, strict=True)
    )
    window = Footprint(tuple(offsets), shape)
    return Windows(tuple(source.dim), window, int(source.min_periods))


class _Adapter(ViewAdapter):
    def open(self, x: Any) -> View:
        if isinstance(x, Weighted):
            raise TypeError(
                "xarray's weighted quantiles have another definition than fastops': "
                "pass the array itself, with weights="
            )
        if isinstance(x, Rolling):
            return View(x.obj, windows_of(x))
        return GroupByView(x) if isinstance(x, GroupBy) else _Coarsen(x)


ADAPTER = _Adapter()
