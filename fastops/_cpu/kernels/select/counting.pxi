# Selects two neighbouring ranks in each column of a bundle. It only reads, where a network that is
# too tall for the registers is bound by its stores.
#
# 1. Probe: guess a pivot for each column, and count the keys below it. The first two guesses come
#    from a sorted sample, and the next lie on the line through the last two (the secant method).
#    Where that stalls, on ties or gaps, they are keys of the column, as in quickselect.
# 2. Stop when every column has a pivot within NEAREST ranks of its own, or has only one key left
#    that its rank can have.
# 3. One more pass keeps the NEAREST keys next to the pivot, in order, on the side of the ranks.
#
# The guesses decide only the time. After `most_probes` it gives up.
#
# Needs limits, select/network, select/sample, select/quickselect.

cdef enum:
    NEAREST = 8  # keys, which fit the registers beside as many new ones
    SECANT_PROBES = 6  # smooth data takes three to five

ctypedef struct Columns:
    const key_t* keys
    intp rows
    intp pitch
    bint of_floats

ctypedef struct Probe:
    vec pivot
    vec below  # the count of keys

ctypedef struct KeyPair:  # of keys, or of their ranks
    vec lower
    vec upper


cdef inline KeyPair key_pair(vec lower, vec upper) noexcept nogil:
    cdef KeyPair pair  # Cython's own constructor needs a conversion of vectors to Python
    pair.lower, pair.upper = lower, upper
    return pair


cdef inline vec plus(vec v, key_t amount) noexcept nogil:
    return vsub(v, splat(-amount))


cdef inline real_t ratio(int32_t a, int32_t b) noexcept nogil:
    return <real_t>a / <real_t>b


cdef inline vec count_below(Columns columns, vec pivot) noexcept nogil:
    cdef const key_t* keys = columns.keys
    cdef vec counts[4]  # negative. They take turns, so that none waits for its last step
    for turn in range(4):
        counts[turn] = splat(0)
    for _ in range(columns.rows >> 2):
        for turn in range(4):
            counts[turn] = decrement_where(less(load(keys), pivot), counts[turn])
            keys += columns.pitch
    for _ in range(columns.rows & 3):
        counts[0] = decrement_where(less(load(keys), pivot), counts[0])
        keys += columns.pitch
    return vsub(vsub(vsub(vsub(splat(0), counts[0]), counts[1]), counts[2]), counts[3])


cdef inline vec any_key_within(Columns columns, vec low, vec high, int draw) noexcept nogil:
    """From each column, the last such key before a random row, going round."""
    cdef intp start = <uint64_t>scramble(draw) * columns.rows >> 32
    cdef vec found = low, v
    for row in range(start, columns.rows):
        v = load(columns.keys + row * columns.pitch)
        found = where(within(v, low, high), v, found)
    for row in range(start):
        v = load(columns.keys + row * columns.pitch)
        found = where(within(v, low, high), v, found)
    return found


cdef inline vec secant(Probe first, Probe second, vec rank, bint of_floats) noexcept nogil:
    """The pivots that should have `rank` keys below them."""
    cdef key_t starts[WIDTH]
    cdef key_t ends[WIDTH]
    cdef key_t wanted[WIDTH]
    cdef key_t spans[WIDTH]
    cdef vec span = vsub(first.below, second.below)
    store(starts, second.pivot)
    store(ends, first.pivot)
    store(wanted, vsub(rank, second.below))
    store(spans, where(equal(span, splat(0)), splat(1), span))
    for slot in range(WIDTH):
        fraction = ratio(wanted[slot], spans[slot])
        ends[slot] = key_along(starts[slot], ends[slot], fraction, of_floats)
    return load(ends)


cdef inline vec key_among(const vec* rows, intp first, intp last, vec ranks) noexcept nogil:
    """From each slot, the row of its rank."""
    cdef vec key = rows[first]
    for row in range(first + 1, last + 1):
        key = where(less(ranks, splat(row)), key, rows[row])
    return key


cdef inline vec sample_columns(
    Columns columns, vec rank, vec present, KeyPair* sides
) noexcept nogil:
    """The keys of a sample at the place of each rank, and two places from it on either side."""
    cdef vec v[BLOCK_ROWS]
    cdef key_t places[WIDTH]
    cdef key_t counts[WIDTH]
    cdef key_t sizes[WIDTH]
    cdef vec size = splat(BLOCK_ROWS), place, lower, upper
    for row in range(BLOCK_ROWS):
        chosen = ((<intp>row << 16) + JITTER[row]) * columns.rows // BLOCK_ROWS >> 16
        v[row] = load(columns.keys + chosen * columns.pitch)
        size = decrement_where(equal(v[row], splat(KEY_MAX)), size)
    sort_rows(v, BLOCK_ROWS)
    store(places, rank)
    store(counts, present)
    store(sizes, size)
    for slot in range(WIDTH):
        places[slot] = <int32_t>(ratio(places[slot], counts[slot]) * <int32_t>sizes[slot])
    place = load(places)
    # At an end of the sample, the other side gives the slope.
    lower = where(less(place, splat(1)), plus(place, 2), plus(place, -2))
    upper = where(less(plus(place, 1), size), vmin(plus(place, 2), plus(size, -1)), lower)
    sides.lower = key_among(v, 0, BLOCK_ROWS - 1, lower)
    sides.upper = key_among(v, 0, BLOCK_ROWS - 1, upper)
    return key_among(v, 0, BLOCK_ROWS - 1, place)


cdef bint probe_near(
    const Columns* columns, const KeyPair* ranks, const vec* present, Probe* found
) noexcept nogil:
    """Steps 1 and 2. The key of the upper rank stays from `low.pivot` to `high`."""
    cdef vec rank = ranks.upper, fewest = plus(rank, 1 - NEAREST), most = plus(ranks.lower, NEAREST)
    cdef KeyPair sides
    cdef vec guess = sample_columns(columns[0], rank, present[0], &sides), high = splat(KEY_MAX)
    cdef Probe low, last, earlier
    low.pivot, low.below = splat(KEY_MIN), splat(0)
    earlier = last = low
    cdef flags is_near, is_above
    cdef bint took_key = False
    for step in range(LIMITS.most_probes):
        is_near = within(last.below, fewest, most)
        if count_flags(is_near) == WIDTH:
            found[0] = last
            return True
        if step == 1:
            guess = where(less(rank, last.below), sides.lower, plus(sides.upper, 1))
        elif step > 1:
            guess = secant(earlier, last, rank, columns.of_floats)
            if took_key:  # step over its copies
                guess = where(less(rank, last.below), guess, plus(last.pivot, 1))
                took_key = False
            elif step >= SECANT_PROBES or count_flags(
                equal(where(is_near, splat(-1), earlier.below), last.below)
            ):
                guess = any_key_within(columns[0], low.pivot, high, step)
                took_key = True
            guess = vmin(vmax(guess, plus(low.pivot, 1)), high)
        earlier = last
        last.pivot = where(is_near, last.pivot, guess)
        last.below = count_below(columns[0], last.pivot)
        is_above = less(rank, last.below)
        low.pivot = where(is_above, low.pivot, vmax(low.pivot, last.pivot))
        low.below = where(is_above, low.below, vmax(low.below, last.below))
        high = where(is_above, vmin(high, plus(last.pivot, -1)), high)
        # Copies of one key are alike, so the pivot may stand anywhere among them.
        last.pivot = where(equal(low.pivot, high), high, last.pivot)
        last.below = where(equal(low.pivot, high), vmax(low.below, fewest), last.below)
    return False


cdef inline void keep_least(vec* least, vec* v) noexcept nogil:
    """Of NEAREST sorted rows and as many others, the lower half, sorted."""
    sort_rows(v, NEAREST)
    for row in range(NEAREST):
        least[row] = vmin(least[row], v[NEAREST - 1 - row])
    sort_bitonic_rows(least, NEAREST)


cdef void read_near(
    const Columns* columns, const KeyPair* ranks, const Probe* probe, KeyPair* found
) noexcept nogil:
    """Step 3. Keys become distances from the pivot, which wrap round for those on its other side.

    So the greatest distance is that of the nearest key there, for ranks that straddle the pivot.
    """
    cdef vec least[NEAREST]
    cdef vec v[NEAREST]
    cdef flags goes_down = less(ranks.upper, probe.below)
    cdef vec flip = where(goes_down, splat(-1), splat(0)), greatest = splat(KEY_MIN)
    cdef vec origin = vxor(vxor(decrement_where(goes_down, probe.pivot), flip), splat(KEY_MIN))
    cdef const key_t* keys = columns.keys
    cdef intp odd = columns.rows % NEAREST, pitch = columns.pitch
    for row in range(NEAREST):
        v[row] = vsub(vxor(load(keys + row * pitch), flip), origin)
        greatest = vmax(greatest, v[row])
        least[row] = v[row] if row < odd else splat(KEY_MAX)
    sort_rows(least, NEAREST)
    keys += odd * pitch
    for _ in range(<size_t>columns.rows // NEAREST):
        for row in range(NEAREST):
            v[row] = vsub(vxor(load(keys), flip), origin)
            greatest = vmax(greatest, v[row])
            keys += pitch
        keep_least(least, v)
    cdef vec place = vxor(vsub(ranks.lower, probe.below), flip)
    cdef vec lower = where(less(place, splat(0)), greatest, key_among(least, 0, NEAREST - 1, place))
    cdef vec upper = key_among(least, 0, NEAREST - 1, vxor(vsub(ranks.upper, probe.below), flip))
    origin = vsub(splat(0), origin)
    found[0] = key_pair(vxor(vsub(lower, origin), flip), vxor(vsub(upper, origin), flip))
