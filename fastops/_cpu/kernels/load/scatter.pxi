# Loads the keys of some lanes, and puts each lane's in the order of their groups.
#
# A position's code names its bin, and each bin has a cursor to its next free place. The positions
# are cut into chunks with cursors of their own, so threads need no locks. For a block of positions:
#
# 1. Take a place for each from its cursor. That serves every lane.
# 2. Load a block of keys.
# 3. Store each key in its place. With many lanes, a place is a row of them, and moves as one.
#
# Needs memory, limits, load/walk, load/source, load/blocks.

cdef enum:
    SCATTER_KEYS = 16 * 1024 // KEY_BYTES  # in a block
    PLACES_AT_ONCE = 2048
    CODES_AHEAD = 8  # select/passes.pxi says why loading ahead pays
    STORES_AHEAD = 96
    CACHED_BINS = 2048  # the places that more of them fill next are not all in the cache

ctypedef fused code_t:
    uint8_t
    uint16_t
    uint32_t

cdef double SCATTER_SECONDS = 1e-9


cdef inline void take_places(
    const code_t* codes, intp count, uint32_t* cursors, uint32_t* places
) noexcept nogil:
    cdef uint32_t bins[CODES_AHEAD]
    cdef intp whole = count - count % CODES_AHEAD
    for group in range(whole // CODES_AHEAD):
        first = group * CODES_AHEAD
        for i in range(CODES_AHEAD):
            bins[i] = codes[first + i]
        for i in range(CODES_AHEAD):
            places[first + i] = cursors[bins[i]]
            cursors[bins[i]] = places[first + i] + 1
    for rest in range(whole, count):
        places[rest] = cursors[codes[rest]]
        cursors[codes[rest]] += 1


cdef inline void store_in_places(
    const key_t* keys, const uint32_t* places, intp count, key_t* target, bint fetches
) noexcept nogil:
    """`places` may be read STORES_AHEAD too far."""
    cdef uint32_t wanted[CODES_AHEAD]
    cdef key_t held[CODES_AHEAD]
    cdef intp whole = count - count % CODES_AHEAD
    for group in range(whole // CODES_AHEAD):
        first = group * CODES_AHEAD
        for i in range(CODES_AHEAD):
            wanted[i], held[i] = places[first + i], keys[first + i]
            if fetches:
                prefetch(target + places[first + i + STORES_AHEAD])
            else:  # the line that this bin fills next
                prefetch(target + wanted[i] + CACHE_LINE // KEY_BYTES)
        for i in range(CODES_AHEAD):
            target[wanted[i]] = held[i]
    for rest in range(whole, count):
        target[places[rest]] = keys[rest]


@cython.final
cdef class Scatter(Scratch):
    cdef Source source
    cdef const char* codes
    cdef const uint32_t* starts  # chunks x bins
    cdef intp code_bytes, bins, chunks, chunk_length
    cdef intp first, lanes, part_lanes  # a slice is one part of the lanes in one chunk
    cdef key_t* target
    cdef intp target_pitch
    cdef bint by_rows  # the target is places x lanes, and else lanes x places
    cdef intp block_lanes, block_length, pitch
    cdef uint32_t** cursors  # for each thread, like the next two
    cdef key_t** blocks
    cdef key_t** stages

    cdef int scatter(self) except -1:
        cdef intp length = self.source.positions.size, unit = CACHE_LINE // KEY_BYTES
        cdef double seconds = SCATTER_SECONDS / 4 if self.by_rows else SCATTER_SECONDS
        cdef int threads = threads_for(length * self.lanes * seconds)
        self.part_lanes = divide_up(self.lanes, divide_up(threads, self.chunks))
        if self.by_rows:  # threads must not share cache lines
            self.part_lanes = round_up(self.part_lanes, unit)
        if self.by_rows and self.source.across:
            self.block_lanes = min(self.part_lanes, 2048 // KEY_BYTES)
        else:
            self.block_lanes = min(self.part_lanes, unit)
        # Short blocks keep the loads prefetched, and long ones the stores.
        cdef intp most = PLACES_AT_ONCE if self.bins > CACHED_BINS else PLACES_AT_ONCE // 4
        self.block_length = min(SCATTER_KEYS // self.block_lanes, most)
        cdef intp rows = self.block_length if self.by_rows else self.block_lanes
        self.pitch = spread_pitch(self.block_lanes + self.block_length - rows + WIDTH)
        cdef intp slices = self.chunks * divide_up(self.lanes, self.part_lanes)
        threads = min(threads, slices)
        self.cursors = <uint32_t**>self.take(threads, sizeof(void*))
        self.blocks = <key_t**>self.take(threads, sizeof(void*))
        self.stages = <key_t**>self.take(threads, sizeof(void*))
        for worker in range(threads):
            self.cursors[worker] = <uint32_t*>self.take(self.bins + CACHE_LINE, 4)
            self.blocks[worker] = self.take_keys(rows * self.pitch)
            self.stages[worker] = self.take_keys(stage_keys(rows))
        return self.run(slices, threads)

    cdef void run_slice(self, int worker, intp index) noexcept nogil:
        cdef uint32_t places[PLACES_AT_ONCE + STORES_AHEAD]
        cdef uint32_t* cursors = self.cursors[worker]
        cdef intp chunk = index % self.chunks, lane = index // self.chunks * self.part_lanes
        cdef intp stop = min((chunk + 1) * self.chunk_length, self.source.positions.size)
        cdef Span part = Span(&self.source.positions, chunk * self.chunk_length, 0)
        cdef intp unbroken = 0
        memset(places, 0, sizeof(places))
        memcpy(cursors, self.starts + chunk * self.bins, 4 * self.bins)
        while part.start < stop:
            part.count = min(self.block_length, stop - part.start)
            if self.code_bytes == 1:
                take_places(<uint8_t*>self.codes + part.start, part.count, cursors, places)
            elif self.code_bytes == 2:
                take_places(<uint16_t*>self.codes + part.start, part.count, cursors, places)
            else:
                take_places(<uint32_t*>self.codes + part.start, part.count, cursors, places)
            self.move(worker, part, lane, min(lane + self.part_lanes, self.lanes), places)
            part.start += part.count
            unbroken += part.count * self.part_lanes
            if unbroken > LIMITS.unbroken_keys:
                unbroken = 0
                if should_stop():
                    return

    cdef void move(
        self, int worker, Span part, intp lane, intp stop, const uint32_t* places
    ) noexcept nogil:
        cdef key_t* block = self.blocks[worker]
        cdef key_t* target
        cdef Span lanes
        while lane < stop:
            lanes = Span(&self.source.lanes, self.first + lane, min(self.block_lanes, stop - lane))
            load_block(
                &self.source, part if self.by_rows else lanes, lanes if self.by_rows else part,
                block, self.pitch, self.stages[worker],
            )
            for row in range(part.count if self.by_rows else lanes.count):
                keys = block + row * self.pitch
                if self.by_rows:
                    target = self.target + places[row] * self.target_pitch + lane
                    for v in range(vectors(lanes.count)):
                        store(target + v * WIDTH, load(keys + v * WIDTH))
                    continue
                target = self.target + (lane + row) * self.target_pitch
                if self.bins > CACHED_BINS:
                    store_in_places(keys, places, part.count, target, True)
                else:
                    store_in_places(keys, places, part.count, target, False)
            lane += lanes.count
