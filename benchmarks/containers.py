"""fastops on xarray and pandas objects, against their own methods and against the bare data."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

import fastops

Comparison = tuple[str, dict[str, Callable[[], Any]]]

QUARTILES = [0.25, 0.5, 0.75]


def _gappy(shape: tuple[int, ...], dtype: type = np.float64) -> np.ndarray:
    rng = np.random.default_rng(0)
    data = rng.standard_normal(shape, dtype)
    data[rng.random(shape, np.float32) < 0.1] = np.nan
    return data


def _cube(shape: tuple[int, int, int]) -> xr.DataArray:
    times = pd.date_range("2020", periods=shape[0])
    coords = {"time": times, "y": np.arange(shape[1]), "x": np.arange(shape[2]), "band": "red"}
    return xr.DataArray(_gappy(shape, np.float32), coords, ("time", "y", "x"), "a", {"units": "K"})


def _on_xarray() -> Iterator[Comparison]:
    for job, shape in (("composite", (40, 500, 512)), ("overhead", (5, 4, 3))):
        cube = _cube(shape)
        yield (
            f"xarray {job}: median of {shape} over time",
            {
                "fastops": partial(fastops.nanmedian, cube, "time"),
                "bare": partial(fastops.nanmedian, cube.data, 0),
                "xarray": partial(cube.median, "time"),
            },
        )
        other = cube.copy()
        yield (
            f"xarray overhead: equal of {shape}",
            {
                "fastops": partial(fastops.equal, cube, other),
                "bare": partial(fastops.equal, cube.data, other.data),
                "xarray": partial(np.equal, cube, other),
            },
        )
    for kind, x in (("DataArray", cube), ("Dataset", cube.to_dataset())):
        yield (
            f"xarray overhead: quartiles of a {kind} of {cube.shape} over time",
            {
                "fastops": partial(fastops.nanquantile, x, QUARTILES, "time"),
                "bare": partial(fastops.nanquantile, cube.data, QUARTILES, 0),
                "xarray": partial(x.quantile, QUARTILES, "time"),
            },
        )


def _median(label: str, x: Any, bare: np.ndarray, axis: int) -> Comparison:
    return (
        f"{label} of {x.shape}, axis {axis}",
        {
            "fastops": partial(fastops.nanmedian, x, axis),
            "bare": partial(fastops.nanmedian, bare, axis),
            "pandas": partial(x.median, axis=axis),
        },
    )


def _on_pandas() -> Iterator[Comparison]:
    frame = pd.DataFrame(_gappy((500_000, 20)))
    data = frame.to_numpy()
    for axis in (0, 1):
        yield _median("DataFrame.median", frame, data, axis)
        by_column = pd.concat([frame[name].copy() for name in frame], axis=1)
        yield _median("DataFrame.median, a block for each column,", by_column, data, axis)
        for dtype in ("Float64", "float64[pyarrow]"):
            label, calls = _median(f"DataFrame.median, {dtype},", frame.astype(dtype), data, axis)
            if axis:
                del calls["pandas"]  # this case is for the overhead alone
            yield label, calls
    frame = pd.DataFrame(_gappy((20_000, 20)))
    yield (
        f"DataFrame.quantile of {frame.shape} with NaN, axis 1",
        {
            "fastops": partial(fastops.nanquantile, frame, QUARTILES, 1),
            "bare": partial(fastops.nanquantile, frame.to_numpy(), QUARTILES, 1),
            "pandas": partial(frame.quantile, QUARTILES, axis=1),
        },
    )
    small = pd.DataFrame(_gappy((10, 4)))
    yield _median("pandas overhead: median", small, small.to_numpy(), 0)
    yield _median("pandas overhead: median, mixed,", small.astype({0: "f4"}), small.to_numpy(), 0)
    for size in (10, 5_000_000):
        series = pd.Series(_gappy((size,)))
        yield _median("pandas overhead: median", series, series.to_numpy(), 0)
    for x in (small, series):
        yield (
            f"pandas overhead: equal of {x.shape}",
            {
                "fastops": partial(fastops.equal, x, x),
                "bare": partial(fastops.equal, x.to_numpy(), x.to_numpy()),
                "pandas": partial(np.equal, x, x),
            },
        )


def comparisons() -> Iterator[Comparison]:
    """A label, and the calls to time in turn: "fastops", "bare" and the library's own."""
    yield from _on_xarray()
    yield from _on_pandas()
