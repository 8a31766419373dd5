# Runs a loop a tile of the result at a time.
#
# Inner loops are fast only on long runs of items that are contiguous or constant. So short rows are
# joined, and an operand with any other layout or dtype is first packed and cast into a tile in L1.
# Floating-point errors are gathered from all threads, and reported once as `np.errstate` says.

cdef extern from "numpy/arrayobject.h":
    object PyArray_NewFromDescr(PyTypeObject*, cnp.dtype, int, intp*, intp*, void*, int, void*)

cdef extern from * nogil:
    bint multiply_overflows "__builtin_mul_overflow"(intp, intp, intp*)

cdef enum:
    MAX_AXES = 64
    CACHE_LINE = 64
    TILE_BYTES = 16 * 1024
    WORKER_BYTES = 3 * TILE_BYTES  # one for each input, and one to pack in before a cast
    SHORT_ROW_BYTES = 1024  # up to here, a call for each row costs more than packing
    ALIGNED_RUN = 1 << 17  # below, the scalar ends of an extra call cost more than they save
    TRANSPOSED_COLS = 256  # which leaves a cache line for each column of the tile
    MAX_WORKERS = 64  # memory is saturated long before
    SLICE_ALIGNMENT = 64

cdef double SLICE_SECONDS = 40e-6
cdef double GIL_FREE_SECONDS = 3e-6
cdef double PACK_SECONDS = 0.1e-9

ctypedef struct Axis:
    intp size
    intp steps[MAX_OPERANDS]  # bytes; the result comes after the inputs


@cython.final
@cython.no_gc
cdef class Tiles(Task):
    cdef Loop loop
    cdef Axis* axes  # columns, rows, then the others
    cdef int ndim, inputs
    cdef char* bases[MAX_OPERANDS]
    cdef Type stored[MAX_OPERANDS]
    cdef Type types[MAX_OPERANDS]  # in the loop
    cdef bint is_swapped[MAX_OPERANDS]
    cdef bint packs[MAX_OPERANDS]
    cdef char* room  # for tiles
    cdef bint joins_rows
    cdef bint goes_down  # first, since the tile below shares a packed row or cache lines
    cdef intp tile_cols, tile_rows, across, down
    cdef intp tile_count, slice_tiles
    cdef int workers, errors, lock

    cdef cnp.ndarray map(self, tuple arrays, cnp.ndarray out):
        """None if the result is empty, or if the shapes, a dtype or `out` do not suit."""
        cdef Axis axes[MAX_AXES + 1]
        cdef int places[MAX_AXES]
        self.axes, self.inputs = axes, len(arrays)
        cdef intp size = self.broadcast(arrays)
        if size == 0:
            return None
        for i in range(self.inputs + 1):
            self.types[i] = self.stored[i] = type_of(self.loop.dtypes[i])
            if i < self.inputs and not self.take_input(arrays[i], i):
                return None
        if out is not None and not self.take_out(out):
            return None
        if out is not None and cnp.PyArray_ISBEHAVED(out) and not self.overlaps_out():
            self.sort_axes(self.inputs, places)
            return self.fill(out, size)
        result = self.fill(self.allocate(), size)
        if out is None:
            return result
        out[...] = result
        return out

    cdef cnp.ndarray fill(self, cnp.ndarray result, intp size):
        self.bases[self.inputs] = cnp.PyArray_BYTES(result)
        self.merge_axes()
        cdef double seconds = self.choose_tiles(size)
        cdef intp slices = (self.tile_count - 1) // self.slice_tiles + 1
        cdef cnp.ndarray room = None
        if self.packs[0] or self.packs[1]:
            room = borrow(self.workers * WORKER_BYTES + CACHE_LINE)
            self.room = cnp.PyArray_BYTES(room)
            self.room += -<size_t>self.room & (CACHE_LINE - 1)
        if slices == 1 and seconds < GIL_FREE_SECONDS:
            self.run_slice(0, 0)
        else:
            self.run(slices, self.workers)
        if room is not None:
            give_back(room)
        if self.errors:
            PyUFunc_GiveFloatingpointErrors(self.loop.name, self.errors)
        return result

    cdef bint take_input(self, cnp.ndarray array, int operand) noexcept:
        self.bases[operand], self.stored[operand] = cnp.PyArray_BYTES(array), type_of(array.descr)
        self.is_swapped[operand] = cnp.PyArray_ISBYTESWAPPED(array)
        self.packs[operand] = not cnp.PyArray_ISBEHAVED_RO(array)
        return can_convert(self.stored[operand], self.types[operand])

    cdef bint take_out(self, cnp.ndarray out) noexcept:
        cdef int last = self.inputs
        if out.ndim != self.ndim or not is_same(type_of(out.descr), self.types[last]):
            return False
        self.bases[last] = cnp.PyArray_BYTES(out)
        for d in range(self.ndim):
            axis = &self.axes[d]
            step = axis.steps[last] = out.strides[self.ndim - 1 - d] if axis.size > 1 else 0
            if out.shape[self.ndim - 1 - d] != axis.size or (axis.size > 1 and not step):
                return False
        return cnp.PyArray_ISWRITEABLE(out)

    cdef bint overlaps_out(self) noexcept:
        """Whether an input may share memory with `out`, other than item for item."""
        cdef int last = self.inputs
        cdef char* lows[MAX_OPERANDS]
        cdef char* highs[MAX_OPERANDS]
        cdef bint is_out
        for i in range(last + 1):
            lows[i], highs[i] = self.bases[i], self.bases[i] + self.stored[i].size
            for d in range(self.ndim):
                lows[i] += min(self.axes[d].steps[i], 0) * (self.axes[d].size - 1)
                highs[i] += max(self.axes[d].steps[i], 0) * (self.axes[d].size - 1)
        for i in range(last):
            is_out = self.bases[i] == self.bases[last]
            is_out &= self.stored[i].size == self.stored[last].size
            for d in range(self.ndim):
                is_out &= self.axes[d].steps[i] == self.axes[d].steps[last]
            if not is_out and lows[i] < highs[last] and lows[last] < highs[i]:
                return True
        return False

    cdef intp broadcast(self, tuple arrays) except -1:
        cdef cnp.ndarray array
        cdef intp size = 1, extent
        for array in arrays:
            self.ndim = max(self.ndim, array.ndim)
        for d in range(self.ndim):
            axis = &self.axes[d]
            axis.size = 1
            for i in range(self.inputs):
                array = <cnp.ndarray>arrays[i]
                extent = array.shape[array.ndim - 1 - d] if d < array.ndim else 1
                axis.steps[i] = 0
                if extent != 1:
                    if axis.size != 1 and axis.size != extent:
                        return 0
                    axis.size, axis.steps[i] = extent, array.strides[array.ndim - 1 - d]
            if multiply_overflows(size, axis.size, &size):
                return 0
        return size

    cdef void sort_axes(self, int model, int* places) noexcept:
        """Into the memory order of one operand. `places` tells where each is in the shape."""
        cdef int slot
        for d in range(self.ndim):
            axis, slot = self.axes[d], d
            while model >= 0 and slot and (
                llabs(axis.steps[model]) < llabs(self.axes[slot - 1].steps[model])
            ):
                self.axes[slot], places[slot] = self.axes[slot - 1], places[slot - 1]
                slot -= 1
            self.axes[slot], places[slot] = axis, self.ndim - 1 - d

    cdef cnp.ndarray allocate(self):
        """The result follows the memory order of the first full input. So do the axes."""
        cdef intp shape[MAX_AXES]
        cdef intp strides[MAX_AXES]
        cdef int places[MAX_AXES]
        cdef int model = 0, last = self.inputs
        cdef cnp.dtype dtype = self.loop.dtypes[last]
        while model < last and self.is_broadcast(model):
            model += 1
        self.sort_axes(model if model < last else -1, places)
        cdef size_t step = dtype.itemsize  # if this wraps, NumPy refuses the shape
        for d in range(self.ndim):
            shape[places[d]] = self.axes[d].size
            strides[places[d]] = self.axes[d].steps[last] = step
            step *= self.axes[d].size
        Py_INCREF(dtype)
        return PyArray_NewFromDescr(
            <PyTypeObject*>cnp.ndarray, dtype, self.ndim, shape, strides, NULL, 0, NULL
        )

    cdef bint is_broadcast(self, int operand) noexcept:
        for d in range(self.ndim):
            if self.axes[d].size > 1 and self.axes[d].steps[operand] == 0:
                return True
        return False

    cdef void merge_axes(self) noexcept:
        cdef int count = 0
        cdef bint continues
        for d in range(self.ndim):
            if self.axes[d].size == 1:
                continue
            continues = count > 0
            for i in range((self.inputs + 1) * continues):
                inner = &self.axes[count - 1]
                continues &= self.axes[d].steps[i] == inner.size * inner.steps[i]
            if continues:
                self.axes[count - 1].size *= self.axes[d].size
            else:
                self.axes[count] = self.axes[d]
                count += 1
        self.ndim = max(count, 2)
        for d in range(count, 2):
            self.axes[d] = Axis(1, [0, 0, 0])

    cdef bint face_transposed_input(self) noexcept:
        """If an input runs along another axis than the result, make that axis the rows."""
        for i in range(self.inputs):
            for d in range(1, self.ndim):
                if 0 < llabs(self.axes[d].steps[i]) < min(llabs(self.axes[0].steps[i]), 17):
                    self.axes[1], self.axes[d] = self.axes[d], self.axes[1]
                    return True
        return False

    cdef double choose_tiles(self, intp size) except -1:
        """Set the tiles and slices, and return a rough time."""
        cdef bint transposes = self.face_transposed_input()
        cdef Axis cols = self.axes[0], rows = self.axes[1]
        cdef intp widest = 1
        cdef int packed = 0
        for i in range(self.inputs):
            widest = max(widest, self.stored[i].size, self.types[i].size)
        self.joins_rows = (
            rows.size > 1 and cols.size * widest <= SHORT_ROW_BYTES
            and rows.steps[self.inputs] == cols.size * cols.steps[self.inputs]
        )
        for i in range(self.inputs):
            self.packs[i] |= cols.steps[i] != 0 and cols.steps[i] != self.stored[i].size
            self.packs[i] |= not is_same(self.stored[i], self.types[i])
            self.packs[i] |= self.joins_rows and rows.steps[i] != cols.size * cols.steps[i]
            repeats = rows.steps[i] == 0 and (rows.size > 1 or cols.steps[i] == 0)
            self.goes_down |= self.packs[i] and repeats
            packed += self.packs[i] and not repeats
        cdef double seconds = size * (self.loop.seconds + packed * PACK_SECONDS)
        cdef intp slice_items = self.choose_slices(size, seconds)
        cdef intp tile_items = slice_items
        if self.packs[0] or self.packs[1]:
            tile_items = TILE_BYTES // widest
        elif self.workers > 1 and rows.size > 1:  # whole rows rarely add up to a slice
            tile_items = (slice_items // 8 | SLICE_ALIGNMENT - 1) + 1
        cdef intp most_cols = tile_items
        if transposes and not self.joins_rows:
            most_cols = min(most_cols, max(<intp>TRANSPOSED_COLS, tile_items // rows.size))
            self.goes_down |= rows.size <= TRANSPOSED_COLS
        self.across = (cols.size - 1) // most_cols + 1
        # Of even widths, so that slices are even too
        self.tile_cols = min(cols.size, ((cols.size - 1) // self.across | SLICE_ALIGNMENT - 1) + 1)
        self.tile_rows = min(rows.size, tile_items // self.tile_cols)
        self.down = (rows.size - 1) // self.tile_rows + 1
        self.tile_count = self.across * self.down * (size // (cols.size * rows.size))
        self.slice_tiles = (self.tile_count - 1) // ((size - 1) // slice_items + 1) + 1
        return seconds

    cdef intp choose_slices(self, intp items, double seconds) except -1:
        """Set the number of workers, and return the items of a slice."""
        self.workers = min(threads_for(seconds), <int>MAX_WORKERS)
        cdef intp slices = self.workers * (1 + <intp>(seconds / (self.workers * SLICE_SECONDS)))
        return (items // (slices * SLICE_ALIGNMENT) + 1) * SLICE_ALIGNMENT

    cdef void run_slice(self, int worker, Py_ssize_t index) noexcept nogil:
        cdef intp start = index * self.slice_tiles
        cdef int errors
        if self.loop.gives_floats:
            PyUFunc_getfperr()  # clears the flags
        self.apply(worker, start, min(start + self.slice_tiles, self.tile_count))
        if self.loop.gives_floats and (errors := PyUFunc_getfperr()):
            acquire(&self.lock)
            self.errors |= errors
            release(&self.lock)

    cdef void apply(self, int worker, intp start, intp stop) noexcept nogil:
        cdef char* tiles = self.room + worker * WORKER_BYTES if self.room != NULL else NULL
        cdef char* in_tile[MAX_OPERANDS - 1]  # a repeated row needs packing only once
        cdef char* args[MAX_OPERANDS]
        cdef intp col_steps[MAX_OPERANDS]
        cdef intp row_steps[MAX_OPERANDS]
        cdef intp rows, cols, packed_rows = 0, packed_cols = 0
        in_tile[0] = in_tile[1] = NULL
        for unit in range(start, stop):
            rows, cols = self.find_tile(unit, args)
            for i in range(self.inputs + 1):
                col_steps[i], row_steps[i] = self.axes[0].steps[i], self.axes[1].steps[i]
                if self.packs[i]:
                    if args[i] != in_tile[i] or cols != packed_cols or rows > packed_rows:
                        self.fill_tile(i, args[i], rows, cols, tiles)
                    in_tile[i], args[i] = args[i], tiles + i * TILE_BYTES
                    col_steps[i], row_steps[i] = self.types[i].size, cols * self.types[i].size
            packed_rows, packed_cols = rows, cols
            if self.joins_rows:
                rows, cols = 1, rows * cols
            for _ in range(rows):
                self.apply_to_run(args, cols, col_steps)
                for i in range(self.inputs + 1):
                    args[i] += row_steps[i]

    cdef void fill_tile(
        self, int operand, char* items, intp rows, intp cols, char* tiles
    ) noexcept nogil:
        cdef char* tile = tiles + operand * TILE_BYTES
        cdef char* packed = tiles + 2 * TILE_BYTES
        cdef Type stored = self.stored[operand], wanted = self.types[operand]
        cdef intp col_step = self.axes[0].steps[operand], row_step = self.axes[1].steps[operand]
        cdef bint casts = not is_same(stored, wanted)
        if (
            not casts or self.is_swapped[operand] or <size_t>items % stored.size
            or col_step != stored.size or (rows > 1 and row_step != cols * col_step)
        ):
            pack_tile(items, row_step, col_step, rows, cols, stored.size, packed if casts else tile)
            items = packed if casts else tile
        if self.is_swapped[operand]:
            to_native_order(stored, items, rows * cols)
        if casts:
            cast(stored, items, wanted, tile, rows * cols)

    cdef inline void apply_to_run(self, char** args, intp count, intp* steps) noexcept nogil:
        """A long run gets a short one first, so that its stores do not straddle cache lines."""
        cdef char* rest[MAX_OPERANDS]
        cdef char* first[MAX_OPERANDS]
        cdef uint8_t[2] truths = [0, 1]
        cdef intp head = 0
        if count > ALIGNED_RUN:
            head = (-<size_t>args[self.inputs] & (CACHE_LINE - 1)) // self.types[self.inputs].size
        for i in range(self.inputs + 1):
            first[i] = args[i]
            if steps[i] == 0 and self.types[i].kind == b"b" and i < self.inputs:
                first[i] = <char*>&truths[args[i][0] != 0]  # NumPy's loops expect 0 or 1 here
            rest[i] = first[i] + head * steps[i]
        count -= head
        if head:
            self.loop.function(first, &head, steps, self.loop.data)
        self.loop.function(rest, &count, steps, self.loop.data)

    cdef (intp, intp) find_tile(self, intp unit, char** corners) noexcept nogil:
        """Set where the tile starts in each operand, and return its rows and columns."""
        cdef intp place = unit % (self.across * self.down), digit
        cdef intp col = place // self.down if self.goes_down else place % self.across
        cdef intp row = place % self.down if self.goes_down else place // self.across
        col, row = col * self.tile_cols, row * self.tile_rows
        unit //= self.across * self.down
        for i in range(self.inputs + 1):
            corners[i] = self.bases[i] + col * self.axes[0].steps[i] + row * self.axes[1].steps[i]
        for d in range(2, self.ndim):
            digit, unit = unit % self.axes[d].size, unit // self.axes[d].size
            for i in range(self.inputs + 1):
                corners[i] += digit * self.axes[d].steps[i]
        return (
            min(self.tile_rows, self.axes[1].size - row),
            min(self.tile_cols, self.axes[0].size - col),
        )
