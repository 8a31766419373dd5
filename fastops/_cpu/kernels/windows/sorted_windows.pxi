# Small windows of any shape: each is a short lane, and the network sorts neighbours side by side.
# A position of all those windows is one run of the tile, so nothing is copied or transposed.
#
# Needs memory, select/passes, finish/ranks, finish/deviation, strategies/bundles, windows/tiles,
# windows/slider.

@cython.final
cdef class SortedWindows(Slider):
    cdef Bundles bundles

    cdef int allocate(self, Sliding* sliding) except -1:
        cdef intp lanes = sliding.grid.axes[sliding.grid.last].tile, row = 0
        self.bundles = take_bundles(self, sliding.size, lanes, sliding.job.formula.deviates)
        self.prepare_to_slide(sliding, self.bundles.batch, sliding.grid.tile_keys + STRIDE)
        for run in sliding.runs[:sliding.run_count]:
            for offset in range(run.start, run.start + run.length):
                self.bundles.offsets[row], row = offset, row + 1
        # What lies between the rows of a tile must not look like markers.
        memset(self.keys, 0, sliding.grid.tile_keys * KEY_BYTES)
        return 0

    cdef void reduce(self, intp start, intp stop) noexcept nogil:
        cdef Stretch* along = self.tile + self.grid.last
        cdef const key_t* corner
        cdef Missing missing
        for index in range(start, stop):
            self.load_tile(index, self.keys)
            missing = count_missing(&self.job.source.code, self.keys, self.grid.tile_keys)
            for number in range(count_lines(self.grid, self.tile)):
                line = find_line(self.grid, self.tile, number)
                for batch in range(divide_up(along.count, self.batch)):
                    done = batch * self.batch
                    corner = self.keys + line.corner + done
                    self.lanes = min(self.batch, along.count - done)
                    self.sort(corner, missing)
                    for q in range(self.job.q_count):
                        self.select_quantile(self.job.qs[q])
                        self.finish_line(
                            q, line.row, along.start + done, self.lanes, corner + self.sliding.own
                        )

    cdef void sort(self, const key_t* corner, Missing missing) noexcept nogil:
        count_columns(&self.bundles, corner, self.lanes, missing.absent > 0, missing.has_nan)
        cdef Ranks rows = rows_to_sort(&self.bundles, self.job)
        sort_columns(&self.bundles, corner, 0, vectors(self.lanes), rows)

    cdef void select_quantile(self, double q) noexcept nogil:
        cdef const Formula* formula = self.job.formula
        cdef Bundles* bundles = &self.bundles
        self.blend = locate_in_bundles(bundles, formula, q, self.counts, self.pairs)
        read_bundles(bundles, self.pairs)
        if self.sliding.min_count > bundles.length:
            fill_keys(bundles.present, self.batch, 0)
        if self.sliding.min_count > bundles.fewest:
            drop_sparse(self.pairs, bundles.present, self.lanes, self.sliding.min_count)
        self.note_empty(self.lanes)
        if formula.deviates:
            set_centres(&formula.code, &self.pairs, self.lanes, &self.centres)
            fold_bundles(bundles, &formula.code, &self.centres)
            read_bundles(bundles, self.pairs)


cdef inline void mark_pairs(Pairs pairs, intp first, flags chosen, key_t marker) noexcept nogil:
    store(pairs.lower + first, where(chosen, splat(marker), load(pairs.lower + first)))
    store(pairs.upper + first, where(chosen, splat(marker), load(pairs.upper + first)))


cdef inline void drop_sparse(
    Pairs pairs, const key_t* present, intp count, key_t min_count
) noexcept nogil:
    for v in range(vectors(count)):
        mark_pairs(pairs, v * WIDTH, less(load(present + v * WIDTH), splat(min_count)), KEY_MAX)
