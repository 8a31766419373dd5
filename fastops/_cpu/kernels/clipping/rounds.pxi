# The rounds of sigma clipping in some lanes, whoever surveys their survivors.
#
# 1. Survey the values that are kept: their count, extremes and median, and their sums or MAD.
# 2. Work out the bounds. Unless nothing goes or the rounds are used up, keep fewer and repeat.
# 3. Apply the last bounds to all values, which may take some back if the rule allows, and survey
#    once more.
#
# A survey of a short lane costs less than this arithmetic would, so the loops here vectorise.
#
# Needs finish/decode, finish/interpolate, select/passes, strategies/selector,
# strategies/long_lanes, clipping/moments.

cdef extern from "float.h":
    const double DBL_MAX

cdef double MADS_IN_A_DEVIATION = 1.482602218505602

ctypedef struct Rounds:  # an entry for each lane
    double kept_low[MAX_GROUP]
    double kept_high[MAX_GROUP]
    double low[MAX_GROUP]  # the last bounds
    double high[MAX_GROUP]
    int64_t done_rounds[MAX_GROUP]
    int64_t is_last[MAX_GROUP]  # the next survey is for the results
    int64_t is_done[MAX_GROUP]  # then its survey must stay as it is
    # The survey:
    double count[MAX_GROUP]
    key_t keys[4][MAX_GROUP]  # the least, the two middle ones and the largest
    double least[MAX_GROUP]
    double median[MAX_GROUP]
    double most[MAX_GROUP]
    double scale[MAX_GROUP]
    double lift[MAX_GROUP]
    double plain[MAX_GROUP]
    double squares[MAX_GROUP]
    double mad[MAX_GROUP]


cdef void start_rounds(Rounds* rounds, intp lanes) noexcept nogil:
    for i in range(lanes):
        rounds.kept_low[i], rounds.kept_high[i] = -DBL_MAX, DBL_MAX
        rounds.low[i] = rounds.high[i] = NAN
        rounds.done_rounds[i] = rounds.is_last[i] = rounds.is_done[i] = 0
        rounds.plain[i] = rounds.squares[i] = rounds.mad[i] = 0


cdef inline bint needs_sums(Clipping rule, const Rounds* rounds, intp i) noexcept nogil:
    return (rounds.count[i] > 0) & (rounds.is_last[i] | rule.by_mean | (not rule.by_mad))


cdef inline bint needs_mad(Clipping rule, const Rounds* rounds, intp i) noexcept nogil:
    return rule.by_mad and rounds.count[i] > 0 and not rounds.is_last[i]


cdef inline void note_keys(
    Rounds* rounds, intp i, intp count, Extremes ends, key_t lower, key_t upper
) noexcept nogil:
    rounds.count[i], rounds.keys[0][i], rounds.keys[3][i] = count, ends.least, ends.most
    rounds.keys[1][i], rounds.keys[2][i] = lower, upper


cdef inline void decode_as(Encoding code, Rounds* rounds, intp lanes, bint is_float) noexcept nogil:
    for i in range(lanes):
        rounds.least[i] = number_of(rounds.keys[0][i], code, is_float)
        rounds.most[i] = number_of(rounds.keys[3][i], code, is_float)
        rounds.median[i] = midpoint(
            number_of(rounds.keys[1][i], code, is_float),
            number_of(rounds.keys[2][i], code, is_float),
        )
        rounds.lift[i] = lift = lift_for(rounds.least[i], rounds.most[i])
        rounds.scale[i] = scale_for(
            rounds.least[i] * lift, rounds.median[i] * lift, rounds.most[i] * lift
        )


cdef void decode_keys(const Encoding* code, Rounds* rounds, intp lanes) noexcept nogil:
    if code.kind == FLOAT:
        decode_as(code[0], rounds, lanes, True)
    else:
        decode_as(code[0], rounds, lanes, False)


cdef inline Terms terms_of(const Rounds* rounds, intp i) noexcept nogil:
    """Where all are equal there is nothing to add, and no scale would do."""
    cdef key_t most = rounds.keys[3 * (rounds.least[i] < rounds.most[i])][i]
    return Terms(rounds.keys[0][i], most, rounds.median[i], rounds.scale[i], rounds.lift[i])


cdef inline void note_sums(Rounds* rounds, intp i, Sums sums) noexcept nogil:
    rounds.plain[i], rounds.squares[i] = as_double(sums.plain), as_double(sums.squares)


cdef inline double mean_at(const Rounds* rounds, intp i) noexcept nogil:
    return mean_of(
        rounds.plain[i], rounds.count[i], rounds.median[i], rounds.scale[i], rounds.lift[i]
    )


cdef inline double deviation_at(const Rounds* rounds, intp i, double ddof) noexcept nogil:
    return deviation_of(
        rounds.plain[i], rounds.squares[i], rounds.count[i], ddof, rounds.scale[i], rounds.lift[i]
    )


cdef inline double bound_at(double centre, double sigma, double spread) noexcept nogil:
    cdef double bound = centre + sigma * spread, halved = centre * 0.5 + sigma * (spread * 0.5)
    bound = bound if fabs(bound) < INFINITY else 2 * halved
    return bound if fabs(sigma) < INFINITY else sigma


cdef void work_out_bounds(Clipping rule, Rounds* rounds, intp lanes) noexcept nogil:
    cdef double centres[MAX_GROUP]
    cdef double spreads[MAX_GROUP]
    cdef int64_t goes_on
    for i in range(lanes):
        centres[i], spreads[i] = rounds.median[i], rounds.mad[i] * MADS_IN_A_DEVIATION
    for i in range(lanes if rule.by_mean else 0):
        centres[i] = mean_at(rounds, i)
    for i in range(0 if rule.by_mad else lanes):
        spreads[i] = deviation_at(rounds, i, 0)
    for i in range(lanes):
        goes_on = (rounds.count[i] > 0) & ~(rounds.is_last[i] | rounds.is_done[i])
        low, high = rounds.low[i], rounds.high[i]
        rounds.low[i] = bound_at(centres[i], -rule.sigma_lower, spreads[i]) if goes_on else low
        rounds.high[i] = bound_at(centres[i], rule.sigma_upper, spreads[i]) if goes_on else high
        rounds.done_rounds[i] += goes_on


cdef intp end_round(Clipping rule, Rounds* rounds, intp lanes) noexcept nogil:
    """Returns the number of lanes that are not done."""
    cdef int64_t is_settled, stops, takes_none_back, left = 0
    cdef int64_t has_sums = rule.by_mean or not rule.by_mad, gives_bounds = rule.gives_bounds
    cdef int64_t takes_back = rule.takes_back
    cdef double low, high, kept_low, kept_high
    work_out_bounds(rule, rounds, lanes)
    for i in range(lanes):
        low, high = max(rounds.low[i], -DBL_MAX), min(rounds.high[i], DBL_MAX)
        kept_low, kept_high = rounds.kept_low[i], rounds.kept_high[i]
        is_settled = (rounds.count[i] > 0) & (low <= rounds.least[i]) & (rounds.most[i] <= high)
        takes_none_back = (kept_low <= low) & (high <= kept_high)
        stops = (rounds.count[i] == 0) | is_settled | (rounds.done_rounds[i] == rule.most_rounds)
        rounds.is_done[i] |= rounds.is_last[i] | (rounds.done_rounds[i] == 0)
        rounds.is_done[i] |= stops & (gives_bounds | (is_settled & takes_none_back & has_sums))
        rounds.is_last[i] |= stops
        rounds.kept_low[i] = low if stops & takes_back else max(low, kept_low)
        rounds.kept_high[i] = high if stops & takes_back else min(high, kept_high)
        left += 1 - rounds.is_done[i]
    return left


cdef inline float rounded_to_odd(double value) noexcept nogil:
    """Rounding that again to a narrower float gives what rounding the value would."""
    cdef float nearest = value
    cdef uint32_t bits = bits_of_float(nearest) - (fabs(nearest) > fabs(value))
    return nearest if nearest == value or value != value else float_from(bits | 1)


cdef void write_row(
    const Job* job, intp row, intp first, const double* values, intp lanes
) noexcept nogil:
    cdef char* out = job.results + (row * job.source.lanes.size + first) * job.formula.result_size
    cdef key_t infinity = job.formula.code.infinity
    if job.formula.result_size == 8:
        for i in range(lanes):
            (<double*>out)[i] = values[i] + 0.0 if values[i] == values[i] else NAN
    else:
        for i in range(lanes):
            (<key_t*>out)[i] = float_bits(
                rounded_to_odd(values[i]) if KEY_BYTES == 2 else <real_t>values[i], infinity
            )


cdef void write_clipped(const Job* job, intp first, Rounds* rounds, intp lanes) noexcept nogil:
    cdef Clipping rule = job.formula.clipping
    for i in range(lanes if job.is_empty != NULL else 0):
        job.is_empty[first + i] = (
            rounds.done_rounds[i] == 0 if rule.gives_bounds else rounds.count[i] == 0
        )
    if rule.gives_bounds:
        write_row(job, 0, first, rounds.low, lanes)
        write_row(job, 1, first, rounds.high, lanes)
        return
    for i in range(lanes):
        rounds.median[i] += 0 if rounds.count[i] > 0 else NAN
        rounds.plain[i], rounds.squares[i] = mean_at(rounds, i), deviation_at(rounds, i, rule.ddof)
    write_row(job, 0, first, rounds.plain, lanes)
    write_row(job, 1, first, rounds.median, lanes)
    write_row(job, 2, first, rounds.squares, lanes)
