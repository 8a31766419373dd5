"""The checks on the catalog."""

import pytest
from babel.messages import Catalog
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
