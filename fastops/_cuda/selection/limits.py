"""Where the algorithms change, as measured on an H100."""

from dataclasses import dataclass


@dataclass
class Limits:
    """Tests lower these to reach every path with small arrays."""

    networks: tuple[int, ...] = (4, 8, 12, 16, 24, 32, 40, 48)  # each size is a kernel to compile
    loose_row_length: int = 40  # for a network. Longer rows overflow L1, unless they are packed
    shared_row_length: int = 1536  # a longer row gets a block to itself
    block_bytes: int = 2**17  # of keys
    margin: float = 6  # of a bracket, in standard deviations: about one in 10**8 fails
    free_draws: int = 2**19  # samples that take no longer together than one alone
    few_quantiles: int = 32  # for more, a selection sorts, and a gradient bisects
    scratch_bytes: int = 2**20  # always allowed, whatever the size of the input


limits = Limits()
