# The way from the number of a lane, or of a position, to its offset in memory.

cdef enum:
    MAX_AXES = 64
    FAR_APART = 1 << 30  # stands for the step between the entries of a table

ctypedef struct Axis:
    intp size
    intp step  # bytes
    intp mask_step  # bytes, or bits of a bitmap

ctypedef struct Entry:  # a run of a walk that no steps lead to
    int64_t start  # the index of its first item
    int64_t offset
    int64_t mask_offset

ctypedef struct Walk:
    int ndim
    intp size
    const Entry* table  # if not NULL, the walk is these runs, and its one axis is a typical run
    intp entries  # one more follows them, for the end
    Axis axes[MAX_AXES]  # innermost first

ctypedef struct Location:
    intp offset
    intp mask_offset
    intp run  # steps left on the innermost axis

ctypedef struct Span:
    const Walk* walk
    intp start
    intp count


cdef void start_walk(Walk* walk) noexcept nogil:
    walk.ndim = walk.size = 1
    walk.table = NULL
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


cdef void start_table_walk(Walk* walk, const Entry* table, intp entries, Axis run) noexcept nogil:
    """No run may be empty."""
    walk.ndim, walk.size, walk.table, walk.entries = 1, table[entries].start, table, entries
    walk.axes[0] = Axis(walk.size // entries, run.step, run.mask_step)
    if walk.size == entries:
        walk.axes[0].step = FAR_APART


cdef Location look_up(const Walk* walk, intp index) noexcept nogil:
    cdef const Entry* entry = walk.table + (index if walk.entries == walk.size else 0)
    cdef intp count = 1 if walk.entries == walk.size else walk.entries, half
    while count > 1:
        half = count // 2
        entry += half if entry[half].start <= index else 0
        count -= half
    cdef intp skipped = index - entry.start
    return Location(
        entry.offset + skipped * walk.axes[0].step,
        entry.mask_offset + skipped * walk.axes[0].mask_step, entry[1].start - index,
    )


cdef inline Location location_of(const Walk* walk, intp index) noexcept nogil:
    cdef Location found = Location(0, 0, 0)
    cdef intp digit
    if walk.table != NULL:
        return look_up(walk, index)
    for d in range(walk.ndim):
        digit = index
        if d < walk.ndim - 1:
            index //= walk.axes[d].size
            digit -= index * walk.axes[d].size
        found.offset += digit * walk.axes[d].step
        found.mask_offset += digit * walk.axes[d].mask_step
        if d == 0:
            found.run = walk.axes[0].size - digit
    return found
