"""One job of any family on a table, through a container and against that container's library."""

import importlib
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

import fastops
from benchmarks import groups
from benchmarks.accelerated import against_unedited
from benchmarks.timing import Call, Contest
from benchmarks.workloads import Case, make_array

# The libraries that can do each family's job themselves.
LIBRARIES = {
    "order": ("pandas", "xarray", "polars", "pyarrow", "scipy.sparse", "bottleneck"),
    "where": ("pandas", "xarray", "polars", "pyarrow"),
    "groups": ("pandas", "xarray", "polars"),
    "windows": ("pandas", "xarray", "polars", "bottleneck"),
    "boxes": ("xarray", "scipy.ndimage"),
    "weights": ("xarray",),
    "clipping": ("astropy.stats",),
}
ONLY_ACCELERATED = ("bottleneck", "scipy.ndimage", "astropy.stats")


@dataclass(frozen=True)
class Job:
    """A median down the rows of `values`."""

    family: str
    library: str
    values: Case
    extent: int  # the number of groups, or the length or side of a window
    is_accelerated: bool = False

    def __str__(self) -> str:
        extent = {"groups": "in {} groups", "windows": "window {}", "boxes": "box {0}x{0}"}
        extent |= {"where": "where", "weights": "weights", "clipping": "std"}
        through = f"accelerate({self.library})" if self.is_accelerated else self.library
        words = self.values, extent.get(self.family, "").format(self.extent), through
        return " ".join(filter(None, map(str, words)))


def _labels(job: Job) -> np.ndarray:
    return groups.make_labels(groups.GroupCase(job.values.shape, job.extent))


def _flags(job: Job) -> np.ndarray:
    return np.random.default_rng(2).random(job.values.shape[0]) < 0.7


def _on_views(make: Call) -> tuple[Call, Call]:
    return lambda: fastops.nanmedian(make()), lambda: make().median()


def _pandas(pd: Any, job: Job, x: np.ndarray) -> tuple[Call, Call]:
    frame, flags = pd.DataFrame(x), pd.Series(_flags(job))
    if job.family == "groups":
        return _on_views(partial(frame.assign(key=_labels(job)).groupby, "key"))
    if job.family == "windows":
        return _on_views(partial(frame.rolling, job.extent, 1))
    if job.family == "where":
        return partial(fastops.nanmedian, frame, 0, where=flags), lambda: frame[flags].median()
    return partial(fastops.nanmedian, frame, 0), frame.median


def _xarray(xr: Any, job: Job, x: np.ndarray) -> tuple[Call, Call]:
    array = xr.DataArray(x, {"key": ("t", _labels(job))}, ("t", "x"))
    if job.family == "groups":
        return _on_views(partial(array.groupby, "key"))
    if job.family in ("windows", "boxes"):
        dims = ("t", "x")[: 1 + (job.family == "boxes")]
        return _on_views(partial(array.rolling, dict.fromkeys(dims, job.extent), 1))
    ours = partial(fastops.nanmedian, array, "t")
    if job.family == "where":
        flags = xr.DataArray(_flags(job), dims="t")
        return partial(ours, where=flags), lambda: array.isel(t=flags).median("t")
    if job.family == "weights":  # which are equal, since xarray defines other quantiles
        weights = xr.DataArray(np.full(len(x), 0.1), dims="t")
        return partial(ours, weights=weights), lambda: array.weighted(weights).quantile(
            0.5, dim="t"
        )
    return ours, partial(array.median, "t")


def _polars(pl: Any, job: Job, x: np.ndarray) -> tuple[Call, Call]:
    frame, flags = pl.DataFrame(x, orient="row", nan_to_null=True), pl.Series(_flags(job))
    if job.family == "groups":
        keyed = frame.with_columns(key=_labels(job))
        return (
            lambda: fastops.nanmedian(fastops.grouped(keyed, "key")),
            lambda: keyed.group_by("key").median().sort("key"),
        )
    if job.family == "windows":
        moving = pl.all().rolling_median(job.extent, min_samples=1)
        return lambda: fastops.median(fastops.rolling(frame, job.extent)), partial(
            frame.select, moving
        )
    if job.family == "where":
        return partial(fastops.median, frame, 0, where=flags), lambda: frame.filter(flags).median()
    return partial(fastops.median, frame, 0), frame.median


def _pyarrow(pa: Any, job: Job, x: np.ndarray) -> tuple[Call, Call]:
    quantile = importlib.import_module("pyarrow.compute").quantile
    table = pa.table({str(at): pa.array(own, from_pandas=True) for at, own in enumerate(x.T)})
    flags = pa.array(_flags(job)) if job.family == "where" else None
    return (
        partial(fastops.median, table, 0, where=flags),
        lambda: [quantile(own) for own in (table.filter(flags) if flags else table).columns],
    )


def _sparse(sparse: Any, job: Job, x: np.ndarray) -> tuple[Call, Call]:
    """What is missing in the case is an implicit zero."""
    matrix = sparse.csc_array(np.nan_to_num(x.astype(float)))
    median = importlib.import_module("sklearn.utils.sparsefuncs").csc_median_axis_0
    return partial(fastops.median, matrix, 0), partial(median, matrix)


def _unedited(library: Any, job: Job, x: np.ndarray) -> Call:
    if job.family == "clipping":
        return partial(library.sigma_clipped_stats, x, axis=0, sigma=3.01)
    if job.family == "boxes":
        return partial(library.median_filter, np.nan_to_num(x), job.extent)
    x = x.astype(float) if x.itemsize < 4 else x  # which bottleneck has not compiled
    if job.family == "windows":
        return lambda: library.move_median(x, job.extent, 1, 0)
    return lambda: library.nanmedian(x, 0)


_CALLS = {
    "pandas": _pandas,
    "xarray": _xarray,
    "polars": _polars,
    "pyarrow": _pyarrow,
    "scipy.sparse": _sparse,
}


def against_its_library(job: Job) -> Contest:
    library, x = importlib.import_module(job.library), make_array(job.values)
    if job.library in ONLY_ACCELERATED:
        call, wide = (_unedited(library, job, own) for own in (x, x.astype(float)))
        return against_unedited(str(job), x.size, call, reference=wide)  # astropy sums in float32
    ours, theirs = _CALLS[job.library](library, job, x)
    if job.is_accelerated:
        return against_unedited(str(job), x.size, theirs)
    got, want = (np.ravel(np.asarray(call(), float)) for call in (ours, theirs))
    np.testing.assert_allclose(got, want, 1e-4, 1e-4, err_msg=str(job))
    return Contest(str(job), x.size, {"fastops": [ours], job.library: [theirs]})
