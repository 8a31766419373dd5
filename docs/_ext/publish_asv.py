"""Publishes the saved asv results into the site, without the network."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

DOCS = Path(__file__).resolve().parents[1]
MODULES = DOCS / "node_modules"
# The name at the end of each CDN address in asv's page, and the same file in package.json's modules
SCRIPTS = {
    "jquery-3.3.1.min.js": "jquery/dist/jquery.min.js",
    "jquery.flot.min.js": "flot-charts/jquery.flot.js",
    "jquery.flot.time.min.js": "flot-charts/jquery.flot.time.js",
    "jquery.flot.selection.min.js": "flot-charts/jquery.flot.selection.js",
    "jquery.flot.categories.min.js": "flot-charts/jquery.flot.categories.js",
    "jquery.flot.orderBars.js": "flot-orderbars/js/jquery.flot.orderBars.js",
    "stupidtable.min.js": "stupid-table-plugin/stupidtable.min.js",
    "md5.min.js": "blueimp-md5/js/md5.min.js",
    "bootstrap.min.js": "bootstrap/dist/js/bootstrap.min.js",
    "bootstrap.min.css": "bootstrap/dist/css/bootstrap.min.css",
}


def bundle_scripts(site: Path) -> None:
    def copy(link: re.Match[str]) -> str:
        shutil.copy(MODULES / SCRIPTS[link[1]], site / "vendor" / link[1])
        return f'"vendor/{link[1]}"'

    (site / "vendor").mkdir()
    shutil.copytree(MODULES / "bootstrap/dist/fonts", site / "fonts")
    for page in site.glob("*.html"):
        cdn_link = r'"https://[^"]+/([^"/]+)"\s+integrity="[^"]+"\s+crossorigin="anonymous"'
        page.write_text(re.sub(cdn_link, copy, page.read_text("utf-8")), "utf-8")


def main() -> None:
    site = Path(sys.argv[1]).resolve()  # which asv deletes first
    command = [sys.executable, "-m", "asv", "publish", "--no-pull", "--html-dir", str(site)]
    subprocess.run(command, cwd=DOCS.parent, check=True, stdout=sys.stderr)
    if MODULES.exists():
        bundle_scripts(site)
    else:
        print("asv's pages will load scripts from CDNs. To bundle them, see CONTRIBUTING.md.")


if __name__ == "__main__":
    main()
