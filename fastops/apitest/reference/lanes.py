"""Quantiles of the rows of a matrix, and their gradients, by a full sort.

`np.quantile` would not do: it overflows, and gives NaN beside an infinity.
"""

from collections.abc import Callable

import numpy as np
from numpy import ndarray

Place = Callable[[ndarray, ndarray], ndarray]


def _plotting_position(alpha: float, beta: float) -> Place:
    return lambda n, q: n * q + (alpha + q * (1 - alpha - beta)) - 1


# Where quantile q lies among n sorted values, counting from 0.
PICKING: dict[str, Place] = {
    "inverted_cdf": lambda n, q: np.ceil(n * q - 1),
    "closest_observation": lambda n, q: np.rint(n * q) - 1,
    "lower": lambda n, q: np.floor((n - 1) * q),
    "higher": lambda n, q: np.ceil((n - 1) * q),
    "nearest": lambda n, q: np.rint((n - 1) * q),
}
PLACES: dict[str, Place] = PICKING | {
    "linear": lambda n, q: (n - 1) * q,
    "midpoint": lambda n, q: (np.floor((n - 1) * q) + np.ceil((n - 1) * q)) / 2,
    "averaged_inverted_cdf": lambda n, q: (np.ceil(n * q - 1) + np.floor(n * q)) / 2,
    "interpolated_inverted_cdf": _plotting_position(0, 1),
    "hazen": _plotting_position(1 / 2, 1 / 2),
    "weibull": _plotting_position(0, 0),
    "median_unbiased": _plotting_position(1 / 3, 1 / 3),
    "normal_unbiased": _plotting_position(3 / 8, 3 / 8),
}
HALF = np.array([0.5])


class Quantiles:
    """`rows` has shape (lanes, n), with n > 0. Results have shape (q, lanes).

    Lanes with nothing `present` get arbitrary values, and no gradient.
    """

    def __init__(self, rows: ndarray, present: ndarray, q: ndarray, method: str) -> None:
        last = np.nan if rows.dtype.kind == "f" else np.iinfo(rows.dtype).max
        self.rows = np.where(present, rows, rows.dtype.type(last))
        self.sorted = np.sort(self.rows)
        counts = present.sum(axis=1)
        self.has_value = counts > 0
        place = np.clip(PLACES[method](counts, q[:, None]), 0, np.maximum(counts - 1, 0))
        self.weight = place - np.floor(place)
        self.lanes = np.arange(len(rows))
        self.ranks = np.floor(place).astype(np.int64), np.ceil(place).astype(np.int64)
        self.lower, self.upper = (self.sorted[self.lanes, rank] for rank in self.ranks)

    def interpolated(self) -> ndarray:
        """In extended precision. A midpoint is exact, or rounded once to float64."""
        a, b = self.lower.astype(np.longdouble), self.upper.astype(np.longdouble)
        values = np.where(self.weight == 0.5, self._midpoints(), a + (b - a) * self.weight)
        return np.where(a == b, a, np.where(np.isinf(a) | np.isinf(b), a + b, values))

    def _midpoints(self) -> ndarray:
        if self.lower.dtype.kind == "f":
            a, b = self.lower.astype(float), self.upper.astype(float)
            return np.asarray(np.where(np.isinf(a + b), a / 2 + b / 2, (a + b) / 2))
        # The sums of the high halves and of the low halves are both exact.
        wide = f"{self.lower.dtype.kind}8"
        (a_high, a_low), (b_high, b_low) = (
            np.divmod(side.astype(wide), 1 << 32) for side in (self.lower, self.upper)
        )
        midpoints: ndarray = (a_high + b_high) * 2.0**31 + (a_low + b_low) / 2
        return midpoints

    def gradient(self, upstream: ndarray) -> ndarray:
        """Each neighbour's weight is shared by the run of sorted floats that equal it."""
        starts = np.ones(self.sorted.shape, bool)
        starts[:, 1:] = self.sorted[:, 1:] != self.sorted[:, :-1]
        runs = np.cumsum(starts).reshape(starts.shape) - 1
        sizes = np.bincount(runs.ravel())
        totals = np.zeros(sizes.shape)
        for rank, weight in zip(self.ranks, (1 - self.weight, self.weight), strict=True):
            np.add.at(
                totals, runs[self.lanes, rank], np.where(self.has_value, upstream * weight, 0)
            )
        gradient = np.empty(starts.shape)
        np.put_along_axis(gradient, np.argsort(self.rows), (totals / sizes)[runs], axis=1)
        return gradient
