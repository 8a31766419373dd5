"""Chooses and launches the kernels of an order statistic, by the length of its lanes."""

import math
from functools import lru_cache, partial

from numpy import ndarray

from fastops._core.dtypes import FLOAT64, INT64, Kind
from fastops._core.encoding import Encoding, choose_encoding
from fastops._core.measures import Deviation
from fastops._core.methods import Method
from fastops._core.statistic import Formula, Plan, Selected
from fastops._cuda.array import DeviceArray
from fastops._cuda.axes import split_axes
from fastops._cuda.kernels.selection.keys import KeyCode
from fastops._cuda.kernels.selection.lanes import Source
from fastops._cuda.kernels.selection.results import Job
from fastops._cuda.namespace import Namespace
from fastops._cuda.queue import OWN_SCALAR, Queue, Scratch, words_of
from fastops._cuda.selection.limits import limits
from fastops._cuda.selection.long_lanes import select_long
from fastops._cuda.selection.medium_lanes import fits_a_block, select_medium
from fastops._cuda.selection.short_lanes import fits_a_thread, select_short
from fastops._cuda.selection.sorted_lanes import select_by_sorting
from fastops._cuda.selection.sources import EXAMPLE_ITEMS


def _padding(code: Encoding, top: int) -> int:
    """An item with the largest key that there can be, extended as kernels extend items."""
    if code.kind == Kind.FLOAT:
        if code.has_hole:
            return code.hole if code.hole >= 0 else ~top - code.hole
        return top if code.may_miss else code.infinity
    most = 255 if code.itemsize == 1 else top
    return (code.hole if code.has_hole else most) ^ code.flip


@lru_cache(maxsize=256)
def _prepare(formula: Formula) -> tuple[KeyCode, Method, float]:
    """Each field has one type, whatever its value, or kernels would be compiled again."""
    code = choose_encoding(formula.dtype, formula.skips_nan, formula.nodata, masked=False)
    top = 2 ** (8 * code.key_bytes - 1) - 1
    numbers = map(int, (code.kind, top, code.infinity, code.flip, code.hole, _padding(code, top)))
    flags = map(bool, (code.has_hole, code.is_bool, code.may_miss, code.propagates_nan))
    return (
        KeyCode._make((*numbers, *flags)),
        Method._make(map(float, formula.method)),
        float(code.bias),
    )


def _launch(queue: Queue, source: Source, code: KeyCode, job: Job) -> None:
    if fits_a_thread(source):
        select_short(queue, source, code, job)
    elif job.q_count > limits.few_quantiles:
        select_by_sorting(queue, source, code, job)
    elif fits_a_block(source):
        select_medium(queue, source, code, job)
    else:
        select_long(queue, source, code, job)


def select(
    queue: Queue, plan: Plan, x: DeviceArray, q: ndarray, writes_parts: bool = False
) -> Selected:
    """Reduce an array that is not empty. `Job` says what `writes_parts` does to the values."""
    formula, scratch = plan.formula, Scratch(queue)
    code, method, bias = _prepare(formula)
    shape, dtype = (
        ((3, *plan.shape), FLOAT64) if writes_parts else (plan.shape, formula.result_dtype)
    )
    values = queue.empty(shape, dtype)
    indices = queue.empty(plan.lanes_shape, INT64) if plan.indexed else None
    scale = formula.measure.scale if isinstance(formula.measure, Deviation) else 0.0
    may_overflow = code.kind == Kind.TIME and 0 < scale < 1
    overflow = Namespace(queue).full((), 0, INT64) if may_overflow else None
    # Only the caller's own q may change in a replay: an op also takes quantiles for itself.
    q_words = partial(queue.variable, OWN_SCALAR) if formula.measure.takes_q else words_of
    job = Job(
        method=method,
        q_bits=q_words(q)[0] if q.size == 1 else 0,
        qs=scratch.upload(q) if q.size > 1 else 0,
        q_count=q.size,
        lanes=math.prod(plan.lanes_shape),
        writes_parts=writes_parts,
        picks=formula.picks_integers,
        bias=bias,
        scale=scale,
        results=values.address,
        result_size=values.dtype.itemsize,
        indices=indices.address if indices else 0,
        overflow=overflow.address if overflow else 0,
    )
    lanes, positions = map(scratch.walk, split_axes(x, plan.reduced_axes))
    length = x.size // job.lanes
    is_scattered = length > positions.size
    source = Source(
        EXAMPLE_ITEMS[x.dtype.itemsize], x.address, length, lanes, positions, is_scattered
    )
    _launch(queue, source, code, job)
    if overflow and queue.download(overflow):
        raise ValueError(f"scale={scale} makes a deviation too long for timedelta64")
    return (values,) if indices is None else (values, indices), None
