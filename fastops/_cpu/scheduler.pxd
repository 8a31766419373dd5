from cpython.object cimport PyObject

from fastops._cpu.system cimport yield_processor

cdef extern from * nogil:
    """
    #define FASTOPS_ADD(address, amount) __atomic_fetch_add(address, amount, __ATOMIC_ACQ_REL)
    """
    Py_ssize_t add_size "FASTOPS_ADD"(Py_ssize_t*, Py_ssize_t)
    int add_int "FASTOPS_ADD"(int*, int)
    enum:
        __ATOMIC_ACQUIRE
        __ATOMIC_RELEASE
    int __atomic_exchange_n(int*, int, int)
    void __atomic_store_n(int*, int, int)

cdef extern from "fenv.h" nogil:
    ctypedef struct fenv_t:
        pass
    int fegetenv(fenv_t*)
    int fesetenv(const fenv_t*)


# A lock for sections of a few instructions. Zero is its whole state, so a fork can reset it.

cdef inline void acquire(int* lock) noexcept nogil:
    cdef int tries = 0
    while __atomic_exchange_n(lock, 1, __ATOMIC_ACQUIRE):
        tries += 1
        if tries > 100:
            yield_processor()


cdef inline void release(int* lock) noexcept nogil:
    __atomic_store_n(lock, 0, __ATOMIC_RELEASE)


ctypedef struct SliceRange:  # neighbouring slices, which one thread starts on and any may finish
    Py_ssize_t next
    Py_ssize_t stop
    char rest_of_cache_line[48]

ctypedef struct Call:  # from Python into the kernels
    int is_stopped
    PyObject* error  # what a signal handler raised
    double next_look  # for signals


cdef class Task:
    cdef Call* call
    cdef SliceRange* ranges
    cdef int range_count, seats, helping
    cdef fenv_t float_mode  # of the caller: results must not depend on who computes them

    cdef void run_slice(self, int worker, Py_ssize_t index) noexcept nogil
    cdef int run(self, Py_ssize_t slices, int workers) except -1
    cdef void share(self, Py_ssize_t slices, int workers) noexcept nogil


cdef int threads_for(double seconds) except -1
cdef bint should_stop() noexcept nogil
