"""Labels of any task, spread over a graph in every fold at once."""

import numpy as np

from mvrl.graph.diffusion import PRIOR_MASS, Diffusion
from mvrl.methods.fusion.folds import Folds


def spread(graph: Diffusion, folds: Folds, alpha: float) -> tuple[np.ndarray, np.ndarray]:
    """The mean of the targets that arrive, less the fold's own mean: at the landmarks, and for every row."""
    if folds.response.categorical:
        return graph.spread(folds.known(), folds.shares.reshape(-1, folds.n_outputs), alpha)
    mass = folds.trains.astype(np.float32)
    totals, arrived = np.hsplit(graph(np.hstack([mass * (folds.targets - folds.shares), mass]), alpha)[0], 2)
    means = totals / (np.abs(arrived) + PRIOR_MASS)
    excess = np.clip(means, folds.targets.min(), folds.targets.max())  # the iteration is inexact where little arrives
    return excess, graph.neighbours @ excess
