# The short way from arrays and Python scalars to a result, for the calls that need no cast.

cdef enum:
    FIRST_SCALAR = cnp.NPY_FLOAT16 + 1  # arrays have the codes below: their type numbers
    CODES = FIRST_SCALAR + 4


cdef inline int type_code(x) noexcept:
    if type(x) is cnp.ndarray:
        if cnp.PyArray_ISBEHAVED_RO(x) and cnp.PyArray_TYPE(x) < FIRST_SCALAR:
            return cnp.PyArray_TYPE(x)
    elif type(x) is int or type(x) is bool:
        return FIRST_SCALAR + (type(x) is int)
    elif type(x) is float or type(x) is complex:
        return FIRST_SCALAR + 2 + (type(x) is float)
    return -1


@cython.final
cdef class DirectLoops:
    """The loops of one op. `choose(*inputs)` is asked once for each pair of types."""

    cdef object choose
    cdef dict loops

    def __init__(self, choose):
        self.choose, self.loops = choose, {}

    def run(self, tuple inputs not None):
        """The result, or None where the general way must answer, or say what is wrong."""
        cdef int first = type_code(inputs[0]), last = type_code(inputs[len(inputs) - 1])
        if min(first, last) < 0 or min(first, last) >= FIRST_SCALAR:
            return None
        key = first * CODES + last
        if key not in self.loops:
            self.loops[key] = self.choose(*inputs)
        cdef Loop loop = self.loops[key]
        if loop is None or len(loop.dtypes) != len(inputs) + 1:
            return None
        try:
            if first >= FIRST_SCALAR:
                inputs = (as_array(inputs[0], loop.dtypes[0]), inputs[1])
            elif last >= FIRST_SCALAR:
                inputs = (inputs[0], as_array(inputs[1], loop.dtypes[1]))
        except OverflowError:
            return None
        cdef Tiles tiles = Tiles.__new__(Tiles)
        tiles.loop = loop
        return tiles.map(inputs)


cdef inline as_array(scalar, cnp.dtype dtype):
    return cnp.PyArray_FROM_OT(scalar, dtype.type_num)
