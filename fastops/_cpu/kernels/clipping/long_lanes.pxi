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

cdef enum:
    DISTANCE_BLOCK = 512

cdef extern from "stdint.h":
    const int64_t FARTHEST "INT64_MAX"

ctypedef struct Trim:  # one lane
    key_t low  # the keys that are kept
    key_t high
    int64_t least_bits  # of the distances that may be the middle ones
    int64_t most_bits
    int shift

ctypedef struct Findings:  # one thread in one lane
    Extremes keys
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


cdef inline void distances_of(
    Encoding code, const key_t* keys, intp count, double centre, int64_t* bits, bint is_float
) noexcept nogil:
    """As the bits of floats, which have their order. Absent keys get the largest."""
    for i in range(count):
        bits[i] = bits_of(fabs(number_of(keys[i], code, is_float) - centre))
        bits[i] |= FARTHEST * (keys[i] == KEY_MAX)


cdef inline key_t digit_of(int64_t bits, Trim trim) noexcept nogil:
    """Distances outside the candidates get the keys next to theirs."""
    cdef int64_t inside = (min(bits, trim.most_bits) - trim.least_bits) >> trim.shift
    inside = max(inside, -1) + (bits > trim.most_bits)
    return KEY_MAX if bits == FARTHEST else KEY_MIN // 2 + inside


cdef void to_digits(
    Encoding code, key_t* keys, intp count, double centre, Trim trim, Findings* found, Pairs middles
) noexcept nogil:
    """With `middles`, it only finds the extremes of the distances that have those digits."""
    cdef int64_t bits[DISTANCE_BLOCK]
    cdef int64_t least = found.least_bits[0], most = found.most_bits, above = found.least_bits[1]
    cdef int64_t is_lower, is_upper
    cdef key_t lower, upper
    while count > 0:
        size = min(count, <intp>DISTANCE_BLOCK)
        if code.kind == FLOAT:
            distances_of(code, keys, size, centre, bits, True)
        else:
            distances_of(code, keys, size, centre, bits, False)
        for i in range(size):
            keys[i] = digit_of(bits[i], trim)
        if middles.lower != NULL:
            lower, upper = middles.lower[0], middles.upper[0]
            for i in range(size):
                is_lower, is_upper = -<int64_t>(keys[i] == lower), -<int64_t>(keys[i] == upper)
                least = min(least, bits[i] | FARTHEST & ~is_lower)
                most = max(most, bits[i] & is_lower)
                above = min(above, bits[i] | FARTHEST & ~is_upper)
        keys, count = keys + size, count - size
    found.least_bits[0], found.least_bits[1], found.most_bits = least, above, most


cdef void trim_keys(key_t* keys, intp count, Trim trim, Findings* found) noexcept nogil:
    for i in range(count):
        keys[i] = keys[i] if (trim.low <= keys[i]) & (keys[i] <= trim.high) else KEY_MAX
    found.keys = widen_extremes(found.keys, keys, count, True)


@cython.final
cdef class ClippedLongLanes(LongLanes):
    cdef Rounds* rounds
    cdef Trim* trims
    cdef Findings* findings  # threads x lanes, with a gap between threads
    cdef bint selects_digits, is_summing

    cdef int allocate(self, Job* job, int threads, bint leads) except -1:
        LongLanes.allocate(self, job, threads, leads)
        self.rounds = <Rounds*>self.take(1, sizeof(Rounds))
        self.trims = <Trim*>self.take(self.batch, sizeof(Trim))
        self.findings = <Findings*>self.take(threads * (self.batch + 1), sizeof(Findings))
        return 0

    cdef void reduce(self, intp start, intp stop) noexcept nogil:
        while start < stop:
            self.first, self.lanes = start, min(self.batch, stop - start)
            start_rounds(self.rounds, self.lanes)
            while True:
                self.survey()
                if self.is_interrupted() or self.job.source.collided:
                    return
                if not end_round(self.job.formula.clipping, self.rounds, self.lanes):
                    break
            write_clipped(self.job, start, self.rounds, self.lanes)
            start += self.lanes

    cdef void survey(self) noexcept nogil:
        """A lane that is done keeps its keys, so its survey comes out the same again."""
        cdef const Encoding* code = &self.job.formula.code
        cdef Clipping rule = self.job.formula.clipping
        cdef Rounds* rounds = self.rounds
        cdef bint sums = False, deviates = False
        for lane in range(self.lanes):
            if not rounds.is_done[lane]:
                low = first_key_above(code, rounds.kept_low[lane], True)
                above = first_key_above(code, rounds.kept_high[lane], False)
                self.trims[lane].low = low if low < above else 1
                self.trims[lane].high = above - 1 if low < above else 0
        self.find_middles(False)
        for lane in range(self.lanes):
            note_keys(
                rounds, lane, self.length - self.searches[lane].missing.absent,
                self.gather_findings(lane).keys, self.pairs.lower[lane], self.pairs.upper[lane],
            )
            sums |= needs_sums(rule, rounds, lane) and not rounds.is_done[lane]
            deviates |= needs_mad(rule, rounds, lane)
        decode_keys(code, rounds, self.lanes)
        if sums:
            self.visit_all(True)
            for lane in range(self.lanes):
                note_sums(rounds, lane, self.gather_findings(lane).sums)
        if deviates:
            self.find_mads()

    cdef void find_mads(self) noexcept nogil:
        cdef int digit_bits = 8 * KEY_BYTES - 1
        cdef int64_t middles[2]
        cdef bint is_pending = True
        for lane in range(self.lanes):  # a narrow digit is best spent near the largest distance
            width = self.rounds.most[lane] - self.rounds.least[lane]
            farthest = min(bits_of(width) & FARTHEST, bits_of(INFINITY))
            self.trims[lane].most_bits = farthest
            self.trims[lane].least_bits = max(farthest - (16LL << 52), 0) if KEY_BYTES < 8 else 0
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
                if not needs_mad(self.job.formula.clipping, self.rounds, lane):
                    continue
                if KEY_BYTES == 8:
                    middles[0], middles[1] = lower - KEY_MIN // 2, upper - KEY_MIN // 2
                elif lower < upper or found.least_bits[0] >= found.most_bits:
                    middles[0], middles[1] = found.most_bits, found.least_bits[1]
                else:
                    self.trims[lane].least_bits = found.least_bits[0]
                    self.trims[lane].most_bits, is_pending = found.most_bits, True
                    continue
                self.rounds.mad[lane] = midpoint(double_from(middles[0]), double_from(middles[1]))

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
            self.find_digits(worker, lane, keys, count, Pairs(NULL, NULL, NULL, NULL, NULL))

    cdef void find_digits(
        self, int worker, intp lane, key_t* keys, intp count, Pairs middles
    ) noexcept nogil:
        to_digits(
            self.job.formula.code, keys, count, self.rounds.median[lane], self.trims[lane],
            self.findings_of(worker, lane), middles,
        )

    cdef void visit(self, int worker, intp lane, key_t* keys, Span part) noexcept nogil:
        cdef Sums* sums = &self.findings_of(worker, lane).sums
        if self.is_summing:
            pad_run(keys, part.count)
            add_terms(&self.job.formula.code, keys, part.count, terms_of(self.rounds, lane), sums)
        else:
            self.adjust(worker, lane, keys, part.count)
            self.find_digits(worker, lane, keys, part.count, pairs_from(self.pairs, lane))

    cdef inline Findings* findings_of(self, int worker, intp lane) noexcept nogil:
        return self.findings + worker * (self.batch + 1) + lane

    cdef void clear_findings(self) noexcept nogil:
        for i in range(self.sizes.threads * (self.batch + 1)):
            found = self.findings + i
            found.keys, found.sums, found.most_bits = Extremes(KEY_MAX, KEY_MIN), Sums(0, 0), 0
            found.least_bits[0] = found.least_bits[1] = bits_of(INFINITY)

    cdef Findings gather_findings(self, intp lane) noexcept nogil:
        cdef Findings total = self.findings[lane]
        for worker in range(1, self.sizes.threads):
            own = self.findings_of(worker, lane)
            total.keys = join_extremes(total.keys, own.keys)
            total.sums.plain += own.sums.plain
            total.sums.squares += own.sums.squares
            total.most_bits = max(total.most_bits, own.most_bits)
            for side in range(2):
                total.least_bits[side] = min(total.least_bits[side], own.least_bits[side])
        return total
