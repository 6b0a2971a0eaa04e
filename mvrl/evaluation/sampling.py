"""Which rows have labels: whether they are like the others, weights for when they are not, and which to label next.

A fold's model has seen neither its held-out labels nor the missing ones. So if labels were given at random, its margins
are alike on both kinds of row, and it predicts the classes in the same shares. Other shares are a label shift.
"""

from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd
from scipy import stats
from scipy.optimize import nnls

from mvrl.evaluation.scored import Scored

MIN_OTHERS = 30
LEVEL = 0.005  # of each of three tests
RANK_EDGES = (0.01, 0.03, 0.07, 0.15, 0.3, 0.55)  # finer where a model is unsure, since its errors are there
MIN_STRATUM = 4
MIN_SHARE = 0.005
# Picking the doubtful rows takes them out of the rest, and each that a fold hides is badly missed. Even weighted,
# held-out errors are then up to twice the true ones (benchmarks/interval_coverage.py).
PICKED_OVERCOUNT = 0.5

SURE = 0.9


@dataclass(frozen=True)
class Sampling:
    """`lean` says that the labelled rows are "harder" or "easier". `class_shares` are the others', if they differ."""

    weights: np.ndarray | None = None
    lean: str = ""
    class_shares: np.ndarray | None = None
    unseen: float = 0.0

    def applied_to(self, held: Scored) -> Scored:
        overcount = PICKED_OVERCOUNT if self.lean == "harder" else 0.0
        return replace(held, weights=self.weights, unseen=self.unseen, overcount=overcount)


@dataclass
class SamplingCheck:
    """Hears each fold's probabilities, for its held-out rows and for the unlabelled `others`."""

    others: np.ndarray
    ranks: list[np.ndarray] = field(default_factory=list)
    means: list[np.ndarray] = field(default_factory=list)
    counts: list[np.ndarray] = field(default_factory=list)

    def hear(self, fold: np.ndarray, outputs: np.ndarray) -> None:
        if len(self.others) < MIN_OTHERS or outputs.shape[1] < 2:
            return
        theirs, own = np.sort(margins(outputs[self.others])), margins(outputs[fold])
        below, not_above = np.searchsorted(theirs, own), np.searchsorted(theirs, own, side="right")
        self.ranks.append((below + not_above + 1) / 2 / (len(theirs) + 1))
        self.means.append(outputs[self.others].mean(axis=0))
        self.counts.append(np.bincount(outputs[self.others].argmax(axis=1), minlength=outputs.shape[1]))

    def conclude(self, held: Scored, method_shares: np.ndarray | None = None) -> Sampling:
        """`method_shares` are the others' class shares, if the method itself found them unlike the labels'."""
        if not self.ranks:
            return Sampling()
        ranks, weights = np.concatenate(self.ranks), np.ones(len(held.rows))
        if (shares := self._class_shares(held)) is not None:
            weights = _by_class(held, shares)
        weights /= weights.sum()
        error = np.sqrt(np.square(np.bincount(held.groups, weights)).sum() + 1 / len(self.others))
        harder = (weights @ -np.log(ranks) - 1) / error  # a uniform rank's negative log has mean and variance one
        easier = (weights @ ranks - 0.5) * np.sqrt(12) / error
        if max(harder, easier) < stats.norm.isf(LEVEL):
            shares = method_shares if shares is None else shares
            return Sampling(None if shares is None else _by_class(held, shares), "", shares)
        lean, unseen = ("harder", 0.0) if harder > easier else ("easier", float(ranks.min()))
        return Sampling(_stratified(weights, ranks), lean, shares, unseen)

    def _class_shares(self, held: Scored) -> np.ndarray | None:
        """The mixture of the classes' mean probabilities that gives the others' (Lipton, Wang and Smola 2018)."""
        n_classes = held.outputs.shape[1]
        own = np.bincount(held.outputs.argmax(axis=1), minlength=n_classes)
        table = np.array([own, np.mean(self.counts, axis=0)]) * held.n_groups / len(held.rows)
        table = table[:, table.any(axis=0)]
        if table.shape[1] < 2 or stats.chi2_contingency(table).pvalue > LEVEL:
            return None
        members = held.truth[:, None] == np.arange(n_classes)
        class_means = held.outputs.T @ members / np.maximum(members.sum(axis=0), 1)
        shares = np.maximum(nnls(class_means, np.mean(self.means, axis=0))[0], MIN_SHARE)
        return shares / shares.sum()


def margins(probabilities: np.ndarray) -> np.ndarray:
    """The lead of each row's likeliest class over the next."""
    second, first = np.sort(probabilities, axis=1)[:, -2:].T
    return first - second


def _by_class(held: Scored, shares: np.ndarray) -> np.ndarray:
    weights = shares[held.truth] / np.bincount(held.truth)[held.truth]
    return weights / weights.sum()


def _stratified(weights: np.ndarray, ranks: np.ndarray) -> np.ndarray:
    """Give each band of ranks the weight that it has among the unlabelled rows, which is its width."""
    edges = [0.0]
    for edge in RANK_EDGES:
        if min(((edges[-1] <= ranks) & (ranks < edge)).sum(), (ranks >= edge).sum()) >= MIN_STRATUM:
            edges.append(edge)
    band = np.searchsorted(edges, ranks, side="right") - 1
    return weights * (np.diff([*edges, 1]) / np.bincount(band, weights))[band]


def most_uncertain(probabilities: np.ndarray, candidates: np.ndarray, count: int) -> np.ndarray:
    """Rows whose two likeliest classes are closest, taken from each pair of classes in turn so that they differ."""
    pairs = np.argsort(-probabilities[candidates], axis=1)[:, :2]
    first, second = np.take_along_axis(probabilities[candidates], pairs, axis=1).T
    shortlist = np.argsort(first - second, kind="stable")[: 3 * count]
    turn = pd.DataFrame(np.sort(pairs[shortlist], axis=1)).groupby([0, 1]).cumcount().to_numpy()
    return candidates[shortlist[np.sort(np.argsort(turn, kind="stable")[:count])]]


def most_doubtful(held: Scored, count: int) -> np.ndarray:
    """Positions in `held` of the labels that the method, without seeing them, was sure were something else."""
    confidence, wrong = held.outputs.max(axis=1), held.outputs.argmax(axis=1) != held.truth
    order = np.argsort(-confidence, kind="stable")
    return order[wrong[order] & (confidence[order] >= SURE)][:count]
