"""A cache for the arguments of small calls, where checking them again would be most of the time."""

cimport cython

cdef enum:
    MAX_ENTRIES = 256
    MAX_ITEMS = 128  # of a tuple in a key


cdef inline bint is_simple(value) noexcept:
    """Whether it is hashable, and can never change."""
    kind = type(value)
    return value is None or kind is str or kind is bool or kind is int or kind is float


cdef bint is_key(tuple values, bint nests) noexcept:
    for value in values:
        if not is_simple(value) and not (
            nests and type(value) is tuple and len(<tuple>value) <= MAX_ITEMS
            and is_key(value, False)
        ):
            return False
    return True


cdef bint same_types(tuple these, tuple those) noexcept:
    """Equal keys may still differ: 1, 1.0 and True are not all valid for every argument."""
    for i in range(len(these)):
        this, that = these[i], those[i]
        if type(this) is not type(that) or (type(this) is tuple and not same_types(this, that)):
            return False
    return True


@cython.final
cdef class Memo:
    """`function`, which is called only once with the same simple values, or tuples of them."""

    cdef object function
    cdef dict entries

    def __init__(self, function):
        self.function, self.entries = function, {}

    def __call__(self, *arguments):
        if not is_key(arguments, True):
            return self.function(*arguments)
        cdef tuple entry
        try:  # Cython's `get` borrows the entry, which another thread could free
            entry = self.entries[arguments]
        except KeyError:
            entry = None
        if entry is None or not same_types(entry[0], arguments):
            if len(self.entries) >= MAX_ENTRIES:
                self.entries.clear()
            entry = self.entries[arguments] = (arguments, self.function(*arguments))
        return entry[1]
