# Counts of the chosen slots of a few vectors, where one vector is cheap to count. neon.pxi has its
# own, which stay in a vector.

ctypedef Py_ssize_t subtotal


cdef inline subtotal empty_subtotal() noexcept nogil:
    return 0


cdef inline subtotal add_flags(subtotal so_far, flags chosen) noexcept nogil:
    return so_far + count_flags(chosen)


cdef inline Py_ssize_t count_of(subtotal so_far) noexcept nogil:
    return so_far
