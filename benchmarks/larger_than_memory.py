"""Exact medians of data that does not fit: a mapped file under a cap, and Zarr on Dask."""

import argparse
import os
import resource
import signal
import tempfile
import threading
import time
from pathlib import Path
from typing import Any

import numpy as np

import fastops

CHUNK = 2**22  # float32 items


def chunk_values(index: int) -> np.ndarray:
    """Noise on a trend, with a tenth missing: data that approximate methods get wrong."""
    rng = np.random.default_rng(index)
    values = rng.standard_normal(CHUNK, np.float32) + np.float32(index**2 / 1000)
    values[::10] = np.nan
    return values


def assert_is_lower_median(value: float, chunks: int) -> None:
    """By counting, which shares nothing with fastops."""
    below = through = present = 0
    for values in map(chunk_values, range(chunks)):
        below += np.count_nonzero(values < value)
        through += np.count_nonzero(values <= value)
        present += np.count_nonzero(values == values)
    assert below <= (present - 1) // 2 < through, f"{value} is not the median"


def mapped_file(folder: Path, gigabytes: float) -> None:
    chunks = round(gigabytes * 1e9 / (4 * CHUNK))
    path = folder / "stack.f32"
    with path.open("wb") as file:
        for index in range(chunks):
            chunk_values(index).astype(">f4").tofile(file)
    size = path.stat().st_size
    resource.setrlimit(resource.RLIMIT_DATA, (size // 4, resource.RLIM_INFINITY))
    print(f"{size / 1e9:.1f} GB of big-endian float32, data segment capped at {size / 4e9:.1f} GB")
    stack = np.memmap(path, ">f4", "r", shape=(chunks, CHUNK))
    results = {}
    for axis in (None, 0, 1):
        start = time.perf_counter()
        results[axis] = fastops.nanquantile(stack, 0.5, axis, method="lower")
        print(f"  axis={axis}: {time.perf_counter() - start:.2f} s")
    assert_is_lower_median(results[None], chunks)
    for axis, part in ((0, np.s_[:, 1:10]), (1, np.s_[:3])):
        want = np.nanquantile(stack[part], 0.5, axis, method="lower")
        np.testing.assert_array_equal(results[axis][part[-1] if axis == 0 else part], want)
    print("  the results are exact")


def _peak_bytes() -> int:
    """Not `ru_maxrss`, which a worker inherits from its parent."""
    return int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) * 1024


def _timed_median(client: Any, x: Any, label: str) -> float:
    lazy = fastops.nanmedian(x, mode="min")
    start = time.perf_counter()
    value = lazy.compute()
    seconds, peak = time.perf_counter() - start, max(client.run(_peak_bytes).values())
    print(
        f"  {label}: {x.nbytes / 1e9:.2f} GB in {seconds:.1f} s, {len(lazy.dask)} tasks, "
        f"largest worker so far {peak / 1e6:.0f} MB, median {value}"
    )
    return value


def zarr_on_dask(folder: Path, gigabytes: float) -> None:
    import dask
    import dask.array
    import distributed
    import zarr

    chunks = round(gigabytes * 1e9 / (4 * CHUNK))
    store = zarr.create_array(
        folder / "x.zarr", shape=(chunks * CHUNK,), chunks=(CHUNK,), dtype="f4", compressors=None
    )
    for index in range(chunks):
        store[index * CHUNK : (index + 1) * CHUNK] = chunk_values(index)
    limit = store.nbytes // 8
    print(f"Zarr store of {store.nbytes / 1e9:.1f} GB, two workers of {limit / 1e6:.0f} MB each")
    with (
        distributed.LocalCluster(
            n_workers=2, threads_per_worker=1, memory_limit=limit, host="127.0.0.1",
            dashboard_address=None,
        ) as cluster,
        distributed.Client(cluster) as client,
    ):  # fmt: skip
        x = dask.array.from_zarr(store)
        fastops.nanmedian(x[: 4 * CHUNK]).compute()  # the workers import what they need
        _timed_median(client, x[: chunks // 10 * CHUNK], "a tenth")
        start = time.perf_counter()
        value = _timed_median(client, x, "all")
        # Well into the second run, one worker dies without a word.
        victim = min(client.run(os.getpid).values())
        delay = 0.6 * (time.perf_counter() - start)
        threading.Timer(delay, os.kill, (victim, signal.SIGKILL)).start()
        again = _timed_median(client, x, "losing a worker")
        assert victim not in client.run(os.getpid).values(), "the worker outlived the run"
        assert again == value
    assert_is_lower_median(value, chunks)
    print("  the results are exact")


def groups_on_dask(folder: Path, gigabytes: float) -> None:
    import dask.array
    import distributed
    import zarr

    days, side = 360, 500
    tiles = round(gigabytes * 1e9 / (4 * days * side * 50))
    shape = (days, tiles * 50, side)
    store = zarr.create_array(
        folder / "x.zarr", shape=shape, chunks=(40, 50, side), dtype="f4", compressors=None
    )
    for tile in range(tiles):
        store[:, tile * 50 : (tile + 1) * 50] = np.resize(chunk_values(tile), (days, 50, side))
    months = np.arange(days) % 12
    print(f"Zarr stack of {store.nbytes / 1e9:.1f} GB in 12 interleaved groups, on two workers")
    with (
        distributed.LocalCluster(
            n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
        ) as cluster,
        distributed.Client(cluster) as client,
    ):
        stack = dask.array.from_zarr(store)
        for label, x in (("a tenth", stack[:, : tiles // 10 * 50]), ("all", stack)):
            start = time.perf_counter()
            fastops.nanmedian(fastops.grouped(x, months, 0)).to_zarr(folder / f"{label}.zarr")
            seconds, peak = time.perf_counter() - start, max(client.run(_peak_bytes).values())
            print(
                f"  {label}: {x.nbytes / 1e9:.2f} GB in {seconds:.1f} s, "
                f"largest worker so far {peak / 1e6:.0f} MB"
            )
    expected = np.nanmedian(store[5::12, -1, 1:10], 0)
    np.testing.assert_allclose(zarr.open(folder / "all.zarr")[5, -1, 1:10], expected, 1e-6)
    print("  a sample of the results is right")


def main() -> None:
    runs = {"memmap": mapped_file, "dask": zarr_on_dask, "groups": groups_on_dask}
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks.larger_than_memory", description=__doc__
    )
    parser.add_argument("run", choices=runs)
    parser.add_argument("--gigabytes", type=float, default=4.0, help="(default: %(default)s)")
    parser.add_argument("--folder", type=Path, help="where to put the temporary data")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory(dir=args.folder) as folder:
        runs[args.run](Path(folder), args.gigabytes)


if __name__ == "__main__":
    main()
