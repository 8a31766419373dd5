"""Every example in the docstrings and the guide runs, and the site leaves no public name out."""

import doctest
import inspect
import json
import re
from pathlib import Path

import astropy.stats
import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import ndimage, signal, stats

import fastops
from fastops._core.methods import METHODS

DOCS = Path(__file__).parents[1]
PUBLIC = {
    f"{module.__name__}.{name}": getattr(module, name)
    for module in (fastops, fastops.ndimage, fastops.numpy, fastops.sparse, fastops.static)
    for name in module.__all__
    if not inspect.ismodule(getattr(module, name))
}
PAGES = [
    p for p in (DOCS / "index.md", *sorted(DOCS.glob("guide/*.md"))) if "```pycon" in p.read_text()
]


def run(text, name, names):
    test = doctest.DocTestParser().get_doctest(text, names, name, name, 0)
    failed, attempted = doctest.DocTestRunner().run(test)
    assert attempted
    assert not failed


@pytest.mark.parametrize("name", PUBLIC)
def test_docstring(name):
    run(inspect.getdoc(PUBLIC[name]), name, {"np": np, "fastops": fastops})


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_page(page):
    run(re.sub(r"(?m)^```.*$", "", page.read_text()), page.name, {})


@pytest.mark.parametrize("language", ["en", "zh_CN"])
def test_every_public_name_has_a_page(language):
    pages = (DOCS / "_build/html" / language / "api/generated").glob("*.html")
    assert {page.stem for page in pages} == set(PUBLIC)


@pytest.mark.parametrize("path", sorted(DOCS.glob("notebooks/*.ipynb")), ids=lambda path: path.name)
def test_notebook_is_stored_clean_and_shown_with_plots(path):
    assert not any(cell.get("outputs") for cell in json.loads(path.read_text())["cells"])
    for language in ("en", "zh_CN"):
        page = DOCS / "_build/html" / language / "notebooks" / f"{path.stem}.html"
        assert re.search(r'<img [^>]*src="../_images/', page.read_text())


@pytest.mark.parametrize(
    "name", [name for name in PUBLIC if re.search("(quantile|percentile)$", name)]
)
def test_every_method_is_listed(name):
    entry = re.search(r"method : .*\n((?: .*\n)+)", inspect.getdoc(PUBLIC[name]))[1]
    assert set(re.findall(r'``"(\w+)"``', entry)) == set(METHODS)


def migration_rows():
    table = (DOCS / "guide/migrating.md").read_text("utf-8").split("## ")[1]
    rows = re.findall(r"(?m)^\| (\w+) \| `(.+)` \| `(.+)` \|$", table)
    assert rows
    return rows


@pytest.mark.parametrize(("library", "there", "here"), migration_rows())
def test_migrated_call_gives_the_same_values(library, there, here):
    x = np.random.default_rng(0).standard_t(2, (40, 6))
    values, columns = x.ravel(), {"k": np.arange(x.size) % 7, "v": x.ravel()}
    hours = pd.date_range("2024", periods=x.size, freq="h")
    names = {
        "pandas": {"s": pd.Series(values, hours), "df": pd.DataFrame(columns)},
        "polars": {"s": pl.Series(values), "df": pl.DataFrame(columns)},
        "SciPy": {"x": x, "ndimage": ndimage, "signal": signal, "stats": stats},
        "astropy": {"x": x, "stats": astropy.stats},
    }[library] | {"fastops": fastops}
    want, got = (
        np.ma.array(eval(call, names), dtype=float).filled(np.nan) for call in (there, here)
    )
    np.testing.assert_allclose(got, want, atol=1e-12, strict=True)
