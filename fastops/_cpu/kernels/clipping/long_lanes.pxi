# Clips lanes that are too long to copy. In each round, the keys that have gone load as absent, so
# the usual passes find the survivors' median, and one more pass adds them up.
#
# A MAD is of distances in float64, which may be wider than a key. It is found digit by digit:
#
# 1. Select among keys that hold the leading bits in which the candidates can differ.
# 2. If those were not all the bits, find the extremes of the distances that have each middle key.
#    They are the answer, unless both have the same key and still differ. Then repeat.
#
# Needs load/encode, select/passes, finish/ranks, finish/decode, strategies/selector,
# strategies/long_lanes, clipping/moments, clipping/rounds.

ctypedef struct Trim:  # one lane
    key_t low  # the keys that are kept
    key_t high
    int64_t least_bits  # of the distances that may be the middle ones
    int64_t most_bits
    int shift

ctypedef struct Findings:  # one thread in one lane
    key_t least
    key_t most
    Sums sums
    int64_t least_bits[2]  # with the lower middle key, and with the upper
    int64_t most_bits


cdef key_t first_key_above(const Encoding* code, double limit, bint includes) noexcept nogil:
    """Or on the limit, if that `includes`. For integers it is KEY_MAX if there is none."""
    cdef bint is_float = code.kind == FLOAT
    cdef key_t low = -code.infinity if is_float else KEY_MIN, middle
    cdef key_t high = code.infinity if is_float else KEY_MAX
    cdef double number
    while low < high:
        middle = <ukey_t>low + (<ukey_t>(<ukey_t>high - low) >> 1)
        number = number_of(middle, code[0], is_float)
        if number > limit or (includes and number == limit):
            high = middle
        else:
            low = middle + 1
    return low


cdef inline int64_t distance_bits(Encoding code, key_t key, double centre) noexcept nogil:
    return bits_of(fabs(number_of(key, code, code.kind == FLOAT) - centre))


cdef inline key_t digit_of(int64_t bits, Trim trim) noexcept nogil:
    """Distances outside the candidates get the keys next to theirs."""
    cdef int64_t inside = min(bits, trim.most_bits) - trim.least_bits >> trim.shift
    return KEY_MIN // 2 + (-1 if bits < trim.least_bits else inside + (bits > trim.most_bits))


cdef void to_digits(
    Encoding code, key_t* keys, intp count, double centre, Trim trim
) noexcept nogil:
    for i in range(count):
        digit = digit_of(distance_bits(code, keys[i], centre), trim)
        keys[i] = KEY_MAX if keys[i] == KEY_MAX else digit


cdef void match_digits(
    Encoding code, const key_t* keys, intp count, double centre, Trim trim, key_t lower,
    key_t upper, Findings* found,
) noexcept nogil:
    cdef int64_t never = bits_of(NAN) & ~(1LL << 63), bits
    cdef int64_t least = found.least_bits[0], most = found.most_bits, above = found.least_bits[1]
    for i in range(count):
        bits = never if keys[i] == KEY_MAX else distance_bits(code, keys[i], centre)
        digit = digit_of(bits, trim)
        least = min(least, bits if digit == lower else never)
        most = max(most, bits if digit == lower else 0)
        above = min(above, bits if digit == upper else never)
    found.least_bits[0], found.least_bits[1], found.most_bits = least, above, most


cdef void trim_keys(key_t* keys, intp count, Trim trim, Findings* found) noexcept nogil:
    cdef key_t least = found.least, most = found.most, key
    for i in range(count):
        key = keys[i] if (trim.low <= keys[i]) & (keys[i] <= trim.high) else KEY_MAX
        keys[i], least, most = key, min(least, key), max(most, KEY_MIN if key == KEY_MAX else key)
    found.least, found.most = least, most


@cython.final
cdef class ClippedLongLanes(LongLanes):
    cdef ClippedLane* clipped
    cdef Trim* trims
    cdef Findings* findings  # threads x lanes, with a gap between threads
    cdef bint selects_digits, is_summing

    cdef int allocate(self, Job* job, int threads, bint leads) except -1:
        LongLanes.allocate(self, job, threads, leads)
        self.clipped = <ClippedLane*>self.take(self.batch, sizeof(ClippedLane))
        self.trims = <Trim*>self.take(self.batch, sizeof(Trim))
        self.findings = <Findings*>self.take(threads * (self.batch + 1), sizeof(Findings))
        return 0

    cdef void reduce(self, intp start, intp stop) noexcept nogil:
        cdef const Clipping* rule = &self.job.formula.clipping
        cdef intp left
        while start < stop:
            self.first, self.lanes = start, min(self.batch, stop - start)
            for lane in range(self.lanes):
                start_rounds(&self.clipped[lane])
            left = self.lanes
            while left:
                self.survey()
                if self.is_interrupted() or self.job.source.collided:
                    return
                for lane in range(self.lanes):
                    if not self.clipped[lane].is_done:
                        end_round(rule, &self.clipped[lane])
                        if self.clipped[lane].is_done:
                            write_clipped(self.job, start + lane, &self.clipped[lane])
                            left -= 1
            start += self.lanes

    cdef void survey(self) noexcept nogil:
        cdef const Encoding* code = &self.job.formula.code
        cdef const Clipping* rule = &self.job.formula.clipping
        cdef bint sums = False, deviates = False
        for lane in range(self.lanes):
            kept = self.clipped[lane].kept
            low, above = first_key_above(code, kept.low, True), first_key_above(code, kept.high, False)
            self.trims[lane] = Trim(low, above - 1, 0, 0, 0) if low < above else Trim(1, 0, 0, 0, 0)
        self.find_middles(False)
        for lane in range(self.lanes):
            own, found = &self.clipped[lane], self.gather_findings(lane)
            own.count = self.length - self.searches[lane].missing.absent
            note_keys(
                own, code, found.least, self.pairs.lower[lane], self.pairs.upper[lane], found.most
            )
            sums |= needs_sums(rule, own) and not own.is_done
            deviates |= needs_mad(rule, own)
        if sums:
            self.visit_all(True)
            for lane in range(self.lanes):
                self.clipped[lane].sums = self.gather_findings(lane).sums
        if deviates:
            self.find_mads()

    cdef void find_mads(self) noexcept nogil:
        cdef int digit_bits = 8 * KEY_BYTES - 1
        cdef int64_t middles[2]
        cdef bint is_pending = True
        for lane in range(self.lanes):
            self.trims[lane].least_bits, self.trims[lane].most_bits = 0, bits_of(INFINITY)
        while is_pending and not self.is_interrupted():
            for lane in range(self.lanes):
                span = self.trims[lane].most_bits - self.trims[lane].least_bits
                self.trims[lane].shift = max(bit_length(span) - digit_bits, 0)
            self.find_middles(True)
            if KEY_BYTES < 8:
                self.visit_all(False)
            is_pending = False
            for lane in range(self.lanes):
                lower, upper = self.pairs.lower[lane], self.pairs.upper[lane]
                found = self.gather_findings(lane)
                if not needs_mad(&self.job.formula.clipping, &self.clipped[lane]):
                    continue
                if KEY_BYTES == 8:
                    middles[0], middles[1] = lower - KEY_MIN // 2, upper - KEY_MIN // 2
                elif lower < upper or found.least_bits[0] >= found.most_bits:
                    middles[0], middles[1] = found.most_bits, found.least_bits[1]
                else:
                    self.trims[lane].least_bits = found.least_bits[0]
                    self.trims[lane].most_bits, is_pending = found.most_bits, True
                    continue
                self.clipped[lane].mad = midpoint(double_from(middles[0]), double_from(middles[1]))

    cdef void find_middles(self, bint of_digits) noexcept nogil:
        self.selects_digits = of_digits
        self.clear_findings()
        self.open(0)
        self.locate(self.job.qs, 1)
        self.select(1)

    cdef void visit_all(self, bint is_summing) noexcept nogil:
        self.selects_digits, self.is_summing = False, is_summing
        self.clear_findings()
        self.run_phase(VISIT, divide_up(self.length, self.slice_length), self.sizes.threads)

    cdef void adjust(self, int worker, intp lane, key_t* keys, intp count) noexcept nogil:
        trim_keys(keys, count, self.trims[lane], self.findings_of(worker, lane))
        if self.selects_digits:
            centre = self.clipped[lane].terms.centre
            to_digits(self.job.formula.code, keys, count, centre, self.trims[lane])

    cdef void visit(self, int worker, intp lane, key_t* keys, Span part) noexcept nogil:
        cdef const Encoding* code = &self.job.formula.code
        cdef Terms terms = self.clipped[lane].terms
        cdef Findings* found = self.findings_of(worker, lane)
        if self.is_summing:
            pad_run(keys, part.count)
            add_terms(code, keys, part.count, terms, &found.sums)
        else:
            self.adjust(worker, lane, keys, part.count)
            match_digits(
                code[0], keys, part.count, terms.centre, self.trims[lane], self.pairs.lower[lane],
                self.pairs.upper[lane], found,
            )

    cdef inline Findings* findings_of(self, int worker, intp lane) noexcept nogil:
        return self.findings + worker * (self.batch + 1) + lane

    cdef void clear_findings(self) noexcept nogil:
        for i in range(self.sizes.threads * (self.batch + 1)):
            found = self.findings + i
            found.least, found.most, found.sums, found.most_bits = KEY_MAX, KEY_MIN, Sums(0, 0), 0
            found.least_bits[0] = found.least_bits[1] = bits_of(INFINITY)

    cdef Findings gather_findings(self, intp lane) noexcept nogil:
        cdef Findings total = self.findings[lane]
        for worker in range(1, self.sizes.threads):
            own = self.findings_of(worker, lane)
            total.least, total.most = min(total.least, own.least), max(total.most, own.most)
            total.sums.plain += own.sums.plain
            total.sums.squares += own.sums.squares
            total.most_bits = max(total.most_bits, own.most_bits)
            for side in range(2):
                total.least_bits[side] = min(total.least_bits[side], own.least_bits[side])
        return total
