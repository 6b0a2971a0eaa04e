"""Cox's proportional hazards for rows of (time, event), with Breslow's handling of ties."""

from typing import Any

import numpy as np


def cumulative_hazard(truth: np.ndarray, times: np.ndarray, risks: np.ndarray | None = None) -> np.ndarray:
    """Breslow's baseline hazard at `times`. Without `risks`, the rows' log hazard ratios, it is Nelson and Aalen's."""
    distinct, place = np.unique(truth[:, 0], return_inverse=True)
    at_risk = np.bincount(place, None if risks is None else np.exp(risks))[::-1].cumsum()[::-1]
    hazard = np.append(0, np.cumsum(np.bincount(place, truth[:, 1]) / at_risk))
    return hazard[np.searchsorted(distinct, times, side="right")]


def cox_loss(risks: np.ndarray, truth: np.ndarray) -> tuple[float, np.ndarray]:
    """The negative log partial likelihood, and its gradient by `risks`."""
    event, place = truth[:, 1], np.unique(truth[:, 0], return_inverse=True)[1]
    risks = risks - risks.max(initial=0)
    odds = np.exp(risks) + 1e-200
    at_risk = np.bincount(place, odds)[::-1].cumsum()[::-1]
    events = np.bincount(place, event)
    hazard = np.cumsum(events / at_risk)
    return float(events @ np.log(at_risk) - event @ risks), odds * hazard[place] - event


def cox_ridge(features: np.ndarray, truth: np.ndarray, penalty: float, prior: Any = 0.0, **options: Any) -> np.ndarray:
    """The weights that minimise `cox_loss` plus `penalty / 2` times their squared distance from `prior`.

    `options` go to SciPy's `minimize`.
    """
    from scipy.optimize import minimize  # slow to import, and checking a config does not need it

    def loss_and_gradient(weights: np.ndarray) -> tuple[float, np.ndarray]:
        loss, by_risk = cox_loss(features @ weights, truth)
        departures = weights - prior
        return loss + penalty * (departures @ departures) / 2, features.T @ by_risk + penalty * departures

    return minimize(loss_and_gradient, np.full(features.shape[1], prior), jac=True, method="L-BFGS-B", **options).x
