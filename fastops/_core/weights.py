"""The rules for `weights`: their shape, their dtype and their values."""

from typing import Any

import numpy as np

from fastops._core.arguments import broadcasts, resolve_axes
from fastops._core.dtypes import is_float
from fastops._core.lanes import Groups, Lanes, Windows
from fastops._core.measures import Measure

_FOR_FLOATS = ("inverted_cdf", "averaged_inverted_cdf")


def check_weights_dtype(weights: Any, measure: Measure, lanes: Lanes) -> None:
    if isinstance(lanes, Windows) or (isinstance(lanes, Groups) and lanes.windows):
        raise NotImplementedError("weights go with axes and groups, and not with a rolling view")
    dtype = weights.dtype
    if dtype.kind not in "biu" and not (is_float(dtype) and dtype.itemsize <= 8):
        raise TypeError(f"weights must be integers or floats of up to 64 bits, not dtype {dtype}")
    if is_float(dtype) and measure.takes_q and measure.method not in _FOR_FLOATS:
        raise ValueError(
            f"method={measure.method!r} is not defined for float weights: choose "
            f"{' or '.join(map(repr, _FOR_FLOATS))}, or pass integer counts"
        )


def weight_axes(own: tuple[Any, ...], lanes: Lanes, shape: tuple[Any, ...]) -> tuple[int, ...]:
    """The axis of x along which each of the weights' own lies."""
    ndim = len(shape)
    named: Any = lanes.axis if isinstance(lanes.axis, tuple) else (lanes.axis,)
    reduced = resolve_axes(lanes.axis, ndim)
    if ndim and lanes.axis is not None:  # in the order given, as in NumPy
        reduced = tuple(int(axis) % ndim for axis in named)
    sizes, fits = tuple(shape[axis] for axis in reduced), broadcasts(own, shape)
    is_along = len(own) == len(sizes) and all(
        b in (a, None) for a, b in zip(own, sizes, strict=True)
    )
    if is_along and not (fits and len(own) == ndim):
        return reduced
    if not fits:
        raise ValueError(
            f"weights of shape {own} must have the shape of the reduced axes, {sizes}, "
            f"or broadcast to x of shape {shape}"
        )
    return tuple(range(ndim - len(own), ndim))


def aligned_weights(weights: Any, lanes: Lanes, shape: tuple[Any, ...]) -> Any:
    """A view with the dimensions of x, which broadcasts to it."""
    axes = weight_axes(tuple(weights.shape), lanes, shape)
    place = tuple(slice(None) if axis in axes else None for axis in range(len(shape)))
    return weights.transpose(sorted(range(len(axes)), key=axes.__getitem__))[(*place, ...)]


def check_weight_values(weights: np.ndarray) -> None:
    if not weights.size or weights.dtype.kind in "bu":
        return
    distinct = weights[(*(slice(None if step else 1) for step in weights.strides), ...)]
    if is_float(weights.dtype):  # as unsigned integers, all that is wrong lies above the finite
        bits = f"{weights.dtype.str[0] if weights.dtype.kind == 'f' else '='}u{weights.itemsize}"
        if distinct.view(bits).max() < np.array(np.inf, weights.dtype).view(bits):
            return
    with np.errstate(invalid="ignore"):  # only -0.0 is left to pass
        for weight in (distinct.min(), distinct.max()):
            if not 0 <= weight < np.inf:
                raise ValueError(f"weights must be finite and not negative, but one is {weight}")
