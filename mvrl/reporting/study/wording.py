"""How a study speaks of each task's first metric."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from mvrl.evaluation.scored import Scored
from mvrl.reporting.table import decimal


def points(share: float) -> str:
    """A share as a percentage that does not round to all or nothing unless it is."""
    return f"{share:.0%}" if share in (0, 1) else f"{np.clip(share, 0.001, 0.999):.1%}"


class Wording(NamedTuple):
    """An interval wider than `too_wide` tells nothing. `basis` and `guess` put held-out rows and chance into words."""

    metric: str
    shown: Callable[[float], str]
    too_wide: float
    basis: Callable[[Scored], str]
    guess: Callable[[Scored, list[str]], str]


def _rows_right(held: Scored) -> str:
    return f"got {int(held.row_scores.sum()):,} of {len(held.rows):,} labelled rows right"


def _typical_error(held: Scored) -> str:
    return f"was off by {held.scores()['mae']:,.{_digits(held)}f} on average on {len(held.rows):,} labelled rows"


def _digits(held: Scored) -> int:
    return int(np.clip(2 - np.floor(np.log10(held.truth.std() or 1)), 0, 12))


def _pairs_right(held: Scored) -> str:
    counts = f"{len(held.rows):,} labelled rows ({int(held.truth[:, 1].sum()):,} events)"
    return f"gave the sooner event the higher risk in {points(held.score)} of the comparable pairs among {counts}"


def _largest_class(held: Scored, classes: list[str]) -> str:
    return f"always answering {classes[np.bincount(held.truth, held.shares).argmax()]!r}"


WORDINGS = {
    "classification": Wording("an accuracy", points, 0.4, _rows_right, _largest_class),
    "regression": Wording("an R²", decimal, 0.7, _typical_error, lambda held, _: "always answering the mean"),
    "survival": Wording("a concordance", decimal, 0.3, _pairs_right, lambda held, _: "a random order"),
}
