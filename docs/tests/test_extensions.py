"""The checks on the catalog, and the arithmetic of the performance page."""

import sys
from pathlib import Path

import pytest
from babel.messages import Catalog

sys.path.insert(0, str(Path(__file__).parents[1] / "_ext"))

import race_results
from catalog import find_faults


@pytest.mark.parametrize(
    ("english", "chinese", "flags", "faults"),
    [
        ("Use `x`.", "使用 `x`。", [], []),
        ("Use `x`.", "", [], ["missing"]),
        ("Use `x`.", "使用 `x`。", ["fuzzy"], ["fuzzy"]),
        ("Use `x`.", "使用 `y`。", [], ["lacks"]),
        ("Older text", "旧文", [], ["missing", "unused"]),
    ],
)
def test_catalog_faults(english, chinese, flags, faults):
    template, catalog = Catalog(), Catalog()
    template.add("Use `x`.")
    catalog.add(english, chinese, flags=flags)
    assert [fault.split()[0].rstrip(":") for fault in find_faults(catalog, template)] == faults


@pytest.mark.parametrize(
    ("table", "best", "kind", "figure"),
    [
        ("small", "bottleneck", "loss", "0.25"),
        ("reads", "a.max", "cost", "4.00"),
        ("overhead", "numpy", "cost", "4.00"),
    ],
)
def test_only_a_peer_can_beat_us(table, best, kind, figure):
    row = {"table": table, "case": "<x>", "best": best, "seconds": {"fastops": 4.0, best: 1.0}}
    chart = race_results.chart([row])
    assert f'class="{kind}"' in chart
    assert f"<strong>{figure}" in chart
    assert "&lt;x&gt;" in chart
