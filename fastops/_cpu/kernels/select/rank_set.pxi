# A set of ranks that changes a little at a time, and the search for its n-th member.
#
# It is a bitmap. A cursor remembers a word and the members before it, so a search starts where the
# last one ended, and nearly always stays there. To bound the worst case, a large bitmap also counts
# the members in each 64 words, each 64 of those, and so on.
#
# Needs memory.

cdef enum:
    MAX_LEVELS = 4  # enough for 2**32 ranks

ctypedef struct RankSet:
    uint64_t* words
    uint32_t** totals  # for each level
    int levels
    # If not NULL, the set is only those of `words` that are in one of these two.
    const uint64_t* before
    const uint64_t* after

ctypedef struct Cursor:
    intp start  # the first rank of a word
    intp below


cdef inline int block_bits(int level) noexcept nogil:
    return 12 + 6 * level


cdef RankSet take_rank_set(Scratch owner, intp ranks, intp longest_walk) except *:
    """A search should pass about `longest_walk` words or blocks at most."""
    cdef RankSet members
    members.words, members.levels = <uint64_t*>owner.take(ranks // 64 + 1, 8), 0
    members.before = members.after = NULL
    members.totals = <uint32_t**>owner.take(MAX_LEVELS, sizeof(void*))
    while members.levels < MAX_LEVELS and ranks >> block_bits(members.levels - 1) > longest_walk:
        members.totals[members.levels] = <uint32_t*>owner.take(
            (ranks >> block_bits(members.levels)) + 1, 4
        )
        members.levels += 1
    return members


cdef inline void clear_set(const RankSet* members, intp last_rank) noexcept nogil:
    memset(members.words, 0, 8 * (last_rank // 64 + 1))
    for level in range(members.levels):
        memset(members.totals[level], 0, 4 * ((last_rank >> block_bits(level)) + 1))


cdef inline void change_set(
    const RankSet* members, int levels, intp rank, int change
) noexcept nogil:
    """Add (1) or remove (-1). The last rank may come and go with 0, if it is never sought."""
    members.words[rank >> 6] ^= 1ULL << (rank & 63)
    for level in range(levels):
        members.totals[level][rank >> block_bits(level)] += change


cdef inline uint64_t word_at(const RankSet* members, intp rank) noexcept nogil:
    cdef intp i = rank >> 6
    if members.before == NULL:
        return members.words[i]
    return members.words[i] & (members.before[i] ^ members.after[i])


cdef Cursor walk_to(RankSet members, Cursor cursor, intp n) noexcept nogil:
    """Each step passes the largest aligned block that does not hold the n-th member."""
    cdef intp step, count, total
    while cursor.below > n:
        step, count = 64, count_bits(word_at(&members, cursor.start - 64))
        for level in range(members.levels):
            if cursor.start & ((1LL << block_bits(level)) - 1):
                break
            total = members.totals[level][(cursor.start >> block_bits(level)) - 1]
            if cursor.below - total <= n:
                break
            step, count = 1LL << block_bits(level), total
        cursor = Cursor(cursor.start - step, cursor.below - count)
    while True:
        step, count = 64, count_bits(word_at(&members, cursor.start))
        if cursor.below + count > n:
            return cursor
        for level in range(members.levels):
            total = members.totals[level][cursor.start >> block_bits(level)]
            if cursor.start & ((1LL << block_bits(level)) - 1) or cursor.below + total > n:
                break
            step, count = 1LL << block_bits(level), total
        cursor = Cursor(cursor.start + step, cursor.below + count)


cdef inline intp nth_member(const RankSet* members, Cursor* cursor, intp n) noexcept nogil:
    if <size_t>(n - cursor.below) >= <size_t>count_bits(word_at(members, cursor.start)):
        cursor[0] = walk_to(members[0], cursor[0], n)
    return cursor.start + nth_bit(word_at(members, cursor.start), n - cursor.below)
