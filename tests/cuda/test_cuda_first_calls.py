"""New processes: what they compile, what they find on disk, and what they tell the user."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.cuda

START = """
import sys, numpy as np, pytest, fastops
from fastops._cuda.runtime import cuda
if sys.argv[1] == "fake":
    import fake_driver
    fake_driver.install(pytest.MonkeyPatch())
"""


@pytest.fixture
def start(fake, tmp_path):
    paths = os.pathsep.join([str(Path(__file__).parent), os.environ.get("PYTHONPATH", "")])
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path), "PYTHONPATH": paths}

    def start(code, *arguments):
        command = [sys.executable, "-P", "-c", START + code, "fake" if fake else "", *arguments]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        return subprocess.Popen(command, env=environment, text=True, **pipes)

    return start


def finish(process):
    output, errors = process.communicate(timeout=120)
    assert process.returncode == 0, errors
    return output.strip(), errors


def test_threads_make_their_first_calls_at_once_and_only_compiling_is_announced(start):
    code = """
import threading
from concurrent.futures import ThreadPoolExecutor
barrier = threading.Barrier(16)
sys.setswitchinterval(1e-5)
def work(n):
    barrier.wait()
    pairs = fastops.to_tensor(fastops.tril_indices(n, n, device="cuda"), place="cuda")
    return np.array_equal(pairs.numpy(), np.tril_indices(n))
print(sum(ThreadPoolExecutor(16).map(work, range(1, 17))))
"""
    for notices in (1, 0):
        output, errors = finish(start(code))
        assert (output, errors.count("fastops is compiling GPU kernels")) == ("16", notices)


def test_processes_that_save_kernels_at_once_do_not_swap_them(start):
    """The pauses widen a window of milliseconds: one writes the index, and the other the code."""
    code = """
import os, time
from numba.cuda.core.caching import IndexDataCacheFile
save_index, dtype, folder = IndexDataCacheFile._save_index, sys.argv[2], cuda.config.CACHE_DIR
def meet_then_save(self, overloads):
    open(f"{folder}/{dtype}", "w").close()
    while not {"int32", "int64"} <= set(os.listdir(folder)):
        time.sleep(0.01)
    time.sleep(0.3 * (dtype == "int32"))
    save_index(self, overloads)
    time.sleep(0.9 * (dtype == "int64"))
IndexDataCacheFile._save_index = meet_then_save
fastops.tril_indices(2, 2, 0, dtype, device="cuda")
"""
    for process in [start(code, dtype) for dtype in ("int32", "int64")]:
        finish(process)
    check = """
for dtype in ("int32", "int64"):
    print(fastops.to_tensor(fastops.tril_indices(2, 2, 0, dtype, device="cuda")).numpy().tolist())
"""
    assert finish(start(check)) == ("[[0, 1, 1], [0, 0, 1]]\n[[0, 1, 1], [0, 0, 1]]", "")


def test_a_name_on_disk_tells_the_constants_and_all_source(monkeypatch):
    from fastops._cuda import compiler
    from fastops._cuda.kernels.elementwise import elementwise_kernel

    def name(op):
        return elementwise_kernel(op, (1, 1, 1, 1), 2, 16)._dispatcher().py_func.__qualname__

    names = {name(0), name(0), name(1)}
    monkeypatch.setattr(compiler, "_source_digest", lambda: b"edited")
    assert len(names | {name(0)}) == 3
