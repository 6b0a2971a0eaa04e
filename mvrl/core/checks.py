"""Checks of single arguments, with messages that say what to change."""

import math
import warnings
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from numbers import Integral, Real
from typing import Any


class NotApplicable(ValueError):
    """A method cannot apply to this data at all. A sweep stores the trial as skipped."""


class InputWarning(UserWarning):
    """The input was used, but perhaps not as it was meant. A study shows it as a note."""


def check_count(name: str, value: Any, minimum: int = 1, optional: bool = False) -> None:
    if value is None and optional:
        return
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < minimum:
        raise ValueError(f"{name} must be a whole number of at least {minimum}, not {value!r}.")


def check_number(name: str, value: Any, positive: bool = False, below: float = math.inf) -> None:
    is_number = isinstance(value, Real) and not isinstance(value, bool)
    if not is_number or not 0 <= float(value) < below or (positive and value == 0):
        bounds = ("above 0" if positive else "of at least 0") + (f" and below {below}" if below < math.inf else "")
        raise ValueError(f"{name} must be a number {bounds}, not {value!r}.")


def check_choice(name: str, value: Any, choices: Collection[Any]) -> None:
    if value not in list(choices):
        raise ValueError(f"{name} must be one of {', '.join(map(str, choices))}, not {value!r}.")


@contextmanager
def warnings_as_notes() -> Iterator[list[str]]:
    """Yield a list that gets the text of each of our warnings in the block. A user cannot act on other libraries'."""
    notes: list[str] = []

    def keep(message: Warning | str, category: type[Warning], *_: Any) -> None:
        if category.__module__.startswith("mvrl.") and str(message) not in notes:
            notes.append(str(message))

    with warnings.catch_warnings(action="always", category=UserWarning):
        warnings.showwarning = keep  # type: ignore[assignment]
        yield notes
