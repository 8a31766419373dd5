# Between float16 magnitudes and floats. Free of branches, so that loops over these vectorise.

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
