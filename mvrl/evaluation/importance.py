"""Which features go with the target. This describes the data, so it is the same whichever method was fitted."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from mvrl.data.multiview import MultiViewData
from mvrl.data.splits import Shuffles
from mvrl.data.views import check_views, present_rows
from mvrl.evaluation.association import Associations
from mvrl.evaluation.confounders import Confounder, confounders_of, orthonormal
from mvrl.preprocessing.scalers import at_depth
from mvrl.tasks import task_named
from mvrl.tasks.task import Contrast

FALSE_ALARMS = 0.02  # the chance that any unrelated feature at all is called reliable
N_SHUFFLES = 299
MAX_ROWS = 5_000
MIN_ROWS = 4
PLAINER = 0.5
TIE = 1e-3  # with few rows or groups a shuffle may repeat the labels, and rounding must not decide who wins
COLUMNS = ["view", "feature", "importance", "direction", "reliable"]


def feature_importance(
    data: MultiViewData, seed: int = 0, max_rows: int = MAX_ROWS, confounders: Sequence[Confounder] | None = None
) -> pd.DataFrame:
    """Rank every feature by how closely it alone follows the target, on the labelled rows.

    Each is judged apart from the others, so correlated features do not hide each other, and one that matters only in
    combination with another is missed. `reliable` is the max-T permutation test of Westfall and Young (1993).

    Parameters
    ----------
    data : MultiViewData
        With labels of any task. Its `groups` are shuffled whole.
    seed : int
        Seeds the shuffles, and the choice of rows.
    max_rows : int
        Of more labelled rows than this, a random sample is used.
    confounders : list, optional
        What each feature is judged net of. By default those of the data's `covariates` that go with the labels.

    Returns
    -------
    DataFrame
        A row for each feature, the most important first: `view`, `feature`, `importance` (a rank correlation from 0 to
        1, lowered where it rests on few rows), `direction` in words, and `reliable`. The chance that any unrelated
        feature at all is reliable is about 2% or less. Without two different labels there are no rows.

    Examples
    --------
    >>> y = np.arange(60) % 2
    >>> genes = np.random.default_rng(0).normal(size=(60, 50))
    >>> genes[:, 7] += 2 * y
    >>> features = feature_importance(MultiViewData([genes], ["genes"], y, ["well", "ill"], list(map(str, range(60)))))
    >>> features[features.reliable].round(1)
        view   feature  importance      direction  reliable
    0  genes  column 8         0.6  higher in ill      True
    """
    rows = sample_rows(np.flatnonzero(data.labelled), seed, max_rows)
    if len(np.unique(data.y[rows], axis=0)) < 2:
        return pd.DataFrame(columns=COLUMNS).astype({"importance": float, "reliable": bool})
    contrasts = task_named(data.task).contrasts(data.y[rows], data.classes)
    if confounders is None:
        confounders = [each for each, is_related in confounders_of(data) if is_related and each.kind == "covariate"]
    found = list(associate_views(data, rows, contrasts, N_SHUFFLES, seed, confounders))
    by_chance = np.sort(np.max([view.by_chance for view in found], axis=0))
    threshold = by_chance[-round(FALSE_ALARMS * (N_SHUFFLES + 1))] + TIE

    z = np.concatenate([view.z for view in found], axis=2)
    features = feature_names(data).assign(
        importance=importance_of(np.abs(z).max(axis=(0, 1)), len(rows)),
        direction=_directions(z, contrasts),
        reliable=np.concatenate([view.evidence for view in found]) > threshold,
    )
    return features.sort_values("importance", ascending=False, kind="stable", ignore_index=True)


def associate_views(
    data: MultiViewData,
    rows: np.ndarray,
    contrasts: list[Contrast],
    n_shuffles: int,
    seed: int,
    confounders: Sequence[Confounder] = (),
) -> Iterator[Associations]:
    """Each view is judged on those of `rows` that have it, so it does not matter which rows lack it."""
    targets = np.column_stack([contrast.scores for contrast in contrasts]).astype(float)
    for encoder, view in zip(data.encoders, data.views):
        (matrix,) = check_views([view[rows]], np.float64)
        matrix = at_depth(matrix, 1) if encoder.raw_counts else matrix  # the rest of a model's scaling keeps the ranks
        has = present_rows(matrix)
        if has.sum() < MIN_ROWS:
            yield Associations.none(len(contrasts), matrix.shape[1], n_shuffles)
            continue
        groups = None if data.groups is None else data.groups[rows[has]]
        shuffles = Shuffles.draw(targets[has], n_shuffles, np.random.default_rng(seed), groups)
        basis = orthonormal(np.column_stack([np.ones(has.sum()), *(each.design(rows[has]) for each in confounders)]))
        yield Associations.of(matrix if has.all() else matrix[has], targets[has], shuffles, basis)


def importance_of(z: np.ndarray, n_rows: int) -> np.ndarray:
    return np.minimum(np.abs(z) / np.sqrt(n_rows), 1)


def feature_names(data: MultiViewData) -> pd.DataFrame:
    """The `view` and `feature` of every column."""
    named = data.feature_names
    views = np.repeat(np.array(data.view_names, object), list(map(len, named)))
    return pd.DataFrame({"view": views, "feature": [name for names in named for name in names]})


def sample_rows(rows: np.ndarray, seed: int, count: int) -> np.ndarray:
    return np.sort(np.random.default_rng(seed).permutation(rows)[:count])


def _directions(z: np.ndarray, contrasts: list[Contrast]) -> np.ndarray:
    """Say it the plainest way that is at least half as strong: a marker of a rare class is also extreme in it."""
    words, strengths = [""], [np.zeros(z.shape[2])]
    for by_contrast, (more, less), weight in zip(z, [("higher", "lower"), ("extreme", "middling")], [1, PLAINER]):
        for rising, contrast in zip(weight * by_contrast, contrasts):
            words += [
                f"{more} {contrast.high}",
                f"{more} {contrast.low}" if contrast.low else f"{less} {contrast.high}",
            ]
            strengths += [rising, -rising * (PLAINER if len(contrasts) > 1 else 1)]
    return np.array(words, object)[np.argmax(strengths, axis=0)]
