"""Turns labels into codes, in time that is linear in their number whatever their values."""

import os
from itertools import count
from typing import Any, NamedTuple

import numpy as np
from numpy import ndarray

from fastops._core.dtypes import is_float, native
from fastops._core.views import Labels
from fastops._cpu.targets import load_loops

MOST_LABELS = 3 << 30  # so that their places, with padding, fit 32 bits


class Factors(NamedTuple):
    """Each label has a code, the number of its bin. Some bins hold no label, or missing ones."""

    codes: ndarray  # flat
    bin_count: int
    bins: ndarray | None  # of the labels in ascending order; None if that is all bins in order
    values: Any  # the label of each of `bins`, or else the least, from which they count up

    def values_of(self, chosen: ndarray) -> Any:
        """By their places in ascending order."""
        if self.bins is not None:
            return self.values if len(chosen) == len(self.values) else self.values[chosen]
        return np.add(chosen, self.values, dtype=self.values.dtype, casting="unsafe")

    def listed(self) -> tuple[ndarray, Any]:
        """`bins` and `values`, with an entry for each label."""
        if self.bins is not None:
            return self.bins, self.values
        every = np.arange(self.bin_count, dtype=np.uint32)
        return every, self.values_of(every)


def code_dtype(bin_count: int) -> Any:
    return np.min_scalar_type(max(bin_count - 1, 0))


def _is_missing(label: Any) -> bool:
    differs = label != label
    return label is None or differs is label or bool(differs)  # pandas' NA gives itself


def _distinct_objects(labels: ndarray) -> tuple[ndarray, ndarray]:
    try:
        ranks = dict.fromkeys(labels, -1)
        ascending = [own for own in ranks if type(own) is str or not _is_missing(own)]
        ascending.sort()
    except (TypeError, ValueError) as error:
        raise TypeError(f"by has labels that cannot be ordered: {error}") from None
    ranks.update(zip(ascending, count()))
    found = np.fromiter(map(ranks.__getitem__, labels), np.intp, len(labels))
    del ranks  # it is the largest part of the peak
    return np.fromiter(ascending, object, len(ascending)), found


def distinct(labels: ndarray) -> tuple[ndarray, ndarray]:
    """The labels that are not missing, once each in ascending order, and the rank of each or -1."""
    if labels.dtype == object:
        return _distinct_objects(labels)
    present, ranks = labels == labels, np.full(len(labels), -1)
    ascending, ranks[present] = np.unique(labels[present], return_inverse=True)
    if is_float(labels.dtype):
        ascending += 0  # -0.0
    return ascending, ranks


def _by_hashing(labels: ndarray) -> Factors:
    """Equal bytes first, which for objects are their addresses. Few are then left to sort."""
    codes = np.empty(labels.size, np.uint32)
    firsts = load_loops().number_labels(labels, codes, int.from_bytes(os.urandom(8)))
    found = labels[firsts]
    if labels.dtype.kind in "iu":  # none is missing, and none equals another
        order = found.argsort()
        return Factors(codes, len(firsts), order.astype(np.uint32), found[order])
    ascending, ranks = distinct(found)
    (present,) = np.nonzero(ranks >= 0)
    if len(present) == len(ascending):
        bins = np.empty(len(ascending), np.uint32)
        bins[ranks[present]] = present
        return Factors(codes, len(firsts), bins, ascending)
    bin_count = len(ascending) + 1  # some labels are equal though their bytes differ
    merged = (ranks + 1).astype(code_dtype(bin_count))[codes]
    return Factors(merged, bin_count, np.arange(1, bin_count, dtype=np.uint32), ascending)


def _by_value(labels: ndarray) -> Factors:
    if labels.dtype.kind in "iu" and labels.size:
        integers = load_loops().IntegerLabels(labels)
        least, most = integers.range
        if most - least < max(labels.size, 256):
            codes = np.empty(labels.size, code_dtype(most - least + 1))
            integers.write_codes(codes)
            return Factors(codes, most - least + 1, None, labels.dtype.type(least))
    return _by_hashing(labels)


def _present_only(labels: ndarray, missing: ndarray) -> Factors:
    """What lies under a mask may be anything, so it is never looked at."""
    found = _by_value(labels[~missing])
    codes = np.full(labels.size, found.bin_count, code_dtype(found.bin_count + 1))
    codes[~missing] = found.codes
    return Factors(codes, found.bin_count + 1, *found.listed())


def factorise(labels: Labels) -> Factors:
    values, dtype = labels.values, labels.values.dtype
    if values.size > MOST_LABELS:
        raise ValueError(f"by has {values.size} labels, and may have at most {MOST_LABELS}")
    if not (dtype.kind in "biumMOSUT" or is_float(dtype)):
        raise TypeError(f"by has labels that cannot be ordered, of dtype {dtype}")
    flat = np.require(values, object if dtype.kind == "T" else native(dtype), ["C", "A"]).ravel()
    if labels.missing is not None:
        return _present_only(flat, labels.missing.ravel())
    found = _by_value(flat)
    if labels.categories is None:
        return found
    bins, positions = found.listed()
    is_label = positions >= 0
    categories = labels.categories
    if np.count_nonzero(is_label) < len(categories):  # or else they are all, in order
        categories = categories[positions[is_label]]
    try:
        order = categories.argsort()
    except (TypeError, NotImplementedError) as error:
        raise TypeError(f"by has labels that cannot be ordered: {error}") from None
    return found._replace(bins=bins[is_label][order], values=categories[order])
