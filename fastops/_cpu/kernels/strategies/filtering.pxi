# One thread's share of a pass over a long lane: it counts runs of keys against the brackets, and
# keeps the keys inside in chunks that it reserves.
#
# Needs memory, select/passes, strategies/brackets.

cdef enum:
    SHARING_BRACKETS = 4  # a partition halves their work, and costs as much as one or two of them

ctypedef struct Progress:  # one thread in one bracket
    key_t low  # copies: the bracket's own cache line moves to whichever thread reserves a chunk
    key_t high
    bint keeps
    Tally tally
    key_t* cursor
    key_t* end
    bint spilled


cdef void renew_chunk(Bracket* bracket, Progress* progress) noexcept nogil:
    """The rest of the last one is filled with keys that sort last."""
    fill_keys(progress.cursor, progress.end - progress.cursor, KEY_MAX)
    cdef intp start = add_size(&bracket.reserved, bracket.chunk)
    progress.keeps = start < bracket.capacity
    progress.cursor = progress.end = NULL
    if progress.keeps:
        progress.cursor, progress.end = bracket.kept + start, bracket.kept + start + bracket.chunk
        for line in range(WRITE_AHEAD // CACHE_LINE):
            prefetch_to_write(<const void*>(<uintptr_t>progress.cursor + line * CACHE_LINE))


cdef inline void filter_run(
    Bracket* bracket, Progress* progress, const key_t* keys, intp count
) noexcept nogil:
    cdef intp step
    cdef Tally tally
    while count:
        if progress.keeps and progress.end - progress.cursor < MIN_ROOM:
            renew_chunk(bracket, progress)
        step = min(count, (progress.end - progress.cursor) & -STRIDE)
        if step:
            tally = keep_range(keys, step, progress.low, progress.high, progress.cursor)
            progress.cursor += tally.inside
        else:
            step = count
            tally = count_range(keys, step, progress.low, progress.high)
            progress.spilled |= tally.inside > 0
        progress.tally.below += tally.below
        progress.tally.inside += tally.inside
        keys += step
        count -= step


cdef void filter_among(
    Bracket* brackets, Progress* progress, int bracket_count, key_t* keys, intp count, key_t* spare
) noexcept nogil:
    """Many brackets share a partition, and each then sees only its own side. Destroys the run."""
    if bracket_count < SHARING_BRACKETS:
        for b in range(bracket_count):
            filter_run(&brackets[b], &progress[b], keys, count)
        return
    cdef int half = bracket_count // 2
    cdef intp below = partition(keys, count, progress[half].low, spare), rest = count - below
    pad_run(keys, below)
    filter_among(brackets, progress, half, keys, below, spare + rest)
    for b in range(half, bracket_count):
        progress[b].tally.below += below
    pad_run(spare, rest)
    filter_among(brackets + half, progress + half, bracket_count - half, spare, rest, keys)


cdef void hand_in(Bracket* bracket, const Progress* progress) noexcept nogil:
    bracket.tally.below += progress.tally.below
    bracket.tally.inside += progress.tally.inside
    bracket.reserved = min(bracket.reserved, bracket.capacity)
    if progress.spilled:
        bracket.kept = NULL
    if bracket.kept == NULL:
        return
    if progress.end == bracket.kept + bracket.reserved:
        bracket.reserved = progress.cursor - bracket.kept
    else:
        fill_keys(progress.cursor, progress.end - progress.cursor, KEY_MAX)
