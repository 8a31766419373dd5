"""The built site in headless Chromium, served locally, with every other address refused."""

import json
import shutil
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

SITE = Path(__file__).parents[1] / "_build/html"
SIZES = {"desktop": {"width": 1400, "height": 900}, "phone": {"width": 375, "height": 740}}
both_sizes = pytest.mark.parametrize("size", SIZES)
expect.set_options(timeout=20_000)


@pytest.fixture(scope="module")
def site():
    handler = partial(SimpleHTTPRequestHandler, directory=SITE)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/"
        server.shutdown()


@pytest.fixture(scope="module")
def browser():
    path = shutil.which("google-chrome") or shutil.which("chromium")
    assert path, "the browser tests need chromium or google-chrome"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)


@pytest.fixture
def page(browser, site):
    faults = []

    def refuse(route):
        faults.append(route.request.url)
        route.abort()

    with browser.new_context(base_url=site, viewport=SIZES["desktop"]) as context:
        context.route(lambda url: not url.startswith(site), refuse)
        page = context.new_page()
        page.on("pageerror", lambda error: faults.append(error.message))
        yield page
    assert not faults


@both_sizes
@pytest.mark.parametrize(
    "path", ["guide/missing.html#zero-size-arrays", "api/generated/fastops.nanmedian.html"]
)
def test_switch_stays_on_the_page(page, site, size, path):
    page.set_viewport_size(SIZES[size])
    page.goto(f"en/{path}")
    for language, words in (("zh_CN", "零尺寸"), ("en", "Zero")):
        page.locator("a.language-switch:visible").click()
        expect(page).to_have_url(f"{site}{language}/{path}")
        expect(page.locator("article.bd-article")).to_contain_text(words)


@pytest.mark.parametrize(
    ("language", "query", "found"),
    [
        ("zh_CN", "中位数", "fastops.nanmedian.html"),
        ("zh_CN", "缺失值掩码", "missing.html"),
        ("zh_CN", "nanmad", "fastops.nanmad.html"),
        ("en", "medians", "fastops.nanmedian.html"),
    ],
)
def test_search(page, language, query, found):
    page.goto(f"{language}/search.html?q={query}")
    expect(page.locator(f'#search-results a[href*="{found}"]').first).to_be_visible()


def test_search_from_the_header(page):
    page.goto("zh_CN/index.html")
    page.locator("button.search-button__button:visible").first.click()
    page.locator("#pst-search-dialog input").fill("中位数")
    page.keyboard.press("Enter")
    expect(page.locator('#search-results a[href*="fastops.median.html"]').first).to_be_visible()


@pytest.mark.parametrize("language", ["en", "zh_CN"])
def test_signature_is_intact(page, language):
    page.goto(f"{language}/api/generated/fastops.nanmedian.html")
    expect(page.locator("dt.sig")).to_contain_text("nanmedian(x, axis=None, keepdim=False,")


@pytest.mark.parametrize("language", ["en", "zh_CN"])
def test_pages_fit_a_phone(page, language):
    page.set_viewport_size(SIZES["phone"])
    for pattern in ("guide/*.html", "notebooks/*.html", "api/generated/*nanquantile.html"):
        for path in sorted((SITE / language).glob(pattern)):
            page.goto(str(path.relative_to(SITE)))
            assert page.evaluate("document.documentElement.scrollWidth <= innerWidth"), path.name


def test_asv_draws_graphs(page):
    assert json.loads((SITE / "benchmarks/index.json").read_text())["graph_param_list"]
    page.goto("index.html")
    page.get_by_text("Benchmark history").click()
    page.locator('a[href="#suites.Sizes.time_call"]').first.click()
    expect(page.locator("#main-graph canvas").first).to_be_visible()
    page.wait_for_function("$('#main-graph').data('plot').getData().some(s => s.data.length)")
