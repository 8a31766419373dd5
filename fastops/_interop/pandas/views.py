"""pandas' groupby and resample objects as views.

Their keys and codes are private. The public `ngroup` and `size` take 1.3 times as long for text
keys, twice as long for integers and over ten times for categories.
"""

from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd
from pandas.api.typing import Resampler

from fastops._core.containers import as_labels
from fastops._core.lanes import Groups, Keys, Lanes
from fastops._core.op import Reduction
from fastops._core.views import View
from fastops._cpu.grouping import Grouping
from fastops._interop.pandas.reductions import reduce_column, reduce_frame
from fastops._interop.views import ViewAdapter

_GROUPINGS: WeakKeyDictionary[Any, Grouping] = WeakKeyDictionary()  # as pandas keeps its own


def check_version(source: Any, instead: str) -> None:
    if int(pd.__version__.partition(".")[0]) < 3:
        raise TypeError(f"a {type(source).__name__} needs pandas 3: upgrade it, or use {instead}")


def _check_options(source: Any) -> None:
    check_version(source, "fastops.grouped(x, by)")
    if isinstance(source, Resampler):
        if "_groupby" in vars(source):
            raise TypeError(
                "groupby(...).resample(...) is not a view: "
                "pass x.groupby([key, pd.Grouper(freq=...)])"
            )
        if isinstance(source.ax, pd.PeriodIndex):
            raise TypeError("resample over periods is not a view: call to_timestamp first")


def _is_plain(dtype: Any) -> bool:
    """pandas may change the labels of objects and of categories."""
    return dtype != np.object_ and not isinstance(dtype, pd.CategoricalDtype)


def _has_plain_keys(source: Any) -> bool:
    """Columns, under the default options. Then our factoriser gives pandas' groups sooner."""
    if isinstance(source, Resampler) or not (source.sort and source.dropna and source.observed):
        return False
    return all(
        key.in_axis and _is_plain(getattr(key.grouping_vector, "dtype", np.dtype(object)))
        for key in source._grouper.groupings
    )


def _find_groups(source: Any) -> Grouping:
    grouper = source._grouper
    if _has_plain_keys(source):
        keys = (as_labels(key.grouping_vector)._replace(name=key.name) for key in grouper.groupings)
        return Grouping.of_all(list(map(Grouping, keys)))
    index = grouper.result_index
    if isinstance(source, Resampler) and source._timegrouper._arrow_dtype is not None:
        index = index.astype(source._timegrouper._arrow_dtype)
    return Grouping.of_numbers(grouper.ids, len(index), Keys((index,), (None,)))


def grouping_of(grouper: Any) -> Grouping:
    """For a groupby's windows, whose results pandas labels from the grouper's own codes."""
    if grouper not in _GROUPINGS:
        index = grouper.result_index
        _GROUPINGS[grouper] = Grouping.of_numbers(grouper.ids, len(index), Keys((index,), (None,)))
    return _GROUPINGS[grouper]


def values_in_groups(source: Any) -> Any:
    return source.obj if source.obj.ndim == 1 else source._obj_with_exclusions


def reduce_groups(op: Reduction, x: Any, lanes: Lanes) -> Any:
    """Without attributes."""
    reduce = reduce_frame if x.ndim == 2 else reduce_column
    return reduce(op.replace(lanes=lanes), x, None, None)[0]


class GroupByView(View):
    __slots__ = ("source",)

    def __init__(self, source: Any, x: Any) -> None:
        _check_options(source)
        self.source, grouper = source, source._grouper
        grouping = _GROUPINGS[grouper] = _GROUPINGS.get(grouper) or _find_groups(source)
        super().__init__(x, Groups((0,), grouping))

    def adapt(self, operand: Any, name: str) -> Any:
        sorter = self.source if isinstance(self.source, Resampler) else self.source.keys
        if operand is not None and getattr(sorter, "_indexer", None) is not None:
            raise ValueError(
                f"pandas has sorted the rows of this view, so {name} no longer fits them: "
                f"sort x and {name} by time first"
            )
        return operand

    def relabel(self, result: Any) -> Any:
        if self.source.as_index:
            return result
        frame = result.to_frame() if result.ndim == 1 else result
        taken = [at for at, name in enumerate(frame.index.names) if name in frame.columns]
        if len(taken) == frame.index.nlevels:
            return frame.reset_index(drop=True)
        return frame.droplevel(taken).reset_index()


class _Adapter(ViewAdapter):
    def open(self, x: Any) -> View:
        return GroupByView(x, values_in_groups(x))


ADAPTER = _Adapter()
