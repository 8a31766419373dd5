"""polars' Series and DataFrames. Neither pyarrow nor pandas is needed for them."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl
from numpy import ndarray

from fastops._interop.arrow.adapter import ArrowAdapter
from fastops._interop.arrow.library import Library
from fastops._interop.columnar.arrow_memory import is_finely_chunked
from fastops._interop.columnar.blocks import Values

_TEXT = (pl.String, pl.Categorical, pl.Enum)
_LEAST_STREAMED = 200_000  # rows. The streaming engine uses every core, but takes 0.2 ms to start


def _evaluate(column: Any, expression: Any) -> Any:
    engine = "streaming" if len(column) >= _LEAST_STREAMED else "in-memory"
    return column.to_frame().lazy().select(expression).collect(engine=engine).to_series()


def _series(name: str, data: ndarray) -> Any:
    """polars has dates, and times from milliseconds down."""
    if data.dtype.kind in "mM" and data.dtype != "M8[D]":
        data = data.astype(np.promote_types(data.dtype, f"{data.dtype.kind}8[ms]"), copy=False)
    return pl.Series(name, data.tolist() if data.dtype == object else np.ascontiguousarray(data))


class _Polars(Library):
    column_types, frame_types = (pl.Series,), (pl.DataFrame,)

    def names_of(self, x: Any) -> list[str]:
        return list(x.columns) if isinstance(x, pl.DataFrame) else [x.name]

    def columns_of(self, frame: Any) -> list[Any]:
        return list(frame.get_columns())

    def type_of(self, column: Any) -> Any:
        return column.dtype

    def as_stream(self, column: Any) -> Any:
        return column.rechunk() if is_finely_chunked(len(column), column.n_chunks()) else column

    def conversion_for(self, column: Any) -> str:
        dtype = column.dtype
        if dtype == pl.Struct:
            return "is nested: make columns of its fields with unnest()"
        if dtype.is_nested():
            return "is nested: call explode(), or to_numpy() if its rows have one length"
        if dtype.is_numeric():
            return "is too wide for fastops: convert it with cast(pl.Float64) or cast(pl.Int64)"
        return "holds neither plain numbers nor times: drop it, or convert it with cast()"

    def read_text(self, column: Any) -> Values | None:
        if column.dtype not in _TEXT:
            return None
        return Values(column.to_numpy(), column.is_null().to_numpy())

    def rank(self, column: Any) -> tuple[Any, Any] | None:
        if column.dtype.is_nested() or column.dtype == pl.Object:
            return None
        ascending = _evaluate(column, pl.first().unique().drop_nulls().sort())
        if column.dtype not in _TEXT:
            return column.rank("dense") - 1, ascending
        codes = pl.first().cast(pl.Enum(ascending.cast(pl.String))).to_physical()
        return _evaluate(column, codes), ascending

    def new_column(self, values: Values, name: str, like: Any) -> Any:
        data, mask, _, zone = values
        column = _series(name, data)
        if zone is not None:
            column = column.cast(pl.Datetime(column.dtype.time_unit, zone))
        if mask is not None and mask.any():
            return column.scatter(np.flatnonzero(mask), None)
        return column

    def new_key_column(self, keys: ndarray, name: str, own_type: Any) -> Any:
        column = _series(name, keys)
        return column.cast(own_type) if isinstance(own_type, pl.DataType) else column

    def new_frame(self, names: Sequence[str], columns: Sequence[Any], like: Any) -> Any:
        return pl.DataFrame(list(columns))

    def new_scalar(self, values: Values) -> Any:
        if values.mask is not None and values.mask[0]:
            return None
        is_time = values.data.dtype.kind in "mM"
        return (self.new_column(values, "", None) if is_time else values.data).item()


ADAPTER = ArrowAdapter(_Polars(), "polars object")
