# The sizes at which the algorithms change.

@cython.final
cdef class Limits:
    """Tests read these, and lower them to reach rare paths."""

    cdef public intp short_length, least_counted, most_counted, medium_bytes, medium_across
    cdef public intp slice_bytes, scratch_bytes, sort_density, unbroken_keys
    cdef public intp core_block, longest_walk, sorted_weights
    cdef public int depth, most_probes
    cdef public double margin

    def __init__(self):
        # Longest lanes for a network, for each of up to three quantiles. Its cost for an item grows
        # as log**2 of the length, and it gains more than quickselect from wide vectors.
        self.short_length = max(16, VECTOR_BYTES // 2) * WIDTH
        # Lanes that are counted side by side. Shorter ones take too few passes of a network, and
        # in longer ones quickselect's fixed costs no longer count.
        self.least_counted = max(64, 3 * VECTOR_BYTES // 2)
        self.most_counted = 64 * WIDTH
        # Longest lanes to copy whole, so that the copy stays in L2.
        self.medium_bytes = 256 * 1024
        self.medium_across = 8192
        self.slice_bytes = 256 * 1024
        self.scratch_bytes = 14_000_000  # or 9% of the input: the promise is 16 MB or 10%
        self.sort_density = 32  # from one quantile in so many items, a full sort is faster
        self.unbroken_keys = 1 << 22  # the most that one step takes on, between looks for Ctrl-C
        self.core_block = 4096  # windows that share a core: more would need megabytes of runs
        self.longest_walk = 64  # words of a set of ranks that a search passes one by one
        self.sorted_weights = 256  # so few keys are sorted with their weights sooner than binned
        self.depth = 64
        self.most_probes = 24  # heavy ties take up to ten
        self.margin = 3.5  # standard deviations: one long lane in 2,000 needs more passes


cdef Limits LIMITS = Limits()
limits = LIMITS
