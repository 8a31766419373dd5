# Predicates that are scalar in NumPy: logical ops on floats, equality of float16 and complex
# numbers, and the `and` and `or` of bools with a constant.
# They work on bits, so that no NaN raises a floating-point error.

cdef enum Format:
    BOOL, HALF, SINGLE, DOUBLE, COMPLEX_SINGLE, COMPLEX_DOUBLE

cdef enum Family:
    UNARY, LOGICAL, COMPARISON

cdef enum Predicate:
    NOT, AND, OR, XOR, EQUAL, NOT_EQUAL

_FORMATS = {
    "?": BOOL, "e": HALF, "f": SINGLE, "d": DOUBLE, "F": COMPLEX_SINGLE, "D": COMPLEX_DOUBLE,
}
_PREDICATES = {
    "logical_not": NOT, "logical_and": AND, "logical_or": OR, "logical_xor": XOR, "equal": EQUAL,
    "not_equal": NOT_EQUAL, "bitwise_and": AND, "bitwise_or": OR,
}

ctypedef fused bits_t:
    uint8_t
    uint16_t
    uint32_t
    uint64_t


cdef inline bits_t magnitude(const bits_t* number) noexcept nogil:
    if bits_t is uint8_t:  # a bool has no sign
        return number[0]
    else:
        return number[0] & (<bits_t>-1 >> 1)


cdef inline bint same_number(const bits_t* a, const bits_t* b) noexcept nogil:
    cdef bits_t infinity = 0
    if bits_t is uint16_t:
        infinity = 0x7C00
    elif bits_t is uint32_t:
        infinity = 0x7F800000
    elif bits_t is uint64_t:
        infinity = 0x7FF0000000000000
    return ((a[0] == b[0]) & (magnitude(a) <= infinity)) | ((magnitude(a) | magnitude(b)) == 0)


cdef inline bint is_true(const bits_t* number, int parts) noexcept nogil:
    return (magnitude(number) | magnitude(number + parts - 1)) != 0


cdef inline void decide(
    const bits_t* x, intp x_step, const bits_t* y, intp y_step, uint8_t* out, intp out_step,
    intp count, int parts, Predicate predicate, Family family,
) noexcept nogil:
    """Steps are in bytes. `parts` is 2 for complex numbers; it and `family` are constants."""
    cdef uint8_t if_both = predicate == AND or predicate == OR
    cdef uint8_t if_one = predicate == OR or predicate == XOR
    cdef uint8_t negate = predicate == NOT or predicate == NOT_EQUAL, p, q
    cdef const bits_t* a
    cdef const bits_t* b
    for i in range(count):
        a, b = <bits_t*>(<char*>x + i * x_step), <bits_t*>(<char*>y + i * y_step)
        if family == UNARY:
            p = is_true(a, parts)
        elif family == COMPARISON:
            p = same_number(a, b) & same_number(a + parts - 1, b + parts - 1)
        else:
            p, q = is_true(a, parts), is_true(b, parts)
            p = (p & q & if_both) | ((p ^ q) & if_one)
        out[i * out_step] = p ^ negate


cdef inline void decide_by_layout(
    const bits_t* x, char** args, const intp* steps, intp count, int parts, Predicate predicate,
    Family family,
) noexcept nogil:
    cdef int second = family != UNARY
    cdef const bits_t* y = <bits_t*>args[second]
    cdef uint8_t* out = <uint8_t*>args[second + 1]
    cdef intp x_step = steps[0], y_step = steps[second], out_step = steps[second + 1]
    cdef intp size = parts * sizeof(bits_t)
    if x_step == 0:  # every predicate is symmetric
        x, y, x_step, y_step = y, x, y_step, x_step
    if x_step == size and out_step == 1 and y_step == size:
        decide(x, size, y, size, out, 1, count, parts, predicate, family)
    elif x_step == size and out_step == 1 and y_step == 0:
        decide(x, size, y, 0, out, 1, count, parts, predicate, family)
    else:
        decide(x, x_step, y, y_step, out, out_step, count, parts, predicate, family)


cdef inline void decide_by_format(
    char** args, const intp* steps, intp count, Format format, Predicate predicate, Family family
) noexcept nogil:
    if format == HALF:
        decide_by_layout(<uint16_t*>args[0], args, steps, count, 1, predicate, family)
    elif format == COMPLEX_SINGLE:
        decide_by_layout(<uint32_t*>args[0], args, steps, count, 2, predicate, family)
    elif format == COMPLEX_DOUBLE:
        decide_by_layout(<uint64_t*>args[0], args, steps, count, 2, predicate, family)
    elif family == COMPARISON:
        pass  # NumPy's loops serve
    elif format == BOOL:
        decide_by_layout(<uint8_t*>args[0], args, steps, count, 1, predicate, family)
    elif format == SINGLE:
        decide_by_layout(<uint32_t*>args[0], args, steps, count, 1, predicate, family)
    else:
        decide_by_layout(<uint64_t*>args[0], args, steps, count, 1, predicate, family)


cdef void predicate_loop(
    char** args, const intp* count, const intp* steps, void* data
) noexcept nogil:
    cdef Format format = <Format>(<uint8_t*>data)[0]
    cdef Predicate predicate = <Predicate>(<uint8_t*>data)[1]
    if predicate >= EQUAL:
        decide_by_format(args, steps, count[0], format, predicate, COMPARISON)
    elif predicate == NOT:
        decide_by_format(args, steps, count[0], format, predicate, UNARY)
    else:
        decide_by_format(args, steps, count[0], format, predicate, LOGICAL)


def find_predicate(str name, tuple dtypes, double seconds):
    """A faster loop than NumPy's for the ufunc of this name, or None."""
    format, predicate = _FORMATS.get(dtypes[0].char), _PREDICATES.get(name)
    if format is None or predicate is None or dtypes[0] != dtypes[len(dtypes) - 2]:
        return None
    if predicate >= EQUAL and format in (SINGLE, DOUBLE):
        return None
    if format == BOOL and predicate not in (AND, OR):
        return None
    cdef bytes choice = bytes([format, predicate])
    return new_loop(predicate_loop, <char*>choice, choice, name, dtypes, seconds)
