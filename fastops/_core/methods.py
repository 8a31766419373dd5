"""NumPy's quantile methods as numbers, so that every back end evaluates the same formula."""

from typing import NamedTuple


class Method(NamedTuple):
    """Places quantile q of n sorted values, counting from 0, at

        (n - shift) * q + (alpha + q * slope) - offset

    which rounds just as NumPy's expressions do. The fraction of that place is the weight of the
    upper neighbour. A method that `snaps` replaces it: by 0 below the `threshold`, by `above`
    above it, and on it by `at_even` or `at_odd`, after the rank of the lower neighbour.
    """

    shift: float = 0
    alpha: float = 0
    slope: float = 0
    offset: float = 0
    snaps: bool = False
    threshold: float = 0
    at_even: float = 0
    at_odd: float = 0
    above: float = 0

    @property
    def picks(self) -> bool:
        """Whether every result is one of the values."""
        return self.snaps and 0.5 not in (self.at_even, self.at_odd, self.above)


def _plotting_positions(alpha: float) -> Method:
    return Method(alpha=alpha, slope=1 - alpha - alpha, offset=1)


METHODS = {
    "inverted_cdf": Method(offset=1, snaps=True, above=1),
    "averaged_inverted_cdf": Method(offset=1, snaps=True, at_even=0.5, at_odd=0.5, above=1),
    "closest_observation": Method(offset=1.5, snaps=True, at_even=1, above=1),
    "interpolated_inverted_cdf": Method(offset=1),
    "hazen": _plotting_positions(0.5),
    "weibull": _plotting_positions(0),
    "linear": Method(shift=1),
    "median_unbiased": _plotting_positions(1 / 3),
    "normal_unbiased": _plotting_positions(3 / 8),
    "lower": Method(shift=1, snaps=True),
    "higher": Method(shift=1, snaps=True, above=1),
    "midpoint": Method(shift=1, snaps=True, above=0.5),
    "nearest": Method(shift=1, snaps=True, threshold=0.5, at_odd=1, above=1),
}

SCIPY_RANK = "floor of n * q"  # of SciPy's filters, and no method of a public function
ALL_METHODS = METHODS | {SCIPY_RANK: Method(snaps=True)}
