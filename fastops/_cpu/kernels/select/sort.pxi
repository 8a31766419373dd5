# A full sort, by NumPy's own function for keys of this width. That cannot be interrupted, so a
# long run is first partitioned into pieces.
#
# Needs limits, select/passes, select/network, select/sample.

cdef extern from "numpy/arrayobject.h":
    ctypedef int (*SortFunction "PyArray_SortFunc*")(void*, cnp.npy_intp, void*) noexcept nogil
    ctypedef struct PyArray_ArrFuncs:
        SortFunction* sort
    PyArray_ArrFuncs* PyDataType_GetArrFuncs(cnp.dtype)

cdef enum:
    PARTITION_BLOCK = 4096 // KEY_BYTES

cdef SortFunction numpy_sort = PyDataType_GetArrFuncs(
    cnp.PyArray_DescrFromType(
        cnp.NPY_INT16 if KEY_BYTES == 2 else cnp.NPY_INT32 if KEY_BYTES == 4 else cnp.NPY_INT64
    )
).sort[<int>cnp.NPY_QUICKSORT]
if numpy_sort == NULL:
    raise ImportError("this version of NumPy does not offer its sort to extensions")


cdef intp partition_in_place(key_t* keys, intp count, key_t pivot) noexcept nogil:
    """Move the keys below the pivot to the front, and count them. It may read a stride too far.

    Each block is partitioned by vectors. Its low keys then take the place of the first high keys
    so far, and those go after the last.
    """
    cdef key_t highs[PARTITION_BLOCK + WIDTH]
    cdef intp below = 0, done = 0, lows, moved, waiting
    for block in range(count // PARTITION_BLOCK):
        if block % 4096 == 4095 and should_stop():
            return count
        lows = partition(keys + done, PARTITION_BLOCK, pivot, highs)
        moved = min(lows, done - below)
        waiting = PARTITION_BLOCK - lows + moved
        memcpy(&highs[waiting - moved], keys + below, moved * KEY_BYTES)
        memmove(keys + below, keys + done, lows * KEY_BYTES)
        below, done = below + lows, done + PARTITION_BLOCK
        memcpy(keys + done - waiting, highs, waiting * KEY_BYTES)
    for i in range(done, count):
        if keys[i] < pivot:
            keys[below], keys[i] = keys[i], keys[below]
            below += 1
    return below


cdef void sort_keys(key_t* keys, intp count, int depth) noexcept nogil:
    cdef SmallSort sample
    cdef intp below
    cdef key_t pivot
    while count > LIMITS.unbroken_keys and depth:
        if should_stop():
            return
        depth -= 1
        sort_sample(keys, count, 32, &sample)
        pivot = key_at(&sample, 16)
        below = partition_in_place(keys, count, pivot)
        if below:
            sort_keys(keys, below, depth)
        else:  # the pivot is the smallest key, so its copies need no sorting
            below = count if pivot == KEY_MAX else partition_in_place(keys, count, pivot + 1)
        keys, count = keys + below, count - below
    numpy_sort(keys, count, NULL)
