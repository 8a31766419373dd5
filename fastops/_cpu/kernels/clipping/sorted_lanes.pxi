# Clips lanes that fit in the cache. Survivors are always a part of the sorted lane, so it is sorted
# once, and a round only moves the two ends of that part.
#
# Needs load/encode, finish/decode, finish/interpolate, strategies/selector, clipping/moments,
# clipping/rounds.

cdef inline double mad_of_sorted(
    Encoding code, const key_t* keys, intp count, double median, bint is_float
) noexcept nogil:
    """The k + 1 values nearest the median are neighbours, so bisect for the first of them."""
    cdef intp k = (count - 1) // 2, first = 0, left = count - k, half
    cdef double below, above, lower, upper = INFINITY
    while left > 1:
        half = left // 2
        below = median - number_of(keys[first + half - 1], code, is_float)
        above = number_of(keys[first + half + k], code, is_float) - median
        first, left = first + (half & -<intp>(above < below)), left - half
    lower = max(
        median - number_of(keys[first], code, is_float),
        number_of(keys[first + k], code, is_float) - median,
    )
    below = median - number_of(keys[max(first - 1, 0)], code, is_float)
    above = number_of(keys[min(first + k + 1, count - 1)], code, is_float) - median
    upper = min(below if first else upper, above if first + k + 1 < count else upper)
    return midpoint(lower, lower if count % 2 else upper)


ctypedef struct SortedLane:
    SortedRun run
    intp number  # in `Rounds`
    intp start  # of the survivors
    intp stop


cdef inline void find_survivors(
    Encoding code, SortedLane* lane, Rounds* rounds, bint is_float
) noexcept nogil:
    """Whether a first one goes is hard to predict, so that takes no branch."""
    cdef const key_t* keys = lane.run.keys
    cdef intp i = lane.number, is_last = rounds.is_last[i]
    cdef intp start = 0 if is_last else lane.start, stop = lane.run.count if is_last else lane.stop
    cdef double low = rounds.kept_low[i], high = rounds.kept_high[i]
    start += (start < stop) & (number_of(keys[start], code, is_float) < low)
    stop -= (start < stop) & (number_of(keys[max(stop - 1, 0)], code, is_float) > high)
    while start < stop and number_of(keys[start], code, is_float) < low:
        start += 1
    while start < stop and number_of(keys[stop - 1], code, is_float) > high:
        stop -= 1
    lane.start, lane.stop = start, stop
    cdef intp last = max(stop - 1, start)
    note_keys(
        rounds, i, stop - start, Extremes(keys[start], keys[last]), keys[(start + last) >> 1],
        keys[(start + stop) >> 1],
    )


cdef inline void clip_sorted(
    const Formula* formula, SortedLane* active, Rounds* rounds, intp lanes, bint is_float
) noexcept nogil:
    """`is_float` is a constant. Each step goes through all lanes, so that their waits overlap."""
    cdef Encoding code = formula.code
    cdef Clipping rule = formula.clipping
    cdef intp left = lanes, kept
    cdef Sums sums
    code.kind = FLOAT if is_float else INTEGER
    start_rounds(rounds, lanes)
    while left:
        for at in range(left):
            find_survivors(code, active + at, rounds, is_float)
        decode_keys(&formula.code, rounds, lanes)
        for lane in active[:left]:
            keys, count, i = lane.run.keys + lane.start, lane.stop - lane.start, lane.number
            if needs_sums(rule, rounds, i):
                sums = Sums(0, 0)
                add_terms(&code, keys, count, terms_of(rounds, i), &sums)
                note_sums(rounds, i, sums)
            if needs_mad(rule, rounds, i):
                rounds.mad[i] = mad_of_sorted(code, keys, count, rounds.median[i], is_float)
        end_round(rule, rounds, lanes)
        kept = 0
        for lane in active[:left]:
            active[kept] = lane
            kept += 1 - rounds.is_done[lane.number]
        left = kept


@cython.final
cdef class ClippedSortedLanes(Selector):
    cdef Selector sorter
    cdef Rounds* rounds

    cdef int allocate(self, Selector sorter) except -1:
        self.sorter, self.job, self.length = sorter, sorter.job, sorter.length
        self.size, self.granule = sorter.size, sorter.granule
        self.rounds = <Rounds*>self.take(1, sizeof(Rounds))
        return 0

    cdef void reduce(self, intp start, intp stop) noexcept nogil:
        while start < stop:
            self.sorter.first, self.sorter.lanes = start, min(self.sorter.batch, stop - start)
            self.sorter.open(stop)
            for group in range(divide_up(self.sorter.lanes, RUNS_TOGETHER)):
                first = group * RUNS_TOGETHER
                self.clip(first, min(self.sorter.lanes - first, <intp>RUNS_TOGETHER))
            start += self.sorter.lanes

    cdef void clip(self, intp first, intp lanes) noexcept nogil:
        cdef const Formula* formula = self.job.formula
        cdef SortedLane active[RUNS_TOGETHER]
        cdef SortedRun run
        for i in range(lanes):
            run = self.sorter.sorted_run(first + i)
            run.count *= run.keys[0] != KEY_MAX
            store(run.keys + run.count, splat(KEY_MAX))
            active[i] = SortedLane(run, i, 0, run.count)
        if formula.code.kind == FLOAT:
            clip_sorted(formula, active, self.rounds, lanes, True)
        else:
            clip_sorted(formula, active, self.rounds, lanes, False)
        write_clipped(self.job, self.sorter.first + first, self.rounds, lanes)
