# The ranks in a box, without adding or removing any.
#
# For each axis and each index along it, a table has the set of ranks that lie before that index.
# The difference of two such sets is a slab, and a box is where its slabs meet. A step only
# counts among the ranks that come and go, which a transposed copy holds next to each other.
#
# Needs memory, select/ranking, select/rank_set, windows/tiles.

cdef enum:
    MOST_TABLE_BYTES = 4 << 20  # of which a search reads only a few words
    RANKS_AT_ONCE = 16

ctypedef struct Slabs:
    uint64_t* tables  # or NULL. For each axis in turn: indices x words
    intp words
    uint32_t* columns  # the ranks, with the last axis first
    intp rows


cdef inline intp table_rows(const Grid* grid, int number) noexcept nogil:
    return grid.axes[number].tile + grid.axes[number].length


cdef Slabs take_slabs(Scratch owner, const Grid* grid) except *:
    cdef intp keys = grid.steps[0]
    cdef Slabs slabs = Slabs(NULL, keys // 64 + 1, NULL, keys // grid.steps[grid.last - 1])
    cdef intp rows = 0
    for number in range(1, grid.last + 1):
        rows += table_rows(grid, number)
    if 8 * rows * slabs.words <= MOST_TABLE_BYTES:
        slabs.tables = <uint64_t*>owner.take(rows * slabs.words, 8)
        slabs.columns = <uint32_t*>owner.take(keys + RANKS_AT_ONCE, 4)
    return slabs


cdef void fill_slabs(
    Slabs slabs, const Grid* grid, const Stretch* tile, const Ranking* ranking, intp keys
) noexcept nogil:
    cdef uint64_t* table = slabs.tables
    cdef uint64_t* row
    cdef intp words = slabs.words, step, outer
    for number in range(1, grid.last + 1):
        step, outer = grid.steps[number], grid.steps[number - 1]
        memset(table, 0, 8 * words)
        for index in range(tile[number].extent):
            row = table + (index + 1) * words
            memcpy(row, row - words, 8 * words)
            for block in range(divide_up(keys - index * step, outer)):
                start = block * outer + index * step
                for rank in ranking.ranks[start:min(start + step, keys)]:
                    row[rank >> 6] |= 1ULL << (rank & 63)
        table += table_rows(grid, number) * words
    step = grid.steps[grid.last - 1]
    for index in range(tile[grid.last].extent):
        for line in range(divide_up(keys, step)):
            slabs.columns[index * slabs.rows + line] = ranking.ranks[line * step + index]


cdef const uint64_t* meet_slabs(
    Slabs slabs, const Grid* grid, intp corner, uint64_t* words
) noexcept nogil:
    """Fill `words` with the ranks that a line's windows lie among. Returns the last axis' table."""
    cdef const uint64_t* table = slabs.tables
    cdef const uint64_t* before
    cdef const uint64_t* after
    memset(words, 0xFF, 8 * slabs.words)
    for number in range(1, grid.last):
        before = table + corner % grid.steps[number - 1] // grid.steps[number] * slabs.words
        after = before + grid.axes[number].length * slabs.words
        for i in range(slabs.words):
            words[i] &= before[i] ^ after[i]
        table += table_rows(grid, number) * slabs.words
    return table


cdef inline intp more_below(
    const uint32_t* coming, const uint32_t* going, int32_t count, uint32_t limit
) noexcept nogil:
    """It reads whole multiples of RANKS_AT_ONCE, which leaves no scalar remainder."""
    cdef int32_t change = 0, i
    for i in range((count + RANKS_AT_ONCE - 1) & -RANKS_AT_ONCE):
        change += ((coming[i] < limit) - (going[i] < limit)) & -(i < count)
    return change
