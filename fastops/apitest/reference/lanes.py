"""Quantiles of the rows of a matrix, and their gradients, by a full sort.

`np.quantile` would not do: it overflows, and gives NaN beside an infinity.
"""

from collections.abc import Callable

import numpy as np
from numpy import ndarray

from fastops.apitest.reference.arithmetic import interpolate, midpoint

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
        """In float64, rounded once."""
        a, b = self.lower.astype(float), self.upper.astype(float)
        values = np.where(
            self.weight == 0.5,
            midpoint(self.lower, self.upper),
            interpolate(self.lower, self.upper, self.weight),
        )
        values = np.where(np.isinf(a) | np.isinf(b), a + b, values)
        return np.where(self.lower == self.upper, a, values)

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
