# Copies a rectangle of an operand with any steps into a contiguous tile.

cdef inline void pack_items(
    const char* base, intp row_step, intp col_step, intp rows, intp cols, intp itemsize, char* tile
) noexcept nogil:
    if row_step == cols * col_step:
        pack(base, col_step, rows * cols, itemsize, tile)
    elif cols < min(rows, 12) or (rows > 1 and 0 < llabs(row_step) < CACHE_LINE < llabs(col_step)):
        for col in range(cols):
            pack_run(
                base + col * col_step, row_step, rows, itemsize, tile + col * itemsize,
                cols * itemsize,
            )
    else:
        for row in range(rows):
            pack(base + row * row_step, col_step, cols, itemsize, tile + row * cols * itemsize)


cdef void pack_tile(
    const char* base, intp row_step, intp col_step, intp rows, intp cols, intp itemsize, char* tile
) noexcept nogil:
    if itemsize == 1:
        pack_items(base, row_step, col_step, rows, cols, 1, tile)
    elif itemsize == 2:
        pack_items(base, row_step, col_step, rows, cols, 2, tile)
    elif itemsize == 4:
        pack_items(base, row_step, col_step, rows, cols, 4, tile)
    elif itemsize == 8:
        pack_items(base, row_step, col_step, rows, cols, 8, tile)
    else:
        pack_items(base, row_step, col_step, rows, cols, 16, tile)
