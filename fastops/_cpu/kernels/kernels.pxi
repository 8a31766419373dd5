# The CPU kernels. setup.py compiles this file once for each instruction set and key width, after
# one file of keys/ and one of simd/. docs/design.md gives the overview.

cimport cython
cimport numpy as cnp
from cpython.ref cimport Py_INCREF
from libc.math cimport INFINITY, NAN, fabs, frexp, ldexp, pow, sqrt
from libc.stdint cimport int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t, uintptr_t
from libc.stdlib cimport labs
from libc.string cimport memcpy, memmove

from fastops._cpu.scheduler cimport Task, acquire, release, should_stop, threads_for
from fastops._cpu.scratch_cache cimport borrow, give_back

cnp.import_array()

ctypedef Py_ssize_t intp

cdef key_t SLOT_NUMBERS[WIDTH]
for _slot in range(WIDTH):
    SLOT_NUMBERS[_slot] = _slot


cdef inline intp divide_up(intp count, intp unit) noexcept nogil:
    return (count + unit - 1) // unit


cdef inline intp vectors(intp keys) noexcept nogil:
    return <size_t>(keys + WIDTH - 1) // WIDTH


cdef inline intp round_up(intp count, intp unit) noexcept nogil:
    return divide_up(count, unit) * unit


cdef inline intp clamp(intp count, intp least, intp most) noexcept nogil:
    return max(least, min(count, most))


include "halves.pxi"
include "packing.pxi"
include "memory.pxi"
include "triangle.pxi"

# Load: from any array to keys
include "encode.pxi"
include "source.pxi"
include "gather.pxi"
include "transpose.pxi"
include "load.pxi"

# Select: from keys to the keys of some ranks
include "passes.pxi"
include "network.pxi"
include "sample.pxi"
include "sort.pxi"
include "quickselect.pxi"

# Finish: from ranks and their keys to results
include "ranks.pxi"
include "decode.pxi"
include "interpolate.pxi"
include "deviation.pxi"

# The three strategies that put those together, and the choice among them
include "selector.pxi"
include "short_lanes.pxi"
include "medium_lanes.pxi"
include "brackets.pxi"
include "long_lanes.pxi"
include "select.pxi"

# The same steps for lanes that come in pieces
include "digits.pxi"
