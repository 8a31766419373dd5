# Adds the chosen slots of a few vectors to a total, where one vector is cheap to count. neon.pxi
# has its own.

ctypedef Py_ssize_t Counter


cdef inline Counter count_from(Py_ssize_t total) noexcept nogil:
    return total


cdef inline Counter add_flags(Counter counter, flags chosen) noexcept nogil:
    return counter + count_flags(chosen)


cdef inline Py_ssize_t total_of(Counter counter) noexcept nogil:
    return counter
