# The gradient of order statistics: each neighbour's amount, shared among the items equal to it.

cdef extern from * nogil:
    enum:
        __ATOMIC_RELAXED
    intp __atomic_fetch_add(intp*, intp, int)

cdef enum:
    BLOCK = 64

ctypedef struct Neighbours:  # each array is lanes x 2 (lower, upper) x quantiles, ascending
    const double* values
    intp* ties
    double* shares
    intp q_count
    bint counting
    Type result


cdef inline void store_share(char* out, double share, Type result) noexcept nogil:
    """Rounded once. On the way to 16 bits, a float keeps in its last bit that it is not exact."""
    cdef float single = share
    cdef uint32_t bits = bits_of_float(single) & 0x7FFFFFFF
    if result.size == 8:
        (<double*>out)[0] = share
    elif result.size == 4:
        (<float*>out)[0] = single
    elif share != share:
        (<uint16_t*>out)[0] = 0x7FC0 if result.kind == b"V" else 0x7E00
    else:
        if single != share:
            bits = (bits - (fabs(single) > fabs(share))) | 1
        bits = round_off(bits, 16) if result.kind == b"V" else narrow_to_half(float_from(bits))
        (<uint16_t*>out)[0] = bits | bits_of_float(single) >> 31 << 15


cdef inline intp find_equal(const double* values, intp count, double item) noexcept nogil:
    """The first place of an item among ascending values, or -1."""
    cdef intp low = 0, half
    while count > 1:
        half = count // 2
        low += half if values[low + half - 1] < item else 0
        count -= half
    return low if values[low] == item else -1


cdef inline void match_items(
    Neighbours table, char** args, intp count, const intp* steps, intp q_count, bint counting
) noexcept nogil:
    cdef const char* items = args[0]
    cdef const char* lanes = args[1]
    cdef char* out = args[2]
    cdef intp item_step = steps[0], lane_step = steps[1], out_step = steps[2], start, place
    cdef double item, total
    cdef intp[2] latest = [0, 0]  # threads would fight over the count of a frequent value
    cdef intp[2] pending = [0, 0]
    for i in range(count):
        item, total = (<double*>(items + i * item_step))[0], 0
        for side in range(2):
            start = (2 * (<intp*>(lanes + i * lane_step))[0] + side) * q_count
            place = find_equal(table.values + start, q_count, item)
            if place >= 0 and counting:
                if start + place != latest[side]:
                    __atomic_fetch_add(table.ties + latest[side], pending[side], __ATOMIC_RELAXED)
                    latest[side], pending[side] = start + place, 0
                pending[side] += 1
            elif place >= 0:
                total += table.shares[start + place]
        if not counting:
            store_share(out + i * out_step, total, table.result)
    for side in range(2 * counting):
        __atomic_fetch_add(table.ties + latest[side], pending[side], __ATOMIC_RELAXED)


cdef inline bint has_no_match(
    Neighbours table, const double* items, const intp* lanes, intp lane_step
) noexcept nogil:
    """A quick look at a block of one lane, for one quantile."""
    cdef double lower = table.values[2 * lanes[0]], upper = table.values[2 * lanes[0] + 1]
    cdef intp found = 0
    if lanes[(BLOCK - 1) * lane_step] != lanes[0]:
        return False
    for i in range(BLOCK):
        found |= (items[i] == lower) | (items[i] == upper)
    for i in range(BLOCK * lane_step):
        found |= lanes[i] != lanes[0]
    return not found


cdef inline void match_blocks(
    Neighbours table, char** args, intp count, const intp* steps, bint counting
) noexcept nogil:
    cdef char* block[3]
    cdef bint is_plain = steps[0] == 8 and steps[1] in (0, 8) and steps[2] == table.result.size
    cdef intp start = 0, stop
    while start < count:
        stop = start  # of the items that need a close look
        while stop < count and not (
            is_plain and stop + BLOCK <= count and has_no_match(
                table, <double*>args[0] + stop, <intp*>(args[1] + stop * steps[1]), steps[1] // 8
            )
        ):
            stop = min(stop + BLOCK, count)
        for i in range(3):
            block[i] = args[i] + start * steps[i]
        if stop > start:
            match_items(table, block, stop - start, steps, 1, counting)
        if stop < count and not counting:
            memset(args[2] + stop * steps[2], 0, BLOCK * steps[2])
        start = stop + BLOCK


cdef void neighbour_loop(
    char** args, const intp* count, const intp* steps, void* data
) noexcept nogil:
    cdef Neighbours table = (<Neighbours*>data)[0]
    if table.q_count > 1:
        match_items(table, args, count[0], steps, table.q_count, table.counting)
    elif table.counting:
        match_blocks(table, args, count[0], steps, True)
    else:
        match_blocks(table, args, count[0], steps, False)
    PyUFunc_getfperr()  # comparing with NaN is no error


def match_neighbours(
    x, lanes, cnp.ndarray neighbours not None, cnp.ndarray amounts not None, gradient
):
    """Fill `gradient`. `lanes` numbers the lane of each item, and broadcasts against x."""
    neighbours = np.ascontiguousarray(neighbours, np.float64)
    cdef cnp.ndarray shares = np.array(amounts, np.float64, order="C")
    cdef cnp.ndarray ties = np.zeros_like(neighbours, np.intp)
    if (
        cnp.PyArray_NDIM(shares) != 3 or shares.shape[1] != 2
        or not cnp.PyArray_SAMESHAPE(shares, neighbours)
        or not 0 <= lanes.min() <= lanes.max() < shares.shape[0]
    ):
        raise ValueError("the kernel needs two neighbours and amounts for each quantile and lane")
    cdef Neighbours table = Neighbours(
        <double*>cnp.PyArray_DATA(neighbours), <intp*>cnp.PyArray_DATA(ties),
        <double*>cnp.PyArray_DATA(shares), shares.shape[2], True, type_of(gradient.dtype),
    )
    dtypes = (np.dtype(np.float64), np.dtype(np.intp), gradient.dtype)
    loop = new_loop(neighbour_loop, &table, None, "gradient", dtypes, 1e-9)
    if loop.run((x, lanes), gradient) is None:
        raise ValueError(f"the kernel cannot fill a gradient for x of dtype {x.dtype}")
    for i in range(cnp.PyArray_SIZE(shares) - 1, -1, -1):
        if i % table.q_count and table.values[i] == table.values[i - 1]:
            table.shares[i - 1] += table.shares[i]  # equal neighbours pool in the first
        else:
            table.shares[i] /= max(table.ties[i], 1)
    table.counting = False
    loop.run((x, lanes), gradient)
