# The vector primitives on x86-64-v4. baseline.pxi and vector_types.pxi say what each one does.
# Tests of KEY_BYTES are constant, so each function compiles to one branch.

from libc.stdint cimport int64_t, uint32_t, uint64_t

from fastops._cpu.processor import feature_words

cdef extern from "immintrin.h" nogil:
    ctypedef struct vec "__m512i":
        pass
    ctypedef struct __m256i:
        pass
    ctypedef struct __m128i:
        pass
    enum:
        _MM_HINT_T0
    void _mm_prefetch(const char*, int)
    int _mm_popcnt_u32(uint32_t)
    int _mm_popcnt_u64(uint64_t)
    int _tzcnt_u64(uint64_t)
    uint64_t _pdep_u64(uint64_t, uint64_t)

    __m128i _mm_loadl_epi64(const __m128i*)
    __m128i _mm_loadu_si128(const __m128i*)
    __m256i _mm256_loadu_si256(const __m256i*)
    void _mm256_storeu_si256(__m256i*, __m256i)
    vec _mm512_loadu_si512(const void*)
    void _mm512_storeu_si512(void*, vec)
    __m256i _mm512_castsi512_si256(vec)
    __m256i _mm512_extracti64x4_epi64(vec, int)
    __m256i _mm512_cvtepi32_epi16(vec)
    vec _mm512_cvtepu8_epi16(__m256i)
    vec _mm512_cvtepu16_epi32(__m256i)
    vec _mm512_cvtepu32_epi64(__m256i)
    uint32_t _mm_test_epi8_mask(__m128i, __m128i)
    uint32_t _mm256_test_epi8_mask(__m256i, __m256i)

    vec _mm512_and_si512(vec, vec)
    vec _mm512_xor_si512(vec, vec)
    vec _mm512_shuffle_epi8(vec, vec)
    vec _mm512_set1_epi8(char)
    vec _mm512_set4_epi64(int64_t, int64_t, int64_t, int64_t)

    vec _mm512_set1_epi16(short)
    vec _mm512_min_epi16(vec, vec)
    vec _mm512_max_epi16(vec, vec)
    vec _mm512_sub_epi16(vec, vec)
    vec _mm512_srai_epi16(vec, unsigned)
    vec _mm512_mask_blend_epi16(uint32_t, vec, vec)
    vec _mm512_permutexvar_epi16(vec, vec)
    uint32_t _mm512_cmplt_epi16_mask(vec, vec)
    uint32_t _mm512_cmpeq_epi16_mask(vec, vec)
    uint32_t _mm512_cmple_epu16_mask(vec, vec)

    vec _mm512_set1_epi32(int)
    vec _mm512_min_epi32(vec, vec)
    vec _mm512_max_epi32(vec, vec)
    vec _mm512_sub_epi32(vec, vec)
    vec _mm512_srai_epi32(vec, unsigned)
    vec _mm512_mask_blend_epi32(uint32_t, vec, vec)
    vec _mm512_permutexvar_epi32(vec, vec)
    vec _mm512_mask_compress_epi32(vec, uint32_t, vec)
    uint32_t _mm512_cmplt_epi32_mask(vec, vec)
    uint32_t _mm512_cmpeq_epi32_mask(vec, vec)
    uint32_t _mm512_cmple_epu32_mask(vec, vec)

    vec _mm512_set1_epi64(int64_t)
    vec _mm512_min_epi64(vec, vec)
    vec _mm512_max_epi64(vec, vec)
    vec _mm512_sub_epi64(vec, vec)
    vec _mm512_srai_epi64(vec, unsigned)
    vec _mm512_mask_blend_epi64(uint32_t, vec, vec)
    vec _mm512_permutexvar_epi64(vec, vec)
    vec _mm512_mask_compress_epi64(vec, uint32_t, vec)
    uint32_t _mm512_cmplt_epi64_mask(vec, vec)
    uint32_t _mm512_cmpeq_epi64_mask(vec, vec)
    uint32_t _mm512_cmple_epu64_mask(vec, vec)

# GCC 12 can fuse a comparison with the widening of its mask, spill only the narrow part, and then
# read the whole. An empty statement between the two prevents that.
cdef extern from * nogil:
    """
    #define FASTOPS_MASK(m) ({ __typeof__(m) narrow = (m); __asm__("" : "+k"(narrow)); narrow; })
    """
    uint32_t _mask "FASTOPS_MASK"(uint32_t)

# x86-64-v4 does not promise VBMI2, which came with Ice Lake and Zen 4. Its intrinsic would need a
# flag that lets the compiler use it anywhere.
cdef extern from * nogil:
    """
    #define FASTOPS_COMPRESS_WORDS(m, v) ({ __m512i packed = (v); \\
        __asm__("vpcompressw %0, %0%{%1%}" : "+v"(packed) : "Yk"((__mmask32)(m))); packed; })
    """
    vec _compress_words "FASTOPS_COMPRESS_WORDS"(uint32_t, vec)

cdef bint HAS_VBMI2 = feature_words()["7.ecx"] >> 6 & 1

ctypedef uint32_t flags

cdef enum:
    VECTOR_BYTES = 64
    WIDTH = VECTOR_BYTES // KEY_BYTES


cdef inline void prefetch(const void* address) noexcept nogil:
    _mm_prefetch(<const char*>address, _MM_HINT_T0)


cdef inline vec load(const void* source) noexcept nogil:
    return _mm512_loadu_si512(source)


cdef inline void store(void* target, vec v) noexcept nogil:
    _mm512_storeu_si512(target, v)


cdef inline vec load_widened(const void* source) noexcept nogil:
    cdef __m256i narrow = _mm256_loadu_si256(<const __m256i*>source)
    if KEY_BYTES == 2:
        return _mm512_cvtepu8_epi16(narrow)
    if KEY_BYTES == 4:
        return _mm512_cvtepu16_epi32(narrow)
    return _mm512_cvtepu32_epi64(narrow)


cdef inline flags load_flags(const char* source) noexcept nogil:
    cdef __m256i wide
    cdef __m128i narrow
    if KEY_BYTES == 2:
        wide = _mm256_loadu_si256(<const __m256i*>source)
        return _mask(_mm256_test_epi8_mask(wide, wide))
    if KEY_BYTES == 4:
        narrow = _mm_loadu_si128(<const __m128i*>source)
    else:
        narrow = _mm_loadl_epi64(<const __m128i*>source)
    return _mask(_mm_test_epi8_mask(narrow, narrow))


cdef inline vec splat(key_t key) noexcept nogil:
    if KEY_BYTES == 2:
        return _mm512_set1_epi16(key)
    if KEY_BYTES == 4:
        return _mm512_set1_epi32(key)
    return _mm512_set1_epi64(key)


cdef inline vec vand(vec a, vec b) noexcept nogil:
    return _mm512_and_si512(a, b)


cdef inline vec vxor(vec a, vec b) noexcept nogil:
    return _mm512_xor_si512(a, b)


cdef inline vec vsub(vec a, vec b) noexcept nogil:
    if KEY_BYTES == 2:
        return _mm512_sub_epi16(a, b)
    if KEY_BYTES == 4:
        return _mm512_sub_epi32(a, b)
    return _mm512_sub_epi64(a, b)


cdef inline vec vmin(vec a, vec b) noexcept nogil:
    if KEY_BYTES == 2:
        return _mm512_min_epi16(a, b)
    if KEY_BYTES == 4:
        return _mm512_min_epi32(a, b)
    return _mm512_min_epi64(a, b)


cdef inline vec vmax(vec a, vec b) noexcept nogil:
    if KEY_BYTES == 2:
        return _mm512_max_epi16(a, b)
    if KEY_BYTES == 4:
        return _mm512_max_epi32(a, b)
    return _mm512_max_epi64(a, b)


cdef inline vec larger(vec a, vec b, vec smaller) noexcept nogil:
    return vxor(vxor(a, b), smaller)  # one instruction, on more ports than a maximum


cdef inline vec signed_keys(vec bits, vec magnitude) noexcept nogil:
    cdef vec sign  # a shift, since comparisons have only one port
    if KEY_BYTES == 2:
        sign = _mm512_srai_epi16(bits, 15)
    elif KEY_BYTES < 8:
        sign = _mm512_srai_epi32(bits, 31)
    else:
        sign = _mm512_srai_epi64(bits, 63)
    return vsub(vxor(magnitude, sign), sign)


cdef inline flags less(vec a, vec b) noexcept nogil:
    if KEY_BYTES == 2:
        return _mask(_mm512_cmplt_epi16_mask(a, b))
    if KEY_BYTES == 4:
        return _mask(_mm512_cmplt_epi32_mask(a, b))
    return _mask(_mm512_cmplt_epi64_mask(a, b))


cdef inline flags equal(vec a, vec b) noexcept nogil:
    if KEY_BYTES == 2:
        return _mask(_mm512_cmpeq_epi16_mask(a, b))
    if KEY_BYTES == 4:
        return _mask(_mm512_cmpeq_epi32_mask(a, b))
    return _mask(_mm512_cmpeq_epi64_mask(a, b))


cdef inline flags within(vec v, vec low, vec high) noexcept nogil:
    if KEY_BYTES == 2:
        return _mask(_mm512_cmple_epu16_mask(vsub(v, low), vsub(high, low)))
    if KEY_BYTES == 4:
        return _mask(_mm512_cmple_epu32_mask(vsub(v, low), vsub(high, low)))
    return _mask(_mm512_cmple_epu64_mask(vsub(v, low), vsub(high, low)))


cdef inline flags invert(flags chosen) noexcept nogil:
    return chosen ^ <flags>((<int64_t>1 << WIDTH) - 1)


cdef inline int count_flags(flags chosen) noexcept nogil:
    return _mm_popcnt_u32(chosen)


cdef inline vec where(flags chosen, vec a, vec b) noexcept nogil:
    if KEY_BYTES == 2:
        return _mm512_mask_blend_epi16(chosen, b, a)
    if KEY_BYTES == 4:
        return _mm512_mask_blend_epi32(chosen, b, a)
    return _mm512_mask_blend_epi64(chosen, b, a)


cdef inline vec decrement_where(flags chosen, vec v) noexcept nogil:
    return where(chosen, vsub(v, splat(1)), v)


cdef inline vec swap_slots(vec v, int pattern) noexcept nogil:
    cdef vec order = vxor(load(SLOT_NUMBERS), splat(pattern))
    if KEY_BYTES == 2:
        return _mm512_permutexvar_epi16(order, v)
    if KEY_BYTES == 4:
        return _mm512_permutexvar_epi32(order, v)
    return _mm512_permutexvar_epi64(order, v)


cdef inline vec swap_bytes(vec v, int itemsize) noexcept nogil:
    cdef int64_t low = 0x0706050403020100, high = 0x0F0E0D0C0B0A0908
    cdef vec order = _mm512_set4_epi64(high, low, high, low)
    return _mm512_shuffle_epi8(v, vxor(order, _mm512_set1_epi8(itemsize - 1)))


cdef inline void _store_chosen_words(key_t* target, uint32_t chosen, __m256i words) noexcept nogil:
    cdef vec wide = _mm512_cvtepu16_epi32(words)
    wide = _mm512_mask_compress_epi32(wide, chosen, wide)
    _mm256_storeu_si256(<__m256i*>target, _mm512_cvtepi32_epi16(wide))


cdef inline key_t* store_chosen(key_t* target, flags chosen, vec v) noexcept nogil:
    # Compress in a register: straight to memory is microcoded on Zen 4.
    if KEY_BYTES == 2 and HAS_VBMI2:
        store(target, _compress_words(chosen, v))
    elif KEY_BYTES < 4:
        _store_chosen_words(target, chosen, _mm512_castsi512_si256(v))
        _store_chosen_words(
            target + count_flags(chosen & 0xFFFF), chosen >> 16, _mm512_extracti64x4_epi64(v, 1)
        )
    elif KEY_BYTES == 4:
        store(target, _mm512_mask_compress_epi32(v, chosen, v))
    else:
        store(target, _mm512_mask_compress_epi64(v, chosen, v))
    return target + count_flags(chosen)


cdef inline int count_bits(uint64_t word) noexcept nogil:
    return _mm_popcnt_u64(word)


cdef inline int nth_bit(uint64_t word, int n) noexcept nogil:
    return _tzcnt_u64(_pdep_u64(1ULL << n, word))
