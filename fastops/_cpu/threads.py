"""The thread count."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from fastops._core.arguments import as_integer
from fastops._core.imports import when_imported
from fastops._cpu.quota import usable_cpus

MAX_THREADS = 1024


def _default_count() -> int:
    own = os.environ.get("FASTOPS_NUM_THREADS", "").strip()
    if own:
        if not own.isdecimal() or not 1 <= int(own) <= MAX_THREADS:
            raise ValueError(
                f"FASTOPS_NUM_THREADS={own!r} must be an integer from 1 to {MAX_THREADS}"
            )
        return int(own)
    # OpenMP allows a list, one count for each level of nesting. The rest is not ours to refuse.
    for shared in (
        os.environ.get("OMP_NUM_THREADS", "").split(",")[0].strip(),
        os.environ.get("PYTHON_CPU_COUNT", "").strip(),
    ):
        if shared.isdecimal() and int(shared) > 0:
            return min(int(shared), MAX_THREADS)
    return min(usable_cpus(), MAX_THREADS)


_count = _default_count()
_alone: ContextVar[bool] = ContextVar("fastops_single_thread", default=False)


def get_num_threads() -> int:
    """Return the most threads that one call may use.

    The default is ``FASTOPS_NUM_THREADS``, else ``OMP_NUM_THREADS``, else ``PYTHON_CPU_COUNT``,
    else the number of CPUs that the process may use, within its container's quota. Small inputs use
    fewer.

    Returns
    -------
    int
        The limit, which includes the calling thread.

    Examples
    --------
    >>> fastops.get_num_threads() >= 1
    True
    """
    return 1 if _alone.get() else _count


def set_num_threads(count: int) -> None:
    """Set the most threads that one call may use, for the whole process.

    Results are the same, bit for bit, for every count.

    Parameters
    ----------
    count : int
        From 1 to 1024, including the calling thread.

    Examples
    --------
    >>> before = fastops.get_num_threads()
    >>> fastops.set_num_threads(1)
    >>> fastops.get_num_threads()
    1
    >>> fastops.set_num_threads(before)
    """
    global _count
    count = as_integer(count, "count")
    if not 1 <= count <= MAX_THREADS:
        raise ValueError(f"count={count} must be from 1 to {MAX_THREADS}")
    _count = count


@contextmanager
def single_thread() -> Iterator[None]:
    """For work that another scheduler already spreads over the CPUs."""
    token = _alone.set(True)
    try:
        yield
    finally:
        _alone.reset(token)


def _register_with(threadpoolctl: Any) -> None:
    if not hasattr(threadpoolctl, "register"):  # versions before 3.2 know only their own libraries
        return

    class Controller(threadpoolctl.LibController):  # type: ignore[misc]
        user_api = internal_api = "fastops"
        filename_prefixes, check_symbols = ("scheduler.",), ("fastops_scheduler",)

        def get_num_threads(self) -> int:
            return _count

        def set_num_threads(self, count: int) -> None:
            set_num_threads(min(max(count, 1), MAX_THREADS))

        def get_version(self) -> str:
            return str(sys.modules["fastops"].__version__)

    threadpoolctl.register(Controller)


when_imported("threadpoolctl", _register_with)
