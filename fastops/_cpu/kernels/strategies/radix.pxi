# The steps of a radix selection whose lanes come in pieces: count each piece's keys by their next
# digit, and finish from the keys that the sums lead to. fastops/_cpu/radix.py drives them.
#
# Needs memory, load/walk, load/source, load/blocks, select/passes, finish/ranks, finish/deviation,
# strategies/selector, strategies/long_lanes, selection.

cdef enum:
    FILTERS = 8  # vector passes over a block; with more regions, each serves several
    DIGITS_AHEAD = 8  # see passes.pxi on loading ahead

ctypedef struct Regions:  # of one lane
    const int64_t* lows  # ascending; of equal ones, the first is counted
    intp count
    ukey_t span  # high - low
    int shift
    intp digits
    int64_t* tallies  # regions x digits


cdef inline void tally_one_region(
    const key_t* keys, intp count, ukey_t low, int shift, int64_t* tallies
) noexcept nogil:
    cdef ukey_t digits[DIGITS_AHEAD]
    cdef intp whole = count // DIGITS_AHEAD
    for group in range(whole):
        for i in range(DIGITS_AHEAD):
            digits[i] = <ukey_t>(<ukey_t>keys[group * DIGITS_AHEAD + i] - low) >> shift
        for i in range(DIGITS_AHEAD):
            tallies[digits[i]] += 1
    for rest in range(whole * DIGITS_AHEAD, count):
        tallies[<ukey_t>(<ukey_t>keys[rest] - low) >> shift] += 1


cdef inline uint64_t add_keys(uint64_t total, const key_t* keys, intp count) noexcept nogil:
    for i in range(count):
        total += <ukey_t>keys[i]
    return total


cdef inline intp first_reaching(const Regions* regions, key_t key) noexcept nogil:
    cdef intp low = 0, high = regions.count - 1, middle
    while low < high:
        middle = (low + high) // 2
        if <key_t>(<ukey_t>regions.lows[middle] + regions.span) < key:
            low = middle + 1
        else:
            high = middle
    return low


cdef void tally_digits(
    const key_t* keys, intp count, const Regions* regions, key_t* kept
) noexcept nogil:
    cdef intp first = 0, last, region, inside, size = divide_up(regions.count, FILTERS)
    cdef key_t low, high
    cdef ukey_t offset
    while first < regions.count:
        last = min(first + size, regions.count) - 1
        while last + 1 < regions.count and regions.lows[last + 1] == regions.lows[last]:
            last += 1
        low, high = regions.lows[first], <ukey_t>regions.lows[last] + regions.span
        inside = keep_range(keys, count, low, high, kept).inside
        if regions.lows[last] == low:
            tally_one_region(
                kept, inside, low, regions.shift, regions.tallies + first * regions.digits
            )
        else:
            for i in range(inside):
                region = first_reaching(regions, kept[i])
                offset = <ukey_t>kept[i] - <ukey_t>regions.lows[region]
                if offset <= regions.span:
                    regions.tallies[region * regions.digits + (offset >> regions.shift)] += 1
        first = last + 1


@cython.final
cdef class RadixCounter(Scratch):
    """The lanes of one piece, or of the whole. Keys come and go as int64 arrays."""

    cdef Selection selection
    cdef intp lanes
    cdef Centres centres
    cdef bint folded

    def __init__(self, Selection selection not None, intp lanes, cnp.ndarray middle_keys):
        """`middle_keys`, 2 x lanes, makes the keys those of deviations from the median."""
        cdef Pairs middles
        self.selection, self.lanes, self.folded = selection, lanes, middle_keys is not None
        if self.folded:
            middles = self.pairs_of(middle_keys, 1)
            for lane in range(lanes):
                middles.weight[lane] = 0.5
            self.centres = take_centres(self, lanes)
            set_centres(&selection.formula.code, &middles, lanes, &self.centres)

    cdef Pairs pairs_of(self, cnp.ndarray keys, intp q_count) except *:
        cdef intp count = q_count * self.lanes
        cdef Pairs pairs = take_pairs(self, count)
        cdef int64_t* given = <int64_t*>output_data(keys, 2 * count, 8)
        for i in range(count if given != NULL else 0):
            pairs.lower[i], pairs.upper[i] = given[i], given[count + i]
        return pairs

    cdef Pairs located(self, cnp.ndarray counts, cnp.ndarray qs, cnp.ndarray keys) except *:
        cdef Job job
        qs = describe_quantiles(&job, qs)
        cdef Pairs pairs = self.pairs_of(keys, job.q_count)
        locate_all(
            &self.selection.formula.method, job.qs, job.q_count,
            <double*>output_data(counts, self.lanes, 8), self.lanes, &pairs,
        )
        return pairs

    def locate(self, cnp.ndarray counts not None, cnp.ndarray qs not None, ranks not None):
        """Fill `ranks`, 2 x quantiles x lanes, from float64 counts of at least 1."""
        cdef Pairs pairs = self.located(counts, qs, None)
        cdef intp count = cnp.PyArray_SIZE(qs) * self.lanes
        cdef int64_t* out = <int64_t*>output_data(ranks, 2 * count, 8)
        for i in range(count):
            out[i], out[count + i] = pairs.lower_rank[i], pairs.upper_rank[i]

    def finish(
        self, cnp.ndarray counts not None, cnp.ndarray qs not None, keys not None, results not None
    ):
        """Fill `results` from the keys of the ranks that `locate` gave."""
        cdef const Formula* formula = &self.selection.formula
        cdef Pairs pairs = self.located(counts, qs, keys)
        cdef intp count = cnp.PyArray_SIZE(qs) * self.lanes
        cdef char* out = output_data(results, count, formula.result_size)
        if not self.folded:
            write_part(formula, WEIGHTED, pairs, count, out)
        elif not finish_deviations(
            formula.code, self.centres, pairs, self.lanes, formula.scale, out
        ):
            raise_for(TIME_OVERFLOW, formula)

    def count(
        self, cnp.ndarray x not None, cnp.ndarray mask, tuple kept_axes not None,
        cnp.ndarray lows not None, int span_bits, int shift, tallies not None, missing not None,
    ):
        """Add to `tallies`, lanes x regions x digits, and to `missing`: absent, has_nan, key sum.

        False if the guessed hole was in use.
        """
        cdef Source source
        describe_strided(&source, &self.selection.formula.code, x, mask, kept_axes, False)
        if source.lanes.size != self.lanes or not 0 <= shift < span_bits <= 8 * KEY_BYTES:
            raise ValueError("the kernel got the wrong number of lanes or bits")
        cdef Regions regions = Regions(
            NULL, cnp.PyArray_SIZE(lows) // self.lanes, <ukey_t>(~0ULL >> (64 - span_bits)), shift,
            <intp>1 << (span_bits - shift), NULL,
        )
        regions.lows = <int64_t*>output_data(lows, self.lanes * regions.count, 8)
        regions.tallies = <int64_t*>output_data(
            tallies, self.lanes * regions.count * regions.digits, 8
        )
        cdef int64_t* found = <int64_t*>output_data(missing, 3 * self.lanes, 8)
        cdef intp group = group_size(&source), first = 0
        cdef intp length = scan_length(group, source.positions.size)
        cdef key_t* block = self.take_keys(group * spread_pitch(length + STRIDE) + OVERREAD)
        cdef key_t* kept = self.take_keys(length + STRIDE)
        cdef key_t* stage = self.take_keys(stage_keys(group))
        with nogil:
            while first < self.lanes:
                self.count_group(
                    &source, Span(&source.lanes, first, min(group, self.lanes - first)), length,
                    regions, found, block, kept, stage,
                )
                first += group
        return not source.collided

    cdef void count_group(
        self, Source* source, Span lanes, intp length, Regions first_lane, int64_t* found,
        key_t* block, key_t* kept, key_t* stage,
    ) noexcept nogil:
        cdef Span part = Span(&source.positions, 0, 0)
        cdef intp pitch = spread_pitch(length + STRIDE), lane
        cdef Regions regions = first_lane
        cdef key_t* keys
        while part.start < source.positions.size:
            part.count = min(length, source.positions.size - part.start)
            load_block(source, lanes, part, block, pitch, stage)
            for row in range(lanes.count):
                lane, keys = lanes.start + row, block + row * pitch
                missing = count_missing(&source.code, keys, part.count)
                found[3 * lane] += missing.absent
                found[3 * lane + 1] |= missing.has_nan
                found[3 * lane + 2] = add_keys(found[3 * lane + 2], keys, part.count)
                if self.folded:
                    fold_along(&source.code, keys, part.count, &self.centres, lane)
                regions.lows = first_lane.lows + lane * regions.count
                regions.tallies = first_lane.tallies + lane * regions.count * regions.digits
                tally_digits(keys, part.count, &regions, kept)
            part.start += length
