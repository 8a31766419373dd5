# The primitives that the 16-byte vector types of GCC and Clang express well on any processor.
# baseline.pxi and neon.pxi each add the rest.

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


cdef inline vec vand(vec a, vec b) noexcept nogil:
    return a & b


cdef inline vec vxor(vec a, vec b) noexcept nogil:
    return a ^ b


cdef inline vec vsub(vec a, vec b) noexcept nogil:
    """Subtract, wrapping around."""
    return <vec>(<unsigned_vec>a - <unsigned_vec>b)


cdef inline vec signed_keys(vec bits, vec magnitude) noexcept nogil:
    """`magnitude`, negated where `bits` is negative."""
    return vsub(magnitude ^ less(bits, splat(0)), less(bits, splat(0)))


cdef inline flags less(vec a, vec b) noexcept nogil:
    return _less(a, b)


cdef inline flags equal(vec a, vec b) noexcept nogil:
    return _equal(a, b)


cdef inline flags invert(flags chosen) noexcept nogil:
    return ~chosen


cdef inline vec decrement_where(flags chosen, vec v) noexcept nogil:
    return <vec>(<unsigned_vec>v + <unsigned_vec>chosen)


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
