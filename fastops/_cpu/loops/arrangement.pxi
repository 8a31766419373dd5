# Gives each group its places in a buffer of keys, beside the groups of about its size.
#
# A size class spans an eighth of its sizes, and its groups are padded to the largest of them. So a
# class is a matrix, which is selected like any array.

cdef extern from * nogil:
    int __builtin_clz(unsigned)

cdef enum:
    SIZE_CLASSES = 256


cdef inline intp class_of(uint32_t size) noexcept nogil:
    """Up to 16, each size is a class. An empty group is one of a single absent key."""
    if size <= 16:
        return max(size, 1U) - 1
    cdef int dropped = 28 - __builtin_clz(size - 1)
    return 8 * dropped + ((size - 1) >> dropped)


def arrange(const uint32_t[:, :] counts, const uint32_t[::1] sizes, const uint32_t[::1] bins):
    """`counts` is chunks x bins, and `sizes` their sums. Each group has its own of `bins`.

    It returns the first place of each chunk in each bin; the groups, class by class; the number of
    groups and their padded size in each class; and the number of places.
    """
    cdef intp members[SIZE_CLASSES]
    cdef intp longest[SIZE_CLASSES]
    cdef intp next_member[SIZE_CLASSES]
    cdef intp next_place[SIZE_CLASSES]
    cdef intp places = 0, listed = 0, chunks = counts.shape[0], size_class
    first_places = np.full((chunks, sizes.shape[0]), 0xFFFFFFFFU, np.uint32)
    groups = np.empty(bins.shape[0], np.uint32)
    cdef uint32_t[:, ::1] starts = first_places
    cdef uint32_t[::1] order = groups
    memset(members, 0, sizeof(members))
    memset(longest, 0, sizeof(longest))
    for group in range(bins.shape[0]):
        size_class = class_of(sizes[bins[group]])
        members[size_class] += 1
        longest[size_class] = max(longest[size_class], <intp>sizes[bins[group]], 1)
    for size_class in range(SIZE_CLASSES):
        next_member[size_class], next_place[size_class] = listed, places
        listed += members[size_class]
        places += members[size_class] * longest[size_class]
    for group in range(bins.shape[0]):
        size_class = class_of(sizes[bins[group]])
        order[next_member[size_class]], starts[0, bins[group]] = group, next_place[size_class]
        next_member[size_class] += 1
        next_place[size_class] += longest[size_class]
    for number in range(sizes.shape[0]):
        if starts[0, number] == 0xFFFFFFFFU:  # the keys of no group go after all the others
            starts[0, number] = places
            places += sizes[number]
        for chunk in range(1, chunks):
            starts[chunk, number] = starts[chunk - 1, number] + counts[chunk - 1, number]
    classes = [(members[i], longest[i]) for i in range(SIZE_CLASSES) if members[i]]
    return first_places, groups, classes, places
