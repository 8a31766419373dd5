"""Charts and tables of the saved races, as HTML. No word of a results file enters the catalog."""

import math
import re
from collections.abc import Iterable
from html import escape
from typing import Any

from catalog import translate
from races import (
    FAMILIES,
    SWEEP,
    TITLES,
    Result,
    families,
    group_by,
    mean_factor,
    mean_over_numpy,
    results_of,
)

HEADLINE_FAMILIES = ("Medians", "Quantiles", "Groups", "Moving windows")
NOT_TIMED = "\N{EN DASH}"
LABELS = {
    "none": "No results are saved.",
    "no losses": "No peer is faster in any saved case.",
    "headline": "How many times faster: geometric means, on a log scale.",
    "over numpy": "vs NumPy",
    "over peer": "vs best peer",
    "wins": "Cases: {count}. Geometric mean {mean}, worst {worst}, best {best}. Lost: {lost}.",
    "costs": "Cases: {count}. Our time over the mark's: geometric mean {mean}, highest {best}.",
    "losses": "Lost: {lost} of {count}, at worst {worst}.",
    "sweep": "Random cases: {name}",
    "family": "Family",
    "count": "Cases",
    "mean": "Mean",
    "worst": "Worst",
    "lost": "Lost",
    "case": "Case",
    "command": "Command",
    "date": "Date",
    "processor": "Processor",
    "cpus": "CPUs",
    "instruction set": "Instruction set",
    "threads": "Threads",
    "versions": "Versions",
}
MESSAGES = [*LABELS.values(), *TITLES.values(), *FAMILIES]


def times(value: float) -> str:
    return f"{value:,.{2 if value < 10 else 1 if value < 100 else 0}f}\N{MULTIPLICATION SIGN}"


def _duration(seconds: float) -> str:
    for unit, scale in (("s", 1), ("ms", 1e-3), ("µs", 1e-6)):
        if seconds >= scale:
            return f"{seconds / scale:.4g} {unit}"
    return f"{seconds * 1e9:.4g} ns"


def _anchor(family: str, setting: str) -> str:
    return "family-" + re.sub(r"\W+", "-", f"{family} {setting}".lower()).strip("-")


def chart(results: list[Result]) -> str:
    """Bars on a logarithmic scale, from a line at 1."""
    logs = [math.log2(result.factor) for result in results]
    low, high = min(-1, *logs), max(1, *logs)
    lines = []
    for result, log in zip(results, logs, strict=True):
        kind = "cost" if result.is_cost else "loss" if result.is_loss else "win"
        left, width, one = (x / (high - low) for x in (min(log, 0) - low, abs(log), -low))
        lines.append(
            f'<div class="race-row"><span>{escape(result.case)}</span><span class="race-track">'
            f'<i class="{kind}" style="left:{left:.1%};width:{width:.1%}"></i>'
            f'<b style="left:{one:.1%}"></b></span>'
            f"<span><strong>{times(result.factor)}</strong> {escape(result.rival)}</span></div>"
        )
    return f'<div class="race">{"".join(lines)}</div>'


def _table(rows: Iterable[Iterable[str]], head: Iterable[str] = (), kind: str = "") -> str:
    """Its cells are HTML."""

    def line(cells: Iterable[str], tag: str) -> str:
        return "<tr>" + "".join(f"<{tag}>{cell}</{tag}>" for cell in cells) + "</tr>"

    top = f"<thead>{line(head, 'th')}</thead>" if head else ""
    return (
        f'<div class="pst-scrollable-table-container"><table class="table {kind}">{top}'
        f"<tbody>{''.join(line(row, 'td') for row in rows)}</tbody></table></div>"
    )


def _folded(title: str, note: str, content: str) -> str:
    return (
        f'<details class="race-details"><summary><strong>{title}</strong> <span>{note}</span>'
        f"</summary>{content}</details>"
    )


class Report:
    """Every method gives HTML, in which the words of a results file are escaped."""

    def __init__(self, races: dict[str, Any], language: str) -> None:
        self.races, self.language, self.results = races, language, results_of(races)

    def label(self, key: str, **values: Any) -> str:
        text = translate(LABELS[key], self.language).format(**values) if key in LABELS else key
        return escape(text)

    def title(self, name: str, setting: str = "") -> str:
        """Of a family or a table."""
        if name in FAMILIES or name in TITLES:
            text = escape(translate(TITLES.get(name, name), self.language))
        elif name.startswith(SWEEP):
            text = self.label("sweep", name=name.removeprefix(SWEEP))
        else:
            text = escape(name)
        return f"{text} <code>{escape(setting)}</code>" if setting else text

    def figures(self, key: str, results: list[Result]) -> str:
        factors = [result.factor for result in results]
        return self.label(
            key,
            count=len(results),
            mean=times(mean_factor(results)),
            worst=times(min(factors)),
            best=times(max(factors)),
            lost=sum(result.is_loss for result in results),
        )

    def part(self, name: str) -> str:
        return getattr(self, name)() or f"<p>{self.label('none')}</p>"

    def headline(self) -> str:
        """The same means as in `summary`, with NumPy's where it has the function."""
        found = families(self.results)
        bars = {
            family: {"numpy": mean_over_numpy(results), "peer": mean_factor(results)}
            for family in HEADLINE_FAMILIES
            if (results := found.get((family, "")))
        }
        if not bars:
            return ""
        top = max(2, *(value for own in bars.values() for value in own.values() if value))
        rows = "".join(
            f'<div class="headline-row"><span>{self.title(family)}</span><div>'
            + "".join(
                f'<div><i class="over-{rival}" style="--share:{max(0, math.log(value, top)):.3f}"'
                f' role="img" aria-label="{self.label(f"over {rival}")}"></i>'
                f"<strong>{times(value)}</strong></div>"
                for rival, value in own.items()
                if value
            )
            + "</div></div>"
            for family, own in bars.items()
        )
        legend = "".join(
            f'<span><i class="over-{rival}"></i>{self.label(f"over {rival}")}</span> '
            for rival in ("numpy", "peer")
        )
        return (
            f'<figure class="headline"><div class="headline-legend">{legend}</div>{rows}'
            f"<figcaption>{self.label('headline')}</figcaption></figure>"
        )

    def summary(self) -> str:
        rows = [
            [
                f'<a href="results.html#{_anchor(*key)}">{self.title(*key)}</a>',
                times(mean_factor(results)),
                times(min(result.factor for result in results)),
                str(len(results)),
                str(sum(result.is_loss for result in results)),
            ]
            for key, results in families(self.results).items()
        ]
        head = [self.label(key) for key in ("family", "mean", "worst", "count", "lost")]
        return _table(rows, head, "race-summary") if rows else ""

    def losses(self) -> str:
        found = families(self.results)
        lists = "".join(
            _folded(self.title(*key), self.figures("losses", results), chart(lost))
            for key, results in found.items()
            if (lost := sorted((r for r in results if r.is_loss), key=lambda r: r.factor))
        )
        return lists or (f"<p>{self.label('no losses')}</p>" if found else "")

    def tables(self, results: Iterable[Result]) -> str:
        parts = []
        for (file, table), own in group_by(results, lambda r: (r.file, r.table)).items():
            names = list(dict.fromkeys(name for result in own for name in result.seconds))
            cells = (
                [escape(result.case)]
                + [
                    _duration(result.seconds[n]) if n in result.seconds else NOT_TIMED
                    for n in names
                ]
                for result in own
            )
            all_times = _table(cells, [self.label("case"), *map(escape, names)])
            note = f"{self.figures('costs' if own[0].is_cost else 'wins', own)} {escape(file)}"
            parts.append(_folded(self.title(table, own[0].setting), note, chart(own) + all_times))
        return "".join(parts)

    def peers(self) -> str:
        return "".join(
            f'<h3 id="{_anchor(*key)}">{self.title(*key)}</h3>{self.tables(results)}'
            for key, results in families(self.results).items()
        )

    def costs(self) -> str:
        return self.tables(result for result in self.results if result.is_cost)

    def runs(self) -> str:
        def show(value: Any) -> str:
            is_list = isinstance(value, dict)
            return escape(", ".join(map(" ".join, value.items())) if is_list else str(value))

        return "".join(
            f'<p class="rubric">{escape(file)}</p>'
            + _table(((self.label(k), show(v)) for k, v in race["run"].items()), kind="race-run")
            for file, race in self.races.items()
        )
