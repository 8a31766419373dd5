# Single passes over a run of keys. They work a STRIDE at a time, so `pad_run` the run first.
#
# Where a key is stored depends on the keys before it, and processors guarded against speculative
# store bypass (most cloud machines) hold back each load until earlier store addresses are known.
# So the passes that store load a stride ahead, which triples their speed there.
#
# Needs load/encode.

cdef enum:
    UNROLL = 4
    STRIDE = UNROLL * WIDTH
    OVERREAD = 16 * WIDTH  # passes and small sorts may read, and ignore, so many keys past a run
    WRITE_AHEAD = 512  # bytes. Another core may hold the lines, and a store would wait for each
    MOST_COUNTED = 1 << 15  # keys, whose count must fit a slot

ctypedef struct Tally:
    intp below  # keys under a range
    intp inside


cdef inline intp padding(intp count) noexcept nogil:
    return -count & (STRIDE - 1)


cdef inline intp strides(intp count) noexcept nogil:
    return <size_t>(count + STRIDE - 1) // STRIDE


cdef inline void pad_run(key_t* keys, intp count) noexcept nogil:
    """Overwrites a stride past the run."""
    if padding(count):
        for part in range(UNROLL):
            store(keys + count + part * WIDTH, splat(KEY_MAX))


ctypedef struct Counter:  # counts down in each slot, since moving flags out of a vector is slow
    vec slots[2]  # which take turns, so that neither waits for its last step


cdef inline void clear_counter(Counter* counter) noexcept nogil:
    counter.slots[0] = counter.slots[1] = splat(0)


cdef inline void count_into(Counter* counter, int part, flags chosen) noexcept nogil:
    counter.slots[part & 1] = decrement_where(chosen, counter.slots[part & 1])


cdef inline intp read_counter(const Counter* counter) noexcept nogil:
    cdef key_t sums[WIDTH]
    cdef vec total = vsub(vsub(splat(0), counter.slots[0]), counter.slots[1])
    for step in range(5):
        if 1 << step < WIDTH:
            total = vsub(total, vsub(splat(0), swap_slots(total, 1 << step)))
    store(sums, total)
    return <ukey_t>sums[0]


cdef inline intp count_equal(const key_t* keys, intp count, key_t wanted) noexcept nogil:
    cdef intp total = -padding(count) if wanted == KEY_MAX else 0
    cdef Counter found
    while count > 0:
        clear_counter(&found)
        for _ in range(strides(min(count, <intp>MOST_COUNTED))):
            for part in range(UNROLL):
                count_into(&found, part, equal(load(keys + part * WIDTH), splat(wanted)))
            keys += STRIDE
        total += read_counter(&found)
        count -= MOST_COUNTED
    return total


cdef inline intp find_first(const key_t* keys, intp count, key_t wanted) noexcept nogil:
    """The first position of a key, or `count`."""
    cdef intp i = 0
    while i < count and not count_flags(equal(load(keys + i), splat(wanted))):
        i += WIDTH
    while i < count and keys[i] != wanted:
        i += 1
    return min(i, count)


cdef inline void load_stride(const key_t* keys, vec* v) noexcept nogil:
    for part in range(UNROLL):
        v[part] = load(keys + part * WIDTH)


cdef inline void advance(const key_t* keys, vec* current, vec* upcoming) noexcept nogil:
    for part in range(UNROLL):
        current[part] = upcoming[part]
    load_stride(keys, upcoming)


cdef inline Tally filter_range(
    const key_t* keys, intp count, key_t low, key_t high, key_t* kept, bint keep
) noexcept nogil:
    """Count the keys below and inside [low, high] and, if `keep`, copy out those inside."""
    cdef Tally tally = Tally(0, 0)
    cdef key_t* end = kept
    cdef vec v[UNROLL]
    cdef vec upcoming[UNROLL]
    cdef flags inside
    cdef Counter lower, counted
    cdef intp left = count
    load_stride(keys, upcoming)
    while left > 0:
        clear_counter(&lower)
        clear_counter(&counted)
        for _ in range(strides(min(left, <intp>MOST_COUNTED))):
            keys += STRIDE
            advance(keys, v, upcoming)
            if keep:
                prefetch_to_write(<const void*>(<uintptr_t>end + WRITE_AHEAD))
            for part in range(UNROLL):
                inside = within(v[part], splat(low), splat(high))
                count_into(&lower, part, less(v[part], splat(low)))
                if keep:
                    end = store_chosen(end, inside, v[part])
                else:
                    count_into(&counted, part, inside)
        tally.below += read_counter(&lower)
        if not keep:
            tally.inside += read_counter(&counted)
        left -= MOST_COUNTED
    if keep:
        tally.inside = end - kept
    if high == KEY_MAX:
        tally.inside -= padding(count)
    return tally


cdef Tally count_range(const key_t* keys, intp count, key_t low, key_t high) noexcept nogil:
    return filter_range(keys, count, low, high, NULL, False)


cdef Tally keep_range(
    const key_t* keys, intp count, key_t low, key_t high, key_t* kept
) noexcept nogil:
    return filter_range(keys, count, low, high, kept, True)


cdef intp partition(key_t* keys, intp count, key_t pivot, key_t* rest) noexcept nogil:
    """Pack the keys below the pivot in place and count them. The others go to `rest`."""
    cdef key_t* end = keys
    cdef vec v[UNROLL]
    cdef vec upcoming[UNROLL]
    cdef flags below
    load_stride(keys, upcoming)
    for i in range(strides(count)):
        advance(keys + (i + 1) * STRIDE, v, upcoming)
        for part in range(UNROLL):
            below = less(v[part], splat(pivot))
            end = store_chosen(end, below, v[part])
            rest = store_chosen(rest, invert(below), v[part])
    return end - keys


ctypedef struct Missing:
    intp absent
    bint has_nan


cdef Missing count_missing(const Encoding* code, key_t* keys, intp count) noexcept nogil:
    """Pad a run, and look for the markers in it."""
    pad_run(keys, count)
    return Missing(
        count_equal(keys, count, KEY_MAX) if code.may_miss else 0,
        code.propagates_nan and count_equal(keys, count, KEY_MIN),
    )


cdef inline void fill_keys(key_t* keys, intp count, key_t key) noexcept nogil:
    for i in range(count):
        keys[i] = key


ctypedef struct Extremes:
    key_t least
    key_t most


cdef inline Extremes widen_extremes(
    Extremes found, const key_t* keys, intp count, bint may_miss
) noexcept nogil:
    """Of the keys that are present. Adding 1 wraps an absent key round to the least."""
    cdef key_t least = found.least, most = <ukey_t>found.most + may_miss, shift = may_miss
    for i in range(count):
        least, most = min(least, keys[i]), max(most, <key_t>(<ukey_t>keys[i] + shift))
    return Extremes(least, most - shift if most > KEY_MIN else KEY_MIN)


cdef inline Extremes join_extremes(Extremes a, Extremes b) noexcept nogil:
    return Extremes(min(a.least, b.least), max(a.most, b.most))
