"""What NumPy would drop from the arrays of Arrow and polars, at any depth."""

from collections.abc import Iterator
from typing import Any


def _children(value: Any) -> Any:
    kind = type(getattr(value, "dtype", None)).__name__
    if kind in ("Array", "List"):  # polars
        return (
            [value.explode()] if len(value) and 0 not in getattr(value.dtype, "shape", ()) else []
        )
    if kind == "Struct":
        return value.struct.unnest().get_columns()
    for method in ("get_columns", "itercolumns", "iterchunks"):
        if hasattr(value, method):
            return getattr(value, method)()
    if hasattr(value, "dictionary_decode"):
        return [value.dictionary_decode()]
    return [value.values] if hasattr(value, "run_ends") else []


def parts_of(value: Any) -> Iterator[Any]:
    """The value and every column inside it, if it is of those libraries."""
    if type(value).__module__.partition(".")[0] in ("polars", "pyarrow"):
        if hasattr(value, "to_numpy") and not hasattr(value, "columns"):
            yield value
        for child in _children(value):
            yield from parts_of(child)


def has_nulls(column: Any) -> bool:
    count = getattr(column, "null_count", 0)
    return bool(count() if callable(count) else count)


def has_time_zone(column: Any) -> bool:
    places = ("dtype", "time_zone"), ("type", "tz")
    return any(getattr(getattr(column, kind, None), zone, None) for kind, zone in places)
