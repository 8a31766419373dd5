# Chooses a strategy for a job, and shares its lanes among threads.
#
# Needs memory, limits, load/source, strategies/selector, strategies/short_lanes,
# strategies/medium_lanes, strategies/sparse_lanes, strategies/long_lanes, clipping/sorted_lanes,
# clipping/long_lanes, weights/weighted_lanes.

cdef enum:
    GIL_FREE_ITEMS = 4096  # with fewer, handing over the GIL is a large part of the call
    MAX_SLICE_ITEMS = 1 << 22  # what a thread does between two chances to stop
    MAX_SCRATCH = 1 << 30  # bytes; a mapped file may be far larger than memory
    WEIGHER_BYTES = 256 * 1024  # of a thread in a long weighted lane
    TEAM_OVERHEAD = 64 * 1024 // KEY_BYTES  # for threads to meet after each pass, in items

# Rough costs, to choose the number of threads
cdef double STREAM_SECONDS = KEY_BYTES * 50e-12  # an item of a long lane
cdef double ITEM_SECONDS = KEY_BYTES * 150e-12  # any other item
cdef double RESULT_SECONDS = 3e-9


cdef enum Strategy:
    SHORT, MEDIUM, LONG, WEIGHED, SPARSE


cdef Strategy choose_strategy(const Job* job) noexcept:
    cdef intp length = job.source.positions.size, lanes = job.source.lanes.size
    cdef bint across = job.source.across or lanes_are_closer(&job.source)
    if job.weights != NULL:
        return WEIGHED
    if job.sparsity.starts != NULL:
        return SPARSE
    # Clipping sorts whole lanes, and up to thousands of keys the network beats quicksort.
    cdef intp sorts = 16 if job.formula.clips else min(job.q_count, 3)
    if (length <= LIMITS.short_length * sorts or may_count(job)) and 2 * lanes >= WIDTH:
        return SHORT
    if wants_full_sort(job):
        return MEDIUM
    if across and length > LIMITS.medium_across:
        return LONG
    return MEDIUM if length * KEY_BYTES <= LIMITS.medium_bytes else LONG


cdef Selector new_selector(Job* job, Strategy strategy, int team=0):
    """A `team` of threads shares each of its passes."""
    cdef ShortLanes short
    cdef MediumLanes medium
    cdef LongLanes long
    cdef WeightedLanes weighted
    cdef SparseLanes sparse
    cdef ClippedSortedLanes clipped
    cdef Selector selector
    if strategy == WEIGHED:
        weighted = WeightedLanes.__new__(WeightedLanes)
        weighted.allocate(job, max(team, 1))
        return weighted
    if strategy == SPARSE:
        sparse = SparseLanes.__new__(SparseLanes)
        sparse.allocate(job)
        return sparse
    if strategy == LONG:
        if job.formula.clips:
            long = ClippedLongLanes.__new__(ClippedLongLanes)
        else:
            long = LongLanes.__new__(LongLanes)
        long.allocate(job, max(team, 1), team > 0)
        return long
    if strategy == SHORT:
        selector = short = ShortLanes.__new__(ShortLanes)
        short.allocate(job)
    else:
        selector = medium = MediumLanes.__new__(MediumLanes)
        medium.allocate(job)
    if not job.formula.clips:
        return selector
    clipped = ClippedSortedLanes.__new__(ClippedSortedLanes)
    clipped.allocate(selector)
    return clipped


@cython.final
cdef class LaneSlices(Scratch):
    """Threads take whole lanes, each with a selector of its own."""

    cdef list selectors
    cdef void** workers
    cdef intp lanes, slice_lanes

    cdef void run_slice(self, int worker, intp index) noexcept nogil:
        cdef intp start = index * self.slice_lanes, stop = min(start + self.slice_lanes, self.lanes)
        if not (<Selector>self.workers[0]).job.source.collided:
            (<Selector>self.workers[worker]).reduce(start, stop)

    cdef int reduce_with(self, list selectors) except -1:
        self.selectors = selectors
        self.workers = <void**>self.take(len(selectors), sizeof(void*))
        for worker in range(len(selectors)):
            self.workers[worker] = <void*>selectors[worker]
        return self.run(divide_up(self.lanes, self.slice_lanes), len(selectors))


cdef bint shares_passes(const Job* job, int threads) noexcept:
    """Whether threads finish sooner together on each group of long lanes than with one each."""
    cdef intp group = 1 if job.weights != NULL else group_size(&job.source)
    cdef intp groups = divide_up(job.source.lanes.size, group)
    cdef intp items = group * job.source.positions.size
    cdef intp together = groups * (items // threads + TEAM_OVERHEAD)
    return items > MAX_SLICE_ITEMS or together < divide_up(groups, threads) * items


cdef inline intp scratch_budget(intp items, const Encoding* code) noexcept:
    return clamp(items // 11 * code.itemsize, LIMITS.scratch_bytes, MAX_SCRATCH)


cdef int run_job(Job* job, cnp.ndarray qs) except -1:
    cdef intp lanes = job.source.lanes.size, length = job.source.positions.size, only_q = 0
    cdef intp items = lanes * length
    cdef Strategy strategy = choose_strategy(job)
    job.q_order = &only_q
    cdef bint reads_sorted = strategy == SHORT or (strategy == MEDIUM and wants_full_sort(job))
    if job.q_count > 1 and not reads_sorted:
        q_order = cnp.PyArray_ArgSort(cnp.PyArray_Ravel(qs, cnp.NPY_CORDER), 0, cnp.NPY_QUICKSORT)
        job.q_order = <intp*>cnp.PyArray_BYTES(q_order)
    job.budget, job.threads = scratch_budget(items, &job.source.code), 1
    if items + lanes * job.q_count < GIL_FREE_ITEMS:
        new_selector(job, strategy).reduce(0, lanes)
        return 0

    cdef int passes = 8 if job.formula.clips or strategy == WEIGHED else min(job.q_count, 2)
    cdef int threads = threads_for(
        items * (STREAM_SECONDS if strategy == LONG else ITEM_SECONDS) * passes
        + lanes * job.q_count * RESULT_SECONDS
    )
    if job.q_count > FEW_QUANTILES:
        job.budget += threads * length * job.source.code.itemsize
    cdef LaneSlices task = LaneSlices.__new__(LaneSlices)
    task.lanes = lanes
    cdef bint is_long = strategy == LONG or (
        strategy == WEIGHED and length * KEY_BYTES > LIMITS.medium_bytes
    )
    if is_long and shares_passes(job, threads):
        # Most of the budget is for the keys that are kept, or else it would take more passes.
        own = scanner_bytes(&job.source, threads) if strategy == LONG else <intp>WEIGHER_BYTES
        task.slice_lanes, threads = lanes, min(threads, 4 + job.budget // (4 * own))
        return task.reduce_with([new_selector(job, strategy, threads)])
    return share_lanes(task, job, strategy, min(threads, lanes))


cdef int share_lanes(LaneSlices task, Job* job, Strategy strategy, int threads) except -1:
    cdef intp budget = job.budget
    job.budget, job.threads = budget // threads, threads
    cdef Selector selector = new_selector(job, strategy)
    task.slice_lanes = round_up(
        slice_size(task.lanes, selector.length + job.q_count, threads), selector.granule
    )
    cdef intp slices = divide_up(task.lanes, task.slice_lanes)
    threads = clamp(budget // selector.size, 1, min(threads, slices))
    return task.reduce_with([selector] + [new_selector(job, strategy) for _ in range(threads - 1)])
