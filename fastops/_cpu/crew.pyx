"""Work that is cut into slices, which threads claim one by one without the GIL.

The calling thread always works. It posts its task on a board, and helpers from the pool join if
they come in time, so a busy or missing pool only costs speed. After a task, helpers watch the board
a little longer: in a run of calls they then join within a microsecond, where waking takes fifty.
"""

from cpython.exc cimport PyErr_CheckSignals
from posix.time cimport CLOCK_MONOTONIC, clock_gettime, timespec
from posix.unistd cimport usleep

from os import register_at_fork

from fastops._cpu.threads import call_helpers, get_num_threads

cdef extern from * nogil:
    enum:
        __ATOMIC_RELAXED
    int __atomic_load_n(int*, int)
    Py_ssize_t load_size "__atomic_load_n"(Py_ssize_t*, int)
    void store_size "__atomic_store_n"(Py_ssize_t*, Py_ssize_t, int)

cdef extern from *:
    """
    #define FASTOPS_ADD(address, amount) __atomic_fetch_add(address, amount, __ATOMIC_ACQ_REL)
    """
    Py_ssize_t add_size "FASTOPS_ADD"(Py_ssize_t*, Py_ssize_t) nogil
    int add_int "FASTOPS_ADD"(int*, int) nogil

cdef enum:
    MAX_LOTS = 64


cdef class Timing:
    """In seconds. Tests lower the first two to get threads on small inputs."""

    cdef public double worth_waking, worth_joining, linger, spin, signal_interval

    def __init__(self):
        self.worth_waking = 50e-6  # the least work for a thread that is asleep
        self.worth_joining = 3e-6  # and for one that is watching
        self.linger = 500e-6  # Python between two large calls runs from a cold cache
        self.spin = 1e-3  # a helper's last slice usually ends sooner than a sleep would
        self.signal_interval = 0.05  # each look for Ctrl-C takes the GIL


cdef Timing TIMING = Timing()
timing = TIMING

ctypedef struct Board:
    int lock
    void* task  # has free seats
    int has_task  # the same, to be read without the lock
    int watching  # helpers that are awake and free
    int called  # helpers that were asked for and have not come
    double busy_until

cdef Board board = Board(0, NULL, 0, 0, 0, 0)


def _reset_board():
    global board
    board = Board(0, NULL, 0, 0, 0, 0)


register_at_fork(after_in_child=_reset_board)


cdef inline double now() noexcept nogil:
    cdef timespec time
    clock_gettime(CLOCK_MONOTONIC, &time)
    return time.tv_sec + time.tv_nsec * 1e-9


cdef int threads_for(double seconds) except -1:
    """How many threads should share work that takes one about so long."""
    if seconds < 2 * TIMING.worth_joining:
        return 1
    cdef double start = now()
    cdef bint in_a_run = start < board.busy_until
    board.busy_until = start + min(2 * seconds, 4 * TIMING.worth_waking) + TIMING.linger
    cdef double useful = seconds / (TIMING.worth_joining if in_a_run else TIMING.worth_waking)
    return <int>max(1, min(useful, <int>get_num_threads()))


cdef class Task:
    cdef int run_slice(self, int worker, Py_ssize_t index) except -1 nogil:
        raise NotImplementedError

    cdef int share(self, Py_ssize_t slices, int workers) except -1:
        """Run every slice. Each thread has its own number below `workers`; the caller's is 0."""
        cdef Lot lots[MAX_LOTS]
        cdef int helpers = min(workers, slices) - 1
        PyErr_CheckSignals()  # a call may be a long run of short tasks
        self.lots, self.lot_count = &lots[0], min(helpers + 1, <int>MAX_LOTS)
        for lot in range(self.lot_count):  # rounded in favour of the caller, who starts first
            lots[lot].next = lots[lot - 1].stop if lot else 0
            lots[lot].stop = (slices * (lot + 1) - 1) // self.lot_count + 1
        try:
            if helpers > 0:
                wake(post(self, helpers))
            with nogil:
                work(self, 0)
        finally:  # helpers use the caller's memory, so not even Ctrl-C may skip this
            if helpers > 0:
                dismiss(self)
        if self.error is not None:
            raise self.error
        return 0


cdef int post(Task task, int helpers) noexcept:
    """Offer seats, and return how many more helpers they need."""
    fegetenv(&task.float_mode)
    acquire(&board.lock)
    task.seats = helpers
    show(<void*>task)
    cdef int missing = helpers - board.watching - board.called
    release(&board.lock)
    return missing


cdef int wake(int helpers) except -1:
    cdef int coming = 0
    if helpers > 0:
        board.called += helpers  # first, since they may arrive before the call returns
        try:
            coming = call_helpers(help_out, helpers)
        finally:
            board.called = max(0, board.called - helpers + coming)
    return 0


cdef inline void show(void* task) noexcept nogil:
    board.task = task
    __atomic_store_n(&board.has_task, task != NULL, __ATOMIC_RELAXED)


cdef void dismiss(Task task) noexcept:
    for lot in range(task.lot_count):
        if load_size(&task.lots[lot].next, __ATOMIC_RELAXED) < task.lots[lot].stop:
            store_size(&task.lots[lot].next, task.lots[lot].stop, __ATOMIC_RELAXED)
    acquire(&board.lock)
    if board.task == <void*>task:
        show(NULL)
    release(&board.lock)
    cdef double start = now()
    if __atomic_load_n(&task.helping, __ATOMIC_ACQUIRE):
        with nogil:
            while __atomic_load_n(&task.helping, __ATOMIC_ACQUIRE):
                if now() - start > TIMING.spin:
                    usleep(100)
                elif now() - start > TIMING.worth_waking:
                    sched_yield()
    board.busy_until = now() + TIMING.linger


cdef int work(Task task, int worker) except -1 nogil:
    """Its own lot first: in a run of calls, a thread then meets the data that its cache holds."""
    cdef double checked = now()
    cdef Py_ssize_t index
    for turn in range(task.lot_count):
        lot = &task.lots[(worker + turn) % task.lot_count]
        while (index := add_size(&lot.next, 1)) < lot.stop:
            task.run_slice(worker, index)
            if worker == 0 and now() - checked > TIMING.signal_interval:
                with gil:
                    PyErr_CheckSignals()
                checked = now()
    return 0


cdef void work_as_helper(Task task, int worker) noexcept nogil:
    fesetenv(&task.float_mode)
    if unchecked_work(task, worker) < 0:
        with gil:
            try:
                reraise()
            except Exception as error:
                task.error = error


# An error stays set in the thread's state, so that the GIL is only taken if there is one.
ctypedef int (*Unchecked)(Task, int) noexcept nogil
cdef Unchecked unchecked_work = <Unchecked>work


cdef int reraise() except -1:
    return -1


def help_out():
    """Join tasks until none has come for a while."""
    board.called = max(0, board.called - 1)
    with nogil:
        watch_board()


cdef void watch_board() noexcept nogil:
    cdef double start = now(), idle
    cdef void* task
    cdef int worker = 0
    cdef bint gives_up = False
    acquire(&board.lock)
    board.watching += 1
    release(&board.lock)
    while True:
        while not __atomic_load_n(&board.has_task, __ATOMIC_RELAXED) and not gives_up:
            idle = now() - start
            if idle > TIMING.worth_waking:  # sooner, a system call would delay a run of small tasks
                sched_yield()
            gives_up = idle > TIMING.linger
        acquire(&board.lock)
        task = board.task
        if task != NULL:
            worker = take_seat(<Task>task)
        board.watching -= task != NULL or gives_up
        release(&board.lock)
        if task != NULL:
            work_as_helper(<Task>task, worker)
            acquire(&board.lock)
            board.watching += 1
            release(&board.lock)
            add_int(&(<Task>task).helping, -1)  # the task may be gone after this
            start, gives_up = now(), False
        elif gives_up:
            return


cdef inline int take_seat(Task task) noexcept nogil:
    add_int(&task.helping, 1)
    task.seats -= 1
    if task.seats == 0:
        show(NULL)
    return task.seats + 1
