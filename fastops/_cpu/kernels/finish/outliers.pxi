# Hampel's test: an item that lies too many MADs from its window's median is replaced by that.
#
# Needs load/encode, finish/ranks, finish/decode, finish/interpolate, finish/deviation.

cdef void replace_outliers(
    Encoding code, Centres centres, Pairs pairs, const key_t* own, intp count, double mads,
    uint8_t* is_outlier,
) noexcept nogil:
    """`pairs` has the two middle deviations, and gets the keys that each result lies between."""
    cdef double value, centre, factor, spread, distance, gap
    cdef key_t bits
    if code.kind == FLOAT:
        for i in range(count):
            value, centre = float_value(own[i], code.infinity), centres.value[i]
            factor = headroom(centres.value[i])
            spread = midpoint(
                float_value(pairs.lower[i], code.infinity),
                float_value(pairs.upper[i], code.infinity),
            )
            spread = float_value(magnitude_bits(<real_t>spread, code.infinity), code.infinity)
            is_outlier[i] = fabs(value * factor - centre * factor) > mads * spread
    else:
        for i in range(count):  # each deviation lacks half of the gap between the middle values
            gap = 0.5 * <ukey_t>(
                <ukey_t>reopen_hole(centres.upper[i], code)
                - <ukey_t>reopen_hole(centres.lower[i], code)
            )
            spread = 0.5 * <ukey_t>(pairs.lower[i] ^ KEY_MIN)
            spread += 0.5 * <ukey_t>(pairs.upper[i] ^ KEY_MIN)
            bits = fold_integer(own[i], centres.lower[i], centres.upper[i], code)
            distance = <ukey_t>(bits ^ KEY_MIN) + gap
            is_outlier[i] = (distance > mads * (spread + gap)) & (not is_absent(own[i], code))
    for i in range(count):
        pairs.lower[i] = centres.lower[i] if is_outlier[i] else own[i]
    for i in range(count):
        pairs.upper[i] = centres.upper[i] if is_outlier[i] else own[i]
    for i in range(count):
        pairs.weight[i] = 0.5
