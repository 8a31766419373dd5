"""What a reader sees and does on the built site."""

import io
import json
import re
import tarfile
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect
from race_report import times
from races import families, load_races, mean_factor, mean_over_numpy, results_of
from searching import SEARCH_WORDS

DOCS = Path(__file__).parents[1]
SITE = DOCS / "_build/html"
NOTEBOOKS = sorted(DOCS.glob("notebooks/*.ipynb"))
SIZES = {"desktop": {"width": 1280, "height": 800}, "phone": {"width": 390, "height": 844}}
both_sizes = pytest.mark.parametrize("size", SIZES)
both_languages = pytest.mark.parametrize("language", ["en", "zh_CN"])
RESULTS = results_of(load_races())


@both_sizes
@pytest.mark.parametrize("path", ["index.html", "en/index.html", "zh_CN/index.html"])
def test_first_screen_has_the_picture_and_the_command(page, size, path):
    page.set_viewport_size(SIZES[size])
    page.goto(path)
    commands = page.locator(".install [data-shell=sh] pre")
    for part in (page.locator("p", has_text="pandas").first, page.locator(".headline"), commands):
        expect(part).to_be_in_viewport(ratio=0.99)
    assert commands.evaluate("pre => pre.scrollWidth <= pre.clientWidth")
    medians = families(RESULTS)["Medians", ""]
    expect(page.locator(".headline-row").first.locator("strong")).to_have_text(
        [times(mean_over_numpy(medians)), times(mean_factor(medians))]
    )


@pytest.mark.parametrize("path", ["index.html", "zh_CN/index.html", "en/tutorials.html"])
def test_commands_name_the_package_that_is_offered(page, copy, download, path):
    page.goto(path)
    name, package = download(page.locator(".install a.package"))
    with tarfile.open(fileobj=io.BytesIO(package)) as sdist:
        metadata = sdist.extractfile(f"{name.removesuffix('.tar.gz')}/PKG-INFO").read().decode()
    page.locator(".install summary").click()
    for shell in ("sh", "PowerShell"):
        commands = copy(page.locator(f".install [data-shell={shell}]"))
        file, extra = re.search(r'pip install "?\./([^\s\[]+)(?:\[(\w+))?', commands).groups()
        assert file == name
        assert extra is None or f"Provides-Extra: {extra}\n" in metadata


def test_copied_example_has_no_prompts_or_output(page, copy):
    page.goto("en/index.html")
    code = copy(page.locator(".highlight-pycon .highlight"))
    assert code.startswith("import numpy as np\n")
    assert "array([2.5" not in code
    compile(code, "copied", "exec")


@both_languages
def test_notebooks_can_be_read_and_downloaded(page, download, language):
    for path in NOTEBOOKS:
        page.goto(f"{language}/notebooks/{path.stem}.html")
        assert download(page.locator("a.notebook-download")) == (path.name, path.read_bytes())
        fits = "all => all.map(pre => pre.scrollWidth <= pre.clientWidth)"
        assert set(page.locator(".cell pre").evaluate_all(fits)) == {True}, path.name
        words = "[\u4e00-\u9fff]{2}" if language == "zh_CN" else r"\w+ \w+ \w+"
        alts = page.locator(".cell_output img").evaluate_all("all => all.map(img => img.alt)")
        assert alts
        assert all(re.search(words, alt) for alt in alts), alts


@both_languages
def test_performance_is_short_and_lists_every_loss(page, language):
    page.goto(f"{language}/guide/performance.html")
    assert page.evaluate("document.documentElement.scrollHeight < 5 * innerHeight")
    shown = page.locator("#where-we-lose .race-row > :first-child").all_text_contents()
    assert sorted(shown) == sorted(result.case for result in RESULTS if result.is_loss)
    page.locator(".race-summary a").last.click()
    expect(page.locator("h3:target")).to_be_in_viewport()
    assert page.locator(".race-row").count() == len(RESULTS)
    titles = page.locator(".race-details summary").all_text_contents()
    assert len(set(titles)) == len(titles)


def test_drawer_closes_after_a_tap(page):
    page.set_viewport_size(SIZES["phone"])
    page.goto("en/guide/windows.html")
    page.locator("button.secondary-toggle").click()
    drawer = page.locator("#pst-secondary-sidebar-modal")
    drawer.get_by_text("With groups").click()
    expect(drawer).to_be_hidden()
    expect(page.locator("#with-groups h2")).to_be_in_viewport()


def luminance(colour):
    shares = np.array(colour[:3], float) / 255
    linear = np.where(shares <= 0.04045, shares / 12.92, ((shares + 0.055) / 1.055) ** 2.4)
    return linear @ [0.2126, 0.7152, 0.0722]


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_signature_reached_from_search_is_legible(page, scheme):
    page.emulate_media(color_scheme=scheme)
    page.goto("en/search.html?q=nanmedian")
    page.locator('#search-results a[href$="#fastops.nanmedian"]').first.click()
    signature = page.locator("dt.sig:target")
    pixels = Image.open(io.BytesIO(signature.screenshot())).convert("RGB")
    _, background = max(pixels.getcolors(pixels.width * pixels.height))
    colours = signature.locator(".pre").evaluate_all(
        "all => all.map(e => getComputedStyle(e).color)"
    )
    assert colours
    for colour in set(colours):
        dark, light = sorted(map(luminance, (re.findall(r"[\d.]+", colour), background)))
        assert (light + 0.05) / (dark + 0.05) >= 4.5, colour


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
        ("zh_CN", "分组的中值", "groups.html"),
        ("zh_CN", "缺失值掩码", "missing.html"),
        ("zh_CN", "nanmad", "fastops.nanmad.html"),
        ("en", "medians", "fastops.nanmedian.html"),
    ],
)
def test_search(page, language, query, found):
    page.goto(f"{language}/search.html?q={query}")
    expect(page.locator(f'#search-results a[href*="{found}"]').first).to_be_visible()


FIRST_RESULTS = {
    "en": {
        "cloud": "1-cloud-free",
        "Satellite": "1-cloud-free",
        "remote sensing": "1-cloud-free",
        "moving median": "guide/windows",
        "How do I compute a moving median?": "guide/windows",
        "median filter": "#despiking",
        "despike": "#despiking",
        "groupby": "guide/groups",
        "percentile": "percentile",
    },
    "zh_CN": {
        "如何计算中位数": "fastops.nanmedian",
        "中值": "fastops.nanmedian",
        "轴": "guide/quickstart",
        "遥感": "1-cloud-free",
        "移动中位数怎么算": "guide/windows",
        "中值滤波": "#despiking",
        "去尖峰": "#despiking",
        "groupby": "guide/groups",
        "百分位数": "#percentiles",
    },
}


@both_languages
def test_search_puts_the_right_page_first(page, language):
    for query, found in FIRST_RESULTS[language].items():
        page.goto(f"{language}/search.html?q={query}")
        first = page.locator("#search-results a").first
        expect(first, query).to_have_attribute("href", re.compile(found))


def test_chinese_search_needs_every_word(page):
    page.goto("zh_CN/search.html?q=广播轴中位数")
    expect(page.locator("p.search-summary")).not_to_be_empty()
    found = " ".join(page.locator("#search-results li > a").all_text_contents())
    assert "nanmedian" in found
    assert "bitwise" not in found


@both_languages
def test_search_words_lead_somewhere(language):
    for target in SEARCH_WORDS:
        name, _, section = target.partition("#")
        html = (SITE / language / f"{name}.html").read_text("utf-8")
        assert not section or f'id="{section}"' in html


def test_search_from_the_header(page):
    page.goto("zh_CN/index.html")
    page.locator("button.search-button__button:visible").first.click()
    page.locator("#pst-search-dialog input").fill("中位数")
    page.keyboard.press("Enter")
    expect(page.locator('#search-results a[href*="fastops.median.html"]').first).to_be_visible()


@both_languages
def test_signature_is_intact(page, language):
    page.goto(f"{language}/api/generated/fastops.nanmedian.html")
    expect(page.locator("dt.sig")).to_contain_text("nanmedian(x, axis=None, keepdim=False,")


@both_languages
def test_pages_fit_a_phone(page, language):
    page.set_viewport_size(SIZES["phone"])
    long_names = ("nanquantile", "right_shift", "percentile_filter", "SparseCooTensor", "_stats")
    patterns = ["index.html", "guide/*.html", "notebooks/*.html", "api/index.html"]
    for pattern in patterns + [f"api/generated/*{name}.html" for name in long_names]:
        for path in sorted((SITE / language).glob(pattern)):
            page.goto(str(path.relative_to(SITE)))
            assert page.evaluate("document.documentElement.scrollWidth <= innerWidth"), path.name
            # The theme hides what overflows an article, so the page's width does not show it.
            parts = page.locator("article :is(h1, dt.sig span, .autosummary td), .prev-next-title")
            cut = "all => all.filter(e => e.getBoundingClientRect().right > innerWidth)"
            assert not parts.evaluate_all(f"{cut}.map(e => e.outerHTML)"), path.name


def test_asv_draws_graphs(page):
    assert json.loads((SITE / "benchmarks/index.json").read_text())["graph_param_list"]
    page.goto("index.html")
    page.get_by_text("Benchmark history").click()
    page.locator('a[href="#suites.Sizes.time_call"]').first.click()
    expect(page.locator("#main-graph canvas").first).to_be_visible()
    page.wait_for_function("$('#main-graph').data('plot').getData().some(s => s.data.length)")
