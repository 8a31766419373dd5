"""pandas' groupby and resample objects as views.

Their numbers of groups are private. The public `ngroup` and `size` take 1.3 times as long for text
keys, twice as long for integers and over ten times for categories.
"""

from typing import Any

import pandas as pd
from pandas.api.typing import Resampler

from fastops._core.lanes import Groups, Keys
from fastops._core.views import View
from fastops._cpu.grouping import Grouping
from fastops._interop.views import ViewAdapter


def _check_options(source: Any) -> None:
    if int(pd.__version__.partition(".")[0]) < 3:
        raise TypeError(
            f"a {type(source).__name__} needs pandas 3: upgrade it, or use fastops.grouped(x, by)"
        )
    if isinstance(source, Resampler):
        if "_groupby" in vars(source):
            raise TypeError(
                "groupby(...).resample(...) is not a view: "
                "pass x.groupby([key, pd.Grouper(freq=...)])"
            )
        if isinstance(source.ax, pd.PeriodIndex):
            raise TypeError("resample over periods is not a view: call to_timestamp first")


class _GroupBy(View):
    __slots__ = ("source",)

    def __init__(self, source: Any) -> None:
        _check_options(source)
        self.source, index = source, source._grouper.result_index
        if isinstance(source, Resampler) and source._timegrouper._arrow_dtype is not None:
            index = index.astype(source._timegrouper._arrow_dtype)
        grouping = Grouping.of_numbers(source._grouper.ids, len(index), Keys((index,), (None,)))
        super().__init__(source._obj_with_exclusions, Groups((0,), grouping))

    def adapt_where(self, where: Any) -> Any:
        sorter = self.source if isinstance(self.source, Resampler) else self.source.keys
        if where is not None and getattr(sorter, "_indexer", None) is not None:
            raise ValueError(
                "pandas has sorted the rows of this view, so where no longer fits them: "
                "sort x and where by time first"
            )
        return where

    def relabel(self, result: Any, q: Any) -> Any:
        if self.source.as_index:
            return result
        frame = result.to_frame() if result.ndim == 1 else result
        taken = [at for at, name in enumerate(frame.index.names) if name in frame.columns]
        if len(taken) == frame.index.nlevels:
            return frame.reset_index(drop=True)
        return frame.droplevel(taken).reset_index()


class _Adapter(ViewAdapter):
    def open(self, x: Any) -> View:
        return _GroupBy(x)


ADAPTER = _Adapter()
