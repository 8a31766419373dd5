# The rounds of sigma clipping in one lane, whoever surveys its survivors.
#
# 1. Survey the values within `kept`: their count, extremes and median, and their sums or MAD.
# 2. Work out the bounds. Unless nothing goes or the rounds are used up, narrow `kept` and repeat.
# 3. Apply the last bounds to all values, which may take some back, and survey once more.
#
# Needs finish/decode, finish/interpolate, strategies/selector, clipping/moments.

cdef extern from "float.h":
    const double DBL_MAX

cdef double MADS_IN_A_DEVIATION = 1.482602218505602

ctypedef struct Interval:
    double low
    double high

ctypedef struct ClippedLane:
    Interval kept
    Interval bounds
    intp rounds
    bint is_last  # the next survey is for the results
    bint is_done
    # The survey:
    intp count
    Interval extremes
    Terms terms  # with the median as the centre
    Sums sums
    double mad


cdef inline void start_rounds(ClippedLane* lane) noexcept nogil:
    lane.kept, lane.bounds = Interval(-DBL_MAX, DBL_MAX), Interval(NAN, NAN)
    lane.rounds, lane.is_last, lane.is_done, lane.mad = 0, False, False, 0


cdef inline bint needs_sums(const Clipping* rule, const ClippedLane* lane) noexcept nogil:
    return lane.count and (lane.is_last or rule.by_mean or not rule.by_mad)


cdef inline bint needs_mad(const Clipping* rule, const ClippedLane* lane) noexcept nogil:
    return lane.count and rule.by_mad and not lane.is_last


cdef inline void note_keys(
    ClippedLane* lane, const Encoding* code, key_t least, key_t lower, key_t upper, key_t most
) noexcept nogil:
    """The extremes and the two middle keys of the survivors."""
    cdef bint is_float = code.kind == FLOAT
    cdef double median = midpoint(
        number_of(lower, code[0], is_float), number_of(upper, code[0], is_float)
    )
    cdef Interval ends = Interval(
        number_of(least, code[0], is_float), number_of(most, code[0], is_float)
    )
    lane.extremes, lane.sums = ends, Sums(0, 0)
    lane.terms = Terms(least, most, median, scale_for(ends.low, median, ends.high))
    if ends.low == ends.high:  # there is nothing to add, and no scale would do
        lane.terms.most = least


cdef inline double bound_at(double centre, double sigma, double spread) noexcept nogil:
    cdef double bound = centre + sigma * spread
    if fabs(sigma) == INFINITY:
        return sigma
    return bound if fabs(bound) < INFINITY else 2 * (centre * 0.5 + sigma * (spread * 0.5))


cdef inline void end_round(const Clipping* rule, ClippedLane* lane) noexcept nogil:
    cdef double centre, spread
    cdef bint is_settled = False
    if lane.is_last or lane.count == lane.rounds == 0:
        lane.is_done = True
        return
    if lane.count:
        centre = mean_of(lane.sums, lane.terms, lane.count) if rule.by_mean else lane.terms.centre
        if rule.by_mad:
            spread = lane.mad * MADS_IN_A_DEVIATION
        else:
            spread = deviation_of(lane.sums, lane.terms, lane.count, 0)
        lane.bounds = Interval(
            bound_at(centre, -rule.sigma_lower, spread), bound_at(centre, rule.sigma_upper, spread)
        )
        lane.rounds += 1
        is_settled = (lane.bounds.low <= lane.extremes.low) & (lane.extremes.high <= lane.bounds.high)
    cdef Interval finite = Interval(max(lane.bounds.low, -DBL_MAX), min(lane.bounds.high, DBL_MAX))
    if lane.count and not is_settled and lane.rounds != rule.most_rounds:
        lane.kept = Interval(max(finite.low, lane.kept.low), min(finite.high, lane.kept.high))
        return
    cdef bint takes_none_back = lane.kept.low <= finite.low and finite.high <= lane.kept.high
    lane.is_done = rule.gives_bounds or (is_settled and takes_none_back and needs_sums(rule, lane))
    lane.kept, lane.is_last = finite, True


cdef inline void write_number(const Job* job, intp row, intp lane, double value) noexcept nogil:
    cdef intp index = row * job.source.lanes.size + lane
    if job.formula.result_size == 8:
        (<double*>job.results)[index] = value + 0.0 if value == value else NAN
    elif KEY_BYTES == 4:
        (<key_t*>job.results)[index] = float_bits(<real_t>value, job.formula.code.infinity)
    else:
        (<key_t*>job.results)[index] = float_bits(rounded_to_odd(value), job.formula.code.infinity)


cdef inline float rounded_to_odd(double value) noexcept nogil:
    """Rounding that again to a narrower float gives what rounding the value would."""
    cdef float nearest = value
    cdef uint32_t bits = bits_of_float(nearest) - (fabs(nearest) > fabs(value))
    return nearest if nearest == value or value != value else float_from(bits | 1)


cdef inline void write_clipped(const Job* job, intp index, const ClippedLane* lane) noexcept nogil:
    cdef const Clipping* rule = &job.formula.clipping
    if job.is_empty != NULL:
        job.is_empty[index] = lane.rounds == 0 if rule.gives_bounds else lane.count == 0
    if rule.gives_bounds:
        write_number(job, 0, index, lane.bounds.low)
        write_number(job, 1, index, lane.bounds.high)
    elif lane.count:
        write_number(job, 0, index, mean_of(lane.sums, lane.terms, lane.count))
        write_number(job, 1, index, lane.terms.centre)
        write_number(job, 2, index, deviation_of(lane.sums, lane.terms, lane.count, rule.ddof))
    else:
        for row in range(3):
            write_number(job, row, index, NAN)
