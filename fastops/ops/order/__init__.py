"""Medians, quantiles and the median absolute deviation."""

from collections.abc import Sequence
from typing import Any, Literal, SupportsIndex

from fastops._core.op import public
from fastops.ops.order.arguments import mad_op, median_op, quantile_op
from fastops.ops.order.call import reduce

AxisLike = SupportsIndex | str | Sequence[SupportsIndex | str] | None


@public
def nanmedian(
    x: Any,
    axis: AxisLike = None,
    keepdim: bool = False,
    mode: Literal["avg", "min"] = "avg",
    name: str | None = None,
    *,
    keepdims: bool | None = None,
    out: Any = None,
    nodata: Any = None,
    where: Any = None,
    weights: Any = None,
    dim: AxisLike = None,
) -> Any:
    """Compute the exact median, ignoring NaN.

    Parameters
    ----------
    x : array_like or view
        Booleans, integers, floats or times, in any layout and byte order. It is never modified.
        A `grouped` or `rolling` view, or the like of pandas or xarray, gives a result for each
        group or window.
    axis : int, sequence of int or None, default None
        The axes to reduce: all for None, and none for ``()``. With xarray, dimension names too.
    keepdim : bool, default False
        Whether the reduced axes stay in the result, with size 1.
    mode : {"avg", "min"}, default "avg"
        For an even count, the midpoint of the two middle values or the lower one.
    name : str, optional
        The label of the node in a static program.
    keepdims : bool, optional
        NumPy's spelling of `keepdim`.
    out : array, optional
        Receives the values, and must have their shape and dtype. A pair also receives the indices.
    nodata : scalar, optional
        A value that marks missing entries.
    where : array_like of bool, optional
        Entries where it is false are left out, like masked ones. It broadcasts to `x`.
    weights : array_like, optional
        Finite and not negative, with the shape of the reduced axes or one that broadcasts to `x`.
        Integers are repeat counts. Floats go with the methods ``"inverted_cdf"`` and
        ``"averaged_inverted_cdf"``, which are a median's ``"min"`` and ``"avg"``.
    dim : int, sequence of int or None, optional
        The spelling of `axis` in torch and xarray.

    Returns
    -------
    values : array
        The shape of `x` without the reduced axes, in the same kind of container. Floats and times
        keep their dtype. Integers and booleans give float64, or their own dtype for ``"min"``.
    indices : array of int64
        Only for ``mode="min"`` with a single `axis`, in a named tuple with `values`: the first
        position of each value.

    Notes
    -----
    **Zero size.** A lane that is empty or all missing gives NaN (NaT for times) and index 0, with
    no warning. An integer result has no NaN: it is masked or `nodata`, or else a ValueError.

    **Gradient.** Each middle value shares its weight evenly among the entries equal to it. If
    indices are returned, all goes to that index. Missing entries get 0.

    Examples
    --------
    >>> x = np.array([[1.0, np.nan, 4.0], [9.0, 2.0, 5.0]])
    >>> fastops.nanmedian(x, axis=1)
    array([2.5, 5. ])
    >>> fastops.nanmedian(x, axis=1, mode="min")
    IndexedValues(values=array([1., 5.]), indices=array([0, 2]))
    >>> fastops.nanmedian(np.empty((0, 3)), axis=0)
    array([nan, nan, nan])
    """
    return reduce(
        median_op,
        ("nanmedian", axis, dim, keepdim, keepdims, nodata, mode),
        x,
        where,
        weights,
        out,
        name,
    )


@public
def median(
    x: Any,
    axis: AxisLike = None,
    keepdim: bool = False,
    mode: Literal["avg", "min"] = "avg",
    name: str | None = None,
    *,
    keepdims: bool | None = None,
    out: Any = None,
    nodata: Any = None,
    where: Any = None,
    weights: Any = None,
    dim: AxisLike = None,
) -> Any:
    """Compute the exact median. A NaN makes the result of its lane NaN.

    Masked entries, and entries equal to `nodata`, are still left out.

    Parameters
    ----------
    x : array_like or view
        Booleans, integers, floats or times, in any layout and byte order. It is never modified.
        A `grouped` or `rolling` view, or the like of pandas or xarray, gives a result for each
        group or window.
    axis : int, sequence of int or None, default None
        The axes to reduce: all for None, and none for ``()``. With xarray, dimension names too.
    keepdim : bool, default False
        Whether the reduced axes stay in the result, with size 1.
    mode : {"avg", "min"}, default "avg"
        For an even count, the midpoint of the two middle values or the lower one.
    name : str, optional
        The label of the node in a static program.
    keepdims : bool, optional
        NumPy's spelling of `keepdim`.
    out : array, optional
        Receives the values, and must have their shape and dtype. A pair also receives the indices.
    nodata : scalar, optional
        A value that marks missing entries.
    where : array_like of bool, optional
        Entries where it is false are left out, like masked ones. It broadcasts to `x`.
    weights : array_like, optional
        Finite and not negative, with the shape of the reduced axes or one that broadcasts to `x`.
        Integers are repeat counts. Floats go with the methods ``"inverted_cdf"`` and
        ``"averaged_inverted_cdf"``, which are a median's ``"min"`` and ``"avg"``.
    dim : int, sequence of int or None, optional
        The spelling of `axis` in torch and xarray.

    Returns
    -------
    values : array
        The shape of `x` without the reduced axes, in the same kind of container. Floats and times
        keep their dtype. Integers and booleans give float64, or their own dtype for ``"min"``.
    indices : array of int64
        Only for ``mode="min"`` with a single `axis`, in a named tuple with `values`: the first
        position of each value, or of the first NaN.

    Notes
    -----
    **Zero size.** A lane that is empty or all missing gives NaN (NaT for times) and index 0, with
    no warning. An integer result has no NaN: it is masked or `nodata`, or else a ValueError.

    **Gradient.** Each middle value shares its weight evenly among the entries equal to it. If
    indices are returned, all goes to that index. Missing entries get 0.

    Examples
    --------
    >>> fastops.median([[1.0, np.nan, 4.0], [9.0, 2.0, 5.0]], axis=1)
    array([nan,  5.])
    >>> fastops.median(np.array([7, 0, 0, 9], np.uint16), nodata=0)
    np.float64(8.0)
    """
    return reduce(
        median_op,
        ("median", axis, dim, keepdim, keepdims, nodata, mode),
        x,
        where,
        weights,
        out,
        name,
    )


@public
def nanquantile(
    x: Any,
    q: Any,
    axis: AxisLike = None,
    keepdim: bool = False,
    method: str = "linear",
    name: str | None = None,
    *,
    keepdims: bool | None = None,
    out: Any = None,
    nodata: Any = None,
    where: Any = None,
    weights: Any = None,
    dim: AxisLike = None,
) -> Any:
    """Compute exact quantiles, ignoring NaN.

    Parameters
    ----------
    x : array_like or view
        Booleans, integers, floats or times, in any layout and byte order. It is never modified.
        A `grouped` or `rolling` view, or the like of pandas or xarray, gives a result for each
        group or window.
    q : float or array_like of float
        Fractions from 0 to 1, in any order. Ask for all of them in one call: they share the work.
    axis : int, sequence of int or None, default None
        The axes to reduce: all for None, and none for ``()``. With xarray, dimension names too.
    keepdim : bool, default False
        Whether the reduced axes stay in the result, with size 1.
    method : str, default "linear"
        As in ``numpy.quantile``. These interpolate between two neighbours: ``"linear"``,
        ``"hazen"``, ``"weibull"``, ``"median_unbiased"``, ``"normal_unbiased"`` and
        ``"interpolated_inverted_cdf"``. These pick one of the values: ``"lower"``, ``"higher"``,
        ``"nearest"``, ``"inverted_cdf"`` and ``"closest_observation"``. These pick one or average
        two: ``"midpoint"`` and ``"averaged_inverted_cdf"``.
    name : str, optional
        The label of the node in a static program.
    keepdims : bool, optional
        NumPy's spelling of `keepdim`.
    out : array, optional
        Receives the result, and must have its shape and dtype.
    nodata : scalar, optional
        A value that marks missing entries.
    where : array_like of bool, optional
        Entries where it is false are left out, like masked ones. It broadcasts to `x`.
    weights : array_like, optional
        Finite and not negative, with the shape of the reduced axes or one that broadcasts to `x`.
        Integers are repeat counts. Floats go with the methods ``"inverted_cdf"`` and
        ``"averaged_inverted_cdf"``, which are a median's ``"min"`` and ``"avg"``.
    dim : int, sequence of int or None, optional
        The spelling of `axis` in torch and xarray.

    Returns
    -------
    array
        The shape of `q`, then that of `x` without the reduced axes, in the same kind of container.
        Floats and times keep their dtype. Integers and booleans give float64, or their own dtype
        for a method that picks one of the values.

    Notes
    -----
    **Zero size.** A lane that is empty or all missing gives NaN (NaT for times), with no warning.
    An integer result has no NaN: it is masked or `nodata`, or else a ValueError.

    **Gradient.** Each of the two neighbours shares its weight evenly among the entries equal to
    it. Missing entries get 0.

    Examples
    --------
    >>> fastops.nanquantile([4.0, np.nan, 1.0, 2.0, 3.0, 5.0], [0.1, 0.5])
    array([1.4, 3. ])
    >>> fastops.nanquantile([1.0, 2.0, np.inf], 0.5)
    np.float64(2.0)
    """
    arguments = "nanquantile", axis, dim, keepdim, keepdims, nodata, method, q
    return reduce(quantile_op, arguments, x, where, weights, out, name)


@public
def quantile(
    x: Any,
    q: Any,
    axis: AxisLike = None,
    keepdim: bool = False,
    method: str = "linear",
    name: str | None = None,
    *,
    keepdims: bool | None = None,
    out: Any = None,
    nodata: Any = None,
    where: Any = None,
    weights: Any = None,
    dim: AxisLike = None,
) -> Any:
    """Compute exact quantiles. A NaN makes the results of its lane NaN.

    Masked entries, and entries equal to `nodata`, are still left out.

    Parameters
    ----------
    x : array_like or view
        Booleans, integers, floats or times, in any layout and byte order. It is never modified.
        A `grouped` or `rolling` view, or the like of pandas or xarray, gives a result for each
        group or window.
    q : float or array_like of float
        Fractions from 0 to 1, in any order. Ask for all of them in one call: they share the work.
    axis : int, sequence of int or None, default None
        The axes to reduce: all for None, and none for ``()``. With xarray, dimension names too.
    keepdim : bool, default False
        Whether the reduced axes stay in the result, with size 1.
    method : str, default "linear"
        As in ``numpy.quantile``. These interpolate between two neighbours: ``"linear"``,
        ``"hazen"``, ``"weibull"``, ``"median_unbiased"``, ``"normal_unbiased"`` and
        ``"interpolated_inverted_cdf"``. These pick one of the values: ``"lower"``, ``"higher"``,
        ``"nearest"``, ``"inverted_cdf"`` and ``"closest_observation"``. These pick one or average
        two: ``"midpoint"`` and ``"averaged_inverted_cdf"``.
    name : str, optional
        The label of the node in a static program.
    keepdims : bool, optional
        NumPy's spelling of `keepdim`.
    out : array, optional
        Receives the result, and must have its shape and dtype.
    nodata : scalar, optional
        A value that marks missing entries.
    where : array_like of bool, optional
        Entries where it is false are left out, like masked ones. It broadcasts to `x`.
    weights : array_like, optional
        Finite and not negative, with the shape of the reduced axes or one that broadcasts to `x`.
        Integers are repeat counts. Floats go with the methods ``"inverted_cdf"`` and
        ``"averaged_inverted_cdf"``, which are a median's ``"min"`` and ``"avg"``.
    dim : int, sequence of int or None, optional
        The spelling of `axis` in torch and xarray.

    Returns
    -------
    array
        The shape of `q`, then that of `x` without the reduced axes, in the same kind of container.
        Floats and times keep their dtype. Integers and booleans give float64, or their own dtype
        for a method that picks one of the values.

    Notes
    -----
    **Zero size.** A lane that is empty or all missing gives NaN (NaT for times), with no warning.
    An integer result has no NaN: it is masked or `nodata`, or else a ValueError.

    **Gradient.** Each of the two neighbours shares its weight evenly among the entries equal to
    it. Missing entries get 0.

    Examples
    --------
    >>> fastops.quantile(np.array([-100, 100], np.int8), 0.5)
    np.float64(0.0)
    >>> fastops.quantile([10, 20, 30, 40], [0.25, 0.75], method="nearest")
    array([20, 30])
    """
    arguments = "quantile", axis, dim, keepdim, keepdims, nodata, method, q
    return reduce(quantile_op, arguments, x, where, weights, out, name)


@public
def nanmad(
    x: Any,
    axis: AxisLike = None,
    keepdim: bool = False,
    scale: float | Literal["normal"] = 1.0,
    name: str | None = None,
    *,
    keepdims: bool | None = None,
    out: Any = None,
    nodata: Any = None,
    where: Any = None,
    dim: AxisLike = None,
) -> Any:
    """Compute the exact median absolute deviation, ignoring NaN.

    This is ``median(abs(x - median(x))) / scale``, with no temporary array and no overflow.

    Parameters
    ----------
    x : array_like or view
        Booleans, integers, floats or times, in any layout and byte order. It is never modified.
        A `grouped` or `rolling` view, or the like of pandas or xarray, gives a result for each
        group or window.
    axis : int, sequence of int or None, default None
        The axes to reduce: all for None, and none for ``()``. With xarray, dimension names too.
    keepdim : bool, default False
        Whether the reduced axes stay in the result, with size 1.
    scale : float or "normal", default 1.0
        A positive divisor. ``"normal"`` estimates the standard deviation of normal data.
    name : str, optional
        The label of the node in a static program.
    keepdims : bool, optional
        NumPy's spelling of `keepdim`.
    out : array, optional
        Receives the result, and must have its shape and dtype.
    nodata : scalar, optional
        A value that marks missing entries.
    where : array_like of bool, optional
        Entries where it is false are left out, like masked ones. It broadcasts to `x`.
    dim : int, sequence of int or None, optional
        The spelling of `axis` in torch and xarray.

    Returns
    -------
    array
        The shape of `x` without the reduced axes, in the same kind of container. Floats keep their
        dtype, integers and booleans give float64, and times give timedelta64.

    Notes
    -----
    **Zero size.** A lane that is empty or all missing gives NaN (NaT for times), with no warning.

    **Gradient.** It flows through both medians. Missing entries get 0.

    Examples
    --------
    >>> fastops.nanmad([1.0, 2.0, np.nan, 4.0, 1000.0])
    np.float64(1.5)
    """
    return reduce(
        mad_op, ("nanmad", axis, dim, keepdim, keepdims, nodata, scale), x, where, None, out, name
    )
