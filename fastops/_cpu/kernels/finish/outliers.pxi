# Hampel's test: an item that lies too many MADs from its window's median is replaced by that.
#
# Needs load/encode, finish/ranks, finish/decode, finish/interpolate, finish/deviation.

cdef inline double difference(key_t a, key_t b, Encoding code) noexcept nogil:
    cdef ukey_t gap = <ukey_t>reopen_hole(max(a, b), code) - <ukey_t>reopen_hole(min(a, b), code)
    return <double>gap if a >= b else -<double>gap


cdef void replace_outliers(
    Encoding code, Centres centres, Pairs pairs, const key_t* own, intp count, double mads,
    uint8_t* is_outlier,
) noexcept nogil:
    """`pairs` has the two middle deviations, and gets the two middle keys of each result."""
    cdef double value, centre, factor, spread, distance
    cdef key_t lower, upper
    if code.kind == FLOAT:
        for i in range(count):
            value, centre = float_value(own[i], code.infinity), centres.value[i]
            factor = headroom(centres.value[i])
            spread = midpoint(
                float_value(pairs.lower[i], code.infinity),
                float_value(pairs.upper[i], code.infinity),
            )
            spread = float_value(float_bits(<real_t>spread, code.infinity), code.infinity)
            is_outlier[i] = fabs(value * factor - centre * factor) > mads * spread
    else:
        for i in range(count):  # these are all doubled
            lower, upper = centres.lower[i], centres.upper[i]
            distance = fabs(difference(own[i], lower, code) + difference(own[i], upper, code))
            spread = <double><ukey_t>(pairs.lower[i] ^ KEY_MIN) + <ukey_t>(pairs.upper[i] ^ KEY_MIN)
            is_outlier[i] = distance > mads * (spread + difference(upper, lower, code))
            is_outlier[i] &= not (is_absent(own[i], code) | is_absent(lower, code))
    for i in range(count):
        pairs.lower[i] = centres.lower[i] if is_outlier[i] else own[i]
    for i in range(count):
        pairs.upper[i] = centres.upper[i] if is_outlier[i] else own[i]
