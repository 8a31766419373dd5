"""Reads a line of PaddleAPITest's notation as data. Nothing in it is ever evaluated."""

import ast
import inspect
import math
import re
import sys
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple

import ml_dtypes
import numpy as np

from fastops._core.dtypes import DType
from fastops._core.op import FUNCTIONS
from fastops.apitest.outcome import shorten
from fastops.tensor import Tensor

MAX_LENGTH = 4096
MAX_DEPTH = 16
MAX_DIMENSIONS = 32
MAX_INTEGER_BITS = 256

DTYPES: dict[str, DType] = {
    np.dtype(kind).name: np.dtype(kind) for kind in (*"?bhiqBHIQefdFD", ml_dtypes.bfloat16)
}

_OP = re.compile(r"(?:paddle|fastops)\.(Tensor\.)?(\w+)")
# `list[]` is the one form that is not Python's syntax. Strings are matched to be left alone.
_STRING_OR_EMPTY_LIST = re.compile(r"""("(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*')|\blist\[\s*\]""")
_TOO_DEEP = f"values are nested more than {MAX_DEPTH} deep"

signature_of = cache(inspect.signature)


class ParseError(ValueError):
    pass


@dataclass(frozen=True)
class TensorSpec:
    shape: tuple[int, ...]
    dtype: str

    @property
    def nbytes(self) -> int:
        return math.prod(self.shape) * DTYPES[self.dtype].itemsize


class Config(NamedTuple):
    op: str
    is_method: bool
    args: tuple[Any, ...]
    kwargs: dict[str, Any]

    @property
    def arguments(self) -> dict[str, Any]:
        """The values that were given, by parameter name."""
        names = signature_of(FUNCTIONS[self.op]).parameters
        return dict(zip(names, self.args, strict=False)) | self.kwargs

    def replace_leaves(self, kind: type, replace: Callable[[str, Any], Any]) -> "Config":
        """Replace each value of this type, in lists too, by `replace(parameter, value)`."""

        def visit(parameter: str, value: Any) -> Any:
            if isinstance(value, (list, tuple)):
                return type(value)(visit(parameter, item) for item in value)
            return replace(parameter, value) if isinstance(value, kind) else value

        values = [visit(*pair) for pair in self.arguments.items()]
        count = len(self.args)
        kwargs = dict(zip(self.kwargs, values[count:], strict=True))
        return self._replace(args=tuple(values[:count]), kwargs=kwargs)

    def leaves(self, kind: type) -> list[tuple[str, Any]]:
        """Each value of this type, after the name of its parameter."""
        found: list[tuple[str, Any]] = []
        self.replace_leaves(kind, lambda *pair: found.append(pair))
        return found


def parse(text: str) -> Config:
    match _syntax_tree(text):
        case ast.Call(func=function, args=args, keywords=keywords):
            op, is_method = _find_op(_dotted_name(function))
        case _:
            raise ParseError("a line must be one call, such as paddle.log(...)")
    config = Config(op, is_method, tuple(_value(arg, 1) for arg in args), {})
    for name, node in _named(keywords):
        if name in config.kwargs:
            raise ParseError(f"{name}= is given twice")
        config.kwargs[name] = _value(node, 1)
    _check_arguments(config)
    return config


def _syntax_tree(text: str) -> ast.expr:
    if len(text) > MAX_LENGTH:
        raise ParseError(f"the line is longer than {MAX_LENGTH} characters")
    if "\0" in text:
        raise ParseError("the line has NUL characters, as UTF-16 does: save the file as UTF-8")
    if "\x1b" in text:
        raise ParseError("the line has a terminal's colour or control codes: remove them")
    source = _STRING_OR_EMPTY_LIST.sub(lambda found: found[1] or "[]", text)
    try:
        with warnings.catch_warnings(action="ignore"):  # about escapes in strings
            return ast.parse(source, mode="eval").body
    except (RecursionError, MemoryError):  # how the parser says that its stack is full
        raise ParseError(_TOO_DEEP) from None
    except SyntaxError as error:
        raise ParseError(_TOO_DEEP if "too many nested" in error.msg else error.msg) from None
    except ValueError as error:
        raise ParseError(str(error)) from None


def _dotted_name(node: ast.expr) -> str:
    """Empty for anything but names joined by dots."""
    parts = []
    while isinstance(node, ast.Attribute):
        parts.append(node.attr)
        node = node.value
    return ".".join([node.id, *parts[::-1]]) if isinstance(node, ast.Name) else ""


def _find_op(name: str) -> tuple[str, bool]:
    found = _OP.fullmatch(name)
    if not found:
        raise ParseError("a line must call paddle.OP or paddle.Tensor.OP, or the same of fastops")
    is_method, op = bool(found[1]), found[2]
    if op not in FUNCTIONS:
        raise ParseError(
            f"unknown op {shorten(op, 40)}: the ops are {', '.join(sorted(FUNCTIONS))}"
        )
    if is_method and not hasattr(Tensor, op):
        raise ParseError(f"{op} is not a method of Tensor")
    return op, is_method


def _named(keywords: list[ast.keyword]) -> Iterator[tuple[str, ast.expr]]:
    for keyword in keywords:
        if keyword.arg is None:
            raise ParseError("** is not part of the notation")
        if keyword.arg == "device":
            raise ParseError("device= is not for a config to choose: use --gpu_ids")
        yield "method" if keyword.arg == "interpolation" else keyword.arg, keyword.value


def _check_arguments(config: Config) -> None:
    """Both sides would refuse a mistyped keyword, which must not count as a pass."""
    try:
        signature_of(FUNCTIONS[config.op]).bind(*config.args, **config.kwargs)
    except TypeError as error:
        raise ParseError(f"{config.op}: {error}") from None
    if config.is_method and not (config.args and isinstance(config.args[0], TensorSpec)):
        raise ParseError(f"the first argument of Tensor.{config.op} must be a Tensor")


def _value(node: ast.expr, depth: int) -> Any:
    if depth > MAX_DEPTH:
        raise ParseError(_TOO_DEEP)

    def values(nodes: list[ast.expr]) -> list[Any]:
        return [_value(item, depth + 1) for item in nodes]

    match node:
        case ast.Constant(value=int(number)) if number.bit_length() > MAX_INTEGER_BITS:
            raise ParseError(f"an integer has more than {MAX_INTEGER_BITS} bits")
        case ast.Constant(value=None | int() | float() | complex() | str() as constant):
            return constant
        case ast.UnaryOp(op=ast.USub() | ast.UAdd() as sign, operand=operand):
            (magnitude,) = values([operand])
            if type(magnitude) in (int, float, complex):
                return -magnitude if isinstance(sign, ast.USub) else magnitude
        case ast.Name() | ast.Attribute():
            if (name := _dotted_name(node).removeprefix("math.")) in ("inf", "nan"):
                return float(name)
        case ast.List(elts=items) | ast.Subscript(ast.Name("list"), ast.Tuple(elts=items)):
            return values(items)
        case ast.Subscript(ast.Name("list"), only):
            return values([only])
        case ast.Tuple(elts=items) | ast.Call(ast.Name("tuple"), items, []):
            return tuple(values(items))
        case ast.Call(ast.Name("complex"), [real, imaginary], []):
            parts = values([real, imaginary])
            if all(type(part) in (int, float) for part in parts):
                return complex(*parts)
        case ast.Call(ast.Name("Dtype"), [ast.Constant(value=label)], []):
            return _dtype_name(label)
        case ast.Call(ast.Name("Dtype"), [word], []):
            return _dtype_name(_dotted_name(word).removeprefix("paddle."))
        case ast.Call(ast.Name("Tensor"), [shape, dtype], []):
            return _tensor(*values([shape, dtype]))
    raise ParseError(
        f'the value at column {node.col_offset + 1} must be Tensor(shape,"dtype"), list[...], '
        "tuple(...), Dtype(...), complex(a,b), a string, a number, True, False or None"
    )


def _dtype_name(name: Any) -> str:
    if not isinstance(name, str) or name not in DTYPES:
        raise ParseError(f"dtype {shorten(repr(name), 40)} must be one of {', '.join(DTYPES)}")
    return name


def _tensor(shape: Any, dtype: Any) -> TensorSpec:
    if not isinstance(shape, (list, tuple)) or any(type(n) is not int or n < 0 for n in shape):
        raise ParseError(f"shape {shorten(repr(shape), 80)} must be a list of integers from 0 up")
    if len(shape) > MAX_DIMENSIONS:
        raise ParseError(f"a shape has more than {MAX_DIMENSIONS} dimensions")
    spec = TensorSpec(tuple(shape), _dtype_name(dtype))
    if 0 in shape and math.prod(filter(None, shape)) * DTYPES[dtype].itemsize > sys.maxsize:
        raise ParseError(f"no array can have shape {shape}, even an empty one")
    return spec
