"""The `install` directive: the package that the site offers, and the commands that install it."""

from html import escape
from typing import ClassVar

from bilingual import TranslatingDirective
from catalog import translate
from docutils import nodes
from sphinx.application import Sphinx

import fastops

SDIST = f"fastops_array-{fastops.__version__}.tar.gz"
INVITATION = "Download {file}, and run this in its folder:"


def commands(extra: str = "", module: str = "fastops demo") -> dict[str, str]:
    package = f'"./{SDIST}[{extra}]"' if extra else f"./{SDIST}"
    return {
        "sh": "python3 -m venv .venv\n"
        ". .venv/bin/activate\n"
        f"pip install {package}\n"
        f"python -m {module}",
        # PowerShell's default policy refuses the script that activates an environment.
        "PowerShell": "py -m venv .venv\n"
        f".venv\\Scripts\\pip install {package}\n"
        f".venv\\Scripts\\python -m {module}",
    }


def invitation(root: str, language: str) -> str:
    link = f'<a class="package" href="{root}downloads/{SDIST}" download>{SDIST}</a>'
    return escape(translate(INVITATION, language)).format(file=link)


def code_blocks(**options: str) -> str:
    sh, powershell = (
        f'<div class="highlight" data-shell="{shell}"><pre>{escape(text)}</pre></div>'
        for shell, text in commands(**options).items()
    )
    return f"{sh}<details><summary>PowerShell</summary>{powershell}</details>"


class Install(TranslatingDirective):
    """`extra` is installed too, and `module` is run in place of the demo."""

    option_spec: ClassVar = {"extra": str, "module": str}

    def run(self) -> list[nodes.Node]:
        root = "../" * (1 + self.env.docname.count("/"))
        steps = f"<p>{invitation(root, self.config.language)}</p>{code_blocks(**self.options)}"
        html = nodes.raw("", f'<div class="install">{steps}</div>', format="html")
        return [html, *self.for_catalog([INVITATION])]


def setup(app: Sphinx) -> dict[str, bool]:
    app.add_directive("install", Install)
    return {"parallel_read_safe": True}
