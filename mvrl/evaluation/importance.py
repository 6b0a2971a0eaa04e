"""Which features go with the target: rank correlations, against their null distribution under shuffles.

This describes the data, so it is the same whichever method was fitted. Ranks keep units, skew and outliers out of it.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
import scipy.sparse as sp
from scipy.stats import rankdata

from mvrl.core.matrices import Matrix, blocks, dense
from mvrl.data.multiview import MultiViewData
from mvrl.data.splits import Shuffles
from mvrl.data.views import check_matrix, is_mostly_zeros, present_rows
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

FLAT = 1e-6  # a shorter column is constant, but for rounding
MIN_BLOCK_HEIGHT = 2_000  # a block of features also holds a row for each shuffle of the target

NEVER_RELIABLE = 2.0  # a z below which the shuffles' exact values do not matter
MIN_VARIANCE = 1e-4
MIN_LEAN = 1e-4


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
    task = task_named(data.task)
    if confounders is None:
        confounders = [each for each, is_related in confounders_of(data) if is_related and each.kind == "covariate"]
    found = list(associate_views(data, rows, task.contrast_matrix(data.y[rows]), N_SHUFFLES, seed, confounders))
    by_chance = np.sort(np.max([view.by_chance for view in found], axis=0))
    threshold = by_chance[-round(FALSE_ALARMS * (N_SHUFFLES + 1))] + TIE

    z = np.concatenate([view.z for view in found], axis=2)
    features = feature_names(data).assign(
        importance=importance_of(np.abs(z).max(axis=(0, 1)), len(rows)),
        direction=_directions(z, task.contrasts(data.y[rows], data.classes)),
        reliable=np.concatenate([view.evidence for view in found]) > threshold,
    )
    return features.sort_values("importance", ascending=False, kind="stable", ignore_index=True)


def associate_views(
    data: MultiViewData,
    rows: np.ndarray,
    targets: np.ndarray,
    n_shuffles: int,
    seed: int,
    confounders: Sequence[Confounder] = (),
) -> Iterator["Associations"]:
    """Each view is judged on those of `rows` that have it, so it does not matter which rows lack it."""
    for encoder, view in zip(data.encoders, data.views):
        matrix = check_matrix(view[rows], np.float64)
        matrix = at_depth(matrix, 1) if encoder.raw_counts else matrix  # the rest of a model's scaling keeps the ranks
        has = present_rows(matrix)
        if has.sum() < MIN_ROWS:
            yield Associations.none(targets.shape[1], matrix.shape[1], n_shuffles)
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


@dataclass(frozen=True)
class RankScores:
    """Scores of the features in `columns`, each of length one about its mean. Sparse scores are not centred.

    They rise with the feature or, if `curved`, towards both its ends. `skews` are their summed cubes about the mean.
    `known` marks the cells that had a value, unless all had. The others score the mean.
    """

    columns: slice
    scores: Matrix
    skews: np.ndarray
    curved: bool = False
    known: np.ndarray | None = None


def rank_scores(matrix: Matrix) -> Iterator[RankScores]:
    """Cover a view's features in blocks. As in scaling, a view of mostly zeros is sparse, and its empty cells are 0."""
    n_rows, width = matrix.shape
    is_sparse = is_mostly_zeros(matrix)
    stored = sp.csc_array(matrix) if is_sparse else dense(matrix)
    for columns in blocks(width, MIN_BLOCK_HEIGHT if is_sparse else max(4 * n_rows, MIN_BLOCK_HEIGHT)):
        if is_sparse:
            yield _sparse_scores(columns, stored[:, columns])
        else:
            yield from _dense_scores(columns, stored[:, columns])


def _dense_scores(columns: slice, block: np.ndarray) -> Iterator[RankScores]:
    known = ~np.isnan(block)
    n_known = np.maximum(known.sum(axis=0), 1)
    ranks = rankdata(np.where(known, block, np.inf), axis=0)
    line = _unit_columns((ranks - (n_known + 1) / 2) * known)
    curve = (line**2 - 1 / n_known) * known * line.any(axis=0)
    curve = _unit_columns(curve - line * (line * curve).sum(axis=0))
    for scores, curved in ((line, False), (curve, True)):
        skews = (scores * scores * scores).sum(axis=0)
        yield RankScores(columns, scores.astype(np.float32), skews, curved, None if known.all() else known)


def _sparse_scores(columns: slice, block: sp.csc_array) -> RankScores:
    """Ranks less the rank of zero, which leaves the zeros as they are."""
    n_rows, width = block.shape
    block.data = np.nan_to_num(block.data)
    block.eliminate_zeros()
    n_stored = np.diff(block.indptr)
    column_of, n_zeros = np.repeat(np.arange(width), n_stored), n_rows - n_stored
    among_stored = rankdata(column_of * block.nnz + rankdata(block.data, "dense")) - block.indptr[column_of]
    ranks = among_stored + (block.data > 0) * n_zeros[column_of]
    zero_ranks = np.bincount(column_of, block.data < 0, width) + (n_zeros + 1) / 2

    def central_sums(power: int) -> np.ndarray:
        middle = (n_rows + 1) / 2
        return np.bincount(column_of, (ranks - middle) ** power, width) + n_zeros * (zero_ranks - middle) ** power

    factors = _inverse(np.sqrt(central_sums(2)))
    scores = ((ranks - zero_ranks[column_of]) * factors[column_of]).astype(np.float32)
    return RankScores(
        columns, sp.csc_array((scores, block.indices, block.indptr), block.shape), central_sums(3) * factors**3
    )


def _unit_columns(matrix: np.ndarray) -> np.ndarray:
    return matrix * _inverse(np.linalg.norm(matrix, axis=0))


def _inverse(lengths: np.ndarray) -> np.ndarray:
    return 1 / np.where(lengths > FLAT, lengths, np.inf)


@dataclass(frozen=True)
class Associations:
    """`z[curved, target, feature]` is a signed rank correlation times the root of the number of rows.

    `evidence` is each feature's largest z in units of its spread over the shuffles, and `by_chance` is the largest
    evidence of any feature in each shuffle.
    """

    z: np.ndarray
    evidence: np.ndarray
    by_chance: np.ndarray

    @classmethod
    def none(cls, n_targets: int, width: int, n_shuffles: int) -> "Associations":
        return cls(np.zeros((2, n_targets, width)), np.zeros(width), np.zeros(n_shuffles))

    @classmethod
    def of(cls, matrix: Matrix, targets: np.ndarray, shuffles: Shuffles, confounders: np.ndarray) -> "Associations":
        """`targets` has a column for each. There may be no `shuffles`.

        The correlations are partial, given the orthonormal and centred columns of `confounders`: what is shuffled is
        the target's residual (Freedman and Lane 1983).
        """
        found = cls.none(targets.shape[1], matrix.shape[1], len(shuffles))
        targets = _standardised(targets)
        targets = _standardised(targets - confounders @ (confounders.T @ targets)).astype(np.float32)
        for ranks in rank_scores(matrix):
            for number, target in enumerate(targets.T):
                found._add(ranks, number, target, shuffles, confounders.astype(np.float32))
        return found

    def _add(
        self, ranks: RankScores, number: int, target: np.ndarray, shuffles: Shuffles, confounders: np.ndarray
    ) -> None:
        given_then_shuffled = np.column_stack([target, *shuffles(target[:, None])])
        z = ranks.scores.T @ _standardised(given_then_shuffled - confounders @ (confounders.T @ given_then_shuffled))
        if confounders.size:
            unexplained = 1 - np.square(ranks.scores.T @ confounders).sum(axis=1, keepdims=True)
            z *= np.sqrt((1 - confounders.shape[1] / len(target)) / np.maximum(unexplained, MIN_VARIANCE))
        if ranks.known is not None:  # a test that is run only on the sick sees a more varied target than shuffles do
            z[:, 0] /= np.maximum(_deviations(target, ranks.known), 1)
        skews = ranks.skews * np.mean(target**3)
        self.z[int(ranks.curved), number, ranks.columns] = _tempered(z[:, 0], skews)
        if shuffles.grouped:  # for independent rows, every z has a spread of one
            # Mirroring shows too little of a rare feature's spread, which is at least that of independent deviations.
            least = shuffles.within_squares(ranks.scores) * shuffles.within_squares(target[:, None]) / len(target)
            spreads = np.sqrt(np.maximum(z.var(axis=1), least + MIN_VARIANCE))
            z = (z - z.mean(axis=1, keepdims=True)) / spreads[:, None]
            skews = skews * np.maximum(spreads, 1)
        features, drawn = np.nonzero(np.abs(z) > NEVER_RELIABLE)
        evidence = np.abs(_tempered(z[features, drawn], skews[features]))
        np.maximum.at(self.evidence[ranks.columns], features[drawn == 0], evidence[drawn == 0])
        np.maximum.at(self.by_chance, drawn[drawn > 0] - 1, evidence[drawn > 0])


def _tempered(z: np.ndarray, skews: np.ndarray) -> np.ndarray:
    """Discount a z on the long side of its distribution, as when a rare word falls in a rare class by luck.

    This is the signed root of the deviance of a Poisson count with the same skewness.
    """
    lean = np.maximum(z * skews, MIN_LEAN, dtype=float)
    return z * np.sqrt(2 * ((1 + lean) * np.log1p(lean) - lean)) / lean


def _standardised(columns: np.ndarray) -> np.ndarray:
    centred = columns - columns.mean(axis=0, dtype=float).astype(columns.dtype)
    deviations = np.sqrt(np.square(centred).mean(axis=0))
    return centred / np.where(deviations > FLAT, deviations, np.inf)


def _deviations(values: np.ndarray, known: np.ndarray) -> np.ndarray:
    """The standard deviation of `values` over the rows that each column of `known` marks."""
    shares = known / np.maximum(known.sum(axis=0), 1)
    return np.sqrt(np.maximum(values**2 @ shares - (values @ shares) ** 2, 0))
