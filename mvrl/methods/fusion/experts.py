"""The predictors that AdaptiveFusion blends."""

from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from mvrl.methods.fusion.diffusion import Diffusion
from mvrl.methods.fusion.folds import Folds
from mvrl.methods.fusion.ridge import KernelRidge, LandmarkSmoother, LinearRidge, NystromSmoother

NEIGHBOURS = 10
LABEL_RIDGE = 0.1
PSEUDO_LABEL_RIDGE = 1.0
KERNEL_SHARE_OF_EMBEDDING = 0.25
JOINT, GRAPH = -2, -1  # bases that follow the views' own kernels


class Expert(NamedTuple):
    """Scores of the fitted rows in every fold, and the model's coefficients for new rows.

    A new row has a value for each landmark in each basis: its kernel in each view, its joint kernel, and its weights in
    the graph. Every expert is linear in those, so `coefficients` is bases x landmarks x classes, and so is a blend's.
    """

    name: str
    prior: float
    scores: np.ndarray
    coefficients: np.ndarray


class Panel:
    """Holds the graph and the factorised kernels, and makes experts from labels or from pseudo-labels."""

    def __init__(self, kernels: list[np.ndarray], joint: np.ndarray, weights: np.ndarray, folds: Folds) -> None:
        self.joint, self.weights, self.folds = joint, weights, folds
        self.diffusion = Diffusion(joint, NEIGHBOURS)
        self.view_smoothers = [LandmarkSmoother(kernel, PSEUDO_LABEL_RIDGE) for kernel in kernels]
        smoother = LandmarkSmoother if len(joint) == joint.shape[1] else NystromSmoother
        self.joint_smoother = smoother(joint, PSEUDO_LABEL_RIDGE)

    def from_labels(self) -> list[Expert]:
        joint, folds = self.joint, self.folds
        [plain] = folds.regress(lambda rows: KernelRidge(joint, rows), [LABEL_RIDGE])
        # With kernel values as features the spectrum is squared, which favours what the unlabelled rows vary in.
        [spectral] = folds.regress(lambda rows: LinearRidge(joint[rows]), [LABEL_RIDGE])
        spectral_scores = joint @ spectral
        return [
            self._expert("ridge", 1, JOINT, plain, joint @ plain),
            self._expert("spectral", 2, JOINT, spectral, spectral_scores),
            self._expert("smoothed", 3, GRAPH, *self.diffusion(spectral_scores, 0.7)),
            self._expert("spread", 1, GRAPH, *self.diffusion(folds.known(folds.shares) - folds.shares, 0.9)),
        ]

    def from_pseudo_labels(self, logits: np.ndarray) -> list[Expert]:
        """No expert sees a row's own pseudo-label when it scores that row, so none merely repeats it."""
        targets = self._pseudo_labels(logits)
        return [
            self._expert("joint", 3, JOINT, *self.joint_smoother(targets)),
            self._expert("neighbours", 1, GRAPH, *self.diffusion(targets, 0.5)),
            *(
                self._expert("view", 2 * weight, v, *smoother(targets))
                for v, (weight, smoother) in enumerate(zip(self.weights, self.view_smoothers))
            ),
        ]

    def projections(self, logits: np.ndarray, size: int, random_state: int | None) -> list[np.ndarray]:
        """Regress, in each view, on the landmarks' principal axes under the classes and the joint kernel together."""
        from sklearn.utils.extmath import randomized_svd

        n_landmarks = self.joint.shape[1]
        classes = self.folds.model(self._pseudo_labels(logits))[:n_landmarks]
        gram = classes @ classes.T
        gram += KERNEL_SHARE_OF_EMBEDDING * gram.diagonal().mean() * self.joint[:n_landmarks]
        axes, variances, _ = randomized_svd(gram, size, n_iter=2, random_state=random_state)
        return [smoother.coefficients(axes * np.sqrt(variances)) for smoother in self.view_smoothers]

    def _pseudo_labels(self, logits: np.ndarray) -> np.ndarray:
        targets = self.folds.known(softmax(self.folds.apart(logits), axis=2).reshape(logits.shape))
        return targets - targets.mean(axis=0)

    def _expert(self, name: str, prior: float, basis: int, of_folds: np.ndarray, scores: np.ndarray) -> Expert:
        coefficients = np.zeros((len(self.weights) + 2, len(of_folds), self.folds.n_classes), np.float32)
        coefficients[basis] = self.folds.model(of_folds)
        return Expert(name, prior, scores, coefficients)
