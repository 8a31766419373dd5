# What the strategies for windows share: the description of a call, and finishing a batch.
#
# Needs memory, load/blocks, finish/ranks, finish/interpolate, finish/deviation, finish/outliers,
# strategies/selector, windows/tiles, windows/targets.

ctypedef struct Run:  # a part of a window that lies along the last axis
    intp start  # in a tile's keys, from the corner of the window's box
    intp length

ctypedef struct Sliding:
    Job job  # its outputs are not used
    Grid grid
    const Run* runs
    intp run_count
    intp size  # the items in a window
    intp own  # the place of an output's own key, from the corner of its window's box
    intp min_count  # at least 1
    Target values
    Target is_empty
    Target is_outlier


cdef class Slider(Selector):
    """Its `reduce` takes a range of tiles."""

    cdef Sliding* sliding
    cdef const Grid* grid
    cdef Stretch tile[MAX_GRID_AXES]
    cdef key_t* keys
    cdef key_t* stage
    cdef uint8_t* is_empty  # for a batch, like `results`
    cdef uint8_t* is_outlier

    cdef int allocate(self, Sliding* sliding) except -1:
        return 0

    cdef int prepare_to_slide(self, Sliding* sliding, intp batch, intp keys) except -1:
        cdef const Reach* rows = sliding.grid.axes + sliding.grid.last - 1
        self.prepare(&sliding.job, batch, 1)
        self.sliding, self.grid, self.granule = sliding, &sliding.grid, 1
        self.keys = self.take_keys(keys + 2 * WIDTH)
        self.results = <char*>self.take(batch, sliding.values.itemsize)
        self.is_empty = <uint8_t*>self.take(2 * batch, 1)
        self.is_outlier = self.is_empty + batch
        if sliding.job.source.across:
            self.stage = self.take_keys(stage_keys(rows.tile + rows.length - 1))
        return 0

    @cython.final
    cdef void load_tile(self, intp index, key_t* keys) noexcept nogil:
        cdef Loader loader = Loader(self.grid, &self.job.source, &self.tile[0], self.stage)
        find_tile(self.grid, index, self.tile)
        load_axis(&loader, 0, Span(&self.job.source.lanes, 0, 1), keys)

    @cython.final
    cdef void note_empty(self, intp count) noexcept nogil:
        """From the keys in `pairs`, so before those become deviations."""
        if self.sliding.is_empty.items != NULL:
            mark_absent(self.job.formula.code, self.pairs.lower, count, self.is_empty)

    @cython.final
    cdef void write_results(self, intp count, const key_t* own, char* out) noexcept nogil:
        cdef const Formula* formula = self.job.formula
        if self.sliding.is_outlier.items != NULL:
            replace_outliers(
                formula.code, self.centres, self.pairs, own, count, formula.scale, self.is_outlier
            )
            self.note_empty(count)
            write_part(formula, HALFWAY, self.pairs, count, out)
        elif formula.deviates:
            self.write_deviations(count, out)
        else:
            write_part(formula, self.blend, self.pairs, count, out)

    @cython.final
    cdef void place_flags(self, Patch patch, intp first) noexcept nogil:
        if self.sliding.is_empty.items != NULL:
            place(&self.sliding.is_empty, 0, patch, <char*>self.is_empty, first)
        if self.sliding.is_outlier.items != NULL:
            place(&self.sliding.is_outlier, 0, patch, <char*>self.is_outlier, first)

    @cython.final
    cdef void finish_line(
        self, intp q, intp row, intp col, intp count, const key_t* own
    ) noexcept nogil:
        cdef Patch patch = Patch(row, 1, 0, col, count, 1)
        cdef char* out = run_in(&self.sliding.values, q, patch)
        self.write_results(count, own, out if out != NULL else self.results)
        if out == NULL:
            place(&self.sliding.values, q, patch, self.results, 0)
        self.place_flags(patch, 0)
