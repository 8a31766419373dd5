"""Contests of order statistics against every peer, with our result checked."""

import math
import timeit
import tracemalloc
from dataclasses import replace

import numpy as np

import fastops
from benchmarks.interfaces import own_call, rival_call, rival_names
from benchmarks.peers import sort_peer
from benchmarks.timing import Call, Contest
from benchmarks.workloads import Case, make_array
from fastops._cpu import scratch_cache

ROTATED_ITEMS = 100_000  # smaller inputs rotate among several arrays
# Some peers take minutes on some inputs, so each first tries smaller versions of a large case.
HEATS = ((20_000, 2e-3), (500_000, 10e-3))  # items, and seconds within which any peer goes on
HOPELESS = 8  # times the winner of a heat


def check(case: Case, x: np.ndarray, result: object) -> None:
    """Against a plain sort. The tests hold results to the last digit; this catches a wrong job."""
    if x.dtype.kind in "mM":
        x = np.where(np.isnat(x), np.nan, x.view(f"{x.dtype.byteorder}i8"))
    elif x.dtype.itemsize < 4 and case.op == "nanmad":
        x = x.astype(np.float32)
    want = sort_peer(None, case, x)()
    got, want = (value[0] if isinstance(value, tuple) else value for value in (result, want))
    got = (
        np.ma.filled(np.ma.asanyarray(got).astype(float), np.nan) if case.marker == "mask" else got
    )
    got, coarse = np.asarray(got), {"e": 4e-3, "m": 1}.get(np.dtype(case.dtype).char, 1e-5)
    if got.dtype.kind in "mM":
        got = np.where(np.isnat(got), np.nan, got.view("i8"))
    if case.nodata is not None and got.dtype.kind in "iu":
        got = np.where(got == case.nodata, np.nan, got)
    if case.interface == "pandas":
        got = got.reshape(np.shape(want))
    np.testing.assert_allclose(got * 1.0, want * 1.0, min(coarse, 4e-3), coarse, err_msg=str(case))


def scratch_bytes(call: Call) -> tuple[int, int]:
    """The peak beyond the outputs, and the size of the first."""
    scratch_cache.clear()
    tracemalloc.start()
    result = call()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    outputs = [np.asanyarray(x) for x in (result if isinstance(result, tuple) else [result])]
    return max(peak - sum(x.nbytes + np.ma.getmask(x).nbytes for x in outputs), 0), outputs[0].size


def _share_of_memory(case: Case, call: Call) -> float | None:
    """The promise is the output, the larger of 16 MB and 10% of the input, and perhaps lanes."""
    if case.interface == "dask":
        return None
    peak, results = scratch_bytes(call)
    input_bytes = case.size * np.dtype(case.dtype).itemsize
    promised = max(16e6, input_bytes / 10)
    if case.q and len(case.q) > 10:
        promised += fastops.get_num_threads() * input_bytes * len(case.q) / results
    return round(peak / promised, 3)


def _shrink(case: Case, items: int) -> Case:
    """Fewer lanes first, since their length decides which peer is good."""
    shape = list(case.shape)
    reduced = range(len(shape)) if case.axis is None else np.atleast_1d(case.axis)
    for axis in sorted(range(len(shape)), key=lambda axis: axis in reduced):
        least = min(shape[axis], 2)
        shape[axis] = max(least, min(shape[axis], shape[axis] * items // math.prod(shape)))
    return replace(case, shape=tuple(shape))


def _best_seconds(call: Call) -> float:
    """One stall of a thread pool must not put a good peer out of the race."""
    first = timeit.timeit(call, number=1)
    return min([first, *timeit.repeat(call, number=1, repeat=1 if first > 0.05 else 4)])


def _working_rivals(names: list[str], case: Case, x: np.ndarray) -> dict[str, float]:
    rivals = {}
    for name in names:
        try:
            if call := rival_call(name, case, x):
                call()  # which may compile
                rivals[name] = _best_seconds(call)
        except Exception:  # it does not take this dtype, layout or axis
            continue
    return rivals


def _qualified_rivals(case: Case) -> list[str]:
    names = rival_names(case)
    for items, always_enough in HEATS[: 1 + (case.size > 2 * HEATS[1][0])]:
        heat = _shrink(case, items)
        rivals = _working_rivals(names, heat, make_array(heat))
        best = min(rivals.values(), default=0)
        limit = math.inf if heat == case else max(HOPELESS * best, always_enough)
        names = [name for name, seconds in rivals.items() if seconds <= limit]
    return names


def against_peers(case: Case, also: tuple[str, ...] = ()) -> Contest:
    """`also` names peers to time even if they cannot win."""
    copies = min(max(1, ROTATED_ITEMS // case.size), 200)
    arrays = [make_array(case, seed) for seed in range(copies)]
    contestants = {"fastops": [own_call(case, x) for x in arrays]}
    check(case, arrays[0], contestants["fastops"][0]())
    for name in dict.fromkeys([*_qualified_rivals(case), *also]):
        if all(calls := [rival_call(name, case, x) for x in arrays]):
            contestants[name] = calls
    memory = _share_of_memory(case, contestants["fastops"][0])
    return Contest(str(case), case.size, contestants, memory)


def against_itself(case: Case, **easier: object) -> Contest:
    """What some property of the input costs: the mark is fastops on the same case without it."""
    x, plain = make_array(case), replace(case, **easier)
    ours = own_call(case, x)
    check(case, x, ours())
    contestants = {"fastops": [ours], "clean": [own_call(plain, make_array(plain))]}
    return Contest(str(case), case.size, contestants)
