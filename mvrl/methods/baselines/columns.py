"""A dense table of the most promising columns, so that no learner has to cope with sparse or very wide views."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from mvrl.core.matrices import Matrix, blocks, dense
from mvrl.core.storable import storable
from mvrl.data.labels import Labels
from mvrl.data.views import Views
from mvrl.methods.base import MultiViewMethod
from mvrl.methods.baselines.landmarks import labelled_sample
from mvrl.methods.declared import declare

MAX_SCREENING_ROWS = 1000
RESERVED_PER_VIEW = 10  # so that chance hits among thousands of genes do not crowd out age and sex
CUTS = (0.1, 0.2, 0.35, 0.5, 0.65, 0.8, 0.9)

Gain = Callable[[Matrix, np.ndarray], np.ndarray]


@declare
class ColumnBaseline(MultiViewMethod):
    """A subclass writes `_predict`, and `_learn`, which sees labelled rows only."""

    learns_from_unlabelled = False
    min_views = 1
    winsorise = True
    revision = 2

    scale: str = "auto"
    random_state: int | None = 0
    task: str = "classification"

    def _learn(self, sample: Views, labels: Labels, rng: np.random.Generator) -> None:
        raise NotImplementedError

    def _fit(self, views: Views, labels: Labels) -> np.ndarray:
        rng = np.random.default_rng(self.random_state)
        self._learn(*labelled_sample(views, labels, rng), rng)
        return self._predict(views)


@storable("Columns")
@dataclass(frozen=True)
class Columns:
    """The `chosen` columns of each view side by side, centred and scaled. They are zero where a row lacks the view."""

    chosen: list[np.ndarray]
    centres: list[np.ndarray]
    factors: list[np.ndarray]

    @classmethod
    def screen(cls, views: Views, targets: np.ndarray, gain: Gain, limit: int) -> "Columns":
        """About `limit` columns, those that alone explain most of the targets (Fan and Lv 2008)."""
        chosen = [np.arange(width) for width in views.widths]
        if sum(views.widths) > limit:
            rows = slice(None, None, 1 + views.n_rows // MAX_SCREENING_ROWS)
            chosen = _best(_gains(views.take(rows), targets[rows], gain), limit)
        parts = [matrix[:, kept][has] for matrix, kept, has in zip(views.matrices, chosen, views.present.T)]
        centres, factors = zip(*(_standardisation(dense(part)) for part in parts))
        return cls(chosen, list(centres), list(factors))

    def __call__(self, views: Views) -> np.ndarray:
        parts = zip(views.matrices, self.chosen, self.centres, self.factors, views.present.T)
        return np.hstack(
            [(dense(m[:, kept]) - centre) * factor * has[:, None] for m, kept, centre, factor, has in parts]
        )

    @property
    def view_of(self) -> np.ndarray:
        """The view that each column of the table comes from."""
        return np.repeat(np.arange(len(self.chosen)), [len(kept) for kept in self.chosen])

    def only(self, used: np.ndarray) -> "Columns":
        """Without the columns of the table that the mask `used` leaves out."""
        masks = [used[self.view_of == view] for view in range(len(self.chosen))]
        fields = (self.chosen, self.centres, self.factors)
        return Columns(*([part[mask] for part, mask in zip(field, masks)] for field in fields))

    def in_blocks(self, views: Views, predict: Callable[..., np.ndarray], cells: int = 0) -> np.ndarray:
        """Apply `predict`, which needs `cells` for each row, to the table and `present` of a few rows at a time."""
        parts = map(views.take, blocks(views.n_rows, max(cells, len(self.view_of), *views.widths)))
        return np.vstack([predict(self(part), part.present) for part in parts])


def line_gain(matrix: Matrix, centred: np.ndarray) -> np.ndarray:
    """The sum of squares that a straight line in each column explains."""
    squares = (matrix * matrix).sum(axis=0) - matrix.sum(axis=0) ** 2 / len(centred)
    return np.square(matrix.T @ centred).sum(axis=1) / (np.maximum(squares, 0) + 1e-3 * abs(squares.mean()) + 1e-12)


def step_gain(matrix: Matrix, centred: np.ndarray) -> np.ndarray:
    """The same for the best of a few steps, which also finds a class in the middle of a column's range."""
    if not isinstance(matrix, np.ndarray):
        return line_gain(matrix.sign(), centred)
    cuts = np.sort(matrix, axis=0)[(np.array(CUTS) * len(matrix)).astype(int)]
    return np.max([line_gain((matrix > cut).astype(np.float32), centred) for cut in cuts], axis=0)


def _gains(views: Views, targets: np.ndarray, gain: Gain) -> list[np.ndarray]:
    return [
        gain(matrix[has], targets[has] - targets[has].mean(axis=0)) if has.any() else np.zeros(matrix.shape[1])
        for matrix, has in zip(views.matrices, views.present.T)
    ]


def _best(gains: list[np.ndarray], limit: int) -> list[np.ndarray]:
    """The best columns of all, and the few best of each view."""
    joined = np.concatenate(gains)
    among_best = np.isin(np.arange(len(joined)), np.argsort(-joined, kind="stable")[:limit])
    masks = np.split(among_best, np.cumsum([len(of_view) for of_view in gains])[:-1])
    reserved = [np.argsort(-of_view, kind="stable")[:RESERVED_PER_VIEW] for of_view in gains]
    return [np.union1d(np.flatnonzero(mask), columns) for mask, columns in zip(masks, reserved)]


def _standardisation(part: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Half of each column's variance is its view's mean variance, so that a rare word is not blown up."""
    if not part.size:
        return np.zeros(part.shape[1], np.float32), np.zeros(part.shape[1], np.float32)
    variances = part.var(axis=0, dtype=float)
    deviations = np.sqrt((variances + variances.mean()) / 2)
    factors = 1 / np.where(np.ptp(part, axis=0) > 0, deviations, np.inf)
    return part.mean(axis=0, dtype=float).astype(np.float32), factors.astype(np.float32)
