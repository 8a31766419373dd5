# All that differs between operating systems.

cdef extern from * nogil:
    """
    #ifdef _WIN32
    #define WIN32_LEAN_AND_MEAN
    #include <windows.h>

    #define FASTOPS_CAN_FORK 0
    #define fastops_yield SwitchToThread
    typedef HANDLE fastops_thread;
    typedef DWORD fastops_outcome;

    static inline double fastops_now(void) {
        LARGE_INTEGER ticks, rate;
        QueryPerformanceCounter(&ticks);
        QueryPerformanceFrequency(&rate);
        return (double)ticks.QuadPart / rate.QuadPart;
    }
    static inline void fastops_sleep(int microseconds) {  /* Sleep() can take 16 ms */
        LARGE_INTEGER due = {.QuadPart = -10 * microseconds};
        HANDLE timer = CreateWaitableTimerExW(
            NULL, NULL, CREATE_WAITABLE_TIMER_HIGH_RESOLUTION, TIMER_ALL_ACCESS);
        if (!timer) return;
        if (SetWaitableTimer(timer, &due, 0, NULL, NULL, FALSE))
            WaitForSingleObject(timer, INFINITE);
        CloseHandle(timer);
    }
    static inline int fastops_start(HANDLE* thread, size_t stack, DWORD (*run)(void*), void* data) {
        *thread = CreateThread(NULL, stack, run, data, STACK_SIZE_PARAM_IS_A_RESERVATION, NULL);
        return *thread != NULL;
    }
    static inline void fastops_join(HANDLE thread) {
        WaitForSingleObject(thread, INFINITE);
        CloseHandle(thread);
    }

    #else
    #include <pthread.h>
    #include <sched.h>
    #include <sys/mman.h>
    #include <time.h>
    #include <unistd.h>

    #define FASTOPS_CAN_FORK 1
    #define fastops_yield sched_yield
    #define fastops_sleep usleep
    #define fastops_join(thread) pthread_join(thread, NULL)
    typedef pthread_t fastops_thread;
    typedef void* fastops_outcome;

    static inline double fastops_now(void) {
        struct timespec time;
        clock_gettime(CLOCK_MONOTONIC, &time);
        return time.tv_sec + time.tv_nsec * 1e-9;
    }
    static inline int fastops_start(
        pthread_t* thread, size_t stack, void* (*run)(void*), void* data
    ) {
        pthread_attr_t attributes;
        pthread_attr_init(&attributes);
        pthread_attr_setstacksize(&attributes, stack);
        int error = pthread_create(thread, &attributes, run, data);
        pthread_attr_destroy(&attributes);
        return error == 0;
    }
    #endif

    static inline void fastops_ask_for_huge_pages(size_t address, size_t size) {
    #ifdef MADV_HUGEPAGE
        size_t skipped = -address % sysconf(_SC_PAGESIZE);
        madvise((void*)(address + skipped), size - skipped, MADV_HUGEPAGE);
    #endif
    }
    """
    const bint CAN_FORK "FASTOPS_CAN_FORK"
    ctypedef struct Thread "fastops_thread":
        pass
    ctypedef size_t ThreadOutcome "fastops_outcome"

    double now "fastops_now"()  # in seconds
    void yield_processor "fastops_yield"()
    void sleep "fastops_sleep"(int microseconds)
    # Python's own threads cannot be joined, and have whatever stack size a program last set.
    bint start_thread "fastops_start"(
        Thread*, size_t stack_bytes, ThreadOutcome (*run)(void*) noexcept nogil, void* data
    )
    void join_thread "fastops_join"(Thread)
    void ask_for_huge_pages "fastops_ask_for_huge_pages"(size_t address, size_t size)
