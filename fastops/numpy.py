"""NumPy's signatures and conventions over the same kernels: write ``fnp.`` for ``np.``.

Shapes, dtypes, exceptions and warnings are those of the installed NumPy, and whatever the kernels
do not cover goes to it. Values differ only where NumPy's are wrong.
"""

from typing import Any

import numpy as np

from fastops._cpu.backend import CPU
from fastops._numpy_conventions import NO_VALUE, ORIGINALS, reduce_like_numpy
from fastops.ops import triangle

__all__ = [
    "median",
    "nanmedian",
    "nanpercentile",
    "nanquantile",
    "percentile",
    "quantile",
    "tril_indices",
    "tril_indices_from",
    "triu_indices",
    "triu_indices_from",
]


def median(
    a: Any, axis: Any = None, out: Any = None, overwrite_input: bool = False, keepdims: Any = False
) -> Any:
    """Compute the median, as ``numpy.median`` does.

    Parameters
    ----------
    a : array_like
        The values. Masks and units are honoured.
    axis : int, tuple of int or None, default None
        The axes to reduce.
    out : numpy.ndarray, optional
        Receives the result.
    overwrite_input : bool, default False
        Has no effect: the kernels need no copy and never modify `a`.
    keepdims : bool, optional
        Whether the reduced axes stay in the result, with size 1.

    Returns
    -------
    numpy.ndarray or scalar
        The shape and dtype that NumPy gives.

    Notes
    -----
    **Zero size.** NumPy's result, warning or exception.

    **Gradient.** None.

    Examples
    --------
    >>> fastops.numpy.median(np.array([3e38, 3.2e38], np.float32))
    np.float32(3.1e+38)
    """
    return reduce_like_numpy("median", a, axis, out, keepdims)


def nanmedian(
    a: Any,
    axis: Any = None,
    out: Any = None,
    overwrite_input: bool = False,
    keepdims: Any = NO_VALUE,
) -> Any:
    """Compute the median, ignoring NaN, as ``numpy.nanmedian`` does.

    Parameters
    ----------
    a : array_like
        The values. Masks and units are honoured.
    axis : int, tuple of int or None, default None
        The axes to reduce.
    out : numpy.ndarray, optional
        Receives the result.
    overwrite_input : bool, default False
        Has no effect: the kernels need no copy and never modify `a`.
    keepdims : bool, optional
        Whether the reduced axes stay in the result, with size 1.

    Returns
    -------
    numpy.ndarray or scalar
        The shape and dtype that NumPy gives.

    Notes
    -----
    **Zero size.** NumPy's result, warning or exception.

    **Gradient.** None.

    Examples
    --------
    >>> fastops.numpy.nanmedian([[1.0, np.nan], [3.0, 4.0]], axis=0)
    array([2., 4.])
    """
    return reduce_like_numpy("nanmedian", a, axis, out, keepdims)


def quantile(
    a: Any,
    q: Any,
    axis: Any = None,
    out: Any = None,
    overwrite_input: bool = False,
    method: str = "linear",
    keepdims: Any = False,
    *,
    weights: Any = None,
) -> Any:
    """Compute quantiles, as ``numpy.quantile`` does.

    Parameters
    ----------
    a : array_like
        The values. Masks and units are honoured.
    q : float or array_like of float
        Fractions from 0 to 1.
    axis : int, tuple of int or None, default None
        The axes to reduce.
    out : numpy.ndarray, optional
        Receives the result.
    overwrite_input : bool, default False
        Has no effect: the kernels need no copy and never modify `a`.
    method : str, default "linear"
        As in ``numpy.quantile``. These interpolate between two neighbours: ``"linear"``,
        ``"hazen"``, ``"weibull"``, ``"median_unbiased"``, ``"normal_unbiased"`` and
        ``"interpolated_inverted_cdf"``. These pick one of the values: ``"lower"``, ``"higher"``,
        ``"nearest"``, ``"inverted_cdf"`` and ``"closest_observation"``. These pick one or average
        two: ``"midpoint"`` and ``"averaged_inverted_cdf"``.
    keepdims : bool, optional
        Whether the reduced axes stay in the result, with size 1.
    weights : array_like, optional
        As in NumPy, for ``method="inverted_cdf"``.

    Returns
    -------
    numpy.ndarray or scalar
        The shape and dtype that NumPy gives.

    Notes
    -----
    **Zero size.** NumPy's result, warning or exception.

    **Gradient.** None.

    Examples
    --------
    >>> fastops.numpy.quantile([1, 2, 3, 4, 5], [0.25, 0.5])
    array([2., 3.])
    """
    return reduce_like_numpy(
        "quantile", a, axis, out, keepdims, q=q, method=method, weights=weights
    )


def nanquantile(
    a: Any,
    q: Any,
    axis: Any = None,
    out: Any = None,
    overwrite_input: bool = False,
    method: str = "linear",
    keepdims: Any = NO_VALUE,
    *,
    weights: Any = None,
) -> Any:
    """Compute quantiles, ignoring NaN, as ``numpy.nanquantile`` does.

    Parameters
    ----------
    a : array_like
        The values. Masks and units are honoured.
    q : float or array_like of float
        Fractions from 0 to 1.
    axis : int, tuple of int or None, default None
        The axes to reduce.
    out : numpy.ndarray, optional
        Receives the result.
    overwrite_input : bool, default False
        Has no effect: the kernels need no copy and never modify `a`.
    method : str, default "linear"
        As in ``numpy.quantile``. These interpolate between two neighbours: ``"linear"``,
        ``"hazen"``, ``"weibull"``, ``"median_unbiased"``, ``"normal_unbiased"`` and
        ``"interpolated_inverted_cdf"``. These pick one of the values: ``"lower"``, ``"higher"``,
        ``"nearest"``, ``"inverted_cdf"`` and ``"closest_observation"``. These pick one or average
        two: ``"midpoint"`` and ``"averaged_inverted_cdf"``.
    keepdims : bool, optional
        Whether the reduced axes stay in the result, with size 1.
    weights : array_like, optional
        As in NumPy, for ``method="inverted_cdf"``.

    Returns
    -------
    numpy.ndarray or scalar
        The shape and dtype that NumPy gives.

    Notes
    -----
    **Zero size.** NumPy's result, warning or exception.

    **Gradient.** None.

    Examples
    --------
    >>> fastops.numpy.nanquantile([1.0, np.nan, 3.0], 0.25)
    np.float64(1.5)
    """
    return reduce_like_numpy(
        "nanquantile", a, axis, out, keepdims, q=q, method=method, weights=weights
    )


def percentile(
    a: Any,
    q: Any,
    axis: Any = None,
    out: Any = None,
    overwrite_input: bool = False,
    method: str = "linear",
    keepdims: Any = False,
    *,
    weights: Any = None,
) -> Any:
    """Compute percentiles, as ``numpy.percentile`` does.

    Parameters
    ----------
    a : array_like
        The values. Masks and units are honoured.
    q : float or array_like of float
        Percentages from 0 to 100.
    axis : int, tuple of int or None, default None
        The axes to reduce.
    out : numpy.ndarray, optional
        Receives the result.
    overwrite_input : bool, default False
        Has no effect: the kernels need no copy and never modify `a`.
    method : str, default "linear"
        As in ``numpy.quantile``. These interpolate between two neighbours: ``"linear"``,
        ``"hazen"``, ``"weibull"``, ``"median_unbiased"``, ``"normal_unbiased"`` and
        ``"interpolated_inverted_cdf"``. These pick one of the values: ``"lower"``, ``"higher"``,
        ``"nearest"``, ``"inverted_cdf"`` and ``"closest_observation"``. These pick one or average
        two: ``"midpoint"`` and ``"averaged_inverted_cdf"``.
    keepdims : bool, optional
        Whether the reduced axes stay in the result, with size 1.
    weights : array_like, optional
        As in NumPy, for ``method="inverted_cdf"``.

    Returns
    -------
    numpy.ndarray or scalar
        The shape and dtype that NumPy gives.

    Notes
    -----
    **Zero size.** NumPy's result, warning or exception.

    **Gradient.** None.

    Examples
    --------
    >>> fastops.numpy.percentile([1, 2, 3, 4, 5], [25, 50])
    array([2., 3.])
    """
    return reduce_like_numpy(
        "percentile", a, axis, out, keepdims, q=q, method=method, weights=weights
    )


def nanpercentile(
    a: Any,
    q: Any,
    axis: Any = None,
    out: Any = None,
    overwrite_input: bool = False,
    method: str = "linear",
    keepdims: Any = NO_VALUE,
    *,
    weights: Any = None,
) -> Any:
    """Compute percentiles, ignoring NaN, as ``numpy.nanpercentile`` does.

    Parameters
    ----------
    a : array_like
        The values. Masks and units are honoured.
    q : float or array_like of float
        Percentages from 0 to 100.
    axis : int, tuple of int or None, default None
        The axes to reduce.
    out : numpy.ndarray, optional
        Receives the result.
    overwrite_input : bool, default False
        Has no effect: the kernels need no copy and never modify `a`.
    method : str, default "linear"
        As in ``numpy.quantile``. These interpolate between two neighbours: ``"linear"``,
        ``"hazen"``, ``"weibull"``, ``"median_unbiased"``, ``"normal_unbiased"`` and
        ``"interpolated_inverted_cdf"``. These pick one of the values: ``"lower"``, ``"higher"``,
        ``"nearest"``, ``"inverted_cdf"`` and ``"closest_observation"``. These pick one or average
        two: ``"midpoint"`` and ``"averaged_inverted_cdf"``.
    keepdims : bool, optional
        Whether the reduced axes stay in the result, with size 1.
    weights : array_like, optional
        As in NumPy, for ``method="inverted_cdf"``.

    Returns
    -------
    numpy.ndarray or scalar
        The shape and dtype that NumPy gives.

    Notes
    -----
    **Zero size.** NumPy's result, warning or exception.

    **Gradient.** None.

    Examples
    --------
    >>> fastops.numpy.nanpercentile([1.0, np.nan, 3.0], 25)
    np.float64(1.5)
    """
    return reduce_like_numpy(
        "nanpercentile", a, axis, out, keepdims, q=q, method=method, weights=weights
    )


def _indices(name: str, n: Any, k: Any, m: Any) -> tuple[np.ndarray, np.ndarray]:
    m = n if m is None else m
    if all(type(value) is int or isinstance(value, np.integer) for value in (n, m, k)):
        rows, cols = triangle.indices_op(name, max(n, 0), max(m, 0), k, np.intp).compute(CPU)[0]
    else:
        rows, cols = ORIGINALS[name](n, k, m)
    return rows, cols


def _indices_from(name: str, arr: Any, k: Any) -> tuple[np.ndarray, np.ndarray]:
    if arr.ndim != 2:
        raise ValueError("input array must be 2-d")
    return _indices(name, arr.shape[0], k, arr.shape[1])


def tril_indices(n: Any, k: Any = 0, m: Any = None) -> tuple[np.ndarray, np.ndarray]:
    """Return the indices of the lower triangle, as ``numpy.tril_indices`` does.

    Parameters
    ----------
    n : int
        The number of rows.
    k : int, default 0
        The diagonal at the edge of the triangle: 0 is the main one, and positive is above it.
    m : int, optional
        The number of columns. The default is `n`.

    Returns
    -------
    tuple of numpy.ndarray
        The rows and the columns, as intp, in row-major order.

    Notes
    -----
    **Zero size.** An empty triangle gives two empty arrays.

    **Gradient.** None.

    Examples
    --------
    >>> fastops.numpy.tril_indices(2)
    (array([0, 1, 1]), array([0, 0, 1]))
    """
    return _indices("tril_indices", n, k, m)


def tril_indices_from(arr: Any, k: Any = 0) -> tuple[np.ndarray, np.ndarray]:
    """Return the indices of the lower triangle, as ``numpy.tril_indices_from`` does.

    Parameters
    ----------
    arr : array
        A matrix, of which only the shape is read.
    k : int, default 0
        The diagonal at the edge of the triangle: 0 is the main one, and positive is above it.

    Returns
    -------
    tuple of numpy.ndarray
        The rows and the columns, as intp, in row-major order.

    Notes
    -----
    **Zero size.** An empty triangle gives two empty arrays.

    **Gradient.** None.

    Examples
    --------
    >>> fastops.numpy.tril_indices_from(np.eye(2))
    (array([0, 1, 1]), array([0, 0, 1]))
    """
    return _indices_from("tril_indices", arr, k)


def triu_indices(n: Any, k: Any = 0, m: Any = None) -> tuple[np.ndarray, np.ndarray]:
    """Return the indices of the upper triangle, as ``numpy.triu_indices`` does.

    Parameters
    ----------
    n : int
        The number of rows.
    k : int, default 0
        The diagonal at the edge of the triangle: 0 is the main one, and positive is above it.
    m : int, optional
        The number of columns. The default is `n`.

    Returns
    -------
    tuple of numpy.ndarray
        The rows and the columns, as intp, in row-major order.

    Notes
    -----
    **Zero size.** An empty triangle gives two empty arrays.

    **Gradient.** None.

    Examples
    --------
    >>> fastops.numpy.triu_indices(2)
    (array([0, 0, 1]), array([0, 1, 1]))
    """
    return _indices("triu_indices", n, k, m)


def triu_indices_from(arr: Any, k: Any = 0) -> tuple[np.ndarray, np.ndarray]:
    """Return the indices of the upper triangle, as ``numpy.triu_indices_from`` does.

    Parameters
    ----------
    arr : array
        A matrix, of which only the shape is read.
    k : int, default 0
        The diagonal at the edge of the triangle: 0 is the main one, and positive is above it.

    Returns
    -------
    tuple of numpy.ndarray
        The rows and the columns, as intp, in row-major order.

    Notes
    -----
    **Zero size.** An empty triangle gives two empty arrays.

    **Gradient.** None.

    Examples
    --------
    >>> fastops.numpy.triu_indices_from(np.eye(2))
    (array([0, 0, 1]), array([0, 1, 1]))
    """
    return _indices_from("triu_indices", arr, k)
