# From keys back to numbers, and from numbers to the bits of a result. Free of branches, so that
# the loops over these vectorise.
#
# Needs halves, load/encode.

cdef enum:
    BFLOAT_INFINITY = 0x7F80


cdef inline real_t float_value(key_t key, key_t infinity) noexcept nogil:
    """The float of a key; NaN for both markers."""
    # KEY_MIN is its own negative, and as an unsigned number just above KEY_MAX.
    cdef ukey_t magnitude = -<ukey_t>key if key < 0 else <ukey_t>key, bits
    cdef real_t value = 0
    magnitude = min(magnitude, <ukey_t>KEY_MAX)
    if KEY_BYTES > 2:
        bits = magnitude | <ukey_t>(key & KEY_MIN)
        memcpy(&value, &bits, KEY_BYTES)
        return value
    if infinity == BFLOAT_INFINITY:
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
    return is_absent(key, code) | (code.propagates_nan & (key == KEY_MIN))


# An integer is the sum of these two parts, each of which a double holds exactly.

cdef inline double high_part(key_t key, double bias) noexcept nogil:
    return <int32_t>(<int64_t>key >> 32) * 4294967296.0 + bias if KEY_BYTES == 8 else bias


cdef inline double low_part(key_t key) noexcept nogil:
    return <double><uint32_t>key if KEY_BYTES == 8 else <double>key


cdef inline double number_of(key_t key, Encoding code, bint is_float) noexcept nogil:
    if is_float:
        return float_value(key, code.infinity)
    key = reopen_hole(key, code)
    return high_part(key, code.bias) + low_part(key)
