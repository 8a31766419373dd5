"""Writes the page that stands before both languages."""

import sys
from pathlib import Path

from install_steps import SDIST, code_blocks, invitation
from jinja2 import Template
from race_report import Report
from races import load_races

TEMPLATE = Path(__file__).parents[1] / "_templates/landing.html"


class BilingualReport(Report):
    """The headline picture, with Chinese beside each English word."""

    def __init__(self, races: dict) -> None:
        super().__init__(races, "en")
        self.chinese = Report(races, "zh_CN")

    def title(self, name: str, setting: str = "") -> str:
        return f'{super().title(name)} <span lang="zh">{self.chinese.title(name)}</span>'

    def label(self, key: str) -> str:
        return f"{super().label(key)} {self.chinese.label(key)}"


def main() -> None:
    site = Path(sys.argv[1])
    if not (site / "downloads" / SDIST).exists():
        sys.exit(f"The pages offer {SDIST}, which is not in {site / 'downloads'}.")
    page = Template(TEMPLATE.read_text("utf-8")).render(
        headline=BilingualReport(load_races()).part("headline"),
        invitation=invitation("", "en"),
        commands=code_blocks(),
    )
    (site / "index.html").write_text(page, "utf-8")


if __name__ == "__main__":
    main()
