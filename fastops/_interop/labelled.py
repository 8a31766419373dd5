"""What the adapters of labelled data, xarray and pandas, have in common."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from fastops._core.arguments import broadcasts
from fastops._core.dtypes import ordered_kind
from fastops._core.markers import held_by
from fastops._core.op import Reduction


def share_nodata(op: Reduction, dtypes: list[Any]) -> list[Reduction]:
    """An op for each column or variable. `nodata` need not suit all of them, but must suit one."""
    if op.statistic.nodata is not None:
        suits = [_suits(dtype, op.statistic.nodata) for dtype in dtypes]
        if any(suits):
            plain = op.replace(nodata=None)
            return [op if suited else plain for suited in suits]
    return [op] * len(dtypes)


def _suits(dtype: Any, nodata: Any) -> bool:
    if not isinstance(dtype, np.dtype):  # a pandas array inside xarray: its adapter decides
        return True
    try:
        return ordered_kind(dtype) is not None and held_by(dtype, nodata) is not None
    except TypeError:
        return False


def _are_equal(first: Any, second: Any) -> bool:
    """For attributes, which may be any nest of containers and arrays."""
    if first is second:
        return True
    if isinstance(first, Mapping) and isinstance(second, Mapping):
        return first.keys() == second.keys() and all(_are_equal(first[k], second[k]) for k in first)
    if isinstance(first, list | tuple) and isinstance(second, list | tuple):
        return len(first) == len(second) and all(map(_are_equal, first, second))
    try:
        one, other = np.array(first, object), np.array(second, object)
        return one.shape == other.shape and bool(
            np.all((one == other) | (one != one) & (other != other))
        )
    except (TypeError, ValueError):  # what cannot be compared is not known to agree
        return False


def agreed(attributes: Iterable[Mapping[Any, Any]]) -> dict[Any, Any]:
    """The attributes of one or two operands, but for those on which they differ."""
    result: dict[Any, Any] = {}
    for attrs in attributes:
        for key, value in attrs.items():
            first = result.setdefault(key, value)
            if not _are_equal(first, value):
                del result[key]
    return result


def blame(part: str, error: TypeError | ValueError) -> Exception:
    """The same error, saying which column or variable caused it."""
    return (TypeError if isinstance(error, TypeError) else ValueError)(f"{part}: {error}")


def check_fits(operand: Any, name: str, shape: tuple[int, ...]) -> None:
    """Labels cannot be broadcast, so an array without them must fit inside their shape."""
    if not broadcasts(own := np.shape(operand), shape):
        raise ValueError(
            f"{name} of shape {own} does not broadcast to the labelled shape {shape} "
            "of the other argument"
        )
