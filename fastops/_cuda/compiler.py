"""Compiles kernels when they are first launched, through numba's disk cache."""

import hashlib
import logging
from collections.abc import Callable
from functools import cache
from pathlib import Path
from types import FunctionType
from typing import Any, TypeVar, cast

import numba_cuda
from numba.cuda.core import event
from numba.cuda.typing.typeof import typeof

from fastops._cuda import runtime
from fastops._cuda.runtime import calls, cuda

Function = TypeVar("Function", bound=Callable[..., Any])


def inline(function: Function) -> Function:
    """A device function. Inlining lets the constants of a kernel prune its branches."""
    return cast(Function, cuda.jit(device=True, forceinline=True)(function))


@cache
def _source_digest() -> bytes:
    """Kernels also take some of their records from `_core`."""
    here = Path(__file__).parent
    paths = sorted([*here.glob("kernels/**/*.py"), *here.parent.glob("_core/*.py")])
    return hashlib.sha256(b"".join(path.read_bytes() for path in paths)).digest()


class _Notice(event.Listener):  # type: ignore[misc]
    """Tells a user why the call is slow. A kernel that is on disk causes no event."""

    is_given = False

    def on_start(self, details: Any) -> None:
        if not _Notice.is_given:
            _Notice.is_given = True
            logging.getLogger("fastops").warning(
                "fastops is compiling GPU kernels. The first call of each kind takes up to "
                "10 seconds, and later processes find the kernels on disk."
            )

    def on_end(self, details: Any) -> None:
        pass


class Kernel:
    """Its arguments are numbers and tuples of them. `most_threads` in a block caps registers."""

    def __init__(self, function: Callable[..., None], most_threads: int | None = None) -> None:
        self._function, self._most_threads = function, most_threads
        self._libraries: dict[Any, Any] = {}  # numba unloads a kernel with its library

    def _dispatcher(self, *identity: Any) -> Any:
        """A copy of the function, under a name that tells all that the machine code depends on.

        numba's cache watches only a kernel's own file, and processes that save two kernels under
        one name at the same time can swap them.
        """
        f = self._function
        constants = [cell.cell_contents for cell in f.__closure__ or ()]
        digest = hashlib.sha256(_source_digest() + repr((constants, identity)).encode())
        copy = FunctionType(f.__code__, f.__globals__, closure=f.__closure__)
        copy.__qualname__ = f"v{digest.hexdigest()[:16]}.{f.__name__}"
        # Nothing is linked in, so link-time optimisation would only compile everything twice.
        return cuda.jit(cache=True, lto=False, launch_bounds=self._most_threads)(copy)

    def load(self, device: int, arguments: tuple[Any, ...]) -> Any:
        """The driver's function for arguments of these types."""
        types = tuple(map(typeof, arguments))
        with runtime.lock, cuda.gpus[device]:
            if (device, types) not in self._libraries:
                capability = cuda.get_current_device().compute_capability
                versions = cuda.runtime.get_version(), numba_cuda.__version__
                with event.install_listener("numba-cuda:run_pass", _Notice()):
                    compiled = self._dispatcher(types, capability, versions).compile(types)
                self._libraries[device, types] = compiled.library
            # The driver would look this up at every launch.
            return calls.cuKernelGetFunction(self._libraries[device, types].get_cufunc().handle)
