# The value between two neighbouring keys, for each kind of dtype.
#
# Needs load/encode, finish/ranks, finish/decode.

cdef inline double midpoint(double a, double b) noexcept nogil:
    """Correctly rounded. Halving first would lose subnormals, so it is only for overflow."""
    cdef double total = a + b
    return total * 0.5 if fabs(total) < INFINITY else a * 0.5 + b * 0.5


cdef inline double between(double a, double b, double middle, double weight) noexcept nogil:
    """Step from the nearer end, and never past the middle, so results rise with the weight."""
    cdef double gap = b - a, nearer = min(weight, 1 - weight)
    cdef double step = nearer * gap if gap < INFINITY else 2 * nearer * (b * 0.5 - a * 0.5)
    cdef double value = min(a + step, middle) if weight < 0.5 else max(b - step, middle)
    # With an infinite neighbour, the middle is that infinity, or NaN between two.
    return value if (weight != 0.5) & (fabs(middle) < INFINITY) else middle


cdef inline double float_between(key_t infinity, Pairs pairs, intp i) noexcept nogil:
    cdef double a = float_value(pairs.lower[i], infinity), b = float_value(pairs.upper[i], infinity)
    return between(a, b, midpoint(a, b), pairs.weight[i])


cdef void interpolate_floats(key_t infinity, Pairs pairs, intp count, key_t* out) noexcept nogil:
    for i in range(count):
        out[i] = float_bits(<real_t>float_between(infinity, pairs, i), infinity)


cdef void halve_floats(key_t infinity, Pairs pairs, intp count, key_t* out) noexcept nogil:
    for i in range(count):
        out[i] = float_bits(
            <real_t>midpoint(
                float_value(pairs.lower[i], infinity), float_value(pairs.upper[i], infinity)
            ),
            infinity,
        )


cdef void pick_floats(key_t infinity, const key_t* keys, intp count, key_t* out) noexcept nogil:
    cdef key_t key
    for i in range(count):
        key = <key_t>(-<ukey_t>keys[i]) | KEY_MIN if keys[i] < 0 else keys[i]
        out[i] = infinity | infinity >> 1 if (key == KEY_MAX) | (key == KEY_MIN) else key


cdef void interpolate_widened(key_t infinity, Pairs pairs, intp count, double* out) noexcept nogil:
    """Where NumPy gives float64 for narrower floats."""
    cdef double value
    for i in range(count):
        value = float_between(infinity, pairs, i)
        out[i] = value + 0.0 if value == value else NAN


cdef void interpolate_integers(Encoding code, Pairs pairs, intp count, double* out) noexcept nogil:
    cdef key_t a, b
    cdef double high_a, high_b, low_a, low_b, value
    for i in range(count):
        a, b = reopen_hole(pairs.lower[i], code), reopen_hole(pairs.upper[i], code)
        high_a, low_a = high_part(a, code.bias), low_part(a)
        high_b, low_b = high_part(b, code.bias), low_part(b)
        value = between(
            high_a + low_a, high_b + low_b, ((high_a + high_b) + (low_a + low_b)) * 0.5,
            pairs.weight[i],
        )
        out[i] = NAN if is_absent(pairs.lower[i], code) else value


cdef void pick_integers(Encoding code, const key_t* keys, intp count, char* out) noexcept nogil:
    """A lane with no value gets the hole, which is `nodata` if there is one."""
    cdef key_t item
    if not (code.may_miss or code.has_hole) and code.itemsize == KEY_BYTES:
        for i in range(count):
            (<key_t*>out)[i] = keys[i] ^ code.flip
        return
    for i in range(count):
        item = code.hole if is_absent(keys[i], code) else reopen_hole(keys[i], code)
        if code.itemsize == KEY_BYTES:
            (<key_t*>out)[i] = item ^ code.flip
        else:
            (<half_key_t*>out)[i] = item ^ code.flip


cdef inline uint64_t multiply_high(uint64_t a, uint64_t b) noexcept nogil:
    cdef uint64_t a_low = <uint32_t>a, b_low = <uint32_t>b
    cdef uint64_t cross = (a >> 32) * b_low + (a_low * b_low >> 32)
    return (a >> 32) * (b >> 32) + (cross >> 32) + ((a_low * (b >> 32) + <uint32_t>cross) >> 32)


cdef inline uint64_t round_to_even(uint64_t whole, uint64_t fraction, bint sticky) noexcept nogil:
    """`fraction` is in units of 2**-64, and `sticky` says that something lies below even that."""
    cdef uint64_t half = 1ULL << 63
    return whole + ((fraction > half) | ((fraction == half) & (sticky | (whole & 1))))


cdef inline uint64_t ticks_between(uint64_t a, uint64_t b, double weight) noexcept nogil:
    """Exact: the gap times the weight in 128-bit fixed point."""
    cdef uint64_t gap = b - a
    if gap == 0 or weight == 0.5:
        return round_to_even(a + (gap >> 1), gap << 63, False)
    cdef double unit = 18446744073709551616.0
    cdef uint64_t high = <uint64_t>(weight * unit)
    cdef uint64_t low = <uint64_t>((weight * unit - high) * unit)
    cdef uint64_t fraction = gap * high + multiply_high(gap, low)
    cdef uint64_t whole = multiply_high(gap, high) + (fraction < gap * high)
    return round_to_even(a + whole, fraction, gap * low != 0)


cdef void interpolate_times(Encoding code, Pairs pairs, intp count, key_t* out) noexcept nogil:
    for i in range(count):
        if is_marker(pairs.lower[i], code):
            out[i] = KEY_MIN  # NaT
        else:
            out[i] = ticks_between(
                reopen_hole(pairs.lower[i], code), reopen_hole(pairs.upper[i], code),
                pairs.weight[i],
            )


cdef void interpolate(
    const Encoding* code, Blend blend, bint picks, intp result_size, const Pairs* pairs, intp count,
    char* out,
) noexcept nogil:
    """`picks` says that results are items."""
    cdef bint is_like_items = code.kind == FLOAT and result_size == KEY_BYTES
    if is_like_items and (picks or blend == PICKED):
        pick_floats(code.infinity, pairs.lower, count, <key_t*>out)
    elif is_like_items and blend == HALFWAY:
        halve_floats(code.infinity, pairs[0], count, <key_t*>out)
    elif picks and code.kind == INTEGER:
        pick_integers(code[0], pairs.lower, count, out)
    else:
        if blend != WEIGHTED:
            fill_weights(pairs[0], count, 0.5)
        if is_like_items:
            interpolate_floats(code.infinity, pairs[0], count, <key_t*>out)
        elif code.kind == FLOAT:
            interpolate_widened(code.infinity, pairs[0], count, <double*>out)
        elif KEY_BYTES == 8 and code.kind == TIME:
            interpolate_times(code[0], pairs[0], count, <key_t*>out)
        else:
            interpolate_integers(code[0], pairs[0], count, <double*>out)
