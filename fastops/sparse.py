"""Sparse tensors in coordinate format. They hold data and metadata; ops take dense ones."""

from collections.abc import Sequence
from typing import Any, NoReturn

import numpy as np

from fastops._core.arguments import as_integer
from fastops._core.backend import Backend
from fastops._core.containers import Adapter, as_host_array
from fastops._core.dtypes import INT64, DType
from fastops._core.op import Meta, Op
from fastops._dispatch import apply
from fastops.static import Value
from fastops.tensor import Tensor, to_tensor

__all__ = ["SparseCooTensor", "sparse_coo_tensor"]


def _check_range(indices: np.ndarray, shape: tuple[int, ...]) -> None:
    for axis, (row, size) in enumerate(zip(indices, shape, strict=False)):
        wrong = row[(row < 0) | (row >= size)]
        if wrong.size:
            raise ValueError(f"indices holds {wrong[0]} for axis {axis}, which has size {size}")


class _ToDense(Op):
    """Its inputs are the values, then the indices."""

    __slots__ = ("shape",)
    name = "to_dense"
    has_gradient = True
    operands = ("values", "indices")

    def __init__(self, shape: tuple[int, ...]) -> None:
        self.shape = shape

    def infer(self, *inputs: Any) -> tuple[Meta, ...]:
        values, indices = inputs
        if indices.dtype.kind not in "iu":
            raise TypeError(f"indices must hold integers, not dtype {indices.dtype}")
        if values.dtype.kind == "M":
            raise TypeError(f"values of dtype {values.dtype} have no zero and do not add up")
        if len(indices.shape) != 2 or indices.shape[0] not in range(1, len(self.shape) + 1):
            raise ValueError(
                f"indices has shape {indices.shape}, but needs one row for each of the first "
                f"dimensions of shape={self.shape}, and one column for each value"
            )
        expected = (indices.shape[1], *self.shape[indices.shape[0] :])
        if len(values.shape) != len(expected) or any(
            None not in sizes and sizes[0] != sizes[1]
            for sizes in zip(values.shape, expected, strict=True)
        ):
            raise ValueError(f"values has shape {values.shape}, but the indices need {expected}")
        return (Meta(self.shape, values.dtype),)

    def compute(self, backend: Backend, *inputs: Any) -> tuple[Any, ...]:
        values, indices = map(backend.download, inputs)
        dense = np.zeros(*self.infer(values, indices)[0])
        _check_range(indices, self.shape)
        np.add.at(dense, tuple(indices), values)
        return (backend.upload(dense),)

    def gradient(
        self, backend: Backend, grad: Any, inputs: tuple[Any, ...], outputs: tuple[Any, ...]
    ) -> Any:
        return backend.upload(backend.download(grad)[tuple(backend.download(inputs[1]))])


class SparseCooTensor:
    """Values at listed coordinates, with zeros elsewhere. Make one with `sparse_coo_tensor`.

    Attributes
    ----------
    shape : tuple of int
        The size of each dimension.
    dtype : numpy.dtype
        The dtype of the values.

    Examples
    --------
    >>> fastops.sparse.sparse_coo_tensor([[0, 2]], [1.5, 2.5], [3])
    SparseCooTensor(shape=(3,), dtype=float64, nnz=2)
    """

    def __init__(self, indices: Any, values: Any, shape: tuple[int, ...]) -> None:
        self._indices, self._values = indices, values
        self.shape = shape
        self.dtype: DType = values.dtype

    @property
    def nbytes(self) -> NoReturn:
        """Raises RuntimeError, since it could mean the stored size or the dense one."""
        raise RuntimeError(
            "nbytes is not defined for a sparse tensor: use values().nbytes or to_dense().nbytes"
        )

    def nnz(self) -> Any:
        """Return the number of stored values, duplicates included."""
        return self._indices.shape[1]

    def indices(self) -> Any:
        """Return the coordinates: a tensor with one column for each value."""
        return self._indices

    def values(self) -> Any:
        """Return the stored values as a tensor."""
        return self._values

    def to_dense(self) -> Any:
        """Return a dense tensor, in which values at the same coordinates add up."""
        return apply(_ToDense(self.shape), (self._values, self._indices))[0]

    def __array__(self, *args: Any, **kwargs: Any) -> np.ndarray:
        raise TypeError("a sparse tensor is not an array: call to_dense() first")

    def __repr__(self) -> str:
        return f"SparseCooTensor(shape={self.shape}, dtype={self.dtype}, nnz={self.nnz()})"


class SparseAdapter(Adapter):
    kind = "sparse tensor"

    def apply(self, op: Op, inputs: tuple[Any, ...], name: str | None) -> tuple[Any, ...]:
        raise TypeError(f"{op.name} does not take a sparse tensor: call to_dense() first")


ADAPTER = SparseAdapter()


def sparse_coo_tensor(indices: Any, values: Any, shape: Sequence[int]) -> SparseCooTensor:
    """Make a sparse tensor from coordinates and values.

    Parameters
    ----------
    indices : array_like of int
        Shape (D, K): the coordinates of K values in the first D dimensions.
    values : array_like
        Shape (K,), followed by the dimensions of `shape` after the first D.
    shape : sequence of int
        The shape of the dense tensor.

    Returns
    -------
    SparseCooTensor
        Inside `static.program_guard`, its parts are values of the program.

    Examples
    --------
    >>> x = fastops.sparse.sparse_coo_tensor([[0, 1, 1], [2, 0, 0]], [1, 2, 3], [2, 3])
    >>> x.to_dense().numpy()
    array([[0, 0, 1],
           [5, 0, 0]])
    """
    if not isinstance(shape, (list, tuple)):
        raise TypeError(f"shape={shape!r} must be a list or tuple")
    sizes = tuple(as_integer(size, "shape", "integers") for size in shape)
    if not all(0 <= size < 2**63 for size in sizes):
        raise ValueError(f"shape={shape!r} must have no negative size, and none past int64")
    if not isinstance(values, (Tensor, Value)):
        values = to_tensor(values)
    if isinstance(indices, Value):
        _ToDense(sizes).infer(values, indices)
        return SparseCooTensor(indices, values, sizes)
    known = as_host_array(indices, "indices")
    if not known.size:
        known = known.astype(INT64)  # an empty list is float64 to NumPy
    _ToDense(sizes).infer(values, known)
    _check_range(known, sizes)
    place = values.place if isinstance(values, Tensor) else None
    return SparseCooTensor(to_tensor(known, INT64, place), values, sizes)
