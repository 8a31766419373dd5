"""The saved races as figures: which family a case is in, who its rivals are, and who won."""

import ast
import json
import statistics
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

BENCHMARKS = Path(__file__).parents[2] / "benchmarks"
RESULTS = BENCHMARKS / "results"
# These do an easier job, or are fastops itself. Any other name is a peer, and can beat us.
MARKS = {
    "clean",
    "bare",
    "a.max",
    "np.sort",
    "np.full",
    "np.equal",
    "ten calls",
    "a tenth of the window",
}
SWEEP = "sweep: "
TITLES = {
    node.name: ast.get_docstring(node)
    for node in ast.parse((BENCHMARKS / "tables.py").read_text(encoding="utf-8")).body
    if isinstance(node, ast.FunctionDef) and node.decorator_list
} | {
    "sweep: order": "Random order statistics, from 100,000 elements",
    "sweep: small": "Random order statistics, below 100,000 elements",
    "sweep: groups": "Random groups",
    "sweep: windows": "Random windows",
    "sweep: filters": "Random median filters",
    "sweep: clipping": "Random sigma clipping",
    "sweep: weights": "Random weighted medians",
    "sweep: containers": "Random jobs through a container",
    "sweep: accelerate": "Random unedited calls",
    "sweep: elementwise": "Random elementwise ops",
    "sweep: triangles": "Random triangle indices",
}
# A table that is not listed is a family by itself.
FAMILIES = {
    "Medians": ("median",),
    "Quantiles": ("quantile", "quantile_counts"),
    "Median absolute deviation": ("mad",),
    "Order statistics of random shapes": ("sweep: order",),
    "Groups": ("groups", "sweep: groups"),
    "Moving windows": ("rolling", "spans", "sweep: windows"),
    "Moving MAD, against a moving median": ("rolling_mad",),
    "Median filters": ("filters", "sweep: filters"),
    "Sigma clipping": ("clipping", "sweep: clipping"),
    "Weights": ("weights", "sweep: weights"),
    "Containers, against their own libraries": (
        "containers",
        "group_views",
        "window_views",
        "arrow_and_sparse",
        "dask",
        "sweep: containers",
    ),
    "Unedited code under accelerate()": ("accelerate", "sweep: accelerate"),
    "Small calls under accelerate()": ("accelerate_small",),
    "Small calls, and the import": ("small", "overhead", "sweep: small"),
    "Gradients": ("backward",),
    "Triangle indices": ("triangles", "sweep: triangles"),
    "Elementwise ops": ("elementwise", "logical", "sweep: elementwise"),
}
_FAMILY_OF = {table: family for family, tables in FAMILIES.items() for table in tables}


@dataclass(frozen=True)
class Result:
    """One case of one file."""

    file: str
    setting: str  # the variables that restricted the run, such as FASTOPS_CPU=avx2
    table: str
    case: str
    seconds: dict[str, float]

    @property
    def family(self) -> str:
        return _FAMILY_OF.get(self.table, self.table)

    @property
    def is_cost(self) -> bool:
        return self.seconds.keys() <= MARKS | {"fastops"}

    @property
    def rival(self) -> str:
        """The fastest peer, or if there is none the fastest mark."""
        names = (n for n in self.seconds if n != "fastops" and (self.is_cost or n not in MARKS))
        return min(names, key=self.seconds.__getitem__)

    def speedup_over(self, name: str) -> float:
        return self.seconds[name] / self.seconds["fastops"]

    @property
    def factor(self) -> float:
        """How many times faster than the peer, or how many times the cost of the mark."""
        speedup = self.speedup_over(self.rival)
        return 1 / speedup if self.is_cost else speedup

    @property
    def is_loss(self) -> bool:
        return not self.is_cost and round(self.factor, 2) < 1


def load_races(folder: Path = RESULTS) -> dict[str, Any]:
    paths = sorted(folder.glob("*.json"), key=lambda path: path.stem)
    return {path.name: json.loads(path.read_text(encoding="utf-8")) for path in paths}


def results_of(races: dict[str, Any]) -> list[Result]:
    """In the order of the families, with the restricted runs last."""
    results = []
    for file, race in races.items():
        words = race["run"]["command"].split()
        setting = " ".join(word for word in words if word.startswith("FASTOPS_"))
        results += [
            Result(file, setting, row["table"], row["case"], row["seconds"]) for row in race["rows"]
        ]
    places = {table: place for place, table in enumerate(_FAMILY_OF)}
    return sorted(results, key=lambda r: (r.setting, places.get(r.table, len(places))))


def group_by(results: Iterable[Result], key: Callable[[Result], Any]) -> dict[Any, list[Result]]:
    groups = defaultdict(list)
    for result in results:
        groups[key(result)].append(result)
    return groups


def families(results: Iterable[Result]) -> dict[tuple[str, str], list[Result]]:
    """The cases that have a peer, by family and setting."""
    return group_by((r for r in results if not r.is_cost), lambda r: (r.family, r.setting))


def mean_factor(results: Iterable[Result]) -> float:
    return statistics.geometric_mean(result.factor for result in results)


def mean_over_numpy(results: list[Result]) -> float | None:
    """None unless NumPy ran every case, so that both means are of the same cases."""
    if all("numpy" in result.seconds for result in results):
        return statistics.geometric_mean(result.speedup_over("numpy") for result in results)
    return None
