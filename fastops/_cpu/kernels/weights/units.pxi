# Weights become whole numbers of a small unit, so that their sums are exact in any order. A
# quantile is then at one or two marks: each asks for the first key whose running sum passes it.
#
# Needs numbers, finish/ranks.

cdef enum:
    LOW_BITS = 51
    UNIT_BITS = 96  # of the largest weight

cdef double TOLERANCE = 1e-12  # within which a running sum of float weights counts as equal
cdef double MOST_COUNTS = 2.0 ** 52

ctypedef struct Units:
    double first  # two factors, whose product may be no float
    double second
    double most  # a heavier weight counts as so many


cdef inline Units units_of(int exponent, int bits) noexcept nogil:
    """2**exponent to each 1."""
    cdef int half = exponent // 2
    return Units(power_of_two(half), power_of_two(exponent - half), power_of_two(bits))


cdef inline double power_of_two(int exponent) noexcept nogil:
    return double_from(<int64_t>(1023 + clamp(exponent, -1022, 1023)) << 52)


cdef inline (int64_t, int64_t) split_units(double weight, Units units) noexcept nogil:
    """At least one, since no entry may vanish. Each addition leaves a part in the low bits."""
    cdef double count = min(max(weight * units.first * units.second, 1.0), units.most)
    cdef double coarse = 2.0 ** (52 + LOW_BITS), fine = 1.5 * 2.0 ** 52
    cdef double high = count + coarse, low = (count - (high - coarse)) + fine
    return bits_of(high) - bits_of(coarse), bits_of(low) - bits_of(fine)


cdef inline wide_t join_units(int64_t high, int64_t low) noexcept nogil:
    return (<wide_t>high << LOW_BITS) + low


cdef inline wide_t mark_at(double units) noexcept nogil:
    """Rounded down. The parts convert faster than the whole."""
    cdef uint64_t high = <uint64_t>(units * 2.0 ** -64)
    return <wide_t>high << 64 | <uint64_t>(units - high * 2.0 ** 64)
