"""A view goes in place of x, and says what the lanes are."""

from typing import Any, NamedTuple

from numpy import ndarray

from fastops._core.lanes import Lanes


class Labels(NamedTuple):
    """One key of a grouping, as its container gave it."""

    values: ndarray
    missing: Any = None  # or true where there is no label, beside NaN, NaT and None
    categories: Any = None  # or a pandas Index: then the values are positions in it, or -1
    name: Any = None
    restore: Any = None  # or a function that gives an array of values the container's dtype
    own_type: Any = None  # or that of a polars or Arrow column, which an array cannot have


class View:
    __slots__ = ("lanes", "x")

    def __init__(self, x: Any, lanes: Lanes) -> None:
        self.x, self.lanes = x, lanes

    # These have no docstrings, which would put them on the pages of the public views.

    def adapt(self, operand: Any, name: str) -> Any:
        # The caller's `where` or `weights`, or None, as it must be for `x`.
        return operand

    def relabel(self, result: Any) -> Any:
        # The result as another library's view would give it.
        return result


def describe_values(x: Any) -> str:
    if hasattr(x, "shape"):
        size: object = f"shape {tuple(x.shape)}"
    else:
        size = dict(x.sizes) if hasattr(x, "sizes") else f"shape {(len(x),)}"
    return f"{type(x).__name__} of {size}"
