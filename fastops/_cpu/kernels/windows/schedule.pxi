# From Python's arrays to a job of windows, and its tiles among threads.
#
# Needs memory, limits, load/encode, load/source, strategies/selector, strategies/schedule,
# windows/tiles, windows/targets, windows/slider and the three strategies.

cdef enum:
    OWN_BYTES = 64  # for each item of a window, that a thread may have beside the budget

cdef tuple SLIDERS = (SortedWindows, SharedCores, RankedWindows)  # `Strategy` in tiling.py


cdef int describe_grid(Sliding* sliding, Scratch owner, tiling, bounds) except -1:
    """`Tiling` in fastops/_cpu/tiling.py explains the fields."""
    cdef Grid* grid = &sliding.grid
    cdef cnp.ndarray reaches = tiling.reaches, corners = tiling.runs
    grid.last, sliding.run_count = reaches.shape[0] - 1, corners.shape[0]
    grid.axes = <Reach*>output_data(reaches, 6 * (grid.last + 1), 8)
    grid.is_bounded, grid.starts = tiling.is_bounded, NULL
    if bounds is not None:
        grid.starts = <uint32_t*>output_data(bounds[0], grid.axes[grid.last].count, 4)
        grid.stops = <uint32_t*>output_data(bounds[1], grid.axes[grid.last].count, 4)
    measure_tiles(grid, sliding.job.source.across)
    cdef const int64_t* run = <int64_t*>output_data(corners, sliding.run_count * (grid.last + 2), 8)
    cdef Run* runs = <Run*>owner.take(sliding.run_count, sizeof(Run))
    sliding.runs, sliding.size, sliding.own = runs, 0, 0
    for i in range(sliding.run_count):
        runs[i] = Run(0, run[grid.last + 1])
        for number in range(grid.last + 1):
            runs[i].start += run[number] * grid.steps[number]
        sliding.size += runs[i].length
        run += grid.last + 2
    for number in range(grid.last + 1):
        sliding.own -= grid.axes[number].offset * grid.steps[number]
    return 0


cdef int check_sizes(const Sliding* sliding, const Target* target, intp itemsize) except -1:
    cdef const Grid* grid = &sliding.grid
    cdef intp lanes = 1, rows = 1
    for axis in grid.axes[:grid.last]:
        lanes, rows = lanes * axis.size, rows * axis.count
    if target.items != NULL and (
        (lanes, rows, grid.axes[grid.last].size, grid.axes[grid.last].count, itemsize) != (
            sliding.job.source.lanes.size, target.rows.size, sliding.job.source.positions.size,
            target.cols.size, target.itemsize,
        )
    ):
        raise ValueError("the kernel needs an input and outputs that fit its tiling")
    return 0


cdef Slider new_slider(Sliding* sliding, kind):
    cdef Slider slider = kind.__new__(kind)
    slider.allocate(sliding)
    return slider


cdef int run_sliding(Sliding* sliding, LaneSlices task, tiling) except -1:
    cdef const Source* source = &sliding.job.source
    cdef Slider slider = new_slider(sliding, SLIDERS[tiling.strategy])
    cdef int threads = threads_for(tiling.seconds)
    cdef intp work = sliding.grid.tile_keys * sliding.job.q_count * sliding.run_count
    task.lanes = sliding.grid.tiles
    task.slice_lanes = round_up(slice_size(task.lanes, work, threads), slider.granule)
    cdef intp budget = scratch_budget(source.lanes.size * source.positions.size, &source.code)
    threads = min(threads, budget // max(slider.size - OWN_BYTES * sliding.size, 1))
    threads = clamp(threads, 1, divide_up(task.lanes, task.slice_lanes))
    return task.reduce_with(
        [slider] + [new_slider(sliding, type(slider)) for _ in range(threads - 1)]
    )
