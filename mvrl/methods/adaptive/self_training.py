"""Self-training of classes: blend the kernel learners, match the class priors, and learn again from the blend."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp
from scipy.special import chdtrc, softmax

from mvrl.core.matrices import Matrix
from mvrl.core.storable import storable
from mvrl.data.views import Views, row_hashes
from mvrl.graph.diffusion import margin_graph
from mvrl.graph.neighbours import Edges, NeighbourIndex
from mvrl.methods.adaptive.kernel_learners import NEIGHBOURS, KernelFit, KernelLearners
from mvrl.methods.baselines.landmarks import KernelSample
from mvrl.methods.blending import WeightPrior, fit_weights, unit_factors
from mvrl.methods.folds import Folds

MATCHING_ROUNDS = 2  # the shift that matches the priors depends on the weights, and they on it

SHIFT_SIGNIFICANCE = 0.01
MATCHING_SIGNIFICANCE = 0.1
MATCHING_STEPS = 20
EM_STEPS = 50
PULL = 0.05  # towards the labels' priors, since doubtful probabilities would run on to a single class


class Blend(NamedTuple):
    """`fit` sums several fits times the model's `weights`. Its scores plus `bias` add to the log class priors.

    `correction` is how far, from 0 to 1, the bias goes towards predicting the classes in those priors.
    """

    fit: KernelFit
    weights: np.ndarray
    bias: np.ndarray
    correction: float


class SelfTraining:
    """With `match_priors`, each blend leans towards the class `priors` as far as held-out rows bear that out."""

    def __init__(self, learners: KernelLearners, priors: np.ndarray, match_priors: bool) -> None:
        self.learners, self.sample, self.folds = learners, learners.sample, learners.folds
        self.priors, self.match_priors = priors, match_priors

    def run(self, rounds: int) -> tuple[Blend, "KnnVote | None"]:
        """The last blend and, where the sample has more rows than landmarks, the k-NN vote that is part of it."""
        blend = first = self.blend(self.learners.from_labels())
        for _ in range(rounds):
            blend = self.blend([first.fit, *self.learners.from_pseudo_labels(self._pseudo_labels(blend))])
        return (blend, None) if len(self.sample.rows) == self.sample.n_landmarks else self._with_vote(blend)

    def blend(self, fits: list[KernelFit]) -> Blend:
        """Weigh the fits by their held-out loss, after each is standardised in each fold."""
        # The labelled rows are the origin, as they are for the priors: the other rows may be mixed quite differently.
        origins = np.array([fit.scores[self.folds.labelled].mean(axis=0) for fit in fits])
        centred = [fit.scores - origin for fit, origin in zip(fits, origins)]
        units = np.array([unit_factors(scores, self.folds) for scores in centred])
        standardised = [scores * unit for scores, unit in zip(centred, units)]
        weights, shift, correction = self._weights(standardised, WeightPrior(np.array([fit.prior for fit in fits])))
        factors = (weights[:, None] * units).astype(np.float32)
        scores = _weighted_sum([fit.scores for fit in fits], factors)
        coefficients = sum(factor * fit.coefficients for factor, fit in zip(factors[:, 0].tolist(), fits))
        fields = sum(factor * fit.fields for factor, fit in zip(factors[:, 0].tolist(), fits))
        bias = shift - (factors * origins).sum(axis=0)
        total = KernelFit("blend", 1, scores, coefficients, fields)
        return Blend(total, factors[:, 0], bias.astype(np.float32), correction)

    def _weights(self, scores: list[np.ndarray], prior: WeightPrior) -> tuple[np.ndarray, np.ndarray, float]:
        """The weights, the shift of each fold's logits towards the class priors, and the correction that it makes."""
        folds, log_priors = self.folds, np.log(self.priors)
        held = np.stack([folds.held_out(of_fit) for of_fit in scores], axis=-1)
        weights, correction = fit_weights(held, log_priors, folds, prior)
        trust = trust_in_priors(self._logits(_weighted_sum(scores, weights)), folds) if self.match_priors else 0.0
        shift = np.zeros(scores[0].shape[1])
        for _ in range(MATCHING_ROUNDS if trust else 0):
            shift = matching_shift(self._logits(_weighted_sum(scores, weights)), folds, self.priors) / weights.sum()
            held_shift = shift.reshape(-1, folds.n_outputs)[folds.held_in]
            weights, correction = fit_weights(held, log_priors, folds, prior, held_shift, trust)
        return weights, correction * weights.sum() * shift, correction

    def _logits(self, scores: np.ndarray) -> np.ndarray:
        """With the log priors added, and without what a row's missing views give away."""
        logits = self.folds.apart(scores) + np.log(self.priors, dtype=np.float32)
        offset = self.folds.missingness.offset(self.folds.held_out(logits))
        return (logits + offset(self.sample.views.present)[:, None]).reshape(scores.shape)

    def _pseudo_labels(self, blend: Blend) -> np.ndarray:
        logits = self._logits(blend.fit.scores + blend.bias)
        targets = self.folds.known(softmax(self.folds.apart(logits), axis=2).reshape(logits.shape))
        return targets - targets.mean(axis=0)

    def _with_vote(self, blend: Blend) -> tuple[Blend, "KnnVote"]:
        targets, learners = self._pseudo_labels(blend), self.learners
        indexes, graphs = zip(*(_neighbours(self.sample, view) for view in range(len(learners.view_weights))))
        votes = [KernelFit("vote", prior, graph @ targets) for prior, graph in zip(learners.view_weights, graphs)]
        blend = self.blend([blend.fit, *votes])
        of_model, weights = self.folds.model(targets), blend.weights[1:]
        return blend, KnnVote([Voters.of(index, weight * of_model) for index, weight in zip(indexes, weights)])


@storable("Votes")
@dataclass(frozen=True)
class Voters:
    """The sampled rows that have one view, and their `targets`."""

    index: NeighbourIndex
    targets: np.ndarray

    @classmethod
    def of(cls, index: NeighbourIndex, targets: np.ndarray) -> "Voters":
        """In an order that hides each row's place in the data."""
        order = row_hashes(index.points).argsort() if len(index.members) else index.members
        shuffled = replace(index, points=index.points[order], members=np.arange(len(order)))
        return cls(shuffled, targets[index.members[order]])

    def __call__(self, matrix: Matrix, present: np.ndarray) -> np.ndarray:
        """The mean target of each row's neighbours. It is zero for a row that lacks the view."""
        edges = self.index.query(matrix, present, NEIGHBOURS + 1)
        return _weights(edges, (len(present), len(self.targets))) @ self.targets


@storable("Ballot")
@dataclass(frozen=True)
class KnnVote:
    """The sum over the views of a vote among all sampled rows, which lie nearer to a row than the landmarks do."""

    of_view: Sequence[Voters]

    def __call__(self, views: Views) -> np.ndarray:
        parts = zip(self.of_view, views.matrices, views.present.T)
        return np.sum([voters(matrix, present) for voters, matrix, present in parts], axis=0)


def _neighbours(sample: KernelSample, view: int) -> tuple[NeighbourIndex, sp.csr_array]:
    """The index of the sample's rows in one view, and their weights on each other. No row is its own neighbour."""
    matrix, present = sample.views.matrices[view], sample.views.present[:, view]
    metric = "cosine" if sp.issparse(matrix) else "euclidean"  # as in the view's kernel

    def link() -> tuple[NeighbourIndex, sp.csr_array]:
        index = NeighbourIndex.build(matrix, metric, present, exact_rows=sample.n_landmarks)
        return index, _weights(index.within(NEIGHBOURS + 1), (len(present), len(present)))

    return sample.shared(f"neighbours in view {view}", link)


def _weights(edges: Edges, shape: tuple[int, int]) -> sp.csr_array:
    rows = np.unique(edges.rows)
    by_row = (len(rows), len(edges.rows) // max(len(rows), 1))
    return margin_graph(rows, edges.neighbours.reshape(by_row), -edges.distances.reshape(by_row), shape)


def _weighted_sum(scores: list[np.ndarray], weights: np.ndarray) -> np.ndarray:
    total = np.zeros_like(scores[0])
    for of_fit, weight in zip(scores, weights.astype(np.float32)):
        total += of_fit * weight
    return total


def has_label_shift(held: np.ndarray, unlabelled: np.ndarray, n_units: int) -> bool:
    """Whether held-out rows, in `n_units` groups, have other mean probabilities than the unlabelled rows."""
    if not len(held) or not len(unlabelled):
        return False
    n_effective = n_units * len(unlabelled) // (len(held) + len(unlabelled))  # both means are uncertain
    return _p_value(held, unlabelled.mean(axis=0), unlabelled.var(axis=0), n_effective) < SHIFT_SIGNIFICANCE


def estimate_priors(probabilities: np.ndarray, label_priors: np.ndarray) -> np.ndarray:
    """The class priors of rows with these probabilities, by EM (Saerens, Latinne and Decaestecker 2002)."""
    likelihoods, priors = probabilities / label_priors, label_priors
    for _ in range(EM_STEPS):
        found = priors * ((1 / (likelihoods @ priors)) @ likelihoods) / len(likelihoods)
        priors = (1 - PULL) * found + PULL * label_priors
    return priors


def trust_in_priors(logits: np.ndarray, folds: Folds) -> float:
    """1, falling to 0 as the held-out rows' mean probabilities differ from those of all rows."""
    if not len(folds.held_rows):
        return 1.0
    predicted = softmax(folds.apart(logits), axis=2)
    held, expected = predicted[folds.held_rows, folds.held_in], predicted.mean(axis=0)[folds.held_in]
    return min(1, _p_value(held, expected, predicted[:, 0].var(axis=0), len(held)) / MATCHING_SIGNIFICANCE)


def matching_shift(logits: np.ndarray, folds: Folds, priors: np.ndarray) -> np.ndarray:
    """What to add to each fold's logits so that their mean probabilities equal `priors` (Sinkhorn's iteration)."""
    shifts = []
    for fold in folds.apart(logits).swapaxes(0, 1):
        odds, factors = softmax(fold.astype(float), axis=1) + 1e-30, np.ones(len(priors))
        for _ in range(MATCHING_STEPS):
            factors = priors * len(odds) / ((1 / (odds @ factors)) @ odds)
        shifts.append(np.log(factors) - np.log(factors).mean())
    return np.concatenate(shifts)


def _p_value(held: np.ndarray, expected: np.ndarray, variance: np.ndarray, n_units: int) -> float:
    """Of a chi-squared test that the `held` rows' probabilities have the `expected` means."""
    gaps, degrees = held - expected, held.shape[1] - 1
    variance = np.maximum(gaps.var(axis=0), variance) + 1e-12
    return float(chdtrc(degrees, n_units * np.mean(gaps.mean(axis=0) ** 2 / variance) * degrees))
