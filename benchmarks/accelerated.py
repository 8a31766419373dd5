"""Other libraries' calls, unedited, with and without `accelerate`."""

import importlib
from collections.abc import Iterator
from functools import cache
from typing import Any

import numpy as np

import fastops
from benchmarks.timing import Call, Contest
from benchmarks.workloads import Case, make_array

QUARTILES = [0.25, 0.5, 0.75]


class Switch:
    """Only the first call of a round switches, and a round of short calls leaves that one out."""

    def __init__(self) -> None:
        self.acceleration: fastops.Acceleration | None = None

    def turn(self, on: bool) -> None:
        if on and not self.acceleration:
            self.acceleration = fastops.accelerate()
        elif self.acceleration and not on:
            self.acceleration = self.acceleration.stop()

    def around(self, call: Call, on: bool) -> Call:
        def switched() -> Any:
            if on != bool(self.acceleration):
                self.turn(on)
            return call()

        return switched


SWITCH = Switch()


def _as_floats(result: Any) -> np.ndarray:
    return np.asarray(result.to_array() if hasattr(result, "data_vars") else result, float)


def against_unedited(
    label: str, size: int, call: Call, is_taken: bool = True, reference: Call | None = None
) -> Contest:
    """`reference` gives the right result where the call itself may not."""
    SWITCH.turn(False)
    want = (reference or call)()
    with fastops.accelerate() as calls:
        np.testing.assert_allclose(_as_floats(call()), _as_floats(want), 1e-4, 1e-4, err_msg=label)
    assert (calls.taken and not calls.passed_on) if is_taken else calls.passed_on, calls
    contestants = {"fastops": [SWITCH.around(call, True)], "unedited": [SWITCH.around(call, False)]}
    return Contest(label, size, contestants)


@cache
def _library(name: str) -> Any:
    return importlib.import_module(name)


def _on_arrays(rows: int) -> dict[str, Call]:
    x, full = (make_array(Case((rows,), None, "float64", missing=m)) for m in (0.1, 0))
    table, whole_table = x.reshape(-1, 20), full.reshape(-1, 20)
    stack, image = x.reshape(20, -1), full.reshape(round(rows**0.5), -1)
    bn, ndimage, stats, scaling = map(
        _library, ("bottleneck", "scipy.ndimage", "astropy.stats", "sklearn.preprocessing")
    )
    steps = min(1000, len(table))
    return {
        "np.median": lambda: np.median(full),
        "np.nanmedian of columns": lambda: np.nanmedian(table, 0),
        "np.quantile of rows": lambda: np.quantile(whole_table, QUARTILES, 1),
        "np.nanquantile": lambda: np.nanquantile(x, 0.9),
        "np.percentile": lambda: np.percentile(full, [5, 95]),
        "np.nanpercentile of columns": lambda: np.nanpercentile(table, [5, 95], 0),
        "RobustScaler.fit": lambda: scaling.RobustScaler().fit(table).scale_,
        "QuantileTransformer.fit": lambda: (
            scaling.QuantileTransformer(n_quantiles=steps, subsample=None).fit(table).quantiles_
        ),
        "bn.median": lambda: bn.median(full),
        "bn.nanmedian of a stack": lambda: bn.nanmedian(stack, 0),
        "bn.move_median of 31": lambda: bn.move_median(x, 31, 1),
        "median_filter of 31": lambda: ndimage.median_filter(full, 31),
        "median_filter of 3x3": lambda: ndimage.median_filter(image, 3),
        "sigma_clipped_stats": lambda: stats.sigma_clipped_stats(image),
        "sigma_clipped_stats of a stack": lambda: stats.sigma_clipped_stats(stack, axis=0),
    }


def _on_pandas(rows: int) -> dict[str, Call]:
    pd, x = _library("pandas"), make_array(Case((rows,), None, "float64"))
    series = pd.Series(x, pd.date_range("2020", periods=rows, freq="min"))
    frame, nullable = pd.DataFrame(x.reshape(-1, 20)), series.astype("Float64")
    codes = np.random.default_rng(1).integers(round(rows**0.5), size=rows)
    long = pd.DataFrame({"key": codes, "text": np.char.add("key", codes.astype(str)), "x": x})
    return {
        "Series.median": lambda: series.median(),
        "Series.median, nullable": lambda: nullable.median(),
        "Series.quantile": lambda: series.quantile(QUARTILES),
        "DataFrame.median": lambda: frame.median(),
        "DataFrame.median of rows": lambda: frame.median(axis=1),
        "DataFrame.quantile": lambda: frame.quantile(0.9),
        "groupby.median": lambda: long.groupby("key")["x"].median(),
        "groupby.median of a frame": lambda: long.groupby("key").median(numeric_only=True),
        "groupby.quantile": lambda: long.groupby("key")["x"].quantile(QUARTILES),
        "groupby.transform": lambda: long.groupby("key")["x"].transform("median"),
        "groupby.median, text keys": lambda: long.groupby("text")["x"].median(),
        "resample.median": lambda: series.resample("h").median(),
        "resample.quantile": lambda: series.resample("D").quantile(0.9),
        "rolling.median": lambda: series.rolling(31, min_periods=1).median(),
        "rolling.quantile of a frame": lambda: frame.rolling(5).quantile(0.9),
        "rolling.median of 2 hours": lambda: series.rolling("2h").median(),
        "expanding.median": lambda: series.expanding().median(),
        "groupby.rolling.median": lambda: long.groupby("key")["x"].rolling(5).median(),
    }


def _on_xarray(rows: int) -> dict[str, Call]:
    xr, days = _library("xarray"), min(rows // 4, 400)
    data = make_array(Case((days, rows // days), 0))
    cube = xr.DataArray(data, {"time": xr.date_range("2020", periods=days)}, ("time", "x"), "a")
    dataset = cube.to_dataset()
    return {
        "DataArray.median": lambda: cube.median("time"),
        "DataArray.quantile": lambda: cube.quantile(QUARTILES, "time"),
        "Dataset.median": lambda: dataset.median("time"),
        "xarray groupby.median": lambda: cube.groupby("time.month").median(),
        "xarray groupby.quantile": lambda: cube.groupby("time.month").quantile(0.9),
        "xarray resample.median": lambda: cube.resample(time="W").median(),
        "xarray rolling.median": lambda: cube.rolling(time=15, min_periods=1).median(),
    }


def covered_calls(size: int) -> Iterator[Contest]:
    """`size` is a square, and a multiple of 20."""
    for calls in (_on_arrays, _on_pandas, _on_xarray):
        for label, call in calls(size).items():
            yield against_unedited(label, size, call)
    SWITCH.turn(False)


def passed_on_calls() -> Iterator[Contest]:
    pd, xr, bn = map(_library, ("pandas", "xarray", "bottleneck"))
    wide, flags = np.arange(100, dtype=np.longdouble), np.arange(100) % 3 == 0
    frame = pd.DataFrame({"key": np.arange(100) % 3, "x": flags})
    column, array = frame["x"], xr.DataArray(flags)
    for label, call in {
        "np.median of long doubles": lambda: np.median(wide),
        "bn.median of booleans": lambda: bn.median(flags),
        "Series.median of booleans": lambda: column.median(),
        "groupby.median of booleans": lambda: frame.groupby("key").median(),
        "rolling.median of booleans": lambda: column.rolling(3).median(),
        "DataArray.median of booleans": lambda: array.median(),
    }.items():
        yield against_unedited(f"{label}, passed on", 100, call, is_taken=False)
    SWITCH.turn(False)
