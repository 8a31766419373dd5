"""The fastest exact nanmedian and nanquantile, and array ops that are right on empty arrays."""

from fastops import ndimage, sparse, static
from fastops import numpy as numpy
from fastops._accelerate import Acceleration, accelerate
from fastops._accelerate import load_ipython_extension as load_ipython_extension
from fastops._accelerate import unload_ipython_extension as unload_ipython_extension
from fastops._cpu.targets import get_instruction_set
from fastops._cpu.threads import get_num_threads, set_num_threads
from fastops.ops.elementwise import (
    bitwise_and,
    bitwise_left_shift,
    bitwise_not,
    bitwise_or,
    bitwise_right_shift,
    bitwise_xor,
    equal,
    log,
    logical_and,
    logical_not,
    logical_or,
    logical_xor,
    not_equal,
)
from fastops.ops.order import median, nanmad, nanmedian, nanquantile, quantile
from fastops.ops.order.clipping import sigma_clip, sigma_clipped_stats
from fastops.ops.order.grouped import Grouped, grouped
from fastops.ops.order.hampel import hampel
from fastops.ops.order.rolling import Rolling, rolling
from fastops.ops.triangle import tril_indices, triu_indices
from fastops.places import CPUPlace, CUDAPlace
from fastops.tensor import Tensor, assign, to_tensor

__version__ = "0.2.0"

__all__ = [
    "Acceleration",
    "CPUPlace",
    "CUDAPlace",
    "Grouped",
    "Rolling",
    "Tensor",
    "accelerate",
    "assign",
    "bitwise_and",
    "bitwise_left_shift",
    "bitwise_not",
    "bitwise_or",
    "bitwise_right_shift",
    "bitwise_xor",
    "equal",
    "get_instruction_set",
    "get_num_threads",
    "grouped",
    "hampel",
    "log",
    "logical_and",
    "logical_not",
    "logical_or",
    "logical_xor",
    "median",
    "nanmad",
    "nanmedian",
    "nanquantile",
    "ndimage",
    "not_equal",
    "quantile",
    "rolling",
    "set_num_threads",
    "sigma_clip",
    "sigma_clipped_stats",
    "sparse",
    "static",
    "to_tensor",
    "tril_indices",
    "triu_indices",
]
