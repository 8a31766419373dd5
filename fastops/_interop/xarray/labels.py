"""The coordinates of a result.

Results are put together directly, as xarray's own methods do it. Its public constructors align and
copy every coordinate again, which takes longer than most ops.
"""

from collections.abc import Hashable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr
from xarray.indexes import PandasIndex

from fastops._core.op import Reduction
from fastops._interop.xarray.variables import QUANTILE, Dims, quantile_dims


class Labels(NamedTuple):
    coords: dict[Hashable, Any]  # variables
    indexes: dict[Hashable, xr.Index]


def _labels_of(x: Any) -> Labels:
    return Labels(dict(x.coords.variables), dict(x._indexes))


def _own(coords: dict[Hashable, xr.Variable]) -> dict[Hashable, xr.Variable]:
    """Shallow copies, so that a change to the result's attributes does not reach the input."""
    return {name: coord.copy(deep=False) for name, coord in coords.items()}


def data_array(variable: xr.Variable, labels: Labels, name: Hashable) -> xr.DataArray:
    coords = _own(labels.coords)
    return xr.DataArray(variable, coords, name=name, indexes=labels.indexes, fastpath=True)


def dataset(
    variables: dict[Hashable, xr.Variable], labels: Labels, attrs: dict[Any, Any]
) -> xr.Dataset:
    if clash := variables.keys() & labels.coords.keys():
        raise ValueError(f"{clash.pop()!r} would name both a variable and a coordinate: rename it")
    return xr.Dataset._construct_direct(
        variables | _own(labels.coords),
        set(labels.coords),
        attrs=attrs,
        indexes=dict(labels.indexes),
    )


def after_reduction(op: Reduction, x: Any, dims: Dims) -> Labels:
    coords, indexes = _labels_of(x)
    for name, coord in list(coords.items()):
        if any(dim in dims for dim in coord.dims):
            del coords[name]
            if (index := indexes.get(name)) is not None:  # it may span other coordinates too
                indexes = {key: other for key, other in indexes.items() if other is not index}
    if op.statistic.takes_q:
        if QUANTILE in coords and not coords[QUANTILE].ndim:  # left by an earlier quantile
            del coords[QUANTILE]
        if QUANTILE in coords:
            raise ValueError(f"x already has a coordinate {QUANTILE!r}: rename or drop it")
        if op.q.ndim == 1:
            indexes[QUANTILE] = index = PandasIndex(pd.Index(op.q), QUANTILE)
            coords.update(index.create_variables())
        else:
            coords[QUANTILE] = xr.Variable(quantile_dims(op), op.q.copy())
    return Labels(coords, indexes)


def check_aligned(x: Any, y: Any, names: str) -> None:
    try:
        xr.align(x, y, join="exact", copy=False)
    except ValueError as error:
        raise ValueError(f"{names} have different labels, see xr.align: {error}") from None


def _same(one: Any, other: Any) -> bool:
    plain = not one.ndim and type(one.data) is type(other.data) is np.ndarray
    if plain and one.dtype == other.dtype and one.data.tobytes() == other.data.tobytes():
        return True  # the usual case, without the cost of `equals`
    return bool(one.equals(other) if one.dims == other.dims else one.broadcast_equals(other))


def merged(inputs: tuple[Any, ...]) -> Labels:
    """The coordinates of all operands, which must agree along every dimension."""
    labelled = [x for x in inputs if isinstance(x, xr.DataArray | xr.Dataset)]
    coords, indexes = _labels_of(labelled[0])
    if len(labelled) == 1:
        return Labels(coords, indexes)
    others, other_indexes = _labels_of(labelled[1])
    if indexes.keys() != other_indexes.keys() or not all(
        index is other_indexes[name]
        or (type(index) is type(other_indexes[name]) and index.equals(other_indexes[name]))
        for name, index in indexes.items()
    ):
        check_aligned(labelled[0], labelled[1], "x and y")
    for name, other in others.items():
        coord = coords.setdefault(name, other)
        if coord is other or (name in indexes and name in other_indexes):
            continue
        own_dims, other_dims = set(coord.dims), set(other.dims)
        if own_dims < other_dims or (own_dims == other_dims and name in other_indexes):
            coords[name] = other
        if own_dims < other_dims or own_dims > other_dims:
            continue  # one is a slice of the other
        if own_dims == other_dims and _same(coord, other):
            continue
        if own_dims:
            raise ValueError(f"x and y have different labels in {name!r}: drop_vars it from one")
        # These scalars say where each operand was cut out, which the result has no one answer to.
        del coords[name]
        indexes.pop(name, None)
        other_indexes.pop(name, None)
    indexes = other_indexes | indexes
    # A scalar coordinate cannot share its name with a dimension that the other operand brings.
    dims = {dim for x in labelled for dim in x.dims}
    return Labels({n: c for n, c in coords.items() if c.ndim or n not in dims}, indexes)
