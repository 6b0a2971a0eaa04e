"""One class a row."""

from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np

from mvrl.core.names import as_text, counted
from mvrl.data.labels import UNLABELLED, Labels
from mvrl.tasks.calibration import MIN_ROWS, Conformal
from mvrl.tasks.heads import LogisticHead
from mvrl.tasks.response import ClassResponse, Response
from mvrl.tasks.task import Columns, Contrast, Metric, Task, one_for_each_row, points

_CLASSES_SHOWN = 20
MIN_LABELS = 3  # of a class: with fewer, a fold may have none to learn from, and nothing is measured
RARE = 0.4  # a class with less than this part of an equal share is rare: under 20% of two classes


def accuracy(truth: np.ndarray, outputs: np.ndarray) -> float:
    return float((outputs.argmax(axis=1) == truth).mean())


def balanced_accuracy(truth: np.ndarray, outputs: np.ndarray) -> float:
    """The mean recall of the classes that occur."""
    hits, sizes = np.bincount(truth, outputs.argmax(axis=1) == truth), np.bincount(truth)
    return float((hits[sizes > 0] / sizes[sizes > 0]).mean())


def macro_f1(truth: np.ndarray, outputs: np.ndarray) -> float:
    from sklearn.metrics import f1_score  # slow to import, and checking a config does not need it

    return float(f1_score(truth, outputs.argmax(axis=1), average="macro", zero_division=0))


def auc(truth: np.ndarray, outputs: np.ndarray) -> float:
    """The area under the ROC curve of each class that occurs against the rest, averaged."""
    from scipy.stats import rankdata

    present, sizes = np.unique(truth, return_counts=True)
    if len(present) < 2:
        return np.nan
    rank_sums = (rankdata(outputs[:, present], axis=0) * (truth[:, None] == present)).sum(axis=0)
    pairs_won = rank_sums - sizes * (sizes + 1) / 2
    return float((pairs_won / (sizes * (len(truth) - sizes))).mean())


class Classification(Task):
    """`y` holds whole numbers or names, with -1, None or NaN for no label. Outputs are the classes' probabilities."""

    name = "classification"
    head = LogisticHead()
    has_classes = True
    scores_are_hits = True
    conformal_columns = ("candidates",)
    estimator_type = "classifier"
    estimator_marks = ("classifier",)
    metrics: ClassVar = {
        "accuracy": Metric("accuracy", accuracy),
        "balanced_accuracy": Metric("balanced accuracy", balanced_accuracy),
        "macro_f1": Metric("macro F1", macro_f1),
        "auc": Metric("AUC", auc),
    }

    noun = "class"
    metric_phrase = "an accuracy"
    too_wide = 0.4
    labels_needed = ", and two in each of two classes"
    diagnostics = ("confusion", "roc", "probabilities", "thresholds")
    diagnostics_in_words = (
        "Probabilities were judged by ROC, precision-recall and calibration curves and by the Brier score, with "
        "bootstrap intervals, and proportions were given Wilson's intervals."
    )

    def encode(self, y: Any, training: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        y = one_for_each_row(y, len(training), "-1")
        known = _known(y)
        given = y[known]
        if given.dtype == object and not any(isinstance(label, str) for label in given):
            given = np.array(given.tolist())
        if given.dtype.kind == "f" and not (np.isfinite(given) & (given == np.round(given))).all():
            raise ValueError(
                "y holds fractions or infinities. Labels must be classes: whole numbers or names. "
                "To predict values, give task='regression'."
            )
        try:
            classes = np.unique(given[training[known]])
        except TypeError:
            raise ValueError("y mixes names and numbers. Use one kind, with -1 where a row has no label.") from None
        if known.any():
            self.require_learnable(np.arange(len(classes)))
        codes = np.full(len(y), UNLABELLED)
        # A class that is seen only in validation cannot be predicted.
        codes[known] = np.where(np.isin(given, classes), np.searchsorted(classes, given), UNLABELLED)
        return codes, classes

    def require_learnable(self, truth: np.ndarray) -> None:
        if (n_classes := len(np.unique(truth))) < 2:
            found = "one class only" if n_classes else "no class"
            raise ValueError(
                f"The training labels hold {found}. Label rows of at least two classes, outside validation."
            )

    def strata(self, y: np.ndarray) -> np.ndarray:
        return y

    def response(self, labels: Labels, may_log: bool = True) -> tuple[Response, np.ndarray]:
        return ClassResponse(), (labels.codes[:, None] == np.arange(labels.n_classes)).astype(np.float32)

    def for_all_classes(self, outputs: np.ndarray, learned: np.ndarray, n_classes: int) -> np.ndarray:
        widened = np.zeros((len(outputs), n_classes))
        widened[:, learned] = outputs
        return widened

    def predictions(self, outputs: np.ndarray, classes: np.ndarray) -> np.ndarray:
        return classes[outputs.argmax(axis=1)]

    def estimator_outputs(self, estimator: Any, inputs: Any, n_classes: int) -> np.ndarray:
        probabilities = np.asarray(estimator.predict_proba(inputs), float)
        learned = np.sort(np.asarray(getattr(estimator, "classes_", range(n_classes)), int))
        return self.for_all_classes(probabilities / probabilities.sum(axis=1, keepdims=True), learned, n_classes)

    def paired(self, y: Any, outputs: np.ndarray, classes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """A class that the model never saw gets a column of its own, with no probability."""
        y = one_for_each_row(y, len(outputs), "-1")
        code = {as_text(name): number for number, name in enumerate(classes.tolist())}
        names = list(map(as_text, y.tolist()))
        known = _known(y) | np.array([name in code for name in names])  # in a file, a class may be called -1
        truth = [code.setdefault(name, len(code)) if has else UNLABELLED for name, has in zip(names, known)]
        return np.array(truth), np.pad(outputs, ((0, 0), (0, len(code) - len(classes))))

    def row_scores(self, truth: np.ndarray, outputs: np.ndarray) -> np.ndarray:
        return (outputs.argmax(axis=1) == truth).astype(float)

    def judge(self, truth: np.ndarray) -> Task:
        return RareClasses() if rare_classes(truth).size else self

    def row_scores_within(
        self, truth: np.ndarray, outputs: np.ndarray, strata: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Each stratum is reweighted to the overall class priors, and its offset is taken out of the logits."""
        logits, priors = np.log(outputs + 1e-6), np.bincount(truth, minlength=outputs.shape[1]) / len(truth)
        errors = logits - _class_means(truth, logits)[truth]
        scores, weights = np.zeros((2, len(truth)))
        for rows in (strata == stratum for stratum in np.unique(strata)):
            sizes = np.bincount(truth[rows], minlength=len(priors))
            if np.count_nonzero(sizes) < 2:
                continue
            balance = (priors / np.maximum(sizes, 1))[truth[rows]]
            balance /= balance.sum()
            hits = np.where(sizes, logits[rows] - balance @ errors[rows], -np.inf).argmax(axis=1) == truth[rows]
            chance = priors[sizes > 0].max() / priors[sizes > 0].sum()  # higher in a stratum that lacks some classes
            scores[rows] = priors.max() + (1 - priors.max()) * (hits - chance) / (1 - chance)
            weights[rows] = balance / np.square(balance).sum()
        return scores, weights

    def contrasts(self, truth: np.ndarray, classes: Sequence[str] = ()) -> list[Contrast]:
        """Each class against the rest."""
        words = {code: f"in {classes[code] if classes else code}" for code in np.unique(truth)}
        if len(words) == 2:
            first, second = words
            return [Contrast(truth == second, words[second], words[first])]
        return [Contrast(truth == code, high) for code, high in words.items()]

    def contrast_outputs(self, truth: np.ndarray, outputs: np.ndarray) -> np.ndarray:
        codes = np.unique(truth)
        return outputs[:, codes[1:] if len(codes) == 2 else codes]

    def guess(self, truth: np.ndarray) -> np.ndarray:
        return np.tile(np.bincount(truth) / len(truth), (len(truth), 1))

    def conformal(self, truth: np.ndarray, outputs: np.ndarray, shares: np.ndarray) -> Conformal:
        """One radius for each class, so that a rare class is covered as often as a common one (Vovk 2012)."""
        radii = np.full(outputs.shape[1], 1.0)  # a class with too few labels is never ruled out
        for code in np.flatnonzero(np.bincount(truth) >= MIN_ROWS):
            rows = truth == code
            radii[code] = Conformal.fit(1 - outputs[rows, code], shares[rows] / shares[rows].sum()).radius
        return Conformal(radii)

    def columns(self, outputs: np.ndarray, classes: np.ndarray, conformal: Conformal | None) -> list[Columns]:
        """The candidates are the classes that are not ruled out, likeliest first, and always hold the prediction."""
        names, candidates = classes.astype(str), np.full(len(outputs), "", object)
        if conformal:
            possible = 1 - outputs <= conformal.radius
            ranked = np.argsort(-outputs, axis=1, kind="stable")
            possible[np.arange(len(outputs)), ranked[:, 0]] = True
            candidates[:] = [" | ".join(names[order[kept[order]]]) for order, kept in zip(ranked, possible)]
        rounded = outputs.astype(float).round(4)
        leading = {"label": self.predictions(outputs, classes), "confidence": rounded.max(axis=1)}
        return [leading, {"candidates": candidates} | {f"p_{name}": column for name, column in zip(names, rounded.T)}]

    def truth_columns(self, truth: np.ndarray, classes: np.ndarray) -> Columns:
        return {"truth": classes[truth]}

    def stored_outputs(self, outputs: np.ndarray) -> Columns:
        return {"probabilities": outputs.astype(np.float16)}

    def given_columns(self, truth: np.ndarray, classes: np.ndarray) -> Columns:
        return {"label": classes[truth], "confidence": np.ones(len(truth)), "candidates": classes.astype(str)[truth]}

    def imbalance(self, truth: np.ndarray) -> dict[str, float]:
        priors = np.unique(truth, return_counts=True)[1] / len(truth)
        return {"majority_share": float(priors.max()), "class_balance": float(len(priors) ** 2 / (1 / priors).sum())}

    def shades(self, y: np.ndarray, outputs: np.ndarray) -> tuple[np.ndarray, str]:
        return np.where(y != UNLABELLED, y, outputs.argmax(axis=1)), "given or predicted class"

    def shown(self, score: float) -> str:
        return points(score)

    def describe(self, truth: np.ndarray, classes: list[str]) -> str:
        counts = np.bincount(truth, minlength=len(classes))
        shown = [f"{name} ({count:,})" for name, count in zip(classes[:_CLASSES_SHOWN], counts)]
        return f"{counted(len(counts), 'class')}: {', '.join(shown)}{', ...' * (len(counts) > _CLASSES_SHOWN)}"

    def describe_score(self, truth: np.ndarray, outputs: np.ndarray, shares: np.ndarray) -> str:
        return f"got {(outputs.argmax(axis=1) == truth).sum():,} of {len(truth):,} labelled rows right"

    def describe_guess(self, truth: np.ndarray, shares: np.ndarray, classes: list[str]) -> str:
        return f"always answering {classes[np.bincount(truth, shares).argmax()]!r}"


class RareClasses(Classification):
    """Classification as it is judged where a class is rare: by AUC, since never predicting that class is accurate."""

    scores_are_hits = False
    metrics: ClassVar = {"auc": Classification.metrics["auc"]}
    metric_phrase = "an AUC"

    row_scores_within = Task.row_scores_within
    shown = Task.shown
    describe_guess = Task.describe_guess

    def row_scores(self, truth: np.ndarray, outputs: np.ndarray) -> np.ndarray:
        """From the share of the other side that each row outranks (DeLong, DeLong and Clarke-Pearson 1988)."""
        present = np.flatnonzero(np.bincount(truth) >= MIN_LABELS)
        if not present.size or not np.ptp(truth):
            return np.full(len(truth), np.nan)
        total = np.zeros(len(truth))
        for code in present:
            for side, signed in ((truth == code, outputs[:, code]), (truth != code, -outputs[:, code])):
                others = np.sort(signed[~side])
                won = (others.searchsorted(signed[side]) + others.searchsorted(signed[side], "right")) / 2 / len(others)
                total[side] += won.mean() + (won - won.mean()) / side.mean()
        return total / len(present)


def rare_classes(truth: np.ndarray) -> np.ndarray:
    """The numbers of the classes that are rare among these labels, yet have enough of them to be measured."""
    codes, sizes = np.unique(truth, return_counts=True)
    return codes[(sizes >= MIN_LABELS) & (sizes < RARE * sizes.mean())]


def _class_means(truth: np.ndarray, values: np.ndarray) -> np.ndarray:
    members = truth == np.arange(values.shape[1])[:, None]
    return members @ values / np.maximum(members.sum(axis=1, keepdims=True), 1)


def _known(y: np.ndarray) -> np.ndarray:
    if y.dtype.kind in "biuf":
        return (y != UNLABELLED) & ~np.isnan(y)
    from pandas import isna  # slow to import, and only names need it

    return ~isna(y) & ~np.isin(y.astype(str), [str(UNLABELLED), str(float(UNLABELLED)), ""])
