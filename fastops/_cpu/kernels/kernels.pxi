# The CPU kernels. setup.py compiles this file once for each instruction set and key width, after
# one file of keys/ and one of simd/. Every file may use those two, numbers.pxi and the imports
# below, and names the others that it needs. docs/guide/design.md gives the overview.
#
# item       an element of the input, in its own dtype
# lane       the items that reduce to one result; a position is the number of one within it
# key        a signed integer that sorts as its item does
# absent     left out of its lane. The key is KEY_MAX, so it sorts last
# hole       the one integer value that stands for absent; the keys above it move down by one
# fold       to turn keys into those of their distances from the median
# run        keys that lie one after another
# stride     four vectors: passes take a run a stride at a time
# pitch      the keys from the start of one row of a matrix to that of the next
# panel      a matrix of keys that is loaded at once, and stays in L2
# slot       a place in a vector, which has WIDTH of them
# bundle     WIDTH lanes side by side, one in each slot, with a vector for each position
# bracket    a range of keys that should hold some wanted ranks
# batch      the lanes that go through the steps of a selector together
# tile       a box of the outputs of windows. Their keys, with the halo around it, load together
# slice      the work that a thread claims at a time

cimport cython
cimport numpy as cnp
from cpython.pycapsule cimport PyCapsule_GetPointer, PyCapsule_New
from cpython.ref cimport Py_INCREF
from libc.math cimport INFINITY, NAN, fabs, frexp, ilogb, ldexp, pow, sqrt
from libc.stdint cimport int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t, uintptr_t
from libc.stdlib cimport llabs
from libc.string cimport memcpy, memmove, memset

from fastops._cpu.scheduler cimport Task, acquire, add_size, release, should_stop, threads_for
from fastops._cpu.scratch_cache cimport borrow, give_back

cnp.import_array()

ctypedef Py_ssize_t intp

include "numbers.pxi"
include "halves.pxi"
include "packing.pxi"
include "memory.pxi"
include "limits.pxi"
include "triangle.pxi"

# From any array to keys
include "load/encode.pxi"
include "load/walk.pxi"
include "load/source.pxi"
include "load/masks.pxi"
include "load/gather.pxi"
include "load/transpose.pxi"
include "load/blocks.pxi"
include "load/scatter.pxi"

# From keys to the keys of some ranks
include "select/passes.pxi"
include "select/network.pxi"
include "select/sample.pxi"
include "select/sort.pxi"
include "select/quickselect.pxi"
include "select/counting.pxi"
include "select/ranking.pxi"
include "select/rank_set.pxi"

# From quantiles to ranks, and from their keys to results
include "finish/ranks.pxi"
include "finish/decode.pxi"
include "finish/interpolate.pxi"
include "finish/deviation.pxi"
include "finish/outliers.pxi"
include "weights/reader.pxi"

# The ways to put those three together, by the length of the lanes
include "strategies/selector.pxi"
include "strategies/bundles.pxi"
include "strategies/short_lanes.pxi"
include "strategies/medium_lanes.pxi"
include "strategies/sparse_lanes.pxi"
include "strategies/brackets.pxi"
include "strategies/filtering.pxi"
include "strategies/long_lanes.pxi"
include "clipping/moments.pxi"
include "clipping/rounds.pxi"
include "clipping/sorted_lanes.pxi"
include "clipping/long_lanes.pxi"
include "weights/units.pxi"
include "weights/passes.pxi"
include "weights/weighted_lanes.pxi"
include "strategies/schedule.pxi"

# And for windows, which overlap
include "windows/tiles.pxi"
include "windows/targets.pxi"
include "windows/slider.pxi"
include "windows/sorted_windows.pxi"
include "windows/shared_cores.pxi"
include "windows/box_members.pxi"
include "windows/ranked_windows.pxi"
include "windows/schedule.pxi"

# What Python calls
include "selection.pxi"
include "strategies/radix.pxi"
