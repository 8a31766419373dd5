"""What the planning of every algorithm asks about its lanes."""

import numpy as np

from fastops._cuda.kernels.selection.lanes import Source, Variant
from fastops._cuda.kernels.selection.results import Job
from fastops._cuda.selection.limits import limits

WARP = 32
# By size: kernels take their types from an example.
EXAMPLE_ITEMS = {1: np.uint8(0), 2: np.int16(0), 4: np.int32(0), 8: np.int64(0)}


def key_bytes_of(source: Source) -> int:
    return max(int(source.item.itemsize), 4)


def variant_of(source: Source, is_deviation: bool) -> Variant:
    return Variant(key_bytes_of(source), is_deviation, source.is_scattered)


def batch_size(source: Source, job: Job, bytes_each: int) -> int:
    """As many as need scratch of a fifth of the input."""
    budget = max(job.lanes * source.length * source.item.itemsize // 5, limits.scratch_bytes)
    return int(max(budget // bytes_each, 1))


def column_count(source: Source) -> int:
    """How many lanes are columns, in that they are closer together than their own items."""
    return source.lanes.size if abs(source.lanes.step) < abs(source.positions.step) else 1
