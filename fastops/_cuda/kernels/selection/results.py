"""From a quantile to two ranks, and from their keys to a result, with the CPU's roundings."""

import math
from typing import Any, NamedTuple

from numba.cuda import libdevice

from fastops._core.methods import Method
from fastops._cuda.compiler import inline
from fastops._cuda.kernels.floats import DOUBLE
from fastops._cuda.kernels.intrinsics import pointer, replace, width_of
from fastops._cuda.kernels.items import store_bytes
from fastops._cuda.kernels.scalars import INT64_MIN, float64, int64, uint64
from fastops._cuda.kernels.selection.keys import (
    FLOAT,
    INTEGER,
    TIME,
    Centre,
    KeyCode,
    float_of,
    headroom,
    is_absent,
    midpoint,
    reopen_hole,
    result_bits,
)
from fastops._cuda.kernels.selection.ticks import scale_ticks, ticks_between


class Job(NamedTuple):
    """What to compute and where to put it. An address of 0 stands for none."""

    method: Method
    q_bits: int  # of the only quantile as a float64, if `qs` is 0
    qs: int
    q_count: int
    lanes: int
    writes_parts: bool  # all lower neighbours, all upper ones and all weights, in float64
    picks: bool  # results are integer items
    bias: float
    scale: float  # 0 but for the median absolute deviation
    results: int  # quantiles x lanes
    result_size: int
    indices: int
    overflow: int  # set to 1 if a scaled time does not fit


@inline
def specialised_job(job: Job, item: Any) -> Any:
    """The same job. The compiler now knows that results are like the items, or of eight bytes."""
    return replace(job, "result_size", 8 if job.result_size == 8 else width_of(item) // 8)


@inline
def locate(job: Job, which: int, count: int) -> tuple[int, int, float]:
    """The lower rank, the upper rank and the upper weight of one quantile of `count` values."""
    method, n = job.method, float64(count)
    q = pointer(job.qs, float64)[which] if job.qs else int64(job.q_bits).view(float64)
    lead = method.alpha + libdevice.dmul_rn(q, method.slope)
    place = (libdevice.dmul_rn(n - method.shift, q) + lead) - method.offset
    inside = place if place > 0 else 0.0
    inside = inside if inside < n - 1 else n - 1
    rank = int64(inside)
    weight = inside - rank
    if method.snaps:
        if place < 0 or place >= n - 1 or weight < method.threshold:
            weight = 0.0
        elif weight > method.threshold:
            weight = method.above
        else:
            weight = method.at_odd if rank & 1 else method.at_even
    return rank + int64(weight == 1), rank + int64(weight > 0), weight


@inline
def _between(a: float, b: float, middle: float, weight: float) -> Any:
    """Step from the nearer end, and never past the middle, so results rise with the weight."""
    if weight == 0 or weight == 0.5 or not abs(middle) < math.inf:
        return middle
    gap, nearer = b - a, min(weight, 1 - weight)
    if gap < math.inf:
        step = libdevice.dmul_rn(nearer, gap)
    else:
        step = libdevice.dmul_rn(2 * nearer, libdevice.dmul_rn(b, 0.5) - libdevice.dmul_rn(a, 0.5))
    return min(a + step, middle) if weight < 0.5 else max(b - step, middle)


@inline
def _exact_parts(key: int, bias: float) -> tuple[float, float]:
    """An integer as the sum of two float64."""
    return float64(key >> 32 << 32) + bias, float64(key & 0xFFFFFFFF)


@inline
def _value_of(job: Job, code: KeyCode, key: int) -> Any:
    if code.kind == FLOAT:
        return float_of(key, code)
    high, low = _exact_parts(reopen_hole(key, code), job.bias)
    return math.nan if is_absent(key, code) else high + low


@inline
def _quantile_bits(job: Job, code: KeyCode, lower: int, upper: int, weight: float) -> Any:
    if code.kind == FLOAT:
        a, b = float_of(lower, code), float_of(upper, code)
        infinity = DOUBLE if job.result_size == 8 else code.infinity
        return result_bits(_between(a, b, midpoint(a, b), weight), infinity)
    is_empty = is_absent(lower, code)
    first, second = reopen_hole(lower, code), reopen_hole(upper, code)
    if code.kind == TIME:
        if is_empty or (code.propagates_nan and lower == INT64_MIN):
            return INT64_MIN
        return int64(ticks_between(uint64(first), uint64(second), weight))
    if job.picks:
        return (code.hole if is_empty else first) ^ code.flip
    high_a, low_a = _exact_parts(first, job.bias)
    high_b, low_b = _exact_parts(second, job.bias)
    middle = ((high_a + high_b) + (low_a + low_b)) * 0.5
    value = _between(high_a + low_a, high_b + low_b, middle, weight)
    return result_bits(math.nan if is_empty else value, DOUBLE)


@inline
def write_quantile(
    job: Job, code: KeyCode, slot: int, lower: int, upper: int, weight: float
) -> None:
    if job.writes_parts:
        parts, count = pointer(job.results, float64), job.q_count * job.lanes
        parts[slot], parts[slot + count] = _value_of(job, code, lower), _value_of(job, code, upper)
        parts[slot + 2 * count] = weight
        return
    bits = _quantile_bits(job, code, lower, upper, weight)
    store_bytes(job.results + slot * job.result_size, job.result_size, bits, int64(0))


@inline
def write_deviation(
    job: Job, code: KeyCode, lane: int, centre: Centre, lower: int, upper: int
) -> None:
    """`lower` and `upper` are the middle ones of the folded keys."""
    is_empty = is_absent(centre.lower, code)
    # Over half of the items lie within half the range of the centre, so this cannot wrap.
    doubled = uint64(reopen_hole(centre.upper, code)) - uint64(reopen_hole(centre.lower, code))
    doubled += (uint64(lower) - uint64(~code.top)) + (uint64(upper) - uint64(~code.top))
    if code.kind == FLOAT:
        middle = midpoint(float_of(lower, code), float_of(upper, code))
        bits = result_bits(middle / job.scale / headroom(centre), code.infinity)
    elif code.kind == INTEGER:
        bits = result_bits(math.nan if is_empty else float64(doubled) * 0.5 / job.scale, DOUBLE)
    elif is_empty:
        bits = INT64_MIN
    else:
        ticks, overflows = scale_ticks(doubled, job.scale)
        bits = int64(ticks)
        if overflows and job.overflow:
            pointer(job.overflow, int64)[0] = 1
    store_bytes(job.results + lane * job.result_size, job.result_size, bits, int64(0))
