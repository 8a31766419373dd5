# Reads blocks of an array of any layout as matrices of keys.
#
# The array is seen as lanes x positions, each a `Walk` over some of its axes. A block is read in
# the order that suits memory, then transposed if the caller wants the other one.

cdef enum:
    MAX_AXES = 64
    GATHER_CHUNK = 256  # items fetched one by one before they are encoded together
    STAGE_KEYS = 4096 // KEY_BYTES  # transposed at a time, well within L1
    PREFETCH_BYTES = 4096  # about what memory delivers within its latency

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
        if min(lanes.size, positions.size) < 2 * WIDTH:  # too few to gather a row of
            source.across = lanes.size > positions.size
        else:
            source.across = lanes_are_closer(source)


cdef inline bint lanes_are_closer(const Source* source) noexcept nogil:
    """Whether neighbouring lanes lie closer in memory than neighbours within a lane."""
    cdef intp between = labs(source.lanes.axes[0].step)
    return source.lanes.size > 1 and between < labs(source.positions.axes[0].step)


cdef inline void gather(
    const char* base, const intp* offsets, intp count, intp itemsize, char* target
) noexcept nogil:
    for i in range(count):
        memcpy(target + i * itemsize, base + offsets[i], itemsize)


cdef void load_scattered(
    Source* source, Place origin, const intp* offsets, const intp* mask_offsets, intp count,
    key_t* keys,
) noexcept nogil:
    """Load up to GATHER_CHUNK items from given offsets."""
    cdef key_t items[GATHER_CHUNK]
    cdef char mask[GATHER_CHUNK]
    if source.code.itemsize == KEY_BYTES:
        gather(source.items + origin.offset, offsets, count, KEY_BYTES, <char*>items)
    else:
        gather(source.items + origin.offset, offsets, count, KEY_BYTES // 2, <char*>items)
    if source.mask != NULL:
        gather(source.mask + origin.mask_offset, mask_offsets, count, 1, mask)
    if encode(&source.code, <char*>items, mask if source.mask != NULL else NULL, keys, count, 0):
        source.collided = True


cdef void list_offsets(Span span, intp* offsets, intp* mask_offsets) noexcept nogil:
    cdef const Walk* walk = span.walk
    cdef Axis inner = walk.axes[0]
    cdef intp done = 0, run, period = inner.size
    cdef intp whole_runs = 0  # how many more follow at one step of the second axis
    cdef Place place
    while done < span.count:
        if whole_runs > 0:
            place.offset += walk.axes[1].step
            place.mask_offset += walk.axes[1].mask_step
            whole_runs -= 1
        else:
            place = find_place(walk, span.start + done)
            if walk.ndim > 1 and place.run == period:
                whole_runs = walk.axes[1].size - 1
                whole_runs -= (span.start + done) // period % walk.axes[1].size
        run = min(place.run, span.count - done)
        for i in range(run):
            offsets[done + i] = place.offset + i * inner.step
            mask_offsets[done + i] = place.mask_offset + i * inner.mask_step
        done += run


cdef void read_scattered(
    Source* source, Span rows, Span cols, key_t* keys, intp pitch
) noexcept nogil:
    cdef intp offsets[GATHER_CHUNK]
    cdef intp mask_offsets[GATHER_CHUNK]
    cdef intp col = 0, count
    while col < cols.count:
        count = min(GATHER_CHUNK, cols.count - col)
        list_offsets(Span(cols.walk, cols.start + col, count), offsets, mask_offsets)
        for row in range(rows.count):
            load_scattered(
                source, find_place(rows.walk, rows.start + row), offsets, mask_offsets, count,
                keys + row * pitch + col,
            )
        col += count


cdef inline void read_rectangle(
    Source* source, intp offset, intp mask_offset, Axis rows, intp cols, key_t* keys, intp pitch
) noexcept nogil:
    cdef intp run_bytes = cols * source.code.itemsize, ahead = PREFETCH_BYTES
    cdef const char* mask = NULL
    if rows.step == run_bytes and (source.mask == NULL or rows.mask_step == cols):
        if pitch == cols:
            cols *= rows.size
            rows.size = 1
    elif rows.size > 1 and run_bytes < PREFETCH_BYTES:
        ahead = divide_up(PREFETCH_BYTES, run_bytes) * rows.step
    for row in range(rows.size):
        if source.mask != NULL:
            mask = source.mask + mask_offset + row * rows.mask_step
        if encode(
            &source.code, source.items + offset + row * rows.step, mask, keys + row * pitch, cols,
            ahead,
        ):
            source.collided = True


cdef inline void read_block(
    Source* source, Span rows, Span cols, key_t* keys, intp pitch
) noexcept nogil:
    """Load a block whose columns run in the source's direction."""
    cdef intp row = 0, col, width
    cdef Axis down = rows.walk.axes[0]
    cdef Place top, left
    if not source.contiguous:
        read_scattered(source, rows, cols, keys, pitch)
        return
    while row < rows.count:
        top = find_place(rows.walk, rows.start + row)
        down.size = min(top.run, rows.count - row)
        col = 0
        while col < cols.count:
            left = find_place(cols.walk, cols.start + col)
            width = min(left.run, cols.count - col)
            read_rectangle(
                source, top.offset + left.offset, top.mask_offset + left.mask_offset, down, width,
                keys + row * pitch + col, pitch,
            )
            col += width
        row += down.size


cdef inline intp stage_cols(intp rows) noexcept nogil:
    return max(1, STAGE_KEYS // (rows * WIDTH)) * WIDTH


cdef inline intp stage_keys(intp rows) noexcept nogil:
    """The scratch that `load_block` needs to transpose up to so many rows."""
    return max(STAGE_KEYS, rows * WIDTH) + 2 * WIDTH


cdef inline void load_block(
    Source* source, Span rows, Span cols, key_t* keys, intp pitch, key_t* stage
) noexcept nogil:
    """Load lanes x positions, or positions x lanes. Rows may get junk up to a whole vector."""
    if source.across == (cols.walk == &source.lanes):
        read_block(source, rows, cols, keys, pitch)
        return
    cdef intp col = 0, count, most = stage_cols(rows.count)
    while col < cols.count:
        count = min(most, cols.count - col)
        read_block(source, Span(cols.walk, cols.start + col, count), rows, stage, rows.count)
        transpose(stage, vectors(count), rows.count, keys + col, pitch)
        col += count
