# Transposes matrices of keys in registers.

cdef enum:
    MAX_STRIP = 8  # columns at a time: more would spill registers on AVX2


cdef inline flags slots_with(int bit) noexcept nogil:
    return less(splat(0), vand(load(SLOT_NUMBERS), splat(bit)))


cdef inline void exchange_blocks(vec* v, int strip, int distance) noexcept nogil:
    """Exchange one bit of the vector number with the same bit of the slot number."""
    cdef int low
    if distance < strip:
        for pair in range(strip // 2):
            low = pair + (pair & -distance)
            v[low], v[low + distance] = (
                where(slots_with(distance), swap_slots(v[low + distance], distance), v[low]),
                where(slots_with(distance), v[low + distance], swap_slots(v[low], distance)),
            )


cdef inline void transpose_strip(
    const key_t* source, intp cols, int strip, intp wanted, key_t* target, intp pitch
) noexcept nogil:
    """The first `strip` columns of WIDTH rows. Shifted loads stack them as square blocks."""
    cdef vec v[MAX_STRIP]
    for row in range(strip):
        v[row] = load(source + row * cols)
        for block in range(1, WIDTH // strip):
            v[row] = where(
                less(load(SLOT_NUMBERS), splat(block * strip)),
                v[row],
                load(source + row * cols + block * strip * (cols - 1)),
            )
    exchange_blocks(v, strip, 4)
    exchange_blocks(v, strip, 2)
    exchange_blocks(v, strip, 1)
    for row in range(strip):
        if row < wanted:
            store(target + row * pitch, v[row])


cdef void transpose(
    const key_t* source, intp matrices, intp cols, key_t* target, intp pitch
) noexcept nogil:
    """Transpose WIDTH x cols matrices and lay them side by side. Reads up to a vector too far."""
    cdef int wide = min(<int>WIDTH, <int>MAX_STRIP), narrow = min(<int>WIDTH, 4)
    cdef intp col
    for _ in range(matrices):
        col = 0
        while cols - col > narrow:
            transpose_strip(source + col, cols, wide, cols - col, target + col * pitch, pitch)
            col += wide
        if col < cols:
            transpose_strip(source + col, cols, narrow, cols - col, target + col * pitch, pitch)
        source += WIDTH * cols
        target += WIDTH
