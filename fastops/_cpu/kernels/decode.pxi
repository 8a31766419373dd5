# From keys back to numbers, and from numbers to the bits of a result. Free of branches, so that
# the loops over these vectorise.

cdef enum:
    BFLOAT_INFINITY = 0x7F80


cdef inline float float_from(uint32_t bits) noexcept nogil:
    cdef float value = 0
    memcpy(&value, &bits, 4)
    return value


cdef inline uint32_t bits_of_float(float value) noexcept nogil:
    cdef uint32_t bits = 0
    memcpy(&bits, &value, 4)
    return bits


cdef inline float widen_half(uint32_t magnitude) noexcept nogil:
    cdef float subnormal = <float><int32_t>magnitude * float_from((127 - 24) << 23)
    cdef uint32_t exponent = 255 - 31 if magnitude >= 0x7C00 else 127 - 15
    return subnormal if magnitude < 0x400 else float_from((magnitude << 13) + (exponent << 23))


cdef inline uint32_t round_off(uint32_t bits, int dropped) noexcept nogil:
    return (bits + (1U << (dropped - 1)) - 1 + (bits >> dropped & 1)) >> dropped


cdef inline uint32_t narrow_to_half(float magnitude) noexcept nogil:
    # Next to 0.5, the last place of a float is the smallest float16.
    cdef float half = 0.5
    cdef uint32_t subnormal = bits_of_float(magnitude + half) - bits_of_float(half)
    cdef uint32_t normal = round_off(bits_of_float(magnitude) - ((127 - 15) << 23), 13)
    return subnormal if magnitude < float_from((127 - 14) << 23) else min(normal, 0x7C00U)


cdef inline real_t float_value(key_t key, key_t infinity) noexcept nogil:
    """The float of a key; NaN for both markers."""
    cdef key_t magnitude = <key_t>(-<ukey_t>key) if key < 0 else key
    cdef real_t value = 0
    magnitude = KEY_MAX if key == KEY_MIN else magnitude
    if KEY_BYTES > 2:
        memcpy(&value, &magnitude, KEY_BYTES)
    elif infinity == BFLOAT_INFINITY:
        value = float_from(<uint32_t>magnitude << 16)
    else:
        value = widen_half(magnitude)
    return -value if key < 0 else value


cdef inline key_t magnitude_bits(real_t value, key_t infinity) noexcept nogil:
    """The bits of |value| in the items' format, rounded to even."""
    cdef key_t bits = 0
    if KEY_BYTES > 2:
        memcpy(&bits, &value, KEY_BYTES)
        return bits & KEY_MAX
    if infinity == BFLOAT_INFINITY:
        return round_off(bits_of_float(value) & 0x7FFFFFFF, 16)
    return narrow_to_half(float_from(bits_of_float(value) & 0x7FFFFFFF))


cdef inline key_t float_bits(real_t value, key_t infinity) noexcept nogil:
    """The bits of a result: zero is +0.0 and NaN is the canonical one."""
    cdef key_t bits = magnitude_bits(value, infinity)
    bits |= KEY_MIN if (value < 0) & (bits != 0) else 0
    return bits if value == value else infinity | infinity >> 1


cdef inline key_t reopen_hole(key_t key, Encoding code) noexcept nogil:
    return <key_t>(<ukey_t>key + (code.has_hole & (key >= code.hole)))


cdef inline bint is_absent(key_t key, Encoding code) noexcept nogil:
    return code.may_miss & (key == KEY_MAX)


cdef inline bint is_marker(key_t key, Encoding code) noexcept nogil:
    return is_absent(key, code) | (code.may_poison & (key == KEY_MIN))


# An integer is the sum of these two parts, each of which a double holds exactly.

cdef inline double high_part(key_t key, double bias) noexcept nogil:
    return <int32_t>(<int64_t>key >> 32) * 4294967296.0 + bias if KEY_BYTES == 8 else bias


cdef inline double low_part(key_t key) noexcept nogil:
    return <double><uint32_t>key if KEY_BYTES == 8 else <double>key
