# The elementwise kernels. setup.py compiles this file once for each instruction set.

cimport cython
cimport numpy as cnp
from libc.stdint cimport uint8_t, uint16_t, uint32_t, uint64_t
from libc.string cimport memcpy

from fastops._cpu.crew cimport Task, threads_for

import numpy as np

cnp.import_array()
cnp.import_ufunc()

ctypedef cnp.npy_intp intp

include "driver.pxi"
include "predicates.pxi"
include "table.pxi"
include "neighbours.pxi"
