# Gives each key of a run its rank, with ties broken by position.
#
# 1. Pack each key that is present above its position, in 64 bits. If both do not fit, the key loses
#    its lowest bits.
# 2. Sort those words, by vectors.
# 3. Where keys that differ have come out alike and in the wrong order, sort them by the lost bits.
#
# Needs limits, select/passes, select/sample, select/sort.

cdef extern from * nogil:
    int __builtin_clzll(uint64_t)

cdef SortFunction numpy_sort_words = PyDataType_GetArrFuncs(
    cnp.PyArray_DescrFromType(cnp.NPY_UINT64)
).sort[<int>cnp.NPY_QUICKSORT]

ctypedef struct Ranking:
    uint32_t* ranks  # of each position. All absent keys share the one after the last
    uint64_t* ordered  # the key of each rank
    intp present
    intp nans  # that propagate. They have the first ranks


cdef inline int bit_length(uint64_t value) noexcept nogil:
    return 64 - __builtin_clzll(value | 1)


cdef void sort_words(uint64_t* words, intp count) noexcept nogil:
    """All differ. NumPy's sort cannot be interrupted, so a long run is partitioned first."""
    cdef uint64_t pivot, word
    cdef intp below
    for depth in range(LIMITS.depth):
        if count <= LIMITS.unbroken_keys:
            break
        if should_stop():
            return
        pivot, below = words[<uint64_t>count * scramble(count + depth) >> 32], 0
        for i in range(count):
            word = words[i]
            words[i], words[below] = words[below], word
            below += word < pivot
        sort_words(words, below)
        words, count = words + below, count - below
    numpy_sort_words(words, count, NULL)


cdef void settle_lost_bits(
    const key_t* keys, uint64_t* words, intp count, key_t least, int position_bits, int lost_bits
) noexcept nogil:
    cdef uint64_t positions = (1ULL << position_bits) - 1, lost
    cdef intp start = 0, stop
    cdef bint is_sorted
    cdef uint64_t closest = ~0ULL
    for i in range(1, count):
        closest = min(closest, words[i] ^ words[i - 1])
    while start < count and closest <= positions:
        stop, is_sorted = start + 1, True
        while stop < count and words[stop] ^ words[start] <= positions:
            is_sorted &= keys[words[stop - 1] & positions] <= keys[words[stop] & positions]
            stop += 1
        if not is_sorted:
            for i in range(start, stop):
                lost = (<ukey_t>keys[words[i] & positions] - <ukey_t>least) % (1ULL << lost_bits)
                words[i] = lost << position_bits | words[i] & positions
            sort_words(words + start, stop - start)
        start = stop


ctypedef struct Order:
    intp count  # of the keys that are present
    uint64_t mask  # of a word's position


cdef Order sort_places(
    bint may_miss, const key_t* keys, intp count, uint64_t* words
) noexcept nogil:
    cdef Extremes ends = widen_extremes(Extremes(KEY_MAX, KEY_MIN), keys, count, may_miss)
    cdef key_t least = ends.least
    cdef int position_bits = bit_length(count)
    cdef ukey_t span = <ukey_t>ends.most - least
    cdef int lost_bits = max(bit_length(span) + position_bits - 64, 0)
    cdef intp present = 0 if may_miss else count
    for i in range(count):
        words[i] = <uint64_t><ukey_t>(<ukey_t>keys[i] - least) >> lost_bits << position_bits | i
    for i in range(count if may_miss else 0):
        words[present] = words[i]
        present += keys[i] != KEY_MAX
    sort_words(words, present)
    if lost_bits:
        settle_lost_bits(keys, words, present, least, position_bits, lost_bits)
    return Order(present, (1ULL << position_bits) - 1)


cdef void rank_keys(
    const Encoding* code, const key_t* keys, intp count, Ranking* ranking
) noexcept nogil:
    cdef uint64_t* words = ranking.ordered
    cdef uint32_t* ranks = ranking.ranks
    cdef Order order = sort_places(code.may_miss, keys, count, words)
    cdef intp present = order.count, nans = 0
    for i in range(count if present < count else 0):
        ranks[i] = present
    for rank in range(present):
        position = words[rank] & order.mask
        ranks[position], words[rank] = rank, keys[position]
    while code.propagates_nan and nans < present and <key_t>words[nans] == KEY_MIN:
        nans += 1
    ranking.present, ranking.nans = present, nans
