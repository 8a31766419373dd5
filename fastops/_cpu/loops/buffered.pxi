# Runs a loop through NumPy's iterator, which deals with any cast, byte order and alignment, and
# with an `out` that overlaps an input.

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
        NPY_ITER_NO_BROADCAST, NPY_ITER_ALIGNED

cdef enum:
    BUFFER_ITEMS = 2048  # casts stay in L1


cdef run_buffered(Loop loop, tuple inputs, cnp.ndarray out):
    cdef Buffered task = Buffered.__new__(Buffered)
    task.loop = loop
    try:
        task.open(inputs, out)
        result = <object>(<PyObject**>NpyIter_GetOperandArray(task.iterators[0]))[len(inputs)]
        task.run(task.units * loop.seconds)
    finally:
        task.close()
    return result if out is None else out


@cython.final
cdef class Buffered(Mapping):
    cdef Iterator* iterators[MAX_WORKERS]
    cdef int opened

    cdef int open(self, tuple inputs, cnp.ndarray out) except -1:
        cdef Loop loop = self.loop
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
        self.iterators[0] = NpyIter_AdvancedNew(
            last + 1, <void*>operands,
            NPY_ITER_EXTERNAL_LOOP | NPY_ITER_RANGED | NPY_ITER_BUFFERED | NPY_ITER_GROWINNER
            | NPY_ITER_DELAY_BUFALLOC | NPY_ITER_COPY_IF_OVERLAP,
            cnp.NPY_KEEPORDER, cnp.NPY_UNSAFE_CASTING, flags, <void*>dtypes, -1, NULL, NULL,
            BUFFER_ITEMS,
        )
        self.opened = 1
        self.units = NpyIter_GetIterSize(self.iterators[0])
        self.slice_units = self.choose_slices(self.units, self.units * loop.seconds)
        while self.opened < self.workers:
            self.iterators[self.opened] = NpyIter_Copy(self.iterators[0])
            self.opened += 1
        return 0

    cdef int close(self) except -1:
        while self.opened:
            self.opened -= 1
            NpyIter_Deallocate(self.iterators[self.opened])
        return 0

    cdef int apply(self, int worker, intp start, intp stop) except -1 nogil:
        cdef Iterator* iterator = self.iterators[worker]
        cdef char* message = NULL
        if not NpyIter_ResetToIterIndexRange(iterator, start, stop, &message):
            raise MemoryError(message.decode())  # it allocates the buffers
        cdef Advance advance = NpyIter_GetIterNext(iterator, &message)
        while True:
            self.loop.function(
                NpyIter_GetDataPtrArray(iterator), NpyIter_GetInnerLoopSizePtr(iterator),
                NpyIter_GetInnerStrideArray(iterator), self.loop.data,
            )
            if not advance(iterator):
                return 0
