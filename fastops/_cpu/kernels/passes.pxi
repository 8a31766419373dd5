# Single passes over a run of keys. Each reads whole vectors, so `seal` the run first.

ctypedef struct Tally:
    intp below  # keys under a range
    intp inside


cdef inline void seal(key_t* keys, intp count) noexcept nogil:
    store(keys + count, splat(KEY_MAX))


cdef inline intp padding(intp count) noexcept nogil:
    return -count & (WIDTH - 1)


cdef inline intp count_equal(const key_t* keys, intp count, key_t wanted) noexcept nogil:
    cdef intp total = -padding(count) if wanted == KEY_MAX else 0
    for i in range(vectors(count)):
        total += count_flags(equal(load(keys + i * WIDTH), splat(wanted)))
    return total


cdef inline intp find_first(const key_t* keys, intp count, key_t wanted) noexcept nogil:
    """The first position of a key, or `count`."""
    cdef intp i = 0
    while i < count and not count_flags(equal(load(keys + i), splat(wanted))):
        i += WIDTH
    while i < count and keys[i] != wanted:
        i += 1
    return min(i, count)


cdef inline Tally sift(
    const key_t* keys, intp count, key_t low, key_t high, key_t* kept, bint keep
) noexcept nogil:
    """Count the keys below and inside [low, high] and, if `keep`, copy out those inside."""
    cdef Tally tally = Tally(0, 0)
    cdef key_t* end = kept
    cdef vec v
    cdef flags below, inside
    for i in range(vectors(count)):
        v = load(keys + i * WIDTH)
        below = less(v, splat(low))
        inside = neither(below, less(splat(high), v))
        tally.below += count_flags(below)
        if keep:
            end = store_chosen(end, inside, v)
        else:
            tally.inside += count_flags(inside)
    if keep:
        tally.inside = end - kept
    if high == KEY_MAX:
        tally.inside -= padding(count)
    return tally


cdef Tally count_range(const key_t* keys, intp count, key_t low, key_t high) noexcept nogil:
    return sift(keys, count, low, high, NULL, False)


cdef Tally keep_range(
    const key_t* keys, intp count, key_t low, key_t high, key_t* kept
) noexcept nogil:
    return sift(keys, count, low, high, kept, True)


cdef intp partition(key_t* keys, intp count, key_t pivot, key_t* rest) noexcept nogil:
    """Pack the keys below the pivot in place and count them. The others go to `rest`."""
    cdef key_t* end = keys
    cdef vec v
    cdef flags below
    for i in range(vectors(count)):
        v = load(keys + i * WIDTH)
        below = less(v, splat(pivot))
        end = store_chosen(end, below, v)
        rest = store_chosen(rest, neither(below, below), v)
    return end - keys


ctypedef struct Census:
    intp absent
    bint poisoned


cdef Census take_census(const Encoding* code, key_t* keys, intp count) noexcept nogil:
    """Seal a run, and look for the markers in it."""
    seal(keys, count)
    return Census(
        count_equal(keys, count, KEY_MAX) if code.may_miss else 0,
        code.may_poison and count_equal(keys, count, KEY_MIN),
    )
