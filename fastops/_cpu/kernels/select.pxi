# The entry point: describes the array, chooses a strategy and shares the lanes among threads.

cdef extern from "numpy/arrayobject.h":  # both steal a reference
    cnp.ndarray PyArray_Empty(int, cnp.npy_intp*, cnp.dtype, bint)
    object PyArray_Return(cnp.ndarray)

cdef enum:
    GIL_FREE_ITEMS = 4096  # with fewer, handing over the GIL is a large part of the call
    MAX_SLICE_ITEMS = 1 << 22  # what a thread does between two chances to stop
    MAX_SCRATCH = 1 << 30  # bytes; a mapped file may be far larger than memory
    TEAM_OVERHEAD = 64 * 1024 // KEY_BYTES  # for threads to meet after each pass, in items

# Rough costs, to choose the number of threads
cdef double STREAM_SECONDS = KEY_BYTES * 50e-12  # an item of a long lane
cdef double ITEM_SECONDS = KEY_BYTES * 150e-12  # any other item
cdef double RESULT_SECONDS = 3e-9


@cython.final
cdef class Selection:
    """One statistic of one dtype, ready to be applied to arrays."""

    cdef Recipe recipe

    def __init__(self, dict recipe):
        self.recipe = recipe
        cdef Encoding code = self.recipe.code
        if code.itemsize != KEY_BYTES and (code.itemsize != KEY_BYTES // 2 or code.kind != INTEGER):
            raise ValueError(f"{code.itemsize}-byte items do not fit {KEY_BYTES}-byte keys")

    def run(
        self, cnp.ndarray x not None, cnp.ndarray mask, tuple kept_axes not None,
        cnp.ndarray qs not None, cnp.ndarray results not None, cnp.ndarray indices,
        cnp.ndarray is_empty,
    ):
        """Fill the outputs, whose lanes are in C order of `kept_axes`.

        False if the guessed hole was in use, which makes the outputs void.
        """
        return self.fill(x, mask, kept_axes, qs, results, indices, is_empty)

    def values(
        self, tuple kept_axes not None, tuple shape not None, cnp.dtype dtype not None,
        cnp.ndarray x not None, cnp.ndarray qs not None,
    ):
        """`run` with a new output and nothing optional. None if C order would not suit x."""
        cdef cnp.npy_intp sizes[MAX_AXES]
        if len(shape) > MAX_AXES or (len(kept_axes) > 1 and not cnp.PyArray_IS_C_CONTIGUOUS(x)):
            return None
        for axis in range(len(shape)):
            sizes[axis] = shape[axis]
        Py_INCREF(dtype)
        results = PyArray_Empty(len(shape), sizes, dtype, False)
        self.fill(x, None, kept_axes, qs, results, None, None)
        Py_INCREF(results)
        return PyArray_Return(results)

    cdef bint fill(
        self, cnp.ndarray x, cnp.ndarray mask, tuple kept_axes, cnp.ndarray qs, cnp.ndarray results,
        cnp.ndarray indices, cnp.ndarray is_empty,
    ) except -1:
        cdef Job job
        job.recipe, job.failure = &self.recipe, NO_FAILURE
        describe(&job.source, &self.recipe.code, x, mask, kept_axes, indices is not None)
        qs = describe_quantiles(&job, qs)
        cdef intp lanes = job.source.lanes.size
        if job.q_count > 1 and (indices is not None or self.recipe.deviates):
            raise ValueError("indices and deviations go with a single quantile")
        job.results = output_data(results, job.q_count * lanes, self.recipe.result_size)
        job.indices = <int64_t*>output_data(indices, lanes, 8)
        job.is_empty = <uint8_t*>output_data(is_empty, lanes, 1)
        run_job(&job, qs)
        if job.source.collided:
            return False
        raise_for(job.failure, job.recipe)
        return True


cdef cnp.ndarray describe_quantiles(Job* job, given):
    """The job points into the array that is returned."""
    cdef cnp.ndarray qs = cnp.PyArray_FROM_OTF(given, cnp.NPY_FLOAT64, cnp.NPY_ARRAY_IN_ARRAY)
    job.q_count, job.qs = cnp.PyArray_SIZE(qs), <double*>cnp.PyArray_BYTES(qs)
    # Doubles in [0, 1] have the order of their bits, and a loop over integers vectorises.
    cdef int64_t least = bits_of(2), most = 0, bits
    for j in range(job.q_count):
        bits = bits_of(job.qs[j] + 0.0)
        least, most = min(least, bits), max(most, bits)
    if job.q_count == 0 or least < 0 or most > bits_of(1):
        raise ValueError("the kernel needs at least one quantile, and all in [0, 1]")
    memcpy(&job.least_q, &least, 8)
    memcpy(&job.most_q, &most, 8)
    return qs


cdef enum Strategy:
    SHORT, MEDIUM, LONG


cdef Strategy choose_strategy(const Job* job) noexcept:
    cdef intp length = job.source.positions.size, lanes = job.source.lanes.size
    cdef bint across = job.source.across or lanes_are_closer(&job.source)
    if length <= LIMITS.short_length * min(job.q_count, 3) and 2 * lanes >= WIDTH:
        return SHORT
    if wants_full_sort(job):
        return MEDIUM
    if across and length > LIMITS.medium_across:
        return LONG
    return MEDIUM if length * KEY_BYTES <= LIMITS.medium_bytes else LONG


cdef Selector new_selector(Job* job, Strategy strategy):
    cdef ShortLanes short
    cdef MediumLanes medium
    cdef LongLanes long
    if strategy == SHORT:
        short = ShortLanes.__new__(ShortLanes)
        short.allocate(job)
        return short
    if strategy == MEDIUM:
        medium = MediumLanes.__new__(MediumLanes)
        medium.allocate(job)
        return medium
    long = LongLanes.__new__(LongLanes)
    long.allocate(job, 1, False)
    return long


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
    cdef intp group = group_size(&job.source), groups = divide_up(job.source.lanes.size, group)
    cdef intp items = group * job.source.positions.size
    cdef intp together = groups * (items // threads + TEAM_OVERHEAD)
    return items > MAX_SLICE_ITEMS or together < divide_up(groups, threads) * items


cdef int run_job(Job* job, cnp.ndarray qs) except -1:
    cdef intp lanes = job.source.lanes.size, length = job.source.positions.size, only_q = 0
    cdef intp items = lanes * length
    cdef Strategy strategy = choose_strategy(job)
    job.q_order = &only_q
    if job.q_count > 1 and strategy != SHORT and not wants_full_sort(job):
        q_order = cnp.PyArray_ArgSort(cnp.PyArray_Ravel(qs, cnp.NPY_CORDER), 0, cnp.NPY_QUICKSORT)
        job.q_order = <intp*>cnp.PyArray_BYTES(q_order)
    job.budget = clamp(items // 11 * job.source.code.itemsize, LIMITS.scratch_bytes, MAX_SCRATCH)
    if items + lanes * job.q_count < GIL_FREE_ITEMS:
        new_selector(job, strategy).reduce(0, lanes)
        return 0

    cdef int threads = threads_for(
        items * (STREAM_SECONDS if strategy == LONG else ITEM_SECONDS) * min(job.q_count, 2)
        + lanes * job.q_count * RESULT_SECONDS
    )
    if job.q_count > FEW_QUANTILES:
        job.budget += threads * length * job.source.code.itemsize
    cdef LaneSlices task = LaneSlices.__new__(LaneSlices)
    task.lanes = lanes
    cdef LongLanes team
    if strategy == LONG and shares_passes(job, threads):
        team = LongLanes.__new__(LongLanes)
        team.allocate(job, min(threads, 4 + job.budget // (8 * SCANNER_BYTES)), True)
        task.slice_lanes = lanes
        return task.reduce_with([team])
    return share_lanes(task, job, strategy, min(threads, lanes))


cdef int share_lanes(LaneSlices task, Job* job, Strategy strategy, int threads) except -1:
    cdef intp budget = job.budget
    job.budget //= threads
    cdef Selector selector = new_selector(job, strategy)
    task.slice_lanes = round_up(
        slice_size(task.lanes, selector.length + job.q_count, threads), selector.granule
    )
    cdef intp slices = divide_up(task.lanes, task.slice_lanes)
    threads = clamp(budget // selector.size, 1, min(threads, slices))
    return task.reduce_with([selector] + [new_selector(job, strategy) for _ in range(threads - 1)])
