"""Runs other libraries' medians and quantiles on fastops' kernels, in code that is not edited."""

from collections import Counter
from typing import Any, Self

from fastops._accelerate import switch
from fastops._accelerate.patches import count_calls


class Acceleration:
    """What `accelerate` has done. Print it for a table, or use it in a ``with`` statement.

    Examples
    --------
    >>> with fastops.accelerate() as calls:
    ...     _ = np.median([1.0, 2.0]), np.median([1j, 2j])
    >>> calls
    fastops is off
    numpy.median: 1 taken, 1 passed on
        1  dtype complex128
    """

    def __init__(self) -> None:
        self._was_on = switch.turn_on()
        self._outer_states: list[bool] = []
        self._first: Counter[tuple[str, str]] = switch.STATE.counts_before
        self._last: Counter[tuple[str, str]] | None = None

    def __enter__(self) -> Self:
        self._outer_states.append(switch.turn_on() and (self._was_on or bool(self._outer_states)))
        if len(self._outer_states) == 1:
            self._first, self._last = count_calls(), None
        return self

    def __exit__(self, *error: object) -> None:
        if not self._outer_states.pop():
            switch.turn_off()
        if not self._outer_states:
            self._last, self._was_on = count_calls(), True

    def stop(self) -> None:
        """Restore every function, however often `accelerate` was called."""
        switch.turn_off()
        self._last = count_calls() if self._last is None else self._last

    def _counts(self) -> Counter[tuple[str, str]]:
        return (count_calls() if self._last is None else self._last) - self._first

    @property
    def taken(self) -> dict[str, int]:
        """For each function, the number of calls that ran on fastops."""
        return {name: count for (name, reason), count in self._counts().items() if not reason}

    @property
    def passed_on(self) -> dict[str, dict[str, int]]:
        """For each function, the number of calls that went to the original, by reason."""
        found: dict[str, dict[str, int]] = {}
        for (name, reason), count in self._counts().most_common():
            if reason:
                found.setdefault(name, {})[reason] = count
        return found

    def __repr__(self) -> str:
        taken, passed_on = self.taken, self.passed_on
        lines = [f"fastops is {'on' if switch.STATE.is_on else 'off'}"]
        for name in sorted(taken.keys() | passed_on.keys()):
            reasons = passed_on.get(name, {})
            lines.append(f"{name}: {taken.get(name, 0)} taken, {sum(reasons.values())} passed on")
            lines += [f"{count:5}  {reason}" for reason, count in reasons.items()]
        lines += [f"{name}: left alone, as {why}" for name, why in switch.STATE.left_alone.items()]
        return "\n".join(lines)


def accelerate() -> Acceleration:
    """Run the medians and quantiles of NumPy, pandas and other libraries on fastops, unedited.

    It takes effect at once, in every thread, for libraries that are imported before or after. Each
    call still gives what its library gives, and those that fastops does not cover go to the
    original. ``%load_ext fastops`` does the same in a notebook.

    Returns
    -------
    Acceleration
        The calls since fastops was switched on. As a context manager, it counts those in its block,
        and then restores the state before.

    Examples
    --------
    >>> with fastops.accelerate() as calls:
    ...     np.nanpercentile([1.0, np.nan, 3.0], 25)
    np.float64(1.5)
    >>> calls.taken
    {'numpy.nanpercentile': 1}
    """
    return Acceleration()


def load_ipython_extension(shell: Any) -> None:
    switch.turn_on()


def unload_ipython_extension(shell: Any) -> None:
    switch.turn_off()
