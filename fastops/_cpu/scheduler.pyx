"""Work that is cut into slices, which threads claim one by one without the GIL.

The calling thread always works. It posts its task on a board, and helpers join if they come in
time, so a busy or missing helper only costs speed. After a task, helpers watch the board a little
longer: in a run of calls they then join within a microsecond, where waking takes fifty.

Helpers are native threads that never touch Python, and no Python runs while a lock is held. So
neither a signal nor the interpreter's exit can leave one stuck. They end before a fork, and start
again when they are needed.
"""

from cpython.exc cimport PyErr_CheckSignals
from cpython.ref cimport Py_DECREF, Py_INCREF
from libc.string cimport memset

from fastops._cpu.system cimport (
    CAN_FORK, Thread, ThreadOutcome, join_thread, now, sleep, start_thread
)

import os
import threading

from fastops._core.imports import importing
from fastops._cpu.threads import get_num_threads

cdef extern from "pythread.h" nogil:
    ctypedef void* PyThread_type_lock
    enum:
        WAIT_LOCK
    PyThread_type_lock PyThread_allocate_lock()
    int PyThread_acquire_lock(PyThread_type_lock, int)
    void PyThread_release_lock(PyThread_type_lock)
    void PyThread_free_lock(PyThread_type_lock)
    unsigned long PyThread_get_thread_ident()

cdef extern from * nogil:
    """
    static _Thread_local void* fastops_call;
    static _Thread_local int fastops_is_helper;
    Py_EXPORTED_SYMBOL const int fastops_scheduler = 1;  /* threadpoolctl knows the file by this */
    """
    enum:
        __ATOMIC_RELAXED
    int __atomic_load_n(int*, int)
    void __atomic_load(double*, double*, int)
    void __atomic_store(double*, double*, int)
    void* current_call "fastops_call"  # that this thread works on
    bint is_helper "fastops_is_helper"

cdef enum:
    MAX_RANGES = 64
    MAX_HELPERS = 1023
    STACK_BYTES = 1 << 20
    NAP_MICROSECONDS = 100
    EAGER_HELPERS = 3  # the others always yield while they watch, in case cores are scarce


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

ctypedef struct Helper:
    Thread thread
    PyThread_type_lock alarm  # held, but for the moment of waking it
    Helper* next_asleep

ctypedef struct Board:  # all zeros is its first state
    int lock
    void* task  # has free seats
    int has_task  # the same, to be read without the lock
    int forks  # under way, during which there are no helpers
    int watching  # helpers that are awake and free, or about to be
    Helper* asleep
    int helper_count
    int ending_lock  # held while the helpers end
    double busy_until  # a guess that any caller may overwrite

cdef Board board
cdef Helper helpers[MAX_HELPERS]
cdef unsigned long main_thread = threading.main_thread().ident  # which runs signal handlers


cdef inline bint is_set(int* flag) noexcept nogil:
    return __atomic_load_n(flag, __ATOMIC_RELAXED)


# The calling thread

cdef inline void expect_calls_until(double time) noexcept nogil:
    __atomic_store(&board.busy_until, &time, __ATOMIC_RELAXED)


cdef int threads_for(double seconds) except -1:
    """How many threads should share work that takes one about so long."""
    if seconds < 2 * TIMING.worth_joining:
        return 1
    cdef double start = now(), busy_until = 0
    __atomic_load(&board.busy_until, &busy_until, __ATOMIC_RELAXED)
    cdef bint in_a_run = start < busy_until
    expect_calls_until(start + min(2 * seconds, 4 * TIMING.worth_waking) + TIMING.linger)
    cdef double useful = seconds / (TIMING.worth_joining if in_a_run else TIMING.worth_waking)
    return <int>max(1, min(useful, <int>get_num_threads()))


cdef class Task:
    cdef void run_slice(self, int worker, Py_ssize_t index) noexcept nogil:
        pass

    cdef int run(self, Py_ssize_t slices, int workers) except -1:
        """`share`, without the GIL. It raises what a signal handler raised meanwhile."""
        global current_call
        cdef Call call = Call(False, NULL, now() + TIMING.signal_interval)
        current_call = &call
        with nogil:
            self.share(slices, workers)
        current_call = NULL
        if call.error != NULL:
            error = <object>call.error
            Py_DECREF(error)
            raise error
        return 0

    cdef void share(self, Py_ssize_t slices, int workers) noexcept nogil:
        """Run every slice. Each thread has its own number below `workers`; the caller's is 0.

        A slice that the calling thread runs may share a task of its own.
        """
        cdef SliceRange ranges[MAX_RANGES]
        cdef int seats = min(workers, slices) - 1
        self.call = <Call*>current_call
        self.ranges, self.range_count = &ranges[0], min(seats + 1, <int>MAX_RANGES)
        for i in range(self.range_count):  # rounded in favour of the caller, who starts first
            ranges[i].next = ranges[i - 1].stop if i else 0
            ranges[i].stop = (slices * (i + 1) - 1) // self.range_count + 1
        if seats > 0:
            post(self, seats)
        work(self, 0)
        if seats > 0:
            dismiss(self)


cdef bint should_stop() noexcept nogil:
    """Whether the call was interrupted, which voids its results. Long loops ask now and then."""
    cdef Call* call = <Call*>current_call
    if call == NULL:
        return False
    if not is_helper and not call.is_stopped and now() > call.next_look:
        # Any other thread could be ended for taking the GIL, with helpers still on its stack.
        if PyThread_get_thread_ident() == main_thread:
            run_signal_handlers(call)
        call.next_look = now() + TIMING.signal_interval
    return is_set(&call.is_stopped)


cdef void run_signal_handlers(Call* call) noexcept with gil:
    global current_call
    current_call = NULL  # they may make calls of their own
    try:
        PyErr_CheckSignals()
    except BaseException as error:
        Py_INCREF(error)
        call.error = <PyObject*>error
        __atomic_store_n(&call.is_stopped, True, __ATOMIC_RELAXED)
    current_call = call


cdef void work(Task task, int worker) noexcept nogil:
    """Its own range first: in a run of calls, a thread then meets the data that its cache holds."""
    cdef Py_ssize_t index
    for turn in range(task.range_count):
        slices = &task.ranges[(worker + turn) % task.range_count]
        while (index := add_size(&slices.next, 1)) < slices.stop:
            task.run_slice(worker, index)
            if should_stop() or (worker and is_set(&board.forks)):
                return


cdef void post(Task task, int seats) noexcept nogil:
    """Offer seats, and start the helpers that they need."""
    fegetenv(&task.float_mode)
    acquire(&board.lock)
    task.seats = seats
    show(<void*>task)
    while board.helper_count < seats and not board.forks and start_helper():
        board.watching += 1
    wake_two_and_release()


cdef void wake_two_and_release() noexcept nogil:
    """If the seats need them. Each then wakes two more, so no thread pays for waking all."""
    cdef Helper* woken[2]
    cdef int count = 0, seats = 0 if board.task == NULL else (<Task>board.task).seats
    while count < 2 and board.watching < seats and board.asleep != NULL:
        woken[count], board.asleep = board.asleep, board.asleep.next_asleep
        board.watching += 1
        count += 1
    release(&board.lock)
    for helper in woken[:count]:
        PyThread_release_lock(helper.alarm)


cdef inline void show(void* task) noexcept nogil:
    board.task = task
    __atomic_store_n(&board.has_task, task != NULL, __ATOMIC_RELAXED)


cdef void dismiss(Task task) noexcept nogil:
    """Wait until no helper uses the task, whose memory is the caller's."""
    acquire(&board.lock)
    if board.task == <void*>task:
        show(NULL)
    release(&board.lock)
    cdef double start = now()
    while __atomic_load_n(&task.helping, __ATOMIC_ACQUIRE):
        if now() - start > TIMING.spin:
            should_stop()
            sleep(NAP_MICROSECONDS)
        elif now() - start > TIMING.worth_waking:
            yield_processor()
    expect_calls_until(now() + TIMING.linger)


# The helpers

cdef bint start_helper() noexcept nogil:
    cdef Helper* helper = &helpers[board.helper_count]
    helper.alarm = PyThread_allocate_lock()
    if helper.alarm == NULL:
        return False
    PyThread_acquire_lock(helper.alarm, WAIT_LOCK)
    if not start_thread(&helper.thread, STACK_BYTES, help_out, helper):
        free_alarm(helper)
        return False
    board.helper_count += 1
    return True


cdef void free_alarm(Helper* helper) noexcept nogil:
    PyThread_release_lock(helper.alarm)
    PyThread_free_lock(helper.alarm)


cdef ThreadOutcome help_out(void* argument) noexcept nogil:
    """Join tasks as they come, and sleep when none has come for a while."""
    global is_helper
    cdef Helper* helper = <Helper*>argument
    cdef void* task
    cdef int worker
    cdef bint is_tired
    is_helper = True
    while True:
        is_tired = not watch_board(helper - &helpers[0] < EAGER_HELPERS)
        acquire(&board.lock)
        task = board.task
        if board.forks:
            release(&board.lock)
            return 0
        if task != NULL:
            worker = take_seat(<Task>task)
            wake_two_and_release()
            work_as_helper(<Task>task, worker)
        elif is_tired:
            board.watching -= 1
            helper.next_asleep, board.asleep = board.asleep, helper
            release(&board.lock)
            PyThread_acquire_lock(helper.alarm, WAIT_LOCK)
        else:
            release(&board.lock)


cdef bint watch_board(bint is_eager) noexcept nogil:
    """Spin until there is news. False if there is none in time."""
    cdef double start = now(), idle
    while not is_set(&board.has_task) and not is_set(&board.forks):
        idle = now() - start
        if idle > TIMING.linger:
            return False
        if idle > TIMING.worth_waking or not is_eager:  # a system call delays a run of small tasks
            yield_processor()
    return True


cdef inline int take_seat(Task task) noexcept nogil:
    add_int(&task.helping, 1)
    board.watching -= 1
    task.seats -= 1
    if task.seats == 0:
        show(NULL)
    return task.seats + 1


cdef void work_as_helper(Task task, int worker) noexcept nogil:
    global current_call
    fesetenv(&task.float_mode)
    current_call = task.call
    work(task, worker)
    acquire(&board.lock)
    if board.task == <void*>task:  # no slice is left, so nobody else should wake for it
        show(NULL)
    board.watching += 1
    release(&board.lock)
    add_int(&task.helping, -1)  # the task may be gone after this


# Forks

def _end_helpers():
    """Each finishes its slice. The threads that called them do the rest."""
    acquire(&board.ending_lock)
    acquire(&board.lock)
    add_int(&board.forks, 1)
    while board.asleep != NULL:
        PyThread_release_lock(board.asleep.alarm)
        board.asleep = board.asleep.next_asleep
    release(&board.lock)
    for i in range(board.helper_count):
        join_thread(helpers[i].thread)
        free_alarm(&helpers[i])
    acquire(&board.lock)
    board.helper_count = board.watching = 0
    release(&board.lock)
    release(&board.ending_lock)


def _allow_helpers():
    acquire(&board.lock)
    add_int(&board.forks, -(board.forks > 0))  # this module may be younger than the fork
    release(&board.lock)


def _start_afresh():
    global main_thread
    memset(&board, 0, sizeof(Board))
    main_thread = PyThread_get_thread_ident()


if CAN_FORK:
    os.register_at_fork(
        before=importing.acquire, after_in_parent=importing.release,
        after_in_child=importing.release,
    )
    os.register_at_fork(
        before=_end_helpers, after_in_parent=_allow_helpers, after_in_child=_start_afresh
    )


def helper_count():
    acquire(&board.lock)
    cdef int count = board.helper_count
    release(&board.lock)
    return count
