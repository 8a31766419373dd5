"""Reads a column of any library through Arrow's C stream interface, with no copy."""

import numpy as np

cimport cython
from cpython.pycapsule cimport PyCapsule_GetPointer
from libc.stdint cimport int32_t, int64_t
from libc.string cimport memcpy

from fastops._cpu.foreign import view

# The layouts are fixed by https://arrow.apache.org/docs/format/CDataInterface.html
cdef struct ArrowSchema:
    const char* format
    const char* name
    const char* metadata
    int64_t flags
    int64_t n_children
    ArrowSchema** children
    ArrowSchema* dictionary
    void (*release)(ArrowSchema*) noexcept
    void* private_data

cdef struct ArrowArray:
    int64_t length
    int64_t null_count  # or -1 if it is not known
    int64_t offset
    int64_t n_buffers
    int64_t n_children
    const void** buffers
    ArrowArray** children
    ArrowArray* dictionary
    void (*release)(ArrowArray*) noexcept
    void* private_data

cdef struct ArrowArrayStream:
    int (*get_schema)(ArrowArrayStream*, ArrowSchema*) noexcept
    int (*get_next)(ArrowArrayStream*, ArrowArray*) noexcept
    const char* (*get_last_error)(ArrowArrayStream*) noexcept
    void (*release)(ArrowArrayStream*) noexcept
    void* private_data

cdef object BYTE = np.dtype(np.uint8)


cdef bint names_extension(const char* metadata) except -1:
    """It holds a count of pairs, and then each key and each value after its length."""
    cdef int32_t pairs = 0, length = 0
    if metadata != NULL:
        memcpy(&pairs, metadata, 4)
        metadata += 4
    for field in range(2 * pairs):
        memcpy(&length, metadata, 4)
        if field % 2 == 0 and metadata[4:4 + length] == b"ARROW:extension:name":
            return True
        metadata += 4 + length
    return False


@cython.final
cdef class Chunk:
    """Keeps the memory of one chunk for the arrays that view it."""

    cdef ArrowArray array

    def __dealloc__(self):
        if self.array.release != NULL:
            self.array.release(&self.array)

    cdef buffer(self, int number, int64_t item_bits):
        size = ((self.array.offset + self.array.length) * item_bits + 7) // 8
        array = view(self, <size_t>self.array.buffers[number], (size,), (1,), BYTE)
        array.setflags(write=False)
        return array


@cython.final
cdef class ArrowStream:
    """`format` is Arrow's text for the type, or empty for a dictionary or an extension type."""

    cdef object capsule  # which releases the stream
    cdef ArrowArrayStream* stream
    cdef readonly str format

    def __cinit__(self, column):
        cdef ArrowSchema schema
        self.capsule = column.__arrow_c_stream__()
        self.stream = <ArrowArrayStream*>PyCapsule_GetPointer(self.capsule, b"arrow_array_stream")
        self.check(self.stream.get_schema(self.stream, &schema))
        try:
            is_plain = schema.dictionary == NULL and not names_extension(schema.metadata)
            self.format = schema.format.decode() if is_plain else ""
        finally:
            schema.release(&schema)

    cdef int check(self, int status) except -1:
        if status:
            message = self.stream.get_last_error(self.stream)
            raise OSError(status, "" if message == NULL else message.decode(errors="replace"))
        return 0

    def read(self, int64_t item_bits):
        """For each chunk with items: its bytes, its validity or None, its offset and its length."""
        cdef Chunk chunk
        chunks = []
        while True:
            chunk = Chunk.__new__(Chunk)
            self.check(self.stream.get_next(self.stream, &chunk.array))
            if chunk.array.release == NULL:
                return chunks
            if chunk.array.n_buffers != 2:
                raise TypeError(f"Arrow's format {self.format!r} has no items of one size")
            if chunk.array.length:
                has_nulls = chunk.array.null_count != 0 and chunk.array.buffers[0] != NULL
                chunks.append((
                    chunk.buffer(1, item_bits), chunk.buffer(0, 1) if has_nulls else None,
                    chunk.array.offset, chunk.array.length,
                ))
