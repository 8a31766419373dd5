# Reads blocks of a source as matrices of keys: in the order that suits memory, and then transposed
# if the caller wants the other one.

cdef enum:
    STAGE_KEYS = 4096 // KEY_BYTES  # transposed at a time, well within L1
    PREFETCH_BYTES = 4096  # about what memory delivers within its latency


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
        # `encode` prefetches where each vector starts, which misses the end of an unaligned row.
        prefetch(<const void*>(
            <uintptr_t>source.items + offset + row * rows.step + ahead + run_bytes - 1
        ))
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
    if rows.count < min(<intp>WIDTH, rows.walk.size):  # a part of each run, too short for a vector
        read_scattered(source, rows, cols, keys, pitch)
        return
    cdef intp col = 0, count, most = stage_cols(rows.count)
    while col < cols.count:
        count = min(most, cols.count - col)
        read_block(source, Span(cols.walk, cols.start + col, count), rows, stage, rows.count)
        transpose(stage, vectors(count), rows.count, keys + col, pitch)
        col += count
