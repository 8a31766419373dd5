# Gives each group its places in a buffer of keys, beside the groups of about its size.
#
# A size class spans an eighth of its sizes, and its groups are padded to the largest of them. So a
# class is a matrix, which is selected like any array.

cdef extern from * nogil:
    int __builtin_clz(unsigned)

cdef enum:
    SIZE_CLASSES = 256
    FEW_PLACES = 8192  # padding so many takes less time than going through several classes


cdef inline intp class_of(uint32_t size) noexcept nogil:
    """Up to 16, each size is a class. An empty group is one of a single absent key."""
    if size <= 16:
        return max(size, 1U) - 1
    cdef int dropped = 28 - __builtin_clz(size - 1)
    return 8 * dropped + ((size - 1) >> dropped)


cdef int count_classes(
    const uint32_t[::1] sizes, const uint32_t[::1] bins, intp* members, intp* longest
) noexcept:
    """Whether there is only one, as with dates at even steps or few items."""
    cdef uint32_t least = 0xFFFFFFFFU, most = 1, size
    memset(members, 0, SIZE_CLASSES * sizeof(intp))
    memset(longest, 0, SIZE_CLASSES * sizeof(intp))
    for group in range(bins.shape[0]):
        least, most = min(least, sizes[bins[group]]), max(most, sizes[bins[group]])
    if class_of(least) == class_of(most) or bins.shape[0] * <intp>most <= FEW_PLACES:
        members[class_of(most)], longest[class_of(most)] = bins.shape[0], most
        return True
    for group in range(bins.shape[0]):
        size = sizes[bins[group]]
        members[class_of(size)] += 1
        longest[class_of(size)] = max(longest[class_of(size)], <intp>size, 1)
    return False


def arrange(const uint32_t[:, :] counts, const uint32_t[::1] sizes, const uint32_t[::1] bins):
    """`counts` is chunks x bins, and `sizes` their sums. Only empty groups share one of `bins`.

    It returns the fields of an `Arrangement` in fastops/_cpu/grouping.py, from `starts` on.
    """
    cdef intp members[SIZE_CLASSES]
    cdef intp longest[SIZE_CLASSES]
    cdef intp next_member[SIZE_CLASSES]
    cdef intp next_place[SIZE_CLASSES]
    cdef bint is_even = count_classes(sizes, bins, members, longest)
    cdef intp places = 0, listed = 0, chunks = counts.shape[0], size_class, place, stop = 0
    cdef intp filled = 0, padded = 0, size
    for size_class in range(SIZE_CLASSES):
        next_member[size_class], next_place[size_class] = listed, places
        listed += members[size_class]
        places += members[size_class] * longest[size_class]
    for group in range(bins.shape[0]):
        filled += sizes[bins[group]]
    cdef intp even_size = places // max(listed, 1)
    first_places = np.full((chunks, sizes.shape[0]), 0xFFFFFFFFU, np.uint32)
    groups, padding = np.empty(0 if is_even else listed, np.uint32), np.empty(places - filled, "p")
    cdef uint32_t[:, ::1] starts = first_places
    cdef uint32_t[::1] order = groups
    cdef intp[::1] gaps = padding
    for group in range(bins.shape[0]):
        size = sizes[bins[group]]
        if is_even:
            place, stop = stop, stop + even_size
        else:
            size_class = class_of(size)
            place, order[next_member[size_class]] = next_place[size_class], group
            next_place[size_class] = stop = place + longest[size_class]
            next_member[size_class] += 1
        starts[0, bins[group]] = place
        for gap in range(place + size, stop):
            gaps[padded] = gap
            padded += 1
    for number in range(sizes.shape[0]):
        if starts[0, number] == 0xFFFFFFFFU:  # the keys of no group go after all the others
            starts[0, number] = places
            places += sizes[number]
    for chunk in range(1, chunks):
        for number in range(sizes.shape[0]):
            starts[chunk, number] = starts[chunk - 1, number] + counts[chunk - 1, number]
    classes = [(members[i], longest[i]) for i in range(SIZE_CLASSES) if members[i]]
    return first_places, groups, classes, padding, places
