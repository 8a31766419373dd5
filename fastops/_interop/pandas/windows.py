"""pandas' rolling and expanding objects as views, also those of a groupby.

The selected columns, the groups and `as_index` have no public names.
"""

from typing import Any

import numpy as np
import pandas as pd
from pandas.api.indexers import BaseIndexer
from pandas.api.typing import Expanding, Rolling

from fastops._core.footprints import Footprint
from fastops._core.lanes import Windows
from fastops._core.views import View
from fastops._cpu.grouping import Grouping
from fastops._cpu.spans import ListedSpans
from fastops._cpu.times import is_duration, make_spans
from fastops._interop.pandas.grouping import read_times
from fastops._interop.pandas.labels import as_levels
from fastops._interop.pandas.views import check_version, grouping_of
from fastops._interop.views import ViewAdapter


def _check_options(source: Any) -> None:
    check_version(source, "fastops.rolling(x, window)")
    if source.win_type is not None:
        raise TypeError(f"win_type={source.win_type!r} weights a window, which fastops cannot do")
    if not isinstance(source, Rolling | Expanding):
        raise TypeError(f"x is a {type(source).__name__}, which has no order statistics")
    if source.method != "single":
        raise ValueError(f"method={source.method!r} is not supported: use the default")


def _spans(source: Any, times: Any, within: Grouping | None) -> Any:
    labels = read_times(times)
    if not times.is_monotonic_increasing and labels.values.dtype.kind in "mM":
        ticks = labels.values.view(np.int64)
        falls = times.is_monotonic_decreasing if within is None else _falls(ticks, within)
        # Then pandas looks back in the order of the rows.
        unit = labels.values.dtype.str.replace("M", "m", 1)
        labels = labels._replace(values=np.where(falls, ~ticks, ticks).view(unit))
    return make_spans(source.window, labels, bool(source.center), source.closed or "right", within)


def _falls(ticks: np.ndarray, within: Grouping) -> Any:
    """For each row, whether its group's times decrease."""
    stops, ordered = within.sizes.cumsum(dtype=np.intp), np.append(ticks[within.members], 0)
    falls = ordered[stops - 1] < ordered[stops - within.sizes]
    return np.append(falls, False)[within.group_numbers()]


def _lanes(source: Any, rows: int, within: Grouping | None) -> Windows:
    window, least = source.window, source.min_periods
    if isinstance(source, Expanding):
        window = Footprint((-rows,), (rows + 1,))
    elif isinstance(window, BaseIndexer):
        if within is not None:
            raise TypeError("a BaseIndexer within groups is not supported: pass a count or a span")
        least = window.window_size if least is None else least
        options = {"min_periods": least, "center": source.center, "closed": source.closed}
        window = ListedSpans(window.get_window_bounds(num_values=rows, step=None, **options))
        if any(len(edges) != rows for edges in window.listed):
            raise ValueError(
                f"the BaseIndexer must give a start and an end for each of {rows} rows"
            )
    elif is_duration(window):
        window = _spans(source, source._on, within)
    else:
        length, closed = int(window), source.closed or "right"
        least = length if least is None else least
        if least > length:
            raise ValueError(f"min_periods={least} is above the {length} items of a window")
        stop = 1 + ((length - 1) // 2 if source.center or not length else 0)
        start = stop - length - (closed in ("left", "both"))
        stop -= closed in ("left", "neither")
        window = Footprint((start,), (max(stop - start, 1),))
        least = least if stop > start else 2
    return Windows((0,), window, int(least or 0), within=within)


def values_in_windows(source: Any) -> Any:
    _check_options(source)
    x = source._selected_obj
    if x.ndim == 2 and source.on is not None and not isinstance(source.on, pd.Index):
        return x.drop(columns=[source.on], errors="ignore")
    return x


class WindowsView(View):
    __slots__ = ("source",)
    lanes: Windows

    def __init__(self, source: Any, x: Any) -> None:
        self.source, grouper = source, vars(source).get("_grouper")  # a miss in getattr is slow
        super().__init__(x, _lanes(source, len(x), grouper and grouping_of(grouper)))

    def _with_times(self, result: Any) -> Any:
        """pandas puts the column of `on` back."""
        source, times = self.source, self.source._on
        if source.on is None or self.x.ndim == 1 or times.equals(self.x.index):
            return result
        if times.name in result.index.names and times.name not in self.x.columns:
            return result
        names, column = source._selected_obj.columns, pd.Series(times, result.index)
        if times.name in result.columns or times.name not in names:
            result[times.name] = column
        else:
            width = result.shape[1] // max(self.x.shape[1], 1)
            result.insert(names.get_loc(times.name) * width, times.name, column)
        return result

    def _by_groups(self, result: Any, grouping: Any) -> Any:
        grouper = self.source._grouper
        rows = grouping.members
        (levels, codes), names = as_levels(result.index), result.index.names
        result = result.reset_index(drop=True).take(rows)
        result.index = pd.MultiIndex(
            [*grouper.levels, *levels],
            [*(own.take(rows) for own in (*grouper.codes, *codes))],
            names=[*grouper.names, *names],
            verify_integrity=False,
        )
        return (
            result if self.source._as_index else result.reset_index(list(range(len(grouper.names))))
        )

    def relabel(self, result: Any) -> Any:
        result = self._with_times(result)
        if self.lanes.within is not None:
            return self._by_groups(result, self.lanes.within)
        step = self.source.step
        return result if step is None or (step and len(result) < 2) else result.iloc[::step]


class _Adapter(ViewAdapter):
    def open(self, x: Any) -> View:
        return WindowsView(x, values_in_windows(x))


ADAPTER = _Adapter()
