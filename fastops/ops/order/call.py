"""From the arguments of a public function to its result."""

from collections.abc import Callable
from typing import Any, NamedTuple

from numpy import ndarray

from fastops._core.lanes import Axes
from fastops._cpu.backend import CPU
from fastops._dispatch import (
    apply,
    apply_into,
    call_in_graph,
    call_outside_graph,
    has_tensor,
    is_compiling,
    unbox,
)
from fastops.ops.order.rolling import Rolling
from fastops.ops.order.rule import OrderStatistic, direct_selection, select_from_array

_ALL = Axes()


class IndexedValues(NamedTuple):
    """The lower medians along an axis, and the first position of each."""

    values: Any
    indices: Any


def _reduce_in_graph(x: Any, where: Any, out: Any, function: str, *values: Any) -> Any:
    own = ("method", "q") if "quantile" in function else ("scale" if "mad" in function else "mode",)
    keywords = dict(
        zip(("axis", "dim", "keepdim", "keepdims", "nodata", *own), values, strict=True)
    )
    result = call_in_graph(function, (x,), keywords | {"where": where, "out": out})
    return IndexedValues(*result) if isinstance(result, tuple) else result


def reduce(
    make_op: Callable[..., OrderStatistic],
    arguments: tuple[Any, ...],
    x: Any,
    where: Any,
    weights: Any,
    out: Any,
    name: str | None,
) -> Any:
    if type(x) is not ndarray and is_compiling():
        if has_tensor((x,)) and weights is None:
            return _reduce_in_graph(x, where, out, *arguments)
        return call_outside_graph(reduce, make_op, arguments, x, where, weights, out, name)
    op = make_op(*arguments)
    is_bare = out is where is weights is None
    if is_bare and type(x) is Rolling and type(x.x) is ndarray and op.lanes == _ALL:
        return select_from_array(op.statistic._replace(lanes=x.lanes), op.q, x.x)
    if is_bare and type(x) is ndarray:
        direct = direct_selection(op.statistic, x.shape, x.dtype)
        if direct and (values := direct(x, op.q)) is not None:
            return values
        values, *indices = map(unbox, op.select(CPU, x, None, False)[0])
        return IndexedValues(values, *indices) if indices else values
    op, inputs = op.with_operands(x, where, weights)
    if out is None:
        outputs = tuple(map(unbox, apply(op, inputs, name)))
    else:
        is_pair = op.measure.indexed and isinstance(out, tuple) and len(out) == 2
        outs = out if is_pair else (out,)
        outputs = outs + tuple(map(unbox, apply_into(op, inputs, name, outs)[len(outs) :]))
    return IndexedValues(*outputs) if op.measure.indexed else outputs[0]
