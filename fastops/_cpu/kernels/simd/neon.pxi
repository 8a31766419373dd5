# The vector primitives on 64-bit Arm, beside those of vector_types.pxi. baseline.pxi says what each
# one does. Tests of KEY_BYTES are constant, so each function compiles to one branch.

from libc.stdint cimport int16_t, int32_t, int64_t, uint8_t

include "vector_types.pxi"

cdef extern from "arm_neon.h" nogil:
    # To Cython they are numbers, so that a cast can reinterpret one as another.
    ctypedef long uint8x8_t
    ctypedef long uint16x4_t
    ctypedef long uint32x2_t
    ctypedef long uint8x16_t
    ctypedef long uint16x8_t
    ctypedef long uint32x4_t
    ctypedef long uint64x2_t
    ctypedef long int16x8_t
    ctypedef long int32x4_t
    ctypedef long int64x2_t

    uint8x8_t vld1_u8(const uint8_t*)
    uint8x16_t vcombine_u8(uint8x8_t, uint8x8_t)
    uint8x8_t vcreate_u8(uint64_t)
    uint8x16_t vdupq_n_u8(uint8_t)
    uint8x16_t vqtbl1q_u8(uint8x16_t, uint8x16_t)
    uint8x16_t vtstq_u8(uint8x16_t, uint8x16_t)
    uint8x16_t vbslq_u8(uint8x16_t, uint8x16_t, uint8x16_t)

    int16x8_t vdupq_n_s16(int16_t)
    uint16x8_t vmovl_u8(uint8x8_t)
    int16x8_t vminq_s16(int16x8_t, int16x8_t)
    int16x8_t vmaxq_s16(int16x8_t, int16x8_t)
    uint16x8_t vcleq_u16(uint16x8_t, uint16x8_t)
    int16_t vaddvq_s16(int16x8_t)

    int32x4_t vdupq_n_s32(int32_t)
    uint32x4_t vmovl_u16(uint16x4_t)
    int32x4_t vminq_s32(int32x4_t, int32x4_t)
    int32x4_t vmaxq_s32(int32x4_t, int32x4_t)
    uint32x4_t vcleq_u32(uint32x4_t, uint32x4_t)
    int32_t vaddvq_s32(int32x4_t)

    int64x2_t vdupq_n_s64(int64_t)
    uint64x2_t vmovl_u32(uint32x2_t)
    uint64x2_t vcleq_u64(uint64x2_t, uint64x2_t)
    int64_t vaddvq_s64(int64x2_t)

ctypedef struct Counter:
    Py_ssize_t earlier
    vec in_slots  # since a sum across the slots is slow

cdef enum:
    # There is no compress instruction, so a table gives the shuffle of bytes.
    TABLE_SLOTS = WIDTH
    TABLE_PARTS = KEY_BYTES

include "compress_order.pxi"


cdef inline vec _from_words(uint64_t low, uint64_t high) noexcept nogil:
    return <vec>vcombine_u8(vcreate_u8(low), vcreate_u8(high))


cdef inline vec _byte_numbers() noexcept nogil:
    return _from_words(0x0706050403020100ULL, 0x0F0E0D0C0B0A0908ULL)


cdef inline vec _shuffle_bytes(vec v, vec order) noexcept nogil:
    return <vec>vqtbl1q_u8(<uint8x16_t>v, <uint8x16_t>order)


cdef inline key_t _add_slots(vec v) noexcept nogil:
    if KEY_BYTES == 2:
        return vaddvq_s16(<int16x8_t>v)
    if KEY_BYTES == 4:
        return vaddvq_s32(<int32x4_t>v)
    return vaddvq_s64(<int64x2_t>v)


cdef inline vec load_widened(const void* source) noexcept nogil:
    cdef uint8x8_t narrow = vld1_u8(<const uint8_t*>source)
    if KEY_BYTES == 2:
        return <vec>vmovl_u8(narrow)
    if KEY_BYTES == 4:
        return <vec>vmovl_u16(<uint16x4_t>narrow)
    return <vec>vmovl_u32(<uint32x2_t>narrow)


cdef inline flags load_flags(const char* source) noexcept nogil:
    cdef uint64_t word = 0
    memcpy(&word, source, WIDTH)
    cdef vec slot_of_byte = <vec>(<uint8x16_t>_byte_numbers() // vdupq_n_u8(KEY_BYTES))
    cdef uint8x16_t spread = <uint8x16_t>_shuffle_bytes(_from_words(word, 0), slot_of_byte)
    return <flags>vtstq_u8(spread, spread)


cdef inline vec splat(key_t key) noexcept nogil:
    if KEY_BYTES == 2:
        return <vec>vdupq_n_s16(key)
    if KEY_BYTES == 4:
        return <vec>vdupq_n_s32(key)
    return <vec>vdupq_n_s64(key)


cdef inline vec vmin(vec a, vec b) noexcept nogil:
    if KEY_BYTES == 2:
        return <vec>vminq_s16(<int16x8_t>a, <int16x8_t>b)
    if KEY_BYTES == 4:
        return <vec>vminq_s32(<int32x4_t>a, <int32x4_t>b)
    return where(less(b, a), b, a)


cdef inline vec vmax(vec a, vec b) noexcept nogil:
    if KEY_BYTES == 2:
        return <vec>vmaxq_s16(<int16x8_t>a, <int16x8_t>b)
    if KEY_BYTES == 4:
        return <vec>vmaxq_s32(<int32x4_t>a, <int32x4_t>b)
    return where(less(b, a), a, b)


cdef inline vec larger(vec a, vec b, vec smaller) noexcept nogil:
    return vmax(a, b)


cdef inline flags within(vec v, vec low, vec high) noexcept nogil:
    cdef vec offset = vsub(v, low), span = vsub(high, low)
    if KEY_BYTES == 2:
        return <flags>vcleq_u16(<uint16x8_t>offset, <uint16x8_t>span)
    if KEY_BYTES == 4:
        return <flags>vcleq_u32(<uint32x4_t>offset, <uint32x4_t>span)
    return <flags>vcleq_u64(<uint64x2_t>offset, <uint64x2_t>span)


cdef inline int count_flags(flags chosen) noexcept nogil:
    return -_add_slots(chosen)


cdef inline Counter count_from(Py_ssize_t total) noexcept nogil:
    cdef Counter counter
    counter.earlier, counter.in_slots = total, splat(0)
    return counter


cdef inline Counter add_flags(Counter counter, flags chosen) noexcept nogil:
    counter.in_slots = vsub(counter.in_slots, chosen)
    return counter


cdef inline Py_ssize_t total_of(Counter counter) noexcept nogil:
    return counter.earlier + <ukey_t>_add_slots(counter.in_slots)


cdef inline vec where(flags chosen, vec a, vec b) noexcept nogil:
    return <vec>vbslq_u8(<uint8x16_t>chosen, <uint8x16_t>a, <uint8x16_t>b)


cdef inline vec swap_slots(vec v, int pattern) noexcept nogil:
    return _shuffle_bytes(v, _byte_numbers() ^ <vec>vdupq_n_u8(pattern * KEY_BYTES))


cdef inline vec swap_bytes(vec v, int itemsize) noexcept nogil:
    return _shuffle_bytes(v, _byte_numbers() ^ <vec>vdupq_n_u8(itemsize - 1))


cdef inline vec _slot_weights() noexcept nogil:
    """Slot i has bit i, and the size of a key in its second byte."""
    if KEY_BYTES == 2:
        return _from_words(0x0208_0204_0202_0201ULL, 0x0280_0240_0220_0210ULL)
    if KEY_BYTES == 4:
        return _from_words(0x00000402_00000401ULL, 0x00000408_00000404ULL)
    return _from_words(0x0801, 0x0802)


cdef inline key_t* store_chosen(key_t* target, flags chosen, vec v) noexcept nogil:
    # One sum across the slots gives both the row of the table and the bytes that were chosen.
    cdef size_t total = <ukey_t>_add_slots(chosen & _slot_weights())
    store(target, _shuffle_bytes(v, load(COMPRESS_ORDER[total & 0xFF])))
    return <key_t*>(<char*>target + (total >> 8))
