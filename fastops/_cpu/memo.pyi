from collections.abc import Callable
from typing import Generic, ParamSpec, TypeVar

_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")

class Memo(Generic[_Arguments, _Result]):
    def __init__(self, function: Callable[_Arguments, _Result]) -> None: ...
    def __call__(self, *args: _Arguments.args, **kwargs: _Arguments.kwargs) -> _Result: ...
