# From a quantile and a count of values to two neighbouring ranks and a weight.

ctypedef struct Method:  # fastops/_core/methods.py fills and explains the fields
    double shift
    double alpha
    double slope
    double offset
    bint snaps
    double threshold
    double at_even
    double at_odd
    double above

ctypedef struct Pairs:  # one entry for each quantile of each lane, with lanes innermost
    intp* lower_rank
    intp* upper_rank
    double* weight  # of the upper key
    key_t* lower
    key_t* upper


cdef enum Blend:  # how the two keys of each pair make a result
    WEIGHTED
    HALFWAY  # the weights are left out, here and in the next
    PICKED  # both keys are the same


cdef inline Pairs pairs_from(Pairs pairs, intp first) noexcept nogil:
    return Pairs(
        pairs.lower_rank + first, pairs.upper_rank + first, pairs.weight + first,
        pairs.lower + first, pairs.upper + first,
    )


cdef inline bint is_median(const Method* method, double q) noexcept nogil:
    """Whether the ranks of n values are (n - 1) // 2 and n // 2, and the result lies halfway."""
    return q == 0.5 and method.shift == 1 and not method.snaps


cdef inline void fill_weights(Pairs pairs, intp count, double weight) noexcept nogil:
    for i in range(count):
        pairs.weight[i] = weight


cdef inline int64_t bits_of(double value) noexcept nogil:
    cdef int64_t bits = 0
    memcpy(&bits, &value, 8)
    return bits


cdef inline double double_from(int64_t bits) noexcept nogil:
    cdef double value = 0
    memcpy(&value, &bits, 8)
    return value


cdef inline void locate(
    Method method, bint snaps, double count, double q, Pairs pairs, intp index
) noexcept nogil:
    # Adding 2**52 rounds to a whole number and leaves it in the low bits. Unlike floor() and a
    # cast, that vectorises on every target.
    cdef double big = 4503599627370496.0
    cdef double place = (count - method.shift) * q + (method.alpha + q * method.slope)
    place -= method.offset
    cdef double inside = min(max(place, 0.0), count - 1)
    cdef double whole = (inside + big) - big
    whole -= 1.0 if whole > inside else 0.0
    cdef double weight = inside - whole, tie
    cdef int64_t rank = bits_of(whole + big) - bits_of(big)
    if snaps:
        tie = method.at_odd if rank & 1 else method.at_even
        tie = tie if weight == method.threshold else 0.0
        weight = method.above if weight > method.threshold else tie
        weight = 0.0 if (place < 0) | (place >= count - 1) else weight
    pairs.lower_rank[index] = rank + (weight == 1)
    pairs.upper_rank[index] = rank + (weight > 0)
    pairs.weight[index] = weight


ctypedef struct Ranks:
    intp lower
    intp upper


cdef inline Ranks ranks_of(const Method* method, intp count, double q) noexcept nogil:
    cdef Ranks ranks = Ranks(0, 0)
    cdef double weight = 0
    locate(
        method[0], method.snaps, count, q, Pairs(&ranks.lower, &ranks.upper, &weight, NULL, NULL), 0
    )
    return ranks


cdef inline void locate_grid(
    Method method, bint snaps, const double* qs, intp q_count, const double* counts, intp lanes,
    Pairs pairs,
) noexcept nogil:
    cdef double fixed
    if lanes == 1:
        fixed = counts[0]
        for j in range(q_count):
            locate(method, snaps, fixed, qs[j], pairs, j)
        return
    for j in range(q_count):
        fixed = qs[j]
        for lane in range(lanes):
            locate(method, snaps, counts[lane], fixed, pairs, j * lanes + lane)


cdef void locate_all(
    const Method* method, const double* qs, intp q_count, const double* counts, intp lanes,
    const Pairs* pairs,
) noexcept nogil:
    """Fill the ranks and weights. Counts are at least 1."""
    if method.snaps:
        locate_grid(method[0], True, qs, q_count, counts, lanes, pairs[0])
    else:
        locate_grid(method[0], False, qs, q_count, counts, lanes, pairs[0])


cdef inline intp list_ranks(
    const Pairs* pairs, const intp* q_order, intp q_count, intp lane, intp lanes, intp* ranks
) noexcept nogil:
    """List the distinct ranks of one lane in ascending order, and count them."""
    cdef intp count = 0, index
    for j in range(q_count):
        index = q_order[j] * lanes + lane
        count = append_new(ranks, count, pairs.lower_rank[index])
        count = append_new(ranks, count, pairs.upper_rank[index])
    return count


cdef inline intp append_new(intp* ascending, intp count, intp rank) noexcept nogil:
    ascending[count] = rank
    return count + (count == 0 or rank > ascending[count - 1])


cdef inline void deal_keys(
    const Pairs* pairs, const intp* q_order, intp q_count, intp lane, intp lanes,
    const intp* ranks, const key_t* keys,
) noexcept nogil:
    """The way back from `list_ranks`: give each pair the keys of its ranks."""
    cdef intp slot = 0, index
    for j in range(q_count):
        index = q_order[j] * lanes + lane
        while ranks[slot] < pairs.lower_rank[index]:
            slot += 1
        pairs.lower[index] = keys[slot]
        pairs.upper[index] = keys[slot + pairs.upper_rank[index] - pairs.lower_rank[index]]
