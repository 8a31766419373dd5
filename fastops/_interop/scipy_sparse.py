"""scipy.sparse matrices and arrays. An order statistic counts their zeros, and is dense."""

import math
from typing import Any

import numpy as np
import scipy.sparse
from numpy import ndarray

from fastops._core.containers import PLAIN, Adapter
from fastops._core.op import Elementwise, Meta, Reduction
from fastops._core.statistic import Plan
from fastops._cpu.backend import CPU
from fastops._cpu.sparse import MOST_LENGTH, SparseLanes


def _needs_dense(what: str, name: str = "x") -> TypeError:
    return TypeError(f"{name} is sparse, which {what} cannot take: call toarray() first")


def _as_rows(x: Any, plan: Plan) -> Any:
    """A CSR matrix with a row for each lane. It may share memory with x."""
    if x.ndim == 2 and len(plan.kept_axes) == 1:
        return (x if plan.kept_axes == (0,) else x.T).tocsr()
    entries = x.tocoo()
    sizes, places = [], []
    for axes in (plan.kept_axes, plan.reduced_axes):
        shape, coords = [x.shape[a] for a in axes], [entries.coords[a] for a in axes]
        sizes.append(math.prod(shape))
        places.append(np.ravel_multi_index(coords, shape) if axes else np.zeros(entries.nnz, int))
    return scipy.sparse.csr_array((entries.data, tuple(places)), tuple(sizes))


def _without_duplicates(compressed: Any) -> Any:
    """They add up. Where there may be some, SciPy would also sort its argument in place."""
    if not compressed.has_canonical_format:
        compressed = compressed.copy()
        compressed.sum_duplicates()
    return compressed


def _read(x: Any, plan: Plan) -> SparseLanes:
    length = math.prod(x.shape[axis] for axis in plan.reduced_axes)
    if length > MOST_LENGTH:
        raise ValueError(f"a lane of x has {length} entries, and may have at most 2**52")
    if x.format in ("csr", "csc") and not plan.kept_axes and not plan.indexed:
        own = _without_duplicates(x)
        return SparseLanes(own.data, None, own.indptr[[0, -1]], x.shape, length)
    rows = _without_duplicates(_as_rows(x, plan))
    return SparseLanes(rows.data, rows.indices, rows.indptr, x.shape, length)


class SparseAdapter(Adapter):
    kind = "sparse matrix"

    def reduce(
        self, op: Reduction, x: Any, where: Any = None, weights: Any = None
    ) -> tuple[Any, ...]:
        if op.extra_feature or where is not None:
            raise _needs_dense(op.extra_feature or "where")
        plan = op.plan(Meta(x.shape, x.dtype))
        return op.compute(CPU, np.empty(x.shape, x.dtype) if 0 in x.shape else _read(x, plan))

    def map(self, op: Elementwise, inputs: tuple[Any, ...]) -> Any:
        raise _needs_dense(op.name, "x" if scipy.sparse.issparse(inputs[0]) else "y")

    def to_numpy(self, x: Any, name: str) -> ndarray:
        raise _needs_dense("this argument", name)

    def group(self, x: Any, by: Any, axis: Any) -> Any:
        raise _needs_dense("groups")

    def find_window_axes(self, x: Any, axis: Any, count: int | None) -> Any:
        raise _needs_dense("windows")

    def accepts_out(self, out: Any) -> bool:
        return PLAIN.accepts_out(out)


ADAPTER = SparseAdapter()
