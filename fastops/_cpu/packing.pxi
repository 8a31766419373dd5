# Copies items that do not lie next to each other into a run that vector code can read.

cdef inline void pack_run(
    const char* base, intp step, intp count, intp itemsize, char* target, intp target_step
) noexcept nogil:
    for i in range(count):
        memcpy(target + i * target_step, base + i * step, itemsize)


cdef inline void pack(
    const char* base, intp step, intp count, intp itemsize, char* target
) noexcept nogil:
    """`itemsize` is a constant. The commonest steps are too, which vectorises their loops."""
    cdef char item[16]
    if step == itemsize:
        memcpy(target, base, count * itemsize)
    elif step == 0:
        memcpy(item, base, itemsize)  # which the target cannot alias
        pack_run(item, 0, count, itemsize, target, itemsize)
    elif step == -itemsize:
        pack_run(base, -itemsize, count, itemsize, target, itemsize)
    elif step == 2 * itemsize:
        pack_run(base, 2 * itemsize, count, itemsize, target, itemsize)
    else:
        pack_run(base, step, count, itemsize, target, itemsize)
