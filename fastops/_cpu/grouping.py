"""Which group each label belongs to: worked out once, and used by every call on a view."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy import ndarray

from fastops._core.lanes import Keys
from fastops._core.views import Labels
from fastops._cpu.factorising import code_dtype, factorise
from fastops._cpu.targets import load_loops
from fastops._cpu.threads import get_num_threads

_LEAST_CHUNK = 1 << 14  # labels


class Arrangement(NamedTuple):
    """Where the keys of one lane go in a buffer. loops/arrangement.pxi works it out."""

    codes: ndarray
    starts: ndarray  # chunks x bins
    groups: ndarray  # in the order of the buffer, unless there is only one class
    classes: list[tuple[int, int]]  # the number of groups in each, and their padded size
    padding: ndarray  # the places in groups that no key fills
    places: int


class Grouping:
    """`bins` has the bin of each group. Those that do not occur share the last, which is empty."""

    def __init__(self, labels: Labels) -> None:
        """With the groups that occur, in the order of their labels."""
        factors = factorise(labels)
        self.shape, self.codes = labels.values.shape, factors.codes
        # Each chunk has a count for every bin, so together they must not outgrow the labels.
        most = self.codes.size // max(2 * factors.bin_count, _LEAST_CHUNK)
        chunks = max(min(get_num_threads(), most), 1)
        counts = load_loops().count_bins(self.codes, factors.bin_count + 1, chunks)
        self._sizes = counts.sum(0, np.uint32) if chunks > 1 else counts[0]
        self._counts_or_arrangement: ndarray | Arrangement = counts
        occurs = (self._sizes[:-1] if factors.bins is None else self._sizes[factors.bins]) > 0
        chosen = np.arange(len(occurs), dtype=np.uint32)
        chosen = chosen if occurs.all() else chosen[occurs]
        self.bins = chosen if factors.bins is None else factors.bins[chosen]
        self._key_parts = factors, chosen, labels.restore, labels.name, labels.own_type

    @cached_property
    def keys(self) -> Keys:
        """A plain array's result needs none."""
        factors, chosen, restore, name, own_type = self._key_parts
        found = factors.values_of(chosen)
        return Keys((restore(found) if restore else found,), (name,), (own_type,))

    @classmethod
    def of_numbers(cls, numbers: ndarray, count: int, keys: Keys | None = None) -> "Grouping":
        """For another library's codes: from 0 to below `count`, or negative for no group."""
        grouping = cls(Labels(numbers))
        (found,) = grouping.keys.levels
        chosen = np.full(count, -1)
        chosen[found[found >= 0]] = np.flatnonzero(found >= 0)
        return grouping.choose(chosen, keys or Keys((np.arange(count),), (None,)))

    @classmethod
    def of_all(cls, groupings: Sequence["Grouping"]) -> "Grouping":
        """The combinations that occur, in the order of the first labels and then of the next."""
        joint, *others = groupings
        for other in others:
            first, second = joint.group_numbers(), other.group_numbers()
            pairs = first.astype(np.uint64) * np.uint64(other.count + 1) + second
            keys, joint_count = joint.keys, joint.count
            joint = cls(Labels(pairs.reshape(other.shape)))
            firsts, seconds = np.divmod(joint.keys.levels[0], other.count + 1)
            (chosen,) = np.nonzero((firsts < joint_count) & (seconds < other.count))
            levels = [level[firsts[chosen].astype(np.intp)] for level in keys.levels]
            levels += [level[seconds[chosen].astype(np.intp)] for level in other.keys.levels]
            names, types = keys.names + other.keys.names, keys.types + other.keys.types
            joint.choose(chosen, Keys(tuple(levels), names, types))
        return joint

    def choose(self, groups: ndarray, keys: Keys) -> "Grouping":
        """Before any use: keep these groups in this order. -1 adds one that is empty."""
        self.bins, self.keys = np.append(self.bins, np.uint32(len(self._sizes) - 1))[groups], keys
        return self

    @property
    def count(self) -> int:
        return len(self.bins)

    @property
    def sizes(self) -> ndarray:
        return np.asarray(self._sizes.take(self.bins))

    @cached_property
    def has_ungrouped(self) -> bool:
        return bool(self.sizes.sum() < self.codes.size)

    @cached_property
    def group_of_bin(self) -> ndarray:
        """`count` stands for no group."""
        table = np.full(len(self._sizes), self.count, code_dtype(self.count + 1))
        table[self.bins] = np.arange(self.count)
        return table

    def group_numbers(self, part: slice = slice(None)) -> Any:
        return self.group_of_bin[self.codes[part]]

    @cached_property
    def members(self) -> ndarray:
        """The flat positions in each group in turn."""
        return load_loops().list_members(self.group_numbers(), self.sizes)

    @property
    def arrangement(self) -> Arrangement:
        """It takes the place of the counts, in one step since threads may share a view."""
        found = self._counts_or_arrangement
        if not isinstance(found, Arrangement):
            found = Arrangement(self.codes, *load_loops().arrange(found, self._sizes, self.bins))
            self._counts_or_arrangement = found
        return found
