# Windows are worked out a tile at a time: a box of outputs, whose keys are loaded with the halo
# that its windows reach into. Beyond the ends of x, the halo is padded here, and only here.
#
# Needs memory, load/walk, load/source, load/blocks, select/passes.

cdef enum:  # `Pad` in fastops/_core/footprints.py
    CUT_SHORT, CONSTANT, EDGE, SYMMETRIC, REFLECT, WRAP

cdef enum:
    MAX_GRID_AXES = MAX_AXES + 1

ctypedef struct Reach:  # fastops/_cpu/tiling.py fills and explains the fields
    int64_t size
    int64_t first
    int64_t count
    int64_t offset
    int64_t length
    int64_t tile

# The last axis is the positions of the source, and the others count through its lanes.
ctypedef struct Grid:
    const Reach* axes
    int last
    intp steps[MAX_GRID_AXES]  # between the keys of a tile
    intp tiles
    intp tile_keys
    int pad
    key_t fill
    bint is_bounded  # along the last axis, `bounds_of` gives the windows and there is no padding
    const uint32_t* starts  # or NULL
    const uint32_t* stops

ctypedef struct Stretch:  # a tile along one axis
    intp start  # among the outputs
    intp count
    intp low  # the index in x of its first key, which may lie outside
    intp extent


cdef inline (intp, intp) bounds_of(const Grid* grid, intp output) noexcept nogil:
    if grid.starts != NULL:
        return grid.starts[output], grid.stops[output]
    cdef const Reach* axis = grid.axes + grid.last
    cdef intp start = axis.first + output + axis.offset
    return clamp(start, 0, axis.size), clamp(start + axis.length, 0, axis.size)


cdef Stretch stretch_of(const Grid* grid, int number, intp start) noexcept nogil:
    cdef const Reach* axis = grid.axes + number
    cdef intp count = min(axis.tile, axis.count - start)
    cdef uint32_t low, high
    if number < grid.last or not grid.is_bounded:
        return Stretch(start, count, axis.first + start + axis.offset, count + axis.length - 1)
    low, high = bounds_of(grid, start)[0], bounds_of(grid, start + count - 1)[1]
    for i in range(start, start + count if grid.starts != NULL else start):
        low = min(low, min(grid.starts[i], grid.stops[i]))
        high = max(high, max(grid.starts[i], grid.stops[i]))
    return Stretch(start, count, low, high - low)


cdef int measure_tiles(Grid* grid, bint is_transposed) except -1:
    cdef const Reach* axis = grid.axes + grid.last
    cdef intp extent = axis.tile + axis.length - 1
    if grid.is_bounded:
        extent = 1
        for tile in range(divide_up(axis.count, axis.tile)):
            stretch = stretch_of(grid, grid.last, tile * axis.tile)
            extent = max(extent, stretch.extent)
            if stretch.low + stretch.extent > axis.size:
                raise ValueError("the kernel needs windows that lie within x")
    grid.tiles, grid.tile_keys = 1, 1
    for number in range(grid.last, -1, -1):
        axis = grid.axes + number
        grid.tiles *= divide_up(axis.count, axis.tile)
        grid.steps[number] = grid.tile_keys
        if number == grid.last:  # `load_block` may leave junk after a row that it transposes
            grid.tile_keys = spread_pitch(extent + WIDTH * is_transposed)
        else:
            grid.tile_keys *= axis.tile + axis.length - 1
    return 0


cdef void find_tile(const Grid* grid, intp index, Stretch* tile) noexcept nogil:
    for number in range(grid.last, -1, -1):
        tiles = divide_up(grid.axes[number].count, grid.axes[number].tile)
        tile[number] = stretch_of(grid, number, index % tiles * grid.axes[number].tile)
        index //= tiles


ctypedef struct Line:  # the outputs of a tile along the last axis
    intp row  # among all the lines of the result
    intp corner  # the place of the first key of the first window's box


cdef inline intp count_lines(const Grid* grid, const Stretch* tile) noexcept nogil:
    cdef intp count = 1
    for number in range(grid.last):
        count *= tile[number].count
    return count


cdef Line find_line(const Grid* grid, const Stretch* tile, intp index) noexcept nogil:
    cdef Line line = Line(0, 0)
    cdef intp rows = 1
    for number in range(grid.last - 1, -1, -1):
        digit = index % tile[number].count
        index //= tile[number].count
        line.row += (tile[number].start + digit) * rows
        line.corner += digit * grid.steps[number]
        rows *= grid.axes[number].count
    return line


cdef inline intp padded_index(int pad, intp index, intp size) noexcept nogil:
    """The index in x that one beyond its ends stands for."""
    if pad == EDGE or size == 1:
        return clamp(index, 0, size - 1)
    cdef intp period = size if pad == WRAP else 2 * size - 2 * (pad == REFLECT)
    index %= period
    index += period * (index < 0)
    return index if index < size else period - index - (pad == SYMMETRIC)


ctypedef struct Loader:
    const Grid* grid
    Source* source
    const Stretch* tile
    key_t* stage


# Along each axis, from the outermost:
#
# 1. Load the part that lies within x, and any padding that stands for another part than that.
# 2. Copy the rest of the padding from what was loaded, or fill it with the constant.

cdef void load_axis(const Loader* loader, int number, Span rows, key_t* keys) noexcept nogil:
    """`rows` counts through the axes before this one. Only the last gets several at once."""
    cdef const Grid* grid = loader.grid
    cdef Stretch part = loader.tile[number]
    cdef intp size = grid.axes[number].size, step = grid.steps[number], at = 0, index, run
    cdef intp start = clamp(-part.low, 0, part.extent)
    cdef intp stop = clamp(size - part.low, start, part.extent)
    while at < part.extent:
        if start <= at < stop:
            run = stop - at
            load_run(loader, number, rows, part.low + at, run, keys + at * step)
        else:
            run = (start if at < start else part.extent) - at
            if grid.pad > CONSTANT:
                index = padded_index(grid.pad, part.low + at, size)
                if start <= index - part.low < stop:
                    run = 1
                else:
                    run = min(run, size - index if grid.pad == WRAP else 1)
                    load_run(loader, number, rows, index, run, keys + at * step)
        at += run
    pad_axis(loader, number, rows.count, 0, start, keys)
    pad_axis(loader, number, rows.count, stop, part.extent, keys)


cdef void load_run(
    const Loader* loader, int number, Span rows, intp index, intp count, key_t* keys
) noexcept nogil:
    cdef const Grid* grid = loader.grid
    cdef intp row = rows.start * grid.axes[number].size + index
    if number == grid.last:
        load_block(
            loader.source, rows, Span(&loader.source.positions, index, count), keys,
            grid.steps[number - 1], loader.stage,
        )
    elif number + 1 == grid.last:
        load_axis(loader, grid.last, Span(rows.walk, row, count), keys)
    else:
        for i in range(count):
            load_axis(
                loader, number + 1, Span(rows.walk, row + i, 1), keys + i * grid.steps[number]
            )


cdef void pad_axis(
    const Loader* loader, int number, intp rows, intp start, intp stop, key_t* keys
) noexcept nogil:
    cdef const Grid* grid = loader.grid
    cdef Stretch part = loader.tile[number]
    cdef intp step = grid.steps[number], pitch = grid.steps[grid.last - 1], origin
    if grid.pad <= CONSTANT:
        for row in range(rows if start < stop else 0):
            fill_keys(keys + row * pitch + start * step, (stop - start) * step, grid.fill)
        return
    for at in range(start, stop):
        origin = padded_index(grid.pad, part.low + at, grid.axes[number].size) - part.low
        if not 0 <= origin < part.extent:
            continue
        if number < grid.last:
            memcpy(keys + at * step, keys + origin * step, step * KEY_BYTES)
        else:
            for row in range(rows):
                keys[row * pitch + at] = keys[row * pitch + origin]
