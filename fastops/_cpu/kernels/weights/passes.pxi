# Single passes over a block of keys and their weights.
#
# Needs numbers, finish/ranks, select/passes, select/ranking, weights/units.

cdef enum:
    WEIGHED_BLOCK = 1024
    MOST_BIN_BITS = 10
    BINS_AHEAD = 8  # select/passes.pxi says why loading ahead pays

ctypedef struct Bin:
    wide_t weight
    intp count

ctypedef struct Extent:  # of a lane, or of what one thread saw of it
    Extremes keys
    intp count
    int64_t heaviest  # as bits

ctypedef struct Range:  # of keys
    key_t low
    key_t high
    intp count
    wide_t below  # the weight of those under it


cdef inline void drop_weightless(key_t* keys, const double* weights, intp count) noexcept nogil:
    for i in range(count):
        keys[i] = keys[i] if weights[i] > 0 else KEY_MAX


cdef void measure_run(
    const key_t* keys, const double* weights, intp count, Extent* extent
) noexcept nogil:
    cdef int64_t heaviest = extent.heaviest, is_present, present = 0
    for i in range(count):
        is_present = -<int64_t>(keys[i] != KEY_MAX)
        heaviest, present = max(heaviest, bits_of(weights[i]) & is_present), present - is_present
    extent.keys = widen_extremes(extent.keys, keys, count, True)
    extent.count, extent.heaviest = extent.count + present, heaviest


cdef inline intp list_within(
    const key_t* keys, intp count, Range part, key_t* places
) noexcept nogil:
    cdef key_t* end = places
    cdef vec numbers = load(SLOT_NUMBERS)
    for v in range(vectors(count)):
        inside = within(load(keys + v * WIDTH), splat(part.low), splat(part.high))
        end = store_chosen(end, inside, numbers)
        numbers = vsub(numbers, splat(-WIDTH))
    while end > places and (end - 1)[0] >= count:
        end -= 1
    return end - places


cdef inline int shift_for(Range part, intp length) noexcept nogil:
    cdef int bits = clamp(bit_length(length) - 4, 4, MOST_BIN_BITS)
    return max(bit_length(<ukey_t>(<ukey_t>part.high - part.low)) - bits, 0)


cdef inline intp bin_of(key_t key, Range part, int shift) noexcept nogil:
    return <ukey_t>(<ukey_t>key - part.low) >> shift


ctypedef struct Chosen:  # the entries of a block that lie in a range
    intp count
    const key_t* keys
    int64_t high[WEIGHED_BLOCK]  # the two parts of each weight
    int64_t low[WEIGHED_BLOCK]
    key_t own_keys[WEIGHED_BLOCK]


cdef void choose_within(
    const key_t* keys, const double* weights, intp count, Range part, Units units, Chosen* chosen
) noexcept nogil:
    cdef key_t places[WEIGHED_BLOCK + WIDTH]
    cdef double own_weights[WEIGHED_BLOCK]
    cdef intp found = list_within(keys, count, part, places)
    if found < count:
        for i in range(found):
            chosen.own_keys[i], own_weights[i] = keys[places[i]], weights[places[i]]
        keys, weights = chosen.own_keys, own_weights
    for i in range(found):
        chosen.high[i], chosen.low[i] = split_units(weights[i], units)
    chosen.count, chosen.keys = found, keys


cdef void fill_bins(const Chosen* chosen, Range part, int shift, Bin* bins) noexcept nogil:
    cdef uint16_t numbers[WEIGHED_BLOCK]
    cdef Bin* ahead[BINS_AHEAD]
    cdef const key_t* keys = chosen.keys
    cdef intp count = chosen.count
    for i in range(count):
        numbers[i] = bin_of(keys[i], part, shift)
    for group in range(count // BINS_AHEAD):
        first = group * BINS_AHEAD
        for i in range(BINS_AHEAD):
            ahead[i] = bins + numbers[first + i]
        for i in range(BINS_AHEAD):
            add_to_bin(ahead[i], chosen, first + i)
    for i in range(count - count % BINS_AHEAD, count):
        add_to_bin(bins + numbers[i], chosen, i)


cdef inline void add_to_bin(Bin* target, const Chosen* chosen, intp i) noexcept nogil:
    target.weight += join_units(chosen.high[i], chosen.low[i])
    target.count += 1
