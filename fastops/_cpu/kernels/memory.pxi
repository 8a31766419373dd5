# Outputs and scratch memory.

cdef extern from *:
    """
    #ifndef FASTOPS_INLINE_BYTES
    #define FASTOPS_INLINE_BYTES 6144
    #endif
    """
    # The sanitizer build sets this to 1, so that every buffer is new and has its own guard zones.
    enum:
        INLINE_BYTES "FASTOPS_INLINE_BYTES"

cdef extern from * nogil:
    """
    #define FASTOPS_PREFETCH_TO_WRITE(address) __builtin_prefetch(address, 1)
    """
    void prefetch_to_write "FASTOPS_PREFETCH_TO_WRITE"(const void*)

cdef enum:
    CACHE_LINE = 64


cdef char* output_data(cnp.ndarray array, intp size, intp itemsize) except? NULL:
    """The memory of an optional output, which must be just what the kernel will fill."""
    if array is None:
        return NULL
    if (
        cnp.PyArray_SIZE(array) != size
        or cnp.PyArray_ITEMSIZE(array) != itemsize
        or not cnp.PyArray_ISCARRAY(array)
    ):
        raise ValueError(f"the kernel needs a contiguous output of {size} {itemsize}-byte items")
    return cnp.PyArray_BYTES(array)


cdef class Scratch(Task):
    """A task that owns buffers for the length of a call. Small ones cost no allocation."""

    cdef char inline_buffer[INLINE_BYTES]
    cdef intp inline_used, size
    cdef list arrays

    def __dealloc__(self):
        if self.arrays is not None and INLINE_BYTES > 1:
            for array in self.arrays:
                give_back(array)

    cdef void* take(self, intp count, intp itemsize) except NULL:
        cdef cnp.npy_intp size = count * itemsize + CACHE_LINE - 1
        cdef char* start = self.inline_buffer + self.inline_used
        self.size += size
        if self.inline_used + size <= INLINE_BYTES:
            self.inline_used += size
        else:
            array = borrow(size)
            if self.arrays is None:
                self.arrays = []
            self.arrays.append(array)
            start = cnp.PyArray_BYTES(array)
        return start + (-<uintptr_t>start & (CACHE_LINE - 1))

    cdef key_t* take_keys(self, intp count) except NULL:
        return <key_t*>self.take(count, KEY_BYTES)


cdef inline intp spread_pitch(intp keys) noexcept nogil:
    """A row length of an odd number of cache lines, so that columns use every cache set."""
    return (divide_up(keys * KEY_BYTES, CACHE_LINE) | 1) * (CACHE_LINE // KEY_BYTES)
