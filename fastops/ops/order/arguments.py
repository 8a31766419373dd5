"""Turns the arguments of an order statistic into its op."""

import datetime
from math import inf
from numbers import Real
from typing import Any, SupportsFloat

import numpy as np
from numpy import ndarray

from fastops._core.arguments import clean_axis, resolve_keepdim
from fastops._core.containers import as_host_array
from fastops._core.dtypes import FLOAT64, as_numpy_time, is_float
from fastops._core.lanes import Axes
from fastops._core.measures import Deviation, Measure, Outliers, Quantiles
from fastops._core.methods import METHODS
from fastops._core.statistic import Statistic
from fastops._cpu.memo import Memo
from fastops.ops.order.rule import OrderStatistic

_FEW_QUANTILES = 128
HALF = np.array(0.5)
_NORMAL_SCALE = 0.6744897501960817  # the upper quartile of the standard normal distribution
_ONE_BITS = np.array(1.0).view(np.uint64)


def make_statistic(
    name: str, measure: Measure, axis: Any, dim: Any, keepdim: Any, keepdims: Any, nodata: Any
) -> Statistic:
    if axis is not None and dim is not None:
        raise TypeError(f"axis={axis!r} and dim={dim!r} mean the same: pass only one")
    lanes = Axes(clean_axis(axis if dim is None else dim), resolve_keepdim(keepdim, keepdims))
    return Statistic(name, measure, lanes, name.startswith("nan"), nodata=clean_nodata(nodata))


def clean_nodata(nodata: Any, name: str = "nodata") -> Any:
    """A hashable scalar. Whether x can hold it is for the shape rule to say."""
    if isinstance(nodata, (datetime.date, datetime.timedelta)):
        return as_numpy_time(nodata)
    if nodata is None or type(nodata) in (int, float):
        return nodata
    value = as_host_array(nodata, name)
    if value.size != 1 or not (value.dtype.kind in "biumM" or is_float(value.dtype)):
        raise TypeError(f"{name}={nodata!r} must be one number, date or duration")
    return value.flat[0] if value.dtype.kind in "mM" else value.item()


@Memo
def median_op(
    name: str, axis: Any, dim: Any, keepdim: Any, keepdims: Any, nodata: Any, mode: Any
) -> OrderStatistic:
    statistic = make_statistic(name, Quantiles(), axis, dim, keepdim, keepdims, nodata)
    if not isinstance(mode, str) or mode not in ("avg", "min"):
        raise ValueError(f"mode={mode!r} must be 'avg' or 'min'")
    if mode == "min":
        indexed = isinstance(statistic.lanes.axis, (int, str))
        statistic = statistic._replace(measure=Quantiles("lower", indexed=indexed))
    return OrderStatistic(statistic, HALF)


@Memo
def _quantile_statistic(
    name: str,
    axis: Any,
    dim: Any,
    keepdim: Any,
    keepdims: Any,
    nodata: Any,
    method: Any,
    q_shape: Any,
) -> Statistic:
    if not isinstance(method, str) or method not in METHODS:
        raise ValueError(f"method={method!r} must be one of {', '.join(METHODS)}")
    return make_statistic(
        name, Quantiles(method, True, q_shape), axis, dim, keepdim, keepdims, nodata
    )


@Memo
def _quantile_op(
    name: str, axis: Any, dim: Any, keepdim: Any, keepdims: Any, nodata: Any, method: Any, q: Any
) -> OrderStatistic:
    q = _clean_quantiles(q, name)
    statistic = _quantile_statistic(name, axis, dim, keepdim, keepdims, nodata, method, q.shape)
    return OrderStatistic(statistic, q)


def quantile_op(
    name: str, axis: Any, dim: Any, keepdim: Any, keepdims: Any, nodata: Any, method: Any, q: Any
) -> OrderStatistic:
    if type(q) is ndarray and q.dtype is FLOAT64 and q.ndim == 1 and q.size <= _FEW_QUANTILES:
        q = q.tolist()
    if type(q) is list:
        q = tuple(q)  # which can be remembered
    return _quantile_op(name, axis, dim, keepdim, keepdims, nodata, method, q)


def as_float(number: SupportsFloat) -> float:
    try:
        return float(number)
    except OverflowError:  # a huge integer or fraction, which no range check should let through
        return inf


def _clean_quantiles(q: Any, name: str) -> ndarray:
    if getattr(q, "requires_grad", False) or not getattr(q, "stop_gradient", True):
        raise TypeError(f"{name} has no gradient with respect to q: pass a constant q")
    if type(q) is not float and isinstance(q, Real):
        q = as_float(q)
    given = as_host_array(q, "q")
    if given.dtype.kind not in "biu" and not is_float(given.dtype):
        raise TypeError(f"q must hold real numbers from 0 to 1, not dtype {given.dtype}")
    values = np.array(given, FLOAT64, order="C")
    # As unsigned integers, NaN and negative numbers are above 1. So is -0.0, which is fine.
    if values.size and values.view(np.uint64).max() > _ONE_BITS:
        wrong = values[~((values >= 0) & (values <= 1))]
        if wrong.size:
            hint = ""
            if np.all((wrong > 1) & (wrong <= 100)):
                twin = name.replace("quantile", "percentile")
                hint = f". For percentages, use fastops.numpy.{twin}"
            raise ValueError(f"q={wrong[0]} must be from 0 to 1{hint}")
    values += 0.0  # -0.0 would pass for 0.0 in a cache, and then show in labels
    return values


@Memo
def mad_op(
    name: str, axis: Any, dim: Any, keepdim: Any, keepdims: Any, nodata: Any, scale: Any
) -> OrderStatistic:
    if isinstance(scale, str) and scale.lower() == "normal":
        scale = _NORMAL_SCALE
    if isinstance(scale, bool) or not isinstance(scale, Real) or not 0 < as_float(scale) < inf:
        error = ValueError if isinstance(scale, (str, Real)) else TypeError
        raise error(f"scale={scale!r} must be a positive finite number or 'normal'")
    statistic = make_statistic(name, Deviation(float(scale)), axis, dim, keepdim, keepdims, nodata)
    return OrderStatistic(statistic, HALF)


@Memo
def outliers_op(threshold: Any, nodata: Any) -> OrderStatistic:
    is_number = isinstance(threshold, Real) and not isinstance(threshold, bool)
    if not is_number or not as_float(threshold) >= 0:
        error = ValueError if is_number else TypeError
        raise error(f"threshold={threshold!r} must be a number, and not negative")
    measure = Outliers(as_float(threshold) / _NORMAL_SCALE)
    statistic = Statistic("hampel", measure, Axes(), True, nodata=clean_nodata(nodata))
    return OrderStatistic(statistic, HALF)
