"""Adaptive fusion: the method to use without knowing which view, or which kind of signal, the data holds."""

from dataclasses import replace
from typing import ClassVar, NamedTuple

import numpy as np
from sklearn.base import clone

from mvrl.core.checks import check_choice, check_count
from mvrl.data.labels import Labels, group_numbers
from mvrl.data.views import Views
from mvrl.graph.diffusion import FeatureSmoother
from mvrl.methods.adaptive.base_learners import (
    MAX_DUAL_ROWS,
    BaseLearner,
    Effort,
    Model,
    SupervisedLearners,
    weighted_sum,
)
from mvrl.methods.adaptive.kernel_learners import KernelLearners, kernel_scores
from mvrl.methods.adaptive.self_training import SelfTraining, estimate_priors, has_label_shift
from mvrl.methods.base import EmbeddingMethod, blank_missing
from mvrl.methods.baselines.landmarks import KernelSample
from mvrl.methods.blending import TemperatureScaling, WeightPrior, fit_weights
from mvrl.methods.declared import declare
from mvrl.tasks.response import Response

TOTAL_DEVIATION = 0.3  # of the log of the weights' sum, which is near one since each learner is calibrated


class Stack(NamedTuple):
    """The base learners with their prior weights, and how readily those move: see `WeightPrior`."""

    learners: dict[str, int]
    cauchy_scale: float


CLASS_STACK = Stack({"self_training": 10, "ridge": 1, "lasso": 1, "boosting": 1}, 2.0)
VALUE_STACK = Stack({"process": 4, "ridge": 1, "lasso": 1, "boosting": 1, "trees": 1}, 0.5)


@declare
class AdaptiveFusion(EmbeddingMethod, stored_as="AdaptiveFusion"):
    """Blends kernel, graph, linear and tree learners by their held-out loss. Nothing needs tuning.

    The weights minimise the held-out log loss of classes, or the squared error of values or of survival times' deviance
    residuals, under a prior that they leave only on evidence: a form of stacking (Wolpert 1992).

    Parameters
    ----------
    n_components : int or None
        The size of each view's embedding: 10, or as many as the data allows. It does not change predictions.
    match_class_shares : bool
        Lean towards predicting the classes in the labels' priors, as long as the labels look like a random sample.
    scale : {"auto", "standard", "unit", "tfidf", "none"}
        How each view is scaled. Unless it is "none", each column of a dense view is winsorised first.
    use_missingness : bool
        Let the views that a row lacks count as evidence. Switch it on only where new rows will lack views for the same
        reasons as the labelled ones. By default the model is kept from learning it.

    Attributes
    ----------
    learner_weights_ : dict
        Each base learner's share in the blend, by name.
    view_weights_ : ndarray
        Each view's share of the evidence that its kernel agrees with the labels.
    class_shares_ : ndarray
        The class priors among the labels. This and the next three exist only for classes.
    share_correction_ : float
        How much of the lean towards `class_shares_`, from 0 to 1, the held-out rows bore out.
    labels_are_typical_ : bool
        False under label shift, where the unlabelled rows have other class priors. Predictions are corrected for it.
    estimated_shares_ : ndarray
        The class priors of the unlabelled rows. They are `class_shares_` if the labels are typical.

    Examples
    --------
    >>> from mvrl import load_dataset
    >>> data = load_dataset("digits")
    >>> model = AdaptiveFusion().fit(data.views, np.where(np.arange(1797) < 100, data.y, -1))
    >>> bool((model.transduction_ == data.y).mean() > 0.85)
    True
    """

    min_views = 1
    winsorise = True
    keeps_rows = True
    revision = 3
    effort: ClassVar[Effort] = Effort()

    n_components: int | None = None
    match_class_shares: bool = True
    scale: str = "auto"
    random_state: int | None = 0
    task: str = "classification"
    use_missingness: bool = False

    def check_settings(self) -> None:
        super().check_settings()
        check_count("n_components", self.n_components, optional=True)
        check_choice("match_class_shares", self.match_class_shares, (True, False))
        check_choice("use_missingness", self.use_missingness, (True, False))

    def abridged(self) -> "AdaptiveFusion":
        """An unfitted copy with fewer inner folds, trees and rounds, for comparisons that take many fits."""
        return _AbridgedFusion(**self.get_params()) if type(self) is AdaptiveFusion else clone(self)

    def _fit(self, views: Views, labels: Labels) -> np.ndarray:
        self.smoother_, views = FeatureSmoother.fit_transform(views)
        sample = KernelSample(views, labels, self.random_state)
        size, folds = self._components(sample.n_landmarks - 1), sample.draw_folds(self.effort.n_folds)
        kernels = KernelLearners(sample, folds)
        self.view_weights_, self.mixtures_ = kernels.view_weights, kernels.mixtures
        scores = self._fit_classes(kernels) if labels.task.has_classes else self._fit_values(kernels)
        projections = kernels.projections(folds.response.expected(scores), size, self.random_state)
        results = np.hstack([scores, *map(np.matmul, sample.values, projections)], dtype=np.float32)

        order = sample.stored_order
        self.kernels_ = sample.kernels.take(order)
        self.projections_ = [projection[order] for projection in projections]
        scores, embeddings = np.hsplit(sample.extend(results, views, self._scores_and_embeddings), [folds.n_outputs])
        self.embeddings_ = blank_missing(np.hsplit(embeddings, len(views.matrices)), views)
        return self.calibration_(scores)

    def _predict(self, views: Views) -> np.ndarray:
        return self.calibration_(self._scores_and_embeddings(self.smoother_(views))[:, : len(self.bias_)])

    def _embed(self, views: Views) -> list[np.ndarray]:
        results = self.kernels_.apply(self._of_kernels, self.smoother_(views))
        return np.hsplit(results[:, len(self.bias_) :], len(views.matrices))

    def _fit_values(self, kernels: KernelLearners) -> np.ndarray:
        """Fit the stack for values or risks, and return its scores of the sample."""
        learners = dict(VALUE_STACK.learners)
        if len(kernels.folds.labelled) > MAX_DUAL_ROWS:  # more labels than the process can take
            learners["kernel_ridge"] = 2
        if kernels.sample.given_graphs:
            learners["spreading"] = 2
        self.calibration_: Response | TemperatureScaling = kernels.folds.response
        return self._fit_stack(VALUE_STACK._replace(learners=learners), kernels, kernels.folds.means)[1]

    def _fit_classes(self, kernels: KernelLearners) -> np.ndarray:
        """Fit the stack for classes, calibrate it, correct it for label shift, and return its logits of the sample."""
        labels, folds = kernels.sample.labels, kernels.folds
        self.class_shares_ = self.estimated_shares_ = np.bincount(labels.codes[labels.known]) / labels.known.sum()
        priors = np.r_[self.class_shares_, folds.means[folds.n_outputs :]]  # validation rows steady the model's
        held, logits = self._fit_stack(CLASS_STACK, kernels, priors)
        scaling = TemperatureScaling.fit(held, folds.truth)
        unlabelled = scaling(logits[~labels.known])
        n_units = len(np.unique(group_numbers(labels.groups, len(logits))[folds.held_rows]))
        self.labels_are_typical_ = not has_label_shift(scaling(held), unlabelled, n_units)
        if not self.labels_are_typical_:
            self.estimated_shares_ = estimate_priors(unlabelled, self.class_shares_)
        self.calibration_ = replace(scaling, prior_ratios=self.estimated_shares_ / self.class_shares_)
        return logits

    def _fit_stack(self, stack: Stack, kernels: KernelLearners, means: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Set the parts of the weighted sum of the base learners. Return its scores of held-out rows and the sample.

        The sum starts from the score of each fold's mean target in `means`.
        """
        folds, learners = kernels.folds, self._base_learners(stack, kernels)
        guesses = folds.response.link(means, floor=1e-6).reshape(-1, folds.n_outputs)
        base = guesses[folds.held_in]
        if folds.response.categorical:
            learners |= {name: learners[name].as_logits(base, folds) for name in learners if name != "self_training"}
        proportions = np.array([stack.learners[name] for name in learners])
        prior = WeightPrior(proportions, 1.0, TOTAL_DEVIATION, stack.cauchy_scale)
        weights, _ = fit_weights(np.dstack([learner.held for learner in learners.values()]), base, folds, prior)
        self.learner_weights_ = dict(zip(learners, (weights / weights.sum()).tolist()))
        blend = weighted_sum(learners.values(), weights)

        self.absence_ = folds.missingness.offset(base + blend.held, self.use_missingness)
        held = base + blend.held + self.absence_(folds.present[folds.held_rows])
        blend = blend.plus(guesses[0] + folds.response.smearing(folds.truth - held))
        self.bias_, self.models_ = np.asarray(blend.bias, np.float32), list(blend.models)
        coefficients = (kernels.no_coefficients() + blend.coefficients).astype(np.float32)
        self.coefficients_ = coefficients[:, kernels.sample.stored_order]
        return held, blend.fitted + self.absence_(folds.present)

    def _base_learners(self, stack: Stack, kernels: KernelLearners) -> dict[str, BaseLearner]:
        supervised = SupervisedLearners(kernels, self.random_state, self.effort)
        return {
            name: self._self_trained(kernels) if name == "self_training" else getattr(supervised, name)()
            for name in stack.learners
        }

    def _self_trained(self, kernels: KernelLearners) -> BaseLearner:
        training = SelfTraining(kernels, self.class_shares_, self.match_class_shares)
        blend, vote = training.run(self.effort.self_training_rounds)
        self.share_correction_ = blend.correction
        models: list[tuple[float, Model]] = [*blend.fit.edge_models, *([(1.0, vote)] if vote else [])]
        folds, scores, bias = kernels.folds, blend.fit.scores + blend.bias, kernels.folds.model(blend.bias)
        return BaseLearner(folds.held_out(scores), folds.model(scores), blend.fit.coefficients, models, bias)

    def _scores_and_embeddings(self, views: Views) -> np.ndarray:
        """Side by side, since both come from the rows' kernels, which are most of the work."""
        results = self.kernels_.apply(self._of_kernels, views)
        of_models = sum(weight * model(views) for weight, model in self.models_)
        results[:, : len(self.bias_)] += of_models + self.bias_ + self.absence_(views.present)
        return results

    def _of_kernels(self, values: list[np.ndarray], present: np.ndarray) -> np.ndarray:
        scores = kernel_scores(self.kernels_, values, present, self.mixtures_, self.coefficients_)
        return np.hstack([scores, *map(np.matmul, values, self.projections_)])


class _AbridgedFusion(AdaptiveFusion):
    effort = Effort(n_folds=3, self_training_rounds=1, n_trees=25, n_fold_trees=12, evidence_rows=120)
