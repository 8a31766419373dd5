"""Every example in the docstrings and the guide runs, and the site leaves no public name out."""

import doctest
import inspect
import json
import re
from pathlib import Path

import numpy as np
import pytest

import fastops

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
