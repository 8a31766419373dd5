"""The asv suites: time and peak memory of each op family, with peers as reference lines."""

import hashlib
import warnings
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
from benchmarks.peers import PEERS
from benchmarks.workloads import COMPOSITE, ONE_LANE, Case, make_array

LIBRARIES = ("fastops", "numpy", "bottleneck", "reducers", "sort")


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
    """`setup` prepares `call`. Peak memory includes the input, which is the same for each line."""

    call: Any
    repeat, rounds, warmup_time, timeout = (3, 7, 0.5), 2, 0.02, 120

    def setup_cache(self) -> None:
        """Makes asv run every suite in one temporary folder, which `_stored` fills."""

    def time_call(self, *params: Any) -> None:
        self.call()

    def peakmem_call(self, *params: Any) -> None:
        self.call()


class _Cases(_OneCall):
    cases: ClassVar[dict[str, Case]]
    param_names = ("case", "library")

    def __init_subclass__(cls, cases: list[Case], libraries: tuple[str, ...] = LIBRARIES) -> None:
        cls.cases = {str(case): case for case in cases}
        cls.params = (list(cls.cases), list(libraries))

    def setup(self, label: str, library: str) -> None:
        warnings.simplefilter("ignore")
        case = self.cases[label]
        x = _stored(make_array, case)
        prepare = own_call if library == "fastops" else PEERS.get(library)
        self.call = prepare and prepare(case, x)
        try:
            self.call()
        except (TypeError, IndexError, ValueError) as error:
            if library == "fastops":
                raise
            raise NotImplementedError from error  # which asv shows as skipped


class Median(_Cases, cases=workloads.MEDIAN_TABLE):
    pass


class Quantile(
    _Cases, cases=workloads.QUANTILE_TABLE, libraries=("fastops", "numpy", "reducers", "sort")
):
    pass


class Mad(_Cases, cases=workloads.MAD_TABLE[:4], libraries=("fastops", "bottleneck", "reducers")):
    pass


class Sizes(_Cases, cases=[Case((size,), None) for size in (0, 10, 1000, 100_000, 10_000_000)]):
    pass


class Inputs(
    _Cases,
    cases=[
        replace(case, **change)
        for case in (ONE_LANE, COMPOSITE)
        for change in (
            {"marker": "nodata"},
            {"marker": "mask"},
            {"layout": "big-endian"},
            {"pattern": "rotated"},
            {"pattern": "mostly-zero"},
        )
    ],
    libraries=("fastops",),
):
    pass


class Layers(
    _Cases,
    cases=[
        Case((10,), None, interface=name)
        for name in ("fastops.numpy", "Tensor", "static", "xarray", "pandas")
    ],
    libraries=("fastops",),
):
    pass


class Groups(_OneCall):
    cases: ClassVar = {str(case): case for case in groups.GROUP_TABLE}
    params, param_names = (list(cases), ["fastops", "pandas"]), ("case", "library")

    def setup(self, label: str, library: str) -> None:
        case = self.cases[label]
        x = _stored(groups.make_values, case)
        labels = groups.make_labels(case)
        prepare = groups.own_call if library == "fastops" else partial(groups.peer_call, library)
        self.call = prepare(case, x, labels)


class Windows(_OneCall):
    cases: ClassVar = {
        str(case): case
        for table in (
            windows.ROLLING_TABLE,
            windows.SPAN_TABLE,
            windows.MAD_TABLE,
            windows.FILTER_TABLE,
        )
        for case in table
    }
    params, param_names = (list(cases), ["fastops", "bottleneck"]), ("case", "library")

    def setup(self, label: str, library: str) -> None:
        case = self.cases[label]
        prepare = windows.own_call if library == "fastops" else partial(windows.peer_call, library)
        self.call = prepare(case, _stored(windows.make_values, case))
        if self.call is None:
            raise NotImplementedError  # which asv shows as skipped


class Robust(_OneCall):
    cases: ClassVar = {str(case): case for case in robust.CLIPPING_TABLE + robust.WEIGHTS_TABLE}
    params, param_names = (list(cases), ["fastops"]), ("case", "library")

    def setup(self, label: str, library: str) -> None:
        case = self.cases[label]
        self.call = robust.own_call(case, _stored(robust.make_values, case))


class Gradient(_OneCall):
    params, param_names = (["nanmedian", "nanmad", "log"], [0, 1_000_000]), ("op", "size")

    def setup(self, name: str, size: int) -> None:
        data = _stored(other_contests.operand, (size,), "float32")
        x = fastops.to_tensor(data, stop_gradient=False)
        self.call = lambda: getattr(x, name)().backward()


class Triangle(_OneCall):
    params = ([0, *workloads.TRIANGLE_SIZES], ["fastops", "numpy"])
    param_names = ("n", "library")

    def setup(self, n: int, library: str) -> None:
        self.call = (
            partial(fastops.tril_indices, n, n)
            if library == "fastops"
            else partial(np.tril_indices, n)
        )


class Elementwise(_OneCall):
    params = (
        [
            "log float32",
            "equal float16",
            "logical_or float32",
            "bitwise_and int32",
            "bitwise_left_shift int8",
        ],
        [0, 10, 100_000, 10_000_000],
        ["fastops", "numpy"],
    )
    param_names = ("op", "size", "library")

    def setup(self, op: str, size: int, library: str) -> None:
        name, dtype = op.split()
        ufunc = other_contests.ufunc_of(name)
        inputs = [_stored(other_contests.operand, (size,), dtype, i) for i in range(ufunc.nin)]
        self.call = partial(getattr(fastops, name) if library == "fastops" else ufunc, *inputs)


def timeraw_import() -> tuple[str, str]:
    return "import fastops", "import numpy"
