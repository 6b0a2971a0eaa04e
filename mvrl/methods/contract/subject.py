"""The method under test, and its data."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from sklearn.base import clone

N_ROWS, N_LABELLED, N_NEW = 150, 30, 30


def generate(n_rows: int, seed: int) -> tuple[list[np.ndarray], np.ndarray]:
    """Three classes, seen through a dense view and a sparse one of counts."""
    rng = np.random.default_rng(seed)
    truth = np.arange(n_rows) % 3
    centres = np.random.default_rng(0).normal(size=(3, 8))
    rates = np.kron(np.eye(3), np.ones(20)) * 0.5 + 0.01
    return [3 * centres[truth] + rng.normal(size=(n_rows, 8)), rng.poisson(rates[truth]).astype(float)], truth


VIEWS, TRUTH = generate(N_ROWS, seed=1)
NEW, NEW_TRUTH = generate(N_NEW, seed=2)
Y = np.where(np.arange(N_ROWS) < N_LABELLED, TRUTH, -1)


@dataclass(frozen=True)
class Subject:
    """A method, which is never fitted itself."""

    method: Any

    def new(self, **wanted: Any) -> Any:
        """An unfitted copy, with those of the `wanted` hyperparameters that the method has."""
        known = self.method.get_params()
        return clone(self.method).set_params(**{name: value for name, value in wanted.items() if name in known})

    @cached_property
    def fitted(self) -> Any:
        """One fit that the checks share."""
        return self.new().fit([view.copy() for view in VIEWS], Y.copy())
