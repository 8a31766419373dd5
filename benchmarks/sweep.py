"""Cases drawn at random from the whole space, since a user's array is never in a table."""

import math
from collections.abc import Iterator
from dataclasses import replace
from importlib.util import find_spec
from typing import Any

import numpy as np

from benchmarks import container_jobs, groups, other_contests, robust, windows
from benchmarks.accelerated import SWITCH
from benchmarks.interfaces import INTERFACES
from benchmarks.order_contests import against_peers
from benchmarks.timing import Contest
from benchmarks.workloads import LAYOUTS, PATTERNS, Case

DTYPES = (
    *["float32", "float64"] * 5, "float16", "bool", "int8", "uint8", "int16", "uint16", "int32",
    "uint32", "int64", "uint64", "timedelta64[ns]",
)  # fmt: skip
FEW_LANES = (1, 1, 2, 3, 5, 7, 20)


def _pick(rng: np.random.Generator, options: Any) -> Any:
    return options[rng.integers(len(options))]


def _log_uniform(rng: np.random.Generator, low: float, high: float) -> int:
    return round(math.exp(rng.uniform(math.log(low), math.log(high))))


def _split(rng: np.random.Generator, size: int, parts: int) -> list[int]:
    sizes = []
    for _ in range(parts - 1):
        sizes.append(_log_uniform(rng, 1, size))
        size = max(1, size // sizes[-1])
    sizes.append(size)
    if rng.random() < 0.2:  # strides that are powers of two
        return [1 << round(math.log2(size)) for size in sizes]
    return sizes


def _shape_and_axis(rng: np.random.Generator, size: int) -> tuple[tuple[int, ...], Any]:
    lanes = _pick(rng, FEW_LANES) if rng.random() < 0.3 else size // _log_uniform(rng, 2, size / 8)
    reduced = _split(rng, max(2, size // lanes), _pick(rng, [1, 1, 1, 2]))
    kept = _split(rng, lanes, _pick(rng, [1, 1, 2, 3])) if lanes > 1 else []
    order = rng.permutation(len(reduced) + len(kept)).tolist()
    shape = tuple((reduced + kept)[index] for index in order)
    axes = tuple(axis for axis, index in enumerate(order) if index < len(reduced))
    return shape, None if not kept else axes if len(axes) > 1 else axes[0]


def _suits(case: Case) -> bool:
    """Whether the interface takes this case, and its own library can do the same job."""
    is_plain = case.marker == "nan" and case.mode == "avg" and case.layout != "big-endian"
    is_float = case.dtype in ("float32", "float64")
    match case.interface:
        case "fastops.numpy" | "accelerate":
            return is_plain and case.op != "nanmad" and not (case.q and case.dtype == "bool")
        case "Tensor" | "static":
            return case.marker not in ("mask", "where")
        case "pandas":
            fits = len(case.shape) == 1 or (len(case.shape) == 2 and case.axis is not None)
            return is_plain and is_float and fits and case.op != "quantile"
        case "torch":
            fits = not isinstance(case.axis, tuple) and case.op != "nanmad" and case.size < 2**24
            return is_plain and is_float and fits and case.layout in ("C", "Fortran", "sliced")
        case "xarray" | "dask":
            return is_plain and is_float
    return True


def draw_order_case(rng: np.random.Generator, most_items: int) -> Case:
    shape, axis = _shape_and_axis(rng, _log_uniform(rng, 1000, most_items))
    op = _pick(rng, ["nanmedian"] * 3 + ["nanquantile"] * 2 + ["median", "quantile", "nanmad"])
    count = _pick(rng, [1, 2, 3, 5, _log_uniform(rng, 5, 100)])
    case = Case(shape, axis, _pick(rng, DTYPES), op)
    lanes = case.size // math.prod(np.take(shape, range(len(shape)) if axis is None else axis).flat)
    count = max(1, min(count, most_items // lanes))  # the output must fit too
    markers = ["nan"] * 5 + ["mask", "nodata", "where"] * (
        case.dtype not in ("bool", "timedelta64[ns]")
    )
    case = replace(
        case,
        q=tuple(rng.random(count).round(3).tolist()) if "quantile" in op else None,
        mode=_pick(rng, ["avg", "avg", "min"]) if "median" in op else "avg",
        pattern=_pick(rng, ("normal",) * 4 + PATTERNS),
        layout=_pick(rng, ("C",) * 4 + LAYOUTS),
        missing=_pick(rng, [0, 0.01, 0.1, 0.1, 0.5, 0.9, 0.99]) if "nan" in op else 0,
        in_blocks=bool(rng.random() < 0.3),
        marker=_pick(rng, markers),
    )
    if case.marker == "where" and case.mode == "min":  # an integer has no way to say "no value"
        case = replace(case, mode="avg")
    installed = [name for name in INTERFACES[5:] if find_spec(name)]
    through = replace(case, interface=_pick(rng, [*INTERFACES[:5], *installed]))
    return through if _suits(through) else case


def draw_group_case(rng: np.random.Generator, most_items: int) -> groups.GroupCase:
    size = _log_uniform(rng, 1e5, max(1e5, most_items // 10))  # peers take long
    columns = _log_uniform(rng, 2, size / 50) if rng.random() < 0.4 else 1
    rows = size // columns
    return groups.GroupCase(
        (rows, columns) if columns > 1 else (rows,),
        _log_uniform(rng, 2, rows / 2),
        _pick(rng, groups.LABEL_PATTERNS),
        _pick(rng, ["float32", "float64", "float64", "uint16", "int64"]),
        _pick(rng, [None, None, tuple(np.sort(rng.random(rng.integers(1, 6))).tolist())]),
    )


def draw_window_case(rng: np.random.Generator, most_items: int) -> windows.WindowCase:
    size = _log_uniform(rng, 1e5, max(1e5, most_items // 20))  # peers take long
    columns = _log_uniform(rng, 2, size / 20) if rng.random() < 0.4 else 1
    rows, q = size // columns, _pick(rng, [0.5, 0.5, round(rng.random(), 3)])
    return windows.WindowCase(
        (rows, columns) if columns > 1 else (rows,),
        _log_uniform(rng, 2, rows),
        _pick(rng, ["float32", "float64", "float64", "uint16", "int64"]),
        "nanmedian" if q == 0.5 else "nanquantile",
        q,
        is_span=bool(rng.random() < 0.2),
        pattern=_pick(rng, ("normal",) * 4 + PATTERNS),
        missing=_pick(rng, [0, 0.01, 0.1, 0.1, 0.5, 0.9]),
        in_blocks=bool(rng.random() < 0.3),
    )


def draw_filter_case(rng: np.random.Generator, most_items: int) -> windows.WindowCase:
    size = _log_uniform(rng, 1e5, max(1e5, most_items // 50))
    rows = _log_uniform(rng, 30, size / 30)
    dtype = _pick(rng, ["float32", "float64", "uint16", "uint8"])
    side, pattern = _log_uniform(rng, 2, 30), _pick(rng, ("normal",) * 4 + PATTERNS)
    return windows.WindowCase(
        (rows, size // rows), side, dtype, "median_filter", pattern=pattern, missing=0
    )


def draw_robust_case(rng: np.random.Generator, most_items: int) -> robust.RobustCase:
    size = _log_uniform(rng, 1e5, max(1e5, most_items // 20))
    lanes, axis = _log_uniform(rng, 1, size / 4), int(rng.integers(2))
    return robust.RobustCase(
        (size // lanes, lanes)[:: 1 - 2 * axis],
        axis,
        _pick(rng, ["float32", "float64", "float64", "uint16"]),
        _pick(rng, ["std", "mad_std", "weights", "weights"]),
        _pick(rng, ("normal",) * 4 + PATTERNS),
    )


def draw_container_job(rng: np.random.Generator, most_items: int) -> container_jobs.Job:
    family = _pick(rng, [*container_jobs.LIBRARIES, "order", "groups", "windows"])
    library = _pick(rng, container_jobs.LIBRARIES[family])
    size = _log_uniform(rng, 1e5, max(1e5, most_items // (50 if family == "boxes" else 10)))
    least = 30 if family == "boxes" else 1
    columns = _log_uniform(rng, least, size / 100 if least > 1 or "x" in library else 50)
    rows = size // columns
    values = Case(
        (rows, columns),
        0,
        _pick(rng, ["float32", "float64", "float64", "uint16", "int64"]),
        pattern=_pick(rng, ("normal",) * 4 + PATTERNS),
        missing=_pick(rng, [0, 0.01, 0.1, 0.1, 0.5, 0.9]),
    )
    if family == "windows" and library == "xarray":  # whose time for others grows with the window
        values = replace(values, dtype=_pick(rng, ["float32", "float64"]))
    extent = _log_uniform(rng, 2, 8 if family == "boxes" else min(rows / 2, 2000))
    can_accelerate = library in ("pandas", "xarray") and family not in ("where", "weights")
    is_accelerated = library in container_jobs.ONLY_ACCELERATED or (
        can_accelerate and bool(rng.integers(2))
    )
    return container_jobs.Job(family, library, values, extent, is_accelerated)


def draw_triangle(rng: np.random.Generator, most_items: int) -> Contest:
    size = _log_uniform(rng, 1e6, max(1e6, most_items // 2))
    short = _log_uniform(rng, 2, size**0.5) if rng.random() < 0.6 else int(size**0.5)
    rows, cols = rng.permutation([short, size // short]).tolist()
    side = _pick(rng, ["tril", "triu"])
    # Up to the far corner, but keeping at least a quarter of the matrix.
    offset = int(rng.integers(max(0, cols - rows) // 2, cols)) if side == "tril" else 0
    offset -= int(rng.integers(max(0, rows - cols) // 2, rows)) if side == "triu" else 0
    return other_contests.triangle(side, rows, cols, offset, _pick(rng, ["int32", "int64"]))


def draw_elementwise(rng: np.random.Generator, most_items: int) -> Contest:
    name = _pick(rng, other_contests.ELEMENTWISE)
    dtypes = other_contests.dtypes_of(name)
    shape = tuple(_split(rng, _log_uniform(rng, 1e5, max(1e5, most_items // 4)), 2))
    x = other_contests.operand(shape, _pick(rng, dtypes))
    other_shape = _pick(rng, [shape, shape, shape[1:], (shape[0], 1), ()])
    y = other_contests.operand(other_shape, _pick(rng, [x.dtype, x.dtype, _pick(rng, dtypes)]), 1)
    layout = _pick(rng, ["", "", "Fortran", "sliced"])
    if layout:
        x = np.asfortranarray(x) if layout == "Fortran" else np.repeat(x, 2, axis=1)[:, ::2]
    inputs = (x, y)[: other_contests.ufunc_of(name).nin]
    return other_contests.elementwise(name, *inputs, note=layout)


def draw(seed: int, cases: int, most_items: int) -> Iterator[tuple[str, Contest]]:
    """Each case has its own stream, so a longer sweep begins with a shorter one."""
    for index in range(cases):
        rng = np.random.default_rng([seed, index])
        family = rng.random()
        if family < 0.03:
            yield "sweep: triangles", draw_triangle(rng, most_items)
        elif family < 0.08:
            yield "sweep: elementwise", draw_elementwise(rng, most_items)
        elif family < 0.18:
            yield "sweep: groups", groups.against_peers(draw_group_case(rng, most_items))
        elif family < 0.28:
            yield "sweep: windows", windows.against_peers(draw_window_case(rng, most_items))
        elif family < 0.32:
            yield "sweep: filters", windows.against_peers(draw_filter_case(rng, most_items))
        elif family < 0.4:
            own = draw_robust_case(rng, most_items)
            yield (
                f"sweep: {'weights' if own.is_weighted else 'clipping'}",
                robust.against_peers(own),
            )
        elif family < 0.6:
            job = draw_container_job(rng, most_items)
            yield (
                f"sweep: {'accelerate' if job.is_accelerated else 'containers'}",
                container_jobs.against_its_library(job),
            )
        else:
            case = draw_order_case(rng, most_items)
            yield f"sweep: {'order' if case.size >= 100_000 else 'small'}", against_peers(case)
        SWITCH.turn(False)
