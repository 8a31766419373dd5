# With vector_types.pxi, the vector primitives that every algorithm is written in, for any
# processor. A vector holds WIDTH keys in numbered slots.

from libc.string cimport memset

include "vector_types.pxi"


cdef inline vec load_widened(const void* source) noexcept nogil:
    """Read WIDTH unsigned items of half a key's size."""
    cdef half_key_t narrow[WIDTH]
    cdef key_t slots[WIDTH]
    memcpy(narrow, source, VECTOR_BYTES // 2)
    for i in range(WIDTH):
        slots[i] = narrow[i]
    return load(slots)


cdef inline flags load_flags(const char* source) noexcept nogil:
    """Choose the slots whose byte is not zero."""
    cdef key_t slots[WIDTH]
    for i in range(WIDTH):
        slots[i] = <unsigned char>source[i]
    return less(splat(0), load(slots))


cdef inline vec splat(key_t key) noexcept nogil:
    cdef vec zeros
    memset(&zeros, 0, VECTOR_BYTES)
    return zeros + key  # GCC would fill an array of slots anew at each use, and stall to load it


cdef inline vec vmin(vec a, vec b) noexcept nogil:
    return where(less(b, a), b, a)


cdef inline vec vmax(vec a, vec b) noexcept nogil:
    return where(less(b, a), a, b)


cdef inline vec larger(vec a, vec b, vec smaller) noexcept nogil:
    """`vmax(a, b)`, where `vmin(a, b)` is known."""
    return a ^ b ^ smaller


cdef inline flags within(vec v, vec low, vec high) noexcept nogil:
    """low <= v <= high, given that low <= high."""
    return ~(less(v, low) | less(high, v))


cdef inline int count_flags(flags chosen) noexcept nogil:
    cdef key_t slots[WIDTH]
    cdef key_t total = 0
    store(slots, chosen)
    for i in range(WIDTH):
        total += slots[i]
    return -total


cdef inline vec where(flags chosen, vec a, vec b) noexcept nogil:
    """Take the chosen slots from a and the others from b."""
    return b ^ ((a ^ b) & chosen)


cdef inline vec swap_slots(vec v, int pattern) noexcept nogil:
    """Move slot i to slot i ^ pattern."""
    cdef key_t before[WIDTH]
    cdef key_t after[WIDTH]
    store(before, v)
    for i in range(WIDTH):
        after[i] = before[i ^ pattern]
    return load(after)


cdef inline vec swap_bytes(vec v, int itemsize) noexcept nogil:
    """Reverse each group of `itemsize` bytes, in steps that exchange bytes, words and dwords."""
    cdef unsigned_vec bits = <unsigned_vec>v, low
    for step in range(3):
        if 1 << step < KEY_BYTES and 1 << step < itemsize:
            low = <unsigned_vec>splat(<key_t>(<ukey_t>-1 // ((<ukey_t>1 << (8 << step)) + 1)))
            bits = (bits & low) << (8 << step) | (bits >> (8 << step)) & low
    return <vec>bits


cdef inline key_t* store_chosen(key_t* target, flags chosen, vec v) noexcept nogil:
    """Write the chosen slots in order and return their end. May clobber WIDTH keys in all."""
    cdef key_t keys[WIDTH]
    cdef key_t steps[WIDTH]
    store(keys, v)
    store(steps, chosen)
    for i in range(WIDTH):
        target[0] = keys[i]
        target -= steps[i]
    return target
