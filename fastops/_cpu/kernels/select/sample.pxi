# Random samples of keys, from which pivots and brackets are taken.
#
# Needs select/network.

cdef inline uint32_t scramble(uint32_t i) noexcept nogil:
    """A fixed pseudo-random fraction of 2**32, so that samples fall into step with no period."""
    i = (i + 1) * 0x9E3779B1U
    i = (i ^ i >> 15) * 0x85EBCA6BU
    return (i ^ i >> 13) * 0xC2B2AE35U


cdef uint16_t JITTER[SMALL_SORT]
for _slot in range(SMALL_SORT):
    JITTER[_slot] = scramble(_slot) >> 16


cdef inline void sort_sample(
    const key_t* keys, intp count, intp size, SmallSort* result
) noexcept nogil:
    cdef intp step = (count << 8) // size  # in 256ths
    for i in range(size):
        result.bundle[i] = keys[((i << 16) + JITTER[i]) * step >> 24]
    sort_small(result.bundle, size, result)


cdef inline double sample_margin(double size, double fraction, double deviations) noexcept nogil:
    """How far from its expected place in a sample a quantile may lie."""
    return deviations * sqrt(size * fraction * (1 - fraction)) + deviations * deviations / 4
