"""Cross-validation folds that run side by side, so that one matrix product serves them all."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mvrl.data.labels import UNLABELLED, Labels
from mvrl.data.splits import deal_folds
from mvrl.methods.missingness import Missingness
from mvrl.tasks.response import Response

N_FOLDS = 5
ENOUGH_HELD_OUT = 1000


@dataclass(frozen=True)
class Folds:
    """Fold 0 is the model itself: it trains on every training label, and holds out the validation rows.

    Each further fold holds out a fifth of the training rows. A matrix of scores has the folds' outputs side by side.
    `targets` are what least squares learns, and `response` turns their scores into outputs.
    """

    trains: np.ndarray
    held_rows: np.ndarray
    held_in: np.ndarray
    labelled: np.ndarray
    response: Response
    targets: np.ndarray
    present: np.ndarray

    @classmethod
    def draw(
        cls, labels: Labels, rng: np.random.Generator, most: int = N_FOLDS, present: np.ndarray | None = None
    ) -> "Folds":
        """Make only as many folds as it takes to hold out enough rows. A class's only row is never held out.

        `present` marks the views that each row has, for a method whose scores could tell which it lacks.
        """
        held, codes = [np.flatnonzero(labels.validation)], np.where(labels.train, labels.codes, UNLABELLED)
        for rows in deal_folds(codes, N_FOLDS, rng, labels.groups, spare_lone=True)[:most]:
            if sum(map(len, held)) < ENOUGH_HELD_OUT:
                held.append(rows)
        held_rows, held_in = np.concatenate(held), np.repeat(np.arange(len(held)), [len(part) for part in held])
        trains = np.repeat(labels.train[:, None], len(held), axis=1)
        trains[held_rows, held_in] = False
        present = np.ones((len(trains), 0), bool) if present is None else present
        return cls(trains, held_rows, held_in, np.flatnonzero(labels.known), *labels.response(), present)

    @property
    def n_outputs(self) -> int:
        return self.targets.shape[1]

    @property
    def truth(self) -> np.ndarray:
        """The targets of the held-out rows."""
        return self.targets[self.held_rows]

    @cached_property
    def missingness(self) -> Missingness:
        return Missingness(self.present[self.held_rows], self.truth, self.response)

    @cached_property
    def means(self) -> np.ndarray:
        """Each fold's mean target among its training rows, side by side. For classes these are the class priors."""
        return np.concatenate([self.targets[rows].mean(axis=0) for rows in self.trains.T])

    def apart(self, scores: np.ndarray) -> np.ndarray:
        """Reshape to rows x folds x outputs."""
        return scores.reshape(len(scores), -1, self.n_outputs)

    def model(self, scores: np.ndarray) -> np.ndarray:
        """The columns of fold 0."""
        return scores[..., : self.n_outputs].copy()

    def held_out(self, scores: np.ndarray) -> np.ndarray:
        """Each held-out row's scores, from the fold that did not see its label."""
        return self.apart(scores)[self.held_rows, self.held_in]

    def known(self, elsewhere: np.ndarray | float = 0.0) -> np.ndarray:
        """The targets on each fold's training rows, and `elsewhere` on the others."""
        tiled = np.tile(self.targets, self.trains.shape[1])
        return np.where(np.repeat(self.trains, self.n_outputs, axis=1), tiled, elsewhere)

    def training(self) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Each fold's training rows, and their centred targets."""
        for rows in map(np.flatnonzero, self.trains.T):
            yield rows, self.targets[rows] - self.targets[rows].mean(axis=0)

    def loss(self, held: np.ndarray) -> tuple[float, np.ndarray]:
        """The negative log likelihood of the held-out rows under these logits or means, and its gradient."""
        return self.response.loss(held, self.truth)

    def validation_score(self, scores: np.ndarray) -> float:
        """The response's validation score of the held-out rows."""
        return self.response.validation_score(self.held_out(scores), self.truth)
