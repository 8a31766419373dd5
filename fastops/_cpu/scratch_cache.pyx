"""Keeps scratch memory from one call to the next.

The C library hands large buffers back to the system when they are freed. Faulting their pages in
again added up to 60% to a call. No Python runs under the lock, so no fork can find it held.
"""

cimport numpy as cnp
from cpython.object cimport PyObject
from cpython.ref cimport Py_INCREF, Py_XDECREF
from libc.string cimport memmove

from fastops._cpu.scheduler cimport acquire, release

cnp.import_array()

cdef enum:
    LEAST_BYTES = 32 * 1024  # the C library keeps smaller ones itself
    MOST_BYTES = 16_000_000  # for all together
    MOST_BUFFERS = MOST_BYTES // LEAST_BYTES

ctypedef struct Kept:
    PyObject* array  # an owned reference
    Py_ssize_t size

cdef Kept kept[MOST_BUFFERS]  # oldest first
cdef Py_ssize_t kept_count = 0, kept_bytes = 0
cdef int lock = 0


cdef cnp.ndarray borrow(cnp.npy_intp size):
    """At least so many bytes."""
    cdef PyObject* found = NULL
    if size >= LEAST_BYTES:
        acquire(&lock)
        for i in range(kept_count - 1, -1, -1):
            if size <= kept[i].size <= size + size // 2:
                found = remove(i)
                break
        release(&lock)
    if found == NULL:  # NumPy asks for huge pages, reports to tracemalloc and raises MemoryError
        return cnp.PyArray_EMPTY(1, &size, cnp.NPY_UINT8, False)
    buffer = <cnp.ndarray>found
    Py_XDECREF(found)
    return buffer


cdef int give_back(cnp.ndarray buffer) except -1:
    global kept_count, kept_bytes
    cdef Py_ssize_t size = cnp.PyArray_SIZE(buffer)
    if LEAST_BYTES <= size <= MOST_BYTES:
        Py_INCREF(buffer)
        lock_with_room_for(size)
        kept[kept_count] = Kept(<PyObject*>buffer, size)
        kept_count += 1
        kept_bytes += size
        release(&lock)
    return 0


cdef void lock_with_room_for(Py_ssize_t size) noexcept:
    acquire(&lock)
    while kept_bytes + size > MOST_BYTES:
        oldest = remove(0)
        release(&lock)
        Py_XDECREF(oldest)
        acquire(&lock)


cdef PyObject* remove(Py_ssize_t index) noexcept nogil:
    global kept_count, kept_bytes
    cdef Kept entry = kept[index]
    kept_count -= 1
    kept_bytes -= entry.size
    memmove(&kept[index], &kept[index] + 1, (kept_count - index) * sizeof(Kept))
    return entry.array


def clear():
    lock_with_room_for(MOST_BYTES)
    release(&lock)
