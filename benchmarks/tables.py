"""The fixed tables of the race. Each is a generator of contests, and its docstring is its title."""

import compileall
import subprocess
import sys
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

import fastops
from benchmarks import accelerated, columns, other_contests, robust, windows, workloads
from benchmarks import groups as group_contests
from benchmarks.interfaces import own_call, rival_call
from benchmarks.order_contests import against_itself, against_peers, check
from benchmarks.timing import HEADLINE_ROUNDS, Contest
from benchmarks.workloads import COLUMNS, COMPOSITE, ONE_LANE, SPECTRA, Case, make_array

Contests = Iterator[Contest]
TABLES: dict[str, Callable[[], Contests]] = {}
TYPICAL = (ONE_LANE, SPECTRA, COMPOSITE, COLUMNS)


def table(function: Callable[[], Contests]) -> Callable[[], Contests]:
    TABLES[function.__name__] = function
    return function


def only(contest: Contest, *names: str) -> Contest:
    kept = {
        name: calls for name, calls in contest.contestants.items() if name in ("fastops", *names)
    }
    return replace(contest, contestants=kept)


def headline(case: Case) -> Contest:
    return replace(against_peers(case, also=("numpy",)), rounds=HEADLINE_ROUNDS)


@table
def median() -> Contests:
    """nanmedian against the fastest peer"""
    return map(headline, workloads.MEDIAN_TABLE)


@table
def quantile() -> Contests:
    """nanquantile at 0.1, 0.5 and 0.9 against the fastest peer"""
    return map(headline, workloads.QUANTILE_TABLE)


@table
def quantile_counts() -> Contests:
    """nanquantile at 2, 4 and 9 quantiles against the fastest peer"""
    for q in [(0.25, 0.75), (0.05, 0.25, 0.75, 0.95), tuple(np.arange(1, 10) / 10)]:
        yield from (against_peers(replace(case, q=q)) for case in workloads.QUANTILE_TABLE)


@table
def mad() -> Contests:
    """nanmad against SciPy and astropy"""
    for case in workloads.MAD_TABLE:
        x = make_array(case)
        calls = {name: [rival_call(name, case, x)] for name in ("scipy", "astropy")}
        check(case, x, own_call(case, x)())
        yield Contest(str(case), case.size, {"fastops": [own_call(case, x)], **calls})


@table
def groups() -> Contests:
    """Grouped medians and quantiles against the fastest peer, factorising included"""
    return map(group_contests.against_peers, group_contests.GROUP_TABLE)


@table
def group_labels() -> Contests:
    """Awkward labels against even, random ones"""
    return group_contests.against_even_groups()


@table
def group_views() -> Contests:
    """groupby, resample and coarsen objects, against their own median"""
    return group_contests.through_libraries()


@table
def rolling() -> Contests:
    """Moving medians and quantiles against the fastest peer"""
    return map(windows.against_peers, windows.ROLLING_TABLE)


@table
def spans() -> Contests:
    """Moving medians over spans of uneven times against the fastest peer"""
    return map(windows.against_peers, windows.SPAN_TABLE)


@table
def rolling_mad() -> Contests:
    """The moving MAD and the Hampel filter against bottleneck's moving median"""
    return (windows.against_peers(case, ["bottleneck"]) for case in windows.MAD_TABLE)


@table
def filters() -> Contests:
    """Median filters of an image against the fastest peer"""
    return map(windows.against_peers, windows.FILTER_TABLE)


@table
def window_patterns() -> Contests:
    """Awkward windows and data against usual ones"""
    return windows.against_the_table()


@table
def window_scaling() -> Contests:
    """Moving medians of ten times the data, and of ten times the window"""
    return windows.against_a_tenth()


@table
def window_views() -> Contests:
    """rolling and expanding objects, against their own median"""
    return windows.through_libraries()


@table
def clipping() -> Contests:
    """Sigma-clipped statistics against the fastest peer"""
    return map(robust.against_peers, robust.CLIPPING_TABLE)


@table
def weights() -> Contests:
    """Weighted medians against the fastest peer"""
    return map(robust.against_peers, robust.WEIGHTS_TABLE)


@table
def robust_patterns() -> Contests:
    """Heavy tails, and weights that span 30 orders of magnitude, against usual ones"""
    return robust.against_the_tables()


@table
def small() -> Contests:
    """nanmedian of small arrays against the fastest peer"""
    return map(headline, workloads.SMALL_TABLE)


@table
def many_quantiles() -> Contests:
    """5,000 quantiles against one np.sort"""
    q = tuple(np.random.default_rng(0).random(5000).tolist())
    for size in (10_000, 100_000, 1_000_000, 10_000_000):
        case = Case((size,), None, "float64", "nanquantile", q)
        arrays = [make_array(case, seed) for seed in range(max(1, 100_000 // size))]
        calls = {"fastops": partial(own_call, case), "np.sort": lambda x: partial(np.sort, x)}
        check(case, arrays[0], own_call(case, arrays[0])())
        yield Contest(str(case), size, {name: list(map(f, arrays)) for name, f in calls.items()})


@table
def reads() -> Contests:
    """nanmedian of one long lane against one read, a.max()"""
    for dtype in ("float32", "float64"):
        x = make_array(case := replace(ONE_LANE, dtype=dtype))
        yield Contest(str(case), case.size, {"fastops": [own_call(case, x)], "a.max": [x.max]})


@table
def patterns() -> Contests:
    """Awkward data against normal data"""
    for case in TYPICAL:
        for pattern in workloads.PATTERNS[1:]:
            yield against_itself(replace(case, pattern=pattern), pattern="normal")
        yield against_itself(replace(case, missing=0.99), missing=0.1)


@table
def markers() -> Contests:
    """nodata, masks and big-endian data against the same data clean"""
    for case in (replace(case, dtype=dtype) for dtype in ("float32", "uint16") for case in TYPICAL):
        yield against_itself(replace(case, marker="nodata"), marker="nan")
        yield against_itself(replace(case, marker="mask"), marker="nan")
        yield against_itself(replace(case, layout="big-endian"), layout="C")


@table
def scaling() -> Contests:
    """Ten times the data against ten calls on the original"""
    for case in TYPICAL:
        largest = int(np.argmax(case.shape))
        shape = tuple(size * (10 if axis == largest else 1) for axis, size in enumerate(case.shape))
        large = replace(case, shape=shape)
        x = make_array(large)
        parts = [own_call(case, part.copy()) for part in np.split(x, 10, largest)]
        calls = {"fastops": [own_call(large, x)], "ten calls": [lambda p=parts: [f() for f in p]]}
        yield Contest(str(large), large.size, calls)


@table
def many_threads() -> Contests:
    """64 threads on this machine's cores against the usual number"""
    usual = fastops.get_num_threads()

    def on(threads: int, call: Callable[[], Any]) -> Any:
        fastops.set_num_threads(threads)
        return call()

    others = (
        group_contests.against_peers(group_contests.ROWS),
        windows.against_peers(windows.SERIES, ()),
        *map(robust.against_peers, (robust.CLIPPING_TABLE[0], robust.WEIGHTS_TABLE[0])),
    )
    calls = {contest.label: contest.contestants["fastops"][0] for contest in others}
    for case in (*workloads.MEDIAN_TABLE[10:], *workloads.QUANTILE_TABLE[4:]):
        calls[str(case)] = own_call(case, make_array(case))
    for label, call in calls.items():
        many, clean = partial(on, 64, call), partial(on, usual, call)
        assert np.asarray(many()).tobytes() == np.asarray(clean()).tobytes(), label
        yield Contest(label, 0, {"fastops": [many], "clean": [clean]})
    fastops.set_num_threads(usual)


@table
def triangles() -> Contests:
    """tril_indices against NumPy and torch"""
    return (other_contests.triangle("tril", n, n) for n in workloads.TRIANGLE_SIZES)


@table
def triangle_fill() -> Contests:
    """tril_indices against allocating and filling its result"""
    for contest in triangles():
        fill = partial(np.full, (2, contest.size), 1)
        yield replace(contest, contestants=only(contest).contestants | {"np.full": [fill]})


@table
def elementwise() -> Contests:
    """Elementwise ops against NumPy and torch"""
    for size in (100_000, 4_000_000):
        for name in other_contests.ELEMENTWISE:
            for dtype in other_contests.dtypes_of(name):
                yield other_contests.same_shape(name, dtype, size)


@table
def logical() -> Contests:
    """Logical ops on floats against NumPy's, and on more data against np.equal"""
    for dtype in ("float32", "float64"):
        for name in ("logical_and", "logical_or", "logical_xor"):
            yield only(other_contests.same_shape(name, dtype, 100_000), "numpy")
            large = other_contests.same_shape(name, dtype, 10_000_000)
            equal = partial(np.equal, *large.contestants["numpy"][0].args)
            yield replace(large, contestants=only(large).contestants | {"np.equal": [equal]})


@table
def overhead() -> Contests:
    """Tiny calls against NumPy, layers against the bare call, and the import against NumPy's"""
    for name in ("log", "equal", "bitwise_left_shift"):
        for size in (0, 10):
            yield only(other_contests.same_shape(name, "int64", size), "numpy")
    for interface in ("fastops.numpy", "Tensor", "static"):
        yield against_itself(Case((10,), None, interface=interface), interface="numpy")
    compileall.compile_dir(fastops.__path__[0], quiet=True)  # as pip does for both
    imports = {
        name: [partial(subprocess.run, [sys.executable, "-c", f"import {name}"], check=True)]
        for name in ("fastops", "numpy")
    }
    yield Contest("start Python and import", 0, imports)


@table
def backward() -> Contests:
    """nanmedian forward and backward against torch"""
    import torch

    for shape, axis in [((1_000_000,), None), ((1000, 1000), 1)]:
        x = make_array(case := Case(shape, axis))
        ours, theirs = (
            fastops.to_tensor(x, stop_gradient=False),
            torch.tensor(x, requires_grad=True),
        )

        def run_ours(x: fastops.Tensor = ours, axis: int | None = axis) -> None:
            x.clear_grad()
            x.nanmedian(axis).backward()

        def run_theirs(x: torch.Tensor = theirs, axis: int | None = axis) -> None:
            x.grad = None
            (x.nanmedian() if axis is None else x.nanmedian(axis).values.sum()).backward()

        yield Contest(str(case), case.size, {"fastops": [run_ours], "torch": [run_theirs]})


@table
def dask() -> Contests:
    """Dask arrays in four chunks along the first axis, against dask.array's functions"""
    for case in (*TYPICAL, *workloads.QUANTILE_TABLE[:4]):
        large = replace(case, shape=(case.shape[0] * 4, *case.shape[1:]), interface="dask")
        yield against_peers(large)


def _containers(rival: Callable[[str], bool]) -> Contests:
    from benchmarks.containers import comparisons

    for label, calls in comparisons():
        kept = {name: [call] for name, call in calls.items() if name == "fastops" or rival(name)}
        yield Contest(label, 0, kept)


@table
def containers() -> Contests:
    """xarray and pandas objects, against their own methods"""
    return (c for c in _containers(lambda name: name != "bare") if "overhead" not in c.label)


@table
def container_overhead() -> Contests:
    """xarray, pandas and torch objects, against fastops on the bare data"""
    yield from _containers(lambda name: name == "bare")
    for case in (Case((10,), None), COMPOSITE):
        yield against_itself(replace(case, interface="torch"), interface="numpy")


@table
def arrow_and_sparse() -> Contests:
    """polars, Arrow and sparse matrices, against their own libraries"""
    return columns.against_their_libraries()


@table
def accelerate() -> Contests:
    """Unedited calls on a million items, with and without accelerate()"""
    return accelerated.covered_calls(1_000_000)


@table
def accelerate_small() -> Contests:
    """Unedited calls on 100 items, with and without accelerate()"""
    yield from accelerated.covered_calls(100)
    yield from accelerated.passed_on_calls()
