"""Keeps the Chinese catalog in step with the English text, which Sphinx alone does not check."""

import argparse
import re
import sys
from functools import cache
from pathlib import Path

from babel.messages import Catalog
from babel.messages.pofile import read_po, write_po

PATH = Path(__file__).parents[1] / "locale/zh_CN/LC_MESSAGES/fastops.po"


def read(path: Path) -> Catalog:
    with path.open("rb") as file:
        return read_po(file, abort_invalid=True)


@cache
def _chinese() -> dict[str, str]:
    return {message.id: message.string for message in read(PATH)}


def translate(text: str, language: str) -> str:
    return _chinese()[text] if language == "zh_CN" else text


def _code(text: str) -> set[str]:
    return set(re.findall(r"`+([^`]+)`+", text)) | set(re.findall(r"\]\((.+?)\)", text))


def find_faults(catalog: Catalog, template: Catalog) -> list[str]:
    faults = []
    for text in (message.id for message in template if message.id):
        message = catalog.get(text)
        if message is None or not message.string:
            faults.append(f"missing: {text}")
        elif message.fuzzy:
            faults.append(f"fuzzy: {text}")
        elif lost := _code(text) - _code(message.string):
            faults.append(f"lacks the code or link {sorted(lost)}: {text}")
    return faults + [f"unused: {m.id}" for m in catalog if m.id and m.id not in template]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("action", choices=("check", "update"))
    parser.add_argument("template", type=Path)
    args = parser.parse_args()
    catalog, template = read(PATH), read(args.template)
    if args.action == "update":
        catalog.update(template, update_creation_date=False)
        for message in catalog:
            message.flags &= {"fuzzy"}  # Babel takes "10% of" for a format string
        with PATH.open("wb") as file:
            write_po(file, catalog, width=0, no_location=True, ignore_obsolete=True)
    if faults := find_faults(catalog, template):
        print(*faults, sep="\n", file=sys.stderr)
        print(
            f"\n{len(faults)} entries need work. After `make -C docs catalog`, translate the empty "
            f"and fuzzy entries of {PATH} and delete their fuzzy marks.",
            file=sys.stderr,
        )
        sys.exit(args.action == "check")


if __name__ == "__main__":
    main()
