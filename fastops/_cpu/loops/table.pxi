# A function from bytes to float16, by looking it up.

cdef extern from "fenv.h" nogil:
    enum:
        FE_DIVBYZERO, FE_INVALID
    int feraiseexcept(int)


cdef void lookup_loop(char** args, const intp* count, const intp* steps, void* data) noexcept nogil:
    cdef const uint32_t* table = <uint32_t*>data
    cdef const char* x = args[0]
    cdef char* out = args[1]
    cdef intp x_step = steps[0], out_step = steps[1]
    cdef uint32_t entry, seen = 0
    for i in range(count[0]):
        entry = table[<uint8_t>x[i * x_step]]
        seen |= entry
        (<uint16_t*>(out + i * out_step))[0] = entry
    if seen >> 16:
        feraiseexcept((FE_DIVBYZERO if seen >> 16 & 1 else 0) | (FE_INVALID if seen >> 17 else 0))


def table_loop(str name, cnp.ndarray table not None, tuple dtypes, double seconds):
    """An entry has a result's bits, then one for division by zero and one for an invalid value."""
    table = np.array(table, np.uint32).reshape(256)
    if [dtype.itemsize for dtype in dtypes] != [1, 2]:
        raise ValueError("a table maps one byte to two")
    return new_loop(lookup_loop, cnp.PyArray_DATA(table), table, name, dtypes, seconds)
