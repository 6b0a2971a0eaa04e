"""Two learners that work on the inner products of the labelled rows, whatever the number of columns."""

import numpy as np

from mvrl.linalg.gaussian_process import LinearKernels, Slopes, double_centred, kernel_weights
from mvrl.methods.baselines.landmarks import Sample
from mvrl.methods.folds import Folds

MAX_ROWS = 1500
MAX_EVIDENCE_ROWS = 300
MAX_RIDGE_ROWS = 400
RIDGES = np.geomspace(1e2, 1e-8, 21)


class DualLearners:
    """They train on `rows`: labelled landmarks, evenly spread if there are many."""

    def __init__(self, sample: Sample, folds: Folds) -> None:
        self.rows = _at_most(folds.labelled[folds.labelled < sample.n_landmarks], MAX_ROWS)
        self.sample, self.folds = sample, folds
        self.linear = LinearKernels(sample.views.take(self.rows))

    def gaussian_process(self, kernels: list[np.ndarray]) -> tuple[np.ndarray, Slopes]:
        """One with a Gaussian and a linear kernel a view: its coefficients on the former, and the latter's slopes.

        What the rows of a group share has a kernel too, so that it is not credited to the views.
        """
        grams = [kernel[np.ix_(self.rows, self.rows)] for kernel in kernels] + list(self.linear.grams)
        if (groups := self.sample.labels.groups) is not None:
            grams.append(groups[self.rows, None] == groups[self.rows])
        duals = np.concatenate([self._process(grams, trains[self.rows]) for trains in self.folds.trains.T], axis=-1)
        n_views = len(kernels)
        return duals[:n_views].astype(np.float32), self.linear.slopes(duals[n_views : 2 * n_views])

    def ridge(self) -> Slopes:
        """Ridge on each view and on all together, weighted by their held-out errors.

        Each has its own penalty, which can be small enough for signal in directions of tiny variance.
        """
        n_views = len(self.linear.grams)
        mixtures = np.unique(np.vstack([np.eye(n_views), np.full(n_views, 1 / n_views)]), axis=0)
        errors, duals = map(np.array, zip(*(self._ridge(np.tensordot(mix, self.linear.grams, 1)) for mix in mixtures)))
        trust = (errors / errors.min()) ** -np.sqrt(len(self.folds.held_rows))
        return self.linear.slopes(np.tensordot(mixtures.T * trust / trust.sum(), duals, 1))

    def _process(self, grams: list[np.ndarray], trains: np.ndarray) -> np.ndarray:
        duals, targets = np.zeros((len(grams), len(trains), self.folds.n_outputs)), self.folds.targets[self.rows]
        if not len(train := np.flatnonzero(trains)):
            return duals
        few = _at_most(train, MAX_EVIDENCE_ROWS)
        of_few = double_centred(np.array([gram[np.ix_(few, few)] for gram in grams], float))
        weights, noise = kernel_weights(of_few, targets[few] - targets[few].mean(axis=0))
        terms = (weight * gram[np.ix_(train, train)] for weight, gram in zip(weights, grams))
        covariance = double_centred(np.asarray(sum(terms)))
        dual = np.linalg.solve(covariance + noise * np.eye(len(train)), targets[train] - targets[train].mean(axis=0))
        duals[:, train] = weights[:, None, None] * dual
        return duals

    def _ridge(self, gram: np.ndarray) -> tuple[float, np.ndarray]:
        """The least held-out error of any penalty, and all folds' duals with that penalty."""
        folds, targets = self.folds, self.folds.targets[self.rows].astype(float)
        duals = np.zeros((len(RIDGES), len(gram), folds.trains.shape[1], folds.n_outputs))
        errors = np.full(len(RIDGES), 1e-9)
        for fold, trains in enumerate(folds.trains[self.rows].T):
            if not len(train := _at_most(np.flatnonzero(trains), MAX_RIDGE_ROWS)):
                continue
            centred = targets - targets[train].mean(axis=0)
            variances, axes = np.linalg.eigh(double_centred(gram[np.ix_(train, train)]))
            path = axes @ (axes.T @ centred[train] / (variances.clip(0) + RIDGES[:, None])[..., None])
            path -= path.mean(axis=1, keepdims=True)
            held = np.flatnonzero(np.isin(self.rows, folds.held_rows[folds.held_in == fold]))
            across = gram[np.ix_(held, train)] - gram[np.ix_(train, train)].mean(axis=0)
            errors += np.square(across @ path - centred[held]).sum(axis=(1, 2))
            duals[:, train, fold] = path
        best = errors.argmin()
        return errors[best], duals[best].reshape(len(gram), -1)


def _at_most(rows: np.ndarray, limit: int) -> np.ndarray:
    return rows if len(rows) <= limit else rows[np.linspace(0, len(rows) - 1, limit).astype(int)]
