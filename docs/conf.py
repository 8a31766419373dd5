"""Sphinx settings. The Makefile builds each language from these same sources."""

import sys
from pathlib import Path

import fastops

DOCS = Path(__file__).parent
sys.path.insert(0, str(DOCS / "_ext"))

project = "fastops"
release = fastops.__version__
extensions = [
    "sphinx.ext.autodoc",
    "sphinx.ext.autosummary",
    "numpydoc",
    "myst_nb",
    "sphinx_copybutton",
    "bilingual",
    "install_steps",
    "race_results",
    "searching",
]
exclude_patterns = ["_build", "_templates", "node_modules", "tests", "**/.*", ".*"]
templates_path = ["_templates"]
default_role = "literal"
smartquotes = False

autodoc_typehints = "none"
autodoc_member_order = "bysource"
numpydoc_show_class_members = False

myst_heading_anchors = 3
nb_execution_mode = "cache"
nb_execution_cache_path = str(DOCS / "_build" / "notebooks")
nb_execution_raise_on_error = True
nb_execution_show_tb = True
nb_execution_timeout = 120
nb_merge_streams = True

copybutton_selector = "div.highlight pre:not(.cell_output pre)"
copybutton_prompt_text = r">>> |\.\.\. |\$ "
copybutton_prompt_is_regexp = True

locale_dirs = ["locale"]
gettext_compact = "fastops"  # one catalog, so a sentence that docstrings share is translated once

html_theme = "pydata_sphinx_theme"
html_title = "fastops"
html_static_path = ["_static"]
html_css_files = ["site.css", "first-screen.css"]
html_js_files = ["site.js", "search.js"]
html_show_copyright = html_show_sourcelink = html_copy_source = False
html_sidebars = {"index": [], "**": ["sidebar-nav-bs"]}
html_theme_options = {
    "navbar_align": "left",
    "navbar_persistent": ["search-button-field", "language-switch"],
    "secondary_sidebar_items": ["page-toc"],
    "article_header_end": ["notebook-download"],
    "footer_start": ["translation-note"],
    "footer_end": [],
}


def skip_op_methods(app, what, name, member, skip, options):
    """Each op is a method of tensors too, and has its own page already."""
    return (name in fastops.__all__ and member is getattr(fastops, name)) or None


def setup(app):
    app.connect("autodoc-skip-member", skip_op_methods)
