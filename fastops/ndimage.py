"""SciPy's median and percentile filters, with its signatures and conventions. They skip NaN."""

import math
import warnings
from numbers import Real
from typing import Any

import numpy as np

from fastops._core.arguments import as_integer, clean_axis
from fastops._core.containers import adapter_of, as_host_array
from fastops._core.footprints import Footprint
from fastops._core.lanes import Axes, Windows
from fastops._core.measures import Quantiles
from fastops._core.methods import SCIPY_RANK
from fastops._core.statistic import Statistic
from fastops._cpu.memo import Memo
from fastops._dispatch import apply, call_outside_graph, deliver, is_compiling
from fastops.ops.order.rolling import as_padding
from fastops.ops.order.rule import OrderStatistic, select_from_array

__all__ = ["median_filter", "percentile_filter"]

_PADS = {
    "reflect": "symmetric",
    "grid-mirror": "symmetric",
    "mirror": "reflect",
    "nearest": "edge",
    "wrap": "wrap",
    "grid-wrap": "wrap",
    "constant": None,
    "grid-constant": None,
}


def _for_each_axis(value: Any, name: str, count: int) -> tuple[int, ...]:
    entries = list(value) if np.iterable(value) else [value] * count
    if len(entries) != count:
        raise RuntimeError(f"{name}={value!r} must have an entry for each of the {count} axes")
    return tuple(as_integer(entry, name) for entry in entries)


def _window(size: Any, footprint: Any, origin: Any, count: int) -> Footprint:
    if footprint is None:
        if size is None:
            raise RuntimeError("no footprint or filter size provided")
        flags, shape = None, _for_each_axis(size, "size", count)
    else:
        flags = as_host_array(footprint, "footprint").astype(bool)
        shape = flags.shape
        if len(shape) != count:
            raise RuntimeError(f"footprint has {len(shape)} dimensions, for {count} axes")
    if min(shape, default=1) < 1 or (flags is not None and not flags.any()):
        raise RuntimeError("the size or footprint of the filter is empty")
    shifts = _for_each_axis(origin, "origin", count)
    offsets = tuple(-(length // 2 + shift) for length, shift in zip(shape, shifts, strict=True))
    if not all(0 <= -offset < length for offset, length in zip(offsets, shape, strict=True)):
        raise ValueError(f"invalid origin: {origin!r} lies outside a filter of shape {shape}")
    return Footprint(offsets, shape) if flags is None else Footprint.of(offsets, flags)


def _fraction(percentile: Any, size: int) -> float:
    """The q for which a full window has SciPy's rank, whose product rounds in another order."""
    if isinstance(percentile, np.ndarray) and not percentile.ndim:
        percentile = percentile.item()
    if not isinstance(percentile, Real) or not -100 <= float(percentile) <= 100:
        raise RuntimeError(f"invalid percentile: {percentile!r} must be from -100 to 100")
    positive = float(percentile) + 100 * (float(percentile) < 0)
    rank, q = int(size * positive / 100), positive / 100
    while int(size * q) != rank:
        q = math.nextafter(q, int(size * q) < rank)
    return q


def _into(output: Any, result: Any) -> Any:
    if output is None:
        return result
    if not hasattr(output, "shape") or isinstance(output, type | np.dtype):
        if not isinstance(result, np.ndarray):
            raise TypeError(f"output={output!r} is for NumPy input: convert the result instead")
        return result.astype(output)
    if type(output) is not np.ndarray or type(result) is not np.ndarray:
        return deliver((output,), (result,))[0]
    if output.shape != result.shape:
        raise RuntimeError(f"output has shape {output.shape}, but input has {result.shape}")
    np.copyto(output, result, "unsafe")
    return output


@Memo
def _filter_op(name: str, axes: Any, percentile: Any, *options: Any) -> OrderStatistic:
    size, footprint, mode, cval, origin = options
    if not isinstance(mode, str) or mode not in _PADS:
        raise RuntimeError(f"boundary mode not supported: {mode!r} is not in {', '.join(_PADS)}")
    window = _window(size, footprint, origin, len(axes))
    lanes = (
        Windows(axes, window, 1, *as_padding(_PADS[mode] or cval, window, "cval"), is_cval=True)
        if axes
        else Axes(())
    )
    q = np.array(_fraction(percentile, window.size))
    return OrderStatistic(Statistic(name, Quantiles(SCIPY_RANK), lanes, True), q)


def _filter(name: str, x: Any, percentile: Any, *options: Any) -> Any:
    if is_compiling():
        return call_outside_graph(_filter, name, x, percentile, *options)
    size, footprint, output, mode, cval, origin, axes = options
    if size is not None and footprint is not None:
        warnings.warn("ignoring size because footprint is set", UserWarning, stacklevel=3)
    x, axes = adapter_of(x).find_window_axes(x, clean_axis(axes), None)
    if all(type(axis) is int for axis in axes) and axes != (ascending := tuple(sorted(axes))):
        # SciPy lays the filter along them in this order, and the origin too if they are all.
        if len(axes) < len(x.shape):
            shifts = dict(zip(axes, _for_each_axis(origin, "origin", len(axes)), strict=True))
            origin = tuple(shifts[axis] for axis in ascending)
        axes = ascending
    op = _filter_op(name, axes, percentile, size, footprint, mode, cval, origin)
    if type(x) is np.ndarray and axes:
        return _into(output, select_from_array(op.statistic, op.q, x))
    return _into(output, apply(op, (x,))[0])


def median_filter(
    input: Any,
    size: Any = None,
    footprint: Any = None,
    output: Any = None,
    mode: str = "reflect",
    cval: float = 0.0,
    origin: Any = 0,
    *,
    axes: Any = None,
) -> Any:
    """Filter by the median of a box or footprint, like ``scipy.ndimage.median_filter``.

    For an even count it takes the upper middle value, so the dtype is that of the input. NaN is
    skipped, where SciPy's result is arbitrary.

    Parameters
    ----------
    input : array_like
        In any container that the order statistics take.
    size : int or tuple of int, optional
        The shape of a box.
    footprint : array_like of bool, optional
        Any other shape.
    output : array or dtype, optional
        Receives the result, or is its dtype.
    mode : {"reflect", "constant", "nearest", "mirror", "wrap"}, default "reflect"
        What lies beyond the ends. SciPy's ``"reflect"``, ``"mirror"`` and ``"nearest"`` are
        ``"symmetric"``, ``"reflect"`` and ``"edge"`` in `fastops.rolling`.
    cval : scalar, default 0.0
        The constant, which the input's dtype must hold.
    origin : int or tuple of int, default 0
        Moves the filter towards lower indices.
    axes : tuple of int, optional
        The axes to filter along. The default is all.

    Returns
    -------
    array
        Like the input. It is NaN where a window holds nothing else.

    Examples
    --------
    >>> fastops.ndimage.median_filter(np.array([1.0, np.nan, 3.0, 40.0, 5.0]), 3)
    array([ 1.,  3., 40.,  5.,  5.])
    """
    return _filter("median_filter", input, 50, size, footprint, output, mode, cval, origin, axes)


def percentile_filter(
    input: Any,
    percentile: float,
    size: Any = None,
    footprint: Any = None,
    output: Any = None,
    mode: str = "reflect",
    cval: float = 0.0,
    origin: Any = 0,
    *,
    axes: Any = None,
) -> Any:
    """Filter by a percentile of a box or footprint, like ``scipy.ndimage.percentile_filter``.

    Of the n values that are not NaN, it takes the one of rank ``int(n * percentile / 100)``.

    Parameters
    ----------
    input : array_like
        In any container that the order statistics take.
    percentile : float
        From 0 to 100. A negative one counts from 100.
    size, footprint, output, mode, cval, origin, axes
        As in `median_filter`.

    Returns
    -------
    array
        Like the input. It is NaN where a window holds nothing else.

    Examples
    --------
    >>> fastops.ndimage.percentile_filter(np.array([4, 1, 3, 9, 5]), 100, 3)
    array([4, 4, 9, 9, 9])
    """
    options = size, footprint, output, mode, cval, origin, axes
    return _filter("percentile_filter", input, percentile, *options)
