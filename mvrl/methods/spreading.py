"""The baseline that uses the unlabelled rows."""

import numpy as np

from mvrl.methods.fusion.blend import sharpness
from mvrl.methods.fusion.diffusion import Diffusion, neighbour_weights
from mvrl.methods.fusion.folds import Folds
from mvrl.methods.fusion.method import LandmarkMethod
from mvrl.methods.fusion.sample import Sample

NEIGHBOURS = (10, 5, 30)  # the first of each wins where no row can be held out
ALPHAS = (0.9, 0.5, 0.98)
PRIOR_MASS = 1e-6  # a row that no label reaches gets the class shares


class Spreading(LandmarkMethod):
    """Label spreading (Zhou et al. 2004) over the nearest neighbours in the mean of the views' kernels.

    The number of neighbours, `k_`, and the reach, `alpha_`, are those that predict held-out labels best.
    """

    def __init__(self, scale: str = "auto", random_state: int | None = 0) -> None:
        self.scale = scale
        self.random_state = random_state

    def _learn(self, kernels: list[np.ndarray], sample: Sample, folds: Folds) -> np.ndarray:
        joint, best = self.kernels_.mix(kernels, sample.views.present), -np.inf
        for k in NEIGHBOURS:
            diffusion = Diffusion(joint, k)
            for alpha in ALPHAS:
                field, mass = diffusion(folds.known(), alpha)
                estimates = _normalised(folds.apart(mass), folds.model(folds.shares)).reshape(mass.shape)
                if (merit := folds.merit(estimates)) > best:
                    best, chosen = merit, estimates
                    self.k_, self.alpha_, self.field_ = k, alpha, folds.model(field)
        self.shares_, self.sharpness_ = folds.model(folds.shares), sharpness(chosen, folds)
        return self.sharpness_ * folds.model(chosen)

    def _outputs(self, kernels: list[np.ndarray], present: np.ndarray) -> np.ndarray:
        mass = neighbour_weights(self.kernels_.mix(kernels, present), self.k_) @ self.field_
        return self.sharpness_ * _normalised(mass, self.shares_)


def _normalised(mass: np.ndarray, shares: np.ndarray) -> np.ndarray:
    mass = np.maximum(mass, 0) + PRIOR_MASS * shares
    return mass / mass.sum(axis=-1, keepdims=True)
