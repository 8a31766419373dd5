# What every strategy shares: the description of a call, and the steps for one batch of lanes.

cdef enum:  # `Part` in fastops/_core/statistic.py
    VALUE, LOWER, UPPER, WEIGHT

ctypedef struct Recipe:  # the part of a call that can be prepared once
    Encoding code
    Method method
    bint picks  # results are items, never values between them
    bint deviates  # the median absolute deviation
    double scale
    int part
    intp result_size  # bytes

cdef enum Failure:  # helpers cannot raise, so they leave one of these in the job
    NO_FAILURE, INTERRUPTED, INPUT_CHANGED, TIME_OVERFLOW

ctypedef struct Job:
    Source source
    const Recipe* recipe
    const double* qs
    const intp* q_order  # ascending; only for strategies that list ranks
    intp q_count
    double least_q
    double most_q
    char* results  # quantiles x lanes
    int64_t* indices  # optional
    uint8_t* is_empty  # optional
    intp budget  # bytes of scratch for one selector
    Failure failure


@cython.final
cdef class Limits:
    """Where the algorithms change. Tests read these, and lower them to reach rare paths."""

    cdef public intp short_length, medium_bytes, medium_across
    cdef public intp slice_bytes, scratch_bytes, sort_density, unbroken_keys
    cdef public int depth
    cdef public double margin

    def __init__(self):
        # Longest lanes for a network, for each of up to three quantiles. Its cost for an item grows
        # as log**2 of the length, and it gains more than quickselect from wide vectors.
        self.short_length = max(16, VECTOR_BYTES // 2) * WIDTH
        # Longest lanes to copy whole, so that the copy stays in L2.
        self.medium_bytes = 256 * 1024
        self.medium_across = 8192
        self.slice_bytes = 256 * 1024
        self.scratch_bytes = 14_000_000  # or 9% of the input: the promise is 16 MB or 10%
        self.sort_density = 32  # from one quantile in so many items, a full sort is faster
        self.unbroken_keys = 1 << 22  # the most that one step takes on, between looks for Ctrl-C
        self.depth = 64
        self.margin = 3.5  # standard deviations: one long lane in 2,000 needs more passes


cdef Limits LIMITS = Limits()
limits = LIMITS

cdef enum:
    FEW_QUANTILES = 10  # beyond these, each thread may use a lane's worth of memory
    MANY_QUANTILES = 1 << 16  # beyond these, finishing one batch may take long
    PAIR_BATCH = 1024  # pairs finished at a time, if the strategy allows


cdef Pairs take_pairs(Scratch owner, intp count) except *:
    return Pairs(
        <intp*>owner.take(count, sizeof(intp)), <intp*>owner.take(count, sizeof(intp)),
        <double*>owner.take(count, sizeof(double)), owner.take_keys(count), owner.take_keys(count),
    )


cdef Centres take_centres(Scratch owner, intp lanes) except *:
    return Centres(
        owner.take_keys(lanes), owner.take_keys(lanes), <real_t*>owner.take(lanes, sizeof(real_t))
    )


cdef class Selector(Scratch):
    """Reduces lanes, a batch at a time. Subclasses hold the keys and know how to select."""

    cdef Job* job
    cdef intp length, batch, q_batch
    cdef intp granule  # slices should be multiples of so many lanes
    cdef intp first, lanes  # the current batch
    cdef double* counts
    cdef Pairs pairs
    cdef Centres centres
    cdef char* results

    cdef void open(self, intp stop) noexcept nogil:
        """Read the batch and fill `counts`. Lanes up to `stop` will follow."""
        pass

    cdef void select(self, intp q_count) noexcept nogil:
        """Fill the keys of `pairs` from their ranks."""
        pass

    cdef void refold(self) noexcept nogil:
        """From here to the next `open`, select among deviations from `centres`."""
        pass

    cdef void find(self, int64_t* indices) noexcept nogil:
        """Write the first position of each lane's lower key."""
        pass

    cdef int prepare(self, Job* job, intp batch, intp q_batch) except -1:
        cdef intp pairs = batch * q_batch
        self.job, self.length = job, job.source.positions.size
        self.batch, self.granule, self.q_batch = batch, batch, q_batch
        self.counts = <double*>self.take(batch, 8)
        self.pairs = take_pairs(self, pairs)
        if job.q_count > 1 and batch < job.source.lanes.size:
            self.results = <char*>self.take(pairs, job.recipe.result_size)
        if job.recipe.deviates:
            self.centres = take_centres(self, batch)
        return 0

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
                locate_all(
                    &job.recipe.method, job.qs + first_q, q_count, self.counts, self.lanes,
                    &self.pairs,
                )
                self.select(q_count)
                if job.is_empty != NULL:
                    self.mark_empty()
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
    cdef void mark_empty(self) noexcept nogil:
        cdef uint8_t* is_empty = self.job.is_empty + self.first
        cdef const key_t* keys = self.pairs.lower
        cdef Encoding code = self.job.recipe.code
        for lane in range(self.lanes):
            is_empty[lane] = is_absent(keys[lane], code)

    @cython.final
    cdef void finish(self, intp first_q, intp q_count) noexcept nogil:
        cdef const Recipe* recipe = self.job.recipe
        cdef intp size = recipe.result_size, all_lanes = self.job.source.lanes.size
        cdef intp count = q_count * self.lanes
        cdef char* out = self.job.results + (first_q * all_lanes + self.first) * size
        if recipe.deviates:
            set_centres(&recipe.code, &self.pairs, self.lanes, &self.centres)
            self.refold()
            self.select(1)
            if not finish_deviations(
                recipe.code, self.centres, self.pairs, self.lanes, recipe.scale, out
            ) and not self.job.failure:
                self.job.failure = TIME_OVERFLOW
        elif q_count == 1 or self.lanes == all_lanes:
            write_part(recipe, self.pairs, count, out)
        else:
            write_part(recipe, self.pairs, count, self.results)
            for j in range(q_count):
                memcpy(
                    out + j * all_lanes * size, self.results + j * self.lanes * size,
                    self.lanes * size,
                )


cdef inline void write_part(
    const Recipe* recipe, Pairs pairs, intp count, char* out
) noexcept nogil:
    if recipe.part == WEIGHT:
        memcpy(out, pairs.weight, count * sizeof(double))
        return
    if recipe.part == LOWER:
        pairs.upper = pairs.lower
    elif recipe.part == UPPER:
        pairs.lower = pairs.upper
    interpolate(&recipe.code, recipe.picks, recipe.result_size, &pairs, count, out)


cdef inline intp slice_size(intp units, intp unit_keys, int threads) noexcept nogil:
    """Units of work in a slice: enough to spread its cost, and few enough to even out threads."""
    return min(LIMITS.slice_bytes // (KEY_BYTES * unit_keys), units // (4 * threads)) + 1


cdef inline double lane_count(intp present, bint poisoned) noexcept nogil:
    """With a count of 1, every quantile is the smallest key: the marker of a lane's trouble."""
    return 1 if poisoned else max(present, 1)


cdef int raise_for(Failure failure, const Recipe* recipe) except -1:
    if failure == INPUT_CHANGED:
        raise RuntimeError("x changed while it was being read")
    if failure == TIME_OVERFLOW:
        raise ValueError(f"scale={recipe.scale} makes a deviation too long for timedelta64")
    return 0
