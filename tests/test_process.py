"""Threads, forks, signals, memory and imports: how the library behaves in a process."""

import gc
import itertools
import sys
import time
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from threading import Event

import awkward
import numpy as np
import pytest
from processes import run_python

import fastops
from fastops._cpu import scratch_cache, targets


def test_import_loads_nothing_heavy():
    heavy = "{'numba', 'torch', 'dask', 'pandas', 'xarray', 'numpy.ma', 'threadpoolctl'}"
    assert run_python(f"fastops.median([1, 2]); print({heavy} & set(sys.modules))") == "set()"


def test_demo():
    output = run_python("from fastops.__main__ import main; print(main(['demo']))")
    assert targets.available_targets()[-1] in output
    assert output.endswith("The results are identical.\n0")


def test_environment_variables():
    show = "print(fastops.get_num_threads(), fastops.get_instruction_set())"
    assert run_python(show, OMP_NUM_THREADS="5,1", FASTOPS_CPU="Baseline") == "5 baseline"
    assert run_python(show, OMP_NUM_THREADS="5", FASTOPS_NUM_THREADS="3").startswith("3 ")
    assert "FASTOPS_NUM_THREADS='0' must be" in run_python(show, FASTOPS_NUM_THREADS="0")
    assert "FASTOPS_CPU='sse' must be one of" in run_python(show, FASTOPS_CPU="sse")


def test_set_num_threads():
    fastops.set_num_threads(np.int8(7))
    for count, error in [(0, ValueError), (2000, ValueError), (2.0, TypeError)]:
        with pytest.raises(error, match=f"count={count}"):
            fastops.set_num_threads(count)
    assert fastops.get_num_threads() == 7


@pytest.mark.kernel
def test_many_python_threads_at_once(rng):
    fastops.set_num_threads(4)
    x = rng.standard_normal((300, 1000))
    calls = [
        (lambda: fastops.median(x), np.median(x)),
        (lambda: fastops.median(x, 0), np.median(x, 0)),
        (lambda: fastops.median(x, 1), np.median(x, 1)),
        (lambda: fastops.logical_xor(x, x[0] > 0), np.logical_xor(x, x[0] > 0)),
        (lambda: fastops.tril_indices(500, 500), np.tril_indices(500)),
    ]
    with ThreadPoolExecutor(8) as pool:
        assert all(pool.map(lambda call: np.array_equal(call[0](), call[1]), calls * 40))


@pytest.mark.kernel
def test_an_input_that_changes_meanwhile_does_no_harm(rng, threads, set_limits):
    set_limits(medium_bytes=4096, margin=0.0)
    x, done = rng.standard_normal(50_000), Event()
    versions = [x.copy(), np.sort(x), np.zeros_like(x), np.full_like(x, np.nan)]

    def scribble():
        while not done.is_set():
            for version in versions:
                x[:] = version

    complaints, deadline = [], time.monotonic() + 60
    with ThreadPoolExecutor(1) as pool:
        pool.submit(scribble)
        try:
            for calls in itertools.count():
                try:
                    assert 0 <= fastops.nanmedian(x, 0, mode="min").indices < x.size
                    assert not fastops.nanmad(x) < 0
                except RuntimeError as error:
                    complaints.append(str(error))
                if (calls >= 60 and complaints) or time.monotonic() > deadline:
                    break
        finally:
            done.set()
    assert set(complaints) == {"x changed while it was being read"}
    assert fastops.nanmedian(versions[0]) == np.median(versions[0])


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_a_failed_allocation_is_a_memory_error():
    code = """
        import resource
        x = np.broadcast_to(np.arange(1000.0), (100_000, 1000))
        fastops.median(x[:1])
        used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_AS, (used + 2**20, resource.RLIM_INFINITY))
        try:
            fastops.median(x)
        except MemoryError:
            resource.setrlimit(resource.RLIMIT_AS, (resource.RLIM_INFINITY,) * 2)
            print(fastops.median(x))
    """
    assert run_python(code) == "499.5"


def traced(call):
    """The bytes that a call leaves allocated, and the most that it held."""
    scratch_cache.clear()
    tracemalloc.start()
    try:
        call()
        scratch_cache.clear()
        gc.collect()  # which also empties the free lists
        return tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()


def test_scratch_is_reused_and_bounded(rng):
    x = rng.random(3_000_000)
    scratch_cache.clear()
    tracemalloc.start()
    try:
        fastops.median(x)
        kept = tracemalloc.get_traced_memory()[0]
        tracemalloc.reset_peak()
        fastops.median(x)
        assert tracemalloc.get_traced_memory()[1] - kept < kept / 4
        for size in np.geomspace(50_000, x.size, 12).astype(int):
            fastops.quantile(x[:size], np.linspace(0, 1, 20))
        assert tracemalloc.get_traced_memory()[0] < 16_200_000
    finally:
        tracemalloc.stop()


def test_nothing_leaks_over_100_000_calls(rng):
    small, large = rng.random((4, 5)), rng.random(40_000)
    frequent = [
        lambda: fastops.nanmedian(small, 0, mode="min"),
        lambda: fastops.nanmad(small),
        lambda: fastops.tril_indices(3, 3),
        lambda: fastops.bitwise_right_shift(3, 1, False),
    ]
    rare = [lambda: fastops.quantile(large, [0.1, 0.9]), lambda: fastops.log(large)]

    def run(rounds):
        for round_ in range(rounds):
            for call in frequent + rare * (round_ % 25 == 0):
                call()

    run(100)
    watched = (small, large, large.dtype)
    before = [sys.getrefcount(item) for item in watched]
    # A leak shows every time, and a table of Python's that happens to grow only once.
    assert any(traced(lambda: run(25_000))[0] < 20_000 for _ in range(2))
    # The whole process shares the dtype, so its count drifts. A leak would add thousands.
    assert [sys.getrefcount(item) for item in watched] == pytest.approx(before, abs=100)


@pytest.mark.parametrize("count", [1, 2, 64])
@pytest.mark.parametrize(
    ("shape", "axis"),
    [
        ((8_000_000,), 0),
        ((400_000, 20), 0),
        ((8000, 1000), 0),
        ((80, 100_000), 1),
        ((400, 20_000), 0),
    ],
)
def test_extra_memory_is_bounded(rng, shape, axis, count):
    fastops.set_num_threads(count)
    pattern = awkward.pick(rng, ["random", "two-valued", "mostly-zero", "periodic"])
    x = np.resize(awkward.array(rng, (1_000_000,), "f8", pattern, "c"), shape)
    x = np.ma.MaskedArray(x.view(">f8"), x > 1) if count == 2 else x
    deciles = np.linspace(0.05, 0.95, 10)
    for call in (
        lambda: fastops.nanmad(x, axis),
        lambda: fastops.nanmedian(x, axis, mode="min"),
        lambda: fastops.nanquantile(x, deciles, axis),
    ):
        assert traced(call)[1] < 16e6 + 10 * 9 * x.size // shape[axis]


def test_elementwise_ops_make_no_temporary():
    x, out = np.ones(4_000_000, ">i4"), np.empty(4_000_000)
    assert traced(lambda: fastops.log(x, out=out))[1] < 1e6
    out.fill(2)
    assert traced(lambda: fastops.log(out, out=out[:]))[1] < 1e6


def test_more_than_2_to_the_31_items():
    x = np.broadcast_to(np.arange(-100, 101, dtype=np.int8).repeat(1000), (11_000, 201_000))
    assert x.size > 2**31
    assert fastops.quantile(x, [0.5, 1], method="lower").tolist() == [0, 100]


@pytest.mark.huge
def test_indices_beyond_2_to_the_31():
    x = np.zeros(2**32 + 11, np.int8)
    x[2**31 + 5 :] = 2
    x[2**31 + 7] = 1
    assert fastops.median(x, 0, mode="min") == (1, 2**31 + 7)
    assert fastops.nanmad(x) == 1
    assert fastops.equal(x, 1).argmax() == 2**31 + 7


def test_threads_with_the_smallest_stack():
    code = """
        import contextlib, threading
        for size in range(32768, 1 << 20, 4096):  # the least depends on the system and the Python
            with contextlib.suppress(ValueError):
                threading.stack_size(size)
                break
        x = np.arange(40_000, dtype="f4")
        y = x.astype("i4")
        run = lambda: print(fastops.equal(x[::2], y[::2]).all(), fastops.median(x[::3]))
        fastops.median(x), fastops.log(x + 1)
        threading.Thread(target=run).start()
    """
    assert run_python(code) == "True 19999.5"
