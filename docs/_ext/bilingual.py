"""What a site in two languages needs beyond Sphinx: diagrams, and a catalog of prose."""

import html
import re
from collections.abc import Iterable
from pathlib import Path

from catalog import translate
from docutils import nodes
from sphinx.application import Sphinx
from sphinx.transforms import SphinxTransform
from sphinx.util.docutils import SphinxDirective

_SVG_TEXT = re.compile(r"(?<=>)[^<>]+(?=</(?:text|title)>)")


class TranslatingDirective(SphinxDirective):
    """For generated HTML, whose words Sphinx does not see."""

    def translate(self, text: str) -> str:
        return translate(text, self.config.language)

    def for_catalog(self, texts: Iterable[str]) -> list[nodes.Node]:
        if not self.env.config.extracting_messages:
            return []
        paragraphs = [nodes.paragraph(text, text, translatable=True) for text in texts]
        for paragraph in paragraphs:
            self.set_source_info(paragraph)
        return paragraphs


class Diagram(TranslatingDirective):
    """An SVG set into the page, so that it takes the theme's colours and the page's language."""

    required_arguments = 1

    def run(self) -> list[nodes.Node]:
        svg = Path(self.env.relfn2path(self.arguments[0])[1]).read_text(encoding="utf-8")
        shown = _SVG_TEXT.sub(lambda text: html.escape(self.translate(text[0])), svg)
        return [nodes.raw("", shown, format="html"), *self.for_catalog(_SVG_TEXT.findall(svg))]


def _has_prose(node: nodes.Node) -> bool:
    if isinstance(node, nodes.Text):
        return bool(re.search("[A-Za-z]{2}", node))
    return not isinstance(node, nodes.literal) and any(map(_has_prose, node.children))


class LeaveCodeAlone(SphinxTransform):
    """Keeps names, numbers and bare code out of the catalog."""

    default_priority = 19  # just before Sphinx translates

    def apply(self) -> None:
        is_api = self.env.docname.startswith("api/generated/")
        for node in self.document.findall(nodes.TextElement):
            if isinstance(node, nodes.Inline):
                continue  # Sphinx unwraps those that carry the attribute, which garbles signatures
            is_word = isinstance(node, nodes.term) and not re.search(r"\w \w", node.astext())
            is_name = is_api and (is_word or isinstance(node, nodes.title))
            if is_name or not _has_prose(node):
                node.setdefault("translatable", False)


class ExtractAltTexts(SphinxTransform):
    """Notebooks are not run for the catalog, so their plots are not there to give these."""

    default_priority = 18

    def apply(self) -> None:
        if not self.config.extracting_messages:
            return
        for cell in list(self.document.findall(nodes.container)):
            if image := cell.get("cell_metadata", {}).get("mystnb", {}).get("image"):
                paragraph = nodes.paragraph(image["alt"], image["alt"])
                paragraph.source, paragraph.line = cell.source, cell.line
                cell += paragraph


def _prepare(app: Sphinx) -> None:
    app.config.extracting_messages = app.builder.name == "gettext"


def setup(app: Sphinx) -> dict[str, bool]:
    app.add_config_value("extracting_messages", False, "")
    app.add_directive("diagram", Diagram)
    app.add_transform(ExtractAltTexts)
    app.add_transform(LeaveCodeAlone)
    app.connect("builder-inited", _prepare)
    return {"parallel_read_safe": True}
