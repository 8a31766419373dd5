# Numbers labels of any fixed size in the order of their first appearance, with a hash table.

cdef extern from * nogil:
    void __builtin_prefetch(const void*)

cdef enum:
    FIRST_TABLE_BITS = 10
    SMALL_TABLE_BITS = 18  # up to here it grows fourfold, and then memory counts more than time
    HASHES_AHEAD = 16
    HASH_SLICE = 1 << 18

ctypedef struct Bucket:
    uint64_t hash  # which is one to one for a label of up to eight bytes
    uint32_t first  # where the label first appears
    uint32_t number  # counting from 1, and 0 in an empty bucket


cdef inline uint64_t hash_of(const char* label, intp size, uint64_t seed) noexcept nogil:
    cdef uint64_t hash = seed, word
    for words in range((size + 7) // 8):
        start = 8 * words
        word = 0
        if size - start >= 8:
            memcpy(&word, label + start, 8)
        else:
            for i in range(size - start):
                word |= <uint64_t><uint8_t>label[start + i] << 8 * i
        hash = (hash ^ word) * 0x9E3779B97F4A7C15ULL
        hash = (hash ^ hash >> 32) * 0xD6E8FEB86659FD93ULL
    return hash


@cython.final
cdef class LabelTable:
    """Open addressing on the high bits of the hash. It is at most half full."""

    cdef cnp.ndarray memory, firsts
    cdef Bucket* buckets
    cdef int bits
    cdef intp count

    cdef int grow(self) except -1:
        cdef cnp.ndarray old = self.memory
        cdef Bucket* buckets = self.buckets
        cdef intp size = (<intp>1 << self.bits) * (old is not None)
        self.bits = max(self.bits + 1 + (self.bits < SMALL_TABLE_BITS), <int>FIRST_TABLE_BITS)
        self.memory = np.zeros(sizeof(Bucket) << self.bits, np.uint8)
        self.buckets = <Bucket*>cnp.PyArray_DATA(self.memory)
        firsts = np.empty((<intp>1 << self.bits) // 2 + HASHES_AHEAD, np.uint32)
        if size:
            firsts[:self.count] = self.firsts[:self.count]
        self.firsts = firsts
        for i in range(size):
            if buckets[i].number:
                at = buckets[i].hash >> (64 - self.bits)
                while self.buckets[at].number:
                    at = (at + 1) & ((1ULL << self.bits) - 1)
                self.buckets[at] = buckets[i]
        return 0

    cdef inline intp number(
        self, const char* labels, intp size, uint64_t seed, intp start, intp stop, uint32_t* codes
    ) noexcept nogil:
        """Write codes until the table is too full, and return how far that is."""
        cdef uint64_t hashes[HASHES_AHEAD]
        cdef uint64_t at, last = (1ULL << self.bits) - 1
        cdef int shift = 64 - self.bits
        cdef Bucket* buckets = self.buckets
        cdef uint32_t* firsts = <uint32_t*>cnp.PyArray_DATA(self.firsts)
        cdef intp count
        while start < stop and 2 * self.count < <intp>last // (4 if self.bits < 16 else 1):
            count = min(stop - start, <intp>HASHES_AHEAD)
            for i in range(count):
                hashes[i] = hash_of(labels + (start + i) * size, size, seed)
                __builtin_prefetch(buckets + (hashes[i] >> shift))
            for i in range(count):
                at = hashes[i] >> shift
                while buckets[at].number and not (
                    buckets[at].hash == hashes[i] and (size <= 8 or not memcmp(
                        labels + buckets[at].first * size, labels + (start + i) * size, size
                    ))
                ):
                    at = (at + 1) & last
                if not buckets[at].number:
                    firsts[self.count] = start + i
                    self.count += 1
                    buckets[at] = Bucket(hashes[i], start + i, self.count)
                codes[start + i] = buckets[at].number - 1
            start += count
        return start


def number_labels(cnp.ndarray labels not None, cnp.ndarray codes not None, uint64_t seed):
    """Fill the uint32 codes, and return where each first appears. No result depends on `seed`."""
    cdef LabelTable table = LabelTable.__new__(LabelTable)
    cdef intp size = cnp.PyArray_SIZE(labels), itemsize = labels.itemsize, done = 0, stop
    cdef const char* items = data_of(labels, size)
    cdef uint32_t* out = <uint32_t*>data_of(codes, size)
    table.grow()
    while done < size:
        PyErr_CheckSignals()
        stop = min(done + HASH_SLICE, size)
        with nogil:
            if itemsize == 8:
                done = table.number(items, 8, seed, done, stop, out)
            else:
                done = table.number(items, itemsize, seed, done, stop, out)
        if done < stop:
            table.grow()
    return table.firsts[:table.count]
