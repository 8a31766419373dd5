# The lanes of a sparse matrix: some stored items each, and zeros that are only counted.
#
# 1. Count each lane's values, and the stored keys below that of zero.
# 2. The implicit zeros have the ranks that follow those keys. Most wanted ranks lie among them.
# 3. For any others, load the lane again, partition it about zero, and select on their side.
#
# For deviations, the key of zero is folded like any other.
#
# Needs memory, limits, load/encode, select/passes, select/quickselect, finish/ranks,
# finish/deviation, strategies/selector.

cdef enum:
    SPARSE_BATCH_KEYS = 32 * 1024 // KEY_BYTES  # so that loading a lane again finds it in the cache


@cython.final
cdef class SparseLanes(Selector):
    cdef key_t* run
    cdef key_t* spare
    cdef intp* below  # for each lane
    cdef intp* ranks
    cdef key_t* keys
    cdef key_t zero
    cdef bint folded

    cdef int allocate(self, Job* job) except -1:
        cdef int64_t no_bits = 0
        cdef intp batch = min(SPARSE_BATCH_KEYS // job.source.positions.size, job.source.lanes.size)
        self.prepare(job, clamp(min(batch, 16 * PAIR_BATCH // job.q_count), 1, 64), job.q_count)
        self.run = self.take_keys(job.sparsity.most_stored + STRIDE + OVERREAD)
        self.spare = self.take_keys(job.sparsity.most_stored + STRIDE + OVERREAD)
        self.below = <intp*>self.take(self.batch, sizeof(intp))
        self.ranks = <intp*>self.take(2 * job.q_count, sizeof(intp))
        self.keys = self.take_keys(2 * job.q_count)
        encode_few(&job.source.code, <char*>&no_bits, NULL, &self.zero, 1)
        return 0

    cdef inline intp stored(self, intp lane) noexcept nogil:
        cdef const int64_t* starts = self.job.sparsity.starts + self.first + lane
        return starts[1] - starts[0]

    cdef void load(self, intp lane) noexcept nogil:
        cdef const Source* source = &self.job.source
        cdef intp start = self.job.sparsity.starts[self.first + lane], count = self.stored(lane)
        # Whole vectors load sooner, and the padding then covers what is too much.
        cdef intp loaded = min(vectors(count) * WIDTH, self.job.sparsity.stored - start)
        if count:
            encode(
                &source.code, source.items + start * source.code.itemsize, NULL, self.run, loaded,
                PREFETCH_BYTES,
            )
        if self.folded:
            fold_along(&self.job.formula.code, self.run, count, &self.centres, lane)
        pad_run(self.run, count)

    cdef void open(self, intp stop) noexcept nogil:
        cdef const Encoding* code = &self.job.source.code
        self.folded = False
        for lane in range(self.lanes):
            count = self.stored(lane)
            self.load(lane)
            missing = count_missing(code, self.run, count)
            length = count if is_absent(self.zero, code[0]) else self.job.sparsity.length
            self.counts[lane] = lane_count(length - missing.absent, missing.has_nan)
            self.below[lane] = count_range(self.run, count, self.zero, self.zero).below

    cdef void refold(self) noexcept nogil:
        self.folded = True

    cdef void select(self, intp q_count) noexcept nogil:
        cdef const intp* q_order = self.job.q_order
        for lane in range(self.lanes):
            count = list_ranks(&self.pairs, q_order, q_count, lane, self.lanes, self.ranks)
            self.select_in_lane(lane, Wanted(self.ranks, self.keys, count, 0))
            deal_keys(&self.pairs, q_order, q_count, lane, self.lanes, self.ranks, self.keys)

    cdef void select_in_lane(self, intp lane, Wanted upper) noexcept nogil:
        cdef intp count = self.stored(lane), below = self.below[lane]
        cdef key_t zero = self.zero
        if self.folded:
            fold_along(&self.job.formula.code, &zero, 1, &self.centres, lane)
            self.load(lane)
            below = count_range(self.run, count, zero, zero).below
        cdef Wanted lower = take_below(&upper, below)
        answer_all(take_below(&upper, self.job.sparsity.length - count), zero)
        if not (lower.count or upper.count):
            return
        if not self.folded and self.lanes > 1:
            self.load(lane)
        if partition(self.run, count, zero, self.spare) != below:
            self.job.failure = INPUT_CHANGED
            return
        quickselect(self.run, self.spare + count - below, below, lower, LIMITS.depth)
        quickselect(self.spare, self.run + below, count - below, upper, LIMITS.depth)
