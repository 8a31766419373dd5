# Puts the results of windows in their places, in an output of any layout.
#
# Needs load/walk.

ctypedef struct Target:  # an output, seen as quantiles x rows x columns
    char* items  # or NULL
    intp itemsize
    intp q_step
    Walk rows
    Walk cols

ctypedef struct Patch:  # a part of an output, and the steps between its results in a batch
    intp row
    intp rows
    intp row_step
    intp col
    intp cols
    intp col_step


cdef int describe_target(Target* target, cnp.ndarray array, tuple order, int row_axes) except -1:
    target.items = NULL
    if array is None:
        return 0
    if not cnp.PyArray_ISWRITEABLE(array) or not cnp.PyArray_ISALIGNED(array):
        raise ValueError("the kernel needs an aligned output that it may write")
    target.items, target.itemsize = cnp.PyArray_BYTES(array), cnp.PyArray_ITEMSIZE(array)
    target.q_step = cnp.PyArray_STRIDE(array, 0)
    start_walk(&target.rows)
    start_walk(&target.cols)
    for at in range(cnp.PyArray_NDIM(array) - 2, -1, -1):
        axis = 1 + (at if order is None else <int>order[at])
        extend_walk(
            &target.rows if at < row_axes else &target.cols,
            Axis(cnp.PyArray_DIM(array, axis), cnp.PyArray_STRIDE(array, axis), 0),
        )
    return 0


cdef inline char* run_in(const Target* target, intp q, Patch patch) noexcept nogil:
    """The start of a patch of one row if that is contiguous, and else NULL."""
    cdef Location left = location_of(&target.cols, patch.col)
    if left.run < patch.cols or target.cols.axes[0].step != target.itemsize:
        return NULL
    return (
        target.items + q * target.q_step + location_of(&target.rows, patch.row).offset + left.offset
    )


ctypedef struct Copy:  # along one axis
    intp count
    intp source_step  # items
    intp target_step  # bytes


cdef inline void copy_rectangle(
    const char* source, char* target, Copy outer, Copy inner, intp itemsize
) noexcept nogil:
    """`itemsize` is a constant."""
    for _ in range(outer.count):
        if inner.source_step == 1 and inner.target_step == itemsize:
            memcpy(target, source, inner.count * itemsize)
        else:
            pack_run(
                source, inner.source_step * itemsize, inner.count, itemsize, target,
                inner.target_step,
            )
        source += outer.source_step * itemsize
        target += outer.target_step


cdef void place(
    const Target* target, intp q, Patch patch, const char* batch, intp first
) noexcept nogil:
    """The patch starts at result `first` of the batch."""
    cdef Copy down = Copy(0, patch.row_step, target.rows.axes[0].step), outer, inner
    cdef Copy along = Copy(0, patch.col_step, target.cols.axes[0].step)
    cdef intp size = target.itemsize, row = 0, col
    while row < patch.rows:
        top = location_of(&target.rows, patch.row + row)
        down.count, col = min(top.run, patch.rows - row), 0
        while col < patch.cols:
            left = location_of(&target.cols, patch.col + col)
            along.count = min(left.run, patch.cols - col)
            source = batch + (first + row * patch.row_step + col * patch.col_step) * size
            corner = target.items + q * target.q_step + top.offset + left.offset
            outer, inner = down, along
            if down.count > 1 and llabs(down.target_step) < llabs(along.target_step):
                outer, inner = along, down
            if size == 8:
                copy_rectangle(source, corner, outer, inner, 8)
            elif size == 4:
                copy_rectangle(source, corner, outer, inner, 4)
            elif size == 2:
                copy_rectangle(source, corner, outer, inner, 2)
            else:
                copy_rectangle(source, corner, outer, inner, 1)
            col += along.count
        row += down.count
