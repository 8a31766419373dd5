# The bounds of windows that are spans of time.
#
# Needs labels.

cdef enum:
    SPAN_SLICE = 1 << 14
    TIMES_AT_ONCE = 6

cdef double SPAN_SECONDS = 3e-9

ctypedef fused time_t:
    int64_t
    double


cdef enum Edge:  # `Stop` in fastops/_cpu/spans.py
    STOP_AHEAD, STOP_AT_OWN_ROW, STOP_BEFORE_OWN_TIME, START


cdef inline bint precedes(time_t time, time_t own, time_t reach, Edge edge) noexcept nogil:
    """Whether a time lies before an edge of the window at `own`. An integer reach is unsigned."""
    cdef uint64_t half = 1ULL << 63, after_least
    if edge == STOP_BEFORE_OWN_TIME:
        return time < own
    if time_t is double:
        return own - time > reach if edge == START else time - own <= reach
    else:
        after_least = <uint64_t>own ^ half
        if edge == START:
            return time < <int64_t>(own - min(<uint64_t>reach, after_least))
        return time <= <int64_t>(own + min(<uint64_t>reach, ~after_least))


cdef inline void find_edges(
    const time_t* times, intp first, intp count, intp low, intp high, time_t reach, Edge kind,
    uint32_t* edges,
) noexcept nogil:
    """An edge only moves on. Counting the next few times that it passes needs no branch."""
    cdef intp edge = low, stop = high, middle, passed
    while edge < stop:
        middle = (edge + stop) // 2
        if precedes(times[middle], times[first], reach, kind):
            edge = middle + 1
        else:
            stop = middle
    for i in range(count):
        own, passed = times[first + i], TIMES_AT_ONCE
        while passed == TIMES_AT_ONCE and edge + TIMES_AT_ONCE <= high:
            passed = 0
            for ahead in range(TIMES_AT_ONCE):
                passed += precedes(times[edge + ahead], own, reach, kind)
            edge += passed
        while passed == TIMES_AT_ONCE and edge < high and precedes(times[edge], own, reach, kind):
            edge += 1
        edges[i] = edge


@cython.final
cdef class SpanBounds(Task):
    cdef char* times
    cdef const int64_t* series  # the start of each, and then the end
    cdef intp series_count, first, count
    cdef bint is_float
    cdef Edge stop
    cdef char reaches[16]  # back and ahead, in the type of the times
    cdef uint32_t* starts
    cdef uint32_t* stops

    cdef void run_slice(self, int worker, Py_ssize_t index) noexcept nogil:
        cdef intp row = self.first + index * SPAN_SLICE, low = 0, high = self.series_count, middle
        cdef intp stop = min(row + SPAN_SLICE, self.first + self.count), count
        while high - low > 1:
            middle = (low + high) // 2
            low, high = (middle, high) if self.series[middle] <= row else (low, middle)
        while row < stop:
            count = min(stop, self.series[low + 1]) - row
            if count and self.is_float:
                bound_series(self, <double*>self.times, row, count, self.series + low)
            elif count:
                bound_series(self, <int64_t*>self.times, row, count, self.series + low)
            row, low = row + count, low + 1


cdef inline void bound_series(
    SpanBounds task, const time_t* times, intp row, intp count, const int64_t* ends
) noexcept nogil:
    cdef time_t reaches[2]
    cdef uint32_t* starts = task.starts + row - task.first
    cdef uint32_t* stops = task.stops + row - task.first
    memcpy(reaches, task.reaches, 16)
    find_edges(times, row, count, ends[0], ends[1], reaches[0], START, starts)
    if task.stop == STOP_AT_OWN_ROW:
        for i in range(count):
            stops[i] = row + i + 1
    elif task.stop == STOP_AHEAD:
        find_edges(times, row, count, ends[0], ends[1], reaches[1], STOP_AHEAD, stops)
    else:
        find_edges(times, row, count, ends[0], ends[1], reaches[1], STOP_BEFORE_OWN_TIME, stops)


def bound_spans(
    cnp.ndarray times not None, cnp.ndarray series not None, cnp.ndarray reaches not None,
    Edge stop, intp first, intp count,
):
    """The starts and the stops of some windows. `TimeSpans` in _cpu/spans.py explains the rest."""
    cdef SpanBounds task = SpanBounds.__new__(SpanBounds)
    bounds = np.empty((2, count), np.uint32)
    task.series_count, task.first, task.count = len(series) - 1, first, count
    task.series = <int64_t*>data_of(series, task.series_count + 1)
    task.times = data_of(times, task.series[task.series_count])
    if not 0 <= first <= first + count <= len(times) or times.itemsize != 8:
        raise ValueError("the kernel needs an 8-byte time for each window")
    memcpy(task.reaches, data_of(reaches, 2), 16)
    task.is_float, task.stop = times.dtype.kind == "f", stop
    task.starts = <uint32_t*>cnp.PyArray_DATA(bounds)
    task.stops = task.starts + count
    task.run((count + SPAN_SLICE - 1) // SPAN_SLICE, threads_for(count * SPAN_SECONDS))
    return bounds
