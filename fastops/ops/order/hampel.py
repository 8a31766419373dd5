"""The Hampel filter."""

from typing import Any, NamedTuple

from fastops._dispatch import apply, call_outside_graph, is_compiling
from fastops.ops.order.arguments import outliers_op
from fastops.ops.order.rolling import rolling


class Despiked(NamedTuple):
    """The values with each outlier replaced, and which entries were outliers."""

    values: Any
    outliers: Any


def hampel(
    x: Any,
    window: Any,
    axis: Any = None,
    threshold: float = 3.0,
    *,
    times: Any = None,
    where: Any = None,
    nodata: Any = None,
) -> Despiked:
    """Replace each outlier by the median of its window (the Hampel filter).

    An entry is an outlier if it lies more than `threshold` normal-scaled MADs from that median.
    Windows are centred, and cut short at the ends.

    Parameters
    ----------
    x : array_like or Grouped
        The values. In a `grouped` view, each window stays within its group.
    window : int, tuple of int, array of bool, or duration
        As in `rolling`.
    axis : int, name, or tuple of them, optional
        As in `rolling`.
    threshold : float, default 3.0
        For normal data, a number of standard deviations.
    times : array_like or name, optional
        As in `rolling`.
    where : array_like of bool, optional
        Entries where it is false are left out, like masked ones. It broadcasts to `x`.
    nodata : scalar, optional
        A value that marks missing entries.

    Returns
    -------
    values : array
        Like `x`, in the dtype of its median. Missing entries stay missing: NaN, NaT or masked.
    outliers : array of bool
        Which entries were replaced. A missing one never is.

    Notes
    -----
    **Zero size.** An empty array gives two empty results.

    **Gradient.** None flows through it: the backward pass raises NotImplementedError.

    Examples
    --------
    >>> values, outliers = fastops.hampel([1.0, 2.0, 90.0, 4.0, np.nan, 6.0], 5)
    >>> values
    array([ 1.,  2.,  3.,  4., nan,  6.])
    >>> np.flatnonzero(outliers)
    array([2])
    """
    if is_compiling():
        options = {"times": times, "where": where, "nodata": nodata}
        result: Despiked = call_outside_graph(hampel, x, window, axis, threshold, **options)
        return result
    view = rolling(x, window, axis, center=True, times=times)
    return Despiked(*apply(*outliers_op(threshold, nodata).with_operands(view, where)))
