# The median absolute deviation: keys are folded about the median, and selected again.
#
# Floats fold about the rounded median, as `abs(x - median(x))` does. Integers and times fold about
# their two middle values, which no item lies between; adding half their gap back is exact.
#
# Needs memory, load/encode, finish/ranks, finish/decode, finish/interpolate.

ctypedef struct Centres:  # the two middle keys of each lane, or for floats twice the median's
    key_t* lower
    key_t* upper
    real_t* value  # floats only


cdef Centres take_centres(Scratch owner, intp lanes) except *:
    return Centres(
        owner.take_keys(lanes), owner.take_keys(lanes), <real_t*>owner.take(lanes, sizeof(real_t))
    )


cdef inline void set_centre(
    Encoding code, key_t lower, key_t upper, Centres centres, intp lane
) noexcept nogil:
    cdef double middle
    cdef key_t bits
    if code.kind == FLOAT:
        middle = midpoint(float_value(lower, code.infinity), float_value(upper, code.infinity))
        bits = magnitude_bits(<real_t>middle, code.infinity) if middle == middle else KEY_MAX
        lower = upper = -bits if middle < 0 else bits
        centres.value[lane] = float_value(lower, code.infinity)
    centres.lower[lane], centres.upper[lane] = lower, upper


cdef void set_centres(
    const Encoding* code, const Pairs* pairs, intp lanes, const Centres* centres
) noexcept nogil:
    set_all_centres(code[0], pairs[0], lanes, centres[0])


cdef inline void set_all_centres(
    Encoding code, Pairs pairs, intp lanes, Centres centres
) noexcept nogil:
    for lane in range(lanes):
        set_centre(code, pairs.lower[lane], pairs.upper[lane], centres, lane)


cdef inline bint is_moderate(real_t centre) noexcept nogil:
    """Whether no finite item's distance from it can overflow."""
    return fabs(centre) < (16 if KEY_BYTES == 2 else <real_t>1e30)


cdef inline real_t headroom(real_t centre) noexcept nogil:
    """Deviations from a large centre are halved, which is exact, so that none overflows."""
    return 1.0 if is_moderate(centre) else 0.5


cdef inline key_t fold_float(key_t key, real_t centre, key_t infinity) noexcept nogil:
    cdef real_t value = float_value(key, infinity), factor = headroom(centre)
    cdef real_t deviation = 0 if value == centre else value * factor - centre * factor
    return magnitude_bits(deviation, infinity) if deviation == deviation else KEY_MAX


cdef void fold_moderate(
    key_t infinity, key_t* keys, intp count, const real_t* centres
) noexcept nogil:
    """`fold_float` in a third of the steps. Absent keys become some NaN, which still sorts last."""
    for i in range(count):
        keys[i] = magnitude_bits(float_value(keys[i], infinity) - centres[i], infinity)


cdef inline key_t fold_integer(key_t key, key_t lower, key_t upper, Encoding code) noexcept nogil:
    cdef ukey_t item = reopen_hole(key, code), deviation
    if key >= upper:
        deviation = item - <ukey_t>reopen_hole(upper, code)
    else:
        deviation = <ukey_t>reopen_hole(lower, code) - item
    return KEY_MAX if is_absent(key, code) else <key_t>deviation ^ KEY_MIN


cdef inline void fold(
    Encoding code, key_t* keys, intp count, Centres centres, intp lane, intp step
) noexcept nogil:
    """Key i belongs to lane `lane + i * step`."""
    if code.kind == FLOAT:
        for i in range(count):
            keys[i] = fold_float(keys[i], centres.value[lane + i * step], code.infinity)
    else:
        for i in range(count):
            keys[i] = fold_integer(
                keys[i], centres.lower[lane + i * step], centres.upper[lane + i * step], code
            )


cdef void fold_along(
    const Encoding* code, key_t* keys, intp count, const Centres* centres, intp lane
) noexcept nogil:
    fold(code[0], keys, count, centres[0], lane, 0)


cdef void fold_across(
    const Encoding* code, key_t* keys, intp lanes, const Centres* centres
) noexcept nogil:
    fold(code[0], keys, lanes, centres[0], 0, 1)


cdef int64_t scale_ticks(uint64_t doubled, double scale) noexcept nogil:
    """doubled / 2 / scale to the nearest tick, by long division. Negative if that overflows."""
    if scale == 1:
        return round_to_even(doubled >> 1, doubled << 63, False)
    cdef int exponent = 0, bits
    cdef uint64_t divisor = <uint64_t>ldexp(frexp(scale, &exponent), 53)
    cdef int shift = 53 - exponent  # doubled / scale = doubled * 2**shift / divisor
    cdef uint64_t quotient = doubled // divisor, rest = doubled % divisor
    while shift < 0:
        rest |= quotient & 1
        quotient >>= 1
        shift += 1
    while shift > 0:
        bits = min(shift, 11)
        if quotient >> (64 - bits):
            break
        quotient = (quotient << bits) + (rest << bits) // divisor
        rest = (rest << bits) % divisor
        shift -= bits
    quotient = round_to_even(quotient >> 1, quotient << 63, rest != 0)
    return -1 if shift > 0 else <int64_t>quotient


cdef bint finish_deviations(
    Encoding code, Centres centres, Pairs pairs, intp lanes, double scale, char* out
) noexcept nogil:
    """False if a time overflows."""
    cdef double middle
    cdef uint64_t doubled
    if code.kind == FLOAT:
        for i in range(lanes):
            middle = midpoint(
                float_value(pairs.lower[i], code.infinity),
                float_value(pairs.upper[i], code.infinity),
            )
            (<key_t*>out)[i] = float_bits(
                <real_t>(middle / scale / headroom(centres.value[i])), code.infinity
            )
        return True
    for i in range(lanes):
        # Over half of the items lie within half the range of the centre, so this cannot wrap.
        doubled = <ukey_t>(
            <ukey_t>reopen_hole(centres.upper[i], code)
            - <ukey_t>reopen_hole(centres.lower[i], code)
        )
        doubled += <ukey_t>(pairs.lower[i] ^ KEY_MIN)
        doubled += <ukey_t>(pairs.upper[i] ^ KEY_MIN)
        if code.kind == INTEGER:
            (<double*>out)[i] = NAN if is_absent(centres.lower[i], code) else doubled * 0.5 / scale
        elif is_absent(centres.lower[i], code):
            (<key_t*>out)[i] = KEY_MIN
        else:
            (<key_t*>out)[i] = scale_ticks(doubled, scale)
            if (<key_t*>out)[i] < 0:
                return False
    return True
