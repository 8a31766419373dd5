# Items of any dtype become signed integer keys of the same order.
#
# KEY_MAX marks an absent item, so those sort last, and KEY_MIN marks a NaN that must propagate.
# Floats leave both free. Integers free KEY_MAX by closing the "hole" of one unused value.

cdef enum:
    FLOAT, INTEGER, TIME

ctypedef struct Encoding:  # fastops/_core/encoding.py fills and explains the fields
    int kind
    int itemsize
    bint swapped
    bint is_bool
    key_t infinity
    key_t flip
    double bias
    bint has_hole
    bint hole_is_guess
    key_t hole
    bint may_miss
    bint propagates_nan
    bint mask_keeps


cdef inline vec float_keys(vec bits, vec infinity, vec nan_key) noexcept nogil:
    cdef vec magnitude = vand(bits, splat(KEY_MAX))
    # Negating the magnitude also merges -0.0 with +0.0.
    return where(less(infinity, magnitude), nan_key, signed_keys(bits, magnitude))


cdef enum Extras:  # what a copy of the loop deals with, beside the items' own order
    NO_EXTRAS
    ONLY_MASK
    ANY_EXTRAS


cdef inline vec encode_vector(
    Encoding code, const char* items, const char* mask, key_t* keys, intp i, intp ahead,
    vec collisions, bint is_float, Extras extras,
) noexcept nogil:
    """Encode from item i on, and add to `collisions`. The last two arguments are constants."""
    cdef vec nan_key = splat(KEY_MIN if code.propagates_nan else KEY_MAX), absent = splat(KEY_MAX)
    cdef vec hole = splat(code.hole), v, raw
    cdef bint narrow = not is_float and code.itemsize < KEY_BYTES
    cdef intp itemsize = KEY_BYTES // 2 if narrow else KEY_BYTES
    cdef flags masked
    prefetch(<const void*>(<uintptr_t>items + i * itemsize + ahead))
    v = load_widened(items + i * itemsize) if narrow else load(items + i * itemsize)
    if extras == ANY_EXTRAS and code.swapped:
        v = swap_bytes(v, itemsize)
    v = float_keys(v, splat(code.infinity), nan_key) if is_float else vxor(v, splat(code.flip))
    if extras != NO_EXTRAS:
        if not is_float and code.is_bool:
            v = vmin(v, splat(1))
        raw = v
        if extras == ANY_EXTRAS and code.has_hole:
            if not is_float:
                v = decrement_where(less(hole, v), v)
                if KEY_BYTES == 8 and code.kind == TIME:
                    v = where(equal(raw, splat(KEY_MIN)), nan_key, v)
            v = where(equal(raw, hole), absent, v)
        if extras == ONLY_MASK or mask != NULL:
            prefetch(<const void*>(<uintptr_t>mask + i + ahead // itemsize))
            masked = invert(load_flags(mask + i)) if code.mask_keeps else load_flags(mask + i)
            raw, v = where(masked, absent, raw), where(masked, absent, v)
        if not is_float and code.hole_is_guess:
            collisions = where(equal(raw, hole), absent, collisions)
    store(keys + i, v)
    return collisions


ctypedef struct Runs:  # of one length, at even steps. With a mask there is only one
    intp count
    intp length
    intp step  # bytes from the items of one to those of the next
    intp pitch
    intp ahead  # bytes, to prefetch


cdef inline bint encode_vectors(
    Encoding code, const char* items, const char* mask, key_t* keys, Runs runs, bint is_float,
    Extras extras,
) noexcept nogil:
    cdef vec seen = splat(0)
    cdef intp count = runs.length, ahead = runs.ahead
    for _ in range(runs.count):
        # Each vector prefetches where it starts, which misses the end of an unaligned run.
        prefetch(<const void*>(<uintptr_t>items + ahead + count * code.itemsize - 1))
        for v in range(<size_t>count // WIDTH):
            seen = encode_vector(code, items, mask, keys, v * WIDTH, ahead, seen, is_float, extras)
        if count % WIDTH:  # the last vector overlaps the one before
            seen = encode_vector(
                code, items, mask, keys, count - WIDTH, ahead, seen, is_float, extras
            )
        items, keys = <const char*>(<uintptr_t>items + runs.step), keys + runs.pitch
    return extras and code.hole_is_guess and count_flags(equal(seen, splat(KEY_MAX)))


cdef bint encode_runs(
    const Encoding* code, const char* items, const char* mask, key_t* keys, const Runs* runs
) noexcept nogil:
    """True if a guessed hole was in use."""
    cdef bint collided = False
    if runs.length < WIDTH:
        for i in range(runs.count):
            collided |= encode_few(
                code, items + i * runs.step, mask, keys + i * runs.pitch, runs.length
            )
        return collided
    cdef bint is_plain = not (code.swapped or code.is_bool or code.has_hole or mask != NULL)
    if code.kind == FLOAT:
        if is_plain:
            return encode_vectors(code[0], items, mask, keys, runs[0], True, NO_EXTRAS)
        if not (code.swapped or code.has_hole):
            return encode_vectors(code[0], items, mask, keys, runs[0], True, ONLY_MASK)
        return encode_vectors(code[0], items, mask, keys, runs[0], True, ANY_EXTRAS)
    if is_plain:
        return encode_vectors(code[0], items, mask, keys, runs[0], False, NO_EXTRAS)
    return encode_vectors(code[0], items, mask, keys, runs[0], False, ANY_EXTRAS)


cdef inline bint encode(
    const Encoding* code, const char* items, const char* mask, key_t* keys, intp count, intp ahead
) noexcept nogil:
    cdef Runs runs = Runs(1, count, 0, 0, ahead)
    return encode_runs(code, items, mask, keys, &runs)


cdef bint encode_few(
    const Encoding* code, const char* items, const char* mask, key_t* keys, intp count
) noexcept nogil:
    cdef key_t padded_items[WIDTH]
    cdef key_t padded_mask[WIDTH]
    cdef key_t padded_keys[WIDTH]
    store(padded_items, splat(0))
    memcpy(padded_items, items, count * code.itemsize)
    if mask != NULL:
        store(padded_mask, splat(0))
        memcpy(padded_mask, mask, count)
        mask = <char*>padded_mask
    cdef bint collided = encode(code, <char*>padded_items, mask, padded_keys, WIDTH, 0)
    memcpy(keys, padded_keys, count * KEY_BYTES)
    return collided
