# Small windows of any shape: each is a short lane, and the network sorts neighbours side by side.
# A position of all those windows is one run of the tile, so their panel needs no transposing.
#
# Needs memory, select/passes, finish/ranks, finish/deviation, strategies/bundles, windows/tiles,
# windows/slider.

@cython.final
cdef class SortedWindows(Slider):
    cdef Bundles bundles
    cdef key_t* panel
    cdef intp pitch

    cdef int allocate(self, Sliding* sliding) except -1:
        cdef intp size = sliding.size, lanes = sliding.grid.axes[sliding.grid.last].tile
        self.bundles = take_bundles(self, size, lanes, sliding.job.formula.deviates)
        self.prepare_to_slide(sliding, self.bundles.batch, sliding.grid.tile_keys)
        self.pitch = spread_pitch(self.batch)
        self.panel = self.take_keys(self.bundles.rows * self.pitch)
        fill_keys(self.panel + size * self.pitch, (self.bundles.rows - size) * self.pitch, KEY_MAX)
        return 0

    cdef void reduce(self, intp start, intp stop) noexcept nogil:
        cdef Stretch* along = self.tile + self.grid.last
        cdef const key_t* corner
        for index in range(start, stop):
            self.load_tile(index, self.keys)
            for number in range(count_lines(self.grid, self.tile)):
                line = find_line(self.grid, self.tile, number)
                for batch in range(divide_up(along.count, self.batch)):
                    done = batch * self.batch
                    corner = self.keys + line.corner + done
                    self.lanes = min(self.batch, along.count - done)
                    self.sort(corner)
                    for q in range(self.job.q_count):
                        picks = self.select_quantile(self.job.qs[q])
                        self.finish_line(
                            q, line.row, along.start + done, self.lanes, corner + self.sliding.own,
                            picks,
                        )

    cdef void sort(self, const key_t* corner) noexcept nogil:
        cdef const Job* job = self.job
        cdef key_t* row = self.panel
        cdef intp pitch = self.pitch, count = vectors(self.lanes)
        for run in self.sliding.runs[:self.sliding.run_count]:
            for position in range(run.start, run.start + run.length):
                for v in range(count):
                    store(row + v * WIDTH, load(corner + position + v * WIDTH))
                row += pitch
        count_columns(&self.bundles, job.source.code, self.panel, pitch, self.lanes, self.counts)
        bound_ranks(&self.bundles, &job.formula.method, job.least_q, job.most_q)
        for bundle in range(count):
            sort_columns(&self.bundles, self.panel, pitch, bundle, job.formula.deviates)

    cdef bint select_quantile(self, double q) noexcept nogil:
        """Fill `pairs`. True if the two keys of each are the same."""
        cdef const Formula* formula = self.job.formula
        cdef Pairs pairs = self.pairs
        cdef intp lanes = self.lanes
        cdef bint is_even = self.bundles.fewest == self.bundles.most
        locate_all(&formula.method, &q, 1, self.counts, 1 if is_even else lanes, &self.pairs)
        cdef bint picks = is_even and pairs.lower_rank[0] == pairs.upper_rank[0]
        cdef double weight = pairs.weight[0]
        for lane in range(lanes if is_even and not formula.picks else 0):
            pairs.weight[lane] = weight
        read_bundles(&self.bundles, pairs, 0, lanes)
        if self.sliding.min_count > self.bundles.fewest:
            drop_sparse(pairs, self.bundles.present, lanes, self.sliding.min_count)
        self.note_empty(lanes)
        if formula.deviates:
            set_centres(&formula.code, &self.pairs, lanes, &self.centres)
            fold_bundles(&self.bundles, &formula.code, &self.centres, lanes)
            read_bundles(&self.bundles, pairs, 0, lanes)
        return picks


cdef inline void drop_sparse(
    Pairs pairs, const key_t* present, intp count, key_t min_count
) noexcept nogil:
    for v in range(vectors(count)):
        at = v * WIDTH
        is_sparse = less(load(present + at), splat(min_count))
        store(pairs.lower + at, where(is_sparse, splat(KEY_MAX), load(pairs.lower + at)))
        store(pairs.upper + at, where(is_sparse, splat(KEY_MAX), load(pairs.upper + at)))
