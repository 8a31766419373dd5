# Selects any number of ranks from keys in scratch memory.
#
# Needs limits, select/passes, select/network, select/sample, select/sort, finish/decode.

cdef double QUICK_MARGIN = 1.9  # standard deviations; a miss only costs one more pass
cdef double EVEN_MARGIN = 2.2  # the same, where the keys are taken to lie evenly

cdef enum:
    FEW_TO_NARROW = 64  # keys, which a network sorts sooner than another pass would leave fewer

ctypedef struct Wanted:
    const intp* ranks  # ascending
    key_t* keys  # receives the key of each
    intp count
    intp base  # the rank of the smallest key still in play


cdef inline Wanted take_below(Wanted* wanted, intp count) noexcept nogil:
    """Split off the ranks among the `count` smallest keys."""
    cdef Wanted lower = wanted[0]
    cdef intp low = 0, high = wanted.count, middle
    while low < high:
        middle = (low + high) // 2
        if wanted.ranks[middle] < wanted.base + count:
            low = middle + 1
        else:
            high = middle
    lower.count = low
    wanted[0] = Wanted(lower.ranks + low, lower.keys + low, wanted.count - low, lower.base + count)
    return lower


cdef inline void answer_all(Wanted wanted, key_t key) noexcept nogil:
    for i in range(wanted.count):
        wanted.keys[i] = key


# While ranks are left:
#
# 1. If the keys are few, sort them with a network and read the ranks.
# 2. Sort a small sample. From it, take a bracket that should hold all the ranks (Floyd and Rivest).
# 3. If the bracket rules out enough, one pass counts the keys below it and copies out those inside.
#    If the counts show that it held the ranks, go on with those keys alone. They lie about evenly
#    between its ends, so while that holds, interpolating gives narrower brackets with no sample.
# 4. Else, for scattered ranks, heavy ties or a miss, partition about a key of the sample. Recurse
#    into the lower part with its ranks, and go on with the upper one.
#
# Throughout, `keys[:count]` are the keys of the ranks from `wanted.base` on, in any order, and
# every rank that is still wanted lies among them. At the depth limit a sort takes over, so no
# input is quadratic.

cdef void quickselect(
    key_t* keys, key_t* spare, intp count, Wanted wanted, bint of_floats, int depth
) noexcept nogil:
    """Find the wanted keys, destroying `keys`.

    `spare` is as long as `keys`. After each, a stride may be overwritten and OVERREAD keys read.
    """
    cdef SmallSort sample
    cdef Tally tally
    cdef intp size, first, last, start, stop, below
    cdef double scale, margin, low_place, high_place
    cdef key_t low = KEY_MIN, high = KEY_MAX, pivot
    cdef bint is_even = False  # all keys are from `low` to `high`, and not known to be clustered
    while wanted.count:
        first = wanted.ranks[0] - wanted.base
        last = wanted.ranks[wanted.count - 1] - wanted.base
        if is_even and count > FEW_TO_NARROW:
            margin = sample_margin(count, 0.5, EVEN_MARGIN)
            scale = 1.0 / count
            low, high = (
                key_between(low, high, (first - margin) * scale, of_floats),
                key_between(low, high, (last + 1 + margin) * scale, of_floats),
            )
            pad_run(keys, count)
            tally = keep_range(keys, count, low, max(low, high), spare)
            is_even = tally.below <= first and last < tally.below + tally.inside
            if is_even:
                if low >= high:
                    answer_all(wanted, low)
                    return
                is_even = 2 * tally.inside < count
                keys, spare, count = spare, keys, tally.inside
                wanted.base += tally.below
            continue
        if count <= SMALL_SORT:
            sort_small(keys, count, &sample)
            for i in range(wanted.count):
                wanted.keys[i] = key_at(&sample, wanted.ranks[i] - wanted.base)
            return
        if depth == 0:
            sort_keys(keys, count, LIMITS.depth)
            for i in range(wanted.count):
                wanted.keys[i] = keys[wanted.ranks[i] - wanted.base]
            return
        if count > LIMITS.unbroken_keys and should_stop():
            return
        depth -= 1
        pad_run(keys, count)
        size = sample_size(count, last - first < count // 4)
        sort_sample(keys, count, size, &sample)

        scale = 1.0 / count
        low_place = first * scale * size - sample_margin(size, first * scale, QUICK_MARGIN)
        high_place = last * scale * size + sample_margin(size, last * scale, QUICK_MARGIN)
        start, stop = <intp>(low_place + size) - size, <intp>high_place
        low = key_at(&sample, start) if start >= 0 else KEY_MIN
        high = key_at(&sample, stop) if stop < size else KEY_MAX
        if low == high or excludes_enough(&sample, size, start, stop, low, high):
            if low == high:
                tally = count_range(keys, count, low, high)
            else:
                tally = keep_range(keys, count, low, high, spare)
            if tally.below <= first and last < tally.below + tally.inside:
                if low == high:
                    answer_all(wanted, low)
                    return
                keys, spare, count = spare, keys, tally.inside
                wanted.base += tally.below
                is_even = KEY_MIN < low and high < KEY_MAX and last - first < count // 4
                continue

        is_even = False
        pivot = key_at(&sample, choose_pivot(size, (first + last) * scale / 2))
        below = partition(keys, count, pivot, spare)
        if below == 0:  # the pivot is the smallest key: settle all its copies
            keys, spare = spare, keys
            pad_run(keys, count)
            below = count if pivot == KEY_MAX else partition(keys, count, pivot + 1, spare)
            answer_all(take_below(&wanted, below), pivot)
        else:
            lower = take_below(&wanted, below)
            quickselect(keys, spare + count - below, below, lower, of_floats, depth)
        keys, spare, count = spare, keys + below, count - below


cdef inline key_t key_along(key_t start, key_t end, real_t fraction, bint of_floats) noexcept nogil:
    """A guess at the key of the value that lies so far from one to the other, or beyond."""
    cdef real_t value, span
    if KEY_BYTES > 2 and of_floats:
        value = float_value(start, 0)
        value += (float_value(end, 0) - value) * fraction
        return -magnitude_bits(value, 0) if value < 0 else magnitude_bits(value, 0)
    span = <ukey_t>(<ukey_t>max(start, end) - <ukey_t>min(start, end))
    value = (span if start < end else -span) * fraction
    value = max(min(value, <real_t>(KEY_MAX >> 1)), <real_t>(KEY_MIN >> 1))  # so that it converts
    return <ukey_t>start + <ukey_t><key_t>value


cdef inline key_t key_between(
    key_t low, key_t high, double fraction, bint of_floats
) noexcept nogil:
    if not 0 < fraction < 1:
        return low if fraction <= 0 else high
    return max(low, min(key_along(low, high, fraction, of_floats), high))


cdef inline intp sample_size(intp count, bint for_bracket) noexcept nogil:
    if not for_bracket:
        return max(WIDTH, 8) if count < 16 * SMALL_SORT else 32
    if count < 512:
        return 32
    return min(64 if count < 2048 else 128 if count < 8192 else 256, SMALL_SORT)


cdef inline bint excludes_enough(
    const SmallSort* sample, intp size, intp start, intp stop, key_t low, key_t high
) noexcept nogil:
    """Whether a bracket leaves out a third of the sample, even with the ties at its ends."""
    cdef intp slack = (2 * size // 3 - (min(stop, size) - max(start, 0))) // 2
    return (
        slack > 0
        and (start - slack < 0 or key_at(sample, start - slack) < low)
        and (stop + slack >= size or key_at(sample, stop + slack) > high)
    )


cdef inline intp choose_pivot(intp size, double fraction) noexcept nogil:
    """The place in the sample that splits the ranks, kept away from the ends for progress."""
    return clamp(<intp>(fraction * size), size // 4, size - 1 - size // 4)
