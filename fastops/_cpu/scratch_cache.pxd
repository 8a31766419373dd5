cimport numpy as cnp


cdef cnp.ndarray borrow(cnp.npy_intp size)
cdef int give_back(cnp.ndarray buffer) except -1
