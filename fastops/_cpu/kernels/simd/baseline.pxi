# The vector primitives that every algorithm is written in, for any processor. A vector holds
# WIDTH keys in numbered slots. Arithmetic uses the vector types of GCC and Clang, which become
# SSE2 on x86-64 and NEON on Arm.

from libc.stdint cimport uint64_t
from libc.string cimport memcpy

cdef extern from * nogil:
    """
    #define FASTOPS_VECTOR(type) __typeof__(type __attribute__((vector_size(16))))
    #define FASTOPS_LESS(a, b) ((__typeof__(a))((a) < (b)))
    #define FASTOPS_EQUAL(a, b) ((__typeof__(a))((a) == (b)))
    """
    ctypedef long vec "FASTOPS_VECTOR(FASTOPS_KEY)"
    ctypedef long unsigned_vec "FASTOPS_VECTOR(FASTOPS_UKEY)"
    vec _less "FASTOPS_LESS"(vec, vec)
    vec _equal "FASTOPS_EQUAL"(vec, vec)
    void __builtin_prefetch(const void*)
    int __builtin_popcountll(uint64_t)
    int __builtin_ctzll(uint64_t)

ctypedef vec flags  # all ones in the chosen slots

cdef enum:
    VECTOR_BYTES = 16
    WIDTH = VECTOR_BYTES // KEY_BYTES


cdef inline void prefetch(const void* address) noexcept nogil:
    """Start to fetch an address, which need not be valid."""
    __builtin_prefetch(address)


cdef inline vec load(const void* source) noexcept nogil:
    """Read a vector at any alignment."""
    cdef vec v
    memcpy(&v, source, VECTOR_BYTES)
    return v


cdef inline void store(void* target, vec v) noexcept nogil:
    memcpy(target, &v, VECTOR_BYTES)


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
    cdef key_t slots[WIDTH]
    for i in range(WIDTH):
        slots[i] = key
    return load(slots)


cdef inline vec vand(vec a, vec b) noexcept nogil:
    return a & b


cdef inline vec vxor(vec a, vec b) noexcept nogil:
    return a ^ b


cdef inline vec vsub(vec a, vec b) noexcept nogil:
    """Subtract, wrapping around."""
    return <vec>(<unsigned_vec>a - <unsigned_vec>b)


cdef inline vec vmin(vec a, vec b) noexcept nogil:
    return where(less(b, a), b, a)


cdef inline vec vmax(vec a, vec b) noexcept nogil:
    return where(less(b, a), a, b)


cdef inline vec larger(vec a, vec b, vec smaller) noexcept nogil:
    """`vmax(a, b)`, where `vmin(a, b)` is known."""
    return a ^ b ^ smaller


cdef inline vec signed_keys(vec bits, vec magnitude) noexcept nogil:
    """`magnitude`, negated where `bits` is negative."""
    return vsub(magnitude ^ less(bits, splat(0)), less(bits, splat(0)))


cdef inline flags less(vec a, vec b) noexcept nogil:
    return _less(a, b)


cdef inline flags equal(vec a, vec b) noexcept nogil:
    return _equal(a, b)


cdef inline flags within(vec v, vec low, vec high) noexcept nogil:
    """low <= v <= high, given that low <= high."""
    return ~(less(v, low) | less(high, v))


cdef inline flags invert(flags chosen) noexcept nogil:
    return ~chosen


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


cdef inline vec decrement_where(flags chosen, vec v) noexcept nogil:
    return <vec>(<unsigned_vec>v + <unsigned_vec>chosen)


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


cdef inline int count_bits(uint64_t word) noexcept nogil:
    return __builtin_popcountll(word)


cdef inline int nth_bit(uint64_t word, int n) noexcept nogil:
    """The place of the set bit that has n others below it."""
    cdef uint64_t ones = 0x0101010101010101ULL
    cdef uint64_t sums = word - (word >> 1 & 0x55 * ones)
    sums = (sums & 0x33 * ones) + (sums >> 2 & 0x33 * ones)
    sums = ((sums + (sums >> 4)) & 0x0F * ones) * ones  # each byte counts the bits up to its end
    cdef int skipped = __builtin_ctzll((sums + (127 - n) * ones) & 0x80 * ones) - 7
    word >>= skipped
    for _ in range(n - (sums << 8 >> skipped & 0xFF)):
        word &= word - 1
    return skipped + __builtin_ctzll(word)
