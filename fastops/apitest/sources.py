"""Finds the config lines in files."""

import glob
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

SAMPLE = Path(__file__).with_name("sample.txt")


class Line(NamedTuple):
    text: str
    source: str
    number: int


def matching_files(patterns: str) -> Iterator[Path]:
    """The patterns are separated by commas."""
    for pattern in filter(None, map(str.strip, patterns.split(","))):
        paths = sorted(filter(Path.is_file, map(Path, glob.glob(pattern, recursive=True))))
        if not paths:
            raise FileNotFoundError(f"no file matches {pattern!r}")
        yield from paths


def lines_of_file(path: Path) -> Iterator[Line]:
    # A stray byte then costs its own line at most.
    return lines_of(path.read_text("utf-8", "replace"), str(path))


def lines_of(content: str, source: str) -> Iterator[Line]:
    for number, line in enumerate(content.split("\n"), 1):
        text = line.lstrip("\ufeff").strip()  # files that were joined have a BOM in the middle
        if text and not text.startswith("#"):
            yield Line(text, source, number)
