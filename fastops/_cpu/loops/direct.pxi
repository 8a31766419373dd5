# The short way from arrays and Python scalars to a result.

cdef extern from "numpy/arrayobject.h":
    object PyArray_Return(cnp.ndarray)  # steals a reference

cdef enum:
    FIRST_SCALAR = cnp.NPY_FLOAT16 + 1  # arrays have the codes below: their type numbers
    CODES = FIRST_SCALAR + 4


cdef inline int type_code(x) except -2:
    cdef int is_huge = 0
    if type(x) is cnp.ndarray:
        if cnp.PyArray_TYPE(x) < FIRST_SCALAR and cnp.PyArray_SIZE(x):
            return cnp.PyArray_TYPE(x)
    elif type(x) is int or type(x) is bool:
        PyLong_AsLongLongAndOverflow(x, &is_huge)  # which the shape rule may refuse
        return -1 if is_huge else FIRST_SCALAR + (type(x) is int)
    elif type(x) is float or type(x) is complex:
        return FIRST_SCALAR + 2 + (type(x) is float)
    return -1


@cython.final
cdef class DirectLoops:
    """The loops of one op. `choose(*inputs)` is asked once for each pair of types."""

    cdef object choose
    cdef list loops  # False where it has not been asked

    def __init__(self, choose):
        self.choose, self.loops = choose, [False] * (CODES * CODES)

    def run(self, tuple inputs not None, out):
        """The result, or None where the general way must answer, or say what is wrong."""
        cdef int first = type_code(inputs[0]), last = type_code(inputs[len(inputs) - 1])
        if min(first, last) < 0 or min(first, last) >= FIRST_SCALAR:
            return None
        if out is not None and type(out) is not cnp.ndarray:
            return None
        cdef int key = first * CODES + last
        with cython.boundscheck(True):  # unchecked, it borrows an item that a thread may free
            found = self.loops[key]
        if found is False:
            found = self.loops[key] = self.choose(*inputs)
        cdef Loop loop = found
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
        result = tiles.map(inputs, <cnp.ndarray>out)
        if result is None or out is not None:
            return result
        Py_INCREF(result)
        return PyArray_Return(result)


cdef inline as_array(scalar, cnp.dtype dtype):
    return cnp.PyArray_FROM_OT(scalar, dtype.type_num)
