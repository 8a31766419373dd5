"""From a lane in memory to a tuple of keys in a thread's registers."""

from typing import Any, NamedTuple

from fastops._cuda.compiler import inline
from fastops._cuda.kernels.intrinsics import as_key, load_four, pointer, replace
from fastops._cuda.kernels.scalars import int32, int64
from fastops._cuda.kernels.selection.keys import Centre, KeyCode, encode, fold, specialised_code
from fastops._cuda.kernels.tuples import map_slots, reduce_slots, slots
from fastops._cuda.kernels.walk import Walk, offset

_FOUR = slots(4)


class Source(NamedTuple):
    item: Any  # a uint8, int16, int32 or int64
    address: int
    length: int
    lanes: Walk
    positions: Walk
    is_scattered: bool  # the positions take several axes


class Variant(NamedTuple):
    """What a kernel is compiled for, besides the type of the items. It leaves out all else."""

    key_bytes: int
    is_deviation: bool
    is_scattered: bool


class Lane(NamedTuple):
    start: int  # an address
    length: int
    is_folded: bool
    centre: Centre


@inline
def specialised(source: Source, code: KeyCode, is_scattered: bool) -> tuple[Source, KeyCode]:
    """The same values, as constants wherever the variant or the type of the items fixes them."""
    return replace(source, "is_scattered", is_scattered), specialised_code(code, source.item)


@inline
def lane_at(source: Source, index: int) -> Lane:
    start = source.address + offset(source.lanes, index)
    return Lane(start, source.length, False, Centre(int64(0), int64(0), 0.0))


@inline
def folded(lane: Lane, centre: Centre) -> Lane:
    return Lane(lane.start, lane.length, True, centre)


@inline
def read_item(source: Source, lane: Lane, position: int) -> Any:
    walk = source.positions
    distance = offset(walk, position) if source.is_scattered else position * walk.step
    return as_key(pointer(lane.start + distance, source.item)[0], source.item)


@inline
def _padding(slot: int, source: Source, code: KeyCode) -> Any:
    return as_key(code.padding, source.item)


@inline
def _pick(slot: int, first: int, place: Any, pattern: Any, source: Source, lane: Lane) -> Any:
    position = place(first + slot, pattern)
    return read_item(source, lane, min(position, lane.length - 1))


@inline
def gather(slots: Any, source: Source, code: KeyCode, lane: Lane, place: Any, pattern: Any) -> Any:
    """The item at `place(slot, pattern)` for each slot.

    To keep the code short, this is a real loop, and items enter the tuple four at a time.
    """
    items = map_slots(_padding, slots, source, code)
    for first in range(0, len(slots), 4):
        items = items[4:] + map_slots(_pick, _FOUR, first, place, pattern, source, lane)
    return items


@inline
def keys_of(items: Any, code: KeyCode, lane: Lane) -> Any:
    keys = encode(items, code)
    return fold(keys, lane.centre, code) if lane.is_folded else keys


@inline
def _evenly(slot: int, pattern: tuple[int, int]) -> int:
    return pattern[0] + slot * pattern[1]


@inline
def _load(run: Any, slot: int, padding: Any, source: Source, stride: int, ahead: int) -> Any:
    """Adding a step to the last address takes fewer instructions than a product of 64 bits."""
    address, items = run
    is_inside = int32(slot * stride) < ahead
    item = as_key(pointer(address, source.item)[0], padding) if is_inside else padding
    return address + stride * source.positions.step, items[1:] + (item,)  # noqa: RUF005


@inline
def _pad(slot: int, keys: Any, code: KeyCode, stride: int, ahead: int) -> Any:
    return keys[slot] if int32(slot * stride) < ahead else as_key(code.top, keys[0])


@inline
def padded(slots: Any, keys: Any, code: KeyCode, stride: int, ahead: int) -> Any:
    """With the top key in the slots from `ahead / stride` on."""
    return map_slots(_pad, slots, keys, code, stride, ahead)


@inline
def read_keys(
    slots: Any, source: Source, code: KeyCode, lane: Lane, first: int, stride: int
) -> Any:
    """The key at `first + slot * stride` for each slot.

    Past the end, it is one that no other comes after: the top one, if any item can be absent.
    """
    ahead = int32(min(max(lane.length - first, 0), len(slots) * stride))
    if source.is_scattered:
        items = gather(slots, source, code, lane, _evenly, (first, stride))
    else:
        paddings = map_slots(_padding, slots, source, code)
        run = lane.start + first * source.positions.step, paddings
        items = reduce_slots(_load, paddings, run, source, stride, ahead)[1]
    keys = keys_of(items, code, lane)
    if source.is_scattered or lane.is_folded:
        return padded(slots, keys, code, stride, ahead)
    return keys


@inline
def _load_packed(slot: int, source: Source, code: KeyCode, lane: Lane) -> Any:
    first = min(int32(slot & -4), int32(lane.length - 4))  # the compiler merges equal loads
    item = load_four(pointer(lane.start, source.item), first)[slot & 3]
    return as_key(item if int32(slot & -4) < int32(lane.length) else code.padding, item)


@inline
def read_packed(slots: Any, source: Source, code: KeyCode, lane: Lane) -> Any:
    """Like `read_keys`, for a whole lane that consists of aligned groups of four items."""
    return encode(map_slots(_load_packed, slots, source, code, lane), code)
