# Reads blocks of a source as matrices of keys: in the order that suits memory, and then transposed
# if the caller wants the other one.
#
# Needs load/encode, load/walk, load/source, load/masks, load/gather, load/transpose.

cdef enum:
    STAGE_KEYS = 4096 // KEY_BYTES  # transposed at a time, well within L1
    PREFETCH_BYTES = 8192  # what memory delivers within its latency and the work on one block


cdef void read_masked_run(
    Source* source, intp offset, intp mask_offset, Axis run, key_t* keys, intp ahead
) noexcept nogil:
    cdef char room[MASK_CHUNK + 16]
    cdef intp most = run.size if is_plain_mask(source, run.mask_step) else <intp>MASK_CHUNK
    cdef intp done = 0, count
    while done < run.size:
        count = min(most, run.size - done)
        mask = mask_run(source, mask_offset + done * run.mask_step, run.mask_step, count, room)
        if encode(
            &source.code, source.items + offset + done * run.step, mask, keys + done, count, ahead
        ):
            source.collided = True
        done += count


cdef inline void read_rectangle(
    Source* source, intp offset, intp mask_offset, Axis rows, Axis cols, key_t* keys, intp pitch
) noexcept nogil:
    cdef intp run_bytes = cols.size * cols.step, ahead = PREFETCH_BYTES
    if continues(cols, rows):
        if pitch == cols.size:
            cols.size *= rows.size
            rows.size = 1
    elif rows.size > 1 and run_bytes < ahead:
        ahead = divide_up(ahead, run_bytes) * rows.step
    cdef Runs runs = Runs(rows.size, cols.size, rows.step, pitch, ahead)
    if source.mask == NULL:
        if encode_runs(&source.code, source.items + offset, NULL, keys, &runs):
            source.collided = True
        return
    for row in range(rows.size):
        read_masked_run(
            source, offset + row * rows.step, mask_offset + row * rows.mask_step, cols,
            keys + row * pitch, ahead,
        )


cdef inline void read_block(
    Source* source, Span rows, Span cols, key_t* keys, intp pitch
) noexcept nogil:
    """Load a block whose columns run in the source's direction."""
    cdef intp row = 0, col
    cdef Axis down = rows.walk.axes[0], along = cols.walk.axes[0]
    cdef Location top, left
    if not source.contiguous:
        read_scattered(source, rows, cols, keys, pitch)
        return
    while row < rows.count:
        top = location_of(rows.walk, rows.start + row)
        down.size = min(top.run, rows.count - row)
        col = 0
        while col < cols.count:
            left = location_of(cols.walk, cols.start + col)
            along.size = min(left.run, cols.count - col)
            read_rectangle(
                source, top.offset + left.offset, top.mask_offset + left.mask_offset, down, along,
                keys + row * pitch + col, pitch,
            )
            col += along.size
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
