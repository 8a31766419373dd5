"""The asv suites: the time and peak memory of fastops alone. Peers belong to the race.

asv's overview averages the cases of a suite, so a case added to a suite that has a history would
show as a jump. New cases go in a new suite.
"""

import hashlib
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

import fastops
from benchmarks import groups, other_contests, robust, windows, workloads
from benchmarks.interfaces import own_call
from benchmarks.workloads import COMPOSITE, ONE_LANE, Case, make_array

STACK = Case((40, 128, 128), 0)
AWKWARD = (
    {"marker": "nodata"},
    {"marker": "mask"},
    {"layout": "big-endian"},
    {"pattern": "rotated"},
    {"pattern": "mostly-zero"},
)


def _save(path: Path, make: Callable[..., np.ndarray], *args: Any) -> None:
    x = make(*args)
    np.savez(path, np.asarray(x), *([x.mask] if np.ma.isMaskedArray(x) else []))


def _stored(make: Callable[..., np.ndarray], *args: Any) -> np.ndarray:
    """An input made once, by another process: its temporaries would hide a call's peak memory."""
    path = Path(hashlib.sha256(repr(args).encode()).hexdigest() + ".npz")
    if not path.exists():
        with ProcessPoolExecutor(1) as pool:
            pool.submit(_save, path, make, *args).result()
    with np.load(path) as file:
        x, *mask = file.values()
    return np.ma.array(x, mask=mask[0]) if mask else x


class _OneCall:
    """`setup` prepares `call`. Peak memory includes the input."""

    call: Any
    repeat, rounds, warmup_time, timeout = (3, 7, 0.5), 2, 0.02, 120

    def setup_cache(self) -> None:
        """Makes asv run every suite in one temporary folder, which `_stored` fills."""

    def time_call(self, *params: Any) -> None:
        self.call()

    def peakmem_call(self, *params: Any) -> None:
        self.call()


class _Cases(_OneCall):
    cases: ClassVar[dict[str, Any]]
    param_names = ("case",)

    def __init_subclass__(cls, cases: list[Any]) -> None:
        cls.cases = {str(case): case for case in cases}
        cls.params = (list(cls.cases),)

    def setup(self, label: str) -> None:
        case = self.cases[label]
        self.call = own_call(case, _stored(make_array, case))
        self.call()


class Median(_Cases, cases=[COMPOSITE]):
    pass


class Quantile(_Cases, cases=[replace(STACK, op="nanquantile", q=(0.1, 0.5, 0.9))]):
    pass


class Mad(_Cases, cases=[replace(STACK, op="nanmad")]):
    pass


class Sizes(_Cases, cases=[Case((size,), None) for size in (0, 10, 1000, 100_000, 10_000_000)]):
    pass


class Inputs(_Cases, cases=[replace(COMPOSITE, **change) for change in AWKWARD]):
    pass


class Shapes(
    _Cases,
    cases=[
        case
        for case in workloads.MEDIAN_TABLE
        + workloads.QUANTILE_TABLE
        + workloads.MAD_TABLE[:4]
        + [replace(ONE_LANE, **change) for change in AWKWARD]
        if str(case) not in Median.cases | Quantile.cases | Mad.cases
    ],
):
    pass


class Layers(
    _Cases,
    cases=[
        Case((10,), None, interface=name)
        for name in ("fastops.numpy", "Tensor", "static", "xarray", "pandas")
    ],
):
    pass


class Groups(_Cases, cases=groups.GROUP_TABLE):
    def setup(self, label: str) -> None:
        case = self.cases[label]
        x = _stored(groups.make_values, case)
        self.call = groups.own_call(case, x, groups.make_labels(case))


class Windows(
    _Cases,
    cases=[*windows.ROLLING_TABLE, *windows.SPAN_TABLE, *windows.MAD_TABLE, *windows.FILTER_TABLE],
):
    def setup(self, label: str) -> None:
        case = self.cases[label]
        self.call = windows.own_call(case, _stored(windows.make_values, case))


class Robust(_Cases, cases=robust.CLIPPING_TABLE + robust.WEIGHTS_TABLE):
    def setup(self, label: str) -> None:
        case = self.cases[label]
        self.call = robust.own_call(case, _stored(robust.make_values, case))


class Gradient(_OneCall):
    params, param_names = (["nanmedian"], [1_000_000]), ("op", "size")

    def setup(self, name: str, size: int) -> None:
        data = _stored(other_contests.operand, (size,), "float32")
        x = fastops.to_tensor(data, stop_gradient=False)
        self.call = lambda: getattr(x, name)().backward()


class GradientOps(Gradient):
    params = (["nanmedian", "nanmad", "log"], [0, 1_000_000])


class Triangle(_OneCall):
    params, param_names = ([1000],), ("n",)

    def setup(self, n: int) -> None:
        self.call = partial(fastops.tril_indices, n, n)


class TriangleSizes(Triangle):
    params = ([0, *workloads.TRIANGLE_SIZES],)


class Elementwise(_OneCall):
    params, param_names = (["logical_or float32"], [100_000]), ("op", "size")

    def setup(self, op: str, size: int) -> None:
        name, dtype = op.split()
        count = other_contests.ufunc_of(name).nin
        inputs = [_stored(other_contests.operand, (size,), dtype, i) for i in range(count)]
        self.call = partial(getattr(fastops, name), *inputs)


class ElementwiseOps(Elementwise):
    params = (
        [
            "log float32",
            "equal float16",
            "logical_or float32",
            "bitwise_and int32",
            "bitwise_left_shift int8",
        ],
        [0, 10, 100_000, 10_000_000],
    )


def timeraw_import() -> tuple[str, str]:
    return "import fastops", "import numpy"
