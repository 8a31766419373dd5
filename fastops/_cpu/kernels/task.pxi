# Work that is cut into slices, which threads claim one by one without the GIL.
#
# The calling thread always works, and helpers join if they wake in time. So a busy or missing pool
# only costs speed, and the caller never waits for a thread that has not started.

from posix.unistd cimport usleep

cdef extern from "sched.h" nogil:
    int sched_yield()

cdef double SIGNAL_INTERVAL = 0.05  # seconds between looks for Ctrl-C; each one takes the GIL
cdef double SPIN_TIME = 0.001  # a helper's last slice usually ends sooner than a sleep would


cdef class Task(Scratch):
    cdef cython.pymutex lock
    cdef intp next_slice, slice_count
    cdef int seats, helping
    cdef object error

    cdef int run_slice(self, int worker, intp index) except -1 nogil:
        raise NotImplementedError

    @cython.final
    cdef int share(self, intp slices, int workers, call_helpers) except -1:
        """Run every slice. `call_helpers(f, n)` asks n other threads to call f()."""
        cdef int helpers = min(workers, slices) - 1
        with nogil, self.lock:
            self.next_slice, self.slice_count, self.seats = 0, slices, helpers
        try:
            if helpers > 0:
                call_helpers(self.help, helpers)
            with nogil:
                self.work(0)
        finally:  # helpers use the caller's memory, so not even Ctrl-C may skip this
            with nogil:
                self.dismiss_helpers()
        if self.error is not None:
            raise self.error
        return 0

    def help(self):
        cdef int worker = 0
        try:
            with nogil:
                with self.lock:
                    if self.seats > 0:
                        worker = self.seats
                        self.seats -= 1
                        self.helping += 1
                if worker:
                    self.work(worker)
                    self.leave()
        except Exception as error:
            self.error = error
            self.leave()

    @cython.final
    cdef int work(self, int worker) except -1 nogil:
        cdef double checked = monotonic()
        cdef intp index
        while (index := self.claim()) >= 0:
            self.run_slice(worker, index)
            if worker == 0 and monotonic() - checked > SIGNAL_INTERVAL:
                with gil:
                    PyErr_CheckSignals()
                checked = monotonic()
        return 0

    @cython.final
    cdef intp claim(self) noexcept nogil:
        cdef intp index = -1
        with self.lock:
            if self.next_slice < self.slice_count:
                index = self.next_slice
                self.next_slice += 1
        return index

    @cython.final
    cdef void leave(self) noexcept nogil:
        with self.lock:
            self.helping -= 1

    @cython.final
    cdef void dismiss_helpers(self) noexcept nogil:
        cdef double start = monotonic()
        cdef int helping
        while True:
            with self.lock:
                self.seats = self.slice_count = 0
                helping = self.helping
            if not helping:
                return
            if monotonic() - start < SPIN_TIME:
                sched_yield()
            else:
                usleep(100)
