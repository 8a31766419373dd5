"""Imports that wait until they are needed, so that `import fastops` loads nothing but NumPy."""

import importlib
import sys
from collections.abc import Callable
from importlib.util import find_spec
from threading import RLock
from typing import Any

# The scheduler holds this over a fork, whose child would wait for ever for a module that another
# thread was importing.
importing = RLock()


def load(name: str) -> Any:
    """Every import that happens during a call goes through here."""
    with importing:
        return importlib.import_module(name)


class _Watcher:
    """A finder that lets the others find one module, and a loader that reports once it has run."""

    def __init__(self, name: str, callback: Callable[[Any], object]) -> None:
        self._name, self._callback, self._is_searching = name, callback, False

    def find_spec(self, name: str, path: Any, target: Any = None) -> Any:
        if name != self._name or self._is_searching:
            return None
        self._is_searching = True  # under that module's import lock
        try:
            spec = find_spec(name)
        finally:
            self._is_searching = False
        if spec is not None:
            self._loader: Any = spec.loader
            spec.loader = self  # type: ignore[assignment]
        return spec

    def __getattr__(self, name: str) -> Any:
        """For those who find the module only to ask its loader, as for its data files."""
        return getattr(self.__dict__.get("_loader"), name)

    def create_module(self, spec: Any) -> Any:
        return self._loader.create_module(spec)

    def exec_module(self, module: Any) -> None:
        module.__loader__ = module.__spec__.loader = self._loader
        self._loader.exec_module(module)
        if self in sys.meta_path:
            self.cancel()
            self._callback(module)

    def cancel(self) -> None:
        """In a new list, since an import may be going through the old one."""
        if self in sys.meta_path:
            sys.meta_path = [finder for finder in sys.meta_path if finder is not self]


def when_imported(name: str, callback: Callable[[Any], object]) -> Callable[[], None]:
    """Call back with a module now, or once the program has imported it. Returns a way to cancel."""
    watcher = _Watcher(name, callback)
    if sys.modules.get(name):
        callback(load(name))
    else:
        sys.meta_path.insert(0, watcher)
    return watcher.cancel
