# Runs an inner loop over broadcast operands, on several threads and without the GIL.
#
# NumPy's iterator does the broadcasting, casting, alignment and overlap, through small buffers.
# Floating-point errors are gathered from all threads, and reported once as `np.errstate` says.

from cpython.object cimport PyObject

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

cdef extern from "numpy/arrayobject.h" nogil:
    ctypedef struct Iterator "NpyIter":
        pass
    ctypedef int (*Advance "NpyIter_IterNextFunc*")(Iterator*)
    Iterator* NpyIter_AdvancedNew(
        int, void*, uint32_t, cnp.NPY_ORDER, cnp.NPY_CASTING, uint32_t*, void*, int, int**, intp*,
        intp,
    ) except NULL
    Iterator* NpyIter_Copy(Iterator*) except NULL
    int NpyIter_Deallocate(Iterator*) except 0
    int NpyIter_ResetToIterIndexRange(Iterator*, intp, intp, char**)
    int NpyIter_Reset(Iterator*, char**) except 0
    Advance NpyIter_GetIterNext(Iterator*, char**)
    intp NpyIter_GetIterSize(Iterator*)
    char** NpyIter_GetDataPtrArray(Iterator*)
    intp* NpyIter_GetInnerStrideArray(Iterator*)
    intp* NpyIter_GetInnerLoopSizePtr(Iterator*)
    void* NpyIter_GetOperandArray(Iterator*)
    enum:
        NPY_ITER_EXTERNAL_LOOP, NPY_ITER_RANGED, NPY_ITER_BUFFERED, NPY_ITER_GROWINNER
        NPY_ITER_DELAY_BUFALLOC, NPY_ITER_COPY_IF_OVERLAP, NPY_ITER_OVERLAP_ASSUME_ELEMENTWISE
        NPY_ITER_READONLY, NPY_ITER_WRITEONLY, NPY_ITER_ALLOCATE, NPY_ITER_NO_SUBTYPE
        NPY_ITER_NO_BROADCAST, NPY_ITER_ALIGNED, NPY_ITER_CONTIG

cdef enum:
    MAX_OPERANDS = 3
    MAX_WORKERS = 64  # memory is saturated long before
    BUFFER_ITEMS = 2048  # casts stay in L1
    SLICE_ALIGNMENT = 64

cdef double SLICE_SECONDS = 200e-6


@cython.final
cdef class Loop:
    """An inner loop, with the dtypes that it reads and writes."""

    cdef InnerLoop function
    cdef void* data
    cdef object owner  # of `data`
    cdef bytes name
    cdef tuple dtypes
    cdef double seconds  # a rough cost for one item
    cdef bint is_serial

    def run(self, tuple inputs not None, cnp.ndarray out):
        """Apply the loop to arrays that broadcast to a shape that is not empty."""
        cdef Mapping task = Mapping.__new__(Mapping)
        try:
            task.open(self, inputs, out)
            result = <object>(<PyObject**>NpyIter_GetOperandArray(task.iterators[0]))[len(inputs)]
            task.share((task.size - 1) // task.slice_size + 1, task.workers)
        finally:
            task.close()
        cdef int errors = 0
        for worker in range(MAX_WORKERS):
            errors |= task.errors[worker]
        if errors:
            PyUFunc_GiveFloatingpointErrors(self.name, errors)
        return result if out is None else out


cdef Loop new_loop(InnerLoop function, void* data, owner, str name, tuple dtypes, double seconds):
    cdef Loop loop = Loop.__new__(Loop)
    loop.function, loop.data, loop.owner = function, data, owner
    loop.name, loop.dtypes, loop.seconds = name.encode(), dtypes, seconds
    return loop


@cython.final
cdef class Mapping(Task):
    cdef InnerLoop function
    cdef void* data
    cdef Iterator* iterators[MAX_WORKERS]
    cdef int errors[MAX_WORKERS]
    cdef int workers
    cdef intp size, slice_size

    cdef int open(self, Loop loop, tuple inputs, cnp.ndarray out) except -1:
        cdef PyObject* operands[MAX_OPERANDS]
        cdef PyObject* dtypes[MAX_OPERANDS]
        cdef uint32_t flags[MAX_OPERANDS]
        cdef int last = len(inputs)
        if last + 1 != len(loop.dtypes) or last >= MAX_OPERANDS:
            raise ValueError(f"the loop takes {len(loop.dtypes) - 1} inputs")
        for i in range(last + 1):
            dtypes[i] = <PyObject*><cnp.dtype?>loop.dtypes[i]
            flags[i] = NPY_ITER_ALIGNED | NPY_ITER_OVERLAP_ASSUME_ELEMENTWISE
            if i < last:
                operands[i] = <PyObject*><cnp.ndarray?>inputs[i]
                flags[i] |= NPY_ITER_READONLY
        operands[last] = NULL if out is None else <PyObject*>out
        flags[last] |= (
            NPY_ITER_WRITEONLY | NPY_ITER_ALLOCATE | NPY_ITER_NO_SUBTYPE | NPY_ITER_NO_BROADCAST
        )
        self.function, self.data = loop.function, loop.data
        self.iterators[0] = NpyIter_AdvancedNew(
            last + 1, <void*>operands,
            NPY_ITER_EXTERNAL_LOOP | NPY_ITER_RANGED | NPY_ITER_BUFFERED | NPY_ITER_GROWINNER
            | NPY_ITER_DELAY_BUFALLOC | NPY_ITER_COPY_IF_OVERLAP,
            cnp.NPY_KEEPORDER, cnp.NPY_UNSAFE_CASTING, flags, <void*>dtypes, -1, NULL, NULL,
            BUFFER_ITEMS,
        )
        self.workers = 1
        self.size = NpyIter_GetIterSize(self.iterators[0])
        cdef int threads = 1 if loop.is_serial else threads_for(self.size * loop.seconds)
        while self.workers < min(threads, <int>MAX_WORKERS):
            self.iterators[self.workers] = NpyIter_Copy(self.iterators[0])
            self.workers += 1
        self.slice_size = min(<intp>(SLICE_SECONDS / loop.seconds), self.size // self.workers)
        self.slice_size = (self.slice_size // SLICE_ALIGNMENT + 1) * SLICE_ALIGNMENT
        return 0

    cdef int close(self) except -1:
        while self.workers:
            self.workers -= 1
            NpyIter_Deallocate(self.iterators[self.workers])
        return 0

    cdef int run_slice(self, int worker, Py_ssize_t index) except -1 nogil:
        cdef Iterator* iterator = self.iterators[worker]
        cdef intp start = index * self.slice_size, stop = min(start + self.slice_size, self.size)
        cdef char* message = NULL
        PyUFunc_getfperr()  # clears the flags
        if not NpyIter_ResetToIterIndexRange(iterator, start, stop, &message):
            raise MemoryError(message.decode())  # it allocates the buffers
        cdef Advance advance = NpyIter_GetIterNext(iterator, &message)
        while True:
            self.function(
                NpyIter_GetDataPtrArray(iterator), NpyIter_GetInnerLoopSizePtr(iterator),
                NpyIter_GetInnerStrideArray(iterator), self.data,
            )
            if not advance(iterator):
                break
        self.errors[worker] |= PyUFunc_getfperr()
        return 0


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
