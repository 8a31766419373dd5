"""The built site in headless Chromium, served locally, with every other address refused."""

import shutil
import sys
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

DOCS = Path(__file__).parents[1]
sys.path.insert(0, str(DOCS / "_ext"))
expect.set_options(timeout=20_000)


class QuietHandler(SimpleHTTPRequestHandler):
    def log_message(self, *args):
        pass


def pytest_addoption(parser):
    parser.addoption("--install-into", type=Path, help="an empty folder that keeps the install")


@pytest.fixture(scope="session")
def site():
    handler = partial(QuietHandler, directory=DOCS / "_build/html")
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/"
        server.shutdown()


@pytest.fixture(scope="session")
def browser():
    path = shutil.which("google-chrome") or shutil.which("chromium")
    assert path, "the browser tests need chromium or google-chrome"
    with sync_playwright() as playwright:
        # Playwright's own routing would turn the cache off, and slow every page.
        only_local = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
        yield playwright.chromium.launch(executable_path=path, args=[only_local])


@pytest.fixture
def page(browser, site):
    faults = []

    def check(request):
        if not request.url.startswith(site):
            faults.append(request.url)

    with browser.new_context(
        base_url=site,
        viewport={"width": 1280, "height": 800},
        permissions=["clipboard-read", "clipboard-write"],
    ) as context:
        context.on("request", check)
        page = context.new_page()
        page.on("pageerror", lambda error: faults.append(error.message))
        yield page
    assert not faults


@pytest.fixture
def copy(page):
    """Presses the button of a code block, and gives the clipboard."""

    def press(block):
        block.locator("button.copybtn").click()
        return page.evaluate("navigator.clipboard.readText()")

    return press


@pytest.fixture
def download(page):
    """Follows a link, and gives the name and bytes of the file that the browser saves."""

    def follow(link):
        with page.expect_download() as started:
            link.click()
        return started.value.suggested_filename, started.value.path().read_bytes()

    return follow
