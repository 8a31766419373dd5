# Single passes over a block of keys and their weights.
#
# Needs numbers, finish/ranks, select/ranking, weights/units.

cdef enum:
    WEIGHED_BLOCK = 1024
    MOST_BIN_BITS = 10
    BINS_AHEAD = 8  # select/passes.pxi says why loading ahead pays

ctypedef struct Bin:
    wide_t weight
    intp count

ctypedef struct Extent:  # of a lane, or of what one thread saw of it
    key_t least
    key_t most
    intp count
    int64_t heaviest  # as bits

ctypedef struct Range:  # of keys
    key_t low
    key_t high
    intp count
    wide_t below  # the weight of those under it


cdef void measure_run(key_t* keys, const double* weights, intp count, Extent* extent) noexcept nogil:
    """Makes the entries of no weight absent."""
    cdef Extent own = extent[0]
    cdef key_t key
    for i in range(count):
        keys[i] = key = keys[i] if weights[i] > 0 else KEY_MAX
        own.least, own.most = min(own.least, key), max(own.most, KEY_MIN if key == KEY_MAX else key)
        own.count += key != KEY_MAX
        own.heaviest = max(own.heaviest, 0 if key == KEY_MAX else bits_of(weights[i]))
    extent[0] = own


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


cdef void fill_bins(
    const key_t* keys, const double* weights, const key_t* places, intp count, Range part, int shift,
    Units units, Bin* bins,
) noexcept nogil:
    cdef uint16_t numbers[WEIGHED_BLOCK + BINS_AHEAD]
    cdef double chosen[WEIGHED_BLOCK]
    cdef int64_t parts[2][WEIGHED_BLOCK]
    cdef intp ahead[BINS_AHEAD]
    for i in range(count):
        numbers[i], chosen[i] = bin_of(keys[places[i]], part, shift), weights[places[i]]
    for i in range(count):
        parts[0][i], parts[1][i] = split_units(chosen[i], units)
    for group in range(count // BINS_AHEAD):
        first = group * BINS_AHEAD
        for i in range(BINS_AHEAD):
            ahead[i] = numbers[first + i]
        for i in range(BINS_AHEAD):
            bins[ahead[i]].weight += join_units(parts[0][first + i], parts[1][first + i])
            bins[ahead[i]].count += 1
    for i in range(count - count % BINS_AHEAD, count):
        bins[numbers[i]].weight += join_units(parts[0][i], parts[1][i])
        bins[numbers[i]].count += 1


cdef inline void collect(
    const key_t* keys, const double* weights, const key_t* places, intp count, Units units,
    key_t* kept_keys, wide_t* kept_weights,
) noexcept nogil:
    cdef int64_t high, low
    for i in range(count):
        high, low = split_units(weights[places[i]], units)
        kept_keys[i], kept_weights[i] = keys[places[i]], join_units(high, low)
