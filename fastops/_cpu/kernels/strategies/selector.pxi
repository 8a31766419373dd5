# What every strategy shares: the description of a call, and the steps for one batch of lanes.
#
# Needs memory, limits, load/encode, load/source, finish/ranks, finish/decode, finish/interpolate,
# finish/deviation, weights/reader.

cdef enum:  # `Part` in fastops/_core/measures.py
    VALUE, LOWER, UPPER, WEIGHT

ctypedef struct Clipping:  # `Clipped` in fastops/_core/measures.py explains the fields
    double sigma_lower
    double sigma_upper
    intp most_rounds
    bint by_mean
    bint by_mad
    double ddof
    bint takes_back
    bint gives_bounds

ctypedef struct Formula:  # the part of a call that can be prepared once
    Encoding code
    Method method
    bint picks  # results are items, never values between them
    bint deviates  # the median absolute deviation
    double scale  # or, in a test for outliers, the most MADs from the median
    bint clips
    Clipping clipping
    int part
    intp outputs  # for each quantile
    intp result_size  # bytes

cdef enum Failure:  # helpers cannot raise, so they leave one of these in the job
    NO_FAILURE, INTERRUPTED, INPUT_CHANGED, TIME_OVERFLOW, TOO_MANY_COUNTS

ctypedef struct Sparsity:  # `SparseLanes` in fastops/_cpu/sparse.py explains the fields
    const int64_t* starts  # NULL unless the source is sparse
    intp length
    intp stored
    intp most_stored

ctypedef struct Job:
    Source source
    Sparsity sparsity
    const Reader* weights  # optional
    const Formula* formula
    const double* qs
    const intp* q_order  # ascending; only for strategies that list ranks
    intp q_count
    double least_q
    double most_q
    char* results  # quantiles x lanes
    int64_t* indices  # optional
    uint8_t* is_empty  # optional
    intp budget  # bytes of scratch for one selector
    atomic_t failure


cdef enum:
    FEW_QUANTILES = 10  # beyond these, each thread may use a lane's worth of memory
    MANY_QUANTILES = 1 << 16  # beyond these, finishing one batch may take long
    RUNS_TOGETHER = 32  # the sorted runs that stay valid
    PAIR_BATCH = 1024  # pairs finished at a time, if the strategy allows


cdef Pairs take_pairs(Scratch owner, intp count) except *:
    """Whole vectors of keys may be written."""
    return Pairs(
        <intp*>owner.take(count, sizeof(intp)), <intp*>owner.take(count, sizeof(intp)),
        <double*>owner.take(count, sizeof(double)), owner.take_keys(count + WIDTH),
        owner.take_keys(count + WIDTH),
    )


ctypedef struct SortedRun:
    key_t* keys  # a vector may be written after them
    intp count


cdef class Selector(Scratch):
    """Reduces lanes, a batch at a time. Subclasses hold the keys and know how to select."""

    cdef Job* job
    cdef intp length, batch, q_batch
    cdef intp granule  # slices should be multiples of so many lanes
    cdef intp first, lanes  # the current batch
    cdef double* counts
    cdef Pairs pairs
    cdef Blend blend
    cdef Centres centres
    cdef char* results

    cdef void open(self, intp stop) noexcept nogil:
        """Read the batch and count its values. Lanes up to `stop` will follow."""
        pass

    cdef void locate(self, const double* qs, intp q_count) noexcept nogil:
        """Fill the ranks and the weights of `pairs`."""
        locate_all(&self.job.formula.method, qs, q_count, self.counts, self.lanes, &self.pairs)

    cdef void select(self, intp q_count) noexcept nogil:
        """Fill the keys of `pairs` from their ranks."""
        pass

    cdef void refold(self) noexcept nogil:
        """From here to the next `open`, select among deviations from `centres`."""
        pass

    cdef void find(self, int64_t* indices) noexcept nogil:
        """Write the first position of each lane's lower key."""
        pass

    cdef SortedRun sorted_run(self, intp lane) noexcept nogil:
        """For clipping, for each lane in turn. One with no value has a single absent key."""
        return SortedRun(NULL, 0)

    cdef int prepare(self, Job* job, intp batch, intp q_batch) except -1:
        cdef intp pairs = batch * q_batch
        self.job, self.length = job, job.source.positions.size
        self.batch, self.granule, self.q_batch = batch, batch, q_batch
        self.counts = <double*>self.take(batch, 8)
        self.pairs = take_pairs(self, pairs)
        if job.q_count > 1 and batch < job.source.lanes.size:
            self.results = <char*>self.take(pairs, job.formula.result_size)
        if job.formula.deviates:
            self.centres = take_centres(self, batch)
        return 0

    # For each batch of lanes:
    #
    # 1. `open` reads it, and counts the values of each lane.
    # 2. For some quantiles at a time, `locate` turns those counts into two ranks and a weight.
    # 3. `select` finds the keys of the ranks.
    # 4. `finish` writes the results. For a deviation, it first has the keys folded about the median
    #    and the same ranks selected again.
    # 5. `find` looks for the positions, if they are wanted.
    #
    # Every count is at least 1, so every rank exists. A lane with no value, or with a NaN that
    # propagates, counts 1: its least key is then the marker that `finish` turns into NaN.

    cdef void reduce(self, intp start, intp stop) noexcept nogil:
        cdef Job* job = self.job
        cdef intp first_q, q_count
        while start < stop:
            self.first, self.lanes = start, min(self.batch, stop - start)
            self.open(stop)
            first_q = 0
            while first_q < job.q_count:
                if job.failure or (first_q >= MANY_QUANTILES and self.is_interrupted()):
                    return
                q_count = min(self.q_batch, job.q_count - first_q)
                self.locate(job.qs + first_q, q_count)
                self.select(q_count)
                if job.is_empty != NULL:
                    mark_absent(
                        job.formula.code, self.pairs.lower, self.lanes, job.is_empty + start
                    )
                self.finish(first_q, q_count)
                first_q += q_count
            if job.indices != NULL and not job.failure:
                self.find(job.indices + start)
            start += self.lanes

    @cython.final
    cdef bint is_interrupted(self) noexcept nogil:
        if should_stop():
            self.job.failure = INTERRUPTED
        return self.job.failure != NO_FAILURE

    @cython.final
    cdef void write_deviations(self, intp lanes, char* out) noexcept nogil:
        cdef const Formula* formula = self.job.formula
        if not finish_deviations(formula.code, self.centres, self.pairs, lanes, formula.scale, out):
            self.job.failure = self.job.failure or TIME_OVERFLOW

    @cython.final
    cdef void finish(self, intp first_q, intp q_count) noexcept nogil:
        cdef const Formula* formula = self.job.formula
        cdef intp size = formula.result_size, all_lanes = self.job.source.lanes.size
        cdef intp count = q_count * self.lanes
        cdef char* out = self.job.results + (first_q * all_lanes + self.first) * size
        if formula.deviates:
            set_centres(&formula.code, &self.pairs, self.lanes, &self.centres)
            self.refold()
            self.select(1)
            self.write_deviations(self.lanes, out)
        elif q_count == 1 or self.lanes == all_lanes:
            write_part(formula, self.blend, self.pairs, count, out)
        else:
            write_part(formula, self.blend, self.pairs, count, self.results)
            for j in range(q_count):
                memcpy(
                    out + j * all_lanes * size, self.results + j * self.lanes * size,
                    self.lanes * size,
                )


cdef inline void write_part(
    const Formula* formula, Blend blend, Pairs pairs, intp count, char* out
) noexcept nogil:
    if formula.part == WEIGHT:
        memcpy(out, pairs.weight, count * sizeof(double))
        return
    if formula.part == LOWER:
        pairs.upper = pairs.lower
    elif formula.part == UPPER:
        pairs.lower = pairs.upper
    interpolate(&formula.code, blend, formula.picks, formula.result_size, &pairs, count, out)


cdef inline intp slice_size(intp units, intp unit_keys, int threads) noexcept nogil:
    """Units of work in a slice: enough to spread its cost, and few enough to even out threads."""
    return min(LIMITS.slice_bytes // (KEY_BYTES * unit_keys), units // (4 * threads)) + 1


cdef inline double lane_count(intp present, bint has_nan) noexcept nogil:
    """With a count of 1, every quantile is the smallest key: the marker of a lane's trouble."""
    return 1 if has_nan else max(present, 1)


cdef inline void mark_absent(
    Encoding code, const key_t* keys, intp count, uint8_t* is_empty
) noexcept nogil:
    for i in range(count):
        is_empty[i] = is_absent(keys[i], code)


cdef int raise_for(int failure, const Formula* formula) except -1:
    if failure == INPUT_CHANGED:
        raise RuntimeError("x changed while it was being read")
    if failure == TOO_MANY_COUNTS:
        raise ValueError("the integer weights of a lane add up to more than 2**52: pass floats")
    if failure == TIME_OVERFLOW:
        raise ValueError(f"scale={formula.scale} makes a deviation too long for timedelta64")
    return 0
