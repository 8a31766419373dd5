"""Brings the columns of a frame to one dtype, for lanes or results that run across them."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy import ndarray

from fastops._core.dtypes import INT64, DType
from fastops._core.markers import held_by, matches
from fastops._interop.columnar.blocks import Block, Storage, Values


def _sort_of(values: Values) -> tuple[str, str]:
    kind = values.data.dtype.kind
    return (kind, str(values.zone) if kind == "M" else "") if kind in "mM" else ("", "")


def find_misfit(blocks: list[Block]) -> Block | None:
    """A block that does not compare with the first: numbers beside dates, or another time zone."""
    first = _sort_of(blocks[0].values)
    return next((block for block in blocks if _sort_of(block.values) != first), None)


def _present(values: Values) -> ndarray:
    data: ndarray = values.data if values.mask is None else values.data[~values.mask]
    return data


def common_dtype(blocks: list[Block]) -> DType:
    dtypes = {block.values.data.dtype for block in blocks}
    dtype = np.result_type(*dtypes)
    if dtype.kind == "f" and all(own.kind in "biu" for own in dtypes):
        # NumPy promotes uint64 and a signed integer to floats, though one of the two often serves.
        for candidate in (INT64, np.dtype(np.uint64)):
            if all(survives(block.values, candidate) for block in blocks):
                return candidate
    return dtype


def survives(values: Values, dtype: DType) -> bool:
    """Whether a cast keeps every value as it is."""
    own = values.data.dtype
    if own == dtype or own.kind not in "iumM":
        return True
    if own.kind in "iu" and own.itemsize < 8 and np.can_cast(own, dtype):
        return True
    data = _present(values)
    if dtype.kind in "iu":
        info = np.iinfo(dtype)
        return not data.size or (info.min <= int(data.min()) and int(data.max()) <= info.max)
    try:
        with np.errstate(invalid="ignore"):
            cast = data.astype(dtype)
            if dtype.kind == "f" and (cast >= float(np.iinfo(own).max)).any():
                return False  # rounded up past the largest integer
            return np.array_equal(cast.astype(own), data, equal_nan=own.kind in "mM")
    except OverflowError:
        return False


def row_dtype(blocks: list[Block], needs_digits: bool, describe: Callable[[int], str]) -> DType:
    """The dtype in which the values of different columns are compared."""
    if misfit := find_misfit(blocks):
        first, other = (describe(block.positions[0]) for block in (blocks[0], misfit))
        raise TypeError(
            f"{first} and {other} cannot share a lane: they must all be numbers, "
            "all durations, or all dates in one time zone"
        )
    dtype = common_dtype(blocks)
    if needs_digits or dtype.kind in "mM":
        for block in blocks:
            for offset in () if survives(block.values, dtype) else range(len(block.positions)):
                if not survives(block.values.cut((..., offset)), dtype):
                    raise ValueError(
                        f"{describe(block.positions[offset])} has values that {dtype}, the common "
                        "dtype of the columns, cannot hold. Convert with astype or cast first."
                    )
    return dtype


def join(blocks: list[Block], dtype: DType, rows: Any = ..., nodata: Any = None) -> Values:
    """A copy of `rows` of all blocks, side by side. `nodata` is masked before the cast moves it."""
    first = blocks[0].values
    shape = (sum(len(block.positions) for block in blocks), *first.data[rows].shape[:-1])
    data = np.empty(shape, dtype)
    masked = nodata is not None or any(block.values.mask is not None for block in blocks)
    mask = np.zeros(shape, bool) if masked else None
    for positions, values in blocks:
        own = values.data[rows].T
        if values.mask is not None and own.dtype != dtype and dtype.kind in "mM":
            own = np.where(values.mask[rows].T, own.dtype.type("NaT"), own)  # it may overflow
        data[positions] = own
        if mask is not None and values.mask is not None:
            mask[positions] = values.mask[rows].T
        if mask is not None and nodata is not None:
            marker = held_by(own.dtype, nodata)
            if marker is not None:
                mask[positions] |= matches(own, marker)
    return Values(data.T, None if mask is None else mask.T, joint_storage(blocks), first.zone)


def joint_storage(blocks: list[Block]) -> Storage:
    return max(block.values.storage for block in blocks)
