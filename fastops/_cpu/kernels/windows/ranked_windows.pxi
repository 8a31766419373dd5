# Any window: long, of any shape, or with bounds of its own for each output.
#
# 1. Rank all the keys of a lane's tile, by one sort.
# 2. Slide along each line, with the ranks in the window as a set. A step adds and removes one for
#    each run of the window's shape. A box of many runs only counts them: see box_members.pxi.
# 3. Look up the members of the wanted ranks.
# 4. For a deviation: the k + 1 keys nearest the median are neighbours in the set. Gallop from
#    where the last window had the first of them.
#
# Needs memory, limits, select/ranking, select/rank_set, finish/ranks, finish/deviation,
# windows/tiles, windows/slider, windows/box_members.

cdef enum:
    LINE_BATCH = 256
    RUNS_AT_ONCE = 128
    FEWEST_SLAB_RUNS = 6  # fewer are added and removed sooner than tables are filled
    UNBROKEN_BATCHES = 256  # between looks for Ctrl-C

ctypedef struct Window:
    RankSet members
    Ranking ranking
    intp start  # of a bounded window, among the tile's keys
    intp stop
    intp present
    intp nans
    Cursor quantile
    Cursor nearest_first  # of step 4, like the next two
    Cursor nearest_last
    intp farther_below  # the keys below those nearest


cdef inline void change_window(
    Window* window, intp rank, int change, int levels, bint deviates
) noexcept nogil:
    cdef int counted = change * (rank < window.ranking.present)
    change_set(&window.members, levels, rank, counted)
    window.present += counted
    window.quantile.below += change * (rank < window.quantile.start)
    if deviates:
        window.nearest_first.below += change * (rank < window.nearest_first.start)
        window.nearest_last.below += change * (rank < window.nearest_last.start)
    else:
        window.nans += change * (rank < window.ranking.nans)


cdef inline void change_places(
    Window* window, intp start, intp stop, int change, int levels, bint deviates
) noexcept nogil:
    for place in range(start, stop):
        change_window(window, window.ranking.ranks[place], change, levels, deviates)


cdef inline void move_bounds(
    Window* window, intp start, intp stop, int levels, bint deviates
) noexcept nogil:
    """How many keys come and go is hard to predict, so the usual few have no branch.

    In place of those that there are not, the rank of absent keys comes or goes, to no effect.
    """
    cdef const uint32_t* ranks = window.ranking.ranks
    cdef intp first = window.start, end = window.stop, absent = window.ranking.present
    cdef intp coming = ranks[end], going = ranks[first], second = ranks[first + 1]
    change_window(window, coming if end < stop else absent, 1, levels, deviates)
    change_window(window, going if first < start else absent, -1, levels, deviates)
    change_window(window, second if first + 1 < start else absent, -1, levels, deviates)
    if (<size_t>(stop - end) > 1) | (<size_t>(start - first) > 2):
        change_places(window, end + 1, stop, 1, levels, deviates)
        change_places(window, start, first, 1, levels, deviates)
        change_places(window, first + 2, start, -1, levels, deviates)
        change_places(window, stop, end, -1, levels, deviates)
    window.start, window.stop = start, stop


cdef inline void count_changes(
    Window* window, const uint32_t* coming, const uint32_t* going, intp count, bint deviates
) noexcept nogil:
    """The counting of `change_window` for many ranks at once, which vectorises."""
    window.present += more_below(coming, going, count, window.ranking.present)
    window.quantile.below += more_below(coming, going, count, window.quantile.start)
    if deviates:
        window.nearest_first.below += more_below(coming, going, count, window.nearest_first.start)
        window.nearest_last.below += more_below(coming, going, count, window.nearest_last.start)
    elif window.ranking.nans:
        window.nans += more_below(coming, going, count, window.ranking.nans)


cdef inline void move_runs(
    Window* window, const uint32_t* ranks, const Run* runs, intp count, int levels, bint deviates
) noexcept nogil:
    cdef uint32_t going[RUNS_AT_ONCE]
    cdef uint32_t coming[RUNS_AT_ONCE]
    cdef uint32_t absent = window.ranking.present
    for i in range(count):
        going[i], coming[i] = ranks[runs[i].start], ranks[runs[i].start + runs[i].length]
    for i in range(count):
        change_set(&window.members, levels, going[i], -(going[i] < absent))
        change_set(&window.members, levels, coming[i], coming[i] < absent)
    count_changes(window, coming, going, count, deviates)


cdef inline key_t key_of_rank(Window* window, Cursor* cursor, intp rank) noexcept nogil:
    return <key_t>window.ranking.ordered[nth_member(&window.members, cursor, rank)]


cdef inline key_t deviation_of_rank(
    Window* window, Cursor* cursor, intp rank, const Encoding* code, Centres centre
) noexcept nogil:
    cdef key_t key = key_of_rank(window, cursor, rank)
    fold(code[0], &key, 1, centre, 0, 0)
    return key


cdef inline void find_nearest(
    Window* window, const Encoding* code, Centres centre, Ranks ranks, Pairs pairs, intp i
) noexcept nogil:
    """Step 4. A start is too low if the key after its run is nearer than its own first one."""
    cdef intp k = ranks.lower, low = 0, high = window.present - 1 - k, stride = 1
    cdef intp start = window.farther_below
    cdef key_t first, beyond  # deviations at the two ends of a run that is one longer
    cdef key_t before = KEY_MAX, after = KEY_MAX, lowest = KEY_MIN, highest = KEY_MIN
    while low < high:
        start = clamp(start, low, high - 1)
        first = deviation_of_rank(window, &window.nearest_first, start, code, centre)
        beyond = deviation_of_rank(window, &window.nearest_last, start + k + 1, code, centre)
        if beyond < first:
            low, before, highest = start + 1, first, beyond
            start = min(start + stride, (low + high) // 2)
        else:
            high, lowest, after = start, first, beyond
            start = max(start - stride, (low + high) // 2)
        stride *= 2 if stride < window.present else 1
    if low == 0:
        highest = deviation_of_rank(window, &window.nearest_last, k, code, centre)
    if low == window.present - 1 - k:
        lowest = deviation_of_rank(window, &window.nearest_first, low, code, centre)
    window.farther_below, pairs.lower[i] = low, max(lowest, highest)
    pairs.upper[i] = min(before, after) if ranks.upper > k else pairs.lower[i]


@cython.final
cdef class RankedWindows(Slider):
    cdef Window window
    cdef Slabs slabs
    cdef const uint32_t* first_column  # of a line, in the slabs' copy

    cdef int allocate(self, Sliding* sliding) except -1:
        cdef intp keys = sliding.grid.steps[0]
        if keys >= 0xFFFFFFFF:
            raise ValueError("a window and its neighbours must have fewer than 2**32 items")
        self.prepare_to_slide(sliding, LINE_BATCH, sliding.grid.tile_keys)
        self.window.ranking.ranks = <uint32_t*>self.take(keys + 2, 4)
        self.window.ranking.ordered = <uint64_t*>self.take(keys, 8)
        self.window.members = take_rank_set(self, keys, LIMITS.longest_walk * sliding.run_count)
        cdef intp box = 1
        for axis in sliding.grid.axes[:sliding.grid.last + 1]:
            box *= axis.length
        cdef bint is_wide_box = box == sliding.size and sliding.run_count >= FEWEST_SLAB_RUNS
        if is_wide_box and not self.window.members.levels:
            self.slabs = take_slabs(self, &sliding.grid)
        return 0

    cdef void reduce(self, intp start, intp stop) noexcept nogil:
        cdef const Grid* grid = self.grid
        cdef intp keys, lines
        for index in range(start, stop):
            self.load_tile(index, self.keys)
            keys, lines = 1, count_lines(grid, self.tile) // self.tile[0].count
            for number in range(1, grid.last + 1):
                keys += (self.tile[number].extent - 1) * grid.steps[number]
            for lane in range(self.tile[0].count):
                rank_keys(
                    &self.job.source.code, self.keys + lane * grid.steps[0], keys,
                    &self.window.ranking,
                )
                if self.slabs.tables != NULL:
                    fill_slabs(self.slabs, grid, self.tile, &self.window.ranking, keys)
                for number in range(lane * lines, (lane + 1) * lines):
                    line = find_line(grid, self.tile, number)
                    for q in range(self.job.q_count):
                        if keys > LIMITS.unbroken_keys // 64 and self.is_interrupted():
                            return
                        self.slide(q, line, line.corner - lane * grid.steps[0])

    cdef void slide(self, intp q, Line line, intp corner) noexcept nogil:
        """`corner` is the line's, among the keys of its lane."""
        cdef Stretch along = self.tile[self.grid.last]
        cdef Window* window = &self.window
        cdef const key_t* own = self.keys + line.corner + self.sliding.own
        if self.slabs.tables == NULL:
            clear_set(&window.members, window.ranking.present)
        else:
            window.members.before = meet_slabs(self.slabs, self.grid, corner, window.members.words)
            window.members.after = window.members.before
            window.members.after += self.sliding.runs.length * self.slabs.words
            self.first_column = self.slabs.columns + corner // self.grid.steps[self.grid.last - 1]
        window.quantile = window.nearest_first = window.nearest_last = Cursor(0, 0)
        window.present = window.nans = window.farther_below = window.start = window.stop = 0
        if self.grid.is_bounded:
            own = self.keys + line.corner + self.grid.axes[1].first + along.start - along.low
        for batch in range(divide_up(along.count, LINE_BATCH)):
            if batch % UNBROKEN_BATCHES == UNBROKEN_BATCHES - 1 and self.is_interrupted():
                return
            done = batch * LINE_BATCH
            self.lanes = min(<intp>LINE_BATCH, along.count - done)
            if self.job.formula.deviates:
                self.select_batch(q, corner, done, window.members.levels, True)
            elif window.members.levels:
                self.select_batch(q, corner, done, window.members.levels, False)
            else:
                self.select_batch(q, corner, done, 0, False)
            self.finish_line(q, line.row, along.start + done, self.lanes, own + done)

    cdef inline void step(
        self, Window* window, intp corner, intp output, int levels, bint deviates
    ) noexcept nogil:
        """Step 2."""
        cdef intp start, stop, low = self.tile[1].low, count = self.sliding.run_count
        cdef const uint32_t* ranks = window.ranking.ranks + corner + output - 1
        cdef const Run* runs = self.sliding.runs
        if self.grid.is_bounded:
            start, stop = bounds_of(self.grid, self.tile[1].start + output)
            move_bounds(window, start - low, max(start, stop) - low, levels, deviates)
        elif output == 0:
            for run in runs[:count]:
                start = corner + run.start
                if window.members.before == NULL:
                    change_places(window, start, start + run.length, 1, levels, deviates)
                else:  # every cursor is still at the start
                    for rank in window.ranking.ranks[start:start + run.length]:
                        window.present += rank < window.ranking.present
                        window.nans += rank < window.ranking.nans
        elif window.members.before != NULL:
            self.move_box(window, output, deviates)
        elif count == 1:
            start, stop = ranks[runs.start], ranks[runs.start + runs.length]
            change_window(window, start, -1, levels, deviates)
            change_window(window, stop, 1, levels, deviates)
        else:
            for group in range(divide_up(count, RUNS_AT_ONCE)):
                start = group * RUNS_AT_ONCE
                stop = min(start + RUNS_AT_ONCE, count)
                move_runs(window, ranks, runs + start, stop - start, levels, deviates)

    cdef inline void move_box(self, Window* window, intp output, bint deviates) noexcept nogil:
        cdef const Run* runs = self.sliding.runs
        cdef intp height = self.grid.axes[self.grid.last - 1].length, row = 0
        cdef const uint32_t* going = self.first_column + (output - 1) * self.slabs.rows
        cdef const uint32_t* coming = going + runs.length * self.slabs.rows
        while True:  # once for each plane of the box
            count_changes(window, coming + row, going + row, height, deviates)
            runs += height
            if runs == self.sliding.runs + self.sliding.run_count:
                break
            row = runs.start // self.grid.steps[self.grid.last - 1]
        window.members.before += self.slabs.words
        window.members.after += self.slabs.words

    cdef inline void select_batch(
        self, intp q, intp corner, intp done, int levels, bint deviates
    ) noexcept nogil:
        """The last two arguments are constants. A copy of the window can stay in registers."""
        cdef const Encoding* code = &self.job.formula.code
        cdef Method method = self.job.formula.method
        cdef Window window = self.window
        cdef Pairs pairs = self.pairs
        cdef Centres centre
        cdef intp min_count = self.sliding.min_count, located = -1
        cdef double fraction = self.job.qs[q]
        cdef bint is_middle = deviates or is_median(&method, fraction)
        cdef bint picks = self.job.formula.picks
        cdef Ranks ranks = Ranks(0, 0)
        cdef key_t lower, upper
        self.blend = HALFWAY if is_middle else WEIGHTED
        for i in range(self.lanes):
            self.step(&window, corner, done + i, levels, deviates)
            if is_middle:
                ranks = Ranks((window.present - 1) >> 1, window.present >> 1)
            elif window.present == located:
                pairs.weight[i] = pairs.weight[i - 1]
            else:
                locate(method, method.snaps, max(window.present, 1), fraction, pairs, i)
                ranks, located = Ranks(pairs.lower_rank[i], pairs.upper_rank[i]), window.present
            if window.present < min_count or window.nans:
                lower = upper = KEY_MAX if window.present < min_count else KEY_MIN
            else:
                lower = upper = key_of_rank(&window, &window.quantile, ranks.lower)
                if not picks:
                    upper = key_of_rank(&window, &window.quantile, ranks.upper)
            pairs.lower[i], pairs.upper[i] = lower, upper
            if deviates:
                self.is_empty[i] = window.present < min_count
                centre = Centres(
                    self.centres.lower + i, self.centres.upper + i, self.centres.value + i
                )
                set_centre(code[0], lower, upper, centre, 0)
                if window.present >= min_count:
                    find_nearest(&window, code, centre, ranks, pairs, i)
        self.window = window
        if not deviates:
            self.note_empty(self.lanes)
