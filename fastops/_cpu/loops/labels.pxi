# From labels to codes, which number their bins, and the count of each bin.

cdef enum:
    LABEL_SLICE = 1 << 16
    CODES_AHEAD = 8  # kernels/select/passes.pxi says why loading ahead pays

cdef double LABEL_SECONDS = 0.3e-9

ctypedef fused label_t:
    uint8_t
    uint16_t
    uint32_t
    uint64_t

ctypedef fused code_t:
    uint8_t
    uint16_t
    uint32_t


cdef char* data_of(cnp.ndarray array, intp size) except NULL:
    if cnp.PyArray_SIZE(array) != size or not cnp.PyArray_ISCARRAY_RO(array):
        raise ValueError(f"the kernel needs a contiguous array of {size} items")
    return cnp.PyArray_BYTES(array)


cdef inline (uint64_t, uint64_t) extremes(
    const label_t* labels, intp count, uint64_t flip
) noexcept nogil:
    cdef label_t least = <label_t>-1, most = 0, label
    for i in range(count):
        label = labels[i] ^ <label_t>flip
        least, most = min(least, label), max(most, label)
    return least, most


cdef inline void subtract_from(
    const label_t* labels, intp count, uint64_t least, uint32_t last, code_t* codes
) noexcept nogil:
    """Another thread may have changed a label, and no code may pass the last bin."""
    cdef label_t code
    for i in range(count):
        code = labels[i] - <label_t>least
        codes[i] = min(<uint64_t>code, <uint64_t>last)


cdef inline void subtract(
    const label_t* labels, intp count, uint64_t least, uint32_t last, char* codes, intp code_bytes
) noexcept nogil:
    if code_bytes == 1:
        subtract_from(labels, count, least, last, <uint8_t*>codes)
    elif code_bytes == 2:
        subtract_from(labels, count, least, last, <uint16_t*>codes)
    else:
        subtract_from(labels, count, least, last, <uint32_t*>codes)


@cython.final
cdef class IntegerLabels(Task):
    """Two passes: one finds the range, and one writes each label's distance from the least."""

    cdef cnp.ndarray labels
    cdef char* items
    cdef char* codes  # NULL in the first pass
    cdef intp size, itemsize, code_bytes
    cdef uint64_t flip, least, most  # flipping the sign makes the order that of unsigned integers
    cdef int lock

    def __init__(self, cnp.ndarray labels not None):
        """Integers or booleans, and at least one."""
        self.labels, self.size, self.itemsize = labels, cnp.PyArray_SIZE(labels), labels.itemsize
        self.items, self.least = data_of(labels, self.size), ~0ULL
        self.flip = 1ULL << (8 * self.itemsize - 1) if labels.dtype.kind == "i" else 0
        self.pass_over()

    @property
    def range(self):
        return int(self.least) - int(self.flip), int(self.most) - int(self.flip)

    def write_codes(self, cnp.ndarray codes not None):
        self.codes, self.code_bytes = data_of(codes, self.size), codes.itemsize
        self.pass_over()

    cdef int pass_over(self) except -1:
        return self.run((self.size - 1) // LABEL_SLICE + 1, threads_for(self.size * LABEL_SECONDS))

    cdef void run_slice(self, int worker, Py_ssize_t index) noexcept nogil:
        cdef intp start = index * LABEL_SLICE, count = min(self.size - start, <intp>LABEL_SLICE)
        cdef char* items = self.items + start * self.itemsize
        if self.itemsize == 1:
            work_on(self, <uint8_t*>items, start, count)
        elif self.itemsize == 2:
            work_on(self, <uint16_t*>items, start, count)
        elif self.itemsize == 4:
            work_on(self, <uint32_t*>items, start, count)
        else:
            work_on(self, <uint64_t*>items, start, count)


cdef inline void work_on(
    IntegerLabels task, const label_t* labels, intp start, intp count
) noexcept nogil:
    cdef uint64_t least, most
    if task.codes != NULL:
        subtract(
            labels, count, task.least ^ task.flip, task.most - task.least,
            task.codes + start * task.code_bytes, task.code_bytes,
        )
        return
    least, most = extremes(labels, count, task.flip)
    acquire(&task.lock)
    task.least, task.most = min(task.least, least), max(task.most, most)
    release(&task.lock)


cdef inline void count_codes(const code_t* codes, intp count, uint32_t* counts) noexcept nogil:
    cdef uint32_t bins[CODES_AHEAD]
    cdef intp whole = count - count % CODES_AHEAD
    for group in range(whole // CODES_AHEAD):
        first = group * CODES_AHEAD
        for i in range(CODES_AHEAD):
            bins[i] = codes[first + i]
        for i in range(CODES_AHEAD):
            counts[bins[i]] += 1
    for rest in range(whole, count):
        counts[codes[rest]] += 1


@cython.final
cdef class BinCount(Task):
    cdef char* codes
    cdef uint32_t* counts
    cdef intp size, code_bytes, bins, pitch, chunk_length

    cdef void run_slice(self, int worker, Py_ssize_t chunk) noexcept nogil:
        cdef intp start = min(chunk * self.chunk_length, self.size)
        cdef intp count = min(self.size - start, self.chunk_length)
        cdef uint32_t* counts = self.counts + chunk * self.pitch
        memset(counts, 0, 4 * self.bins)
        if self.code_bytes == 1:
            count_codes(<uint8_t*>self.codes + start, count, counts)
        elif self.code_bytes == 2:
            count_codes(<uint16_t*>self.codes + start, count, counts)
        else:
            count_codes(<uint32_t*>self.codes + start, count, counts)


def count_bins(cnp.ndarray codes not None, intp bins, intp chunks):
    """Chunks x bins, for even chunks of the codes. All must be below `bins`."""
    cdef BinCount task = BinCount.__new__(BinCount)
    task.size, task.code_bytes, task.bins = cnp.PyArray_SIZE(codes), codes.itemsize, bins
    task.pitch = bins + 2 * CACHE_LINE // 4 * (chunks > 1)  # threads must not share a line
    counts = np.empty((chunks, task.pitch), np.uint32)
    task.codes, task.counts = data_of(codes, task.size), <uint32_t*>cnp.PyArray_DATA(counts)
    task.chunk_length = (task.size + chunks - 1) // chunks
    task.run(chunks, threads_for(task.size * LABEL_SECONDS))
    return counts[:, :bins]


cdef inline void place_members(
    const code_t* numbers, intp size, int64_t* cursors, intp count, uint32_t* members
) noexcept nogil:
    for position in range(size):
        members[cursors[numbers[position]]] = position
        cursors[numbers[position]] += numbers[position] < count


def list_members(cnp.ndarray numbers not None, cnp.ndarray sizes not None):
    """The positions of each number in turn, by a counting sort. One more number is left out."""
    cdef intp count = len(sizes), size = len(numbers), total = sizes.sum()
    starts = np.append(np.cumsum(sizes, dtype=np.int64) - sizes, total)
    members = np.empty(total + 1, np.uint32)
    cdef int64_t* cursors = <int64_t*>data_of(starts, count + 1)
    cdef uint32_t* places = <uint32_t*>data_of(members, total + 1)
    if numbers.itemsize == 1:
        place_members(<uint8_t*>data_of(numbers, size), size, cursors, count, places)
    elif numbers.itemsize == 2:
        place_members(<uint16_t*>data_of(numbers, size), size, cursors, count, places)
    else:
        place_members(<uint32_t*>data_of(numbers, size), size, cursors, count, places)
    return members[:total]
