"""The predictors that work on whole rows' similarities, and learn from the unlabelled rows too."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from mvrl.core.matrices import Matrix
from mvrl.graph.diffusion import Diffusion, neighbour_weights
from mvrl.linalg.kernels import Kernels
from mvrl.linalg.ridge import KernelRidge, LandmarkSmoother, LinearRidge, NystromSmoother, scores_of
from mvrl.methods.baselines.kernels import spread
from mvrl.methods.baselines.landmarks import Sample
from mvrl.methods.folds import Folds

NEIGHBOURS = 10
LABEL_RIDGE = 0.1
PSEUDO_LABEL_RIDGE = 1.0
SMOOTHER_LANDMARKS = 2000
KERNEL_SHARE_OF_EMBEDDING = 0.25
GRAPH, JOINT, VIEWS = 0, 1, 2  # the bases: the graph, the joint kernel, then the views' own kernels


class Expert(NamedTuple):
    """Scores of the fitted rows in every fold, and the model's coefficients for new rows.

    A new row has a value for each landmark in each basis: its weights in the graph, its joint kernel and its kernel in
    each view. Every expert is linear in those, so `coefficients` is bases x landmarks x outputs, and so is a blend's.
    """

    name: str
    prior: float
    scores: np.ndarray
    coefficients: np.ndarray


class Panel:
    """Makes experts from labels or from pseudo-labels. Its graph and factorisations need none, so refits share them."""

    def __init__(self, kernels: Kernels, values: list[np.ndarray], sample: Sample, folds: Folds) -> None:
        self.kernels, self.values, self.sample, self.folds = kernels, values, sample, folds
        self.joint = sample.joint_kernel(kernels, values)
        self.view_smoothers = sample.shared("view smoothers", lambda: list(map(_view_smoother, values)))

    @cached_property
    def graph(self) -> Diffusion:
        return self.sample.graphs(self.kernels, self.values, [NEIGHBOURS])[0]

    @cached_property
    def smoother(self) -> LandmarkSmoother:
        return self.sample.shared("joint smoother", lambda: LandmarkSmoother(self.joint, PSEUDO_LABEL_RIDGE))

    def ridge(self) -> Expert:
        [coefficients] = self.folds.regress(lambda rows: KernelRidge(self.joint, rows), [LABEL_RIDGE])
        return self.expert("ridge", 1, JOINT, coefficients, scores_of(self.joint, coefficients))

    def from_labels(self) -> list[Expert]:
        # With kernel values as features the spectrum is squared, which favours what the unlabelled rows vary in.
        [spectral] = self.folds.regress(lambda rows: LinearRidge(self.joint[rows]), [LABEL_RIDGE])
        spectral_scores = self.joint @ spectral
        return [
            self.ridge(),
            self.expert("spectral", 2, JOINT, spectral, spectral_scores),
            self.expert("smoothed", 3, GRAPH, *self.graph(spectral_scores, 0.7)),
            self.expert("spread", 1.6, GRAPH, *spread(self.graph, self.folds, 0.98)),
        ]

    def from_pseudo_labels(self, logits: np.ndarray, view_weights: np.ndarray) -> list[Expert]:
        """No expert sees a row's own pseudo-label when it scores that row, so none merely repeats it."""
        targets = self.pseudo_labels(logits)
        return [
            self.expert("joint", 3, JOINT, *self.smoother(self.joint, targets)),
            self.expert("neighbours", 1.6, GRAPH, *self.graph(targets, 0.5)),
            *(
                self.expert("view", 2 * weight, VIEWS + v, *smoother(kernel, targets))
                for v, (weight, smoother, kernel) in enumerate(zip(view_weights, self.view_smoothers, self.values))
            ),
        ]

    def pseudo_labels(self, logits: np.ndarray) -> np.ndarray:
        targets = self.folds.known(softmax(self.folds.apart(logits), axis=2).reshape(logits.shape))
        return targets - targets.mean(axis=0)

    def projections(self, expected: np.ndarray, size: int, random_state: int | None) -> list[np.ndarray]:
        """Regress, in each view, on the rows' principal axes under their expected targets and the joint kernel."""
        from sklearn.utils.extmath import randomized_svd

        targets = np.where(self.folds.trains[:, :1], self.folds.targets, expected.astype(np.float32))
        targets -= targets.mean(axis=0)
        of_landmarks = targets[: self.sample.n_landmarks]
        share = KERNEL_SHARE_OF_EMBEDDING * np.square(of_landmarks).sum(axis=1).mean()
        gram = of_landmarks @ of_landmarks.T
        gram += share * self.joint[: len(gram)]
        axes, variances, _ = randomized_svd(gram, size, n_iter=2, random_state=random_state)
        axes /= np.sqrt(variances + 1e-6 * variances[0] + 1e-12)
        components = targets @ (of_landmarks.T @ axes) + share * (self.joint @ axes)
        return [smoother(kernel, components)[0] for smoother, kernel in zip(self.view_smoothers, self.values)]

    def expert(self, name: str, prior: float, basis: int, of_folds: np.ndarray, scores: np.ndarray) -> Expert:
        coefficients = self.no_coefficients()
        coefficients[basis] = self.folds.model(of_folds)
        return Expert(name, prior, scores, coefficients)

    def no_coefficients(self) -> np.ndarray:
        return np.zeros((VIEWS + len(self.values), self.sample.n_landmarks, self.folds.n_outputs), np.float32)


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
