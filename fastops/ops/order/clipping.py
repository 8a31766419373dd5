"""Sigma clipping, with astropy's keywords."""

from math import inf
from numbers import Real
from typing import Any, Literal, NamedTuple

import numpy as np

from fastops._core.arguments import as_flag, as_integer
from fastops._core.containers import adapter_of, find_adapter
from fastops._core.lanes import Groups, Lanes, Transformed
from fastops._core.measures import Clipped, Gives
from fastops._core.op import Reduction
from fastops._cpu.memo import Memo
from fastops._dispatch import apply, as_plain_call, call_outside_graph, is_compiling, unbox
from fastops.ops.order.arguments import HALF, as_float, make_statistic
from fastops.ops.order.rule import OrderStatistic

_ENDLESS = 2**62  # rounds


class ClippedStats(NamedTuple):
    """The mean, the median and the standard deviation of what survives clipping."""

    mean: Any
    median: Any
    std: Any


def _as_sigma(sigma: Any, name: str) -> float:
    is_number = isinstance(sigma, Real) and not isinstance(sigma, bool)
    if not is_number or not as_float(sigma) > 0:
        raise (ValueError if is_number else TypeError)(
            f"{name}={sigma!r} must be a positive number"
        )
    return as_float(sigma)


def _is_second(choice: Any, name: str, options: tuple[str, str]) -> bool:
    if not isinstance(choice, str) or choice not in options:
        error = ValueError if isinstance(choice, str) else TypeError
        hint = ": fastops cannot call a function" * callable(choice)
        raise error(f"{name}={choice!r} must be {options[0]!r} or {options[1]!r}{hint}")
    return choice == options[1]


@Memo
def clipping_op(
    name: str, lanes: tuple[Any, Any, Any, Any], nodata: Any, *options: Any
) -> OrderStatistic:
    sigma, lower, upper, maxiters, cenfunc, stdfunc, ddof = options
    sigma = _as_sigma(sigma, "sigma")
    if maxiters is None or (isinstance(maxiters, float) and maxiters == inf):
        maxiters = _ENDLESS
    if (maxiters := as_integer(maxiters, "maxiters", "an integer or None")) < 1:
        raise ValueError(f"maxiters={maxiters} must be at least 1, or None for no limit")
    if (ddof := as_integer(ddof, "std_ddof")) < 0:
        raise ValueError(f"std_ddof={ddof} must not be negative")
    measure = Clipped(
        sigma if lower is None else _as_sigma(lower, "sigma_lower"),
        sigma if upper is None else _as_sigma(upper, "sigma_upper"),
        min(maxiters, _ENDLESS),
        _is_second(cenfunc, "cenfunc", ("median", "mean")),
        _is_second(stdfunc, "stdfunc", ("std", "mad_std")),
        as_float(ddof),
    )
    statistic = make_statistic(name, measure, *lanes, nodata)
    return OrderStatistic(statistic._replace(skips_nan=True), HALF)


def sigma_clipped_stats(
    x: Any,
    axis: Any = None,
    keepdim: bool = False,
    *,
    sigma: float = 3.0,
    sigma_lower: float | None = None,
    sigma_upper: float | None = None,
    maxiters: int | None = 5,
    cenfunc: Literal["median", "mean"] = "median",
    stdfunc: Literal["std", "mad_std"] = "std",
    std_ddof: int = 0,
    where: Any = None,
    nodata: Any = None,
    keepdims: bool | None = None,
    dim: Any = None,
) -> ClippedStats:
    """Compute the mean, median and standard deviation of what survives sigma clipping.

    NaN and infinities are left out first. Each round takes a centre and a spread from the
    survivors, and keeps what lies between the bounds, ends included. It stops when nothing goes.
    The last round's bounds are then applied to all values, as astropy does along an axis.

    Parameters
    ----------
    x : array_like or view
        Booleans, integers or floats. A `grouped` view, or a groupby object, gives results for each
        group.
    axis : int, sequence of int or None, default None
        The axes to reduce: all for None. With xarray, dimension names too.
    keepdim : bool, default False
        Whether the reduced axes stay in the results, with size 1.
    sigma : float, default 3.0
        How many spreads from the centre each bound lies.
    sigma_lower, sigma_upper : float, optional
        The same for one side. Infinity leaves that side alone.
    maxiters : int or None, default 5
        The most rounds, or None for no limit.
    cenfunc : {"median", "mean"}, default "median"
        The centre.
    stdfunc : {"std", "mad_std"}, default "std"
        The spread: the standard deviation about the mean, or the normal-scaled MAD.
    std_ddof : int, default 0
        Subtracted from the count in the standard deviation that is returned.
    where : array_like of bool, optional
        Entries where it is false are left out, like masked ones. It broadcasts to `x`.
    nodata : scalar, optional
        A value that marks missing entries.
    keepdims, dim : optional
        Other spellings of `keepdim` and `axis`.

    Returns
    -------
    mean, median, std : array
        In a named tuple, each with the shape, container and dtype of a median. They are worked out
        in float64.

    Notes
    -----
    **Zero size.** A lane with no survivor gives NaN, with no warning.

    **Gradient.** None flows through it: the backward pass raises NotImplementedError.

    Examples
    --------
    >>> fastops.sigma_clipped_stats([1.0, 3.0] * 10 + [1000.0, np.nan])
    ClippedStats(mean=np.float64(2.0), median=np.float64(2.0), std=np.float64(1.0))
    """
    options = sigma, sigma_lower, sigma_upper, maxiters, cenfunc, stdfunc, std_ddof
    stats: ClippedStats = _find_stats(x, where, (axis, dim, keepdim, keepdims), nodata, *options)
    return stats


def _find_stats(x: Any, where: Any, *arguments: Any) -> Any:
    if is_compiling():
        return call_outside_graph(_find_stats, x, where, *arguments)
    op = clipping_op("sigma_clipped_stats", *arguments)
    return ClippedStats(*map(unbox, apply(*op.with_operands(x, where))))


def _with_a_mask(op: Reduction, x: Any, where: Any) -> tuple[Any, tuple[Any, ...]]:
    """The call, for a masked array if x is plain. That keeps its dtype."""
    if not find_adapter(type(x)):
        plain, inputs = as_plain_call(*op.with_operands(x, where))
        assert isinstance(plain, Reduction)
        x, where, _ = plain.split(inputs)
        op, x = plain, np.ma.MaskedArray(x)
    return op.replace(keeps_dtype=np.ma.isMaskedArray(x)).with_operands(x, where)


def _clip(x: Any, where: Any, return_bounds: Any, *arguments: Any) -> Any:
    if is_compiling():
        return call_outside_graph(_clip, x, where, return_bounds, *arguments)
    op, return_bounds = (
        clipping_op("sigma_clip", *arguments),
        as_flag(return_bounds, "return_bounds"),
    )
    values, own_where, adapter = x, where, adapter_of(x)
    lanes: Lanes = Transformed(op.lanes.axis)
    if view := adapter.as_view(op, x):
        if not isinstance(view.lanes, Groups):
            raise NotImplementedError("sigma_clip takes no other view than one of groups")
        values, own_where = view.x, view.adapt(where, "where")
        lanes = view.lanes._replace(transform=True)
    survivors = op.replace(gives=Gives.SURVIVORS, lanes=lanes)
    (clipped,) = apply(*_with_a_mask(survivors, values, own_where))
    if not return_bounds:
        return clipped
    return clipped, *map(unbox, apply(*op.replace(gives=Gives.BOUNDS).with_operands(x, where)))


def sigma_clip(
    x: Any,
    axis: Any = None,
    *,
    sigma: float = 3.0,
    sigma_lower: float | None = None,
    sigma_upper: float | None = None,
    maxiters: int | None = 5,
    cenfunc: Literal["median", "mean"] = "median",
    stdfunc: Literal["std", "mad_std"] = "std",
    std_ddof: int = 0,
    where: Any = None,
    nodata: Any = None,
    return_bounds: bool = False,
    dim: Any = None,
) -> Any:
    """Mark as missing the entries that sigma clipping rejects.

    Parameters
    ----------
    x : array_like or view
        Booleans, integers or floats. In a `grouped` view, each group is clipped by itself.
    axis, sigma, sigma_lower, sigma_upper, maxiters, cenfunc, stdfunc, std_ddof, where, nodata, dim
        As in `sigma_clipped_stats`. `std_ddof` has no effect here.
    return_bounds : bool, default False
        Whether to return the last round's bounds too.

    Returns
    -------
    clipped : array
        For NumPy input, a masked copy of `x`. Other containers get NaN or null, and so the dtype of
        a median. NaN, infinities and entries in no group are missing too.
    lower, upper : array
        Only with `return_bounds`: for each lane, in the dtype of a median.

    Notes
    -----
    **Zero size.** An empty array gives an empty result, and a lane with no value has NaN bounds.

    **Gradient.** None flows through it: the backward pass raises NotImplementedError.

    Examples
    --------
    >>> fastops.sigma_clip(np.array([1, 3, 2, 90, 2]), stdfunc="mad_std").tolist()
    [1, 3, 2, None, 2]
    """
    options = sigma, sigma_lower, sigma_upper, maxiters, cenfunc, stdfunc, std_ddof
    return _clip(x, where, return_bounds, (axis, dim, False, None), nodata, *options)
