# Arithmetic on counts, and the numbers of a vector's slots.

cdef extern from *:
    ctypedef long long wide_t "__int128"
    ctypedef int atomic_t "_Atomic int"  # which threads may set and read at once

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
