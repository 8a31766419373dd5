"""Exact selection from lanes that come in pieces, by counting keys one digit at a time.

A pass counts every piece, the counts are added up, and each wanted rank moves into the digit that
holds it. Arrays here have the kept axes first. A state ends in (field, target), where the targets
are the lower ranks of all quantiles and then the upper ones. Counts end in (region, digit), and
the first region has a totals after its digits: items present, a flag for NaN, and a checksum.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy import ndarray

from fastops._core.containers import as_operand
from fastops._core.dtypes import Kind, missing_value, no_marker
from fastops._core.encoding import Encoding
from fastops._core.statistic import Formula
from fastops._cpu.selection import build_selection
from fastops._cpu.targets import load_kernels

# The fields: the least key that a target may have, its rank among the keys that share the digits
# found so far, how many do, and the lane's totals.
LOW, RANK, SHARED, PRESENT, HAS_NAN, CHECKSUM = FIELDS = range(6)
TOTALS = len(FIELDS) - PRESENT


def changed() -> RuntimeError:
    return RuntimeError(
        "x gave different values in two passes. Its chunks must be the same each time that they "
        "are computed: seed what is random, and do not write to the source meanwhile."
    )


@dataclass(frozen=True)
class RadixSelection:
    formula: Formula
    code: Encoding
    q: ndarray  # flat
    kept_axes: tuple[int, ...]

    def spans(self, digit_bits: int) -> list[tuple[int, int]]:
        """For each pass, the bits of a key that are unknown before it and after it."""
        bits = 8 * self.code.itemsize
        return [(span, max(span - digit_bits, 0)) for span in range(bits, 0, -digit_bits)]

    def _kernel(self, lanes: int, middles: ndarray | None) -> Any:
        selection = build_selection(self.formula, self.code)
        keys = None if middles is None else self._keys(middles)
        return load_kernels(self.code.key_bytes).RadixCounter(selection, lanes, keys)

    def _least_key(self, folded: bool) -> int:
        is_narrow = self.code.itemsize < self.code.key_bytes
        return 0 if is_narrow and not folded else -(1 << (8 * self.code.key_bytes - 1))

    def count(
        self, piece: Any, state: ndarray | None, middles: ndarray | None, span: int, shift: int
    ) -> ndarray:
        """`state` is None in the first pass. For a MAD, `middles` is the median's last state."""
        piece = self._conform(piece)
        shape = tuple(piece.shape[axis] for axis in self.kept_axes)
        lanes = math.prod(shape)
        if state is None:
            lows = np.full((*shape, 1), self._least_key(middles is not None), np.int64)
        else:
            lows = np.sort(np.ascontiguousarray(state[..., LOW, :]))
        tallies = np.zeros((*lows.shape, 1 << (span - shift)), np.int64)
        totals = np.zeros((*lows.shape, TOTALS), np.int64)
        if piece.size:
            found = np.zeros((*shape, TOTALS), np.int64)
            if not self._kernel(lanes, middles).count(
                np.asarray(piece),
                self._mask(piece),
                self.kept_axes,
                lows,
                span,
                shift,
                tallies,
                found,
            ):
                raise RuntimeError("x holds the random value chosen to mark its mask: call again")
            found[..., 0] = piece.size // lanes - found[..., 0]
            totals[..., 0, :] = found
        return np.concatenate([tallies, totals], axis=-1)

    def _conform(self, piece: Any) -> Any:
        """Pieces need not be what their array declares: indexing in Dask changes byte order."""
        if not np.ma.isMaskedArray(piece):
            piece = np.asarray(as_operand(piece, "a chunk of x"))
        if not np.can_cast(piece.dtype, self.formula.dtype):
            raise TypeError(f"x has dtype {self.formula.dtype}, but a chunk has {piece.dtype}")
        return piece.astype(self.formula.dtype, copy=False)

    def _mask(self, piece: Any) -> ndarray | None:
        if not np.ma.is_masked(piece):
            return None
        if not self.code.may_miss:
            raise TypeError("x has masked chunks, but its `meta` is not a masked array")
        mask: ndarray = piece.mask
        return mask

    def narrow(
        self, counts: ndarray, state: ndarray | None, middles: ndarray | None, shift: int
    ) -> ndarray:
        """The state after a pass, from the sum of its counts."""
        tallies, totals = counts[..., :-TOTALS], counts[..., 0, -TOTALS:, None]
        earlier = middles if state is None else state
        if earlier is not None and np.any(earlier[..., PRESENT:, :] != totals):
            raise changed()
        if state is None:
            state = self._first_state(totals, middles is not None)
            regions = np.zeros_like(state[..., LOW, :])
        else:
            state, regions = state.copy(), _regions_of(state[..., LOW, :])
            if np.any(np.take_along_axis(tallies.sum(-1), regions, -1) != state[..., SHARED, :]):
                raise changed()

        # One search serves every lane and region, with the running total of all before it.
        digits = tallies.shape[-1]
        running = np.concatenate([[0], np.cumsum(tallies, axis=None)])
        lanes = np.arange(totals.size // TOTALS).reshape(*totals.shape[:-2], 1)
        starts = (lanes * tallies.shape[-2] + regions) * digits
        wanted = running[starts] + state[..., RANK, :]
        places = np.minimum(np.searchsorted(running, wanted, "right") - 1, starts + digits - 1)
        state[..., LOW, :] += (places - starts) << shift
        state[..., RANK, :] = wanted - running[places]
        state[..., SHARED, :] = running[places + 1] - running[places]
        return state

    def _first_state(self, totals: ndarray, folded: bool) -> ndarray:
        state = np.zeros((*totals.shape[:-2], len(FIELDS), 2 * self.q.size), np.int64)
        state[..., LOW, :], state[..., PRESENT:, :] = self._least_key(folded), totals
        counts = _lane_counts(state)
        ranks = np.empty((2 * self.q.size, counts.size), np.int64)
        self._kernel(counts.size, None).locate(counts, self.q, ranks)
        state[..., RANK, :] = ranks.T.reshape(state[..., RANK, :].shape)
        return state

    def _keys(self, state: ndarray) -> ndarray:
        """Targets x lanes, with the marker of a lane that has no result."""
        most = (1 << (8 * self.code.key_bytes - 1)) - 1
        keys = np.where(state[..., PRESENT, :] == 0, most, state[..., LOW, :])
        keys = np.where(state[..., HAS_NAN, :], -most - 1, keys)
        return np.ascontiguousarray(keys.reshape(-1, keys.shape[-1]).T)

    def finish(self, state: ndarray, middles: ndarray | None, masked: bool) -> ndarray:
        """The results, with the quantiles first."""
        is_empty = state[..., PRESENT, 0] == 0
        dtype = self.formula.result_dtype
        values = np.empty((self.q.size, *is_empty.shape), dtype)
        kernel = self._kernel(is_empty.size, middles)
        kernel.finish(_lane_counts(state), self.q, self._keys(state), values)
        if masked:
            return np.ma.MaskedArray(values, np.broadcast_to(is_empty, values.shape).copy())
        if is_empty.any() and dtype.kind in "biu" and self.formula.nodata is None:
            raise no_marker(dtype)
        if self.code.kind != Kind.FLOAT and not self.code.may_miss and is_empty.any():
            values[:, is_empty] = missing_value(dtype)
        return values

    def first_positions(self, piece: Any, state: ndarray, axis: int, start: int) -> ndarray:
        """Where each lane's value first occurs in a piece, or the largest int64."""
        piece = self._conform(piece)
        lanes = np.moveaxis(np.asarray(piece), axis, -1)
        value = np.asarray(self.finish(state, None, True))[0, ..., None]
        with np.errstate(invalid="ignore"):
            hits = np.where(state[..., HAS_NAN, :1], lanes != lanes, lanes == value)
        hits &= ~np.moveaxis(np.ma.getmaskarray(piece), axis, -1)
        nowhere = np.full((*hits.shape[:-1], 1), True)
        first = np.concatenate([hits, nowhere], -1).argmax(-1)
        positions = np.where(first < hits.shape[-1], start + first, np.iinfo(np.int64).max)
        return np.where(state[..., PRESENT, 0] == 0, 0, positions)


def _lane_counts(state: ndarray) -> ndarray:
    counts = np.where(state[..., HAS_NAN, 0], 1, np.maximum(state[..., PRESENT, 0], 1))
    return counts.astype(np.float64).ravel()


def _regions_of(lows: ndarray) -> ndarray:
    """For each target, the first place of its key range among the sorted ones."""
    order = np.argsort(lows)
    ascending = np.take_along_axis(lows, order, -1)
    firsts = np.zeros_like(order)
    firsts[..., 1:] = np.where(
        ascending[..., 1:] != ascending[..., :-1], range(1, lows.shape[-1]), 0
    )
    regions = np.empty_like(order)
    np.put_along_axis(regions, order, np.maximum.accumulate(firsts, axis=-1), -1)
    return regions
