"""One class a row."""

from typing import Any, ClassVar

import numpy as np

from mvrl.core.names import as_text, counted
from mvrl.data.labels import UNLABELLED, Labels
from mvrl.tasks.conformal import Conformal
from mvrl.tasks.heads import LogisticHead
from mvrl.tasks.response import ClassResponse, Response
from mvrl.tasks.task import Columns, Contrast, Metric, Task, one_for_each_row, points

_CLASSES_SHOWN = 20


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
    plot = "confusion"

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

    def contrasts(self, truth: np.ndarray, classes: list[str]) -> list[Contrast]:
        """Each class against the rest."""
        codes = np.unique(truth)
        if len(codes) == 2:
            return [Contrast(truth == codes[1], f"in {classes[codes[1]]}", f"in {classes[codes[0]]}")]
        return [Contrast(truth == code, f"in {classes[code]}") for code in codes]

    def guess(self, truth: np.ndarray) -> np.ndarray:
        return np.tile(np.bincount(truth) / len(truth), (len(truth), 1))

    def conformal(self, truth: np.ndarray, outputs: np.ndarray, shares: np.ndarray) -> Conformal:
        return Conformal.fit(1 - outputs[np.arange(len(truth)), truth], shares)

    def columns(self, outputs: np.ndarray, classes: np.ndarray, conformal: Conformal | None) -> list[Columns]:
        """The candidates are the classes of enough probability, likeliest first, and always hold the prediction."""
        names, candidates = classes.astype(str), np.full(len(outputs), "", object)
        if conformal:
            counts = np.maximum((1 - outputs <= conformal.radius).sum(axis=1, where=outputs > 0), 1)
            ranked = np.argsort(-outputs, axis=1, kind="stable")
            candidates[:] = [" | ".join(names[order[:count]]) for order, count in zip(ranked, counts)]
        rounded = outputs.astype(float).round(4)
        leading = {"label": self.predictions(outputs, classes), "confidence": rounded.max(axis=1)}
        return [leading, {"candidates": candidates} | {f"p_{name}": column for name, column in zip(names, rounded.T)}]

    def truth_columns(self, truth: np.ndarray, classes: np.ndarray) -> Columns:
        return {"truth": classes[truth]}

    def stored_outputs(self, outputs: np.ndarray) -> Columns:
        return {"probabilities": outputs.astype(np.float16)}

    def with_given(self, outputs: np.ndarray, y: np.ndarray) -> np.ndarray:
        return np.where((y != UNLABELLED)[:, None], y[:, None] == np.arange(outputs.shape[1]), outputs)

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


def _known(y: np.ndarray) -> np.ndarray:
    if y.dtype.kind in "biuf":
        return (y != UNLABELLED) & ~np.isnan(y)
    from pandas import isna  # slow to import, and only names need it

    return ~isna(y) & ~np.isin(y.astype(str), [str(UNLABELLED), str(float(UNLABELLED)), ""])
