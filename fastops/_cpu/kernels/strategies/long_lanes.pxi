# Lanes too long to copy: stream them through L1 and keep only the keys near the wanted ranks.
#
# 1. Sample each lane, and choose a bracket round each quantile (brackets.pxi).
# 2. Scan: read the lane once. Count its missing keys, and for each bracket count the keys below and
#    inside it, and keep those inside. Only now are the ranks known.
# 3. Settle: the counts narrow the region of each rank. A rank in a bracket that was kept whole is
#    found by quickselect.
# 4. If a rank is left, choose new brackets from the regions, and go back to the scan.
#
# A rank's key always lies in its region, from `low` to `high`, with `below` keys under that. A
# region never grows, and is found when it is one key. So the sample decides only the number of
# passes. Lanes that interleave in memory are read together, and threads can share every step.
#
# Needs memory, load/walk, load/source, load/gather, load/blocks, select/passes, select/sample,
# finish/ranks, finish/deviation, strategies/selector, strategies/brackets, strategies/filtering.

cdef enum:
    SCAN_KEYS = 4096 // KEY_BYTES  # a block of a single lane: the next two load meanwhile
    GROUP_SCAN_KEYS = 128 * 1024 // KEY_BYTES  # of several: in L2, as short runs would cost more
    MIN_SCAN_RUN = 2 * STRIDE
    MAX_GROUP = 256 // KEY_BYTES
    MAX_SAMPLE = 1 << 20

cdef enum Phase:
    SAMPLE, PLAN, SCAN, SETTLE, VISIT

ctypedef struct Scanner:  # one thread
    key_t* block  # lanes x positions
    key_t* stage
    key_t* upper  # part of a run
    key_t* spare
    Progress* progress  # lanes x MAX_BRACKETS
    Missing* missing


cdef inline intp group_size(const Source* source) noexcept nogil:
    """How many lanes to read together, memory permitting."""
    if not (source.across or lanes_are_closer(source)):
        return 1
    return divide_up(source.lanes.size, divide_up(source.lanes.size, MAX_GROUP))


cdef inline intp scan_length(intp group, intp length) noexcept nogil:
    """The positions in one block of so many lanes, of which a thread reads about `length`."""
    cdef intp most = min(GROUP_SCAN_KEYS // group, length // 8)
    return SCAN_KEYS if group == 1 else max(MIN_SCAN_RUN, most & -STRIDE)


cdef inline intp scanner_bytes(const Source* source, int threads) noexcept nogil:
    """What a thread needs beside its spare."""
    cdef intp group = group_size(source)
    cdef intp length = scan_length(group, source.positions.size // threads)
    cdef intp keys = (group + 1) * spread_pitch(length + STRIDE) + stage_keys(group)
    return (keys + 2 * OVERREAD) * KEY_BYTES + group * (MAX_BRACKETS + 1) * sizeof(Progress)


cdef class LongLanes(Selector):
    cdef SearchSizes sizes
    cdef Search* searches
    cdef Scanner* scanners
    cdef intp block_length, pitch, slice_length
    cdef int settlers
    cdef bint folded, counted
    cdef Phase phase
    cdef int64_t* indices
    cdef bint leads  # else whole lanes are the slices of another task
    cdef int lock

    cdef int allocate(self, Job* job, int threads, bint leads) except -1:
        cdef intp batch = self.fit_budget(job, threads), ranks = 2 * job.q_count
        self.prepare(job, batch, job.q_count)
        self.leads = leads
        self.block_length = scan_length(batch, self.length // threads)
        self.pitch = spread_pitch(self.block_length + STRIDE)
        self.slice_length = round_up(
            slice_size(self.length, batch, threads), self.block_length
        )
        self.searches = <Search*>self.take(batch, sizeof(Search))
        cdef intp store_pitch = round_up(self.sizes.store_size, CACHE_LINE)
        cdef key_t* stores = self.take_keys(batch * store_pitch + OVERREAD)
        for lane in range(batch):
            self.searches[lane].store = stores + lane * store_pitch
            self.searches[lane].ranks = <intp*>self.take(ranks, 8)
            self.searches[lane].keys = self.take_keys(ranks)
            self.searches[lane].regions = <Region*>self.take(ranks, sizeof(Region))
        self.scanners = <Scanner*>self.take(threads, sizeof(Scanner))
        for worker in range(threads):
            scanner = &self.scanners[worker]
            scanner.block = self.take_keys(batch * self.pitch + OVERREAD)
            scanner.stage = self.take_keys(stage_keys(batch) if job.source.across else 0)
            scanner.upper = self.take_keys(self.block_length + OVERREAD)
            scanner.spare = self.take_keys(spare_size(&self.sizes) * (worker < self.settlers))
            scanner.progress = <Progress*>self.take(batch * MAX_BRACKETS, sizeof(Progress))
            scanner.missing = <Missing*>self.take(batch, sizeof(Missing))
        return 0

    cdef intp fit_budget(self, const Job* job, int threads) noexcept:
        """Set the sizes and return the batch size, giving up the cheapest thing first."""
        cdef intp length = job.source.positions.size, batch = group_size(&job.source)
        cdef intp most = clamp(length // 16, 1, MAX_SAMPLE)
        cdef intp budget = (job.budget - threads * scanner_bytes(&job.source, threads)) // KEY_BYTES
        # This balances the cost of the sample against that of the keys that it fails to rule out.
        # Lanes that are read together share the cache lines of their samples. All threads take the
        # sample, but only one selects among the keys of a bracket.
        self.settlers = min(threads, batch * min(job.q_count, WIDE_BRACKETS))
        cdef intp sharing = min(job.q_count, 4) * min(batch, 4) * min(threads // self.settlers, 16)
        cdef intp wanted = <intp>pow(length * sharing / 12.0, 2 / 3.0)
        cdef SearchSizes larger
        self.sizes = size_search(job, clamp(wanted, 1, most), threads)
        while self.keys_needed(self.sizes, batch) > budget:
            larger = size_search(job, min(self.sizes.sample_size * 3 // 2 + 1, most), threads)
            if self.settlers > 4:
                self.settlers //= 2
            elif (
                job.q_count <= FEW_QUANTILES
                and self.keys_needed(larger, batch) < self.keys_needed(self.sizes, batch)
                and (larger.sample_size < 6 * wanted or batch * KEY_BYTES < 2 * CACHE_LINE)
            ):
                self.sizes = larger
            elif batch > 1:
                batch = divide_up(batch, 2)
            else:
                squeeze(&self.sizes, budget, self.settlers)
                break
        return batch

    cdef intp keys_needed(self, SearchSizes sizes, intp batch) noexcept:
        return batch * sizes.store_size + self.settlers * spare_size(&sizes)

    cdef void open(self, intp stop) noexcept nogil:
        self.folded = self.counted = False
        for lane in range(self.lanes):
            self.searches[lane].missing = Missing(0, False)
        self.first_pass()
        self.counted = True
        for lane in range(self.lanes):
            missing = self.searches[lane].missing
            self.counts[lane] = lane_count(self.length - missing.absent, missing.has_nan)

    cdef void refold(self) noexcept nogil:
        self.folded = True
        self.first_pass()

    cdef void select(self, intp q_count) noexcept nogil:
        cdef Search* search
        cdef Region anywhere
        cdef bint pending = True
        for lane in range(self.lanes):
            search = &self.searches[lane]
            search.rank_count = list_ranks(
                &self.pairs, self.job.q_order, q_count, lane, self.lanes, search.ranks
            )
            anywhere = Region(KEY_MIN, KEY_MAX, 0, self.length)
            if search.missing.has_nan:
                anywhere.high = KEY_MIN
            elif search.missing.absent == self.length:
                anywhere.low = KEY_MAX
            for i in range(search.rank_count):
                search.regions[i] = anywhere
        while pending:
            self.settle()
            if self.is_interrupted():
                return
            pending = False
            for lane in range(self.lanes):
                pending |= plan_from_regions(&self.sizes, &self.searches[lane])
            if pending:
                self.scan()
        for lane in range(self.lanes):
            search = &self.searches[lane]
            deal_keys(
                &self.pairs, self.job.q_order, q_count, lane, self.lanes, search.ranks, search.keys
            )

    cdef void find(self, int64_t* indices) noexcept nogil:
        self.indices = indices
        for lane in range(self.lanes):
            indices[lane] = self.length
        self.run_phase(VISIT, divide_up(self.length, self.slice_length), self.sizes.threads)
        for lane in range(self.lanes):
            if indices[lane] == self.length:
                self.job.failure = INPUT_CHANGED

    cdef void run_phase(self, Phase phase, intp slices, int workers) noexcept nogil:
        self.phase = phase
        if self.leads and slices:
            self.share(slices, workers)
        else:
            for index in range(slices):
                self.run_slice(0, index)

    cdef void run_slice(self, int worker, intp index) noexcept nogil:
        cdef Scanner* scanner = &self.scanners[worker]
        cdef Search* search = &self.searches[index % self.lanes]
        if self.phase == SAMPLE:
            self.load_samples(index * GATHER_CHUNK)
        elif self.phase == PLAN:
            self.plan(worker, index)
        elif self.phase != SETTLE:
            self.read_slice(worker, index)
        elif index // self.lanes < search.bracket_count:
            select_kept(search, &search.brackets[index // self.lanes], scanner.spare)

    @cython.final
    cdef void read_slice(self, int worker, intp index) noexcept nogil:
        cdef Scanner* scanner = &self.scanners[worker]
        cdef intp start = index * self.slice_length, count
        cdef intp stop = min(start + self.slice_length, self.length)
        cdef Source* source = &self.job.source
        if self.indices != NULL and self.phase == VISIT and self.all_found_before(start):
            return
        while start < stop:
            count = min(self.block_length, stop - start)
            load_block(
                source, Span(&source.lanes, self.first, self.lanes),
                Span(&source.positions, start, count), scanner.block, self.pitch, scanner.stage,
            )
            for lane in range(self.lanes):
                keys = scanner.block + lane * self.pitch
                if self.phase == SCAN:
                    self.adjust(worker, lane, keys, count)
                    self.scan_run(scanner, lane, count)
                else:
                    self.visit(worker, lane, keys, Span(&source.positions, start, count))
            start += count

    cdef void adjust(self, int worker, intp lane, key_t* keys, intp count) noexcept nogil:
        """A subclass may change the keys that are selected among."""
        pass

    cdef void first_pass(self) noexcept nogil:
        self.run_phase(SAMPLE, divide_up(self.sizes.sample_size, GATHER_CHUNK), self.sizes.threads)
        if self.is_interrupted():  # which leaves a step half done
            return
        self.run_phase(PLAN, self.lanes, self.settlers)
        if not self.is_interrupted():
            self.scan()

    @cython.final
    cdef void load_samples(self, intp done) noexcept nogil:
        """One item from each of equal parts of every lane, for a chunk of those parts."""
        cdef intp offsets[GATHER_CHUNK]
        cdef intp mask_offsets[GATHER_CHUNK]
        cdef Source* source = &self.job.source
        cdef intp count = min(<intp>GATHER_CHUNK, self.sizes.sample_size - done), position
        cdef Pattern pattern = Pattern(count, 0, 0, &offsets[0], &mask_offsets[0])
        cdef double step = <double>self.length / self.sizes.sample_size
        cdef Location found
        for i in range(count):
            position = <intp>((done + i + scramble(done + i) / 4294967296.0) * step)
            found = location_of(&source.positions, min(position, self.length - 1))
            offsets[i], mask_offsets[i] = found.offset, found.mask_offset
        for lane in range(self.lanes):
            found = location_of(&source.lanes, self.first + lane)
            load_scattered(
                source, found.offset, found.mask_offset, &pattern, self.searches[lane].store + done
            )

    @cython.final
    cdef void plan(self, int worker, intp lane) noexcept nogil:
        cdef Search* search = &self.searches[lane]
        cdef intp size = self.sizes.sample_size
        self.adjust(worker, lane, search.store, size)
        cdef intp present = size - count_missing(&self.job.source.code, search.store, size).absent
        if self.folded:
            fold_along(&self.job.formula.code, search.store, size, &self.centres, lane)
        plan_from_sample(self.job, &self.sizes, search, present, self.scanners[worker].spare)

    cdef void scan(self) noexcept nogil:
        cdef Scanner* scanner
        cdef Search* search
        for worker in range(self.sizes.threads):
            scanner = &self.scanners[worker]
            for lane in range(self.lanes):
                scanner.missing[lane] = Missing(0, False)
                for b in range(self.searches[lane].bracket_count):
                    bracket = &self.searches[lane].brackets[b]
                    scanner.progress[lane * MAX_BRACKETS + b] = Progress(
                        bracket.low, bracket.high, bracket.kept != NULL, Tally(0, 0), NULL, NULL,
                        False,
                    )
        self.run_phase(SCAN, divide_up(self.length, self.slice_length), self.sizes.threads)
        for worker in range(self.sizes.threads):
            scanner = &self.scanners[worker]
            for lane in range(self.lanes):
                search = &self.searches[lane]
                search.missing.absent += scanner.missing[lane].absent
                search.missing.has_nan |= scanner.missing[lane].has_nan
                for b in range(search.bracket_count):
                    hand_in(&search.brackets[b], &scanner.progress[lane * MAX_BRACKETS + b])

    @cython.final
    cdef inline void scan_run(self, Scanner* scanner, intp lane, intp count) noexcept nogil:
        cdef key_t* keys = scanner.block + lane * self.pitch
        cdef Search* search = &self.searches[lane]
        cdef Missing missing
        if not self.counted:
            missing = count_missing(&self.job.source.code, keys, count)
            scanner.missing[lane].absent += missing.absent
            scanner.missing[lane].has_nan |= missing.has_nan
        else:
            if self.folded:
                fold_along(&self.job.formula.code, keys, count, &self.centres, lane)
            pad_run(keys, count)
        filter_among(
            search.brackets, &scanner.progress[lane * MAX_BRACKETS], search.bracket_count, keys,
            count, scanner.upper,
        )

    cdef void settle(self) noexcept nogil:
        cdef intp most = 0
        if self.is_interrupted():  # then the counts are only of a part
            return
        for lane in range(self.lanes):
            if not narrow_regions(&self.searches[lane]):
                self.job.failure = INPUT_CHANGED
                return
            most = max(most, self.searches[lane].bracket_count)
        self.run_phase(SETTLE, most * self.lanes, self.settlers)

    cdef bint all_found_before(self, intp position) noexcept nogil:
        cdef bint found = True
        acquire(&self.lock)
        for lane in range(self.lanes):
            found &= self.indices[lane] < position
        release(&self.lock)
        return found

    cdef void visit(self, int worker, intp lane, key_t* keys, Span part) noexcept nogil:
        """A pass that selects nothing. This one is that of `find`."""
        cdef intp position = find_first(keys, part.count, self.pairs.lower[lane])
        if position < part.count:
            acquire(&self.lock)
            self.indices[lane] = min(self.indices[lane], part.start + position)
            release(&self.lock)
