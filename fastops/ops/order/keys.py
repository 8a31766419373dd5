"""The labels of groups as a user reads them, and as a user chooses them with `keys=`."""

import sys
from typing import Any

import numpy as np
from numpy import ndarray

from fastops._core.containers import as_label_array
from fastops._core.lanes import Keys


def as_table(keys: Keys) -> ndarray:
    levels = [np.array(level) for level in keys.levels]
    if len(levels) == 1:
        return levels[0]
    is_named = all(isinstance(name, str) for name in keys.names)
    names = keys.names if is_named and len(set(keys.names)) == len(levels) else [""] * len(levels)
    table = np.empty(len(levels[0]), [(n, a.dtype) for n, a in zip(names, levels, strict=True)])
    for name, level in zip(table.dtype.names or (), levels, strict=True):
        table[name] = level
    return table


def _comparable(found: Any, given: Any) -> tuple[list[Any], list[Any], Any]:
    """Both as values that are equal when their labels are, and `given` as an array like `found`."""
    if not isinstance(found, ndarray):  # a pandas Index
        pandas, is_time = sys.modules["pandas"], found.dtype.kind in "mM"
        index = pandas.Index(given, found.dtype if is_time else None, tupleize_cols=False)
        return found.tolist(), index.tolist(), index
    if found.dtype.kind in "mM":
        try:
            wanted = np.array(given, found.dtype.char + "8")
        except (TypeError, ValueError) as error:
            raise TypeError(
                f"keys must be like the labels, of dtype {found.dtype}: {error}"
            ) from None
        common = np.result_type(found, wanted)
        ticks = (array.astype(common).view("i8").tolist() for array in (found, wanted))
        return next(ticks), next(ticks), wanted
    wanted = as_label_array(given, "keys")
    kinds = found.dtype.kind + wanted.dtype.kind
    if found.size and wanted.size and "O" not in kinds and ("U" in kinds) != (kinds == "UU"):
        raise TypeError(f"keys of dtype {wanted.dtype} cannot equal labels of dtype {found.dtype}")
    if kinds == "ff":  # as `nodata` is, so that 0.1 finds itself in float32
        return found.tolist(), wanted.astype(found.dtype).tolist(), wanted
    return found.tolist(), wanted.tolist(), wanted


def choose_keys(found: Keys, keys: Any) -> tuple[ndarray, Keys]:
    """The number of each wanted group among those that occur, or -1, and their labels."""
    width = len(found.levels)
    if (
        isinstance(keys, (str, bytes))
        or not np.iterable(keys)
        or isinstance(keys, (set, frozenset))
    ):
        raise TypeError(f"keys={keys!r} must be a sequence of labels")
    if width == 1:
        given = [keys if hasattr(keys, "dtype") else list(keys)]
    else:
        rows = [tuple(row) if np.iterable(row) else () for row in keys]
        if any(len(row) != width for row in rows):
            raise ValueError(f"keys must hold a tuple of {width} labels for each group")
        given = [[row[level] for row in rows] for level in range(width)]
    ours, theirs, levels = zip(*map(_comparable, found.levels, given), strict=True)
    if any(level.ndim != 1 for level in levels):
        raise ValueError("keys must have one dimension")
    wanted = list(zip(*theirs, strict=True))
    if len(set(wanted)) < len(wanted):
        raise ValueError("keys names a group twice")
    numbers = {key: number for number, key in enumerate(zip(*ours, strict=True))}
    # The labels' own type may not hold the wanted ones, but dates need it for their time zone.
    types = (
        own if a.dtype.kind == "M" else None for a, own in zip(levels, found.types, strict=True)
    )
    chosen = np.array([numbers.get(key, -1) for key in wanted], np.intp)
    return chosen, Keys(levels, found.names, tuple(types))
