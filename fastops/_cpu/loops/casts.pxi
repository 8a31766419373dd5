# The common casts of an operand, on contiguous items: to bool, and to wider integers and floats.
# A type is known by its kind and size, as in the name "f4".

ctypedef struct Type:
    char kind
    intp size

ctypedef fused source_t:
    int8_t
    uint8_t
    int16_t
    uint16_t
    int32_t
    uint32_t
    int64_t
    uint64_t
    float

ctypedef fused target_t:
    uint8_t
    uint16_t
    uint32_t
    uint64_t
    float
    double


cdef inline Type type_of(cnp.dtype dtype) noexcept:
    return Type(dtype.kind, dtype.itemsize)


cdef inline bint is_same(Type a, Type b) noexcept nogil:
    return a.kind == b.kind and a.size == b.size


cdef inline bint can_convert(Type source, Type target) noexcept:
    if is_same(source, target):
        return source.size <= 16
    if source.kind == b"V":  # bfloat16, which only gradients bring here
        return is_same(target, Type(b"f", 8))
    if target.kind == b"b":
        return source.size <= (16 if source.kind == b"c" else 8)
    if target.kind == b"c" or target.size > 8:
        return False
    if target.kind == b"f" and target.size == 2:
        return source.size == 1
    return source.kind in b"biu" or (source.kind == target.kind and source.size < target.size)


cdef inline void convert(
    const source_t* items, target_t* out, intp count, bint to_truth
) noexcept nogil:
    for i in range(count):
        out[i] = <target_t>(items[i] != 0) if to_truth else <target_t>items[i]


cdef inline void convert_to(
    const source_t* items, Type target, char* out, intp count, bint to_truth
) noexcept nogil:
    if target.kind == b"b":
        convert(items, <uint8_t*>out, count, True)
    elif target.kind == b"f" and target.size == 4:
        convert(items, <float*>out, count, to_truth)
    elif target.kind == b"f":
        convert(items, <double*>out, count, to_truth)
    elif target.size == 1:  # a sign extends whether or not the target has one
        convert(items, <uint8_t*>out, count, to_truth)
    elif target.size == 2:
        convert(items, <uint16_t*>out, count, to_truth)
    elif target.size == 4:
        convert(items, <uint32_t*>out, count, to_truth)
    else:
        convert(items, <uint64_t*>out, count, to_truth)


cdef inline void widen_halves(const uint16_t* items, target_t* out, intp count) noexcept nogil:
    cdef uint32_t bits
    for i in range(count):
        bits = items[i]
        out[i] = <target_t>float_from(bits_of_float(widen_half(bits & 0x7FFF)) | bits >> 15 << 31)


cdef inline void widen_bfloats(const uint16_t* items, double* out, intp count) noexcept nogil:
    for i in range(count):
        out[i] = float_from(<uint32_t>items[i] << 16)


cdef inline void bytes_to_halves(
    const uint8_t* items, char kind, uint16_t* out, intp count
) noexcept nogil:
    cdef int32_t most = 1 if kind == b"b" else 255, sign = 128 if kind == b"i" else 0, item
    for i in range(count):
        item = min((items[i] ^ sign) - sign, most)
        out[i] = narrow_to_half(max(item, -item)) | (item & 0x8000)


cdef void cast(Type source, char* items, Type target, char* out, intp count) noexcept nogil:
    cdef bint is_signed = source.kind == b"i"
    if source.kind in b"fc" and target.kind == b"b":
        cast_to_truth(source, items, out, count)
    elif source.kind == b"V":
        widen_bfloats(<uint16_t*>items, <double*>out, count)
    elif source.kind == b"f" and source.size == 4:
        convert(<float*>items, <double*>out, count, False)
    elif source.kind == b"f" and target.size == 4:
        widen_halves(<uint16_t*>items, <float*>out, count)
    elif source.kind == b"f":
        widen_halves(<uint16_t*>items, <double*>out, count)
    elif target.kind == b"f" and target.size == 2:
        bytes_to_halves(<uint8_t*>items, source.kind, <uint16_t*>out, count)
    elif source.kind == b"b":  # any byte but 0 is true
        convert_to(<uint8_t*>items, target, out, count, True)
    elif source.size == 1 and is_signed:
        convert_to(<int8_t*>items, target, out, count, False)
    elif source.size == 1:
        convert_to(<uint8_t*>items, target, out, count, False)
    elif source.size == 2 and is_signed:
        convert_to(<int16_t*>items, target, out, count, False)
    elif source.size == 2:
        convert_to(<uint16_t*>items, target, out, count, False)
    elif source.size == 4 and is_signed:
        convert_to(<int32_t*>items, target, out, count, False)
    elif source.size == 4:
        convert_to(<uint32_t*>items, target, out, count, False)
    elif is_signed:
        convert_to(<int64_t*>items, target, out, count, False)
    else:
        convert_to(<uint64_t*>items, target, out, count, False)


cdef inline void cast_to_truth(Type source, char* items, char* out, intp count) noexcept nogil:
    cdef char* args[2]
    cdef intp[2] steps = [source.size, 1]
    cdef Format format = HALF if source.size == 2 else SINGLE if source.size == 4 else DOUBLE
    if source.kind == b"c":
        format = COMPLEX_SINGLE if source.size == 8 else COMPLEX_DOUBLE
    args[0], args[1] = items, out
    decide_by_format(args, steps, count, format, OR, UNARY)


cdef inline void reverse_bytes(char* items, intp count, intp size) noexcept nogil:
    """`size` is a constant."""
    for i in range(count):
        for j in range(size // 2):
            items[i * size + j], items[i * size + size - 1 - j] = (
                items[i * size + size - 1 - j], items[i * size + j]
            )


cdef void to_native_order(Type stored, char* items, intp count) noexcept nogil:
    cdef intp parts = 2 if stored.kind == b"c" else 1, size = stored.size // parts
    if size == 2:
        reverse_bytes(items, count * parts, 2)
    elif size == 4:
        reverse_bytes(items, count * parts, 4)
    elif size == 8:
        reverse_bytes(items, count * parts, 8)
    else:
        reverse_bytes(items, count * parts, size)
