# Reads items that do not lie next to each other: packs a chunk of them, then encodes it.
#
# Needs packing, load/encode, load/walk, load/source, load/masks.

cdef enum:
    GATHER_CHUNK = 2048 // KEY_BYTES

ctypedef struct Pattern:  # where the items of a chunk are
    intp count
    intp step
    intp mask_step
    const intp* offsets  # if NULL, the steps apply
    const intp* mask_offsets


cdef inline const char* gather(
    const char* base, intp step, const intp* offsets, intp count, intp itemsize, char* target
) noexcept nogil:
    """`itemsize` is a constant."""
    if offsets != NULL:
        for i in range(count):
            memcpy(target + i * itemsize, base + offsets[i], itemsize)
    elif step == itemsize:
        return base
    else:
        pack(base, step, count, itemsize, target)
    return target


cdef void load_scattered(
    Source* source, intp offset, intp mask_offset, const Pattern* pattern, key_t* keys
) noexcept nogil:
    cdef key_t packed[GATHER_CHUNK]
    cdef char packed_mask[GATHER_CHUNK + 16]
    cdef const char* items = source.items + offset
    cdef const char* mask = NULL
    cdef intp count = pattern.count
    if source.code.itemsize == KEY_BYTES:
        items = gather(items, pattern.step, pattern.offsets, count, KEY_BYTES, <char*>packed)
    else:
        items = gather(items, pattern.step, pattern.offsets, count, KEY_BYTES // 2, <char*>packed)
    if pattern.offsets == NULL:
        mask = mask_run(source, mask_offset, pattern.mask_step, count, packed_mask)
    elif source.mask != NULL:
        for i in range(count):
            packed_mask[i] = mask_item(source, mask_offset + pattern.mask_offsets[i])
        mask = packed_mask
    if encode(&source.code, items, mask, keys, count, 0):
        source.collided = True


cdef void list_offsets(Span span, intp* offsets, intp* mask_offsets) noexcept nogil:
    """For a table or several axes. In a plane of the inner two, it counts like an odometer."""
    if span.walk.table != NULL:
        for i in range(span.count):
            found = look_up(span.walk, span.start + i)
            offsets[i], mask_offsets[i] = found.offset, found.mask_offset
        return
    cdef Axis inner = span.walk.axes[0], outer = span.walk.axes[1]
    cdef intp plane = inner.size * outer.size, done = 0, stop, left, offset, mask_offset
    cdef intp jump = outer.step - (inner.size - 1) * inner.step
    cdef intp mask_jump = outer.mask_step - (inner.size - 1) * inner.mask_step
    while done < span.count:
        found = location_of(span.walk, span.start + done)
        offset, mask_offset, left = found.offset, found.mask_offset, found.run
        stop = min(span.count, done + plane - (span.start + done) % plane)
        for i in range(done, stop):
            offsets[i], mask_offsets[i] = offset, mask_offset
            left -= 1
            offset += inner.step if left else jump
            mask_offset += inner.mask_step if left else mask_jump
            left = left if left else inner.size
        done = stop


cdef void read_scattered(
    Source* source, Span rows, Span cols, key_t* keys, intp pitch
) noexcept nogil:
    cdef intp offsets[GATHER_CHUNK]
    cdef intp mask_offsets[GATHER_CHUNK]
    cdef Axis inner = cols.walk.axes[0]
    cdef Pattern pattern = Pattern(0, inner.step, inner.mask_step, NULL, NULL)
    cdef Location left = Location(0, 0, 0), top
    cdef intp col = 0
    if (cols.walk.ndim > 1 or cols.walk.table != NULL) and inner.size < LONG_RUN:
        pattern.offsets, pattern.mask_offsets = &offsets[0], &mask_offsets[0]
    while col < cols.count:
        pattern.count = min(GATHER_CHUNK, cols.count - col)
        if pattern.offsets != NULL:
            list_offsets(Span(cols.walk, cols.start + col, pattern.count), offsets, mask_offsets)
        else:
            left = location_of(cols.walk, cols.start + col)
            pattern.count = min(pattern.count, left.run)
        for row in range(rows.count):
            top = location_of(rows.walk, rows.start + row)
            load_scattered(
                source, top.offset + left.offset, top.mask_offset + left.mask_offset, &pattern,
                keys + row * pitch + col,
            )
        col += pattern.count
