"""NumPy views of memory that another library owns, which leave its object as it was."""

cimport numpy as cnp
from cpython.object cimport PyTypeObject
from cpython.ref cimport Py_INCREF

from fastops._cpu.system cimport ask_for_huge_pages

cnp.import_array()

cdef extern from "numpy/arrayobject.h":
    cnp.ndarray PyArray_NewFromDescr(
        PyTypeObject*, cnp.dtype, int, cnp.npy_intp*, cnp.npy_intp*, void*, int, void*
    )

cdef enum:
    MAX_AXES = 64
    HUGE_PAGES_FROM = 1 << 22  # bytes, as in NumPy


def view(owner, size_t address, shape, steps, cnp.dtype dtype not None, bint is_new=False):
    """Steps count items. New memory gets huge pages like NumPy's, which halve the time to fill."""
    cdef cnp.npy_intp sizes[MAX_AXES]
    cdef cnp.npy_intp strides[MAX_AXES]
    cdef int ndim = len(shape)
    if ndim > MAX_AXES:
        raise ValueError(f"an array may have {MAX_AXES} dimensions, not {ndim}")
    for axis in range(ndim):
        sizes[axis], strides[axis] = shape[axis], <cnp.npy_intp>steps[axis] * dtype.itemsize
    Py_INCREF(dtype)
    # An empty array has no address, and then NumPy would allocate.
    array = PyArray_NewFromDescr(
        <PyTypeObject*>cnp.ndarray, dtype, ndim, sizes, strides, <void*>(address or 16),
        cnp.NPY_ARRAY_WRITEABLE, NULL,
    )
    cnp.set_array_base(array, owner)
    if is_new and cnp.PyArray_NBYTES(array) >= HUGE_PAGES_FROM:
        ask_for_huge_pages(address, cnp.PyArray_NBYTES(array))
    return array
