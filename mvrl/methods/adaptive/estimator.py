"""Adaptive fusion: the method to use without knowing which view, or which kind of signal, the data holds."""

from collections.abc import Sequence
from typing import ClassVar

import numpy as np

from mvrl.core.checks import check_choice, check_count
from mvrl.data.groups import group_numbers
from mvrl.data.labels import Labels
from mvrl.data.views import Views
from mvrl.methods.base import DEFAULT_COMPONENTS, EmbeddingMethod, blank_missing
from mvrl.methods.baselines.landmarks import Sample
from mvrl.methods.folds import Folds
from mvrl.methods.fusion import dual
from mvrl.methods.fusion.absence import Absence
from mvrl.methods.fusion.alignment import view_weights
from mvrl.methods.fusion.calibration import Calibration
from mvrl.methods.fusion.experts import Panel, kernel_scores
from mvrl.methods.fusion.learners import Learners, Member, Model
from mvrl.methods.fusion.method import LandmarkMethod
from mvrl.methods.fusion.self_training import SelfTraining
from mvrl.methods.fusion.shares import are_typical, estimate_shares
from mvrl.methods.fusion.stack import stack
from mvrl.methods.fusion.votes import Ballot, Votes

CLASS_PRIORS = {"self_training": 10, "ridge": 1, "lasso": 1, "boosting": 1}
VALUE_PRIORS = {"process": 4, "ridge": 1, "lasso": 1, "boosting": 1, "trees": 1}


class AdaptiveFusion(LandmarkMethod, EmbeddingMethod, stored_as="AdaptiveFusion"):
    """Blends kernel, graph, linear and tree learners by their held-out loss. Nothing needs tuning.

    The weights minimise the held-out log loss of classes, or the squared error of values or of survival times' deviance
    residuals, under a prior that they leave only on evidence: a form of stacking (Wolpert 1992).

    Parameters
    ----------
    n_components : int or None
        The size of each view's embedding: 10, or as many as the data allows. It does not change predictions.
    match_class_shares : bool
        Lean towards predicting the classes in the labels' shares, as long as the labels look like a random sample.
    scale : {"auto", "standard", "unit", "tfidf", "none"}
        How each view is scaled. Unless it is "none", far-out cells of a dense view are capped first.
    random_state : int or None
        Seeds the inner folds, the trees and the choice of landmarks.
    task : {"classification", "regression", "survival"}

    Attributes
    ----------
    learner_weights_ : dict
        Each learner's share in the blend, by name.
    view_weights_ : ndarray
        Each view's share of the evidence that its kernel agrees with the labels.
    embeddings_ : list of ndarray
        Each view's embedding of the fitted rows.
    class_shares_ : ndarray
        The share of each of `classes_` among the labels. This and the next three exist only for classes.
    share_correction_ : float
        How much of the lean towards `class_shares_`, from 0 to 1, the held-out rows bore out.
    labels_are_typical_ : bool
        False if the unlabelled rows hold the classes in other shares. Predictions are then corrected for that.
    estimated_shares_ : ndarray
        The shares among the unlabelled rows. They are `class_shares_` if the labels are typical.

    Examples
    --------
    >>> from mvrl import load_dataset
    >>> data = load_dataset("digits")
    >>> model = AdaptiveFusion().fit(data.views, np.where(np.arange(1797) < 100, data.y, -1))
    >>> bool((model.transduction_ == data.y).mean() > 0.85)
    True
    """

    winsorise = True
    revision: ClassVar[int] = 2
    self_training_rounds: ClassVar[int] = 3

    bias_: np.ndarray

    # A model of the first release lacks all but the first. These defaults let it predict as it did.
    votes_: Sequence[Votes] = ()
    models_: Sequence[tuple[float, Model]] = ()
    absence_: Absence | None = None
    share_ratios_: np.ndarray | None = None
    exponents_: tuple[int, ...] = (1, 0, 4, 1)  # of the view weights in each graph, and last in the joint kernel

    def __init__(
        self,
        n_components: int | None = None,
        match_class_shares: bool = True,
        scale: str = "auto",
        random_state: int | None = 0,
        task: str = "classification",
    ) -> None:
        self.n_components = n_components
        self.match_class_shares = match_class_shares
        self.scale = scale
        self.random_state = random_state
        self.task = task

    def check_settings(self) -> None:
        super().check_settings()
        check_count("n_components", self.n_components, optional=True)
        check_choice("match_class_shares", self.match_class_shares, (True, False))

    def _fit(self, views: Views, labels: Labels) -> np.ndarray:
        if labels.n_classes:
            self.class_shares_ = np.bincount(labels.codes[labels.known]) / labels.known.sum()
        scores, embeddings = np.hsplit(self._fitted_outputs(views, labels), [labels.n_classes or 1])
        self.embeddings_ = blank_missing(np.hsplit(embeddings, len(views.matrices)), views)
        if self.absence_:
            for rows in (labels.known, ~labels.known):  # the unlabelled rows may be a cohort of their own
                scores[rows] += self.absence_(views.present[rows])
        return self._finished(scores)

    def _predict(self, views: Views) -> np.ndarray:
        scores = self._new_outputs(views)[:, : len(self.bias_)]
        return self._finished(scores + self.absence_(views.present) if self.absence_ else scores)

    def _embed(self, views: Views) -> list[np.ndarray]:
        return np.hsplit(super()._new_outputs(views)[:, len(self.bias_) :], len(views.matrices))

    def _learn(self, kernels: list[np.ndarray], sample: Sample, folds: Folds) -> np.ndarray:
        size = self._embedding_size(limit=sample.n_landmarks - 1)
        self.view_weights_, self.exponents_ = view_weights(kernels, sample.labels, folds.targets), (0, 0)
        panel = Panel(self.kernels_, kernels, sample, folds)
        held, scores = self._stack(self._priors(folds), panel)
        self.absence_ = Absence.fit(held, sample.views.present, folds)
        if self.absence_:
            held = held + self.absence_(sample.views.present[folds.held_rows])
        if not folds.response.categorical:
            shift = folds.response.smearing(folds.truth - held)
            self.bias_, scores = self.bias_ + shift, scores + shift
        else:
            self.calibration_ = Calibration.fit(held, folds.truth)
            self._estimate_shares(held, scores, sample, folds)
        expected = folds.response.expected(scores)
        self.projections_ = panel.projections(expected, size, self.random_state)
        return np.hstack([scores, *map(np.matmul, kernels, self.projections_)], dtype=np.float32)

    def _priors(self, folds: Folds) -> dict[str, int]:
        if folds.response.categorical:
            return CLASS_PRIORS
        return VALUE_PRIORS | {"kernel_ridge": 2} if len(folds.labelled) > dual.MAX_ROWS else VALUE_PRIORS

    def _members(self, names: Sequence[str], panel: Panel) -> list[Member]:
        learners = Learners(panel, self.random_state)
        return [self._self_trained(panel) if name == "self_training" else getattr(learners, name)() for name in names]

    def _self_trained(self, panel: Panel) -> Member:
        training = SelfTraining(panel, self.view_weights_, self.class_shares_, self.match_class_shares)
        expert, blend, votes = training.run(self.self_training_rounds)
        self.share_correction_, folds = blend.correction, panel.folds
        bias = blend.bias - np.tile(np.log(self.class_shares_), folds.trains.shape[1]).astype(np.float32)
        scores, model = expert.scores + bias, Ballot(votes) if votes else None
        return Member(folds.held_out(scores), folds.model(scores), expert.coefficients, model, folds.model(bias))

    def _stack(self, priors: dict[str, int], panel: Panel) -> tuple[np.ndarray, np.ndarray]:
        """Set the blend's parts, and return its scores of the held-out rows and of the sample."""
        folds, members = panel.folds, self._members(list(priors), panel)
        base = np.log(self.class_shares_) if folds.response.categorical else folds.model(folds.shares)
        held_base = base if folds.response.categorical else folds.shares[folds.held_in, None]
        shares, weights = stack([member.held for member in members], np.array(list(priors.values())), held_base, folds)
        self.learner_weights_ = dict(zip(priors, shares.tolist()))

        def total(part: str) -> np.ndarray:
            return np.asarray(sum(weight * getattr(member, part) for weight, member in zip(weights.tolist(), members)))

        self.coefficients_ = panel.no_coefficients() + total("coefficients")
        self.bias_ = (base + total("bias")).astype(np.float32)
        self.models_ = [(weight, member.model) for weight, member in zip(weights.tolist(), members) if member.model]
        return held_base + total("held"), base + total("fitted")

    def _estimate_shares(self, held: np.ndarray, scores: np.ndarray, sample: Sample, folds: Folds) -> None:
        others = ~sample.labels.known
        logits = scores[others] + self.absence_(sample.views.present[others]) if self.absence_ else scores[others]
        unlabelled, groups = self.calibration_(logits), group_numbers(sample.labels.groups, len(others))
        n_units = len(np.unique(groups[folds.held_rows]))
        self.labels_are_typical_ = are_typical(self.calibration_(held), unlabelled, n_units)
        self.estimated_shares_ = self.class_shares_
        if not self.labels_are_typical_:
            self.estimated_shares_ = estimate_shares(unlabelled, self.class_shares_)
            self.share_ratios_ = self.estimated_shares_ / self.class_shares_

    def _finished(self, scores: np.ndarray) -> np.ndarray:
        if not self.response_.categorical:
            return self.response_(scores)
        probabilities = self.calibration_(scores)
        if self.share_ratios_ is None:
            return probabilities
        return probabilities * self.share_ratios_ / (probabilities @ self.share_ratios_)[:, None]

    def _new_outputs(self, views: Views) -> np.ndarray:
        outputs = super()._new_outputs(views)
        models: list[tuple[float, Model]] = [(1.0, Ballot(self.votes_)), *self.models_]
        for weight, model in models:
            outputs[:, : len(self.bias_)] += weight * model(views)
        return outputs

    def _outputs(self, kernels: list[np.ndarray], present: np.ndarray) -> np.ndarray:
        mixtures = self.view_weights_ ** np.array(self.exponents_)[:, None]
        scores = kernel_scores(self.kernels_, kernels, present, mixtures, self.coefficients_) + self.bias_
        return np.hstack([scores, *map(np.matmul, kernels, self.projections_)])

    def _embedding_size(self, limit: int) -> int:
        if self.n_components is not None and self.n_components > limit:
            raise ValueError(f"n_components={self.n_components} is too many for this data. Set it to {limit} or less.")
        return self.n_components or min(DEFAULT_COMPONENTS, limit)
