# A batch of short lanes, sorted side by side by the network. They come as the columns of a panel.
#
# Needs memory, load/encode, select/passes, select/network, finish/ranks, finish/deviation.

cdef enum:
    BATCH_BUNDLE_KEYS = 12 * 1024 // KEY_BYTES  # sorted bundles stay in L1 until they are finished
    MAX_BUNDLE_BATCH = 256

ctypedef struct Bundles:
    vec* keys  # `height` rows for each WIDTH lanes
    intp length  # of a lane
    intp rows  # of the panel, in which those beyond the length hold KEY_MAX
    intp height
    intp batch  # the most lanes
    key_t* present  # the keys of each lane that are not absent
    int fewest  # of the counts in the batch
    int most
    intp first  # the rows that some lane's ranks may be in
    intp last
    Centres repeated  # a bundle's centres, once for each row


cdef Bundles take_bundles(Scratch owner, intp length, intp lanes, bint deviates) except *:
    cdef Bundles bundles
    memset(&bundles, 0, sizeof(Bundles))
    bundles.length, bundles.rows, bundles.height = length, round_up(length, 4), bundle_rows(length)
    bundles.batch = clamp(BATCH_BUNDLE_KEYS // bundles.height, WIDTH, MAX_BUNDLE_BATCH) & -WIDTH
    bundles.batch = min(bundles.batch, round_up(lanes, WIDTH))
    bundles.keys = <vec*>owner.take_keys(bundles.height * bundles.batch)
    bundles.present = owner.take_keys(bundles.batch)
    if deviates:
        bundles.repeated = take_centres(owner, length * WIDTH)
    for bundle in range(bundles.batch // WIDTH):
        fill_keys(
            <key_t*>(bundles.keys + bundle * bundles.height + bundles.rows),
            (bundles.height - bundles.rows) * WIDTH, KEY_MAX,
        )
    return bundles


cdef inline double lane_count(intp present, bint has_nan) noexcept nogil:
    """With a count of 1, every quantile is the smallest key: the marker of a lane's trouble."""
    return 1 if has_nan else max(present, 1)


cdef void count_columns(
    Bundles* bundles, Encoding code, const key_t* columns, intp pitch, intp lanes, double* counts
) noexcept nogil:
    """`lane_count` for each column."""
    cdef key_t counted[MAX_BUNDLE_BATCH]
    cdef intp rows = bundles.length
    cdef vec count, least, v
    for bundle in range(vectors(lanes)):
        lane = bundle * WIDTH
        count, least = splat(rows), splat(KEY_MAX)
        if code.may_miss or code.propagates_nan:
            for row in range(rows):
                v = load(columns + row * pitch + lane)
                if code.may_miss:
                    count = decrement_where(equal(v, splat(KEY_MAX)), count)
                if code.propagates_nan:
                    least = vmin(least, v)
        store(bundles.present + lane, count)
        store(counted + lane, where(equal(least, splat(KEY_MIN)), splat(1), vmax(count, splat(1))))
    cdef key_t fewest = rows, most = 1
    for lane in range(lanes):
        counts[lane] = <int32_t>counted[lane]
        fewest, most = min(fewest, counted[lane]), max(most, counted[lane])
    bundles.fewest, bundles.most = fewest, most


cdef inline void bound_ranks(
    Bundles* bundles, const Method* method, double least_q, double most_q
) noexcept nogil:
    bundles.first, bundles.last = 0, bundles.rows - 1
    if bundles.rows > BLOCK_ROWS:
        bundles.first = ranks_of(method, bundles.fewest, least_q).lower
        bundles.last = ranks_of(method, bundles.most, most_q).upper


cdef inline void sort_columns(
    const Bundles* bundles, const key_t* columns, intp pitch, intp bundle, bint fully
) noexcept nogil:
    sort_bundle(
        columns + bundle * WIDTH, pitch, bundles.rows, bundles.keys + bundle * bundles.height,
        0 if fully else bundles.first, bundles.rows - 1 if fully else bundles.last,
    )


cdef inline void read_rows(const vec* bundle, intp lanes, Pairs pairs, intp first) noexcept nogil:
    for lane in range(lanes):
        pairs.lower[first + lane] = (<key_t*>(bundle + pairs.lower_rank[first + lane]))[lane]
        pairs.upper[first + lane] = (<key_t*>(bundle + pairs.upper_rank[first + lane]))[lane]


cdef void read_bundles(const Bundles* bundles, Pairs pairs, intp first, intp lanes) noexcept nogil:
    """Fill the keys of pairs from `first` on. If all counts agree, it reads only their ranks."""
    cdef const vec* keys = bundles.keys
    cdef intp height = bundles.height, whole = lanes // WIDTH
    cdef intp lower = pairs.lower_rank[first], upper = pairs.upper_rank[first]
    if bundles.fewest == bundles.most:
        for bundle in range(vectors(lanes)):
            store(pairs.lower + first + bundle * WIDTH, keys[bundle * height + lower])
            store(pairs.upper + first + bundle * WIDTH, keys[bundle * height + upper])
        return
    for bundle in range(whole):
        read_rows(keys + bundle * height, WIDTH, pairs, first + bundle * WIDTH)
    read_rows(keys + whole * height, lanes % WIDTH, pairs, first + whole * WIDTH)


cdef void fold_bundles(
    const Bundles* bundles, const Encoding* code, const Centres* centres, intp lanes
) noexcept nogil:
    """The deviations of fully sorted keys fall and then rise, so a bitonic merge sorts them."""
    cdef Centres repeated = bundles.repeated
    cdef vec* keys
    for bundle in range(vectors(lanes)):
        lane, keys = bundle * WIDTH, bundles.keys + bundle * bundles.height
        for row in range(bundles.length):
            if code.kind == FLOAT:
                memcpy(repeated.value + row * WIDTH, centres.value + lane, WIDTH * sizeof(real_t))
            else:
                store(repeated.lower + row * WIDTH, load(centres.lower + lane))
                store(repeated.upper + row * WIDTH, load(centres.upper + lane))
        fold_across(code, <key_t*>keys, bundles.length * WIDTH, &repeated)
        sort_bitonic(keys, bundles.height, bundles.first, bundles.last)
        for row in range(bundles.rows, bundles.height):
            keys[row] = splat(KEY_MAX)
