# Sorting networks. They take the same steps on any data, so no input is slow.
#
# A bundle is a stack of vectors whose columns are sorted side by side. Functions on `vec* v` are
# inlined with constant sizes, which keeps `v` in registers.
#
# Needs load/transpose.

cdef enum:
    BLOCK_ROWS = 16  # sorted in registers at once
    SMALL_SORT = BLOCK_ROWS * WIDTH


cdef inline void order(vec* v, int low, int high) noexcept nogil:
    cdef vec smaller = vmin(v[low], v[high])
    v[low], v[high] = smaller, larger(v[low], v[high], smaller)


cdef inline void batcher_level(vec* v, int rows, int run, int distance) noexcept nogil:
    cdef int low
    for pair in range(BLOCK_ROWS // 2):
        low = pair + (pair & -distance) + (distance if distance < run else 0)
        if low + distance < rows and low // (2 * run) == (low + distance) // (2 * run):
            order(v, low, low + distance)


cdef inline void sort_rows(vec* v, int rows) noexcept nogil:
    """Batcher's odd-even merge sort, for up to BLOCK_ROWS rows."""
    batcher_level(v, rows, 1, 1)
    if rows > 2:
        batcher_level(v, rows, 2, 2)
        batcher_level(v, rows, 2, 1)
    if rows > 4:
        batcher_level(v, rows, 4, 4)
        batcher_level(v, rows, 4, 2)
        batcher_level(v, rows, 4, 1)
    if rows > 8:
        batcher_level(v, rows, 8, 8)
        batcher_level(v, rows, 8, 4)
        batcher_level(v, rows, 8, 2)
        batcher_level(v, rows, 8, 1)


cdef inline void bitonic_level(vec* v, int rows, int distance) noexcept nogil:
    if distance < rows:
        for pair in range(rows // 2):
            order(v, pair + (pair & -distance), pair + (pair & -distance) + distance)


cdef inline void sort_bitonic_rows(vec* v, int rows) noexcept nogil:
    bitonic_level(v, rows, 8)
    bitonic_level(v, rows, 4)
    bitonic_level(v, rows, 2)
    bitonic_level(v, rows, 1)


ctypedef struct Blocks:  # side by side in the source
    const key_t* source
    const intp* offsets  # of each row
    vec* bundles
    intp count
    intp height  # from one bundle to the next


cdef inline void sort_blocks(Blocks blocks, int rows) noexcept nogil:
    cdef vec v[BLOCK_ROWS]
    for block in range(blocks.count):
        for row in range(rows):
            v[row] = load(blocks.source + block * WIDTH + blocks.offsets[row])
        sort_rows(v, rows)
        for row in range(rows):
            blocks.bundles[block * blocks.height + row] = v[row]


cdef inline void sort_one_of_four(Blocks blocks, intp rows, int most) noexcept nogil:
    if rows == most:
        sort_blocks(blocks, most)
    elif rows == most - 1:
        sort_blocks(blocks, most - 1)
    elif rows == most - 2:
        sort_blocks(blocks, most - 2)
    else:
        sort_blocks(blocks, most - 3)


cdef void sort_few(
    const key_t* source, const intp* offsets, intp rows, vec* bundles, intp count, intp height
) noexcept nogil:
    """Each size up to BLOCK_ROWS has a network of its own."""
    cdef Blocks blocks = Blocks(source, offsets, bundles, count, height)
    if rows > 12:
        sort_one_of_four(blocks, rows, 16)
    elif rows > 8:
        sort_one_of_four(blocks, rows, 12)
    elif rows > 4:
        sort_one_of_four(blocks, rows, 8)
    else:
        sort_one_of_four(blocks, rows, 4)


cdef inline void merge_pass(vec* bundle, intp step, int rows, bint mirrored) noexcept nogil:
    """Split rows * step rows into `rows` bitonic parts, each below the next."""
    cdef vec v[BLOCK_ROWS]
    cdef vec* lower
    cdef vec* upper
    cdef int half = rows // 2
    for offset in range(step):
        lower = bundle + offset
        upper = bundle + half * step + (step - 1 - offset if mirrored else offset)
        for row in range(half):
            v[row] = lower[row * step]
            v[half + row] = upper[row * step]
        for row in range(half):
            order(v, row, rows - 1 - row if mirrored else half + row)
        sort_bitonic_rows(v, half)
        sort_bitonic_rows(v + half, half)
        for row in range(half):
            lower[row * step] = v[row]
            upper[row * step] = v[half + row]


cdef inline void split(vec* bundle, intp step, intp parts, bint mirrored) noexcept nogil:
    if parts == 2:
        merge_pass(bundle, step, 2, mirrored)
    elif parts == 4:
        merge_pass(bundle, step, 4, mirrored)
    elif parts == 8:
        merge_pass(bundle, step, 8, mirrored)
    else:
        merge_pass(bundle, step, BLOCK_ROWS, mirrored)


cdef void merge(vec* bundle, intp size, intp first, intp last, bint mirrored) noexcept nogil:
    """Put rows first..last in their places, given two sorted halves (`mirrored`) or bitonic rows.

    `size` is a power of two. Parts that hold no wanted row are left unsorted.
    """
    if size == BLOCK_ROWS:
        merge_pass(bundle, 1, BLOCK_ROWS, False)
        return
    cdef intp parts = min(size // BLOCK_ROWS, <intp>BLOCK_ROWS), step = size // parts, start = 0
    if mirrored:
        split(bundle, step, parts, True)
    else:
        split(bundle, step, parts, False)
    while start <= last and start < size:
        if start + step > first:
            merge(bundle + start, step, first - start, last - start, False)
        start += step


cdef inline void sort_bitonic(vec* bundle, intp size, intp first, intp last) noexcept nogil:
    """`merge` of bitonic rows, from four of them."""
    if size == 4:
        merge_pass(bundle, 1, 4, False)
    elif size == 8:
        merge_pass(bundle, 1, 8, False)
    else:
        merge(bundle, size, first, last, False)


cdef inline intp bundle_rows(intp rows) noexcept nogil:
    """The height of a bundle for so many rows. Those beyond them must hold KEY_MAX, and keep it."""
    cdef intp size = 4
    while size < rows:
        size *= 2
    return size


cdef void sort_bundle(
    const key_t* source, const intp* offsets, intp rows, vec* bundle, intp first, intp last
) noexcept nogil:
    """Sort the rows at some offsets into a bundle, so far as to place rows first..last."""
    cdef intp half, kept
    if rows <= BLOCK_ROWS:
        sort_few(source, offsets, rows, bundle, 1, 0)
    else:
        half = bundle_rows(rows) // 2
        kept = clamp(bundle_rows(last + 1), BLOCK_ROWS, half)
        sort_bundle(source, offsets, half, bundle, 0, kept - 1)
        sort_bundle(
            source, offsets + half, rows - half, bundle + half, 0, min(kept, rows - half) - 1
        )
        if last < kept:  # the smallest rows of the whole are among the smallest of each half
            for row in range(kept):
                bundle[row] = vmin(bundle[row], bundle[half + kept - 1 - row])
            merge(bundle, kept, first, last, False)
        else:
            merge(bundle, 2 * half, first, last, True)


cdef inline void merge_columns(vec* v, int rows, int span) noexcept nogil:
    """Merge sorted runs of span / 2 columns into runs of `span` columns."""
    cdef flags upper = slots_with(span // 2)
    cdef vec other, low, high
    cdef int distance = span // 4
    for row in range((rows + 1) // 2):
        other = swap_slots(v[rows - 1 - row], span - 1)
        low = vmin(v[row], other)
        high = larger(v[row], other, low)
        v[rows - 1 - row] = swap_slots(where(upper, low, high), span - 1)
        v[row] = where(upper, high, low)
    while distance:
        upper = slots_with(distance)
        for row in range(rows):
            other = swap_slots(v[row], distance)
            v[row] = where(upper, vmax(v[row], other), vmin(v[row], other))
        distance //= 2
    sort_bitonic_rows(v, rows)


cdef inline void sort_as_rows(
    const key_t* keys, intp count, int rows, key_t* bundle
) noexcept nogil:
    cdef vec v[BLOCK_ROWS]
    cdef int span = 2
    for row in range(rows):
        v[row] = where(
            less(load(SLOT_NUMBERS), splat(count - row * WIDTH)),
            load(keys + row * WIDTH),
            splat(KEY_MAX),
        )
    sort_rows(v, rows)
    while span <= WIDTH:
        merge_columns(v, rows, span)
        span *= 2
    for row in range(rows):
        store(bundle + row * WIDTH, v[row])


ctypedef struct SmallSort:
    key_t bundle[SMALL_SORT]  # ranks run down one column after another
    int row_bits


cdef void sort_small(const key_t* keys, intp count, SmallSort* result) noexcept nogil:
    """Sort up to SMALL_SORT keys. No need to pad them."""
    if count <= WIDTH:
        result.row_bits = 0
        sort_as_rows(keys, count, 1, result.bundle)
    elif count <= 2 * WIDTH:
        result.row_bits = 1
        sort_as_rows(keys, count, 2, result.bundle)
    elif count <= 4 * WIDTH:
        result.row_bits = 2
        sort_as_rows(keys, count, 4, result.bundle)
    elif count <= 8 * WIDTH:
        result.row_bits = 3
        sort_as_rows(keys, count, 8, result.bundle)
    else:
        result.row_bits = 4
        sort_as_rows(keys, count, BLOCK_ROWS, result.bundle)


cdef inline key_t key_at(const SmallSort* result, intp rank) noexcept nogil:
    cdef intp row = rank & ((1 << result.row_bits) - 1)
    return result.bundle[row * WIDTH + (rank >> result.row_bits)]
