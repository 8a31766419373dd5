"""`log`, and comparison, logical and bitwise ops."""

from typing import Any

import numpy as np
from numpy import ndarray

from fastops._core.arguments import as_flag
from fastops._core.backend import Backend
from fastops._core.containers import find_adapter
from fastops._core.op import PYTHON_SCALARS, public
from fastops._cpu.backend import CPU
from fastops._cpu.elementwise import direct_loops
from fastops._dispatch import (
    apply,
    apply_into,
    as_plain_call,
    call_in_graph,
    has_tensor,
    is_compiling,
    unbox,
)
from fastops.ops.elementwise.rule import Ufunc


class Log(Ufunc):
    __slots__ = ()
    has_gradient = True

    def gradient(
        self, backend: Backend, grad: Any, inputs: tuple[Any, ...], outputs: tuple[Any, ...]
    ) -> Any:
        xp, x = backend.xp, inputs[0]
        with np.errstate(all="ignore"):  # the forward pass has reported zeros already
            return xp.asarray(xp.divide(grad, xp.conjugate(x) if xp.iscomplexobj(x) else x))


_LOG = Log("log", np.log)
_EQUAL = Ufunc("equal", np.equal)
_NOT_EQUAL = Ufunc("not_equal", np.not_equal)
_LOGICAL_AND = Ufunc("logical_and", np.logical_and)
_LOGICAL_OR = Ufunc("logical_or", np.logical_or)
_LOGICAL_XOR = Ufunc("logical_xor", np.logical_xor)
_LOGICAL_NOT = Ufunc("logical_not", np.logical_not)
_BITWISE_AND = Ufunc("bitwise_and", np.bitwise_and)
_BITWISE_OR = Ufunc("bitwise_or", np.bitwise_or)
_BITWISE_XOR = Ufunc("bitwise_xor", np.bitwise_xor)
_BITWISE_NOT = Ufunc("bitwise_not", np.invert)
_LEFT_SHIFT = Ufunc("bitwise_left_shift", np.left_shift)
_RIGHT_SHIFT = Ufunc("bitwise_right_shift", np.right_shift)
_LOGICAL_RIGHT_SHIFT = Ufunc("bitwise_right_shift", np.right_shift, fills_with_zeros=True)

_READY = PYTHON_SCALARS | {ndarray}


def _map(op: Ufunc, inputs: tuple[Any, ...], out: Any, name: str | None) -> Any:
    if type(inputs[0]) is not ndarray and is_compiling() and has_tensor(inputs):
        return call_in_graph(op.name, inputs, op.keywords() | {"out": out})
    if (result := direct_loops(op).run(inputs, out)) is not None:
        return result
    if type(inputs[0]) is not ndarray or type(inputs[-1]) not in _READY:
        if find_adapter(type(inputs[0])) or find_adapter(type(inputs[-1])):
            if out is None:
                return unbox(apply(op, inputs, name)[0])
            return apply_into(op, inputs, name, (out,))[0]
        _, inputs = as_plain_call(op, inputs)
    if out is None:
        result = op.map(CPU, inputs, None)
        return result if type(result) is not ndarray or result.ndim else result[()]
    if isinstance(out, ndarray) and not find_adapter(type(out)):
        return op.map(CPU, inputs, out)
    return apply_into(op, inputs, name, (out,))[0]


@public
def log(x: Any, name: str | None = None, *, out: Any = None) -> Any:
    """Compute the natural logarithm.

    Parameters
    ----------
    x : array_like
        Real or complex numbers. Zeros and negative values are reported as ``numpy.errstate`` says.
    name : str, optional
        The label of the node in a static program.
    out : array, optional
        Receives the result, and must have its shape and dtype. It may overlap an input.

    Returns
    -------
    array
        The shape of `x`, in the same kind of container. Floats and complex numbers keep
        their dtype, and integers give the float that NumPy gives.

    Notes
    -----
    **Zero size.** An empty input gives an empty result. The dtype is the usual one.

    **Gradient.** ``grad / x``, or ``grad / conj(x)`` for complex numbers.

    Examples
    --------
    >>> fastops.log([1.0, np.e])
    array([0., 1.])
    >>> fastops.log(np.empty((0, 3), np.float32))
    array([], shape=(0, 3), dtype=float32)
    """
    return _map(_LOG, (x,), out, name)


@public
def equal(x: Any, y: Any, name: str | None = None, *, out: Any = None) -> Any:
    """Compute ``x == y`` for each element. NaN equals nothing.

    Parameters
    ----------
    x, y : array_like
        Shapes broadcast and dtypes promote as in NumPy.
    name : str, optional
        The label of the node in a static program.
    out : array, optional
        Receives the result, and must have its shape and dtype. It may overlap an input.

    Returns
    -------
    array
        The broadcast shape, in the same kind of container. The dtype is bool.

    Notes
    -----
    **Zero size.** Sizes 0 and 1 broadcast to 0, but 0 and 2 do not broadcast.
    The dtype is the usual one.

    **Gradient.** None.

    Examples
    --------
    >>> fastops.equal([1.0, 2.0, np.nan], [1, 3, np.nan])
    array([ True, False, False])
    >>> fastops.equal(np.ones((2, 1)), np.ones(0)).shape
    (2, 0)
    """
    return _map(_EQUAL, (x, y), out, name)


@public
def not_equal(x: Any, y: Any, name: str | None = None, *, out: Any = None) -> Any:
    """Compute ``x != y`` for each element. NaN differs from everything.

    Parameters
    ----------
    x, y : array_like
        Shapes broadcast and dtypes promote as in NumPy.
    name : str, optional
        The label of the node in a static program.
    out : array, optional
        Receives the result, and must have its shape and dtype. It may overlap an input.

    Returns
    -------
    array
        The broadcast shape, in the same kind of container. The dtype is bool.

    Notes
    -----
    **Zero size.** Sizes 0 and 1 broadcast to 0, but 0 and 2 do not broadcast.
    The dtype is the usual one.

    **Gradient.** None.

    Examples
    --------
    >>> fastops.not_equal([1.0, 2.0, np.nan], [1, 3, np.nan])
    array([False,  True,  True])
    """
    return _map(_NOT_EQUAL, (x, y), out, name)


@public
def logical_and(x: Any, y: Any, out: Any = None, name: str | None = None) -> Any:
    """Tell where both `x` and `y` are true.

    Parameters
    ----------
    x, y : array_like
        Any value other than zero is true, NaN included.
    out : array, optional
        Receives the result, and must have its shape and dtype. It may overlap an input.
    name : str, optional
        The label of the node in a static program.

    Returns
    -------
    array
        The broadcast shape, in the same kind of container. The dtype is bool.

    Notes
    -----
    **Zero size.** Sizes 0 and 1 broadcast to 0, but 0 and 2 do not broadcast.
    The dtype is the usual one.

    **Gradient.** None.

    Examples
    --------
    >>> fastops.logical_and([0, 0, 2, 2], [0.0, 0.5, 0.0, 0.5])
    array([False, False, False,  True])
    """
    return _map(_LOGICAL_AND, (x, y), out, name)


@public
def logical_or(x: Any, y: Any, out: Any = None, name: str | None = None) -> Any:
    """Tell where `x` or `y` is true.

    Parameters
    ----------
    x, y : array_like
        Any value other than zero is true, NaN included.
    out : array, optional
        Receives the result, and must have its shape and dtype. It may overlap an input.
    name : str, optional
        The label of the node in a static program.

    Returns
    -------
    array
        The broadcast shape, in the same kind of container. The dtype is bool.

    Notes
    -----
    **Zero size.** Sizes 0 and 1 broadcast to 0, but 0 and 2 do not broadcast.
    The dtype is the usual one.

    **Gradient.** None.

    Examples
    --------
    >>> fastops.logical_or([0, 0, 2, 2], [0.0, 0.5, 0.0, 0.5])
    array([False,  True,  True,  True])
    """
    return _map(_LOGICAL_OR, (x, y), out, name)


@public
def logical_xor(x: Any, y: Any, out: Any = None, name: str | None = None) -> Any:
    """Tell where exactly one of `x` and `y` is true.

    Parameters
    ----------
    x, y : array_like
        Any value other than zero is true, NaN included.
    out : array, optional
        Receives the result, and must have its shape and dtype. It may overlap an input.
    name : str, optional
        The label of the node in a static program.

    Returns
    -------
    array
        The broadcast shape, in the same kind of container. The dtype is bool.

    Notes
    -----
    **Zero size.** Sizes 0 and 1 broadcast to 0, but 0 and 2 do not broadcast.
    The dtype is the usual one.

    **Gradient.** None.

    Examples
    --------
    >>> fastops.logical_xor([0, 0, 2, 2], [0.0, 0.5, 0.0, 0.5])
    array([False,  True,  True, False])
    """
    return _map(_LOGICAL_XOR, (x, y), out, name)


@public
def logical_not(x: Any, out: Any = None, name: str | None = None) -> Any:
    """Tell where `x` is false.

    Parameters
    ----------
    x : array_like
        Any value other than zero is true, NaN included.
    out : array, optional
        Receives the result, and must have its shape and dtype. It may overlap an input.
    name : str, optional
        The label of the node in a static program.

    Returns
    -------
    array
        The shape of `x`, in the same kind of container. The dtype is bool.

    Notes
    -----
    **Zero size.** An empty input gives an empty result. The dtype is the usual one.

    **Gradient.** None.

    Examples
    --------
    >>> fastops.logical_not([0.0, 2.0, np.nan])
    array([ True, False, False])
    """
    return _map(_LOGICAL_NOT, (x,), out, name)


@public
def bitwise_and(x: Any, y: Any, out: Any = None, name: str | None = None) -> Any:
    """Compute ``x & y`` for each element.

    Parameters
    ----------
    x, y : array_like
        Integers or booleans, promoted as in NumPy.
    out : array, optional
        Receives the result, and must have its shape and dtype. It may overlap an input.
    name : str, optional
        The label of the node in a static program.

    Returns
    -------
    array
        The broadcast shape, in the same kind of container. The dtype is the promoted one.

    Notes
    -----
    **Zero size.** Sizes 0 and 1 broadcast to 0, but 0 and 2 do not broadcast.
    The dtype is the usual one.

    **Gradient.** None.

    Examples
    --------
    >>> fastops.bitwise_and([12, 3], 10)
    array([8, 2])
    """
    return _map(_BITWISE_AND, (x, y), out, name)


@public
def bitwise_or(x: Any, y: Any, out: Any = None, name: str | None = None) -> Any:
    """Compute ``x | y`` for each element.

    Parameters
    ----------
    x, y : array_like
        Integers or booleans, promoted as in NumPy.
    out : array, optional
        Receives the result, and must have its shape and dtype. It may overlap an input.
    name : str, optional
        The label of the node in a static program.

    Returns
    -------
    array
        The broadcast shape, in the same kind of container. The dtype is the promoted one.

    Notes
    -----
    **Zero size.** Sizes 0 and 1 broadcast to 0, but 0 and 2 do not broadcast.
    The dtype is the usual one.

    **Gradient.** None.

    Examples
    --------
    >>> fastops.bitwise_or([12, 3], 10)
    array([14, 11])
    """
    return _map(_BITWISE_OR, (x, y), out, name)


@public
def bitwise_xor(x: Any, y: Any, out: Any = None, name: str | None = None) -> Any:
    """Compute ``x ^ y`` for each element.

    Parameters
    ----------
    x, y : array_like
        Integers or booleans, promoted as in NumPy.
    out : array, optional
        Receives the result, and must have its shape and dtype. It may overlap an input.
    name : str, optional
        The label of the node in a static program.

    Returns
    -------
    array
        The broadcast shape, in the same kind of container. The dtype is the promoted one.

    Notes
    -----
    **Zero size.** Sizes 0 and 1 broadcast to 0, but 0 and 2 do not broadcast.
    The dtype is the usual one.

    **Gradient.** None.

    Examples
    --------
    >>> fastops.bitwise_xor([12, 3], 10)
    array([6, 9])
    """
    return _map(_BITWISE_XOR, (x, y), out, name)


@public
def bitwise_not(x: Any, out: Any = None, name: str | None = None) -> Any:
    """Compute ``~x`` for each element.

    Parameters
    ----------
    x : array_like
        Integers or booleans.
    out : array, optional
        Receives the result, and must have its shape and dtype. It may overlap an input.
    name : str, optional
        The label of the node in a static program.

    Returns
    -------
    array
        The shape of `x`, in the same kind of container. The dtype is that of `x`.

    Notes
    -----
    **Zero size.** An empty input gives an empty result. The dtype is the usual one.

    **Gradient.** None.

    Examples
    --------
    >>> fastops.bitwise_not(np.array([0, 15], np.uint8))
    array([255, 240], dtype=uint8)
    """
    return _map(_BITWISE_NOT, (x,), out, name)


@public
def bitwise_left_shift(
    x: Any, y: Any, is_arithmetic: bool = True, out: Any = None, name: str | None = None
) -> Any:
    """Compute ``x << y`` for each element.

    A count below 0, or of at least the width of the dtype, gives 0.

    Parameters
    ----------
    x, y : array_like
        Integers or booleans, promoted as in NumPy.
    is_arithmetic : bool, default True
        Has no effect, since both kinds of left shift fill with zeros.
    out : array, optional
        Receives the result, and must have its shape and dtype. It may overlap an input.
    name : str, optional
        The label of the node in a static program.

    Returns
    -------
    array
        The broadcast shape, in the same kind of container. The dtype is the promoted one.

    Notes
    -----
    **Zero size.** Sizes 0 and 1 broadcast to 0, but 0 and 2 do not broadcast.
    The dtype is the usual one.

    **Gradient.** None.

    Examples
    --------
    >>> fastops.bitwise_left_shift(np.array([1, 1, 1], np.int8), np.array([3, 7, 8], np.int8))
    array([   8, -128,    0], dtype=int8)
    """
    if is_arithmetic is not True:
        as_flag(is_arithmetic, "is_arithmetic")
    return _map(_LEFT_SHIFT, (x, y), out, name)


@public
def bitwise_right_shift(
    x: Any, y: Any, is_arithmetic: bool = True, out: Any = None, name: str | None = None
) -> Any:
    """Compute ``x >> y`` for each element.

    A count below 0, or of at least the width of the dtype, leaves only the fill.

    Parameters
    ----------
    x, y : array_like
        Integers or booleans, promoted as in NumPy.
    is_arithmetic : bool, default True
        Whether to fill with the sign bit, or else with zeros.
    out : array, optional
        Receives the result, and must have its shape and dtype. It may overlap an input.
    name : str, optional
        The label of the node in a static program.

    Returns
    -------
    array
        The broadcast shape, in the same kind of container. The dtype is the promoted one.

    Notes
    -----
    **Zero size.** Sizes 0 and 1 broadcast to 0, but 0 and 2 do not broadcast.
    The dtype is the usual one.

    **Gradient.** None.

    Examples
    --------
    >>> fastops.bitwise_right_shift(np.int8(-8), 1)
    np.int8(-4)
    >>> fastops.bitwise_right_shift(np.int8(-8), 1, is_arithmetic=False)
    np.int8(124)
    """
    keeps_sign = is_arithmetic is True or as_flag(is_arithmetic, "is_arithmetic")
    return _map(_RIGHT_SHIFT if keeps_sign else _LOGICAL_RIGHT_SHIFT, (x, y), out, name)
