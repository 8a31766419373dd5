"""The figures of the site are what they say, whatever results are saved."""

import json
import math
import re
import runpy
from pathlib import Path

import pytest
from race_report import NOT_TIMED, Report
from races import BENCHMARKS, RESULTS

GUIDE = Path(__file__).parents[1] / "guide"
PARTS = ("headline", "summary", "losses", "peers", "costs", "runs")


def race(*rows, command="python -m benchmarks.race"):
    """Each row is a table, a case, and the rivals' times, where ours is 1."""
    rows = [{"table": t, "case": c, "seconds": {"fastops": 1.0, **s}} for t, c, s in rows]
    return {"run": {"command": command}, "rows": rows}


def report(*rows, language="en"):
    return Report({"race.json": race(*rows)}, language)


@pytest.mark.parametrize(
    ("table", "rivals", "figure"),
    [
        ("small", {"bottleneck": 0.25, "numpy": 9}, "0.25"),
        ("overhead", {"numpy": 0.17}, "0.17"),
        ("accelerate_small", {"unedited": 0.994}, "0.99"),
        ("logical", {"np.equal": 0.1, "numpy": 0.5}, "0.50"),
        ("elementwise", {"numpy": 0.996}, None),
        ("reads", {"a.max": 0.25}, None),
    ],
)
def test_a_loss_is_a_peer_that_is_faster(table, rivals, figure):
    losses = report((table, "a", rivals), ("median", "b", {"numpy": 2})).losses()
    assert re.findall(r"<strong>([\d.]+)", losses) == ([figure] if figure else [])


def test_a_cost_is_our_time_over_the_marks():
    assert "<strong>4.00" in report(("reads", "a", {"a.max": 0.25})).costs()


def test_headline_is_of_the_unrestricted_runs():
    races = {
        "a.json": race(("median", "a", {"numpy": 1}), command="FASTOPS_CPU=avx2 python"),
        "b.json": race(
            ("median", "a", {"numpy": 10, "polars": 2}), ("median", "b", {"numpy": 40, "sort": 8})
        ),
        "c.json": race(("groups", "a", {"pandas": 3})),
    }
    headline = Report(races, "en").headline()
    assert re.findall(r"<strong>([\d.]+)", headline) == ["20.0", "4.00", "3.00"]


def test_a_peer_that_was_not_timed_has_a_dash():
    tables = report(("median", "a", {"numpy": 2}), ("median", "b", {"sort": 2})).peers()
    assert tables.count(f"<td>{NOT_TIMED}</td>") == 2


@pytest.mark.parametrize("language", ["en", "zh_CN"])
@pytest.mark.parametrize("table", ["<x>", "sweep: <x>"])
def test_unknown_words_are_shown_as_text(language, table):
    own = report((table, "<x>", {"<x>": 0.5}), language=language)
    for part in ("summary", "losses", "peers"):
        assert "&lt;x&gt;" in own.part(part)
        assert "<x>" not in own.part(part)


@pytest.mark.parametrize("part", PARTS)
def test_no_results(part):
    assert Report({}, "en").part(part) == "<p>No results are saved.</p>"


def test_the_method_is_that_of_the_timer():
    timer = runpy.run_path(BENCHMARKS / "timing.py")
    text = " ".join((GUIDE / "performance.md").read_text("utf-8").split())
    assert f"median of {timer['ROUNDS']} rounds, or of {timer['HEADLINE_ROUNDS']} in" in text
    assert f"is {timer['OUT_OF_THE_RACE']} times the best peer's" in text


def test_the_words_of_cases_are_defined():
    workloads = runpy.run_path(BENCHMARKS / "workloads.py")
    defined = set(re.findall("`(.+?)`", (GUIDE / "results.md").read_text("utf-8")))
    used = {*workloads["PATTERNS"], *workloads["LAYOUTS"], "3q", "blocks", "nodata", "mask"}
    assert used - defined == {"normal", "C"}  # which no name spells out


def test_history_is_of_fastops_alone_on_the_same_cases():
    suites = json.loads((RESULTS / "asv/benchmarks.json").read_text())
    commits = [json.loads(path.read_text()) for path in RESULTS.glob("asv/*/*-py*.json")]
    assert len(commits) > 1
    for commit in commits:
        for name, (values, params, version, *_) in commit["results"].items():
            assert "library" not in suites[name]["param_names"]
            assert (params, version) == (suites[name]["params"], suites[name]["version"])
            assert all(value is not None and math.isfinite(value) for value in values), name
