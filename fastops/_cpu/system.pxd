# What the kernels need of the operating system.

from posix.time cimport CLOCK_MONOTONIC, clock_gettime, timespec
from posix.unistd cimport usleep

cdef extern from "sched.h" nogil:
    int yield_processor "sched_yield"()

cdef extern from "pthread.h" nogil:
    ctypedef struct Thread "pthread_t":
        pass
    ctypedef struct pthread_attr_t:
        pass
    int pthread_attr_init(pthread_attr_t*)
    int pthread_attr_setstacksize(pthread_attr_t*, size_t)
    int pthread_attr_destroy(pthread_attr_t*)
    int pthread_create(Thread*, const pthread_attr_t*, void* (*)(void*) noexcept nogil, void*)
    int pthread_join(Thread, void**)

cdef extern from "sys/mman.h" nogil:
    """
    #ifndef MADV_HUGEPAGE
    #define MADV_HUGEPAGE MADV_NORMAL
    #endif
    """
    enum:
        MADV_HUGEPAGE
    int madvise(void*, size_t, int)


cdef inline double now() noexcept nogil:
    cdef timespec time
    clock_gettime(CLOCK_MONOTONIC, &time)
    return time.tv_sec + time.tv_nsec * 1e-9


cdef inline void nap() noexcept nogil:
    usleep(100)


cdef inline bint start_thread(
    Thread* thread, void* (*function)(void*) noexcept nogil, void* argument
) noexcept nogil:
    """Python's own threads cannot be joined, and have whatever stack size a program last set."""
    cdef pthread_attr_t attributes
    pthread_attr_init(&attributes)
    pthread_attr_setstacksize(&attributes, 1 << 20)
    cdef int error = pthread_create(thread, &attributes, function, argument)
    pthread_attr_destroy(&attributes)
    return error == 0


cdef inline void join_thread(Thread thread) noexcept nogil:
    pthread_join(thread, NULL)


cdef inline void ask_for_huge_pages(size_t address, size_t size) noexcept nogil:
    cdef size_t skipped = -address % 4096
    madvise(<void*>(address + skipped), size - skipped, MADV_HUGEPAGE)
