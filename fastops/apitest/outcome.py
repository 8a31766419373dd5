"""What can become of a case, and how that is worded."""

from enum import Enum
from typing import NamedTuple

_MAX_CAUSE = 500


class Outcome(Enum):
    PASS = "Pass"
    REFUSED = "refused"  # by fastops and by the reference, which is a pass
    SKIP = "Skip"
    ACCURACY_ERROR = "accuracy error"
    ERROR = "error"
    PARSE_ERROR = "parse error"
    TIMEOUT = "timeout"
    CRASH = "crash"

    @property
    def is_failure(self) -> bool:
        return self not in (Outcome.PASS, Outcome.REFUSED, Outcome.SKIP)


class Verdict(NamedTuple):
    outcome: Outcome
    cause: str = ""

    def line(self, config: str) -> str:
        """One line, on which the user's text cannot act as a terminal's control codes."""
        tag = Outcome.PASS if self.outcome is Outcome.REFUSED else self.outcome
        text = f"[{tag.value}] {config}"
        if self.cause:
            text += f"  # {shorten(self.cause, _MAX_CAUSE)}"
        return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def shorten(text: str, length: int) -> str:
    return text if len(text) <= length else f"{text[:length]}..."


def describe(error: BaseException) -> str:
    return f"{type(error).__name__}: {error}"
