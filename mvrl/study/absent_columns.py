"""Whether a model can do without the fitted columns that new files lack."""

import warnings
from collections.abc import Collection
from itertools import compress

import numpy as np
import scipy.sparse as sp

from mvrl.core.matrices import dense
from mvrl.core.names import listed
from mvrl.data.multiview import MultiViewData
from mvrl.io.schema.fitted import Absent, likely_matches
from mvrl.methods.base import MultiViewMethod

MAX_SHARE = 0.25  # of the variance of the outputs
MIN_ROWS = 5  # with fewer, empty cells are gaps and not an absent column
_MAX_CELLS, _MAX_RANKED = 5_000_000, 10


def require_deciding_columns(model: MultiViewMethod, data: MultiViewData, absent: Absent) -> None:
    """Raise a ValueError if the predictions rest on absent columns, since imputing them would give confident guesses.

    The measure is Sobol's total index: how much the outputs vary when these columns alone are drawn at random, with
    the means and deviations that they had in fitting, against how much they vary in all.
    """
    empty = _empty_columns(model, data, absent)
    absent = {view: dict.fromkeys(empty.get(view, [])) | absent.get(view, {}) for view in empty | absent}
    if not absent or not (reference := model.reference()):
        return
    rng, encoders = np.random.default_rng(0), model.encoders_
    n_probes = int(np.clip(_MAX_CELLS // sum(len(encoder.origins) for encoder in encoders), 20, 300))

    def drawn() -> list[np.ndarray]:
        matrices = []
        for encoder, ranges in zip(encoders, reference.ranges):
            noise = rng.normal(size=(n_probes, len(encoder.origins)))
            values = ranges.mean + ranges.deviation * noise if ranges else noise * np.nan
            matrices.append(np.maximum(values, 0) if encoder.raw_counts else values)
        return matrices

    def outputs(matrices: list[np.ndarray]) -> np.ndarray:
        return model.outputs(matrices) if model.has_labels_ else model.transform(matrices)

    def with_drawn(draws: list[np.ndarray], columns: Collection[tuple[str, str]]) -> np.ndarray:
        marks = [[(each.beside or each.name, name) in columns for name in each.origins] for each in encoders]
        return outputs([np.where(mark, draw, own) for mark, draw, own in zip(marks, draws, rows)])

    def share(columns: Collection[tuple[str, str]]) -> float:
        one, other = with_drawn(first, columns), with_drawn(second, columns)
        return float(((one - other) ** 2).mean(axis=0).sum() / 2 / max(one.var(axis=0).sum(), at_random, 1e-12))

    with warnings.catch_warnings(action="ignore"):  # about rows that are not the user's
        sample = data.take(np.resize(rng.permutation(len(data)), n_probes))
        rows, first, second = list(map(dense, model.preprocessor_.encode(sample))), drawn(), drawn()
        at_random = outputs(first).var(axis=0).sum()
        lacking = [(view, name) for view, names in absent.items() for name in names]
        if share(set(lacking)) <= MAX_SHARE:
            return
        if len(lacking) <= _MAX_RANKED:
            shares = {column: share([column]) for column in lacking}
            lacking = [column for column in lacking if 4 * shares[column] >= max(shares.values())]
    views, matches = list(dict(lacking)), likely_matches({name: absent[view][name] for view, name in lacking})
    are_empty = all(name in empty.get(view, []) for view, name in lacking)
    advice = "Fill in their empty cells" if are_empty else "Name the columns as they were in fitting"
    raise ValueError(
        f"The new files lack {listed([name for _, name in lacking])} of {listed(views)}, on which the model's "
        f"predictions rest.{matches} {advice}, or fit a model without them."
    )


def _empty_columns(model: MultiViewMethod, data: MultiViewData, absent: Absent) -> dict[str, list[str]]:
    """The fitted columns of a table that has their headings and no value under them."""
    empty = {}
    for name, columns in model.preprocessor_.columns.items():
        view = data.raw.get(name)
        if view is None or sp.issparse(view.values) or view.present.sum() < MIN_ROWS:
            continue
        blank = [*compress(view.numeric, np.ravel(np.isnan(view.numbers(view.numeric)).all(axis=0)))]
        blank += [column for column in view.kinds if not any(view.cells(column))]
        if fitted := [column for column in blank if column in columns and column not in absent.get(name, {})]:
            empty[name] = fitted
    return empty
