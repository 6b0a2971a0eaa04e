"""The learners that work on whole rows' similarities, and so can learn from the unlabelled rows too."""

from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

import numpy as np

from mvrl.core.matrices import Matrix
from mvrl.data.labels import group_numbers
from mvrl.graph.diffusion import Diffusion, EdgeScores, neighbour_weights
from mvrl.linalg.kernels import Kernels
from mvrl.linalg.regression import LandmarkSmoother, NystromSmoother, kernel_ridge, linear_ridge, scores_of
from mvrl.methods.baselines.kernels import spread_labels
from mvrl.methods.baselines.landmarks import KernelSample
from mvrl.methods.folds import Folds

NEIGHBOURS = 10
LABEL_RIDGE = 0.1
PSEUDO_LABEL_RIDGE = 1.0
SMOOTHER_LANDMARKS = 2000
KERNEL_SHARE_OF_EMBEDDING = 0.25
MAX_ALIGNED_LABELS = 2000
BENEFIT_OF_DOUBT = 0.5  # in standard errors: with too few labels to tell views apart, their weights stay near equal
GRAPH, JOINT, VIEWS = 0, 1, 2  # the bases: the graph, the joint kernel, then the views' own kernels


class KernelFit(NamedTuple):
    """One learner's `prior` weight, its scores of the sample in every fold, and its coefficients for new rows.

    A new row has a value for each landmark in each basis: its weights in the graph, its joint kernel and its kernel in
    each view. Every learner is linear in those, so `coefficients` is bases x landmarks x outputs, and so is a blend's.
    Likewise, `fields` is given graphs x fitted rows x outputs, for a row's mean over its edges.
    """

    name: str
    prior: float
    scores: np.ndarray
    coefficients: np.ndarray | float = 0.0
    fields: np.ndarray | float = 0.0

    @property
    def edge_models(self) -> list[tuple[float, EdgeScores]]:
        return [(1.0, EdgeScores(self.fields))] if isinstance(self.fields, np.ndarray) else []


class KernelLearners:
    """Fits learners to labels or to pseudo-labels. Its graph and factorisations need neither, so refits share them."""

    def __init__(self, sample: KernelSample, folds: Folds) -> None:
        self.sample, self.folds, n_views = sample, folds, len(sample.values)
        self.mixtures = np.array([folds.missingness.graph_weights(n_views), np.ones(n_views)])  # see `kernel_scores`

    @cached_property
    def view_weights(self) -> np.ndarray:
        """Positive weights that sum to one, from kernel-target alignment (Cortes, Mohri and Rostamizadeh 2012)."""
        rows = self.folds.labelled[:: 1 + (len(self.folds.labelled) - 1) // MAX_ALIGNED_LABELS]
        landmarks = rows[rows < self.sample.n_landmarks]  # they come first in `rows` too
        centred = self.folds.targets[rows] - self.folds.targets[rows].mean(axis=0)
        agreement = centred @ centred[: len(landmarks)].T
        groups = group_numbers(self.sample.labels.groups, len(self.sample.rows))
        apart = groups[rows, None] != groups[landmarks]  # rows of one group agree whatever the view is worth
        evidence = [_alignment(kernel[np.ix_(rows, landmarks)] * apart, agreement) for kernel in self.sample.values]
        weights = np.maximum(evidence, 0) + BENEFIT_OF_DOUBT
        return weights / weights.sum()

    def ridge(self) -> KernelFit:
        joint, training = self.sample.joint, self.folds.training()
        [coefficients] = np.dstack([kernel_ridge(joint, rows, targets, [LABEL_RIDGE]) for rows, targets in training])
        return self._fit("ridge", 1, JOINT, coefficients, scores_of(joint, coefficients))

    def spread_over_edges(self) -> list[KernelFit]:
        return self._over_edges("spread", 1.6, lambda graph: spread_labels(graph, self.folds, 0.9))

    def from_labels(self) -> list[KernelFit]:
        joint, training = self.sample.joint, self.folds.training()
        # With kernel values as features the spectrum is squared, which favours what the unlabelled rows vary in.
        [spectral] = np.dstack([linear_ridge(joint[rows], targets, [LABEL_RIDGE]) for rows, targets in training])
        spectral_scores = joint @ spectral
        return [
            self.ridge(),
            self._fit("spectral", 2, JOINT, spectral, spectral_scores),
            self._fit("smoothed", 3, GRAPH, *self._graph(spectral_scores, 0.7)),
            self._fit("spread", 1.6, GRAPH, *spread_labels(self._graph, self.folds, 0.98)),
            *self._over_edges("smoothed", 3, lambda graph: graph(spectral_scores, 0.7)),
            *self.spread_over_edges(),
        ]

    def from_pseudo_labels(self, targets: np.ndarray) -> list[KernelFit]:
        """No learner sees a row's own pseudo-label when it scores that row, so none merely repeats it."""
        of_views = enumerate(zip(self.view_weights, self._view_smoothers, self.sample.values))
        return [
            self._fit("joint", 3, JOINT, *self._joint_smoother(self.sample.joint, targets)),
            self._fit("neighbours", 1.6, GRAPH, *self._graph(targets, 0.5)),
            *self._over_edges("neighbours", 1.6, lambda graph: graph(targets, 0.5)),
            *(
                self._fit("view", 2 * weight, VIEWS + v, *smoother(kernel, targets))
                for v, (weight, smoother, kernel) in of_views
            ),
        ]

    def projections(self, expected: np.ndarray, size: int, random_state: int | None) -> list[np.ndarray]:
        """Regress, in each view, on the rows' principal axes under their expected targets and the joint kernel."""
        from sklearn.utils.extmath import randomized_svd

        targets = np.where(self.folds.trains[:, :1], self.folds.targets, expected.astype(np.float32))
        targets -= targets.mean(axis=0)
        of_landmarks = targets[: self.sample.n_landmarks]
        share = KERNEL_SHARE_OF_EMBEDDING * np.square(of_landmarks).sum(axis=1).mean()
        gram = of_landmarks @ of_landmarks.T
        gram += share * self.sample.joint[: len(gram)]
        axes, variances, _ = randomized_svd(gram, size, n_iter=2, random_state=random_state)
        axes /= np.sqrt(variances + 1e-6 * variances[0] + 1e-12)
        components = targets @ (of_landmarks.T @ axes) + share * (self.sample.joint @ axes)
        return [smoother(kernel, components)[0] for smoother, kernel in zip(self._view_smoothers, self.sample.values)]

    def no_coefficients(self) -> np.ndarray:
        return np.zeros((VIEWS + len(self.sample.values), self.sample.n_landmarks, self.folds.n_outputs), np.float32)

    def _fit(self, name: str, prior: float, basis: int, of_folds: np.ndarray, scores: np.ndarray) -> KernelFit:
        coefficients = self.no_coefficients()
        coefficients[basis] = self.folds.model(of_folds)
        return KernelFit(name, prior, scores, coefficients)

    def _over_edges(
        self, name: str, prior: float, diffuse: Callable[[Diffusion], tuple[np.ndarray, np.ndarray]]
    ) -> list[KernelFit]:
        """A fit for each given graph."""
        graphs, fits = self.sample.given_graphs.values(), []
        for is_this, (field, scores) in zip(np.eye(len(graphs), dtype=np.float32), map(diffuse, graphs)):
            fits.append(KernelFit(name, prior, scores, fields=is_this[:, None, None] * self.folds.model(field)))
        return fits

    @cached_property
    def _graph(self) -> Diffusion:
        return self.sample.graphs([NEIGHBOURS], self.mixtures[GRAPH])[0]

    @cached_property
    def _joint_smoother(self) -> LandmarkSmoother:
        return self.sample.shared("joint smoother", lambda: LandmarkSmoother(self.sample.joint, PSEUDO_LABEL_RIDGE))

    @cached_property
    def _view_smoothers(self) -> list[LandmarkSmoother | NystromSmoother]:
        return self.sample.shared("view smoothers", lambda: list(map(_view_smoother, self.sample.values)))


def kernel_scores(
    kernels: Kernels, values: list[np.ndarray], present: np.ndarray, mixtures: np.ndarray, coefficients: np.ndarray
) -> np.ndarray:
    """New rows' scores. `mixtures` has the views' weights in each graph, and last in the joint kernel."""

    def basis(number: int) -> Matrix:
        if number < len(mixtures) - 1:
            return neighbour_weights(kernels.nearness(values, present, mixtures[number]), NEIGHBOURS)
        return kernels.mix(values, present, mixtures[-1]) if number < len(mixtures) else values[number - len(mixtures)]

    terms = (basis(number) @ of_basis for number, of_basis in enumerate(coefficients) if of_basis.any())
    return sum(terms, np.zeros((len(present), coefficients.shape[2]), np.float32))


def _view_smoother(kernel: np.ndarray) -> LandmarkSmoother | NystromSmoother:
    """Rows beyond the landmarks pay off in each view's own regression, but add little to the joint one."""
    if len(kernel) == kernel.shape[1]:
        return LandmarkSmoother(kernel, PSEUDO_LABEL_RIDGE)
    return NystromSmoother(kernel, PSEUDO_LABEL_RIDGE, SMOOTHER_LANDMARKS)


def _alignment(similarity: np.ndarray, agreement: np.ndarray) -> float:
    """In standard errors, so that it is about standard normal for a view of noise."""
    error = np.sqrt(2 * np.square(agreement).mean()) * np.linalg.norm(similarity)
    return float(np.vdot(similarity, agreement) / error) if error else 0.0
