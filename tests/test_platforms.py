"""What must hold on every system, processor and Python. .ci/platform runs it on the others."""

import json
import os
import sys
import sysconfig
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from threading import Barrier

import every_op
import numpy as np
import pytest
from processes import run_python

import fastops
from fastops._cpu import scheduler, scratch_cache, targets

# As x86-64 Linux gives them. The other tests say whether results are right, and these only whether
# they are the same everywhere. After a change that is meant to move bits, copy the new ones here.
DIGESTS = json.loads(Path(__file__).with_name("digests.json").read_text())


@pytest.mark.kernel
@pytest.mark.parametrize("dtype", every_op.DTYPES)
def test_results_are_the_same_bits_everywhere(target, dtype):
    found = {
        kind: every_op.digest(call() for call in calls)
        for kind, calls in every_op.calls_for(dtype).items()
    }
    assert found == DIGESTS[dtype]


@pytest.mark.kernel
@pytest.mark.races
@pytest.mark.parametrize("dtype", ["i2", "f8"])
def test_a_team_of_64_gives_the_same_bits(monkeypatch, dtype):
    fastops.set_num_threads(64)
    monkeypatch.setattr(scheduler.timing, "worth_waking", 1e-9)
    monkeypatch.setattr(scheduler.timing, "worth_joining", 1e-9)
    for kind, calls in every_op.calls_for(dtype).items():
        assert every_op.digest(call() for call in calls) == DIGESTS[dtype][kind], kind
    assert scheduler.helper_count() >= 63


@pytest.mark.kernel
@pytest.mark.races
@pytest.mark.parametrize("dtype", ["i2", "f4", "f8"])
def test_many_threads_call_every_kind_of_op_at_once(threads, dtype):
    calls = [call for kind in every_op.calls_for(dtype).values() for call in kind]
    calls += [lambda: fastops.log(np.arange(1, 50_000)), lambda: scratch_cache.clear() or 0]
    wanted = [every_op.digest([call()]) for call in calls]
    together = Barrier(6)

    def run(seed):
        order = np.random.default_rng(seed // 2).permutation(len(calls))  # in pairs, to collide
        together.wait()
        return [i for i in order if every_op.digest([calls[i]()]) != wanted[i]]

    with ThreadPoolExecutor(together.parties) as pool:
        assert not any(list(pool.map(run, range(together.parties))))


def test_threads_make_the_first_calls_at_once():
    """They race to load the kernels, to fill each cache and to prepare the views."""
    code = f"""
        from concurrent.futures import ThreadPoolExecutor
        from threading import Barrier
        sys.path.append({str(Path(__file__).parent)!r})
        import every_op
        kinds, together = every_op.calls_for("f4"), Barrier(4, timeout=60)
        def at_once(call):
            together.wait()
            return call()
        def run(_):
            return {{kind: every_op.digest(map(at_once, calls)) for kind, calls in kinds.items()}}
        with ThreadPoolExecutor(4) as pool:
            print(*pool.map(run, range(4)), sep="\\n")
    """
    assert run_python(code, FASTOPS_NUM_THREADS="3").splitlines() == [str(DIGESTS["f4"])] * 4


@pytest.mark.kernel
@pytest.mark.races
def test_threads_overflow_the_caches_at_once():
    x = np.arange(200_001.0)

    def run(first):
        for size in range(first, 1001, 4):  # more arguments and more scratch than are kept
            assert fastops.quantile(x[:1001], size / 1000, method="nearest") == size
            assert fastops.median(x[: 200 * size + 1]) == 100 * size

    fastops.quantile(x[:9], 0.5, method="nearest"), fastops.median(x[:9])
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(run, range(4)))


@pytest.mark.skipif(not sysconfig.get_config_var("Py_GIL_DISABLED"), reason="Python has a GIL")
def test_no_module_turns_the_gil_on():
    code = """
        import importlib, pkgutil
        targets = fastops._cpu.targets
        unusable = tuple(f"_{t}_" for t in targets._NEEDS if t not in targets.available_targets())
        for module in pkgutil.iter_modules(fastops._cpu.__path__):
            if not module.name.startswith(unusable):
                importlib.import_module(f"fastops._cpu.{module.name}")
        print("fastops._cpu._baseline_loops" in sys.modules, sys._is_gil_enabled())
    """
    assert run_python(code) == "True False"


@pytest.mark.kernel
def test_steps_of_over_32_bits(rng, target):
    """C's long has only 32 on Windows. Few pages of the memory are ever touched."""
    memory = np.zeros(2**32 + 4096, np.int8)
    for step in (2**31, 2**32 + 1):
        x = np.lib.stride_tricks.as_strided(memory, (2, 600), (step, 2))
        x[...] = rng.integers(-100, 100, x.shape)
        for view in (x, x[::-1], x.T):
            for axis in (0, 1, None):
                assert np.array_equal(fastops.median(view, axis), np.median(view.copy(), axis))
            assert np.array_equal(fastops.equal(view, view[::-1]), view == view[::-1])
            wanted = fastops.ndimage.median_filter(view.copy(), 3)
            assert np.array_equal(fastops.ndimage.median_filter(view, 3), wanted)


@pytest.mark.parametrize("char", "iIlLqQg")
def test_c_types_that_equal_another_act_as_it(char):
    x = np.arange(1, 6, dtype=char)
    twin = x.astype(x.dtype.str)
    assert fastops.equal(x, twin).all()
    assert np.array_equal(fastops.log(x), np.log(twin))
    if x.itemsize <= 8:
        result = fastops.quantile(x, 0.5, method="lower")
        assert (result, result.dtype.char) == (3, twin.dtype.char)
        assert fastops.median(x, 0) == 3
    else:
        with pytest.raises(TypeError, match="cannot order"):
            fastops.median(x)


@pytest.mark.parametrize(
    ("words", "cap", "wanted"),
    [
        ({"arm64": 1}, "", "neon"),
        ({"arm64": 1}, "baseline", "baseline"),
        ({"arm64": 1}, "avx2", "neon"),
        ({"1.ecx": -1, "7.ebx": -1, "80000001.ecx": -1, "xcr0": 7}, "", "avx2"),
        ({"1.ecx": -1, "7.ebx": -1, "80000001.ecx": -1, "xcr0": -1}, "neon", "baseline"),
    ],
)
def test_the_choice_in_a_build_for_both_architectures(monkeypatch, words, cap, wanted):
    words = dict.fromkeys(targets.feature_words(), 0) | words
    monkeypatch.setattr(targets, "feature_words", lambda: words)
    monkeypatch.setattr(targets, "find_spec", lambda name: True)
    monkeypatch.setenv("FASTOPS_CPU", cap)
    assert targets._choose_target() == wanted


@pytest.mark.skipif(sys.platform == "darwin", reason="its builds leave out AVX-512")
@pytest.mark.skipif("FASTOPS_BASELINE_ONLY" in os.environ, reason="the build has only one")
@pytest.mark.kernel
def test_the_build_has_every_instruction_set_of_this_processor(monkeypatch):
    built = targets.available_targets()
    monkeypatch.setattr(targets, "find_spec", lambda name: True)
    assert built == targets.available_targets()
    assert ("neon" in built) == sysconfig.get_platform().endswith("aarch64")
