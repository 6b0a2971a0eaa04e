"""Which rows have labels: whether they are like the others, weights for when they are not, and which to label next.

A fold's model has seen neither its held-out labels nor the missing ones. So if labels were given at random, its margins
are alike on both kinds of row, and it predicts the classes in the same shares. Other shares are a label shift.
"""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy import stats
from scipy.optimize import nnls

from mvrl.evaluation.scored import Scored

LEVEL = 0.005  # of each of three tests
RANK_EDGES = (0.01, 0.03, 0.07, 0.15, 0.3, 0.55)  # finer where a model is unsure, since its errors are there
MIN_STRATUM = 4
MIN_SHARE = 0.005
# Picking the doubtful rows takes them out of the rest, and each that a fold hides is badly missed. So is a label of a
# class that has fewer than its share. Even weighted, held-out errors are then up to twice the true ones
# (benchmarks/interval_coverage.py).
OVERCOUNT = 0.5
MATCHING_STEPS = 50

SURE = 0.9


@dataclass(frozen=True)
class Sampling:
    """`lean` says that the labelled rows are "harder" or "easier". `class_shares` are the others', if they differ."""

    lean: str = ""
    class_shares: np.ndarray | None = None


def weigh_for_unlabelled(
    held: Scored, others: np.ndarray, fold_outputs: list[np.ndarray], method_shares: np.ndarray | None = None
) -> tuple[Scored, Sampling]:
    """Weigh held-out rows of classes to stand for the unlabelled `others`, where they are shown to be unlike them.

    `fold_outputs` are each fold's probabilities for all rows, and `method_shares` the others' class shares if the
    method itself found a label shift.
    """
    theirs = [outputs[others] for outputs in fold_outputs]
    ranks = np.concatenate([_margin_ranks(held.outputs[fold], each) for fold, each in zip(held.fold_masks, theirs)])
    shares = _shifted_shares(held, theirs) if method_shares is None else method_shares
    weights = np.ones(len(ranks)) if shares is None else shares[held.truth] / np.bincount(held.truth)[held.truth]
    weights /= weights.sum()
    error = np.sqrt(np.square(np.bincount(held.groups, weights)).sum() + 1 / len(others))
    harder = (weights @ -np.log(ranks) - 1) / error  # a uniform rank's negative log has mean and variance one
    easier = (weights @ ranks - 0.5) * np.sqrt(12) / error
    if max(harder, easier) < stats.norm.isf(LEVEL):
        return held if shares is None else replace(held, weights=weights, overcount=OVERCOUNT), Sampling("", shares)
    weights = _stratified(weights, ranks)
    if harder > easier:
        return replace(held, weights=weights, overcount=OVERCOUNT), Sampling("harder", shares)
    return replace(held, weights=weights, unseen=float(ranks.min())), Sampling("easier", shares)


def with_mean(probabilities: np.ndarray, rows: np.ndarray, mean: np.ndarray) -> np.ndarray:
    """The probabilities under the class priors that give `rows` this mean, by iterative proportional fitting."""
    for _ in range(MATCHING_STEPS):
        probabilities = probabilities * mean / (probabilities[rows].mean(axis=0) + 1e-12)
        probabilities /= probabilities.sum(axis=1, keepdims=True)
    return probabilities


def _margin_ranks(own: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Where the margin of each of `own` probabilities lies among the others', from 0 to 1."""
    theirs, ours = np.sort(_margins(others)), _margins(own)
    return (theirs.searchsorted(ours) + theirs.searchsorted(ours, side="right") + 1) / 2 / (len(theirs) + 1)


def _shifted_shares(held: Scored, theirs: list[np.ndarray]) -> np.ndarray | None:
    """The mixture of the classes' mean probabilities that gives the others' (Lipton, Wang and Smola 2018)."""
    n_classes = held.outputs.shape[1]
    own, *others = (np.bincount(each.argmax(axis=1), minlength=n_classes) for each in (held.outputs, *theirs))
    table = np.array([own, np.mean(others, axis=0)]) * held.n_groups / len(held.rows)
    table = table[:, table.any(axis=0)]
    if table.shape[1] < 2 or stats.chi2_contingency(table).pvalue > LEVEL:
        return None
    members = held.truth[:, None] == np.arange(n_classes)
    class_means = held.outputs.T @ members / np.maximum(members.sum(axis=0), 1)
    shares = np.maximum(nnls(class_means, np.mean(theirs, axis=(0, 1)))[0], MIN_SHARE)
    return shares / shares.sum()


def _margins(probabilities: np.ndarray) -> np.ndarray:
    """The lead of each row's likeliest class over the next."""
    second, first = np.sort(probabilities, axis=1)[:, -2:].T
    return first - second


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
    shortlist = candidates[np.argsort(_margins(probabilities[candidates]), kind="stable")[: 3 * count]]
    pairs = np.sort(np.argsort(-probabilities[shortlist], axis=1)[:, :2], axis=1)
    turn = pd.DataFrame(pairs).groupby([0, 1]).cumcount().to_numpy()
    return shortlist[np.sort(np.argsort(turn, kind="stable")[:count])]


def most_doubtful(held: Scored, count: int) -> np.ndarray:
    """Positions in `held` of the labels that the method, without seeing them, was sure were something else.

    A method is often sure of a common class for no other reason. So it must be as sure under equal class priors, and
    must recognise most rows of the given class.
    """
    predicted, sizes = held.outputs.argmax(axis=1), np.bincount(held.truth, minlength=held.outputs.shape[1])
    evened = held.outputs / np.maximum(sizes, 1)
    confidence = np.minimum(held.outputs, evened / evened.sum(axis=1, keepdims=True)).max(axis=1)
    is_known = np.bincount(held.truth, predicted == held.truth)[held.truth] >= sizes[held.truth] / 2
    order = np.argsort(-confidence, kind="stable")
    return order[((predicted != held.truth) & is_known & (confidence >= SURE))[order]][:count]
