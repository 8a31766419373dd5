# The sum and the sum of squares of some keys' numbers, with the same bits in any order.
#
# Terms are distances from the median, which lies within one deviation of the mean, so nothing
# cancels. They are scaled by a power of two to below 1, and added in fixed point.
#
# Needs load/encode, finish/ranks, finish/decode.

cdef enum:
    SUM_BLOCK = 1024  # terms of 52 bits that a word holds with room to spare

ctypedef struct Terms:  # those of the keys from `least` to `most`
    key_t least
    key_t most
    double centre
    double scale
    double lift

ctypedef struct Sums:
    wide_t plain  # in units of 2**-51
    wide_t squares  # of 2**-52


cdef inline double lift_for(double least, double most) noexcept nogil:
    """A second factor, since no one float scales a subnormal spread up to 1."""
    return 2.0 ** 64 if (0 < most - least) & (most - least < 2.0 ** -1000) else 1


cdef inline double scale_for(double least, double centre, double most) noexcept nogil:
    cdef double half = max(most * 0.5 - centre * 0.5, centre * 0.5 - least * 0.5)
    return double_from((2047 - max(bits_of(half) >> 52 & 2047, 2)) << 52) * 0.125


cdef inline void add_block(
    Encoding code, const key_t* keys, intp count, Terms terms, Sums* sums, bint is_float
) noexcept nogil:
    """Adding 3 or 1 leaves a term's fixed-point value in the low bits."""
    cdef uint64_t plain = 0, squares = 0
    cdef double term, centre = terms.centre * terms.scale
    for i in range(count):
        term = number_of(keys[i], code, is_float) * terms.scale - centre
        if KEY_BYTES == 8 and is_float:
            term *= terms.lift
        term = term if (terms.least <= keys[i]) & (keys[i] <= terms.most) else 0
        plain += bits_of(term + 3)
        squares += bits_of(term * term + 1)
    sums.plain += <int64_t>(plain - <uint64_t>count * bits_of(3))
    sums.squares += <int64_t>(squares - <uint64_t>count * bits_of(1))


cdef inline void add_terms(
    const Encoding* code, const key_t* keys, intp count, Terms terms, Sums* sums
) noexcept nogil:
    """It reads whole vectors, so any keys after the run must lie outside the terms."""
    count = vectors(count) * WIDTH
    while count > 0 and terms.least < terms.most:
        if code.kind == FLOAT:
            add_block(code[0], keys, min(count, <intp>SUM_BLOCK), terms, sums, True)
        else:
            add_block(code[0], keys, min(count, <intp>SUM_BLOCK), terms, sums, False)
        keys, count = keys + SUM_BLOCK, count - SUM_BLOCK


cdef inline double as_double(wide_t total) noexcept nogil:
    """For up to 95 bits, in a fraction of the time of a cast."""
    return <int64_t>(total >> 32) * 4294967296.0 + <uint32_t>total


# These take the sums as floats, and have no branch.

cdef inline double mean_of(
    double plain, double count, double centre, double scale, double lift
) noexcept nogil:
    """Halved on the way, if the mean may lie farther from the centre than any float."""
    cdef double factor = 1 if fabs(centre) < 1e300 else 0.5
    cdef double offset = plain * 2.0 ** -51 / count * factor / scale / lift
    return (centre * factor + offset) * (3 - 2 * factor)


cdef inline double deviation_of(
    double plain, double squares, double count, double ddof, double scale, double lift
) noexcept nogil:
    """The standard deviation. For small integers, all before the root is exact."""
    cdef double spread = max(count * squares * 2.0 ** -52 - plain * plain * 2.0 ** -102, 0.0)
    return sqrt(spread / (count * (count - ddof))) / scale / lift + (0 if count > ddof else NAN)
