# The indices of a triangle, as keys of this build's width.
#
# Needs memory.

cdef enum:
    MAX_TRIANGLE_SLICE = 1024 * 1024 // KEY_BYTES  # pairs; a huge page for the two rows

cdef double FILL_SECONDS = 2 * KEY_BYTES * 15e-12  # for a pair


@cython.final
cdef class TriangleFill(Task):
    """See `Trapezoid` in fastops/_core/trapezoid.py for the fields."""

    cdef key_t* pairs
    cdef intp size, slice_size
    cdef intp rows, first_row, first_col, first_length, steady_rows, total_change, slope

    cdef inline intp change(self, intp row) noexcept nogil:
        return clamp(row - self.steady_rows, 0, self.total_change)

    cdef inline intp pairs_before(self, intp row) noexcept nogil:
        cdef intp ramp = self.change(row)
        cdef intp level = max(0, row - self.steady_rows - ramp)
        return row * self.first_length + self.slope * (ramp * (ramp - 1) // 2 + ramp * level)

    cdef intp row_holding(self, intp pair) noexcept nogil:
        cdef intp low = 0, high = self.rows, middle
        while high - low > 1:
            middle = (low + high) // 2
            if self.pairs_before(middle) <= pair:
                low = middle
            else:
                high = middle
        return low

    cdef void run_slice(self, int worker, intp index) noexcept nogil:
        cdef intp pair = index * self.slice_size, stop = min(pair + self.slice_size, self.size)
        cdef intp row = self.row_holding(pair), skipped = pair - self.pairs_before(row)
        cdef intp change, col, count
        while pair < stop:
            change = self.change(row)
            col = self.first_col + skipped + (change if self.slope < 0 else 0)
            count = min(self.first_length + self.slope * change - skipped, stop - pair)
            fill_row(
                self.pairs + pair, self.pairs + self.size + pair,
                self.first_row + row, col, count, stop - pair,
            )
            pair += count
            row += 1
            skipped = 0


cdef inline void fill_row(
    key_t* rows, key_t* cols, key_t row, key_t col, intp count, intp room
) noexcept nogil:
    cdef vec run = vsub(load(SLOT_NUMBERS), splat(-col))
    cdef intp i = 0
    # Whole vectors may spill into the next row, which overwrites them, but not past `room`.
    while i < count and i + WIDTH <= room:
        store(rows + i, splat(row))
        store(cols + i, run)
        run = vsub(run, splat(-WIDTH))
        i += WIDTH
    while i < count:
        rows[i] = row
        cols[i] = col + i
        i += 1


def fill_triangle(cnp.ndarray pairs, trapezoid):
    """Write the row and column indices of a trapezoid into the two rows of `pairs`."""
    cdef TriangleFill task = TriangleFill.__new__(TriangleFill)
    (
        task.rows, task.first_row, task.first_col, task.first_length,
        task.steady_rows, task.total_change, task.slope,
    ) = trapezoid
    task.size = task.pairs_before(task.rows)
    task.pairs = <key_t*>output_data(pairs, 2 * task.size, KEY_BYTES)
    cdef int threads = threads_for(task.size * FILL_SECONDS)
    task.slice_size = clamp(divide_up(task.size, 2 * threads - 1), 1, MAX_TRIANGLE_SLICE)
    if task.slice_size >= task.size:
        task.run_slice(0, 0)
    else:
        task.run(divide_up(task.size, task.slice_size), threads)
