"""pyarrow's arrays, chunked arrays, tables and record batches."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy import ndarray

from fastops._interop.arrow.adapter import ArrowAdapter
from fastops._interop.arrow.library import Library
from fastops._interop.columnar.arrow_memory import as_pyarrow, is_finely_chunked
from fastops._interop.columnar.blocks import Values


def _is_text(kind: Any) -> bool:
    return kind in (pa.string(), pa.large_string(), pa.string_view())


class _PyArrow(Library):
    column_types, frame_types = (pa.Array, pa.ChunkedArray), (pa.Table, pa.RecordBatch)

    def names_of(self, x: Any) -> list[str]:
        return getattr(x, "column_names", [""])

    def columns_of(self, frame: Any) -> list[Any]:
        return list(frame.columns)

    def type_of(self, column: Any) -> Any:
        return column.type

    def as_stream(self, column: Any) -> Any:
        if isinstance(column, pa.Array):
            return pa.chunked_array([column])
        is_fine = is_finely_chunked(len(column), column.num_chunks)
        return pa.chunked_array([column.combine_chunks()]) if is_fine else column

    def conversion_for(self, column: Any) -> str:
        kind = column.type
        if pa.types.is_run_end_encoded(kind):
            return "is encoded: convert it with pyarrow.compute.run_end_decode"
        if pa.types.is_dictionary(kind):
            return f"is encoded: convert it with cast({str(kind.value_type)!r})"
        if pa.types.is_nested(kind):
            return "is nested: call flatten() or pyarrow.compute.list_flatten"
        if pa.types.is_decimal(kind):
            return "holds decimals: convert it with cast('float64')"
        return "holds neither plain numbers nor times: drop it, or convert it with cast()"

    def read_text(self, column: Any) -> Values | None:
        if not _is_text(getattr(column.type, "value_type", column.type)):
            return None
        text = column.cast(pa.large_string())
        return Values(np.asarray(text), np.asarray(text.is_null()))

    def rank(self, column: Any) -> tuple[Any, Any] | None:
        if pa.types.is_nested(column.type):
            return None
        if column.type == pa.string_view():  # which Arrow cannot sort
            column = column.cast(pa.large_string())
        coded = column.dictionary_encode()
        coded = coded if isinstance(coded, pa.Array) else coded.combine_chunks()
        ascending = coded.dictionary.drop_null().unique()
        ascending = ascending if coded.type.ordered else ascending.sort()
        return pc.index_in(coded.dictionary, ascending).take(coded.indices), ascending

    def new_column(self, values: Values, name: str, like: Any) -> Any:
        array = as_pyarrow(pa, values)
        return pa.chunked_array([array]) if isinstance(like, pa.ChunkedArray | pa.Table) else array

    def new_key_column(self, keys: ndarray, name: str, own_type: Any) -> Any:
        if not isinstance(own_type, pa.DataType):
            return pa.array(keys)
        if pa.types.is_dictionary(own_type):
            return pa.array(keys).cast(own_type.value_type).dictionary_encode().cast(own_type)
        return pa.array(keys).cast(own_type)

    def new_frame(self, names: Sequence[str], columns: Sequence[Any], like: Any) -> Any:
        kind = pa.RecordBatch if isinstance(like, pa.RecordBatch) else pa.Table
        return kind.from_arrays(columns, names)

    def new_scalar(self, values: Values) -> Any:
        return as_pyarrow(pa, values)[0]

    def without(self, frame: Any, names: Sequence[str]) -> Any:
        return frame.drop_columns(list(dict.fromkeys(names)))


ADAPTER = ArrowAdapter(_PyArrow(), "pyarrow object")
