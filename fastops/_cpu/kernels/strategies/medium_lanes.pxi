# Lanes that fit in the cache: copy each whole, then quickselect, or sort if most ranks are wanted.
#
# Needs memory, limits, load/walk, load/source, load/blocks, select/passes, select/network,
# select/sort, select/quickselect, finish/ranks, finish/deviation, strategies/selector.

cdef enum:
    ALONG_BATCH_KEYS = 8 * 1024 // KEY_BYTES  # enough lanes to spread the cost of finishing
    ACROSS_BATCH_KEYS = 512 * 1024 // KEY_BYTES  # rows long enough to stream, within L2
    MAX_ACROSS_ROW = 512 // KEY_BYTES


@cython.final
cdef class MediumLanes(Selector):
    cdef key_t* panel  # lanes x positions
    cdef key_t* stage
    cdef key_t* spare
    cdef key_t* copy  # to select from, if the panel is needed afterwards
    cdef intp* ranks
    cdef key_t* keys
    cdef intp pitch
    cdef bint sorts

    cdef int allocate(self, Job* job) except -1:
        cdef intp length = job.source.positions.size, batch
        self.sorts = wants_full_sort(job) or job.formula.clips
        self.pitch = spread_pitch(length + STRIDE)
        if job.source.across or lanes_are_closer(&job.source):
            batch = batch_across(job)
        else:
            batch = ALONG_BATCH_KEYS // self.pitch
        batch = min(batch, job.budget // 2 // (self.pitch * KEY_BYTES))
        batch = clamp(batch, 1, job.source.lanes.size)
        if self.sorts:
            self.prepare(job, batch, clamp(PAIR_BATCH // batch, 1, job.q_count))
        else:
            batch = clamp(batch, 1, 16 * PAIR_BATCH // job.q_count)
            self.prepare(job, batch, job.q_count)
            self.ranks = <intp*>self.take(2 * job.q_count, 8)
            self.keys = self.take_keys(2 * job.q_count)
            if length > SMALL_SORT:
                self.spare = self.take_keys(length + OVERREAD)
            if job.indices != NULL or job.formula.deviates:
                self.copy = self.take_keys(length + OVERREAD)
        self.panel = self.take_keys(batch * self.pitch + OVERREAD)
        if job.source.across:
            self.stage = self.take_keys(stage_keys(batch))
        return 0

    cdef void open(self, intp stop) noexcept nogil:
        cdef Source* source = &self.job.source
        cdef Missing missing = Missing(0, False)
        cdef Span part = Span(&source.positions, 0, 0)
        while part.start < self.length:
            if part.start and self.is_interrupted():
                return
            part.count = min(self.length - part.start, LIMITS.unbroken_keys)
            load_block(
                source, Span(&source.lanes, self.first, self.lanes), part, self.panel + part.start,
                self.pitch, self.stage,
            )
            part.start += part.count
        for lane in range(self.lanes):
            missing = count_missing(&source.code, self.panel + lane * self.pitch, self.length)
            self.counts[lane] = lane_count(self.length - missing.absent, missing.has_nan)
        cdef intp length = self.length
        if self.sorts:
            if self.lanes == 1 and missing.absent:
                length = drop_absent(self.panel, length, <intp>self.counts[0])
            for lane in range(self.lanes):
                sort_keys(self.panel + lane * self.pitch, length, LIMITS.depth)

    cdef void select(self, intp q_count) noexcept nogil:
        cdef const intp* q_order = self.job.q_order
        cdef key_t* keys
        cdef intp count, length
        if self.sorts:
            read_ranks(self.panel, self.pitch, self.lanes, q_count, self.pairs)
            return
        for lane in range(self.lanes):
            keys = self.panel + lane * self.pitch
            length = self.length
            if self.copy != NULL:
                keys = <key_t*>memcpy(self.copy, keys, length * KEY_BYTES)
            if length > SMALL_SORT // 4 and 3 * self.counts[lane] < length:
                length = drop_absent(keys, length, <intp>self.counts[lane])
            count = list_ranks(&self.pairs, q_order, q_count, lane, self.lanes, self.ranks)
            quickselect(
                keys, self.spare, length, Wanted(self.ranks, self.keys, count, 0),
                self.job.formula.code.kind == FLOAT, LIMITS.depth,
            )
            deal_keys(&self.pairs, q_order, q_count, lane, self.lanes, self.ranks, self.keys)

    cdef void refold(self) noexcept nogil:
        for lane in range(self.lanes):
            fold_along(
                &self.job.formula.code, self.panel + lane * self.pitch, self.length, &self.centres,
                lane,
            )

    cdef SortedRun sorted_run(self, intp lane) noexcept nogil:
        return SortedRun(self.panel + lane * self.pitch, <intp>self.counts[lane])

    cdef void find(self, int64_t* indices) noexcept nogil:
        for lane in range(self.lanes):
            indices[lane] = find_first(
                self.panel + lane * self.pitch, self.length, self.pairs.lower[lane]
            )


cdef intp batch_across(const Job* job) noexcept:
    """Few lanes make equal batches: enough for all threads, and none narrower than a vector."""
    cdef intp lanes = job.source.lanes.size, line = CACHE_LINE // KEY_BYTES
    cdef intp most = ACROSS_BATCH_KEYS // job.source.positions.size
    most = clamp(most, line, MAX_ACROSS_ROW) & -line
    if lanes >= 8 * most * job.threads:
        return most
    cdef intp parts = round_up(divide_up(lanes, most), job.threads)
    return divide_up(lanes, clamp(parts, 1, lanes // WIDTH))


cdef inline bint wants_full_sort(const Job* job) noexcept nogil:
    cdef intp length = job.source.positions.size
    return (
        length > SMALL_SORT
        and job.q_count > FEW_QUANTILES
        and job.q_count * LIMITS.sort_density >= length
    )


cdef inline intp drop_absent(key_t* keys, intp count, intp present) noexcept nogil:
    """Leave only the `present` smallest keys, which may include some KEY_MAX."""
    pad_run(keys, count)
    cdef intp left = keep_range(keys, count, KEY_MIN, KEY_MAX - 1, keys).inside
    fill_keys(keys + left, present - left, KEY_MAX)
    return max(left, present)


cdef inline void read_ranks(
    const key_t* panel, intp pitch, intp lanes, intp q_count, Pairs pairs
) noexcept nogil:
    for lane in range(lanes):
        for j in range(q_count):
            pairs.lower[j * lanes + lane] = panel[lane * pitch + pairs.lower_rank[j * lanes + lane]]
            pairs.upper[j * lanes + lane] = panel[lane * pitch + pairs.upper_rank[j * lanes + lane]]
