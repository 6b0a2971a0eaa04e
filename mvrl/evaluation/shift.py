"""Views whose values have moved between the fitted rows and a new cohort, as after a change of units or of batch."""

import warnings

import numpy as np

from mvrl.core.checks import InputWarning
from mvrl.core.matrices import Matrix, dense
from mvrl.core.names import counted, listed
from mvrl.data.views import present_rows
from mvrl.methods.reference import Reference
from mvrl.preprocessing.encoders import ViewEncoder
from mvrl.preprocessing.outliers import FAR

LARGE_SHIFT = 3.0  # standard deviations: one such column is worth a note
SOME_COLUMNS, MOST_COLUMNS = 0.1, 0.4
MIN_RECENTRED = 10


def shifted_rows(reference: Reference, encoders: list[ViewEncoder], views: list[Matrix]) -> np.ndarray:
    """Warn of each view that has shifted, and mark the rows that this makes unusual.

    A cohort of other classes moves some columns too. So all rows are marked only if very many columns have moved.
    """
    marked = np.zeros(views[0].shape[0], bool)
    for ranges, encoder, view in zip(reference.ranges, encoders, views):
        present = present_rows(view)
        if not ranges or not (moves := ranges.shifts(view[present])).any():
            continue
        columns = np.argsort(-np.abs(moves), kind="stable")[: np.count_nonzero(moves)]
        share = len(columns) / np.count_nonzero(ranges.deviation)
        if share < SOME_COLUMNS and np.abs(moves).max() < LARGE_SHIFT:
            continue
        gaps = np.abs(dense(view[:, columns[:100]]) - ranges.mean[columns[:100]])
        far = (gaps > FAR * ranges.deviation[columns[:100]]).any(axis=1)
        features = encoder.features
        note = (
            f"The view {encoder.name!r} has shifted since fitting, in {len(columns):,} of "
            f"{counted(len(moves), 'column')}: {listed([features[column] for column in columns])}. Check their units, "
            "logarithms and normalisation. If only the batch differs, recentre=true removes the offset."
        )
        warnings.warn(note, InputWarning, stacklevel=2)
        marked |= present & (far | (share >= MOST_COLUMNS))
    return marked


def recentred(reference: Reference | None, encoders: list[ViewEncoder], views: list[Matrix]) -> list[Matrix]:
    """Give each column of measurements the mean that it had in fitting. Sparse views and 0/1 columns stay."""
    if not reference:
        raise ValueError("This model was saved with no record of its fitted rows to recentre on. Fit it again.")
    moved, names = list(views), []
    for v, (ranges, encoder) in enumerate(zip(reference.ranges, encoders)):
        if not ranges or ranges.sparse or not (n_rows := present_rows(views[v]).sum()):
            continue
        if n_rows < MIN_RECENTRED:
            raise ValueError(
                f"recentre=true needs {MIN_RECENTRED} rows to find an offset, and {n_rows} have {encoder.name!r}."
            )
        values = dense(views[v]).astype(float)
        known = ~np.isnan(values)
        measured = (known & (values != 0) & (values != 1)).any(axis=0)
        means = values.sum(axis=0, where=known) / np.maximum(known.sum(axis=0), 1)
        moved[v] = values + np.where(measured, ranges.mean - means, 0)
        names.append(encoder.name)
    note = (
        f"Recentred the views {listed(names)} on their fitted means. That is right only if the new rows are a like mix "
        "of cases: a real difference between the cohorts is removed too."
    )
    warnings.warn(note if names else "Nothing was recentred, since every view is sparse.", InputWarning, stacklevel=2)
    return moved
