# The kernels that need no keys. setup.py compiles this file once for each instruction set.

cimport cython
cimport numpy as cnp
from cpython.exc cimport PyErr_CheckSignals
from cpython.long cimport PyLong_AsLongLongAndOverflow
from cpython.object cimport PyTypeObject
from cpython.ref cimport Py_INCREF
from libc.math cimport fabs
from libc.stdint cimport int8_t, int16_t, int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t
from libc.stdlib cimport llabs
from libc.string cimport memcmp, memcpy, memset

from fastops._cpu.scheduler cimport Task, acquire, release, threads_for
from fastops._cpu.scratch_cache cimport borrow, give_back

import numpy as np

cnp.import_array()
cnp.import_ufunc()

ctypedef cnp.npy_intp intp

include "halves.pxi"
include "packing.pxi"

# Inner loops: NumPy's, and our own where those are slow
include "loop.pxi"
include "predicates.pxi"
include "shifts.pxi"
include "table.pxi"

# Running one over arrays
include "casts.pxi"
include "pack_tile.pxi"
include "tiles.pxi"
include "direct.pxi"

include "neighbours.pxi"

# Groups
include "labels.pxi"
include "hashing.pxi"
include "arrangement.pxi"

# Windows
include "spans.pxi"
