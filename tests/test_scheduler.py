"""The helper threads: forks, signals, exit, and how many there are."""

import os
import sys
import sysconfig

import pytest
from processes import run_python

from fastops._cpu import quota, targets

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
on_posix = pytest.mark.skipif(os.name != "posix", reason="needs forks or interval timers")


@on_posix
def test_fork_and_exit():
    code = """
        import atexit
        x = np.arange(2_000_001.0)
        atexit.register(lambda: print(fastops.median(x)))
        for _ in range(10):
            fastops.median(x)
            if not (child := os.fork()):
                right = fastops.median(x) == 1e6 and fastops._cpu.scheduler.helper_count() == 2
                os._exit(0 if right else 1)
            assert os.waitpid(child, 0)[1] == 0
        time.sleep(0.01)
    """
    assert run_python(code, FASTOPS_NUM_THREADS="3") == "1000000.0"


@pytest.mark.parametrize("count", ["1", "3"])
def test_ctrl_c_stops_calls_that_would_take_hours(count):
    code = """
        import signal, threading
        signal.signal(signal.SIGINT, signal.default_int_handler)
        values = np.random.default_rng(0).integers(0, 9, 1 << 20).astype("f4")
        for shape, axis in [((1 << 22, 1 << 20), None), ((1 << 22, 1 << 20), 1),
                            ((1 << 22, 1 << 20), 0), ((1 << 27, 500), 1)]:
            try:
                threading.Timer(0.05, signal.raise_signal, [signal.SIGINT]).start()
                fastops.nanmedian(np.broadcast_to(values[: shape[1]], shape), axis)
            except KeyboardInterrupt:
                print(fastops.median(values), end=" ")
    """
    assert run_python(code, FASTOPS_NUM_THREADS=count) == "4.0 4.0 4.0 4.0"


@on_posix
@pytest.mark.parametrize("first", ["x", "np.ma.array(x)"])
def test_a_fork_during_the_first_call_of_another_thread(first):
    code = f"""
        import importlib.abc, signal, threading
        x, importing = np.arange(2_000_001.0), threading.Event()
        a = {first}
        class Slow(importlib.abc.MetaPathFinder):
            def find_spec(self, name, *rest):
                if not importing.is_set():
                    importing.set()
                    time.sleep(0.2)
        sys.meta_path.insert(0, Slow())
        def work():
            while True:
                fastops.median(a)
        threading.Thread(target=work, daemon=True).start()
        importing.wait()
        for _ in range(20):
            if not (child := os.fork()):
                signal.alarm(20)
                os._exit(int(fastops.median(a) != 1e6))
            assert os.waitpid(child, 0)[1] == 0
        print("done")
    """
    assert run_python(code, FASTOPS_NUM_THREADS="3") == "done"


@on_posix
def test_threads_that_fork_at_once():
    code = """
        from concurrent.futures import ThreadPoolExecutor
        from threading import Barrier
        x, together = np.arange(400_001.0), Barrier(3, timeout=60)
        def fork(_):
            median = fastops.median(x)
            together.wait()
            if not (child := os.fork()):
                os._exit(int(fastops.median(x) != median))
            return median, os.waitpid(child, 0)[1]
        with ThreadPoolExecutor(3) as pool:
            print(*{f"{median} {status}" for median, status in pool.map(fork, range(90))})
    """
    assert run_python(code, FASTOPS_NUM_THREADS="4") == "200000.0 0"


@on_linux
def test_no_helper_is_alive_at_a_fork():
    """Python 3.12 and later would warn of it."""
    code = """
        counts = []
        count = lambda: len(os.listdir("/proc/self/task"))
        os.register_at_fork(after_in_parent=lambda: counts.append(count()))
        for _ in range(5):
            fastops.median(np.arange(2e6))
            assert count() >= 3
            if not os.fork():
                os._exit(0)
            os.wait()
        print(set(counts))
    """
    assert run_python(code, FASTOPS_NUM_THREADS="3", OPENBLAS_NUM_THREADS="1") == "{1}"


@on_posix
@pytest.mark.parametrize("handler", ["signal.default_int_handler", "call_again"])
def test_signals_at_any_moment_leave_the_helpers_working(handler):
    code = f"""
        import random, signal
        x = np.arange(400_001.0)
        def call_again(*details):
            assert fastops.median(x) == 2e5
        fastops.median(x), fastops.equal(x, 1)
        signal.signal(signal.SIGALRM, {handler})
        fastops._cpu.scheduler.timing.signal_interval = fastops._cpu.scheduler.timing.linger = 0
        def call_until_signalled():
            signal.setitimer(signal.ITIMER_REAL, random.uniform(1e-6, 2e-4))
            assert fastops.median(x) == 2e5 and fastops.equal(x, x).all()
            while signal.getitimer(signal.ITIMER_REAL)[0]:
                pass
            time.sleep(1e-5)
        for _ in range(2000):
            try:
                call_until_signalled()
            except KeyboardInterrupt:
                pass
        print(fastops.median(x))
    """
    assert run_python(code, FASTOPS_NUM_THREADS="3") == "200000.0"


@on_posix
def test_ctrl_c_stops_a_sort():
    """The handler sees how often it runs: a sort in one piece would let it run only at the end."""
    code = """
        import resource, signal
        spent = lambda: resource.getrusage(resource.RUSAGE_SELF).ru_utime
        x, q, runs = np.random.default_rng(0).random(20_000_000), np.linspace(0, 1, 700_000), []
        fastops._cpu.scheduler.timing.signal_interval = 0
        signal.signal(signal.SIGVTALRM, lambda *details: runs.append(spent()))
        signal.setitimer(signal.ITIMER_VIRTUAL, 1e-3, 1e-3)
        start = spent()
        fastops.quantile(x, q)
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        gaps = np.diff([start, *runs, spent()])
        print(gaps.max() < gaps.sum() / 3)
    """
    assert run_python(code) == "True"


def test_exit_does_not_wait_for_daemon_threads():
    code = """
        import threading
        x = np.broadcast_to(np.arange(1e6), (1 << 22, 1_000_000))  # hours of work
        def work(axis):
            fastops.nanmedian(x, axis)
        for axis in [None, 0, 1, None] * 2:
            threading.Thread(target=work, args=(axis,), daemon=True).start()
        time.sleep(0.3)
        print("done")
    """
    assert run_python(code, FASTOPS_NUM_THREADS="4") == "done"


@on_linux
def test_calls_work_and_leak_nothing_when_no_thread_can_start():
    code = """
        import resource
        x = np.arange(100_001.0).reshape(-1, 11)
        pages = lambda: int(open("/proc/self/statm").read().split()[0])
        fastops.set_num_threads(1)
        want = [fastops.median(x, 1) for _ in range(2)][0]
        fastops.set_num_threads(4)
        before = pages()
        limit = before * resource.getpagesize() + 900_000  # less than a thread's stack
        resource.setrlimit(resource.RLIMIT_AS, (limit, resource.RLIM_INFINITY))
        right = all(np.array_equal(fastops.median(x, 1), want) for _ in range(3000))
        print(right, fastops._cpu.scheduler.helper_count(), pages() - before < 100)
    """
    assert run_python(code, OPENBLAS_NUM_THREADS="1") == "True 0 True"


@pytest.mark.parametrize("imported_first", [False, True])
def test_threadpoolctl_sees_and_limits_the_helpers(imported_first):
    code = """
        import threadpoolctl
        pools = threadpoolctl.threadpool_info()
        print([pool["num_threads"] for pool in pools if pool["user_api"] == "fastops"])
        with threadpoolctl.threadpool_limits(1):
            fastops.median(np.arange(2e6))
            print(fastops.get_num_threads(), fastops._cpu.scheduler.helper_count())
        print(fastops.get_num_threads(), type(threadpoolctl.__loader__).__name__)
    """
    before = "import threadpoolctl" * imported_first
    assert run_python(code, before, FASTOPS_NUM_THREADS="5") == "[5]\n1 0\n5 SourceFileLoader"


def test_python_cpu_count():
    assert run_python("print(fastops.get_num_threads())", PYTHON_CPU_COUNT="7") == "7"


@pytest.mark.parametrize(
    ("membership", "files", "count"),
    [
        ("0::/", {"cpu.max": "200000 100000"}, 2),
        ("0::/", {"cpu.max": "max 100000"}, 96),
        ("0::/a/b", {"a/cpu.max": "250000 100000", "a/b/cpu.max": "max 100000"}, 3),
        ("0::/not/mounted/here", {"cpu.max": "1000 100000"}, 1),
        (
            "5:cpuset:/x\n4:cpu,cpuacct:/docker/id",
            {"cpu,cpuacct/cpu.cfs_quota_us": "400000", "cpu,cpuacct/cpu.cfs_period_us": "100000"},
            4,
        ),
        ("1:cpu:/", {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, 96),
        (None, {}, 96),
    ],
)
def test_a_containers_quota(tmp_path, monkeypatch, membership, files, count):
    for name, text in (files | ({"cgroup": membership} if membership else {})).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    monkeypatch.setattr(quota, "_MEMBERSHIP", str(tmp_path / "cgroup"))
    monkeypatch.setattr(quota, "_GROUPS", str(tmp_path))
    monkeypatch.setattr("os.sched_getaffinity", lambda pid: range(96), raising=False)
    assert quota.usable_cpus() == count


@pytest.mark.skipif(sysconfig.get_platform() != "linux-x86_64", reason="reads the flags of x86")
def test_instruction_sets_are_those_that_the_system_reports(monkeypatch):
    with open("/proc/cpuinfo") as file:
        flags = set(file.read().split())
    has_avx2 = {"avx2", "bmi1", "bmi2", "f16c", "fma", "abm", "movbe"} <= flags
    has_avx512 = has_avx2 and {f"avx512{part}" for part in ("f", "bw", "cd", "dq", "vl")} <= flags
    assert (
        targets.available_targets() == ["baseline", "avx2", "avx512"][: 1 + has_avx2 + has_avx512]
    )
    without_bmi2 = dict.fromkeys(targets.feature_words(), -1) | {"7.ebx": ~(1 << 8)}
    monkeypatch.setattr(targets, "feature_words", lambda: without_bmi2)
    assert targets.available_targets() == ["baseline"]
