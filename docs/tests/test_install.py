"""Downloads the package, and runs the commands that a page's button copies, in an empty folder."""

import os
import subprocess
from functools import cache
from pathlib import Path

import pytest

DOCS = Path(__file__).parents[1]
PAGES = ["index.html"] + [
    f"{language}/{source.relative_to(DOCS).with_suffix('.html').as_posix()}"
    for source in (DOCS / "index.md", *sorted(DOCS.glob("guide/*.md")))
    if "```{install}\n```" in source.read_text("utf-8")
    for language in ("en", "zh_CN")
]


@pytest.fixture(scope="module")
def install(request, tmp_path_factory):
    """Pages that offer the same file and the same commands share one build."""

    @cache
    def run(name, package, commands):
        folder = request.config.getoption("--install-into") or tmp_path_factory.mktemp("install")
        folder.mkdir(parents=True, exist_ok=True)
        assert not any(folder.iterdir()), "the folder is in use, or two pages differ"
        (folder / name).write_bytes(package)
        environment = {key: value for key, value in os.environ.items() if key != "PYTHONPATH"}
        where = "python -c 'import fastops; print(fastops.__file__)'"
        return folder.resolve(), subprocess.run(
            ["sh", "-ec", f"{commands}\n{where}"],
            cwd=folder,
            env=environment,
            capture_output=True,
            text=True,
        )

    return run


@pytest.mark.parametrize("path", PAGES)
def test_install_from_the_words_of_a_page(page, copy, download, install, path):
    page.goto(path)
    name, package = download(page.locator(".install a.package"))
    folder, done = install(name, package, copy(page.locator(".install [data-shell=sh]")))
    assert done.returncode == 0, done.stdout[-3000:] + done.stderr[-3000:]
    assert "The results are identical." in done.stdout
    assert Path(done.stdout.splitlines()[-1]).is_relative_to(folder / ".venv")
