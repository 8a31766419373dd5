"""Worker processes, so that a crash or a hang costs one case."""

import faulthandler
import multiprocessing
import os
import signal
import threading
from collections.abc import Callable
from concurrent.futures import Future
from concurrent.futures.process import BrokenProcessPool
from typing import Any

from pebble import ProcessExpired, ProcessPool

from fastops.apitest.outcome import Outcome, Verdict, describe
from fastops.places import CUDAPlace, Place
from fastops.tensor import to_tensor

_PROBE_SECONDS = 120


class Worker:
    """One process, which starts on first use. Sharing no pool, it can break no other."""

    def __init__(self, place: Place) -> None:
        self.place = place
        self._pool: ProcessPool | None = None

    def submit(self, timeout: float, task: Callable[..., Verdict], *args: Any) -> Future[Verdict]:
        """The task also gets the place, as its last argument."""
        if self._pool is None or not self._pool.active:
            self.close()
            spawn: Any = multiprocessing.get_context("spawn")  # CUDA does not survive a fork
            self._pool = ProcessPool(1, initializer=_prepare_process, context=spawn)
        return self._pool.schedule(task, (*args, self.place), timeout=timeout)

    def verdict(self, future: Future[Verdict]) -> Verdict:
        try:
            verdict = future.result()
        except TimeoutError as error:
            return Verdict(Outcome.TIMEOUT, f"no result after {error.args[1]:g} s")
        except ProcessExpired as error:
            return Verdict(Outcome.CRASH, f"the worker died with {_describe_exit(error.exitcode)}")
        except (BrokenProcessPool, SystemExit) as error:
            self.close()
            return Verdict(Outcome.CRASH, f"the worker died: {describe(error)}")
        if verdict.outcome is Outcome.ERROR and isinstance(self.place, CUDAPlace):
            self.close()  # after some faults, every later CUDA call in the process fails
        return verdict

    def close(self) -> None:
        if self._pool is not None:
            self._pool.stop()  # type: ignore[no-untyped-call]
            self._pool.join()
            self._pool = None


def _describe_exit(code: int) -> str:
    if code < 0:
        return f"signal {-code}, {signal.strsignal(-code)}"
    return f"status {code}" if code < 256 else f"status 0x{code:X}"  # as Windows lists its faults


def why_unusable(place: Place) -> str:
    """Empty for a place that works. The calling process never touches the device."""
    worker = Worker(place)
    try:
        return worker.verdict(worker.submit(_PROBE_SECONDS, _probe)).cause
    finally:
        worker.close()


def _probe(place: Place) -> Verdict:
    try:
        to_tensor(0, place=place).numpy()
    except Exception as error:
        return Verdict(Outcome.ERROR, describe(error))
    return Verdict(Outcome.PASS)


def _prepare_process() -> None:
    faulthandler.enable()
    signal.signal(signal.SIGTERM, signal.SIG_DFL)  # a Python handler never runs in a hung kernel
    threading.Thread(target=_exit_with_parent, daemon=True).start()


def _exit_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
