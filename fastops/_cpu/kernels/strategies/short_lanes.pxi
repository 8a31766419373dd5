# Many short lanes: WIDTH of them side by side in a bundle, sorted by a network.
#
# Needs memory, load/encode, load/walk, load/source, load/blocks, select/passes, select/network,
# finish/ranks, finish/deviation, strategies/selector.

cdef enum:
    BATCH_BUNDLE_KEYS = 12 * 1024 // KEY_BYTES  # sorted bundles stay in L1 until they are finished
    MAX_BUNDLE_BATCH = 256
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
    cdef vec* bundles
    cdef intp pitch, rows, height
    cdef intp panel_first, panel_stop
    cdef bint looks_ahead
    cdef int fewest, most  # values in a lane of the batch

    cdef int allocate(self, Job* job) except -1:
        cdef intp length = job.source.positions.size
        cdef intp most = round_up(job.source.lanes.size, WIDTH)
        self.rows, self.height = round_up(length, 4), bundle_rows(length)
        cdef intp batch = clamp(BATCH_BUNDLE_KEYS // self.height, WIDTH, MAX_BUNDLE_BATCH) & -WIDTH
        batch = min(batch, most)
        self.prepare(job, batch, clamp(PAIR_BATCH // batch, 1, job.q_count))
        if job.source.across or lanes_are_closer(&job.source):
            self.granule = round_up(min(PANEL_KEYS // self.rows, MAX_PANEL_ROW, most), batch)
        self.looks_ahead = (
            job.source.across and job.source.contiguous and job.source.positions.ndim == 1
            and length <= MAX_STREAMS and length * most * KEY_BYTES > CACHED_BYTES
        )
        if not job.source.across:
            self.stage = self.take_keys(stage_keys(length))
        self.pitch = spread_pitch(self.granule)
        self.panel = self.take_keys(self.rows * self.pitch)
        self.bundles = <vec*>self.take_keys(self.height * batch)
        fill_keys(self.panel + length * self.pitch, (self.rows - length) * self.pitch, KEY_MAX)
        for bundle in range(batch // WIDTH):
            fill_keys(
                <key_t*>(self.bundles + bundle * self.height + self.rows),
                (self.height - self.rows) * WIDTH, KEY_MAX,
            )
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
        self.fewest, self.most = count_columns(
            source.code, self.columns(), self.pitch, self.length, self.lanes, self.counts
        )
        self.sort()

    cdef void sort(self) noexcept nogil:
        cdef intp first = 0, last = self.rows - 1
        if self.rows > BLOCK_ROWS:
            self.bound_ranks(&first, &last)
        for bundle in range(vectors(self.lanes)):
            if self.looks_ahead:
                self.fetch_column(self.first + self.granule + bundle * WIDTH)
            sort_bundle(
                self.columns() + bundle * WIDTH, self.pitch, self.rows,
                self.bundles + bundle * self.height, first, last,
            )

    cdef inline void fetch_column(self, intp lane) noexcept nogil:
        """Memory delivers the next panel while this one is sorted, or each would wait in turn."""
        cdef const Source* source = &self.job.source
        cdef uintptr_t item = <uintptr_t>source.items + location_of(&source.lanes, lane).offset
        cdef intp step = source.positions.axes[0].step
        cdef const Entry* table = source.positions.table
        for row in range(self.length):
            prefetch(<const void*>(item + (row * step if table == NULL else table[row].offset)))

    cdef void bound_ranks(self, intp* first, intp* last) noexcept nogil:
        cdef intp unused = 0
        cdef double weight = 0
        cdef Method method = self.job.formula.method
        locate(
            method, method.snaps, self.fewest, self.job.least_q,
            Pairs(first, &unused, &weight, NULL, NULL), 0,
        )
        locate(
            method, method.snaps, self.most, self.job.most_q,
            Pairs(&unused, last, &weight, NULL, NULL), 0,
        )

    cdef void select(self, intp q_count) noexcept nogil:
        cdef Pairs pairs = self.pairs
        cdef intp lanes = self.lanes, whole = lanes // WIDTH
        for j in range(q_count):
            for bundle in range(whole):
                read_rows(
                    self.bundles + bundle * self.height, WIDTH, pairs, j * lanes + bundle * WIDTH
                )
            read_rows(
                self.bundles + whole * self.height, lanes % WIDTH, pairs, j * lanes + whole * WIDTH
            )

    cdef void refold(self) noexcept nogil:
        for row in range(self.length):
            fold_across(
                &self.job.formula.code, self.columns() + row * self.pitch, self.lanes, &self.centres
            )
        self.sort()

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


cdef inline void read_rows(const vec* bundle, intp lanes, Pairs pairs, intp first) noexcept nogil:
    for lane in range(lanes):
        pairs.lower[first + lane] = (<key_t*>(bundle + pairs.lower_rank[first + lane]))[lane]
        pairs.upper[first + lane] = (<key_t*>(bundle + pairs.upper_rank[first + lane]))[lane]


cdef (int, int) count_columns(
    Encoding code, const key_t* columns, intp pitch, intp rows, intp lanes, double* counts
) noexcept nogil:
    """`lane_count` for each column. Returns the smallest and the largest."""
    cdef key_t present[MAX_BUNDLE_BATCH]
    cdef vec count, least, v
    for bundle in range(vectors(lanes)):
        lane = bundle * WIDTH
        count, least = splat(rows), splat(KEY_MAX)
        if code.may_miss or code.propagates_nan:
            for row in range(rows):
                v = load(columns + row * pitch + lane)
                if code.may_miss:
                    count = decrement_where(equal(v, splat(KEY_MAX)), count)
                if code.propagates_nan:
                    least = vmin(least, v)
        store(present + lane, where(equal(least, splat(KEY_MIN)), splat(1), vmax(count, splat(1))))
    cdef key_t fewest = rows, most = 1
    for lane in range(lanes):
        counts[lane] = <int32_t>present[lane]
        fewest, most = min(fewest, present[lane]), max(most, present[lane])
    return fewest, most
