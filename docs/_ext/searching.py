"""Adds to the search index: Chinese terms, and the words in search-words.toml."""

import logging
import re
import tomllib
from pathlib import Path

import jieba
from docutils import nodes
from sphinx import addnodes
from sphinx.application import Sphinx
from sphinx.search.zh import SearchChinese

DOCS = Path(__file__).parents[1]
TERMS = set(re.findall("[\u4e00-\u9fff]+", (DOCS / "guide/glossary.md").read_text("utf-8")))
SEARCH_WORDS = tomllib.loads((DOCS / "search-words.toml").read_text("utf-8"))


class SearchWithGlossary(SearchChinese):
    """Finds the glossary's terms however jieba cuts a sentence, those of one character too."""

    language_name = "English"  # the search page looks for a stemmer of this name

    def split(self, input: str) -> list[str]:
        return super().split(input) + [term for term in TERMS if term in input]

    def word_filter(self, stemmed_word: str) -> bool:
        return stemmed_word in TERMS or super().word_filter(stemmed_word)


def _add_search_words(app: Sphinx, doctree: nodes.document, docname: str) -> None:
    """As main index entries, which rank first. It is too late for them to enter the index page."""
    entries = [
        ("single", word, target.partition("#")[2], "main", None)
        for target, words in SEARCH_WORDS.items()
        if target.partition("#")[0] == docname
        for word in words
    ]
    if entries and app.builder.format == "html":
        doctree.append(addnodes.index(entries=entries))


def setup(app: Sphinx) -> dict[str, bool]:
    jieba.setLogLevel(logging.WARNING)
    app.add_search_language(SearchWithGlossary)
    app.connect("doctree-resolved", _add_search_words)
    return {"parallel_read_safe": True}
