"""Sigma clipping and weighted medians: their inputs, their peers and their contests."""

import importlib
import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from importlib.util import find_spec
from typing import Any

import numpy as np

import fastops
from benchmarks.order_contests import scratch_bytes
from benchmarks.timing import Call, Contest
from benchmarks.workloads import Case, cast, draw_values


@dataclass(frozen=True)
class RobustCase:
    """The clipped statistics of data with 2% outliers, or a median with a weight for each item."""

    shape: tuple[int, ...]
    axis: int | None
    dtype: str = "float32"
    kind: str = "std"  # or "mad_std", or "weights" or "wide weights"
    pattern: str = "normal"

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def is_weighted(self) -> bool:
        return "weights" in self.kind

    def __str__(self) -> str:
        return f"{Case(self.shape, self.axis, self.dtype, pattern=self.pattern)} {self.kind}"


FLOATS = ("float32", "float64")
CLIPPING_TABLE = [
    RobustCase(shape, axis, dtype, kind)
    for kind in ("std", "mad_std")
    for dtype in FLOATS
    for shape, axis in [
        ((4_000_000,), None),
        ((20, 500, 500), 0),
        ((100, 200, 200), 0),
        ((4096, 900), 0),
    ]
]
WEIGHTS_TABLE = [
    RobustCase(shape, axis, dtype, "weights")
    for dtype in FLOATS
    for shape, axis in [((4_000_000,), 0), ((200, 20_000), 1), ((40, 100_000), 0)]
]


def make_values(case: RobustCase) -> np.ndarray:
    rng = np.random.default_rng(0)
    values = draw_values(rng, case.size, case.pattern)
    values[rng.random(case.size) < 0.02] += 20
    return cast(values, np.dtype(case.dtype)).reshape(case.shape)


def make_weights(case: RobustCase) -> np.ndarray:
    drawn = np.random.default_rng(1).random(case.shape)
    drawn = 10 ** (30 * drawn - 15) if case.kind == "wide weights" else drawn
    return drawn.astype(case.dtype if case.dtype in FLOATS else float)


def own_call(case: RobustCase, x: np.ndarray) -> Call:
    if case.is_weighted:
        options = {"method": "inverted_cdf", "weights": make_weights(case)}
        return partial(fastops.nanquantile, x, 0.5, case.axis, **options)
    return partial(fastops.sigma_clipped_stats, x, case.axis, stdfunc=case.kind)


def _astropy(stats: Any, case: RobustCase, x: np.ndarray) -> Call:
    return partial(stats.sigma_clipped_stats, x, axis=case.axis, stdfunc=case.kind)


def _reducers(reducers: Any, case: RobustCase, x: np.ndarray) -> Call:
    """It gives only the mean."""
    options = {"combine": "mean", "stdfunc": "std" if case.kind == "std" else "mad"}
    if x.ndim == 1 or case.axis is None:
        return partial(reducers.sigclip_combine_1d, x.ravel(), **options)
    return partial(reducers.sigclip_combine, np.moveaxis(x, case.axis, 0), **options)


def _numpy(numpy: Any, case: RobustCase, x: np.ndarray) -> Call:
    return partial(
        numpy.quantile, x, 0.5, case.axis, method="inverted_cdf", weights=make_weights(case)
    )


def _sklearn(stats: Any, case: RobustCase, x: np.ndarray) -> Call:
    """The function behind its weighted losses and binning. It has no public name."""
    columns = (np.moveaxis(own, case.axis or 0, 0) for own in (x, make_weights(case)))
    return partial(stats._weighted_percentile, *columns)


PEERS = {
    "astropy": ("astropy.stats", _astropy, False),
    "reducers": ("reducers", _reducers, False),
    "numpy": ("numpy", _numpy, True),
    "scikit-learn": ("sklearn.utils.stats", _sklearn, True),
}


def peer_call(name: str, case: RobustCase, x: np.ndarray) -> Call | None:
    module, prepare, is_weighted = PEERS[name]
    if is_weighted != case.is_weighted or not find_spec(module.partition(".")[0]):
        return None
    return prepare(importlib.import_module(module), case, x)


def _check(case: RobustCase, x: np.ndarray, result: Any) -> None:
    """The first lane, by a plain loop."""

    def first(array: np.ndarray) -> np.ndarray:
        lanes = array.ravel() if case.axis is None else np.moveaxis(array, case.axis, -1)
        return lanes.reshape(-1, lanes.shape[-1])[0].astype(float)

    lane = kept = first(x)
    if case.is_weighted:
        wanted = np.quantile(lane, 0.5, method="inverted_cdf", weights=first(make_weights(case)))
        np.testing.assert_equal(np.ravel(result)[0], wanted, str(case))
        return
    for _ in range(5):
        distances = abs(kept - (centre := np.median(kept)))
        width = 3 * (kept.std() if case.kind == "std" else 1.482602218505602 * np.median(distances))
        kept = kept[distances <= width]
    wanted = lane[abs(lane - centre) <= width].mean()
    np.testing.assert_allclose(np.ravel(result.mean)[0], wanted, 1e-5, 1e-6, err_msg=str(case))


def against_peers(case: RobustCase) -> Contest:
    calls = {"fastops": own_call(case, x := make_values(case))}
    _check(case, x, calls["fastops"]())
    calls |= {name: call for name in PEERS if (call := peer_call(name, case, x))}
    memory = round(scratch_bytes(calls["fastops"])[0] / max(16e6, x.nbytes / 10), 3)
    return Contest(str(case), case.size, {name: [call] for name, call in calls.items()}, memory)


def against_the_tables() -> Iterator[Contest]:
    for usual in (*CLIPPING_TABLE[:4], *WEIGHTS_TABLE[3:]):
        change = {"kind": "wide weights"} if usual.is_weighted else {"pattern": "heavy-tailed"}
        case = replace(usual, **change)
        ours, clean = own_call(case, x := make_values(case)), own_call(usual, make_values(usual))
        _check(case, x, ours())
        yield Contest(str(case), case.size, {"fastops": [ours], "clean": [clean]})
