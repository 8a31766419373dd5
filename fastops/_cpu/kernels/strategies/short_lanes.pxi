# Many short lanes: WIDTH of them side by side in a bundle, sorted by a network or counted.
#
# Needs memory, limits, load/encode, load/walk, load/source, load/blocks, select/passes,
# select/counting, strategies/bundles, strategies/selector.

cdef enum:
    # Across the lanes, a panel is read in rows long enough for memory to stream them.
    PANEL_KEYS = 256 * 1024 // KEY_BYTES
    MAX_PANEL_ROW = 4096 // KEY_BYTES
    # Fetching the next panel pays if it comes from memory, in not too many rows.
    CACHED_BYTES = 8_000_000
    MAX_STREAMS = 160


@cython.final
cdef class ShortLanes(Selector):
    cdef key_t* panel  # positions x lanes
    cdef key_t* stage
    cdef key_t* runs  # some sorted lanes, one after another
    cdef Bundles bundles
    cdef Ranks wanted_rows
    cdef intp pitch, panel_first, panel_stop
    cdef bint looks_ahead, is_sorted
    cdef const double* qs

    cdef int allocate(self, Job* job) except -1:
        cdef intp length = job.source.positions.size
        cdef intp most = round_up(job.source.lanes.size, WIDTH)
        self.bundles = take_bundles(self, length, most, job.formula.deviates)
        cdef intp batch = self.bundles.batch
        self.prepare(job, batch, clamp(PAIR_BATCH // batch, 1, job.q_count))
        if job.source.across or lanes_are_closer(&job.source):
            self.granule = round_up(min(PANEL_KEYS // length, MAX_PANEL_ROW, most), batch)
        self.looks_ahead = (
            job.source.across and job.source.contiguous and job.source.positions.ndim == 1
            and length <= MAX_STREAMS and length * most * KEY_BYTES > CACHED_BYTES
        )
        if not job.source.across:
            self.stage = self.take_keys(stage_keys(length))
        if job.formula.clips:
            runs = min(batch, <intp>RUNS_TOGETHER)
            self.runs = self.take_keys(runs * (vectors(length) + 2) * WIDTH)
        self.pitch = spread_pitch(self.granule)
        self.panel = self.take_keys(length * self.pitch)
        for row in range(length):
            self.bundles.offsets[row] = row * self.pitch
        return 0

    cdef inline key_t* columns(self) noexcept nogil:
        return self.panel + self.first - self.panel_first

    cdef void open(self, intp stop) noexcept nogil:
        cdef Source* source = &self.job.source
        if not self.panel_first <= self.first < self.panel_stop:
            self.panel_first, self.panel_stop = self.first, min(self.first + self.granule, stop)
            load_block(
                source, Span(&source.positions, 0, self.length),
                Span(&source.lanes, self.first, self.panel_stop - self.first),
                self.panel, self.pitch, self.stage,
            )
        count_columns(
            &self.bundles, self.columns(), self.lanes, source.code.may_miss,
            source.code.propagates_nan,
        )
        self.wanted_rows = rows_to_sort(&self.bundles, self.job)
        # Where most is missing, a sample says little, and the network skips most of its merges.
        self.is_sorted = not may_count(self.job) or 4 * self.bundles.most < self.length
        if not self.looks_ahead:
            self.sort(0, vectors(self.lanes) * self.is_sorted)
            return
        for bundle in range(vectors(self.lanes)):
            self.fetch_column(self.first + self.granule + bundle * WIDTH)
            self.sort(bundle, self.is_sorted)

    cdef inline void sort(self, intp first, intp count) noexcept nogil:
        sort_columns(&self.bundles, self.columns(), first, count, self.wanted_rows)

    cdef inline void fetch_column(self, intp lane) noexcept nogil:
        """Memory delivers the next panel while this one is sorted, or each would wait in turn."""
        cdef const Source* source = &self.job.source
        cdef uintptr_t item = <uintptr_t>source.items + location_of(&source.lanes, lane).offset
        cdef intp step = source.positions.axes[0].step
        cdef const Entry* table = source.positions.table
        for row in range(self.length):
            prefetch(<const void*>(item + (row * step if table == NULL else table[row].offset)))

    cdef void locate(self, const double* qs, intp q_count) noexcept nogil:
        self.qs = qs  # `select` does it, for one at a time

    cdef void select(self, intp q_count) noexcept nogil:
        cdef bint of_floats = self.job.formula.code.kind == FLOAT
        cdef Columns columns = Columns(self.columns(), self.length, self.pitch, of_floats)
        for j in range(q_count):
            pairs = pairs_from(self.pairs, j * self.lanes)
            self.blend = locate_in_bundles(
                &self.bundles, self.job.formula, self.qs[j], self.counts, pairs
            )
            if not (self.is_sorted or count_in_bundles(&self.bundles, columns, pairs)):
                self.sort(0, vectors(self.lanes))
                self.is_sorted = True
            if self.is_sorted:
                read_bundles(&self.bundles, pairs)
            if q_count > 1 and self.blend != WEIGHTED:
                fill_weights(pairs, self.lanes, 0.5)
                self.blend = WEIGHTED

    cdef void refold(self) noexcept nogil:
        fold_bundles(&self.bundles, &self.job.formula.code, &self.centres)

    cdef SortedRun sorted_run(self, intp lane) noexcept nogil:
        cdef const Bundles* bundles = &self.bundles
        cdef intp squares = vectors(self.length), pitch = (squares + 2) * WIDTH
        cdef key_t* run = self.runs + lane % RUNS_TOGETHER * pitch
        if lane % WIDTH == 0:
            rows = bundles.keys + lane // WIDTH * bundles.height
            transpose(<key_t*>rows, squares, WIDTH, run, pitch)
        return SortedRun(run, bundles.counts[lane])

    cdef void find(self, int64_t* indices) noexcept nogil:
        cdef key_t found[MAX_BUNDLE_BATCH]
        cdef const key_t* columns = self.columns()
        cdef vec wanted, position
        for bundle in range(vectors(self.lanes)):
            lane = bundle * WIDTH
            wanted, position = load(self.pairs.lower + lane), splat(0)
            for row in range(self.length - 1, -1, -1):
                position = where(
                    equal(load(columns + row * self.pitch + lane), wanted), splat(row), position
                )
            store(found + lane, position)
        for lane in range(self.lanes):
            indices[lane] = found[lane]


cdef inline bint may_count(const Job* job) noexcept nogil:
    """One sort serves any number of ranks, and the steps that follow."""
    cdef intp most = LIMITS.most_counted
    if not job.source.across:  # then it is counting, not quickselect, that has to transpose
        most -= most // 4
    return (
        job.q_count == 1 and not (job.formula.deviates or job.formula.clips)
        and LIMITS.least_counted <= job.source.positions.size <= most
    )
