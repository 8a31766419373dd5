# An inner loop in NumPy's form.

cdef extern from "numpy/ufuncobject.h" nogil:
    ctypedef void (*InnerLoop "PyUFuncGenericFunction")(char**, const intp*, const intp*, void*)
    ctypedef struct Ufunc "PyUFuncObject":
        int nargs
        int ntypes
        InnerLoop* functions
        void** data
        const char* types
    int PyUFunc_getfperr()
    int PyUFunc_GiveFloatingpointErrors(const char*, int) except -1

cdef enum:
    MAX_OPERANDS = 3


@cython.final
cdef class Loop:
    """An inner loop, with the dtypes that it reads and writes."""

    cdef InnerLoop function
    cdef void* data
    cdef object owner  # of `data`
    cdef bytes name
    cdef readonly tuple dtypes
    cdef double seconds  # a rough cost for one item
    cdef bint gives_floats  # else it has no floating-point errors

    def run(self, tuple inputs not None, cnp.ndarray out):
        """The result for arrays, in `out` unless that is None. None if `Tiles.map` declines."""
        cdef Tiles tiles = Tiles.__new__(Tiles)
        tiles.loop = self
        return tiles.map(inputs, out)

    def reads(self, int operand, cnp.dtype dtype not None):
        """Whether an input may have this dtype."""
        return can_convert(type_of(dtype), type_of(self.dtypes[operand]))


cdef Loop new_loop(InnerLoop function, void* data, owner, str name, tuple dtypes, double seconds):
    cdef Loop loop = Loop.__new__(Loop)
    loop.function, loop.data, loop.owner = function, data, owner
    loop.name, loop.dtypes, loop.seconds = name.encode(), dtypes, seconds
    loop.gives_floats = dtypes[len(dtypes) - 1].kind in "fc"
    return loop


def numpy_loop(cnp.ufunc ufunc not None, tuple signature, tuple dtypes, double seconds):
    """NumPy's loop for `signature`, if it has one, applied to `dtypes` of the same sizes."""
    cdef Ufunc* table = <Ufunc*>ufunc
    if [dtype.itemsize for dtype in signature] != [dtype.itemsize for dtype in dtypes]:
        raise ValueError(f"{dtypes} cannot stand for {signature}")
    wanted = bytes([dtype.num for dtype in signature])
    for i in range(table.ntypes):
        types = table.types[i * table.nargs:(i + 1) * table.nargs]
        if types == wanted and table.functions[i] != NULL:
            data = table.data[i] if table.data != NULL else NULL
            return new_loop(table.functions[i], data, ufunc, ufunc.__name__, dtypes, seconds)
    return None
