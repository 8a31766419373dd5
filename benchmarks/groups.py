"""Grouped medians and quantiles: their inputs, their peers and their contests."""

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
from benchmarks.workloads import Case, make_array

LABEL_PATTERNS = ("random", "sorted", "uneven", "periodic", "sparse", "text")


@dataclass(frozen=True)
class GroupCase:
    """Groups along the first axis. Every call factorises the labels anew."""

    shape: tuple[int, ...]
    groups: int
    labels: str = "random"
    dtype: str = "float64"
    q: tuple[float, ...] | None = None

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def __str__(self) -> str:
        shape, q = "x".join(map(str, self.shape)), f" {len(self.q)}q" if self.q else ""
        return f"{shape} {self.dtype} in {self.groups} groups, {self.labels}{q}"


ROWS = GroupCase((5_000_000,), 1000)
GROUP_TABLE = [
    *(
        replace(ROWS, groups=groups, q=q)
        for q in (None, (0.1, 0.5, 0.9))
        for groups in (10, 1000, 100_000, 1_000_000)
    ),
    GroupCase((3650, 40, 40), 365, "periodic", "float32"),
    GroupCase((3650, 40, 40), 12, "month", "float32"),
]


def make_values(case: GroupCase) -> np.ndarray:
    return make_array(Case(case.shape, 0, case.dtype))


def make_labels(case: GroupCase) -> np.ndarray:
    rng, rows = np.random.default_rng(1), case.shape[0]
    drawn = rng.integers(case.groups, size=rows)
    match case.labels:
        case "sorted":
            return np.sort(drawn)
        case "uneven":
            return rng.zipf(1.3, rows) % case.groups
        case "distinct":
            return rng.permutation(rows)
        case "periodic":
            return np.arange(rows) % case.groups
        case "month":
            return np.arange(rows).astype("M8[D]").astype("M8[M]").astype(np.int64) % 12
        case "sparse":
            return rng.integers(2**62, size=case.groups)[drawn]
        case "text":
            return np.array([f"key{number}" for number in range(case.groups)], object)[drawn]
    return drawn


def _statistic(case: GroupCase, view: Any) -> Any:
    return fastops.nanquantile(view, case.q) if case.q else fastops.nanmedian(view)


def own_call(case: GroupCase, x: np.ndarray, labels: np.ndarray) -> Call:
    return lambda: _statistic(case, fastops.grouped(x, labels, 0))


def _pandas(pd: Any, case: GroupCase, x: np.ndarray, labels: np.ndarray) -> Call:
    data = pd.Series(x) if x.ndim == 1 else pd.DataFrame(x.reshape(len(x), -1))
    key = pd.Series(labels)
    if case.q:
        return lambda: data.groupby(key).quantile(list(case.q or ()))
    return lambda: data.groupby(key).median()


def _polars_frame(x: np.ndarray, labels: np.ndarray) -> Any:
    polars = importlib.import_module("polars")
    keys = labels.tolist() if labels.dtype == object else labels
    return polars.DataFrame({"k": keys, "x": x}, nan_to_null=True)


def _polars(polars: Any, case: GroupCase, x: np.ndarray, labels: np.ndarray) -> Call | None:
    if x.ndim > 1:
        return None
    frame, values = _polars_frame(x, labels), polars.col("x")
    quantiles = [values.quantile(q, "linear").alias(str(at)) for at, q in enumerate(case.q or ())]
    return lambda: frame.group_by("k").agg(quantiles or values.median())


def _duckdb(duckdb: Any, case: GroupCase, x: np.ndarray, labels: np.ndarray) -> Call | None:
    if x.ndim > 1:
        return None
    database = duckdb.connect()
    database.from_arrow(_polars_frame(x, labels).to_arrow()).create("t")
    wanted = f"quantile_cont(x, {list(case.q)})" if case.q else "median(x)"
    return lambda: database.sql(f"select k, {wanted} from t group by k").to_arrow_table()


def _flox(flox: Any, case: GroupCase, x: np.ndarray, labels: np.ndarray) -> Call:
    options = {"func": "nanquantile", "finalize_kwargs": {"q": case.q or 0.5}}
    return partial(flox.groupby_reduce, np.moveaxis(x, 0, -1), labels, **options)


def _loop(bottleneck: Any, case: GroupCase, x: np.ndarray, labels: np.ndarray) -> Call | None:
    if case.q or case.groups > 1000 or x.ndim == 1:
        return None
    return lambda: [bottleneck.nanmedian(x[labels == key], 0) for key in np.unique(labels)]


PEERS = {
    "pandas": _pandas,
    "polars": _polars,
    "duckdb": _duckdb,
    "flox": _flox,
    "bottleneck": _loop,
}


def peer_call(name: str, case: GroupCase, x: np.ndarray, labels: np.ndarray) -> Call | None:
    """A peer gets its own table, made beforehand. polars and DuckDB need not sort their groups."""
    return PEERS[name](importlib.import_module(name), case, x, labels) if find_spec(name) else None


def _check(case: GroupCase, x: np.ndarray, labels: np.ndarray) -> None:
    view = fastops.grouped(x, labels, 0)
    result, keys = np.moveaxis(_statistic(case, view), int(bool(case.q)), 0), view.keys
    for at in {0, len(keys) // 2, len(keys) - 1}:
        expected = np.nanquantile(x[labels == keys[at]].astype(float), case.q or 0.5, 0)
        np.testing.assert_allclose(result[at], expected, 1e-5, 1e-5, err_msg=str(case))


def against_peers(case: GroupCase) -> Contest:
    """The promise of memory adds one column's keys and labels to that of whole axes."""
    x, labels = make_values(case), make_labels(case)
    _check(case, x, labels)
    calls = {"fastops": own_call(case, x, labels)}
    calls |= {name: call for name in PEERS if (call := peer_call(name, case, x, labels))}
    promised = max(16e6, x.nbytes / 10) + len(x) * (max(x.itemsize, 2) + labels.itemsize)
    memory = round(scratch_bytes(calls["fastops"])[0] / promised, 3)
    return Contest(str(case), case.size, {name: [call] for name, call in calls.items()}, memory)


def against_even_groups() -> Iterator[Contest]:
    cases = [
        replace(ROWS, groups=groups, labels=labels)
        for groups in (1000, 100_000)
        for labels in ("uneven", "sorted", "sparse")
    ]
    for case in (*cases, GroupCase((1_000_000,), 1_000_000, "distinct")):
        x, labels = make_values(case), make_labels(case)
        _check(case, x, labels)
        even = replace(case, groups=1000 if case.labels == "distinct" else case.groups)
        clean = own_call(case, x, make_labels(replace(even, labels="random")))
        yield Contest(
            str(case), case.size, {"fastops": [own_call(case, x, labels)], "clean": [clean]}
        )


def through_libraries() -> Iterator[Contest]:
    """Making the library's view is part of both times."""
    import pandas as pd
    import xarray as xr

    def contest(label: str, size: int, library: str, make: Call) -> Contest:
        calls = {"fastops": lambda: fastops.nanmedian(make()), library: lambda: make().median()}
        np.testing.assert_allclose(*(call() for call in calls.values()), atol=1e-6)
        return Contest(label, size, {name: [call] for name, call in calls.items()})

    for labels in ("text", "random"):
        for groups in (10, 1000, 100_000):
            case = replace(ROWS, groups=groups, labels=labels)
            frame = pd.DataFrame({"k": make_labels(case), "x": make_values(case)})
            yield contest(f"groupby: {case}", case.size, "pandas", partial(frame.groupby, "k"))
    series = frame.x.set_axis(pd.date_range("2020", periods=len(frame), freq="s"))
    yield contest(
        "resample: seconds to minutes", len(series), "pandas", partial(series.resample, "min")
    )
    data = make_values(GroupCase((730, 100, 100), 0, dtype="float32"))
    cube = xr.DataArray(data, {"time": pd.date_range("2020", periods=730)}, ("time", "y", "x"))
    for label, make in {
        "groupby: day of year": partial(cube.groupby, "time.dayofyear"),
        "resample: months": partial(cube.resample, time="MS"),
        "coarsen: 4 x 4": partial(cube.coarsen, y=4, x=4),
    }.items():
        yield contest(f"{label} of 730x100x100 float32", cube.size, "xarray", make)
