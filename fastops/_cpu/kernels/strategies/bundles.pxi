# A batch of short lanes, sorted or counted side by side. Each position is a run of keys, with one
# for each lane.
#
# Needs memory, load/encode, select/passes, select/network, select/counting, finish/ranks,
# finish/deviation, strategies/selector.

cdef enum:
    BATCH_BUNDLE_KEYS = 20 * 1024 // KEY_BYTES  # sorted bundles stay in L1 until they are finished
    MAX_BUNDLE_BATCH = 2048 // KEY_BYTES

ctypedef struct Places:  # the two ranks of each slot, as keys
    key_t* lower
    key_t* upper

ctypedef struct Bundles:
    vec* keys  # `height` rows for each WIDTH lanes
    intp length  # of a lane
    intp height
    intp batch  # the most lanes
    intp* offsets  # of each position's run
    intp lanes
    key_t* present  # the keys of each lane that are not absent
    key_t* counts  # as `lane_count` gives them
    key_t fewest
    key_t most
    Places places
    Ranks range  # of all the places
    Centres repeated  # a bundle's centres, once for each row


cdef Bundles take_bundles(Scratch owner, intp length, intp lanes, bint deviates) except *:
    cdef Bundles bundles
    memset(&bundles, 0, sizeof(Bundles))
    bundles.length = length
    bundles.height = bundle_rows(length) if deviates or length > BLOCK_ROWS else length
    cdef intp batch = clamp(BATCH_BUNDLE_KEYS // bundles.height, WIDTH, MAX_BUNDLE_BATCH) & -WIDTH
    bundles.batch = batch = min(batch, round_up(lanes, WIDTH))
    bundles.keys = <vec*>owner.take_keys(bundles.height * batch + WIDTH * WIDTH)
    bundles.offsets = <intp*>owner.take(length, sizeof(intp))
    bundles.present = owner.take_keys(4 * batch)
    bundles.counts = bundles.present + batch
    bundles.places = Places(bundles.present + 2 * batch, bundles.present + 3 * batch)
    if deviates:
        bundles.repeated = take_centres(owner, length * WIDTH)
    for bundle in range(batch // WIDTH):
        fill_keys(
            <key_t*>(bundles.keys + bundle * bundles.height + length),
            (bundles.height - length) * WIDTH, KEY_MAX,
        )
    return bundles


cdef inline void tally_columns(
    const Bundles* bundles, const key_t* columns, bint may_miss, bint propagates_nan
) noexcept nogil:
    """The last two arguments are constants."""
    cdef const intp* offsets = bundles.offsets
    cdef key_t* present = bundles.present
    cdef key_t* counts = bundles.counts
    cdef intp rows = bundles.length
    cdef vec count, least, v
    for bundle in range(vectors(bundles.lanes)):
        lane = bundle * WIDTH
        count, least = splat(rows), splat(KEY_MAX)
        for row in range(rows):
            v = load(columns + offsets[row] + lane)
            if may_miss:
                count = decrement_where(equal(v, splat(KEY_MAX)), count)
            if propagates_nan:
                least = vmin(least, v)
        store(present + lane, count)
        store(counts + lane, where(equal(least, splat(KEY_MIN)), splat(1), vmax(count, splat(1))))


cdef void count_columns(
    Bundles* bundles, const key_t* columns, intp lanes, bint may_miss, bint propagates_nan
) noexcept nogil:
    cdef key_t fewest = bundles.length, most = 1
    bundles.lanes = lanes
    if not (may_miss or propagates_nan):
        bundles.fewest = bundles.most = fewest
        return
    if propagates_nan:
        tally_columns(bundles, columns, may_miss, True)
    else:
        tally_columns(bundles, columns, True, False)
    for count in bundles.counts[:lanes]:
        fewest, most = min(fewest, count), max(most, count)
    bundles.fewest, bundles.most = fewest, most


cdef inline Ranks rows_to_sort(const Bundles* bundles, const Job* job) noexcept nogil:
    if bundles.length <= BLOCK_ROWS or job.formula.deviates or job.formula.clips:
        return Ranks(0, bundles.length - 1)
    return Ranks(
        ranks_of(&job.formula.method, bundles.fewest, job.least_q).lower,
        ranks_of(&job.formula.method, bundles.most, job.most_q).upper,
    )


cdef inline void sort_columns(
    const Bundles* bundles, const key_t* columns, intp first, intp count, Ranks rows
) noexcept nogil:
    """`count` bundles, from the one numbered `first`."""
    cdef intp length = bundles.length, height = bundles.height
    cdef vec* keys = bundles.keys + first * height
    columns += first * WIDTH
    if length <= BLOCK_ROWS:
        sort_few(columns, bundles.offsets, length, keys, count, height)
        return
    for i in range(count):
        sort_bundle(
            columns + i * WIDTH, bundles.offsets, length, keys + i * height, rows.lower, rows.upper
        )


cdef inline Blend locate_slots(
    const Formula* formula, double q, const key_t* counts, intp lanes, double* room, Pairs pairs,
    Places places,
) noexcept nogil:
    """`locate_all`, for counts and ranks as narrow as keys."""
    if is_median(&formula.method, q) and formula.part == VALUE:
        for i in range(lanes):
            places.lower[i] = (counts[i] - 1) >> 1
        for i in range(lanes):
            places.upper[i] = counts[i] >> 1
        return HALFWAY
    for i in range(lanes):
        room[i] = <int32_t>counts[i]
    locate_all(&formula.method, &q, 1, room, lanes, &pairs)
    for i in range(lanes):
        places.lower[i] = pairs.lower_rank[i]
    for i in range(lanes):
        places.upper[i] = pairs.upper_rank[i]
    return WEIGHTED


cdef Blend locate_in_bundles(
    Bundles* bundles, const Formula* formula, double q, double* room, Pairs pairs
) noexcept nogil:
    cdef Ranks* ranks = &bundles.range
    cdef double weight = 0
    locate(
        formula.method, formula.method.snaps, bundles.fewest, q,
        Pairs(&ranks.lower, &ranks.upper, &weight, NULL, NULL), 0,
    )
    if bundles.fewest < bundles.most:
        ranks.upper = ranks_of(&formula.method, bundles.most, q).upper
        return locate_slots(formula, q, bundles.counts, bundles.lanes, room, pairs, bundles.places)
    if formula.part == VALUE and (weight == 0.5 or ranks.lower == ranks.upper):
        return HALFWAY if ranks.lower < ranks.upper else PICKED
    fill_weights(pairs, bundles.lanes, weight)
    return WEIGHTED


cdef void read_bundles(const Bundles* bundles, Pairs pairs) noexcept nogil:
    """Fill the keys of the pairs that were located last."""
    cdef const vec* rows = bundles.keys
    cdef Places places = bundles.places
    cdef intp first = bundles.range.lower, last = bundles.range.upper, height = bundles.height
    cdef intp lanes = bundles.lanes
    cdef bint is_even = bundles.fewest == bundles.most
    for bundle in range(vectors(lanes)):
        lane = bundle * WIDTH
        if is_even:
            store(pairs.lower + lane, rows[first])
            store(pairs.upper + lane, rows[last])
        elif last - first <= WIDTH:
            store(pairs.lower + lane, key_among(rows, first, last, load(places.lower + lane)))
            store(pairs.upper + lane, key_among(rows, first, last, load(places.upper + lane)))
        else:
            for slot in range(min(<intp>WIDTH, lanes - lane)):
                pairs.lower[lane + slot] = (<key_t*>(rows + places.lower[lane + slot]))[slot]
                pairs.upper[lane + slot] = (<key_t*>(rows + places.upper[lane + slot]))[slot]
        rows += height


cdef bint count_in_bundles(const Bundles* bundles, Columns columns, Pairs pairs) noexcept nogil:
    """`read_bundles`, from columns that are not sorted. False if it gives up."""
    cdef KeyPair ranks, keys
    cdef Probe probe
    cdef vec present
    cdef flags is_lane
    for bundle in range(vectors(bundles.lanes)):
        lane = bundle * WIDTH
        if bundles.fewest == bundles.most:
            ranks = key_pair(splat(bundles.range.lower), splat(bundles.range.upper))
            present = splat(bundles.most)
        else:
            ranks = key_pair(load(bundles.places.lower + lane), load(bundles.places.upper + lane))
            present = load(bundles.counts + lane)
        is_lane = less(load(SLOT_NUMBERS), splat(bundles.lanes - lane))
        ranks.lower = where(is_lane, ranks.lower, splat(0))  # junk may have no key of its rank
        ranks.upper = where(is_lane, ranks.upper, splat(0))
        if not probe_near(&columns, &ranks, &present, &probe):
            return False
        read_near(&columns, &ranks, &probe, &keys)
        store(pairs.lower + lane, keys.lower)
        store(pairs.upper + lane, keys.upper)
        columns.keys += WIDTH
    return True


cdef void fold_bundles(
    const Bundles* bundles, const Encoding* code, const Centres* centres
) noexcept nogil:
    """The deviations of sorted keys fall and then rise, so a bitonic merge sorts them."""
    cdef Centres repeated = bundles.repeated
    cdef intp length = bundles.length
    cdef bint are_moderate = code.kind == FLOAT and KEY_BYTES > 2
    for i in range(bundles.lanes if are_moderate else 0):
        are_moderate &= is_moderate(centres.value[i])
    for bundle in range(vectors(bundles.lanes)):
        lane, keys = bundle * WIDTH, bundles.keys + bundle * bundles.height
        if code.kind == FLOAT:
            repeat_vectors(repeated.value, centres.value + lane, 1 + (KEY_BYTES == 2), length)
        else:
            repeat_vectors(repeated.lower, centres.lower + lane, 1, length)
            repeat_vectors(repeated.upper, centres.upper + lane, 1, length)
        if are_moderate:
            fold_moderate(code.infinity, <key_t*>keys, length * WIDTH, repeated.value)
        else:
            fold_across(code, <key_t*>keys, length * WIDTH, &repeated)
        sort_bitonic(keys, bundles.height, bundles.range.lower, bundles.range.upper)


cdef inline void repeat_vectors(
    void* target, const void* source, int count, intp times
) noexcept nogil:
    for part in range(count):
        v = load(<const char*>source + part * VECTOR_BYTES)
        for time in range(times):
            (<vec*>target)[time * count + part] = v
