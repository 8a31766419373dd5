"""The inputs that every benchmark shares."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

PATTERNS = (
    "normal", "heavy-tailed", "sorted", "reversed", "rotated", "trending", "periodic", "constant",
    "two-valued", "few-valued", "mostly-zero",
)  # fmt: skip
LAYOUTS = ("C", "Fortran", "sliced", "reversed", "overlapping", "big-endian")


@dataclass(frozen=True)
class Case:
    """One call of an order statistic."""

    shape: tuple[int, ...]
    axis: int | tuple[int, ...] | None
    dtype: str = "float32"
    op: str = "nanmedian"
    q: tuple[float, ...] | None = None
    mode: str = "avg"
    pattern: str = "normal"
    layout: str = "C"
    missing: float = 0.1
    in_blocks: bool = False
    marker: str = "nan"  # or "nodata", "mask" or "where"; integers with "nan" miss nothing
    interface: str = "numpy"

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def nodata(self) -> int | None:
        if self.marker != "nodata":
            return None
        return {"u": 0, "b": 0, "i": -128}.get(np.dtype(self.dtype).kind, -9999)

    def __str__(self) -> str:
        default = Case((), None)
        notes = [
            f"{name}={value}" if name in ("missing", "mode") else str(value)
            for name in ("op", "mode", "pattern", "layout", "missing", "marker", "interface")
            if (value := getattr(self, name)) != getattr(default, name)
        ]
        notes += ["blocks"] * self.in_blocks + ([f"{len(self.q)}q"] if self.q else [])
        axis = str(self.axis).replace(" ", "")
        return " ".join(["x".join(map(str, self.shape)), f"axis={axis}", self.dtype, *notes])


def draw_values(rng: np.random.Generator, size: int, pattern: str) -> np.ndarray:
    values = rng.standard_normal(size)
    match pattern:
        case "heavy-tailed":
            return np.clip(values / rng.standard_normal(size), -6e4, 6e4)
        case "sorted":
            return np.sort(values)
        case "reversed":
            return -np.sort(values)
        case "rotated":
            return np.roll(np.sort(values), 1)
        case "trending":
            return values * 0.1 + np.linspace(-3, 3, size)
        case "periodic":
            return np.sin(np.arange(size) * (2 * np.pi / 64))
        case "constant":
            return np.ones(size)
        case "two-valued":
            return np.sign(values)
        case "few-valued":
            return np.round(2 * values)
        case "mostly-zero":
            return np.where(rng.random(size) < 0.7, 0, np.abs(values))
    return values


def cast(values: np.ndarray, dtype: np.dtype[Any]) -> np.ndarray:
    """Integers get the spread of a sensor's counts, and stay clear of `Case.nodata`."""
    if dtype.kind == "b":
        return values > 0
    if dtype.kind in "mM":
        return (values * 1e6).astype(np.int64).view(dtype)
    if dtype.kind not in "iu":
        return values.astype(dtype)
    spread = 12 if dtype.itemsize == 1 else 1000
    counts = np.clip(np.round((values + 5) * spread), 1, np.iinfo(dtype).max // 2 * 1.9)
    return counts.astype(dtype)


def lay_out(array: np.ndarray, layout: str) -> np.ndarray:
    match layout:
        case "Fortran":
            return np.asfortranarray(array)
        case "sliced":
            return np.repeat(array, 2, axis=-1)[..., ::2]
        case "reversed":
            return np.flip(np.flip(array).copy())
        case "overlapping":  # the windows of a rolling statistic
            flat = array.ravel()[: array.size // array.shape[-1] + array.shape[-1] - 1]
            windows = np.lib.stride_tricks.sliding_window_view(flat, array.shape[-1])
            return windows.reshape(array.shape)
        case "big-endian":
            return array.astype(array.dtype.newbyteorder(">"))
    return array


def make_array(case: Case, seed: int = 0) -> np.ndarray:
    rng = np.random.default_rng(seed)
    array = cast(draw_values(rng, case.size, case.pattern), np.dtype(case.dtype))
    block = 1000 if case.in_blocks else 1
    gaps = np.repeat(rng.random(-(-case.size // block)) < case.missing, block)[: case.size]
    if case.marker == "nodata":
        array[gaps] = case.nodata
    elif case.marker == "nan" and array.dtype.kind not in "biu":
        array[gaps] = "NaT" if array.dtype.kind in "mM" else np.nan
    array = lay_out(array.reshape(case.shape), case.layout)
    if case.marker in ("mask", "where"):
        return np.ma.MaskedArray(array, lay_out(gaps.reshape(case.shape), case.layout))
    return array


_MEDIAN_SHAPES = [
    Case((10_000_000,), None),
    Case((1_000_000, 5), 1),
    Case((200_000, 31), 1),
    Case((40_000, 200), 1),
    Case((8_000, 1_000), 1),
    Case((800, 10_000), 1),
    Case((9, 1_000, 1_024), 0),
    Case((40, 500, 512), 0),
    Case((365, 150, 128), 0),
    Case((500_000, 20), 0),
]
ONE_LANE, SPECTRA, COMPOSITE = (_MEDIAN_SHAPES[index] for index in (0, 4, 7))
COLUMNS = _MEDIAN_SHAPES[9]

MEDIAN_TABLE = [
    *(replace(case, dtype=dtype) for dtype in ("float32", "float64") for case in _MEDIAN_SHAPES),
    *(replace(case, dtype="uint16") for case in (ONE_LANE, SPECTRA, COMPOSITE)),
]
QUANTILE_TABLE = [
    Case(shape, axis, dtype, "nanquantile", (0.1, 0.5, 0.9))
    for dtype in ("float32", "float64")
    for shape, axis in [
        ((4_000_000,), None),
        ((40, 128, 128), 0),
        ((4_000, 1_000), 1),
        ((200_000, 20), 0),
    ]
]
MAD_TABLE = [replace(case, op="nanmad", q=None) for case in QUANTILE_TABLE]
SMALL_TABLE = [
    Case(shape, axis, "float64")
    for shape, axis in [
        ((10,), None),
        ((100,), None),
        ((1_000,), None),
        ((10_000,), None),
        ((10, 10), 0),
        ((100, 30), 1),
    ]
]
TRIANGLE_SIZES = (4, 100, 1_000, 2_000, 5_000)
