cdef extern from * nogil:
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

cdef extern from "sched.h" nogil:
    int sched_yield()


# A lock for sections of a few instructions. Zero is its whole state, so a fork can reset it.

cdef inline void acquire(int* lock) noexcept nogil:
    cdef int tries = 0
    while __atomic_exchange_n(lock, 1, __ATOMIC_ACQUIRE):
        tries += 1
        if tries > 100:
            sched_yield()


cdef inline void release(int* lock) noexcept nogil:
    __atomic_store_n(lock, 0, __ATOMIC_RELEASE)


ctypedef struct Lot:  # neighbouring slices, which one thread starts on and any may finish
    Py_ssize_t next
    Py_ssize_t stop
    char rest_of_cache_line[48]


cdef class Task:
    cdef Lot* lots
    cdef int lot_count, seats, helping
    cdef object error
    cdef fenv_t float_mode  # of the caller: results must not depend on who computes them

    cdef int run_slice(self, int worker, Py_ssize_t index) except -1 nogil
    cdef int share(self, Py_ssize_t slices, int workers) except -1


cdef int threads_for(double seconds) except -1
