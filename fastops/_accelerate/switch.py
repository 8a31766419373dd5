"""Puts the patches of the table in place as their libraries arrive, and takes them away."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from fastops._accelerate.patches import Patch, count_calls, make_patch
from fastops._accelerate.table import TABLE
from fastops._core.imports import load, when_imported


@dataclass
class _State:
    is_on: bool = False
    patches: dict[str, Patch] = field(default_factory=dict)  # all that were ever made
    watches: list[Callable[[], None]] = field(default_factory=list)  # each ends its own
    counts_before: Counter[tuple[str, str]] = field(default_factory=Counter)
    left_alone: dict[str, str] = field(default_factory=dict)


STATE = _State()


def _patch_library(library: str, module: Any) -> None:
    """It may run within the user's import, which a version that we do not know must not break."""
    translations, rows = TABLE[library]
    for path, translation in rows.items():
        name = f"{library}.{path}"
        try:
            if name not in STATE.patches:
                translate = getattr(load(f"{__package__}.{translations}"), translation)
                STATE.patches.setdefault(name, make_patch(library, module, path, translate))
        except (ImportError, AttributeError) as error:
            STATE.left_alone[name] = f"this version is not supported ({error})"
        else:
            STATE.patches[name].install()


def turn_on() -> bool:
    """Whether it was on already."""
    was_on, STATE.is_on = STATE.is_on, True
    if not was_on:
        STATE.counts_before = count_calls()
        for library in TABLE:
            STATE.watches.append(when_imported(library, partial(_patch_library, library)))
    return was_on


def turn_off() -> None:
    STATE.is_on = False
    while STATE.watches:
        STATE.watches.pop()()
    for patch in list(STATE.patches.values()):
        patch.remove()
