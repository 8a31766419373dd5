"""Checks of the arguments that several ops take."""

import operator
from typing import Any

import numpy as np
from numpy.exceptions import AxisError

from fastops._core.dtypes import native


def as_integer(value: Any, name: str, allowed: str = "an integer") -> int:
    if not isinstance(value, (bool, np.bool_)):
        try:
            return operator.index(value)
        except TypeError:
            pass
    raise TypeError(f"{name}={value!r} must be {allowed}")


def as_flag(value: Any, name: str) -> bool:
    if getattr(value, "ndim", 0) or value not in (True, False):
        raise TypeError(f"{name}={value!r} must be True or False")
    return bool(value)


def resolve_keepdim(keepdim: Any, keepdims: Any) -> bool:
    """`keepdims` is NumPy's spelling."""
    ours = as_flag(keepdim, "keepdim")
    if keepdims is None:
        return ours
    numpys = as_flag(keepdims, "keepdims")
    if ours and not numpys:
        raise ValueError("keepdim=True and keepdims=False disagree: pass only one")
    return numpys


Axis = int | str | tuple[int | str, ...] | None
_AXIS_FORMS = "None, an integer, or a list or tuple of integers"


def clean_axis(axis: Any) -> Axis:
    """A form that is safe as a cache key, where True and 1.0 would pass for 1."""
    if axis is None:
        return None
    if isinstance(axis, (list, tuple)):
        return tuple(_clean_one_axis(entry) for entry in axis)
    return _clean_one_axis(axis)


def _clean_one_axis(axis: Any) -> int | str:
    return axis if isinstance(axis, str) else as_integer(axis, "axis", _AXIS_FORMS)


def resolve_axes(axis: Axis, ndim: int) -> tuple[int, ...]:
    """The reduced axes in ascending order."""
    if axis is None:
        return tuple(range(ndim))
    bound = max(ndim, 1)  # a 0-d input takes 0 and -1
    axes = set()
    for entry in axis if isinstance(axis, tuple) else (axis,):
        if isinstance(entry, str):
            raise TypeError(f"axis={axis!r} must be {_AXIS_FORMS}: x has no named dimensions")
        if not -bound <= entry < bound:
            raise AxisError(entry, ndim)
        if entry % bound in axes:
            raise ValueError(f"axis={axis!r} names axis {entry % bound} twice")
        axes.add(entry % bound)
    return tuple(sorted(axes)) if ndim else ()


def check_out(out: Any, result: Any) -> None:
    """Both have a `shape` and a `dtype`."""
    if tuple(out.shape) != tuple(result.shape):
        raise ValueError(
            f"out has shape {tuple(out.shape)}, but the result has shape {tuple(result.shape)}"
        )
    if out.dtype != result.dtype and not (
        isinstance(out.dtype, np.dtype) and native(out.dtype) == result.dtype
    ):
        raise TypeError(f"out has dtype {out.dtype}, but the result has dtype {result.dtype}")
    if isinstance(out, np.ndarray) and not out.flags.writeable:
        raise ValueError("out is read-only")
    if isinstance(out, np.ndarray):
        check_distinct_items(out)


def check_distinct_items(out: Any) -> None:
    if 0 in out.strides and out.size:
        for size, stride in zip(out.shape, out.strides, strict=True):
            if size > 1 and not stride:
                raise ValueError("out is a broadcast view, whose elements share their memory")


def broadcasts(own: tuple[Any, ...], shape: tuple[Any, ...]) -> bool:
    pairs = zip(own[::-1], shape[::-1], strict=False)
    return len(own) <= len(shape) and all(a in (1, b, None) or b is None for a, b in pairs)


def check_where(where: Any, x: Any) -> None:
    """Both have a `shape` and a `dtype`, unless `where` is None."""
    if where is None:
        return
    if where.dtype != np.bool_:
        raise TypeError(f"where must hold booleans, not dtype {where.dtype}")
    if not broadcasts(where.shape, x.shape):
        raise ValueError(
            f"where of shape {tuple(where.shape)} does not broadcast to x of shape {tuple(x.shape)}"
        )


def resolve_window_axes(axis: Axis, ndim: int, count: int | None) -> tuple[int, ...]:
    """An axis of x for each of the `count` dimensions of a window, in their order."""
    if axis is None and count not in (ndim, None):
        hint = "say which with axis=" if count < ndim else "it cannot have more"
        raise ValueError(f"window has {count} dimensions, and x has {ndim}: {hint}")
    entries = tuple(range(ndim)) if axis is None else axis if isinstance(axis, tuple) else (axis,)
    if len(resolve_axes(entries, ndim)) != (len(entries) if count is None else count):
        raise ValueError(f"axis={axis!r} must name an axis of x for each dimension of the window")
    return tuple(int(entry) % ndim for entry in entries)


def resolve_grouped_axes(axis: Axis, ndim: int, by_ndim: int) -> tuple[int, ...]:
    """An axis of x for each dimension of the labels, in their order."""
    if not by_ndim:
        raise TypeError(
            "by must be an array or list of labels, or a tuple of those. "
            "A name needs an x with columns or coordinates."
        )
    if axis is None and by_ndim != ndim:
        raise ValueError(f"by has {by_ndim} of the {ndim} dimensions of x: say which with axis=")
    entries = tuple(range(ndim)) if axis is None else axis if isinstance(axis, tuple) else (axis,)
    if len(resolve_axes(entries, ndim)) != by_ndim:
        raise ValueError(f"axis={axis!r} must name an axis for each of the {by_ndim} of by")
    return tuple(int(entry) % ndim for entry in entries)
