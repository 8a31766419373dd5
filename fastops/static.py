"""Programs that record ops once, know their shapes without data, and run on any feed."""

import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from fastops._core.arguments import as_integer
from fastops._core.containers import Adapter, as_host_array, as_host_operand
from fastops._core.dtypes import DType, native
from fastops._core.op import PYTHON_SCALARS, Meta, Op, Reduction
from fastops._core.recording import current_recorder, recording_into
from fastops._methods import OpMethods
from fastops.ops.storage import Constant, Size
from fastops.places import as_place, backend_at
from fastops.tensor import copy_to_host

__all__ = ["Executor", "Program", "Value", "data", "program_guard"]

_ADDING = threading.Lock()  # not a part of each program, so that programs can be pickled


class _Node(NamedTuple):
    op: Op | None  # None for an input
    inputs: tuple[Any, ...]  # values and Python scalars
    outputs: tuple["Value", ...]


class _Step(NamedTuple):
    """A node as the executor needs it, with values by name."""

    op: Op | None
    inputs: tuple[Any, ...]
    outputs: list[str]
    used: set[str]
    last_used: set[str]


class Value(OpMethods):
    """An array that a program will compute. It has the ops of a `Tensor`, but no elements yet.

    Attributes
    ----------
    stop_gradient : bool
        Can be set, as on a tensor. Programs compute no gradients.

    Examples
    --------
    >>> with fastops.static.program_guard(fastops.static.Program()):
    ...     x = fastops.static.data("x", [None, 3], "float32")
    ...     x.nanmedian(axis=1, keepdim=True, name="middle")
    middle: float32[?, 1]
    """

    __slots__ = ("_meta", "_name", "_program", "stop_gradient")

    def __init__(self, program: "Program", meta: Meta, name: str) -> None:
        self._program, self._meta = program, meta
        self._name, self.stop_gradient = name, True

    @property
    def name(self) -> str:
        """Its label in the program, by which it can be fed or fetched."""
        return self._name

    @property
    def shape(self) -> tuple[int | None, ...]:
        """The size of each dimension, or None where it depends on the feed."""
        return self._meta.shape

    @property
    def dtype(self) -> DType:
        """The NumPy dtype of the elements."""
        return self._meta.dtype

    @property
    def nbytes(self) -> "Value":
        """A value that holds the bytes of all elements."""
        return self._program.record(Size(in_bytes=True), (self,), None)[0]

    def nelement(self) -> "Value":
        """Return a value that holds the number of elements."""
        return self._program.record(Size(in_bytes=False), (self,), None)[0]

    numel = nelement

    def __array__(self, *args: Any, **kwargs: Any) -> np.ndarray:
        raise TypeError(f"{self.name} has no elements until Executor.run fetches it")

    def __bool__(self) -> bool:
        return bool(self.__array__())

    def __repr__(self) -> str:
        sizes = ", ".join("?" if size is None else str(size) for size in self.shape)
        return f"{self.name}: {self.dtype}[{sizes}]"


class Program:
    """A list of ops, recorded inside `program_guard`. Print it to see them with their shapes.

    Examples
    --------
    >>> program = fastops.static.Program()
    >>> with fastops.static.program_guard(program):
    ...     y = fastops.log(fastops.static.data("x", [None, 3], "float32"))
    >>> print(program)
    x: float32[?, 3] = data()
    log_1: float32[?, 3] = log(x)
    """

    def __init__(self) -> None:
        self._nodes: list[_Node] = []
        self._values: dict[str, Value] = {}
        self._inputs: set[str] = set()
        self._latest_schedule: tuple[list[str], list[_Step]] = [], []

    def record(self, op: Op, inputs: tuple[Any, ...], name: str | None) -> tuple[Value, ...]:
        """Add an op, and return the values that it will compute.

        :meta private:
        """
        if current_recorder() not in (None, self):
            raise ValueError(f"{op.name} got a value from another program than the guarded one")
        if isinstance(op, Reduction):
            others = zip(op.operands[1:], inputs[1:], strict=True)
            inputs = (
                inputs[0],
                *(x if isinstance(x, Value) else as_host_operand(n, x) for n, x in others),
            )
        operands = tuple(map(self._as_operand, inputs))
        return self._add(op, operands, op.infer(*operands), name)

    def _as_operand(self, x: Any) -> Any:
        if isinstance(x, Value):
            return self._find(x)
        if type(x) in PYTHON_SCALARS:
            return x
        return self.record(Constant(copy_to_host(x, None)), (), None)[0]

    def _add(
        self, op: Op | None, inputs: tuple[Any, ...], metas: tuple[Meta, ...], name: str | None
    ) -> tuple[Value, ...]:
        with _ADDING:
            if op is None and name is not None:
                if name in self._values:
                    raise ValueError(f"name={name!r} is taken in this program")
                self._inputs.add(name)
            outputs = []
            for meta, suffix in zip(metas, ("", "_indices"), strict=False):
                label = (name or f"{op and op.name}_{len(self._nodes)}") + suffix
                while label in self._values:
                    label += f"_{len(self._nodes)}"
                self._values[label] = Value(self, meta, label)
                outputs.append(self._values[label])
            self._nodes.append(_Node(op, inputs, tuple(outputs)))
        return tuple(outputs)

    def _find(self, value: Any) -> Value:
        if isinstance(value, str):
            if value not in self._values:
                raise ValueError(f"the program has no value named {value!r}")
            return self._values[value]
        if not isinstance(value, Value):
            raise TypeError(f"fetch_list takes values and their names, not {type(value).__name__}")
        if value._program is not self:
            raise ValueError(f"{value.name} is a value from another program")
        return self._values[value.name]

    def _schedule(self, fetches: list[str]) -> list[_Step]:
        """The nodes that the fetches need. Nodes that are added later cannot change that."""
        latest_fetches, steps = self._latest_schedule
        if fetches != latest_fetches:
            needed, steps = set(fetches), []
            for op, inputs, outputs in self._nodes[::-1]:
                names = [value.name for value in outputs]
                if not needed.isdisjoint(names):
                    used = {x.name for x in inputs if type(x) is Value}
                    steps.append(_Step(op, inputs, names, used, used - needed))
                    needed |= used
            steps.reverse()
            self._latest_schedule = fetches, steps
        return steps

    def __str__(self) -> str:
        return "\n".join(
            f"{', '.join(map(repr, outputs))} = {op.name if op else 'data'}"
            f"({', '.join(x.name if isinstance(x, Value) else repr(x) for x in inputs)})"
            for op, inputs, outputs in self._nodes
        )


class ValueAdapter(Adapter):
    kind = "static value"

    def apply(self, op: Op, inputs: tuple[Any, ...], name: str | None) -> tuple[Any, ...]:
        if name is not None and not isinstance(name, str):
            raise TypeError(f"name={name!r} must be a string")
        return next(x for x in inputs if isinstance(x, Value))._program.record(op, inputs, name)

    def group(self, x: Any, by: Any, axis: Any) -> Any:
        raise NotImplementedError("fastops has no static programs for a grouped view")

    def find_window_axes(self, x: Any, axis: Any, count: int | None) -> Any:
        raise NotImplementedError("fastops has no static programs for a rolling view")

    def apply_into(
        self, op: Op, inputs: tuple[Any, ...], name: str | None, outs: tuple[Any, ...]
    ) -> tuple[Any, ...]:
        raise TypeError("out= has no meaning in a static program: use the value that is returned")


ADAPTER = ValueAdapter()


def _check_program(program: Any, name: str) -> None:
    if not isinstance(program, Program):
        raise TypeError(f"{name} must be a static.Program, not {type(program).__name__}")


@contextmanager
def program_guard(main: Program, startup: Program | None = None) -> Iterator[None]:
    """Record into a program, in this thread only.

    Inside, `data`, `assign`, `to_tensor` and the index functions give values of the program, and
    so does any op on such a value. Ops on other arrays still run at once.

    Parameters
    ----------
    main : Program
        The program to add to.
    startup : Program, optional
        Stays empty, since there are no parameters to initialise.

    Examples
    --------
    >>> with fastops.static.program_guard(fastops.static.Program()):
    ...     fastops.tril_indices(3, 3)
    tril_indices_0: int64[2, 6]
    """
    _check_program(main, "main")
    if startup is not None:
        _check_program(startup, "startup")
    with recording_into(main):
        yield


def data(name: str, shape: Sequence[int | None], dtype: DTypeLike = "float32") -> Value:
    """Declare an input of the guarded program.

    Parameters
    ----------
    name : str
        Its key in the feed.
    shape : sequence of int or None
        None or -1 stands for a size that each feed may choose, 0 included.
    dtype : dtype, default "float32"
        The dtype that feeds must have.

    Returns
    -------
    Value
        The input.

    Examples
    --------
    >>> with fastops.static.program_guard(fastops.static.Program()):
    ...     fastops.static.data("x", [None, 0], "int8")
    x: int8[?, 0]
    """
    program = current_recorder()
    if not isinstance(program, Program):
        raise RuntimeError(
            "static.data must be called inside `with static.program_guard(program):`"
        )
    if not isinstance(name, str) or not name:
        raise TypeError(f"name={name!r} must be a string that is not empty")
    if not isinstance(shape, (list, tuple)):
        raise TypeError(f"shape={shape!r} must be a list or tuple")
    sizes = [
        -1 if size is None else as_integer(size, "shape", "integers or None") for size in shape
    ]
    if min(sizes, default=0) < -1:
        raise ValueError(f"shape={shape!r} must have no negative size but -1")
    meta = Meta(tuple(None if size == -1 else size for size in sizes), native(np.dtype(dtype)))
    return program._add(None, (), (meta,), name)[0]


def _check_feed(value: Value, feed: Mapping[str, Any]) -> np.ndarray:
    if value.name not in feed:
        raise ValueError(f"the feed lacks {value!r}")
    array = as_host_array(feed[value.name], f"feed[{value.name!r}]")
    if array.shape != value.shape and (
        array.ndim != value.ndim
        or any(size not in (None, got) for size, got in zip(value.shape, array.shape, strict=True))
    ):
        raise ValueError(f"the feed has shape {array.shape} for {value!r}")
    if array.dtype is not value.dtype and native(array.dtype) != value.dtype:
        raise TypeError(f"the feed has dtype {array.dtype} for {value!r}")
    return array


class Executor:
    """Runs programs.

    Parameters
    ----------
    place : CPUPlace or CUDAPlace, optional
        Where to compute. The default is the CPU.

    Examples
    --------
    >>> program = fastops.static.Program()
    >>> with fastops.static.program_guard(program):
    ...     x = fastops.static.data("x", [None, 2], "float64")
    ...     fetches = [x.nanmedian(axis=0), x.nbytes]
    >>> fastops.static.Executor().run(program, {"x": np.empty((0, 2))}, fetches)
    [array([nan, nan]), array(0)]
    """

    def __init__(self, place: Any = None) -> None:
        self._backend = backend_at(as_place(place, "place"))

    def run(
        self,
        program: Program,
        feed: Mapping[str, Any] | None = None,
        fetch_list: Sequence[Value | str] | Value | str | None = None,
    ) -> list[np.ndarray]:
        """Compute some values of a program, running only the ops that they need.

        Parameters
        ----------
        program : Program
            The program.
        feed : dict, optional
            An array for each input that is needed, by name, with the declared shape and dtype.
        fetch_list : list of Value or str, optional
            The values to compute, or their names.

        Returns
        -------
        list of numpy.ndarray
            One new array for each of `fetch_list`.
        """
        _check_program(program, "program")
        backend, feed = self._backend, {} if feed is None else feed
        if type(feed) is not dict and not isinstance(feed, Mapping):
            raise TypeError(f"feed must map names to arrays, not be a {type(feed).__name__}")
        if isinstance(fetch_list, (Value, str)):
            fetch_list = [fetch_list]
        fetches = [program._find(value).name for value in fetch_list or ()]
        if not program._inputs.issuperset(feed):
            name = next(name for name in feed if name not in program._inputs)
            raise ValueError(f"the program has no input named {name!r}")
        steps, values, arrays = program._schedule(fetches), program._values, {}
        for step in steps:
            if step.op is None:
                (name,) = step.outputs
                arrays[name] = backend.upload(_check_feed(values[name], feed))
        fresh: set[str] = set()  # results that nobody else holds
        for op, inputs, outputs, used, last_used in steps:
            if op is not None:
                operands = [arrays[x.name] if type(x) is Value else x for x in inputs]
                for place, output in enumerate(op.compute(backend, *operands)):
                    arrays[outputs[place]] = output
                if op.shares_memory:
                    fresh -= used
                else:
                    fresh.update(outputs)
                for name in last_used:
                    del arrays[name]
        results = []
        for name in fetches:
            array = backend.download(arrays[name])
            results.append(array if name in fresh else array.astype(values[name].dtype))
            fresh.discard(name)
        return results
