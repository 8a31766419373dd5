"""The thread count, and the pool whose threads help the calling one."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import lru_cache
from typing import TYPE_CHECKING

from fastops._core.arguments import as_integer

if TYPE_CHECKING:
    from concurrent.futures import ThreadPoolExecutor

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
    shared = os.environ.get("OMP_NUM_THREADS", "").split(",")[0].strip()
    if shared.isdecimal() and int(shared) > 0:
        return min(int(shared), MAX_THREADS)
    usable = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(usable or 1, MAX_THREADS)


_count = _default_count()
_alone: ContextVar[bool] = ContextVar("fastops_single_thread", default=False)


def get_num_threads() -> int:
    """Return the most threads that one call may use.

    The default is ``FASTOPS_NUM_THREADS``, else ``OMP_NUM_THREADS``, else the number of CPUs that
    the process may run on. Small inputs use fewer.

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


@lru_cache(maxsize=1)
def _pool(size: int) -> "ThreadPoolExecutor":
    from concurrent.futures import ThreadPoolExecutor  # takes milliseconds to import

    return ThreadPoolExecutor(size, thread_name_prefix="fastops")


os.register_at_fork(after_in_child=_pool.cache_clear)


def call_helpers(function: Callable[[], object], count: int) -> int:
    """Ask for help, and return how many will come: none if no thread can start, as during exit."""
    for called in range(count):
        try:
            _pool(max(_count - 1, 1)).submit(function)
        except RuntimeError:
            return called
    return count
