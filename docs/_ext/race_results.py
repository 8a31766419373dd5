"""Directives that set the saved results into a page."""

from bilingual import TranslatingDirective
from docutils import nodes
from race_report import LABELS, MESSAGES, Report
from races import RESULTS, load_races
from sphinx.application import Sphinx


class RaceResults(TranslatingDirective):
    """One part of the report: `headline`, `summary`, `losses`, `peers`, `costs` or `runs`."""

    required_arguments = 1

    def run(self) -> list[nodes.Node]:
        part = Report(load_races(), self.config.language).part(self.arguments[0])
        return [nodes.raw("", part, format="html"), *self.for_catalog(MESSAGES)]


class SavedOutput(TranslatingDirective):
    """A text file of results, verbatim."""

    required_arguments = 1

    def run(self) -> list[nodes.Node]:
        path = RESULTS / self.arguments[0]
        text = path.read_text("utf-8") if path.exists() else self.translate(LABELS["none"])
        return [nodes.literal_block(text, text, language="text")]


def setup(app: Sphinx) -> dict[str, bool]:
    app.add_directive("race-results", RaceResults)
    app.add_directive("saved-output", SavedOutput)
    return {"parallel_read_safe": True}
