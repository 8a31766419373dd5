"""Lays the result of an order statistic out in columns.

Several q are the rows if the rows are reduced, and else each column becomes one for each q.
"""

from typing import Any

import numpy as np

from fastops._core.lanes import Keys, Role
from fastops._core.op import Reduction
from fastops._interop.arrow.library import Library
from fastops._interop.columnar.blocks import Block, Values


def _flat(values: Values) -> Values:
    mask = None if values.mask is None else values.mask.reshape(-1)
    return values._replace(data=values.data.reshape(-1), mask=mask)


class Layout:
    def __init__(self, library: Library, op: Reduction, x: Any) -> None:
        if op.q.ndim > 1:
            raise ValueError(f"q of shape {op.q.shape} must be a scalar or 1-D for columns")
        self.library, self.op, self.x = library, op, x
        axes = {axis.source: axis for axis in op.lanes.outline(library.shape_of(x))[1]}
        self.rows, self.columns = axes.get(0), axes.get(1)
        self.keeps_rows = self.rows is not None and self.rows.role is not Role.COLLAPSED

    def _names(self) -> list[str]:
        is_frame = isinstance(self.x, self.library.frame_types)
        if self.columns and self.columns.grouping:
            keys = zip(*self.columns.grouping.keys.levels, strict=True)
            return ["_".join(map(str, key)) for key in keys]
        if is_frame and (self.columns is None or self.columns.role is Role.COLLAPSED):
            return [self.op.name]
        return self.library.names_of(self.x)

    def _key_columns(self, keys: Keys, taken: list[str]) -> tuple[list[str], list[Any]]:
        names = [str(name) for name in keys.names]
        if None in keys.names or len({*names, *taken}) < len(names) + len(set(taken)):
            names = [f"group_{at}" if names[1:] else "group" for at in range(len(names))]
        levels = zip(keys.levels, names, keys.types, strict=True)
        return names, [self.library.new_key_column(np.asarray(a), *own) for a, *own in levels]

    def attach(self, values: Values) -> Any:
        if self.columns is None:
            return self._build([values])
        return self._build([values.cut((..., at)) for at in range(values.data.shape[-1])])

    def attach_to_blocks(self, blocks: list[Block]) -> Any:
        found = {
            position: values.cut((..., at))
            for positions, values in blocks
            for at, position in enumerate(positions.tolist())
        }
        return self._build([found[position] for position in range(len(found))])

    def _build(self, parts: list[Values]) -> Any:
        library, q, names = self.library, self.op.q, self._names()
        if not (self.rows or self.columns or q.ndim):
            return library.new_scalar(_flat(parts[0]))
        splits = self.keeps_rows and q.ndim
        if splits:
            prefixes = [f"{name}_" for name in names] if self.columns else [""]
            names = [f"{prefix}{one}" for prefix in prefixes for one in q.tolist()]
            parts = [part.cut(at) for part in parts for at in range(len(q))]
        columns = [
            library.new_column(_flat(part), name, self.x)
            for part, name in zip(parts, names, strict=True)
        ]
        if not (self.columns or splits):
            return columns[0]
        if self.rows and self.rows.grouping:
            key_names, keys = self._key_columns(self.rows.grouping.keys, names)
            names, columns = key_names + names, keys + columns
        return library.new_frame(names, columns, self.x)
