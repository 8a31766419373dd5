# The vector primitives on x86-64-v3. baseline.pxi and vector_types.pxi say what each one does.
# Tests of KEY_BYTES are constant, so each function compiles to one branch.

from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memcpy

cdef extern from "immintrin.h" nogil:
    ctypedef struct vec "__m256i":
        pass
    ctypedef struct __m128i:
        pass
    ctypedef struct __m256:
        pass
    ctypedef struct __m256d:
        pass
    enum:
        _MM_HINT_T0
    void _mm_prefetch(const char*, int)
    int _mm_popcnt_u32(uint32_t)
    int _mm_popcnt_u64(uint64_t)
    int _tzcnt_u64(uint64_t)
    uint64_t _pdep_u64(uint64_t, uint64_t)

    __m128i _mm_cvtsi32_si128(int)
    __m128i _mm_loadl_epi64(const __m128i*)
    __m128i _mm_loadu_si128(const __m128i*)
    void _mm_storeu_si128(__m128i*, __m128i)
    __m128i _mm_shuffle_epi8(__m128i, __m128i)
    __m128i _mm_packs_epi16(__m128i, __m128i)
    int _mm_movemask_epi8(__m128i)
    vec _mm256_loadu_si256(const vec*)
    void _mm256_storeu_si256(vec*, vec)
    __m128i _mm256_castsi256_si128(vec)
    __m128i _mm256_extracti128_si256(vec, int)
    __m256 _mm256_castsi256_ps(vec)
    __m256d _mm256_castsi256_pd(vec)
    vec _mm256_castps_si256(__m256)
    vec _mm256_castpd_si256(__m256d)
    int _mm256_movemask_ps(__m256)
    int _mm256_movemask_pd(__m256d)
    vec _mm256_cvtepu8_epi16(__m128i)
    vec _mm256_cvtepu8_epi32(__m128i)
    vec _mm256_cvtepu8_epi64(__m128i)
    vec _mm256_cvtepu16_epi32(__m128i)
    vec _mm256_cvtepu32_epi64(__m128i)
    vec _mm256_set_epi32(int, int, int, int, int, int, int, int)
    vec _mm256_set_epi64x(int64_t, int64_t, int64_t, int64_t)

    vec _mm256_and_si256(vec, vec)
    vec _mm256_or_si256(vec, vec)
    vec _mm256_xor_si256(vec, vec)
    vec _mm256_blendv_epi8(vec, vec, vec)
    __m256 _mm256_blendv_ps(__m256, __m256, __m256)
    __m256d _mm256_blendv_pd(__m256d, __m256d, __m256d)
    vec _mm256_shuffle_epi8(vec, vec)
    vec _mm256_permute4x64_epi64(vec, int)
    vec _mm256_permutevar8x32_epi32(vec, vec)
    vec _mm256_set1_epi8(char)

    vec _mm256_set1_epi16(short)
    vec _mm256_min_epi16(vec, vec)
    vec _mm256_max_epi16(vec, vec)
    vec _mm256_add_epi16(vec, vec)
    vec _mm256_sub_epi16(vec, vec)
    vec _mm256_sign_epi16(vec, vec)
    vec _mm256_cmpgt_epi16(vec, vec)
    vec _mm256_cmpeq_epi16(vec, vec)

    vec _mm256_set1_epi32(int)
    vec _mm256_min_epi32(vec, vec)
    vec _mm256_max_epi32(vec, vec)
    vec _mm256_add_epi32(vec, vec)
    vec _mm256_sub_epi32(vec, vec)
    vec _mm256_sign_epi32(vec, vec)
    vec _mm256_cmpgt_epi32(vec, vec)
    vec _mm256_cmpeq_epi32(vec, vec)

    vec _mm256_set1_epi64x(int64_t)
    vec _mm256_add_epi64(vec, vec)
    vec _mm256_sub_epi64(vec, vec)
    vec _mm256_cmpgt_epi64(vec, vec)
    vec _mm256_cmpeq_epi64(vec, vec)

ctypedef vec flags

cdef enum:
    VECTOR_BYTES = 32
    WIDTH = VECTOR_BYTES // KEY_BYTES
    # There is no compress instruction, so a table gives the shuffle for each set of chosen
    # slots: the bytes of half a vector for 16-bit keys, else the dwords of a whole one.
    TABLE_SLOTS = 8 - KEY_BYTES // 8 * 4
    TABLE_PARTS = 2 - KEY_BYTES // 4 % 2

include "compress_order.pxi"


cdef inline void prefetch(const void* address) noexcept nogil:
    _mm_prefetch(<const char*>address, _MM_HINT_T0)


cdef inline __m128i _load_half(const void* source) noexcept nogil:
    return _mm_loadu_si128(<const __m128i*>source)


cdef inline vec load(const void* source) noexcept nogil:
    return _mm256_loadu_si256(<const vec*>source)


cdef inline void store(void* target, vec v) noexcept nogil:
    _mm256_storeu_si256(<vec*>target, v)


cdef inline vec load_widened(const void* source) noexcept nogil:
    if KEY_BYTES == 2:
        return _mm256_cvtepu8_epi16(_load_half(source))
    if KEY_BYTES == 4:
        return _mm256_cvtepu16_epi32(_load_half(source))
    return _mm256_cvtepu32_epi64(_load_half(source))


cdef inline flags load_flags(const char* source) noexcept nogil:
    cdef int32_t four = 0
    if KEY_BYTES == 2:
        return less(splat(0), load_widened(source))
    if KEY_BYTES == 4:
        return less(splat(0), _mm256_cvtepu8_epi32(_mm_loadl_epi64(<const __m128i*>source)))
    memcpy(&four, source, 4)
    return less(splat(0), _mm256_cvtepu8_epi64(_mm_cvtsi32_si128(four)))


cdef inline vec splat(key_t key) noexcept nogil:
    if KEY_BYTES == 2:
        return _mm256_set1_epi16(key)
    if KEY_BYTES == 4:
        return _mm256_set1_epi32(key)
    return _mm256_set1_epi64x(key)


cdef inline vec vand(vec a, vec b) noexcept nogil:
    return _mm256_and_si256(a, b)


cdef inline vec vxor(vec a, vec b) noexcept nogil:
    return _mm256_xor_si256(a, b)


cdef inline vec vsub(vec a, vec b) noexcept nogil:
    if KEY_BYTES == 2:
        return _mm256_sub_epi16(a, b)
    if KEY_BYTES == 4:
        return _mm256_sub_epi32(a, b)
    return _mm256_sub_epi64(a, b)


cdef inline vec vmin(vec a, vec b) noexcept nogil:
    if KEY_BYTES == 2:
        return _mm256_min_epi16(a, b)
    if KEY_BYTES == 4:
        return _mm256_min_epi32(a, b)
    return where(less(b, a), b, a)


cdef inline vec vmax(vec a, vec b) noexcept nogil:
    if KEY_BYTES == 2:
        return _mm256_max_epi16(a, b)
    if KEY_BYTES == 4:
        return _mm256_max_epi32(a, b)
    return where(less(b, a), a, b)


cdef inline vec larger(vec a, vec b, vec smaller) noexcept nogil:
    return vmax(a, b)


cdef inline vec signed_keys(vec bits, vec magnitude) noexcept nogil:
    if KEY_BYTES == 2:
        return _mm256_sign_epi16(magnitude, bits)
    if KEY_BYTES == 4:
        return _mm256_sign_epi32(magnitude, bits)
    return vsub(vxor(magnitude, less(bits, splat(0))), less(bits, splat(0)))


cdef inline flags less(vec a, vec b) noexcept nogil:
    if KEY_BYTES == 2:
        return _mm256_cmpgt_epi16(b, a)
    if KEY_BYTES == 4:
        return _mm256_cmpgt_epi32(b, a)
    return _mm256_cmpgt_epi64(b, a)


cdef inline flags equal(vec a, vec b) noexcept nogil:
    if KEY_BYTES == 2:
        return _mm256_cmpeq_epi16(a, b)
    if KEY_BYTES == 4:
        return _mm256_cmpeq_epi32(a, b)
    return _mm256_cmpeq_epi64(a, b)


cdef inline flags within(vec v, vec low, vec high) noexcept nogil:
    return invert(_mm256_or_si256(less(v, low), less(high, v)))


cdef inline flags invert(flags chosen) noexcept nogil:
    return vxor(chosen, splat(-1))


cdef inline uint32_t _bits(flags chosen) noexcept nogil:
    if KEY_BYTES == 2:
        return _mm_movemask_epi8(
            _mm_packs_epi16(_mm256_castsi256_si128(chosen), _mm256_extracti128_si256(chosen, 1))
        )
    if KEY_BYTES == 4:
        return _mm256_movemask_ps(_mm256_castsi256_ps(chosen))
    return _mm256_movemask_pd(_mm256_castsi256_pd(chosen))


cdef inline int count_flags(flags chosen) noexcept nogil:
    return _mm_popcnt_u32(_bits(chosen))


include "scalar_counter.pxi"


cdef inline vec where(flags chosen, vec a, vec b) noexcept nogil:
    # A blend of bytes would do for all, but GCC then adds a comparison of bytes.
    if KEY_BYTES == 2:
        return _mm256_blendv_epi8(b, a, chosen)
    if KEY_BYTES == 4:
        return _mm256_castps_si256(_mm256_blendv_ps(
            _mm256_castsi256_ps(b), _mm256_castsi256_ps(a), _mm256_castsi256_ps(chosen)
        ))
    return _mm256_castpd_si256(_mm256_blendv_pd(
        _mm256_castsi256_pd(b), _mm256_castsi256_pd(a), _mm256_castsi256_pd(chosen)
    ))


cdef inline vec decrement_where(flags chosen, vec v) noexcept nogil:
    if KEY_BYTES == 2:
        return _mm256_add_epi16(v, chosen)
    if KEY_BYTES == 4:
        return _mm256_add_epi32(v, chosen)
    return _mm256_add_epi64(v, chosen)


cdef inline vec _swap_within_halves(vec v, int byte_pattern) noexcept nogil:
    cdef int64_t low = 0x0706050403020100, high = 0x0F0E0D0C0B0A0908
    cdef vec order = _mm256_set_epi64x(high, low, high, low)
    return _mm256_shuffle_epi8(v, vxor(order, _mm256_set1_epi8(byte_pattern)))


cdef inline vec swap_slots(vec v, int pattern) noexcept nogil:
    cdef vec dwords = _mm256_set_epi32(7, 6, 5, 4, 3, 2, 1, 0)
    if KEY_BYTES > 2:
        dwords = vxor(dwords, _mm256_set1_epi32(pattern * KEY_BYTES // 4))
        return _mm256_permutevar8x32_epi32(v, dwords)
    if pattern & 8:
        v = _mm256_permute4x64_epi64(v, 0b01_00_11_10)
    return _swap_within_halves(v, pattern % 8 * 2)


cdef inline vec swap_bytes(vec v, int itemsize) noexcept nogil:
    return _swap_within_halves(v, itemsize - 1)


cdef inline void _store_chosen_words(key_t* target, uint32_t bits, __m128i words) noexcept nogil:
    _mm_storeu_si128(<__m128i*>target, _mm_shuffle_epi8(words, _load_half(COMPRESS_ORDER[bits])))


cdef inline key_t* store_chosen(key_t* target, flags chosen, vec v) noexcept nogil:
    cdef uint32_t bits = _bits(chosen)
    cdef vec order
    if KEY_BYTES == 2:
        _store_chosen_words(target, bits & 0xFF, _mm256_castsi256_si128(v))
        _store_chosen_words(
            target + _mm_popcnt_u32(bits & 0xFF), bits >> 8, _mm256_extracti128_si256(v, 1)
        )
    else:
        order = _mm256_cvtepu8_epi32(_mm_loadl_epi64(<const __m128i*>COMPRESS_ORDER[bits]))
        store(target, _mm256_permutevar8x32_epi32(v, order))
    return target + _mm_popcnt_u32(bits)


cdef inline int count_bits(uint64_t word) noexcept nogil:
    return _mm_popcnt_u64(word)


cdef inline int nth_bit(uint64_t word, int n) noexcept nogil:
    return _tzcnt_u64(_pdep_u64(1ULL << n, word))
