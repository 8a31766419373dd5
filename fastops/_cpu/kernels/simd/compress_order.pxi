# For each set of chosen slots, the shuffle that moves them to the front.
#
# Needs TABLE_SLOTS, the slots that a shuffle covers, and TABLE_PARTS, its entries for each.

cdef uint8_t COMPRESS_ORDER[256][16]


cdef void _fill_compress_order() noexcept:
    cdef int chosen, part, filled
    for chosen in range(1 << TABLE_SLOTS):
        filled = 0
        for part in range(TABLE_SLOTS * TABLE_PARTS):
            if chosen >> (part // TABLE_PARTS) & 1:
                COMPRESS_ORDER[chosen][filled] = part
                filled += 1


_fill_compress_order()
