"""Early stopping: which rows are held out, and the validation score of a network on them."""

from dataclasses import replace

import numpy as np
from scipy.special import log_softmax
from torch import Tensor

from mvrl.data.labels import Labels
from mvrl.data.splits import draw_rows
from mvrl.nn.base import MultiViewModule
from mvrl.nn.batch import Batch
from mvrl.nn.training import Score

HELD_SHARE, MAX_HELD_ROWS = 0.15, 5_000
SHRINKAGE = 0.05


def rows_to_hold_out(labels: Labels, n_components: int, rng: np.random.Generator) -> np.ndarray:
    """Marks the rows on whose loss a label-free method stops, or none if there are too few."""
    n_rows = len(labels.codes)
    count = min(int(HELD_SHARE * n_rows), MAX_HELD_ROWS)
    too_few = n_components + 1  # on so few rows, any two embeddings correlate perfectly
    held = draw_rows(n_rows, count, rng, labels.groups) if count > too_few else np.arange(0)
    return np.isin(np.arange(n_rows), held) & (len(held) > too_few)


def loss_score(module: MultiViewModule, batch: Batch) -> Score:
    """The score of a label-free method: the lower its loss, the higher."""
    return (-float(module.loss_of(batch)),)


def label_score(module: MultiViewModule, batch: Batch, labels: Labels, view: int | None = None) -> Score:
    """The accuracy on the validation rows, then their mean log-likelihood.

    They are classified by the module's own head, or else from its joint embedding, that of `view`, or all views'.
    """
    batch = replace(batch, labelled=batch.labelled[:0], classes=batch.classes[:0])  # as when it predicts
    if classify := getattr(module, "classify", None):
        return _logit_score(_array(classify(batch))[labels.validation], labels)
    if fuse := getattr(module, "fuse", None):
        return embedding_score(_array(fuse(batch)), labels)
    embeddings = module(batch) if view is None else [module.encode(batch, view)]
    return embedding_score(np.hstack(list(map(_array, embeddings))), labels)


def embedding_score(embedding: np.ndarray, labels: Labels) -> Score:
    """Scores shrunk LDA, fitted on the training rows: a classifier that is cheap enough for every epoch."""
    points, codes = embedding[labels.train].astype(float), labels.codes[labels.train]
    members = codes[:, None] == np.arange(labels.n_classes)
    counts = np.maximum(members.sum(axis=0), 1e-9)
    means = members.T @ points / counts[:, None]
    within = points - means[codes]
    ridge = SHRINKAGE * points.var(axis=0).mean() or 1.0
    weights = np.linalg.solve(within.T @ within / len(points) + ridge * np.eye(points.shape[1]), means.T)
    logits = embedding[labels.validation] @ weights - np.einsum("cd,dc->c", means, weights) / 2 + np.log(counts)
    return _logit_score(logits, labels)


def _logit_score(logits: np.ndarray, labels: Labels) -> Score:
    """`logits` has a row for each validation row."""
    truth = labels.codes[labels.validation]
    likelihood = log_softmax(logits, axis=1)[np.arange(len(truth)), truth].mean()
    return float((logits.argmax(axis=1) == truth).mean()), float(likelihood)


def _array(output: Tensor) -> np.ndarray:
    return (output.float() if output.itemsize < 4 else output).cpu().numpy()  # NumPy has no bfloat16
