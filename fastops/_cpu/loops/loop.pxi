# An inner loop in NumPy's form, and the task that runs one on several threads.
#
# Floating-point errors are gathered from all threads, and reported once as `np.errstate` says.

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
    MAX_WORKERS = 64  # memory is saturated long before
    SLICE_ALIGNMENT = 64

cdef double SLICE_SECONDS = 40e-6
cdef double GIL_FREE_SECONDS = 3e-6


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
        """Apply the loop to arrays that broadcast to a shape that is not empty."""
        return run_buffered(self, inputs, out)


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


cdef class Mapping(Task):
    """Subclasses cut the result into units, and apply the loop to any range of them."""

    cdef Loop loop
    cdef intp units, slice_units
    cdef int workers, errors, lock

    cdef int apply(self, int worker, intp start, intp stop) except -1 nogil:
        raise NotImplementedError

    @cython.final
    cdef intp choose_slices(self, intp items, double seconds) except -1:
        """Set the number of workers, and return the items of a slice."""
        self.workers = min(threads_for(seconds), <int>MAX_WORKERS)
        cdef intp slices = self.workers * (1 + <intp>(seconds / (self.workers * SLICE_SECONDS)))
        return (items // (slices * SLICE_ALIGNMENT) + 1) * SLICE_ALIGNMENT

    @cython.final
    cdef int run(self, double seconds) except -1:
        cdef intp slices = (self.units - 1) // self.slice_units + 1
        if slices == 1 and seconds < GIL_FREE_SECONDS:
            self.run_slice(0, 0)
        else:
            self.share(slices, self.workers)
        if self.errors:
            PyUFunc_GiveFloatingpointErrors(self.loop.name, self.errors)
        return 0

    cdef int run_slice(self, int worker, Py_ssize_t index) except -1 nogil:
        cdef intp start = index * self.slice_units
        cdef intp stop = min(start + self.slice_units, self.units)
        if not self.loop.gives_floats:
            return self.apply(worker, start, stop)
        PyUFunc_getfperr()  # clears the flags
        self.apply(worker, start, stop)
        cdef int errors = PyUFunc_getfperr()
        if errors:
            acquire(&self.lock)
            self.errors |= errors
            release(&self.lock)
        return 0
