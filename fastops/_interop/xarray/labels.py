"""The coordinates of a result."""

from typing import Any

import pandas as pd
import xarray as xr
from xarray.indexes import PandasIndex

from fastops._core.lanes import Keys, Role
from fastops._core.op import Reduction
from fastops._interop.xarray.variables import QUANTILE, Dims, group_dim, quantile_dims


def _of_groups(keys: Keys) -> xr.Coordinates:
    dim = group_dim(keys)
    if len(keys.levels) == 1:
        return xr.Coordinates({dim: (dim, keys.levels[0].copy())})
    names = [f"key_{at}" if name is None else name for at, name in enumerate(keys.names)]
    index = pd.MultiIndex.from_arrays(keys.levels, names=names)
    return xr.Coordinates.from_pandas_multiindex(index, dim)


def after_reduction(op: Reduction, x: Any, dims: Dims) -> xr.Coordinates:
    coords, indexes = dict(x.coords.variables), dict(x.xindexes)
    every = tuple(x.dims)
    _, axes = op.over(tuple(map(every.index, dims))).lanes.outline(tuple(x.sizes[d] for d in every))
    gone = set(dims) - {every[axis.source] for axis in axes if axis.role is Role.MAPPED}
    for name, coord in list(coords.items()):
        if gone.intersection(coord.dims):
            del coords[name]
            if (index := indexes.get(name)) is not None:  # it may span other coordinates too
                indexes = {key: other for key, other in indexes.items() if other is not index}
    for groups in (_of_groups(axis.grouping.keys) for axis in axes if axis.grouping):
        coords.update(groups.variables)
        indexes.update(groups.xindexes)
    if op.measure.takes_q:
        if QUANTILE in coords and coords[QUANTILE].ndim:  # a scalar is left by an earlier quantile
            raise ValueError(f"x already has a coordinate {QUANTILE!r}: rename or drop it")
        coords[QUANTILE] = xr.Variable(quantile_dims(op), op.q.copy())
        if op.q.ndim == 1:
            indexes[QUANTILE] = index = PandasIndex(pd.Index(op.q), QUANTILE)
            coords.update(index.create_variables())
    return xr.Coordinates(coords, indexes)


def data_array(variable: xr.Variable, coords: xr.Coordinates, name: Any) -> xr.DataArray:
    """Without `fastpath`, xarray copies the data of every coordinate, in 100 us or far more."""
    own = {key: coord.copy(deep=False) for key, coord in coords.variables.items()}
    return xr.DataArray(variable, own, name=name, indexes=dict(coords.xindexes), fastpath=True)


def check_aligned(x: Any, y: Any, names: str) -> None:
    ours, theirs = x.xindexes, y.xindexes
    if ours.keys() == theirs.keys() and all(
        type(index) is type(theirs[name]) and index.equals(theirs[name])
        for name, index in ours.items()
    ):
        return  # the usual case, in a tenth of the time
    try:
        xr.align(x, y, join="exact", copy=False)
    except ValueError as error:
        raise ValueError(f"{names} have different labels, see xr.align: {error}") from None


def aligned_operand(x: Any, operand: Any, name: str) -> Any:
    """`where` or `weights`. A DataArray gives its variable."""
    if not isinstance(operand, xr.DataArray | xr.Dataset):
        return operand
    if not isinstance(x, xr.Variable):
        check_aligned(x, operand, f"x and {name}")
    if isinstance(operand, xr.DataArray):
        return operand.variable
    if not isinstance(x, xr.Dataset) or set(x.data_vars) - set(operand.data_vars):
        raise ValueError(f"{name} is a Dataset, so x must be one, with no other variables")
    return operand
