"""The metadata, methods and operators that tensors and static values share."""

import inspect
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from fastops._core.dtypes import DType
from fastops._core.op import FUNCTIONS
from fastops.ops import elementwise, order  # noqa: F401  (importing registers their functions)


def _reflected(function: Callable[..., Any]) -> Callable[[Any, Any], Any]:
    return lambda self, other: function(other, self)


def _comparison(function: Callable[..., Any]) -> Callable[[Any, Any], Any]:
    return lambda self, other: NotImplemented if other is None else function(self, other)


class OpMethods:
    __slots__ = ()

    __array_priority__ = 100  # so that `array & tensor` comes to the reflected operator

    __eq__ = _comparison(elementwise.equal)
    __ne__ = _comparison(elementwise.not_equal)
    __hash__ = object.__hash__
    __invert__ = elementwise.bitwise_not
    __and__ = elementwise.bitwise_and
    __or__ = elementwise.bitwise_or
    __xor__ = elementwise.bitwise_xor
    __lshift__ = elementwise.bitwise_left_shift
    __rshift__ = elementwise.bitwise_right_shift
    __rand__ = _reflected(__and__)
    __ror__ = _reflected(__or__)
    __rxor__ = _reflected(__xor__)
    __rlshift__ = _reflected(__lshift__)
    __rrshift__ = _reflected(__rshift__)

    if TYPE_CHECKING:

        @property
        def shape(self) -> tuple[Any, ...]: ...
        @property
        def dtype(self) -> DType: ...
        def __getattr__(self, name: str) -> Callable[..., Any]: ...

    @property
    def ndim(self) -> int:
        """The number of dimensions."""
        return len(self.shape)

    @property
    def itemsize(self) -> int:
        """The bytes of one element."""
        return self.dtype.itemsize

    def element_size(self) -> int:
        """Return the bytes of one element."""
        return self.dtype.itemsize


for _name, _function in FUNCTIONS.items():
    if "x" in inspect.signature(_function).parameters:
        setattr(OpMethods, _name, _function)
