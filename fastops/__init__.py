"""The fastest exact nanmedian and nanquantile, and array ops that are right on empty arrays."""

from fastops._cpu.targets import get_instruction_set
from fastops._cpu.threads import get_num_threads, set_num_threads
from fastops.ops.order import median, nanmad, nanmedian, nanquantile, quantile
from fastops.ops.triangle import tril_indices, triu_indices

__version__ = "0.1.0"

__all__ = [
    "get_instruction_set",
    "get_num_threads",
    "median",
    "nanmad",
    "nanmedian",
    "nanquantile",
    "quantile",
    "set_num_threads",
    "tril_indices",
    "triu_indices",
]
