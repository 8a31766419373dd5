"""Keeps scratch memory from one call to the next.

The C library hands large buffers back to the system when they are freed. Faulting their pages in
again added up to 60% to a call. The GIL guards the list.
"""

cimport numpy as cnp

cnp.import_array()

cdef enum:
    LEAST_BYTES = 32 * 1024  # the C library keeps smaller ones itself
    MOST_BYTES = 16_000_000  # for all together

cdef list kept = []  # oldest first
cdef Py_ssize_t kept_bytes = 0


cdef cnp.ndarray borrow(cnp.npy_intp size):
    """At least so many bytes."""
    if size >= LEAST_BYTES:
        for i in range(len(kept) - 1, -1, -1):
            if size <= cnp.PyArray_SIZE(kept[i]) <= size + size // 2:
                return remove(i)
    # NumPy asks for huge pages, reports to tracemalloc and raises MemoryError.
    return cnp.PyArray_EMPTY(1, &size, cnp.NPY_UINT8, False)


cdef int give_back(cnp.ndarray buffer) except -1:
    global kept_bytes
    if LEAST_BYTES <= cnp.PyArray_SIZE(buffer) <= MOST_BYTES:
        kept.append(buffer)
        kept_bytes += cnp.PyArray_SIZE(buffer)
        while kept_bytes > MOST_BYTES:
            remove(0)
    return 0


cdef cnp.ndarray remove(Py_ssize_t index):
    global kept_bytes
    cdef cnp.ndarray buffer = kept.pop(index)
    kept_bytes -= cnp.PyArray_SIZE(buffer)
    return buffer


def clear():
    while kept:
        remove(0)
