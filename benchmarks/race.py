"""Times fastops in turn with every installed peer, checks its results, and prints the ratios."""

import argparse
import datetime
import itertools
import json
import os
import platform
import re
import statistics
import sys
import warnings
from collections.abc import Iterable
from importlib import metadata
from pathlib import Path
from typing import Any

import fastops
from benchmarks import sweep
from benchmarks.tables import TABLES
from benchmarks.timing import Contest, in_turn

LIBRARIES = (
    "numpy", "bottleneck", "numbagg", "reducers", "fastpercentile", "torch", "polars", "scipy",
    "astropy", "xarray", "pandas", "dask", "duckdb", "flox", "opencv-python-headless", "diplib",
    "scikit-learn", "pyarrow",
)  # fmt: skip
DEFAULT_TABLES = ("median", "quantile", "groups", "rolling", "small", "triangles")
Row = dict[str, Any]


def processor() -> str:
    info = Path("/proc/cpuinfo")
    fields = dict(re.findall(r"(.+?)\s*: (.+)", info.read_text())) if info.exists() else {}
    if "model name" not in fields:
        return platform.processor() or platform.machine()
    return f"{fields['model name']} (family {fields['cpu family']}, model {fields['model']})"


def describe_run() -> dict[str, Any]:
    installed = {dist.name.lower(): dist.version for dist in metadata.distributions()}
    settings = [f"{key}={value}" for key, value in os.environ.items() if key.startswith("FASTOPS_")]
    return {
        "command": " ".join([*settings, "python -m benchmarks.race", *sys.argv[1:]]),
        "date": datetime.date.today().isoformat(),
        "processor": processor(),
        "cpus": os.cpu_count(),
        "instruction set": fastops.get_instruction_set(),
        "threads": fastops.get_num_threads(),
        "versions": {"python": platform.python_version(), "fastops": fastops.__version__}
        | {name: installed[name] for name in LIBRARIES if name in installed},
    }


def measure(table: str, contest: Contest) -> Row | None:
    if len(contest.contestants) < 2:
        print(f"{contest.label}: no installed peer can do this")
        return None
    seconds = in_turn(contest.contestants, ("fastops",), contest.rounds)
    best = min(seconds.keys() - {"fastops"}, key=seconds.__getitem__)
    return {
        "table": table,
        "case": contest.label,
        "size": contest.size,
        "best": best,
        "ratio": round(seconds[best] / seconds["fastops"], 3),
        "seconds": {name: float(f"{value:.4g}") for name, value in seconds.items()},
    } | ({} if contest.memory is None else {"memory": contest.memory})


def show(row: Row) -> None:
    ours, theirs = row["seconds"]["fastops"], row["seconds"][row["best"]]
    scale, unit = (1e9 / row["size"], "ns/item") if row["size"] >= 100_000 else (1e6, "us")
    print(
        f"{row['ratio']:7.2f}x {ours * scale:9.3f} vs {theirs * scale:9.3f} {unit:7} "
        f"{row['best']:14} {row['case']}",
        flush=True,
    )


def summarise(table: str, rows: list[Row]) -> None:
    ratios = [row["ratio"] for row in rows]
    lag = max(row["seconds"]["fastops"] - row["seconds"][row["best"]] for row in rows)
    memory = [row["memory"] for row in rows if "memory" in row]
    print(
        f"{table}: {len(rows)} cases, geometric mean {statistics.geometric_mean(ratios):.2f}x, "
        f"worst {min(ratios):.2f}x, 2x or more in {sum(r >= 2 for r in ratios) / len(rows):.1%}"
        + (f", at most {lag * 1e6:.1f} us behind" if lag > 0 else "")
        + (f", scratch at most {max(memory):.0%} of the promise" if memory else "")
    )


def run_tables(names: Iterable[str]) -> list[Row]:
    rows = []
    for name in names:
        print(f"\n{TABLES[name].__doc__}")
        found = []
        for contest in TABLES[name]():
            if row := measure(name, contest):
                found.append(row)
                show(row)
        if found:
            summarise(name, found)
        rows += found
    return rows


def run_sweep(seed: int, cases: int, most_items: int) -> list[Row]:
    rows = []
    for done, (table, contest) in enumerate(sweep.draw(seed, cases, most_items)):
        print(f"\r{done}/{cases} {contest.label[:90]:90}", end="", file=sys.stderr, flush=True)
        rows += filter(None, [measure(table, contest)])
    rows.sort(key=lambda row: (row["table"], row["ratio"]))
    for table, group in itertools.groupby(rows, key=lambda row: row["table"]):
        print(f"\n\n{table}, worst first")
        for row in (found := list(group)):
            show(row)
        summarise(table, found)
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.race", description=__doc__)
    parser.add_argument(
        "tables",
        nargs="*",
        metavar="TABLE",
        help=f"all, or some of {', '.join(TABLES)} (default: {' '.join(DEFAULT_TABLES)})",
    )
    parser.add_argument("--sweep", type=int, metavar="SEED", help="draw cases at random instead")
    parser.add_argument("--cases", type=int, default=300, help="of a sweep (default: %(default)s)")
    parser.add_argument("--most-items", type=int, default=10**8, help="in a case of a sweep")
    parser.add_argument("--save", type=Path, metavar="FILE", help="write the results as JSON")
    args = parser.parse_args()
    names = list(TABLES) if args.tables == ["all"] else args.tables or DEFAULT_TABLES
    if unknown := set(names) - set(TABLES):
        parser.error(f"no table is named {', '.join(unknown)}")

    warnings.simplefilter("ignore")  # peers warn of NaN
    run = describe_run()
    for key, value in run.items():
        text = ", ".join(map(" ".join, value.items())) if isinstance(value, dict) else value
        print(f"{key}: {text}")
    print("Each row: the best other time over ours, both times, whose that is, and the case.")
    if args.sweep is None:
        rows = run_tables(names)
    else:
        rows = run_sweep(args.sweep, args.cases, args.most_items)
    if args.save:
        lines = ",\n".join(json.dumps(row) for row in rows)
        args.save.write_text(f'{{"run": {json.dumps(run)},\n"rows": [\n{lines}\n]}}\n')


if __name__ == "__main__":
    main()
