"""A data set: several views of the same examples, and labels for some of them."""

from dataclasses import dataclass

import numpy as np

from mvrl.data.views import Matrix


@dataclass
class MultiViewData:
    """`views[v][i]` describes example `ids[i]`, whose label is `classes[y[i]]`, or unknown where `y[i]` is -1."""

    views: list[Matrix]
    view_names: list[str]
    y: np.ndarray
    classes: list[str]
    ids: list[str]
