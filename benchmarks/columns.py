"""polars, Arrow and sparse matrices, against their own libraries."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

import fastops
from benchmarks.timing import Call, Contest
from benchmarks.workloads import Case, make_array

QUARTILES = [0.25, 0.5, 0.75]


def _contest(label: str, size: int, ours: Call, name: str, theirs: Call) -> Contest:
    def as_floats(result: Any) -> np.ndarray:
        return np.ravel(np.asarray(result, float))

    np.testing.assert_allclose(as_floats(ours()), as_floats(theirs()), 1e-6, 1e-6, err_msg=label)
    return Contest(label, size, {"fastops": [ours], name: [theirs]})


def _on_polars(x: np.ndarray) -> Iterator[Contest]:
    import polars as pl

    column = pl.Series("x", x.ravel(), nan_to_null=True)
    whole, frame = pl.Series(np.nan_to_num(x.ravel() + 1)), pl.DataFrame(x, nan_to_null=True)
    keys = np.random.default_rng(1).integers(1000, size=x.size)
    long = pl.DataFrame({"k": keys, "x": column})
    text = long.with_columns(pl.col("k").cast(pl.String))
    for label, ours, theirs in [
        ("Series", partial(fastops.median, column), column.median),
        ("Series without nulls", partial(fastops.median, whole), whole.median),
        ("columns", partial(fastops.median, frame, 0), frame.median),
        (
            "rows",
            partial(fastops.median, frame, 1),
            lambda: frame.select(pl.concat_list(pl.all()).list.median()),
        ),
        (
            "windows of 31",
            lambda: fastops.median(fastops.rolling(column, 31)),
            lambda: column.rolling_median(31, min_samples=1),
        ),
        *(
            (
                f"1000 groups by {own['k'].dtype}",
                lambda own=own: fastops.median(fastops.grouped(own, "k"))["x"],
                lambda own=own: own.group_by("k").median().sort("k")["x"],
            )
            for own in (long, text)
        ),
    ]:
        yield _contest(f"polars {label}, {x.size} float64", x.size, ours, "polars", theirs)


def _on_arrow(x: np.ndarray) -> Iterator[Contest]:
    import pyarrow as pa
    import pyarrow.compute as pc

    array = pa.array(x.ravel(), from_pandas=True)
    chunks = pa.chunked_array([array[at : at + 65536] for at in range(0, len(array), 65536)])
    counts = pa.array(make_array(Case((x.size,), None, "int32")))
    for label, own, q in [
        ("array of float64", array, [0.5]),
        ("chunks of float64", chunks, QUARTILES),
        ("array of int32", counts, [0.5]),
    ]:
        calls = partial(fastops.quantile, own, q), "pyarrow", partial(pc.quantile, own, q)
        yield _contest(f"Arrow {label}, {x.size}, {len(q)}q", x.size, *calls)


def _on_sparse() -> Iterator[Contest]:
    import scipy.sparse
    from sklearn.utils.sparsefuncs import csc_median_axis_0

    rng = np.random.default_rng(0)
    for shape, density in [((100_000, 20_000), 0.001), ((20_000, 2000), 0.05), ((5000, 500), 0.7)]:
        x = scipy.sparse.random_array(shape, density=density, format="csc", rng=rng)
        yield _contest(
            f"sparse columns of {shape[0]}x{shape[1]}, {density:.1%} stored",
            x.nnz,
            partial(fastops.median, x, 0),
            "scikit-learn",
            partial(csc_median_axis_0, x),
        )


def against_their_libraries() -> Iterator[Contest]:
    x = make_array(Case((200_000, 20), 0, "float64"))
    yield from _on_polars(x)
    yield from _on_arrow(x)
    yield from _on_sparse()
