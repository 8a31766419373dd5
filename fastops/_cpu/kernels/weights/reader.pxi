# Weights have a dtype of their own, so the build for their width loads them, as float64. The build
# that selects calls it through a capsule.
#
# Needs memory, load/encode, load/walk, load/source, load/blocks, finish/decode.

ctypedef struct Block:
    intp lane
    intp lanes
    intp position
    intp positions

ctypedef struct Reader:  # the same in every build
    # Fills lanes x positions. `room` has ROOM_BYTES.
    void (*read)(void* source, Block block, double* target, intp pitch, void* room) noexcept nogil
    void* source
    intp lanes
    intp positions
    bint are_counts

cdef enum:
    READ_LANES = 32
    READ_POSITIONS = 256
    ROOM_BYTES = 8 * (READ_LANES * (READ_POSITIONS + 64) + 4096)

ctypedef struct NumberSource:
    Source source
    Encoding code  # the items', which a source of segments does not have


cdef void decode_numbers(
    Encoding code, const key_t* keys, intp count, double* numbers
) noexcept nogil:
    for i in range(count):
        numbers[i] = number_of(keys[i], code, code.kind == FLOAT)


cdef void read_numbers(
    void* given, Block block, double* target, intp pitch, void* room
) noexcept nogil:
    cdef NumberSource* numbers = <NumberSource*>given
    cdef Source* source = &numbers.source
    cdef intp length = min(block.positions, READ_POSITIONS * (1 + 3 * (block.lanes == 1)))
    cdef intp own_pitch = length if not source.across else round_up(length, WIDTH) + WIDTH
    cdef key_t* keys = <key_t*>room
    cdef key_t* stage = keys + READ_LANES * (READ_POSITIONS + 64)
    for top in range(divide_up(block.lanes, READ_LANES)):
        lane = top * READ_LANES
        lanes = Span(&source.lanes, block.lane + lane, min(block.lanes - lane, <intp>READ_LANES))
        for left in range(divide_up(block.positions, length)):
            at = left * length
            part = Span(&source.positions, block.position + at, min(block.positions - at, length))
            load_block(source, lanes, part, keys, own_pitch, stage)
            for row in range(lanes.count):
                decode_numbers(
                    numbers.code, keys + row * own_pitch, part.count,
                    target + (lane + row) * pitch + at,
                )


@cython.final
cdef class Weights:
    """An array of the shape of x, or a view of what `scatter` filled from one."""

    cdef NumberSource numbers
    cdef Reader reader
    cdef cnp.ndarray array

    def __init__(self, dict code, cnp.ndarray array not None, tuple kept_axes, bint are_keys):
        cdef Source* source = &self.numbers.source
        self.numbers.code, self.array = code, array
        if are_keys:
            describe_segments(source, &self.numbers.code, array, kept_axes)
        else:
            describe_strided(source, &self.numbers.code, array, None, kept_axes, True)
        self.reader = Reader(
            read_numbers, &self.numbers, source.lanes.size, source.positions.size,
            self.numbers.code.kind == INTEGER,
        )

    @property
    def capsule(self):
        return PyCapsule_New(&self.reader, b"fastops.Reader", NULL)


cdef const Reader* reader_of(weights, const Source* source) except? NULL:
    """It lasts as long as `weights`, which may be None."""
    if weights is None:
        return NULL
    cdef const Reader* reader = <Reader*>PyCapsule_GetPointer(weights.capsule, b"fastops.Reader")
    if reader.lanes != source.lanes.size or reader.positions != source.positions.size:
        raise ValueError("the kernel needs a weight for each item")
    return reader
