# Clips lanes that fit in the cache. Survivors are always a part of the sorted lane, so it is sorted
# once, and a round only moves the two ends of that part.
#
# Needs load/encode, finish/decode, finish/interpolate, strategies/selector, clipping/moments,
# clipping/rounds.

cdef inline double mad_of_sorted(
    Encoding code, const key_t* keys, intp count, double median, bint is_float
) noexcept nogil:
    """The k + 1 values nearest the median are neighbours, so bisect for the first of them."""
    cdef intp k = (count - 1) // 2, first = 0, left = count - 1 - k, half
    cdef double below, above, lower, upper = INFINITY
    while left:
        half = left // 2
        below = median - number_of(keys[first + half], code, is_float)
        above = number_of(keys[first + half + k + 1], code, is_float) - median
        first, left = (first + half + 1, left - half - 1) if above < below else (first, half)
    lower = max(
        median - number_of(keys[first], code, is_float),
        number_of(keys[first + k], code, is_float) - median,
    )
    if count % 2:
        return lower
    if first:
        upper = median - number_of(keys[first - 1], code, is_float)
    if first + k + 1 < count:
        upper = min(upper, number_of(keys[first + k + 1], code, is_float) - median)
    return midpoint(lower, upper)


cdef inline void clip_sorted(
    const Formula* formula, SortedRun run, ClippedLane* lane, bint is_float
) noexcept nogil:
    """`is_float` is a constant."""
    cdef Encoding code = formula.code
    cdef const Clipping* rule = &formula.clipping
    cdef const key_t* keys = run.keys
    cdef intp start = 0, stop = run.count, count
    start_rounds(lane)
    while not lane.is_done:
        if lane.is_last:
            start, stop = 0, run.count
        while start < stop and number_of(keys[start], code, is_float) < lane.kept.low:
            start += 1
        while start < stop and number_of(keys[stop - 1], code, is_float) > lane.kept.high:
            stop -= 1
        lane.count = count = stop - start
        if count:
            note_keys(
                lane, &code, keys[start], keys[start + (count - 1) // 2], keys[start + count // 2],
                keys[stop - 1],
            )
        if needs_sums(rule, lane):
            add_terms(&code, keys + start, count, lane.terms, &lane.sums)
        if needs_mad(rule, lane):
            lane.mad = mad_of_sorted(code, keys + start, count, lane.terms.centre, is_float)
        end_round(rule, lane)


@cython.final
cdef class ClippedSortedLanes(Selector):
    cdef Selector sorter

    cdef int allocate(self, Selector sorter) except -1:
        self.sorter, self.job, self.length = sorter, sorter.job, sorter.length
        self.size, self.granule = sorter.size, sorter.granule
        return 0

    cdef void reduce(self, intp start, intp stop) noexcept nogil:
        cdef const Formula* formula = self.job.formula
        cdef ClippedLane lane
        cdef SortedRun run
        while start < stop:
            self.sorter.first, self.sorter.lanes = start, min(self.sorter.batch, stop - start)
            self.sorter.open(stop)
            for number in range(self.sorter.lanes):
                run = self.sorter.sorted_run(number)
                run.count = 0 if run.keys[0] == KEY_MAX else run.count
                store(run.keys + run.count, splat(KEY_MAX))
                if formula.code.kind == FLOAT:
                    clip_sorted(formula, run, &lane, True)
                else:
                    clip_sorted(formula, run, &lane, False)
                write_clipped(self.job, start + number, &lane)
            start += self.sorter.lanes
