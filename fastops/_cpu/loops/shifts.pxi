# Shifts, for which NumPy's loops leave most of a vector unused.
# Items go left only as unsigned ones, for which C defines every result.

ctypedef fused integer_t:
    int8_t
    uint8_t
    int16_t
    uint16_t
    int32_t
    uint32_t
    int64_t
    uint64_t


cdef inline integer_t shift_one(integer_t x, integer_t count, bint left) noexcept nogil:
    """Bytes go in three steps: a vector can shift all by a constant, but not each by its count."""
    if sizeof(integer_t) > 1:
        return x << count if left else x >> count
    cdef integer_t moved = x << 4 if left else x >> 4
    x = moved if <integer_t>(count & 4) else x
    moved = x << 2 if left else x >> 2
    x = moved if <integer_t>(count & 2) else x
    moved = x << 1 if left else x >> 1
    return moved if <integer_t>(count & 1) else x


cdef inline void shift(
    const integer_t* x, intp x_step, const integer_t* counts, intp count_step, integer_t* out,
    intp out_step, intp size, bint left,
) noexcept nogil:
    """Steps are in items. A count that is negative or too large shifts everything out."""
    cdef integer_t last = 8 * sizeof(integer_t) - 1, item, count, beyond
    for i in range(size):
        item, count = x[i * x_step], counts[i * count_step]
        beyond = 0 if left or item >= 0 else -1
        item = shift_one(item, <integer_t>(count & last), left)
        out[i * out_step] = beyond if <integer_t>(count & ~last) else item


cdef inline void shift_by_layout(
    const integer_t* x, char** args, const intp* steps, intp size, bint left
) noexcept nogil:
    cdef const integer_t* counts = <integer_t*>args[1]
    cdef integer_t* out = <integer_t*>args[2]
    cdef integer_t constant
    cdef intp width = sizeof(integer_t)
    if steps[2] == width and steps[0] == width and steps[1] == width:
        shift(x, 1, counts, 1, out, 1, size, left)
    elif steps[2] == width and steps[0] == 0 and steps[1] == width:
        constant = x[0]
        shift(&constant, 0, counts, 1, out, 1, size, left)
    elif steps[2] == width and steps[0] == width and steps[1] == 0:
        shift_all(x, counts[0], out, size, left)
    else:
        shift(x, steps[0] // width, counts, steps[1] // width, out, steps[2] // width, size, left)


cdef inline void shift_all(
    const integer_t* x, integer_t count, integer_t* out, intp size, bint left
) noexcept nogil:
    """Knowing the range of `bits` lets the compiler shift narrow items without widening them."""
    cdef integer_t last = 8 * sizeof(integer_t) - 1, kept = -1
    cdef int bits = min(<uint64_t>count, <uint64_t>last)
    if count & ~last:
        kept = -(not left and kept < 0)
    for i in range(size):
        out[i] = <integer_t>(x[i] << bits if left else x[i] >> bits) & kept


cdef inline void shift_unsigned(
    char** args, const intp* steps, intp size, int width, bint left
) noexcept nogil:
    if width == 1:
        shift_by_layout(<uint8_t*>args[0], args, steps, size, left)
    elif width == 2:
        shift_by_layout(<uint16_t*>args[0], args, steps, size, left)
    elif width == 4:
        shift_by_layout(<uint32_t*>args[0], args, steps, size, left)
    else:
        shift_by_layout(<uint64_t*>args[0], args, steps, size, left)


cdef void shift_loop(char** args, const intp* count, const intp* steps, void* data) noexcept nogil:
    cdef const char* choice = <char*>data
    cdef bint left = choice[0], is_signed = choice[1]
    cdef int width = choice[2]
    if left:
        shift_unsigned(args, steps, count[0], width, True)
    elif not is_signed:
        shift_unsigned(args, steps, count[0], width, False)
    elif width == 1:
        shift_by_layout(<int8_t*>args[0], args, steps, count[0], False)
    elif width == 2:
        shift_by_layout(<int16_t*>args[0], args, steps, count[0], False)
    elif width == 4:
        shift_by_layout(<int32_t*>args[0], args, steps, count[0], False)
    else:
        shift_by_layout(<int64_t*>args[0], args, steps, count[0], False)


def integer_loop(str name, bint is_signed, tuple dtypes, double seconds):
    """A faster loop than NumPy's for the ufunc of this name, or None."""
    if name not in ("left_shift", "right_shift"):
        return None
    cdef bytes choice = bytes([name == "left_shift", is_signed, dtypes[0].itemsize])
    return new_loop(shift_loop, <char*>choice, choice, name, dtypes, seconds)
