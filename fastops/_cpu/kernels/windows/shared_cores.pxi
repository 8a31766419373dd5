# Quantiles of windows by count along one axis, in about log(w)**2 steps each on any data. The idea
# is from Adams, "Fast median filters using separable sorting networks" (2021). Each slot of a
# vector is another lane, or another stretch of the same one.
#
# 1. Absent keys would move the wanted rank. So of those, a share q becomes the least key and the
#    rest stay the largest, spread evenly. Every window's two ranks then lie in one fixed BAND.
# 2. A block of n neighbouring windows shares a core of w - n + 1 keys. Sort it. Each window has
#    only n - 1 others, so only n - 1 + BAND keys of the core are candidates for its band.
# 3. Halve the block. The windows of each half share a run of n / 2 more keys. Merge that into the
#    candidates, and drop the n / 2 lowest and highest. Recurse, down to single windows.
# 4. Count each window's absent keys, and those of them that became the least, to find its ranks.
#
# The runs of step 3 are parts of each other, so one merge sort on each side of the core gives all.
#
# Needs memory, load/transpose, select/network, finish/ranks, strategies/bundles, windows/tiles,
# windows/targets, windows/slider, windows/sorted_windows.

cdef enum:
    # A method's two ranks lie in a range of length 2 about q times the count. Step 1 adds less
    # than 1 at either end, and rounding q to a fraction of w adds at most a half.
    BAND = 5
    SPARE = BAND - 1  # candidates beyond one for each window
    LEAF = 16  # windows, from which the recursion is unrolled
    MAX_CORE_WINDOW = (1 << 14) - 1  # step 1 counts to twice the window in 16-bit slots

ctypedef struct Passed:  # minus the number of each kind of key so far
    vec absent
    vec lowered
    vec nans


cdef inline void pass_key(Passed* passed, const Encoding* code, vec key, vec spread) noexcept nogil:
    if code.may_miss:
        passed.absent = decrement_where(equal(key, splat(KEY_MAX)), passed.absent)
        passed.lowered = decrement_where(less(spread, key), passed.lowered)
    if code.propagates_nan:
        passed.nans = decrement_where(equal(key, splat(KEY_MIN)), passed.nans)


cdef inline void insert_keys(
    const vec* wide, int count, const vec* keys, int added, vec* narrow
) noexcept nogil:
    """Step 3 for a few keys in any order. Both counts are constants."""
    cdef vec v[LEAF]
    for i in range(count):
        v[i] = wide[i]
    for j in range(added):
        for i in range(count - 1 - j):
            v[i] = vmax(v[i], vmin(v[i + 1], keys[j]))
    for i in range(count - added):
        narrow[i] = v[i]


cdef inline void merge_run(const vec* wide, const vec* run, intp half, vec* narrow) noexcept nogil:
    """Step 3 for a sorted run of `half` keys, at least 8.

    Taking the larger of each candidate and the reversed run drops the lowest, and leaves keys that
    fall and then rise. The n lowest of such keys are the least of each remainder modulo n.
    """
    cdef vec spare[SPARE]
    cdef vec key, low
    for i in range(SPARE):
        key = vmin(vmax(wide[i], run[half - 1 - i]), wide[2 * half + i])
        narrow[i], spare[i] = vmin(key, wide[half + i]), vmax(key, wide[half + i])
    for group in range(1, half // SPARE):
        for i in range(SPARE):
            row = group * SPARE + i
            key = vmax(wide[row], run[half - 1 - row])
            narrow[row] = low = vmin(key, wide[half + row])
            spare[i] = vmin(spare[i], larger(key, wide[half + row], low))
    sort_bitonic_rows(spare, SPARE)
    for i in range(SPARE):
        narrow[half + i] = spare[i]
    sort_bitonic(narrow, half, 0, half - 1)


# In these, `keys` starts with the first window's own, so window i is keys[i : i + w].

cdef inline void bands_of_four(
    const vec* wide, const vec* keys, intp w, vec* bands
) noexcept nogil:
    cdef vec two[2 + SPARE]
    for side in range(2):
        insert_keys(wide, 4 + SPARE, keys + (w if side else 1), 2, two)
        insert_keys(two, 2 + SPARE, keys + 2 * side, 1, bands + 2 * side * BAND)
        insert_keys(two, 2 + SPARE, keys + 2 * side + w, 1, bands + (2 * side + 1) * BAND)


cdef void bands_of_leaf(const vec* wide, const vec* keys, intp w, vec* bands) noexcept nogil:
    cdef vec run[8]
    cdef vec eight[8 + SPARE]
    cdef vec four[4 + SPARE]
    for half in range(2):
        for i in range(8):
            run[i] = keys[(w if half else 7) + i]
        sort_rows(run, 8)
        merge_run(wide, run, 8, eight)
        for quarter in range(2):
            first = 8 * half + 4 * quarter
            insert_keys(eight, 8 + SPARE, keys + 8 * half + (w if quarter else 3), 4, four)
            bands_of_four(four, keys + first, w, bands + first * BAND)


cdef intp band_start(const Method* method, double q, intp w, intp share) noexcept nogil:
    cdef intp least = w
    for absent in range(w):
        least = min(least, ranks_of(method, w - absent, q).lower + absent * share // w)
    return least


@cython.final
cdef class SharedCores(Slider):
    cdef bint is_across  # slots are lanes, and else each is a tile of its own
    cdef intp window, block, outputs
    cdef intp* band_starts  # for each quantile
    cdef intp q, band_first
    cdef key_t* panel  # positions x slots
    cdef intp pitch
    cdef vec* spread  # the panel after step 1
    cdef vec* work  # for sorting
    cdef vec* earlier_runs  # half a block of keys for each level
    cdef vec* candidates
    cdef Passed* passed  # as windows' ends and as their starts. An object's fields are not aligned
    cdef intp* offsets  # of the rows of `spread`
    cdef intp batch_start, batch_rows
    cdef Patch patches[WIDTH]  # of all the outputs
    cdef intp patch_count

    cdef int allocate(self, Sliding* sliding) except -1:
        cdef const Grid* grid = &sliding.grid
        cdef intp w = sliding.size, levels = 0
        if grid.last != 1 or not LEAF - 1 <= w <= MAX_CORE_WINDOW:
            raise ValueError(f"the kernel has no shared cores for a window of {w}")
        self.is_across, self.window, self.block = grid.axes[0].length > 1, w, LEAF
        cdef intp outputs = grid.axes[not self.is_across].tile
        while 3 * self.block <= w + 1 and self.block < min(outputs, LIMITS.core_block):
            self.block, levels = 2 * self.block, levels + 1
        cdef intp rows = round_up(outputs, self.block) + w, pitch = grid.steps[0]
        self.batch_rows = max(PAIR_BATCH // WIDTH, <intp>LEAF)
        if self.is_across:
            self.prepare_to_slide(sliding, self.batch_rows * WIDTH, rows * pitch)
            self.spread, self.pitch = <vec*>self.take(rows, VECTOR_BYTES), pitch
        else:
            rows = max(rows, pitch)
            self.prepare_to_slide(sliding, self.batch_rows * WIDTH, rows * WIDTH)
            self.spread, self.panel = <vec*>self.keys, self.take_keys(rows * WIDTH)
            self.pitch = self.granule = WIDTH
        self.work = <vec*>self.take(max(bundle_rows(w - self.block + 1), self.block), VECTOR_BYTES)
        self.earlier_runs = <vec*>self.take(levels * self.block // 2, VECTOR_BYTES)
        self.candidates = <vec*>self.take(2 * self.block + SPARE * (levels + 1), VECTOR_BYTES)
        self.offsets = <intp*>self.take(w + 1, sizeof(intp))
        for row in range(w + 1):
            self.offsets[row] = row * WIDTH
        self.passed = <Passed*>self.take(2, sizeof(Passed))
        self.band_starts = <intp*>self.take(self.job.q_count, sizeof(intp))
        for q in range(self.job.q_count):
            self.band_starts[q] = band_start(
                &self.job.formula.method, self.job.qs[q], w, self.lowered_share(q)
            )
        return 0

    cdef inline intp lowered_share(self, intp q) noexcept nogil:
        """Of each `window` absent keys."""
        return <intp>(self.job.qs[q] * self.window + 0.5)

    cdef void reduce(self, intp start, intp stop) noexcept nogil:
        cdef Stretch* tile = self.tile
        cdef intp pitch = self.grid.steps[0]
        while start < stop and self.is_across:
            self.load_tile(start, self.keys)
            self.patch_count, self.outputs = 1, tile[0].count
            for bundle in range(vectors(tile[1].count)):
                lane = bundle * WIDTH
                self.panel = self.keys + lane
                self.patches[0] = Patch(
                    tile[0].start, tile[0].count, WIDTH,
                    tile[1].start + lane, min(<intp>WIDTH, tile[1].count - lane), 1,
                )
                self.slide()
            start += 1
        while start < stop:
            self.patch_count, self.outputs = min(<intp>WIDTH, stop - start), 0
            for slot in range(self.patch_count):
                self.load_tile(start + slot, self.keys + slot * pitch)
                self.patches[slot] = Patch(tile[0].start, 1, 0, tile[1].start, tile[1].count, WIDTH)
                self.outputs = max(self.outputs, tile[1].count)
            transpose(self.keys, 1, pitch, self.panel, WIDTH)
            self.slide()
            start += WIDTH

    cdef void slide(self) noexcept nogil:
        for q in range(self.job.q_count):
            self.q, self.band_first, self.batch_start = q, self.band_starts[q], 0
            self.spread_absent()
            memset(self.passed, 0, 2 * sizeof(Passed))
            for row in range(self.window - 1):
                key = load(self.panel + row * self.pitch)
                pass_key(self.passed, &self.job.source.code, key, self.spread[row])
            for block in range(divide_up(self.outputs, self.block)):
                first = block * self.block
                self.sort_core(first)
                self.sort_earlier(first, self.work, self.block, self.earlier_runs, False)
                self.halve(first, self.work, self.block, self.candidates, self.earlier_runs, False)

    cdef void spread_absent(self) noexcept nogil:
        """Step 1, as one draws a line: an error that has run out lowers a key, and is refilled."""
        cdef vec share = splat(self.lowered_share(self.q) * self.job.source.code.may_miss)
        cdef vec refill = splat(-self.window), error = splat(0), key
        cdef const key_t* panel = self.panel
        cdef vec* spread = self.spread
        cdef intp pitch = self.pitch
        for row in range(self.outputs + self.window - 1):
            key = load(panel + row * pitch)
            error = vsub(error, where(equal(key, splat(KEY_MAX)), share, splat(0)))
            lowers = less(error, splat(0))
            error = where(lowers, vsub(error, refill), error)
            spread[row] = where(lowers, splat(KEY_MIN), key)

    cdef void sort_core(self, intp first) noexcept nogil:
        """Step 2. Ranks before and after those of the core stand for keys that never win."""
        cdef intp size = self.window - self.block + 1, count = self.block + SPARE
        cdef intp lowest = self.band_first - (self.block - 1)
        cdef intp start = clamp(-lowest, 0, count), stop = clamp(size - lowest, start, count)
        if start < stop:
            fill_keys(<key_t*>(self.work + size), (bundle_rows(size) - size) * WIDTH, KEY_MAX)
            sort_bundle(
                <key_t*>(self.spread + first + self.block - 1), self.offsets, size, self.work,
                lowest + start, lowest + stop - 1,
            )
            memcpy(
                self.candidates + start, self.work + lowest + start, (stop - start) * VECTOR_BYTES
            )
        fill_keys(<key_t*>self.candidates, start * WIDTH, KEY_MIN)
        fill_keys(<key_t*>(self.candidates + stop), (count - stop) * WIDTH, KEY_MAX)

    cdef inline void sort_leaf(self, intp first, vec* work) noexcept nogil:
        sort_few(<key_t*>(self.spread + first), self.offsets, LEAF, work, 1, 0)

    cdef void sort_earlier(
        self, intp first, vec* work, intp size, vec* runs, bint is_wanted
    ) noexcept nogil:
        """Merge sort the keys from `first` - 1 on, and save each second half in `runs`."""
        cdef intp half = size // 2
        if size == LEAF:
            if is_wanted:
                self.sort_leaf(first - 1, work)
            return
        cdef vec* lower_runs = runs + self.block // 2
        self.sort_earlier(first, work, half, lower_runs, is_wanted)
        self.sort_earlier(first + half, work + half, half, lower_runs + half // 2, True)
        memcpy(runs, work + half, half * VECTOR_BYTES)
        if is_wanted:
            merge(work, size, 0, size - 1, True)

    cdef void halve(
        self, intp first, vec* work, intp size, vec* wide, const vec* runs, bint is_wanted
    ) noexcept nogil:
        """Step 3. On the way back it merge sorts into `work` the keys that follow the window."""
        cdef intp half = size // 2
        if size == LEAF:
            self.select_leaf(first, wide)
            if is_wanted:
                self.sort_leaf(first + self.window, work)
            return
        cdef vec* narrow = wide + size + SPARE
        cdef const vec* lower_runs = runs + self.block // 2
        cdef bint has_second = first + half < self.outputs
        merge_run(wide, runs, half, narrow)
        self.halve(first, work, half, narrow, lower_runs, has_second)
        if has_second:
            merge_run(wide, work, half, narrow)
            self.halve(first + half, work + half, half, narrow, lower_runs + half // 2, is_wanted)
            if is_wanted:
                merge(work, size, 0, size - 1, True)

    cdef void select_leaf(self, intp first, const vec* wide) noexcept nogil:
        """Step 4."""
        cdef vec bands[LEAF * BAND]
        cdef vec shifts[LEAF]
        cdef vec nans[LEAF]
        cdef key_t counts[4][LEAF * WIDTH]  # present, at least 1, and the two places
        cdef Passed entered = self.passed[0], left = self.passed[1]
        cdef Pairs pairs = pairs_from(self.pairs, (first - self.batch_start) * WIDTH)
        cdef const key_t* keys = self.panel + first * self.pitch
        cdef const vec* spread = self.spread + first
        cdef intp w = self.window, pitch = self.pitch, band_first = self.band_first
        cdef Encoding code = self.job.source.code
        cdef vec present
        for i in range(LEAF):
            pass_key(&entered, &code, load(keys + (i + w - 1) * pitch), spread[i + w - 1])
            present = vsub(splat(w), vsub(left.absent, entered.absent))
            store(counts[0] + i * WIDTH, present)
            store(counts[1] + i * WIDTH, vmax(present, splat(1)))
            shifts[i] = vsub(splat(band_first), vsub(left.lowered, entered.lowered))
            nans[i] = vsub(left.nans, entered.nans)
            pass_key(&left, &code, load(keys + i * pitch), spread[i])
        self.passed[0], self.passed[1] = entered, left
        self.blend = locate_slots(
            self.job.formula, self.job.qs[self.q], counts[1], LEAF * WIDTH, self.counts, pairs,
            Places(&counts[2][0], &counts[3][0]),
        )
        bands_of_leaf(wide, spread, w, bands)
        for i in range(LEAF):
            at, band, shift = i * WIDTH, bands + i * BAND, shifts[i]
            store(pairs.lower + at, key_among(band, 0, SPARE, vsub(load(counts[2] + at), shift)))
            store(pairs.upper + at, key_among(band, 0, SPARE, vsub(load(counts[3] + at), shift)))
        for i in range(LEAF if code.propagates_nan else 0):
            mark_pairs(pairs, i * WIDTH, less(splat(0), nans[i]), KEY_MIN)
        if code.may_miss:
            drop_sparse(pairs, counts[0], LEAF * WIDTH, self.sliding.min_count)
        if first + LEAF >= min(self.batch_start + self.batch_rows, self.outputs):
            self.finish_batch(min(first + LEAF, self.outputs) - self.batch_start)

    cdef void finish_batch(self, intp rows) noexcept nogil:
        cdef Patch patch
        self.note_empty(rows * WIDTH)
        self.write_results(rows * WIDTH, NULL, self.results)
        for slot in range(self.patch_count):
            patch = self.patches[slot]
            if self.is_across:
                patch.row, patch.rows = patch.row + self.batch_start, rows
            else:
                patch.col += self.batch_start
                patch.cols = min(rows, patch.cols - self.batch_start)
            place(&self.sliding.values, self.q, patch, self.results, slot)
            self.place_flags(patch, slot)
        self.batch_start += rows
