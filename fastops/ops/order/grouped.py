"""The view of an array's items by their labels."""

from typing import Any

import numpy as np

from fastops._core.arguments import as_flag, clean_axis
from fastops._core.containers import adapter_of
from fastops._core.lanes import Groups, Windows
from fastops._core.views import View, describe_values
from fastops._cpu.grouping import Grouping
from fastops._dispatch import call_outside_graph, is_compiling
from fastops.ops.order.keys import as_table, choose_keys


class Grouped(View):
    """The items of an array by their labels. Make one with `grouped`.

    Examples
    --------
    >>> fastops.grouped([3.0, 1.0, 4.0], ["b", "a", "b"])
    Grouped(ndarray of shape (3,), 2 groups along axis 0: ['a' 'b'])
    """

    __slots__ = ()
    lanes: Groups

    @property
    def keys(self) -> Any:
        """The label of each group, in the order of the results. Several keys give records."""
        return as_table(self.lanes.grouping.keys)

    def __repr__(self) -> str:
        axis, grouping, transform, windows = self.lanes
        values = describe_values(self.x) + (f", {windows.describe()}" if windows else "")
        keys = np.array2string(np.asarray(self.keys), threshold=6, max_line_width=999)
        return (
            f"Grouped({values}, {grouping.count} "
            f"group{'s' * (grouping.count != 1)} along axis {axis if axis[1:] else axis[0]!r}: "
            f"{keys}{', transform=True' * transform})"
        )


def _to_pool(windows: Windows) -> Windows:
    if windows.within is not None or len(windows.axis) > 1:
        raise ValueError("groups of windows need windows along one axis, and not within groups")
    if windows.min_count > 1:
        raise ValueError(f"min_count={windows.min_count} has no meaning where windows are pooled")
    return windows


def grouped(
    x: Any, by: Any, axis: Any = None, *, keys: Any = None, transform: bool = False
) -> Grouped:
    """Group the items of an array by labels, for any order statistic.

    Pass the result in place of `x`. It copies no values, and can be used again.

    Parameters
    ----------
    x : array_like or Rolling
        The values, in any container that the order statistics take. In a `rolling` view, each item
        brings its whole window into its group's lane.
    by : array_like, name, or tuple of them
        A label for each position along `axis`: integers, booleans, floats, dates, text or
        categories. NaN, NaT, None, ``pd.NA`` and masked labels belong to no group. A name is that
        of a column or a coordinate, such as ``"time.month"``. A tuple gives several keys.
    axis : int, name, or tuple of them, optional
        An axis for each dimension of `by`. It may be left out if `by` has as many dimensions as
        `x` or names its own, and for the rows of a frame.
    keys : array_like, optional
        The groups and their order. One that does not occur has no value, and other labels are
        left out. For several keys, a tuple for each group. The default is those that occur, sorted.
    transform : bool, default False
        Whether each item gets the result of its group, so that the shape is that of `x`.

    Returns
    -------
    Grouped
        In a result, its groups take the place of the axis, or of the first of several.

    Notes
    -----
    **Zero size.** No labels give no groups, but for those in `keys`.

    **Gradient.** None flows through a view: the backward pass raises NotImplementedError.

    Examples
    --------
    >>> delays = np.array([5.0, 40.0, np.nan, 7.0, 12.0])
    >>> by_carrier = fastops.grouped(delays, ["UA", "DL", "UA", "UA", "DL"])
    >>> by_carrier.keys
    array(['DL', 'UA'], dtype='<U2')
    >>> fastops.nanmedian(by_carrier)
    array([26.,  6.])
    >>> fastops.nanmedian(fastops.grouped(delays, [0, 1, 0, 0, 1], transform=True))
    array([ 6., 26.,  6.,  6., 26.])
    """
    if is_compiling():
        view: Grouped = call_outside_graph(grouped, x, by, axis, keys=keys, transform=transform)
        return view
    windows = None
    if isinstance(x, View) and isinstance(x.lanes, Windows):
        x, windows = x.x, _to_pool(x.lanes)
        axis = windows.axis if axis is None else axis
    transform = as_flag(transform, "transform")
    if isinstance(by, tuple) and not by:
        raise ValueError("by=() names no labels")
    x, axes, labels = adapter_of(x).group(x, by, clean_axis(axis))
    if windows and axes != windows.axis:
        raise ValueError(f"groups of windows must lie along their axis, {windows.axis[0]!r}")
    grouping = Grouping.of_all([Grouping(one) for one in labels])
    if keys is not None:
        grouping.choose(*choose_keys(grouping.keys, keys))
    return Grouped(x, Groups(axes, grouping, transform, windows))
