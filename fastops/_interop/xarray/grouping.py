"""xarray objects as labels and times, and the names by which a view finds those."""

from contextlib import suppress
from typing import Any

import numpy as np
import xarray as xr

from fastops._core.arguments import Axis, resolve_window_axes
from fastops._core.containers import as_labels, check_label_shapes, check_times
from fastops._core.markers import markers_in, matches_any, refuse_packed
from fastops._core.views import Labels
from fastops._interop.xarray.labels import check_aligned
from fastops._interop.xarray.variables import Dims, named_dims


def read_labels(by: Any) -> Labels:
    if isinstance(by, xr.Dataset):
        raise TypeError("by is a Dataset: pass a tuple of its variables")
    refuse_packed(by.attrs, by.dtype, "by")
    labels = as_labels(by.data)._replace(name=getattr(by, "name", None))
    if markers := markers_in(by.attrs, by.dtype):
        return labels._replace(missing=matches_any(labels.values, markers))
    return labels


def _look_up(x: Any, key: Any, name: str = "by") -> Any:
    if isinstance(key, xr.DataArray) and not isinstance(x, xr.Variable):
        check_aligned(x, key, f"x and {name}")
    if not isinstance(key, str):
        return key
    if not isinstance(x, xr.Variable):
        with suppress(KeyError, AttributeError):
            return x[key]
    raise ValueError(f"{name}={key!r} names no coordinate and no variable of x")


def _broadcast(labels: Labels, own: Dims, sizes: dict[Any, int]) -> Labels:
    def spread(array: Any) -> Any:
        return xr.Variable(own, np.asarray(array), fastpath=True).set_dims(sizes).data

    missing = None if labels.missing is None else spread(labels.missing)
    return labels._replace(values=spread(labels.values), missing=missing)


def find_groups(x: Any, by: Any, axis: Axis) -> tuple[Any, Dims, list[Labels]]:
    """Keys broadcast by name. Variables that serve as keys leave the values."""
    known = () if isinstance(x, xr.Variable) else (*x.coords, *getattr(x, "data_vars", ()))
    is_names = type(by) is list and all(
        isinstance(key, str) and key.partition(".")[0] in known for key in by
    )
    given = list(by) if isinstance(by, tuple) or (is_names and by) else [by]
    keys = [_look_up(x, key) for key in given]
    labels = list(map(as_labels, keys))
    named = [key.dims if isinstance(key, xr.DataArray | xr.Variable) else None for key in keys]
    dims = tuple(dict.fromkeys(dim for own in named for dim in own or ()))
    if unknown := [dim for dim in dims if dim not in x.dims]:
        raise ValueError(f"by has the dimension {unknown[0]!r}, which x lacks")
    if axis is not None or not dims:
        chosen = named_dims(axis, tuple(x.dims), by_position=not isinstance(x, xr.Dataset))
        if not set(dims) <= set(chosen):
            raise ValueError(f"by lies along {dims}, but axis={axis!r}")
        dims = chosen
    sizes = {dim: x.sizes[dim] for dim in dims}
    for at, own in enumerate(named):
        check_label_shapes([labels[at]], [sizes[dim] for dim in own or dims], own or dims)
        if own and own != dims:
            labels[at] = _broadcast(labels[at], own, sizes)
    if isinstance(x, xr.Dataset):
        x = x.drop_vars([key for key in given if isinstance(key, str) and key in x.data_vars])
    return x, dims, labels


def find_window_axes(x: Any, axis: Axis, count: int | None) -> tuple[Any, Dims]:
    every, is_dataset = tuple(x.dims), isinstance(x, xr.Dataset)
    if axis is None and is_dataset and len(every) > 1:
        raise ValueError(f"a Dataset's dimensions have no order: name some of {every} with axis=")
    named = (
        None if axis is None else tuple(map(every.index, named_dims(axis, every, not is_dataset)))
    )
    return x, tuple(every[at] for at in resolve_window_axes(named, len(every), count))


def find_times(x: Any, axis: Axis, times: Any) -> tuple[Any, Dims, Labels]:
    """A variable that serves as the times leaves the values."""
    found = _look_up(x, times, "times")
    own = found.dims if isinstance(found, xr.DataArray | xr.Variable) else None
    x, dims = find_window_axes(x, own if axis is None and own and not own[1:] else axis, 1)
    if own not in (None, dims):
        raise ValueError(f"times lies along {own}, but the windows run along {dims[0]!r}")
    if times is None:
        if dims[0] not in getattr(x, "coords", ()):
            raise ValueError(
                f"a duration needs times: pass times=, or give {dims[0]!r} a coordinate"
            )
        found = x[dims[0]]
    if isinstance(x, xr.Dataset) and isinstance(times, str) and times in x.data_vars:
        x = x.drop_vars([times])
    return x, dims, check_times(as_labels(found, "times"), x.sizes[dims[0]])
