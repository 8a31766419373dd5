# An array of any layout, seen as lanes x positions. Each of the two is a `Walk` over some axes.

cdef enum:
    MAX_AXES = 64
    LONG_RUN = 24  # shorter runs are gathered together, through a table of offsets

ctypedef struct Axis:
    intp size
    intp step  # bytes
    intp mask_step

ctypedef struct Walk:
    int ndim
    intp size
    Axis axes[MAX_AXES]  # innermost first

ctypedef struct Place:
    intp offset
    intp mask_offset
    intp run  # steps left on the innermost axis

ctypedef struct Span:
    const Walk* walk
    intp start
    intp count

ctypedef struct Source:
    const char* items
    const char* mask
    Encoding code
    Walk lanes
    Walk positions
    bint across  # memory is read across the lanes, not along them
    bint contiguous  # in that direction, in runs that fill vectors
    bint collided  # an item had the value guessed for the hole, so results are void


cdef void start_walk(Walk* walk) noexcept nogil:
    walk.ndim = walk.size = 1
    walk.axes[0] = Axis(1, 0, 0)


cdef void extend_walk(Walk* walk, Axis outer) noexcept nogil:
    cdef Axis* last = &walk.axes[walk.ndim - 1]
    if outer.size == 1:
        return
    if walk.size == 1:
        last[0] = outer
    elif continues(last[0], outer):
        last.size *= outer.size
    else:
        walk.axes[walk.ndim] = outer
        walk.ndim += 1
    walk.size *= outer.size


cdef inline bint continues(Axis inner, Axis outer) noexcept nogil:
    return (
        outer.step == inner.size * inner.step and outer.mask_step == inner.size * inner.mask_step
    )


cdef inline Place find_place(const Walk* walk, intp index) noexcept nogil:
    cdef Place place = Place(0, 0, 0)
    cdef intp digit
    for d in range(walk.ndim):
        digit = index
        if d < walk.ndim - 1:
            index //= walk.axes[d].size
            digit -= index * walk.axes[d].size
        place.offset += digit * walk.axes[d].step
        place.mask_offset += digit * walk.axes[d].mask_step
        if d == 0:
            place.run = walk.axes[0].size - digit
    return place


cdef bint fills_vectors(const Source* source, const Walk* inner, const Walk* outer) noexcept nogil:
    cdef Axis run = inner.axes[0]
    if run.step != source.code.itemsize or (source.mask != NULL and run.mask_step != 1):
        return False
    if inner.ndim == 1 and outer.size == 1:
        return True
    if inner.ndim == 1 and continues(run, outer.axes[0]):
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
    return walk.axes[0].size >= LONG_RUN and 0 < labs(walk.axes[0].step) <= CACHE_LINE


cdef inline bint lanes_are_closer(const Source* source) noexcept nogil:
    """Whether neighbouring lanes lie closer in memory than neighbours within a lane."""
    cdef intp between = labs(source.lanes.axes[0].step)
    return source.lanes.size > 1 and between < labs(source.positions.axes[0].step)


cdef int describe(
    Source* source, const Encoding* code, cnp.ndarray x, cnp.ndarray mask, tuple kept_axes,
    bint keeps_order,
) except -1:
    """`keeps_order` says that positions within a lane matter."""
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
    source.code, source.collided = code[0], False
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
            while slot and spacing(reduced[slot - 1]) > spacing(axes[axis]):
                reduced[slot] = reduced[slot - 1]
                slot -= 1
            reduced[slot] = axes[axis]
            count += 1
    start_walk(&source.positions)
    for slot in range(count):
        extend_walk(&source.positions, reduced[slot])
    choose_direction(source)
    return 0


cdef inline void reverse_axis(Source* source, Axis* axis) noexcept:
    source.items += (axis.size - 1) * axis.step
    if source.mask != NULL:
        source.mask += (axis.size - 1) * axis.mask_step
    axis.step, axis.mask_step = -axis.step, -axis.mask_step


cdef inline size_t spacing(Axis axis) noexcept:
    return <size_t>labs(axis.step) - 1  # a broadcast axis wraps around, to go outermost
