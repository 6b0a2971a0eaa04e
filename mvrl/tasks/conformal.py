"""How far the truth may lie from a prediction, learned from held-out rows (Vovk, Gammerman and Shafer 2005)."""

from dataclasses import dataclass

import numpy as np

from mvrl.core.storable import storable

COVERAGE = 0.9
MIN_ROWS = 9  # with fewer, even the largest error does not promise that coverage


@storable("Conformal")
@dataclass(frozen=True)
class Conformal:
    """Nine in ten errors are at most `radius`, which classes have one each of. A `relative` error is a log ratio."""

    radius: float | np.ndarray
    relative: bool = False

    @classmethod
    def fit(cls, errors: np.ndarray, shares: np.ndarray, relative: bool = False) -> "Conformal":
        """`shares` weigh the rows and sum to one. The quantile is raised as if one more row had the largest error."""
        level = min(1, COVERAGE * (1 + np.square(shares).sum()) - 1e-9)
        return cls(float(np.quantile(errors, level, weights=shares, method="inverted_cdf")), relative)
