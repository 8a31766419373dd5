"""Windows along one axis whose lengths differ. The kernels know only their starts and stops."""

from dataclasses import dataclass, replace
from enum import IntEnum
from typing import Any

import numpy as np
from numpy import ndarray

from fastops._cpu.targets import load_loops


class Stop(IntEnum):
    AHEAD = 0
    AT_OWN_ROW = 1
    BEFORE_OWN_TIME = 2


@dataclass(frozen=True, eq=False)
class TimeSpans:
    times: ndarray  # int64 or float64, contiguous, and in order within each series
    series: ndarray  # the start of each, and then the end. No window has rows of two
    reaches: ndarray  # uint64 or float64: the most that a member lies before a window, and after
    stop: Stop
    description: str

    @property
    def size(self) -> int:
        return len(self.times)

    def bounds(self, first: int, count: int) -> ndarray:
        options = self.reaches, self.stop
        return load_loops().bound_spans(self.times, self.series, *options, first, count)

    def between(self, start: int, stop: int) -> "TimeSpans":
        series = self.series.clip(start, stop) - start
        return replace(self, times=self.times[start:stop], series=series)


@dataclass(frozen=True, eq=False)
class ListedSpans:
    listed: Any  # 2 x outputs
    description: str = "listed bounds"

    @property
    def size(self) -> int:
        return len(self.listed[0])

    def bounds(self, first: int, count: int) -> ndarray:
        own = [edges[first : first + count] for edges in self.listed]
        return np.asarray(np.clip(own, 0, self.size), np.uint32)

    def between(self, start: int, stop: int) -> "ListedSpans":
        return ListedSpans([edges[start:stop] - start for edges in self.listed])
