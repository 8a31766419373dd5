# Brings a part of any mask into the one form that `encode` reads: a byte for each item, in a run.
#
# Needs packing, load/source.

cdef enum:
    MASK_CHUNK = 1024  # items

# The offset of a column that has no mask lies far below this, whatever is added to it.
cdef int64_t NO_MASK = -(<int64_t>1 << 60)

cdef uint8_t SPREAD_BITS[256][8]
for _byte in range(256):
    for _bit in range(8):
        SPREAD_BITS[_byte][_bit] = _byte >> _bit & 1


cdef inline bint is_plain_mask(const Source* source, intp step) noexcept nogil:
    return step == 1 and not source.is_bitmap


cdef inline char mask_item(const Source* source, intp offset) noexcept nogil:
    if offset < NO_MASK:
        return source.code.mask_keeps
    return source.mask[offset >> 3] >> (offset & 7) & 1 if source.is_bitmap else source.mask[offset]


cdef const char* mask_run(
    const Source* source, intp offset, intp step, intp count, char* room
) noexcept nogil:
    """NULL if there is no mask here. Any but a plain one is put in `room`, of `count` + 16."""
    if source.mask == NULL or offset < NO_MASK:
        return NULL
    if is_plain_mask(source, step):
        return source.mask + offset
    if not source.is_bitmap:
        pack(source.mask + offset, step, count, 1, room)
        return room
    cdef const uint8_t* bits = <uint8_t*>source.mask + (offset >> 3)
    for i in range(((offset & 7) + count + 7) >> 3):
        memcpy(room + 8 * i, SPREAD_BITS[bits[i]], 8)
    return room + (offset & 7)
