# Shifts of 8 and 16-bit integers. Few processors shift such narrow slots by varying counts, so NumPy
# widens them. Shifting by each bit of the count in turn keeps the vectors full.

ctypedef fused narrow_t:
    int8_t
    uint8_t
    int16_t
    uint16_t


cdef inline narrow_t shift_if(bint wanted, narrow_t x, int count, bint left) noexcept nogil:
    cdef narrow_t moved = <uint32_t>x << count if left else <uint32_t>(x >> count)
    return moved if wanted else x


cdef inline void shift(
    const narrow_t* x, intp x_step, const narrow_t* counts, intp count_step, narrow_t* out,
    intp out_step, intp size, bint left,
) noexcept nogil:
    """Steps are in items. A count that is negative or too large shifts everything out."""
    cdef int bits = 8 * sizeof(narrow_t)
    cdef narrow_t item, count, beyond
    for i in range(size):
        item, count = x[i * x_step], counts[i * count_step]
        beyond = 0 if left or item >= 0 else -1
        item = shift_if(count & 1, item, 1, left)
        item = shift_if(count & 2, item, 2, left)
        item = shift_if(count & 4, item, 4, left)
        if bits > 8:
            item = shift_if(count & 8, item, 8, left)
        out[i * out_step] = beyond if <narrow_t>(count & -bits) else item


cdef inline void shift_by_layout(
    const narrow_t* x, char** args, const intp* steps, intp size, bint left
) noexcept nogil:
    cdef const narrow_t* counts = <narrow_t*>args[1]
    cdef narrow_t* out = <narrow_t*>args[2]
    cdef narrow_t constant
    cdef intp width = sizeof(narrow_t)
    if steps[2] == width and steps[0] == width and steps[1] == width:
        shift(x, 1, counts, 1, out, 1, size, left)
    elif steps[2] == width and steps[0] == 0 and steps[1] == width:
        constant = x[0]
        shift(&constant, 0, counts, 1, out, 1, size, left)
    elif steps[2] == width and steps[0] == width and steps[1] == 0:
        constant = counts[0]
        shift(x, 1, &constant, 0, out, 1, size, left)
    else:
        shift(x, steps[0] // width, counts, steps[1] // width, out, steps[2] // width, size, left)


cdef void shift_loop(char** args, const intp* count, const intp* steps, void* data) noexcept nogil:
    cdef const char* choice = <char*>data
    cdef bint left = choice[0], is_signed = choice[1], is_byte = choice[2]
    if left and is_byte:
        shift_by_layout(<uint8_t*>args[0], args, steps, count[0], True)
    elif left:
        shift_by_layout(<uint16_t*>args[0], args, steps, count[0], True)
    elif is_signed and is_byte:
        shift_by_layout(<int8_t*>args[0], args, steps, count[0], False)
    elif is_signed:
        shift_by_layout(<int16_t*>args[0], args, steps, count[0], False)
    elif is_byte:
        shift_by_layout(<uint8_t*>args[0], args, steps, count[0], False)
    else:
        shift_by_layout(<uint16_t*>args[0], args, steps, count[0], False)


def narrow_shift_loop(str name, bint is_signed, tuple dtypes, double seconds):
    """A faster loop than NumPy's for the ufunc of this name, or None."""
    if name not in ("left_shift", "right_shift") or dtypes[0].itemsize > 2:
        return None
    cdef bytes choice = bytes([name == "left_shift", is_signed, dtypes[0].itemsize == 1])
    return new_loop(shift_loop, <char*>choice, choice, name, dtypes, seconds)
