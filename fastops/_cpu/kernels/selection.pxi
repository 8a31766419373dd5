# The entry point of selection: from Python's arrays to a job.
#
# Needs memory, load/encode, load/walk, load/source, load/scatter, finish/ranks,
# strategies/selector, strategies/schedule, windows/targets, windows/schedule.

cdef extern from "numpy/arrayobject.h":  # both steal a reference
    cnp.ndarray PyArray_Empty(int, cnp.npy_intp*, cnp.dtype, bint)
    object PyArray_Return(cnp.ndarray)


@cython.final
cdef class Selection:
    """One statistic of one dtype, ready to be applied to arrays."""

    cdef Formula formula

    def __init__(self, dict formula):
        self.formula = formula
        cdef Encoding code = self.formula.code
        if code.itemsize != KEY_BYTES and (code.itemsize != KEY_BYTES // 2 or code.kind != INTEGER):
            raise ValueError(f"{code.itemsize}-byte items do not fit {KEY_BYTES}-byte keys")

    @property
    def key_bytes(self):
        return <int>KEY_BYTES

    @property
    def vector_bytes(self):
        return <int>VECTOR_BYTES

    def run(
        self, x, cnp.ndarray mask, tuple kept_axes not None, cnp.ndarray qs not None,
        cnp.ndarray results not None, cnp.ndarray indices, cnp.ndarray is_empty, weights,
    ):
        """Fill the outputs, whose lanes are in C order of `kept_axes`.

        x is an array, a table of columns or sparse lanes. `weights` is None or a `Weights` of any
        build. False if the guessed hole was in use, which makes the outputs void.
        """
        cdef Job job
        job.sparsity.starts = NULL
        if isinstance(x, cnp.ndarray):
            describe_strided(
                &job.source, &self.formula.code, x, mask, kept_axes,
                indices is not None or weights is not None,
            )
        elif hasattr(x, "starts"):
            describe_sparse(&job, &self.formula.code, x)
        else:
            describe_columns(&job.source, &self.formula.code, x, kept_axes)
        return self.fill(&job, qs, results, indices, is_empty, weights)

    def scatter(
        self, cnp.ndarray x not None, cnp.ndarray mask, tuple kept_axes not None, intp first,
        intp lanes, arrangement, cnp.ndarray keys not None, bint by_rows,
    ):
        """Fill `keys` from some lanes of x, by an `Arrangement` of fastops/_cpu/grouping.py.

        Rows of `keys` must be whole cache lines. False if the guessed hole was in use.
        """
        cdef Scatter task = Scatter.__new__(Scatter)
        cdef cnp.ndarray codes = arrangement.codes, starts = arrangement.starts
        describe_strided(&task.source, &self.formula.code, x, mask, kept_axes, True)
        cdef intp length = task.source.positions.size, places = arrangement.places
        if (
            keys.ndim != 2 or keys.shape[not by_rows] < places or keys.shape[by_rows] < lanes
            or keys.strides[0] % CACHE_LINE
            or not 0 <= first < first + lanes <= task.source.lanes.size
        ):
            raise ValueError("the kernel needs room for the keys of some lanes that exist")
        task.code_bytes, task.chunks, task.bins = codes.itemsize, starts.shape[0], starts.shape[1]
        task.codes = output_data(codes, length, task.code_bytes)
        task.starts = <uint32_t*>output_data(starts, task.chunks * task.bins, 4)
        task.target = <key_t*>output_data(keys, cnp.PyArray_SIZE(keys), KEY_BYTES)
        task.chunk_length, task.target_pitch = divide_up(length, task.chunks), keys.shape[1]
        task.first, task.lanes, task.by_rows = first, lanes, by_rows
        task.scatter()
        return not task.source.collided

    def run_on_keys(
        self, cnp.ndarray keys not None, tuple kept_axes not None, cnp.ndarray qs not None,
        cnp.ndarray results not None, cnp.ndarray is_empty, weights,
    ):
        """`run`, for a view of what `scatter` filled."""
        cdef Job job
        job.sparsity.starts = NULL
        describe_segments(&job.source, &self.formula.code, keys, kept_axes)
        self.fill(&job, qs, results, None, is_empty, weights)

    def slide(
        self, cnp.ndarray x not None, cnp.ndarray mask, tiling, bounds, int pad, bytes constant,
        intp min_count, cnp.ndarray qs not None, cnp.ndarray results not None,
        cnp.ndarray is_outlier, cnp.ndarray is_empty,
    ):
        """Fill the outputs of windows, which have the axes of x after that of q.

        `bounds` is None, or the start and the stop of each window. `constant` is an item to pad
        with. False if the guessed hole was in use.
        """
        cdef Sliding sliding
        cdef Job* job = &sliding.job
        cdef LaneSlices task = LaneSlices.__new__(LaneSlices)
        if (order := tiling.order) is not None:
            x, mask = x.transpose(order), None if mask is None else mask.transpose(order)
        describe_strided(&job.source, &self.formula.code, x, mask, tiling.row_axes, True)
        job.formula, job.failure = &self.formula, NO_FAILURE
        qs = describe_quantiles(job, qs)
        describe_grid(&sliding, task, tiling, bounds)
        sliding.grid.pad, sliding.grid.fill = pad, KEY_MAX
        if bounds is None:  # so that it fits a key
            min_count = min(min_count, sliding.size + 1)
        sliding.min_count = max(min_count, 1)
        if pad == CONSTANT and encode(&job.source.code, constant, NULL, &sliding.grid.fill, 1, 0):
            return False
        describe_target(&sliding.values, results, order, len(tiling.row_axes))
        describe_target(&sliding.is_outlier, is_outlier, order, len(tiling.row_axes))
        describe_target(&sliding.is_empty, is_empty, order, len(tiling.row_axes))
        check_sizes(&sliding, &sliding.values, self.formula.result_size)
        check_sizes(&sliding, &sliding.is_outlier, 1)
        check_sizes(&sliding, &sliding.is_empty, 1)
        if results.shape[0] != job.q_count:
            raise ValueError("the kernel needs an output for each quantile")
        run_sliding(&sliding, task, tiling)
        if job.source.collided:
            return False
        raise_for(job.failure, job.formula)
        return True

    def values(
        self, tuple kept_axes not None, tuple shape not None, cnp.dtype dtype not None,
        cnp.ndarray x not None, cnp.ndarray qs not None,
    ):
        """`run` with a new output and nothing optional. None if C order would not suit x."""
        cdef cnp.npy_intp sizes[MAX_AXES]
        cdef Job job
        if len(shape) > MAX_AXES or (len(kept_axes) > 1 and not cnp.PyArray_IS_C_CONTIGUOUS(x)):
            return None
        for axis in range(len(shape)):
            sizes[axis] = shape[axis]
        job.sparsity.starts = NULL
        Py_INCREF(dtype)
        results = PyArray_Empty(len(shape), sizes, dtype, False)
        describe_strided(&job.source, &self.formula.code, x, None, kept_axes, False)
        self.fill(&job, qs, results, None, None, None)
        Py_INCREF(results)
        return PyArray_Return(results)

    cdef bint fill(
        self, Job* job, cnp.ndarray qs, cnp.ndarray results, cnp.ndarray indices,
        cnp.ndarray is_empty, weights,
    ) except -1:
        job.weights = reader_of(weights, &job.source)
        job.formula, job.failure = &self.formula, NO_FAILURE
        qs = describe_quantiles(job, qs)
        cdef intp lanes = job.source.lanes.size
        if job.q_count > 1 and (indices is not None or self.formula.deviates or self.formula.clips):
            raise ValueError("indices, deviations and clipping go with a single quantile")
        if (self.formula.clips or weights is not None) and not self.formula.code.may_miss:
            raise ValueError("clipping and weights need a key for what is absent")
        cdef intp rows = job.q_count * self.formula.outputs
        job.results = output_data(results, rows * lanes, self.formula.result_size)
        job.indices = <int64_t*>output_data(indices, lanes, 8)
        job.is_empty = <uint8_t*>output_data(is_empty, lanes, 1)
        run_job(job, qs)
        if job.source.collided:
            return False
        raise_for(job.failure, job.formula)
        return True


cdef int describe_sparse(Job* job, const Encoding* code, x) except -1:
    """The source has the lanes and their mean length, by which the work is shared out."""
    cdef cnp.ndarray items = x.items, starts = x.starts
    cdef intp lanes = cnp.PyArray_SIZE(starts) - 1, stored = cnp.PyArray_SIZE(items)
    if cnp.PyArray_ITEMSIZE(items) != code.itemsize or not cnp.PyArray_IS_C_CONTIGUOUS(items):
        raise ValueError(f"the kernel needs a run of items of {code.itemsize} bytes")
    job.sparsity = Sparsity(
        <int64_t*>output_data(starts, lanes + 1, 8), x.length, stored, x.most_stored
    )
    job.source.items, job.source.mask = cnp.PyArray_BYTES(items), NULL
    job.source.code, job.source.collided, job.source.across = code[0], False, False
    start_walk(&job.source.lanes)
    start_walk(&job.source.positions)
    job.source.lanes.size, job.source.positions.size = lanes, stored // lanes + STRIDE
    return 0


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
