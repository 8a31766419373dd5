# What a job reads, seen as lanes x positions. Each of the two is a `Walk`. There are three kinds:
#
# strided    an array of any layout, and perhaps a mask of any other
# columns    arrays of one dtype that lie apart, as in a frame or a column in chunks
# segments   keys that scatter.pxi has put in the order of their groups
#
# Needs memory, load/encode, load/walk.

cdef enum:
    LONG_RUN = 24  # shorter runs are gathered together, through a table of offsets

ctypedef struct Source:
    const char* items
    const char* mask
    bint is_bitmap  # the mask is, as in Arrow
    Encoding code
    Walk lanes
    Walk positions
    bint across  # memory is read across the lanes, not along them
    bint contiguous  # in that direction, in runs that fill vectors
    atomic_t collided  # an item had the value guessed for the hole, so results are void


cdef bint fills_vectors(const Source* source, const Walk* inner, const Walk* outer) noexcept nogil:
    cdef Axis run = inner.axes[0]
    if run.step != source.code.itemsize:
        return False
    if inner.table != NULL:
        return run.size >= WIDTH
    if inner.ndim == 1 and outer.size == 1:
        return True
    if inner.ndim == 1 and outer.table == NULL and continues(run, outer.axes[0]):
        return run.size * outer.axes[0].size >= WIDTH
    return run.size >= WIDTH


cdef void choose_direction(Source* source) noexcept nogil:
    cdef const Walk* lanes = &source.lanes
    cdef const Walk* positions = &source.positions
    source.contiguous = True
    if fills_vectors(source, positions, lanes):
        source.across = False
    elif fills_vectors(source, lanes, positions):
        source.across = True
    else:
        source.contiguous = False
        source.across = lanes_are_closer(source)
        if min(lanes.size, positions.size) < LONG_RUN:  # too few to gather a row of
            source.across = lanes.size > positions.size
        elif has_close_runs(lanes) != has_close_runs(positions):
            source.across = has_close_runs(lanes)


cdef inline bint has_close_runs(const Walk* walk) noexcept nogil:
    return walk.axes[0].size >= LONG_RUN and 0 < llabs(walk.axes[0].step) <= CACHE_LINE


cdef inline bint lanes_are_closer(const Source* source) noexcept nogil:
    """Whether neighbouring lanes lie closer in memory than neighbours within a lane."""
    cdef intp between = llabs(source.lanes.axes[0].step)
    return source.lanes.size > 1 and between < llabs(source.positions.axes[0].step)


cdef int describe_strided(
    Source* source, const Encoding* code, cnp.ndarray x, cnp.ndarray mask, tuple kept_axes,
    bint keeps_order,
) except -1:
    """`keeps_order` says that positions must count through the axes in C order."""
    cdef Axis axes[MAX_AXES]
    cdef Axis reduced[MAX_AXES]
    cdef int ndim = cnp.PyArray_NDIM(x), axis, count = 0, slot
    cdef uint64_t kept = 0
    if cnp.PyArray_ITEMSIZE(x) != code.itemsize or cnp.PyArray_SIZE(x) == 0:
        raise ValueError(f"the kernel needs at least one item of {code.itemsize} bytes")
    if mask is not None and (not cnp.PyArray_SAMESHAPE(x, mask) or cnp.PyArray_ITEMSIZE(mask) != 1):
        raise ValueError("the kernel needs a mask of one byte for each item")
    source.items = cnp.PyArray_BYTES(x)
    source.mask = NULL if mask is None else cnp.PyArray_BYTES(mask)
    source.code, source.collided, source.is_bitmap = code[0], False, False
    for axis in range(ndim):
        axes[axis] = Axis(
            cnp.PyArray_DIM(x, axis), cnp.PyArray_STRIDE(x, axis),
            0 if mask is None else cnp.PyArray_STRIDE(mask, axis),
        )
    start_walk(&source.lanes)
    for axis in reversed(kept_axes):
        if not 0 <= axis < ndim or kept >> axis & 1:
            raise ValueError(f"kept axes {kept_axes} do not suit {ndim} dimensions")
        kept |= 1ULL << axis
        extend_walk(&source.lanes, axes[axis])
    for axis in range(ndim):  # the order within a lane is free, so follow memory
        if not kept >> axis & 1:
            if axes[axis].step < 0 and not keeps_order:
                reverse_axis(source, &axes[axis])
            slot = count
            while slot and (keeps_order or spacing(reduced[slot - 1]) > spacing(axes[axis])):
                reduced[slot] = reduced[slot - 1]
                slot -= 1
            reduced[slot] = axes[axis]
            count += 1
    start_walk(&source.positions)
    for slot in range(count):
        extend_walk(&source.positions, reduced[slot])
    choose_direction(source)
    return 0


cdef int describe_segments(
    Source* source, const Encoding* code, cnp.ndarray keys, tuple kept_axes
) except -1:
    """They are loaded as they are, and lanes of one length lie at even steps."""
    cdef Encoding as_they_are
    memset(&as_they_are, 0, sizeof(Encoding))
    as_they_are.kind, as_they_are.itemsize = INTEGER, KEY_BYTES
    as_they_are.may_miss, as_they_are.propagates_nan = code.may_miss, code.propagates_nan
    return describe_strided(source, &as_they_are, keys, None, kept_axes, True)


cdef int describe_columns(Source* source, const Encoding* code, table, tuple kept_axes) except -1:
    """`ColumnTable` in fastops/_cpu/columns.py explains the fields."""
    cdef cnp.ndarray entries = table.entries
    cdef intp count = cnp.PyArray_SIZE(entries) // 3 - 1
    cdef const Entry* first = <Entry*>output_data(entries, 3 * (count + 1), 8)
    cdef Axis run = Axis(table.rows, table.step, table.mask != 0)
    source.items, source.mask = <char*><size_t>table.items, <char*><size_t>table.mask
    source.code, source.collided, source.is_bitmap = code[0], False, table.is_bitmap
    start_walk(&source.lanes)
    start_walk(&source.positions)
    start_table_walk(&source.lanes if kept_axes == (1,) else &source.positions, first, count, run)
    if kept_axes:
        extend_walk(&source.positions if kept_axes == (1,) else &source.lanes, run)
    choose_direction(source)
    return 0


cdef inline void reverse_axis(Source* source, Axis* axis) noexcept:
    source.items += (axis.size - 1) * axis.step
    if source.mask != NULL:
        source.mask += (axis.size - 1) * axis.mask_step
    axis.step, axis.mask_step = -axis.step, -axis.mask_step


cdef inline size_t spacing(Axis axis) noexcept:
    return <size_t>llabs(axis.step) - 1  # a broadcast axis wraps around, to go outermost
