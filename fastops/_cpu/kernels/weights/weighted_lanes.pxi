# Weighted quantiles. For each lane:
#
# 1. Find the range of the keys, and the heaviest weight, which sets the unit.
# 2. Examine a range of keys. If it has few, collect and sort them. Else add up their weights in
#    bins, by the leading bits in which they differ.
# 3. The first time, that gives the total, and so the marks of each quantile.
# 4. Read each mark's key from the sorted ones, or go back to 2 with the bin that holds it.
# 5. If a q is so small that its marks are only few units, take a smaller unit and go back to 2.
#
# Lanes that fit are loaded once, several at a time. Others are read again in each pass, which
# threads can share.
#
# Needs memory, limits, load/walk, load/source, load/blocks, select/passes, select/ranking,
# finish/ranks, finish/deviation, strategies/selector, weights/reader, weights/units,
# weights/passes.

cdef enum Pass:
    MEASURE, COLLECT, FILL_BINS, SEEK

ctypedef struct Weigher:  # one thread
    key_t* keys
    double* weights
    key_t* stage
    void* room
    Bin* bins
    Extent extent


@cython.final
cdef class WeightedLanes(Selector):
    cdef const Reader* reader
    cdef Weigher* weighers
    cdef int threads, lock
    cdef bint holds  # whole lanes
    cdef bint folded
    cdef intp pitch, slice_length, capacity
    cdef const double* qs
    # The lane at work, and its pass:
    cdef intp lane
    cdef Pass task
    cdef Range part
    cdef Units units
    cdef int shift
    cdef key_t sought
    # What was collected:
    cdef intp collected
    cdef key_t* keys
    cdef wide_t* weights
    cdef wide_t* sums  # running, in sorted order
    cdef uint64_t* order
    cdef uint64_t place_mask
    # Two for each quantile:
    cdef wide_t* marks  # negative once answered
    cdef key_t* answers
    cdef Range* pending  # a stack
    cdef intp pending_count

    cdef int allocate(self, Job* job, int threads) except -1:
        cdef intp length = job.source.positions.size, item_bytes = KEY_BYTES + 8, batch = 1
        self.reader, self.threads = job.weights, threads
        self.holds = threads == 1 and length * item_bytes <= job.budget // 2
        self.pitch = round_up(length if self.holds else <intp>WEIGHED_BLOCK, WIDTH) + WIDTH
        if self.holds:
            batch = 16 * 1024 // (self.pitch * item_bytes)
            if job.source.across or lanes_are_closer(&job.source):
                batch = max(batch // 32 * 32, min(32, job.budget // 2 // (self.pitch * item_bytes)))
            batch = clamp(min(batch, 16 * PAIR_BATCH // job.q_count), 1, job.source.lanes.size)
        self.prepare(job, batch, job.q_count)
        self.slice_length = round_up(slice_size(length, 2, threads), WEIGHED_BLOCK)
        self.weighers = <Weigher*>self.take(threads, sizeof(Weigher))
        for worker in range(threads):
            own = &self.weighers[worker]
            own.keys = self.take_keys(batch * self.pitch)
            own.weights = <double*>self.take(batch * self.pitch, 8)
            own.stage = self.take_keys(stage_keys(batch) if job.source.across else 0)
            own.room = self.take(ROOM_BYTES, 1)
            own.bins = <Bin*>self.take(min(length + 32, 1 << MOST_BIN_BITS) + 1, sizeof(Bin))
        self.capacity = min(max(job.budget // 3 // 48, LIMITS.sorted_weights), length)
        if job.q_count <= FEW_QUANTILES:
            self.capacity = min(self.capacity, max(length // 8, LIMITS.sorted_weights))
        self.keys = self.take_keys(self.capacity)
        self.order = <uint64_t*>self.take(self.capacity, 8)
        self.weights = <wide_t*>self.take(2 * self.capacity, sizeof(wide_t))
        self.sums = self.weights + self.capacity
        self.marks = <wide_t*>self.take(2 * job.q_count, sizeof(wide_t))
        self.answers = self.take_keys(2 * job.q_count)
        self.pending = <Range*>self.take(2 * job.q_count, sizeof(Range))
        return 0

    cdef void open(self, intp stop) noexcept nogil:
        self.folded = False
        if self.holds:
            self.load(self.weighers, Block(self.first, self.lanes, 0, self.length))

    cdef void load(self, Weigher* own, Block block) noexcept nogil:
        cdef Source* source = &self.job.source
        load_block(
            source, Span(&source.lanes, block.lane, block.lanes),
            Span(&source.positions, block.position, block.positions), own.keys, self.pitch,
            own.stage,
        )
        self.reader.read(self.reader.source, block, own.weights, self.pitch, own.room)
        for lane in range(block.lanes):
            at = lane * self.pitch
            drop_weightless(own.keys + at, own.weights + at, block.positions)
        if self.folded:
            self.fold_block(own, block)

    cdef void refold(self) noexcept nogil:
        self.folded = True
        if self.holds:
            self.fold_block(self.weighers, Block(self.first, self.lanes, 0, self.length))

    cdef void fold_block(self, Weigher* own, Block block) noexcept nogil:
        """The largest deviation is no median, but it must not pass for absent."""
        for lane in range(block.lanes):
            keys, weights = own.keys + lane * self.pitch, own.weights + lane * self.pitch
            for i in range(block.positions):
                weights[i] = 0 if keys[i] == KEY_MAX else weights[i]
            fold_along(&self.job.formula.code, keys, block.positions, &self.centres, lane)
            for i in range(block.positions):
                keys[i] = min(keys[i], KEY_MAX - 1) if weights[i] > 0 else KEY_MAX

    cdef void locate(self, const double* qs, intp q_count) noexcept nogil:
        self.qs = qs  # the ranks depend on the weights

    cdef void select(self, intp q_count) noexcept nogil:
        for self.lane in range(self.lanes):
            self.select_in_lane(q_count)
            for j in range(q_count):
                self.pairs.lower[j * self.lanes + self.lane] = self.answers[2 * j]
                self.pairs.upper[j * self.lanes + self.lane] = self.answers[2 * j + 1]

    cdef void select_in_lane(self, intp q_count) noexcept nogil:
        cdef Extent extent = self.measure()
        cdef Range whole = Range(extent.keys.least, extent.keys.most, extent.count, 0)
        cdef int bits = min(<int>UNIT_BITS, 126 - bit_length(self.length)), exponent = 0
        for j in range(q_count):
            self.pairs.weight[j * self.lanes + self.lane] = 0.5
        if extent.count == 0 or (self.job.formula.code.propagates_nan and whole.low == KEY_MIN):
            fill_keys(self.answers, 2 * q_count, whole.low)
            return
        if not self.reader.are_counts:
            exponent = bits - 1 - ilogb(double_from(extent.heaviest))
        self.units = units_of(exponent, bits)
        cdef wide_t total = self.examine(whole)
        if self.reader.are_counts:
            self.mark_ranks(q_count, total)
            self.answer(whole, q_count)
            return
        cdef double first_total = <double>total, largest = 1
        cdef int finer = 0
        while True:
            largest = self.mark_fractions(q_count, largest, first_total, finer, total)
            self.answer(whole, q_count)
            if largest == 0 or self.job.failure:
                return
            finer = bits - 3 - ilogb(largest * first_total)
            self.units = units_of(exponent + finer, bits)
            total = self.examine(whole)

    cdef double mark_fractions(
        self, intp q_count, double largest, double first_total, int finer, wide_t total
    ) noexcept nogil:
        """Marks the q up to `largest` for which the unit is fine enough. Returns the next one."""
        cdef const Method* method = &self.job.formula.method
        cdef bint averages = not method.snaps or method.at_even == 0.5
        cdef double place, following = 0, least = self.units.most * 2.0 ** -24
        for j in range(q_count):
            self.marks[2 * j] = self.marks[2 * j + 1] = -1
            place = ldexp(self.qs[j] * first_total, finer) if finer else self.qs[j] * first_total
            if 0 < place < least:
                following = max(following, self.qs[j])
            elif self.qs[j] <= largest:
                self.marks[2 * j] = mark_at(place * (1 - TOLERANCE))
                self.marks[2 * j + 1] = min(mark_at(place * (1 + TOLERANCE)), total - 1)
                if not averages:
                    self.marks[2 * j + 1] = self.marks[2 * j]
        return following

    cdef void mark_ranks(self, intp q_count, wide_t total) noexcept nogil:
        cdef Method method = self.job.formula.method
        cdef Ranks ranks = Ranks(0, 0)
        if total > <wide_t>MOST_COUNTS:
            self.job.failure, total = TOO_MANY_COUNTS, 1
        for j in range(q_count):
            weight = self.pairs.weight + j * self.lanes + self.lane
            locate(
                method, method.snaps, <int64_t>total, self.qs[j],
                Pairs(&ranks.lower, &ranks.upper, weight, NULL, NULL), 0,
            )
            self.marks[2 * j], self.marks[2 * j + 1] = ranks.lower, ranks.upper

    cdef Extent measure(self) noexcept nogil:
        cdef Extent total = Extent(Extremes(KEY_MAX, KEY_MIN), 0, 0)
        for worker in range(self.threads):
            self.weighers[worker].extent = total
        self.run_pass(MEASURE)
        for own in self.weighers[:self.threads]:
            total = Extent(
                join_extremes(total.keys, own.extent.keys),
                total.count + own.extent.count, max(total.heaviest, own.extent.heaviest),
            )
        return total

    cdef inline bint is_few(self, Range part) noexcept nogil:
        """Enough to sort: for less than a pass would cost, or since most of them are wanted."""
        return part.count <= self.capacity and part.count <= max(
            LIMITS.sorted_weights, self.length // 16 * self.job.q_count
        )

    cdef wide_t examine(self, Range part) noexcept nogil:
        """Step 2. Returns the weight in the range."""
        cdef wide_t total = 0
        cdef Bin* bins = self.weighers.bins
        self.part, self.shift, self.collected = part, shift_for(part, self.length), 0
        cdef intp count = bin_of(part.high, part, self.shift) + 1
        if self.is_few(part):
            self.run_pass(COLLECT)
            if self.collected != part.count:
                self.job.failure, self.collected = self.job.failure or INPUT_CHANGED, 0
            self.place_mask = sort_places(False, self.keys, self.collected, self.order).mask
            for i in range(self.collected):
                total += self.weights[self.order[i] & self.place_mask]
                self.sums[i] = total
            return total
        for worker in range(self.threads):
            memset(self.weighers[worker].bins, 0, count * sizeof(Bin))
        self.run_pass(FILL_BINS)
        for i in range(count):
            for own in self.weighers[1:self.threads]:
                bins[i].weight += own.bins[i].weight
                bins[i].count += own.bins[i].count
            total += bins[i].weight
        return total

    cdef void answer(self, Range part, intp q_count) noexcept nogil:
        """Step 4, once `part` is examined. Each pending range holds a mark, so they are few."""
        cdef intp marks = 2 * q_count
        self.pending_count = 0
        while not self.job.failure:
            if self.is_few(part):
                self.read_sorted(part, marks)
            else:
                self.split(part, marks)
            if self.pending_count == 0:
                break
            self.pending_count -= 1
            part = self.pending[self.pending_count]
            self.examine(part)
        for i in range(marks):
            if self.marks[i] >= 0 and not self.job.failure:
                self.job.failure = INPUT_CHANGED

    cdef void read_sorted(self, Range part, intp marks) noexcept nogil:
        cdef intp first, left, half
        for i in range(marks):
            mark = self.marks[i] - part.below
            if 0 <= mark < self.sums[self.collected - 1]:
                first, left = 0, self.collected
                while left > 1:
                    half = left // 2
                    first += half if self.sums[first + half - 1] <= mark else 0
                    left -= half
                self.answers[i], self.marks[i] = self.keys[self.order[first] & self.place_mask], -1

    cdef void split(self, Range part, intp marks) noexcept nogil:
        """Bins that hold marks become pending. Those with few keys between them make one range."""
        cdef const Bin* bins = self.weighers.bins
        cdef wide_t below = part.below, mark = self.next_mark(marks, below)
        cdef intp between = 0, first_new = self.pending_count
        cdef ukey_t span = <ukey_t>part.high - part.low, start
        cdef Range own, joint
        for i in range(bin_of(part.high, part, self.shift) + 1):
            start = <uint64_t>i << self.shift
            own = Range(<ukey_t>part.low + start, 0, bins[i].count, below)
            own.high = <ukey_t>own.low + min(<ukey_t>(span - start), (<ukey_t>1 << self.shift) - 1)
            below += bins[i].weight
            between += own.count
            if not 0 <= mark < below:
                continue
            mark = self.next_mark(marks, below)
            if own.low == own.high:
                for j in range(marks):
                    if own.below <= self.marks[j] < below:
                        self.answers[j], self.marks[j] = own.low, -1
                continue
            if self.pending_count > first_new and between - own.count < self.length // 64:
                joint = self.pending[self.pending_count - 1]
                joint.high, joint.count = own.high, joint.count + between
                if self.is_few(joint):
                    own, self.pending_count = joint, self.pending_count - 1
            if self.pending_count < marks:
                self.pending[self.pending_count] = own
                self.pending_count += 1
            between = 0

    cdef wide_t next_mark(self, intp marks, wide_t least) noexcept nogil:
        cdef wide_t found = -1
        for mark in self.marks[:marks]:
            found = mark if mark >= least and (found < 0 or mark < found) else found
        return found

    cdef void find(self, int64_t* indices) noexcept nogil:
        for self.lane in range(self.lanes):
            self.sought, self.collected = self.pairs.lower[self.lane], self.length
            self.run_pass(SEEK)
            indices[self.lane] = self.collected
            if self.collected == self.length:
                self.job.failure = self.job.failure or INPUT_CHANGED

    cdef void run_pass(self, Pass task) noexcept nogil:
        cdef intp slices = divide_up(self.length, self.slice_length)
        self.task = task
        if self.threads > 1:
            self.share(slices, self.threads)
        else:
            for index in range(slices):
                self.run_slice(0, index)
        if self.length > LIMITS.unbroken_keys // 64:
            self.is_interrupted()

    cdef void run_slice(self, int worker, intp index) noexcept nogil:
        cdef Weigher* own = &self.weighers[worker]
        cdef intp start = index * self.slice_length, at, count
        cdef intp stop = min(start + self.slice_length, self.length)
        while start < stop:
            count = min(<intp>WEIGHED_BLOCK, stop - start)
            at = self.lane * self.pitch + start if self.holds else 0
            if not self.holds:
                self.load(own, Block(self.first, 1, start, count))
            if self.task == MEASURE:
                measure_run(own.keys + at, own.weights + at, count, &own.extent)
            else:
                self.visit(own, own.keys + at, own.weights + at, start, count)
            start += count

    cdef inline void visit(
        self, Weigher* own, const key_t* keys, const double* weights, intp start, intp count
    ) noexcept nogil:
        cdef Chosen chosen
        cdef intp found
        if self.task == SEEK:
            found = find_first(keys, count, self.sought)
            acquire(&self.lock)
            self.collected = min(self.collected, start + found if found < count else self.length)
            release(&self.lock)
            return
        choose_within(keys, weights, count, self.part, self.units, &chosen)
        if self.task == FILL_BINS:
            fill_bins(&chosen, self.part, self.shift, own.bins)
            return
        if self.threads > 1:
            acquire(&self.lock)
        start, self.collected = self.collected, self.collected + chosen.count
        if self.threads > 1:
            release(&self.lock)
        cdef key_t* kept_keys = self.keys + start
        cdef wide_t* kept_weights = self.weights + start
        for i in range(min(chosen.count, self.capacity - start)):
            kept_keys[i] = chosen.keys[i]
            kept_weights[i] = join_units(chosen.high[i], chosen.low[i])
