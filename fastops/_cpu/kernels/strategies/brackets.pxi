# Plans the passes over a lane that is too long to copy.
#
# A pass counts the keys below and inside a few disjoint ranges, the brackets, and keeps those
# inside if there is room. The first brackets come from a sample and nearly always hold every wanted
# rank. Otherwise the counts pin each rank to a region, which the next pass keeps whole or cuts into
# SPLIT parts. So any input ends after a bounded number of passes, in bounded memory.
#
# Needs limits, select/passes, select/sample, select/quickselect, finish/ranks, strategies/selector.

cdef enum:
    MAX_BRACKETS = 3 * FEW_QUANTILES + 2  # a window of the sample may have a tie at each end
    SPLIT = 16
    WIDE_BRACKETS = 8  # with many quantiles, the lane is kept in about so many parts
    MIN_ROOM = 2 * STRIDE  # a chunk with less is given up

ctypedef struct Bracket:
    key_t low
    key_t high
    Tally tally
    key_t* kept  # NULL if only counted, or if the keys did not fit
    intp capacity  # whole chunks
    intp chunk  # threads reserve so many keys at a time
    intp reserved

ctypedef struct Region:  # where a rank is known to be; it is found when low == high
    key_t low
    key_t high
    intp below
    intp through  # keys up to and including `high`

ctypedef struct SearchSizes:  # the same for every lane
    intp length
    intp sample_size
    intp widest  # places of the sample in one bracket
    intp largest  # the capacity of one bracket
    intp store_size  # the capacity of all
    int threads

ctypedef struct Search:  # in one lane
    Bracket brackets[MAX_BRACKETS]
    int bracket_count
    key_t* store
    intp store_used
    Missing missing
    intp* ranks
    key_t* keys
    Region* regions
    intp rank_count


cdef inline intp chunk_size(intp keys, int threads) noexcept nogil:
    if threads == 1:
        return round_up(keys, STRIDE) + MIN_ROOM
    # Each new chunk costs misses in other cores' caches, and each last one is left part empty.
    return round_up(max(8 * MIN_ROOM, keys // (4 * threads)), STRIDE)


cdef inline intp capacity_for(intp keys, int threads) noexcept nogil:
    """Enough for so many keys, however the threads leave their chunks part full."""
    cdef intp chunk = chunk_size(keys, threads)
    return chunk if threads == 1 else (keys // (chunk - MIN_ROOM) + threads) * chunk


cdef inline intp most_keys(const SearchSizes* sizes, double sampled) noexcept nogil:
    """A safe bound on the keys of a range that holds so many of the sample."""
    cdef double bound = (sampled + 4 * sqrt(sampled) + 12) * sizes.length / sizes.sample_size
    return min(<intp>bound, sizes.length)


cdef inline intp window_width(intp sample_size, double q) noexcept nogil:
    return <intp>(2 * sample_margin(sample_size, q, LIMITS.margin)) + 3


cdef inline intp tie_limit(intp width) noexcept nogil:
    """More copies than this of a bracket's end are counted and not kept."""
    return width // 16 + 2


cdef inline intp window_capacity(const SearchSizes* sizes, intp width) noexcept nogil:
    # The extra chunk covers the rounding by which fewer keys can need more room.
    cdef intp keys = most_keys(sizes, width + 2 * tie_limit(sizes.widest))
    return capacity_for(keys, sizes.threads) + (sizes.threads > 1) * chunk_size(
        keys, sizes.threads
    )


cdef SearchSizes size_search(const Job* job, intp sample_size, int threads) noexcept nogil:
    cdef SearchSizes sizes = SearchSizes(job.source.positions.size, sample_size, 0, 0, 0, threads)
    sizes.widest = window_width(sample_size, 0.5)
    if job.q_count > FEW_QUANTILES:
        sizes.widest += sample_size // WIDE_BRACKETS
    sizes.largest = window_capacity(&sizes, sizes.widest)
    if job.q_count > FEW_QUANTILES:
        sizes.store_size = (WIDE_BRACKETS + 1) * (sizes.largest + STRIDE)
    else:
        for j in range(job.q_count):
            sizes.store_size += STRIDE + window_capacity(
                &sizes, window_width(sample_size, job.qs[j])
            )
    sizes.store_size = max(sizes.store_size, least_store(&sizes))
    return sizes


cdef inline intp least_store(const SearchSizes* sizes) noexcept nogil:
    """The store holds the sample first, and then at least one bracket."""
    return max(sizes.largest, sizes.sample_size) + STRIDE


cdef inline intp spare_size(const SearchSizes* sizes) noexcept nogil:
    """To select among the keys of a bracket, or from a copy of the sample."""
    return max(sizes.largest, 2 * (sizes.sample_size + STRIDE)) + OVERREAD


cdef void squeeze(SearchSizes* sizes, intp budget, int spares) noexcept nogil:
    """Trade memory for passes: brackets take turns, and those that are too large are split."""
    cdef intp fair = max(budget // (spares + 2), capacity_for(MIN_ROOM, sizes.threads))
    sizes.largest = min(sizes.largest, fair)
    sizes.store_size = max(budget - spares * spare_size(sizes), least_store(sizes))


cdef bint add_bracket(
    const SearchSizes* sizes, Search* search, key_t low, key_t high, intp keys
) noexcept nogil:
    """Add a bracket with room for so many keys. False if it can only be counted."""
    cdef Bracket* bracket = &search.brackets[search.bracket_count]
    cdef intp capacity = capacity_for(keys, sizes.threads)
    search.bracket_count += 1
    bracket[0] = Bracket(low, high, Tally(0, 0), NULL, 0, chunk_size(keys, sizes.threads), 0)
    if keys == 0 or capacity > min(sizes.largest, sizes.store_size - search.store_used - STRIDE):
        return False
    bracket.kept, bracket.capacity = search.store + search.store_used, capacity
    search.store_used += capacity + STRIDE
    return True


cdef intp list_windows(
    const Job* job, const SearchSizes* sizes, intp present, intp* starts, intp* stops
) noexcept nogil:
    """The places of the sorted sample that enclose the quantiles, merged where they can be."""
    cdef intp count = 0, start, stop
    cdef double q, margin
    for j in range(job.q_count):
        q = job.qs[job.q_order[j]]
        margin = sample_margin(present, q, LIMITS.margin)
        start, stop = <intp>(q * present - margin) - 1, <intp>(q * present + margin) + 1
        if count:
            if stop <= stops[count - 1]:
                continue
            start = max(start, stops[count - 1])
            if stop - starts[count - 1] <= sizes.widest:
                stops[count - 1] = stop
                continue
        if count == FEW_QUANTILES:
            break
        starts[count], stops[count] = start, stop
        count += 1
    return count


cdef void plan_from_sample(
    const Job* job, const SearchSizes* sizes, Search* search, intp present, key_t* spare
) noexcept nogil:
    """Choose the first brackets from the sample in `search.store`, of which so many are present."""
    cdef intp starts[FEW_QUANTILES]
    cdef intp stops[FEW_QUANTILES]
    cdef intp places[2 * FEW_QUANTILES + 1]
    cdef key_t ends[2 * FEW_QUANTILES + 1]
    cdef intp size = sizes.sample_size, ties = tie_limit(sizes.widest), count = 0, slot = 0
    cdef intp windows = list_windows(job, sizes, present, starts, stops)
    cdef key_t* sample = search.store
    cdef key_t low, high, last_high
    cdef bint tied_high
    for w in range(windows):
        count = append_new(places, count, clamp(starts[w], 0, size - 1))
        count = append_new(places, count, clamp(stops[w], 0, size - 1))
    memcpy(spare, sample, size * KEY_BYTES)
    cdef Wanted wanted = Wanted(&places[0], &ends[0], count, 0)
    quickselect(spare, spare + size + STRIDE, size, wanted, False, LIMITS.depth)

    pad_run(sample, size)
    search.bracket_count = search.store_used = 0
    for w in range(windows):
        while places[slot] < clamp(starts[w], 0, size - 1):
            slot += 1
        low = KEY_MIN if starts[w] < 0 else ends[slot]
        while places[slot] < clamp(stops[w], 0, size - 1):
            slot += 1
        high = KEY_MAX if stops[w] >= size else ends[slot]
        if search.bracket_count:
            last_high = search.brackets[search.bracket_count - 1].high
            if high <= last_high:
                continue
            low = max(low, <key_t>(last_high + 1))
        if low == high or count_equal(sample, size, low) > ties:
            add_bracket(sizes, search, low, low, 0)
            if low == high:
                continue
            low += 1
        tied_high = count_equal(sample, size, high) > ties
        if low <= high - tied_high:
            add_bracket(
                sizes, search, low, high - tied_high,
                most_keys(sizes, count_range(sample, size, low, high - tied_high).inside),
            )
        if tied_high:
            add_bracket(sizes, search, high, high, 0)


cdef inline bint learn(Region* region, intp rank, key_t cut, intp below) noexcept nogil:
    """Use the count of keys below `cut`. False if it contradicts an earlier pass."""
    if below <= rank:
        if cut >= region.low:
            if cut > region.high or (cut == region.low and below != region.below):
                return False
            region.low, region.below = cut, below
    elif cut <= region.low:
        return False
    elif cut - 1 <= region.high:
        if cut - 1 == region.high and below != region.through:
            return False
        region.high, region.through = cut - 1, below
    return True


cdef bint narrow_regions(Search* search) noexcept nogil:
    """False if the counts of two passes contradict each other."""
    cdef Bracket* bracket
    cdef Region* region
    cdef intp through
    cdef bint consistent = True
    for i in range(search.rank_count):
        region = &search.regions[i]
        for b in range(search.bracket_count):
            if region.low == region.high:
                break
            bracket = &search.brackets[b]
            through = bracket.tally.below + bracket.tally.inside
            consistent &= learn(region, search.ranks[i], bracket.low, bracket.tally.below)
            if bracket.high < KEY_MAX:
                consistent &= learn(region, search.ranks[i], bracket.high + 1, through)
    return consistent


cdef void select_kept(Search* search, Bracket* bracket, key_t* spare) noexcept nogil:
    """Find the ranks that lie in a kept bracket."""
    cdef Wanted rest = Wanted(search.ranks, search.keys, search.rank_count, 0)
    if bracket.kept == NULL:
        return
    take_below(&rest, bracket.tally.below)
    cdef Wanted wanted = take_below(&rest, bracket.tally.inside)
    quickselect(bracket.kept, spare, bracket.reserved, wanted, False, LIMITS.depth)
    for i in range(wanted.keys - search.keys, rest.keys - search.keys):
        search.regions[i].low = search.regions[i].high = search.keys[i]


cdef bint plan_from_regions(const SearchSizes* sizes, Search* search) noexcept nogil:
    """Choose the next brackets. False if every rank is found."""
    cdef Region region
    cdef ukey_t span, step, offset
    cdef intp keys
    search.bracket_count = search.store_used = 0
    for i in range(search.rank_count):
        region = search.regions[i]
        if region.low == region.high:
            search.keys[i] = region.low
            continue
        if search.bracket_count and region.low <= search.brackets[search.bracket_count - 1].high:
            continue
        keys = region.through - region.below
        if capacity_for(keys, sizes.threads) <= sizes.largest:
            if search.bracket_count < MAX_BRACKETS:
                if not add_bracket(sizes, search, region.low, region.high, keys):
                    search.bracket_count -= 1  # it waits for a later pass
        elif search.bracket_count + SPLIT <= MAX_BRACKETS:
            span = <ukey_t>region.high - <ukey_t>region.low
            step = span // SPLIT + 1
            for part in range(span // step + 1):
                offset = part * step
                add_bracket(
                    sizes, search, <ukey_t>region.low + offset,
                    <ukey_t>region.low + offset + min(<ukey_t>(step - 1), <ukey_t>(span - offset)),
                    0,
                )
    return search.bracket_count > 0
