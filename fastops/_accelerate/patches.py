"""Makes a function of another library try a translation first, and counts what comes of it.

Libraries and users hold these functions under names of their own, and NumPy's dispatch, numba and
pickle know them by identity. So a Python function stays the object that it is, and gets new
`__code__`. Only a compiled one has to be replaced by another object.
"""

import inspect
import operator
import pkgutil
import sys
from collections import Counter
from collections.abc import Callable
from functools import update_wrapper
from inspect import Parameter
from threading import get_ident
from types import CodeType, FunctionType
from typing import Any

from fastops._numpy_conventions import NotCoveredError

_MOST_REASONS = 1000  # messages may hold shapes, and so be countless

# Each thread counts under keys of its own, so it needs no lock. The reason is empty if taken.
_COUNTS: dict[tuple[int, "Patch", type | None, str], int] = {}

_SOURCE = """
def enclose({cells}):
    def {name}{parameters}:
        {declare_cells}
        patch = "patch"
        result = patch.attempt(({positional}), {{{understood}}}, ({others}))
        return patch.original({everything}) if result is NotImplemented else result
    return {name}
"""


def count_calls() -> Counter[tuple[str, str]]:
    """By the function's name and the reason, in this process so far."""
    counts = Counter[tuple[str, str]]()
    for (_, patch, owner, reason), count in _COUNTS.copy().items():
        name = f"{owner.__name__}.{patch.name}" if owner else patch.name
        counts[f"{patch.library}.{name}", reason] += count
    return counts


class Patch:
    """A translation returns NotImplemented for a call that has nothing to do with fastops."""

    original: Callable[..., Any]
    other_names: tuple[str, ...] = ()  # the parameters that the translation does not know
    other_defaults: tuple[Any, ...] = ()

    def __init__(self, library: str, path: str, translate: Callable[..., Any]) -> None:
        self.library, self.name, self.translate = library, path.rpartition(".")[2], translate
        self.is_method = "." in path

    def install(self) -> None:
        raise NotImplementedError

    def remove(self) -> None:
        raise NotImplementedError

    def attempt(
        self, arguments: tuple[Any, ...], keywords: dict[str, Any], others: tuple[Any, ...] = ()
    ) -> Any:
        """NotImplemented if the original must do it, which then also says what is wrong with it."""
        reason, result = "", NotImplemented
        try:
            if others and any(are_set := list(map(operator.is_not, others, self.other_defaults))):
                at = are_set.index(True)
                is_many = self.other_names[at].startswith("**")
                raise NotCoveredError(f"{min(others[at]) if is_many else self.other_names[at]}=")
            if (result := self.translate(*arguments, **keywords)) is NotImplemented:
                return result
        except Warning:  # the library's own, which a filter has made an error
            raise
        except Exception as error:
            reason = str(error) if len(_COUNTS) < _MOST_REASONS else ""
            reason = reason or type(error).__name__
        key = get_ident(), self, type(arguments[0]) if self.is_method else None, reason
        _COUNTS[key] = _COUNTS.get(key, 0) + 1
        return result


class _CodePatch(Patch):
    def __init__(self, function: FunctionType, *details: Any) -> None:
        super().__init__(*details)
        self.function, self.own_code = function, function.__code__
        self.original = FunctionType(
            self.own_code, function.__globals__, None, function.__defaults__, function.__closure__
        )
        self.new_code = self._compile(inspect.signature(function))

    def _compile(self, signature: inspect.Signature) -> CodeType:
        """With the function's parameters and cells, as Python requires. Only their names go in."""
        known, own = inspect.signature(self.translate).parameters, self.own_code
        first, *rest = every = signature.parameters.values()
        others = [one for one in rest if one.name not in known]
        stars = {Parameter.VAR_POSITIONAL: "*", Parameter.VAR_KEYWORD: "**"}
        self.other_names = tuple(stars.get(one.kind, "") + one.name for one in others)
        self.other_defaults = tuple(None if one.kind in stars else one.default for one in others)
        bare = [Parameter(one.name, one.kind) for one in every]
        source = _SOURCE.format(
            cells=", ".join(own.co_freevars),
            declare_cells=f"nonlocal {', '.join(own.co_freevars)}" * bool(own.co_freevars),
            name=own.co_name,
            parameters=inspect.Signature(bare),
            positional=f"{first.name},",
            understood=", ".join(f"{p.name!r}: {p.name}" for p in rest if p.name in known),
            others="".join(f"{one.name}{' or None' * (one.kind in stars)}, " for one in others),
            everything=", ".join(
                f"{p.name}={p.name}" if p.kind is Parameter.KEYWORD_ONLY else str(p) for p in bare
            ),
        )
        namespace: dict[str, Any] = {}
        exec(source, namespace)
        code: CodeType = namespace["enclose"](*own.co_freevars).__code__
        # As the library's own frame, it is skipped by warnings that look for the user's.
        return code.replace(
            co_consts=tuple(self if value == "patch" else value for value in code.co_consts),
            co_filename=own.co_filename,
            co_firstlineno=own.co_firstlineno,
            co_qualname=own.co_qualname,
        )

    def install(self) -> None:
        self.function.__code__ = self.new_code

    def remove(self) -> None:
        self.function.__code__ = self.own_code


class _StandIn(Patch):
    """A library that is imported meanwhile may keep it, so once removed it only passes calls on."""

    def __init__(self, original: Any, module: Any, *details: Any) -> None:
        super().__init__(*details)
        self.original, self.module, self.is_installed = original, module, False
        update_wrapper(self, original)

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        result = self.attempt(arguments, keywords) if self.is_installed else NotImplemented
        return self.original(*arguments, **keywords) if result is NotImplemented else result

    def __reduce__(self) -> Any:
        return pkgutil.resolve_name, (f"{self.library}:{self.name}",)

    def _rebind(self, old: Any, new: Any) -> None:
        """In the library, and where the notebook or script has imported the name itself."""
        for module in (self.module, sys.modules["__main__"]):
            names = [name for name, value in vars(module).copy().items() if value is old]
            vars(module).update(dict.fromkeys(names, new))

    def install(self) -> None:
        self.is_installed = True
        self._rebind(self.original, self)

    def remove(self) -> None:
        self.is_installed = False
        self._rebind(self, self.original)


def make_patch(library: str, module: Any, path: str, translate: Callable[..., Any]) -> Patch:
    """Decorators keep their effect, since it is the function inside them that changes."""
    public = operator.attrgetter(path)(module)
    if isinstance(function := inspect.unwrap(public), FunctionType):
        return _CodePatch(function, library, path, translate)
    return _StandIn(public, module, library, path, translate)
