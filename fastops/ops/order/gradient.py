"""The gradient of the order statistics."""

import math
from typing import Any

from fastops._core.backend import Backend
from fastops._core.dtypes import FLOAT64
from fastops._core.measures import Deviation, Quantiles
from fastops._core.op import Meta, Reduction
from fastops.ops.order.where import lanes_with_nan


def gradient_of(
    op: Reduction, backend: Backend, grad: Any, x: Any, where: Any, outputs: tuple[Any, ...]
) -> Any:
    """It has the shape of x and the dtype of the result."""
    op.require_plain("gradient")
    result = Meta(x.shape, op.plan(x).formula.result_dtype)
    if not (x.size and op.q.size):
        return backend.xp.full(result.shape, 0, result.dtype)
    if op.measure.indexed:
        return _to_the_index(op, backend.xp, grad, result, *outputs)
    if where is not None:
        xp, zero = backend.xp, result.dtype.type(0)
        if found := lanes_with_nan(op, backend, x, where):
            grad = xp.where(found[0], zero, grad)
        x = xp.where(where, xp.astype(x, result.dtype), result.dtype.type(math.nan))
        op = op.replace(skips_nan=True, operands=("x",))
    if isinstance(op.measure, Deviation):
        return _through_both_medians(op, op.measure.scale, backend, grad, x, result)
    return backend.share_gradient(op, grad, x, result)


def _to_the_index(
    op: Reduction, xp: Any, grad: Any, result: Meta, values: Any, indices: Any
) -> Any:
    plan = op.plan(result)
    has_value = xp.equal(values, values)
    grad = xp.where(has_value, grad, xp.full((), 0, result.dtype))
    if not plan.reduced_axes:
        return xp.reshape(grad, result.shape)
    (axis,) = plan.reduced_axes
    lanes = (*result.shape[:axis], 1, *result.shape[axis + 1 :])
    gradient = xp.full(result.shape, 0, result.dtype)
    xp.put_along_axis(gradient, xp.reshape(indices, lanes), xp.reshape(grad, lanes), axis)
    return gradient


def _through_both_medians(
    op: Reduction, scale: float, backend: Backend, grad: Any, x: Any, result: Meta
) -> Any:
    xp = backend.xp
    median = op.replace(measure=Quantiles(), keepdim=True)
    plan = median.plan(x)
    (centre,) = median.compute(backend, x)
    zero = xp.full((), 0, result.dtype)
    offsets = xp.where(xp.equal(x, centre), zero, xp.subtract(x, centre))
    if plan.formula.nodata is not None:
        absent = xp.equal(x, xp.full((), plan.formula.nodata, plan.formula.nodata.dtype))
        offsets = xp.where(absent, xp.full((), math.nan, result.dtype), offsets)

    exact = Meta(x.shape, FLOAT64)
    grad = xp.divide(xp.astype(xp.reshape(grad, plan.shape), FLOAT64), scale)
    deviations = xp.asarray(xp.abs(offsets))
    spread = backend.share_gradient(median.replace(nodata=None), grad, deviations, exact)
    direct = xp.where(xp.equal(spread, 0), 0.0, xp.multiply(spread, xp.sign(offsets)))
    pull = xp.sum(direct, axis=plan.reduced_axes, keepdims=True)
    through_centre = backend.share_gradient(median, xp.asarray(pull), x, exact)
    return xp.astype(xp.asarray(xp.subtract(direct, through_centre)), result.dtype)
