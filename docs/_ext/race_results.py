"""Charts and tables of the saved races. No word of a results file enters the catalog."""

import ast
import json
import math
import statistics
from collections import defaultdict
from collections.abc import Iterable
from html import escape
from pathlib import Path
from typing import Any

from bilingual import TranslatingDirective
from docutils import nodes
from sphinx.application import Sphinx

Row = dict[str, Any]
BENCHMARKS = Path(__file__).parents[2] / "benchmarks"
RESULTS = BENCHMARKS / "results"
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
MOST_BARS = 30
LABELS = {
    "none": "No results are saved.",
    "no losses": "No peer is faster in any saved case.",
    "wins": "Cases: {count}. Geometric mean {mean}, worst {worst}, best {best}. Lost: {lost}.",
    "costs": "Cases: {count}. Our time over the mark's: geometric mean {mean}, highest {best}.",
    "worst": "The chart shows the {count} worst cases.",
    "times": "All times",
    "case": "Case",
    "command": "Command",
    "date": "Date",
    "processor": "Processor",
    "cpus": "CPUs",
    "instruction set": "Instruction set",
    "threads": "Threads",
    "versions": "Versions",
}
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
    "sweep: elementwise": "Random elementwise ops",
    "sweep: triangles": "Random triangle indices",
}


def load_races() -> dict[str, Any]:
    paths = sorted(RESULTS.glob("*.json"), key=lambda path: path.stem)
    return {path.name: json.loads(path.read_text(encoding="utf-8")) for path in paths}


def is_cost(row: Row) -> bool:
    return row["best"] in MARKS or row["table"] == "overhead"


def factor(row: Row) -> float:
    """How many times faster than a peer, or how many times the cost of a mark."""
    ratio = row["seconds"][row["best"]] / row["seconds"]["fastops"]
    return 1 / ratio if is_cost(row) else ratio


def _times(value: float) -> str:
    return f"{value:,.{2 if value < 10 else 1}f}\N{MULTIPLICATION SIGN}"


def _duration(seconds: float) -> str:
    for unit, scale in (("s", 1), ("ms", 1e-3), ("µs", 1e-6)):
        if seconds >= scale:
            return f"{seconds / scale:.4g} {unit}"
    return f"{seconds * 1e9:.4g} ns"


def chart(rows: list[Row]) -> str:
    """Bars on a logarithmic scale, from a line at 1."""
    logs = [math.log2(factor(row)) for row in rows]
    low, high = min(-1, *logs), max(1, *logs)
    lines = []
    for row, log in zip(rows, logs, strict=True):
        kind = "cost" if is_cost(row) else "loss" if log < 0 else "win"
        left, width, one = (x / (high - low) for x in (min(log, 0) - low, abs(log), -low))
        lines.append(
            f'<div class="race-row"><span>{escape(row["case"])}</span><span class="race-track">'
            f'<i class="{kind}" style="left:{left:.1%};width:{width:.1%}"></i>'
            f'<b style="left:{one:.1%}"></b></span>'
            f"<span><strong>{_times(factor(row))}</strong> {escape(row['best'])}</span></div>"
        )
    return f'<div class="race">{"".join(lines)}</div>'


def table(rows: Iterable[Iterable[Any]], head: Iterable[str] = ()) -> str:
    def line(cells: Iterable[Any], tag: str) -> str:
        return "<tr>" + "".join(f"<{tag}>{escape(str(c))}</{tag}>" for c in cells) + "</tr>"

    top = f"<thead>{line(head, 'th')}</thead>" if head else ""
    return (
        f'<div class="pst-scrollable-table-container"><table class="table">{top}'
        f"<tbody>{''.join(line(row, 'td') for row in rows)}</tbody></table></div>"
    )


class RaceResults(TranslatingDirective):
    """One part of the page: `peers`, `losses`, `costs` or `runs`."""

    required_arguments = 1

    def run(self) -> list[nodes.Node]:
        races = load_races()
        part = getattr(self, self.arguments[0])(races) if races else self.paragraph("none")
        words = self.for_catalog([*LABELS.values(), *TITLES.values()])
        return [nodes.raw("", part, format="html"), *words]

    def label(self, key: str) -> str:
        return self.translate(LABELS[key]) if key in LABELS else key

    def paragraph(self, key: str, **values: Any) -> str:
        return f"<p>{escape(self.label(key).format(**values))}</p>"

    def tables(self, races: dict[str, Any], costs: bool) -> Iterable[tuple[str, list[Row]]]:
        groups = defaultdict(list)
        for file, race in races.items():
            for row in race["rows"]:
                if is_cost(row) == costs:
                    groups[file, row["table"]].append(row)
        for (file, name), rows in groups.items():
            run, title = races[file]["run"], TITLES.get(name)
            setting = f"{file}, {run['instruction set']}, {self.label('threads')}: {run['threads']}"
            title = self.translate(title) if title else name
            yield f'<p class="rubric">{escape(title)}</p><p>{escape(setting)}</p>', rows

    def report(self, heading: str, rows: list[Row]) -> str:
        factors, costs = [factor(row) for row in rows], is_cost(rows[0])
        text = heading + self.paragraph(
            "costs" if costs else "wins",
            count=len(rows),
            mean=_times(statistics.geometric_mean(factors)),
            worst=_times(min(factors)),
            best=_times(max(factors)),
            lost=sum(value < 1 for value in factors),
        )
        shown = rows
        if len(rows) > MOST_BARS:
            shown = sorted(rows, key=factor, reverse=costs)[: MOST_BARS // 2]
            text += self.paragraph("worst", count=len(shown))
        names = list(dict.fromkeys(name for row in rows for name in row["seconds"]))
        cells = (
            [row["case"]]
            + [_duration(row["seconds"][name]) if name in row["seconds"] else "" for name in names]
            for row in rows
        )
        return (
            f'{text}{chart(shown)}<details class="race-details">'
            f"<summary>{self.label('times')}</summary>"
            f"{table(cells, [self.label('case'), *names])}</details>"
        )

    def peers(self, races: dict[str, Any]) -> str:
        return "".join(self.report(*group) for group in self.tables(races, costs=False))

    def costs(self, races: dict[str, Any]) -> str:
        return "".join(self.report(*group) for group in self.tables(races, costs=True))

    def losses(self, races: dict[str, Any]) -> str:
        return "".join(
            heading + chart(lost)
            for heading, rows in self.tables(races, costs=False)
            if (lost := sorted((row for row in rows if factor(row) < 1), key=factor))
        ) or self.paragraph("no losses")

    def runs(self, races: dict[str, Any]) -> str:
        def show(value: Any) -> Any:
            return ", ".join(map(" ".join, value.items())) if isinstance(value, dict) else value

        return "".join(
            f'<p class="rubric">{escape(file)}</p>'
            + table((self.label(key), show(value)) for key, value in race["run"].items())
            for file, race in races.items()
        )


class SavedOutput(TranslatingDirective):
    """A text file of results, verbatim."""

    required_arguments = 1

    def run(self) -> list[nodes.Node]:
        path = RESULTS / self.arguments[0]
        text = path.read_text("utf-8") if path.exists() else self.translate(LABELS["none"])
        return [nodes.literal_block(text, text, language="text")]


def setup(app: Sphinx) -> dict[str, bool]:
    app.add_directive("race-results", RaceResults)
    app.add_directive("saved-output", SavedOutput)
    return {"parallel_read_safe": True}
