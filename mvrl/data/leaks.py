"""Features that copy the label. Training on one would promise an accuracy that new rows cannot keep."""

import numpy as np
from scipy.special import gammaln

from mvrl.core.matrices import Matrix, dense
from mvrl.core.names import listed
from mvrl.data.labels import is_known
from mvrl.data.multiview import MultiViewData
from mvrl.data.presence import present_rows

# With few labels and many features some agree by luck. A view has at most this chance of losing such a feature.
_FALSE_ALARM = 0.01
_ROWS_COMPARED = 500


def without_label_copies(data: MultiViewData, y: np.ndarray) -> MultiViewData:
    """The data less the columns that copy the labels in `y`, with a note on each. A trial passes its visible labels."""
    screened, notes = data, []
    for matrix, encoder in zip(data.views, data.encoders):
        found = _find_value_copies(matrix, y) if y.dtype.kind == "f" else find_label_copies(matrix, y, data.classes)
        if found and encoder.name in screened.raw:
            origins = encoder.origins
            copies = list(dict.fromkeys(origins[feature] for feature in found))
            notes.append(copy_note(copies, encoder.name))
            screened = screened.drop(encoder.name, copies)
    if not screened.raw:
        raise ValueError(f"There is no column to learn from. {' '.join(notes)}")
    return screened.with_notes(*notes) if notes else data


def copy_note(columns: list[str], view: str) -> str:
    return f"Left out {listed(columns)} of view {view!r}: it copies the label, which new rows will lack."


def _find_value_copies(matrix: Matrix, y: np.ndarray) -> list[int]:
    """The features that order the rows just as a value, a time or an event does: it in other units, or its log."""
    rows = np.flatnonzero(is_known(y) & present_rows(matrix))[:_ROWS_COMPARED]
    copies: set[int] = set()
    for target in y.reshape(len(y), -1)[rows].T:
        log_chance = np.log(2) + gammaln(np.unique(target, return_counts=True)[1] + 1).sum() - gammaln(len(rows) + 1)
        if log_chance > np.log(_FALSE_ALARM / matrix.shape[1]):
            continue
        in_order, rises = rows[target.argsort()], np.sign(np.diff(np.sort(target)))[:, None]
        ends = dense(matrix[in_order[[0, -1]]])
        features = np.flatnonzero(ends[0] != ends[1])
        steps = np.sign(np.diff(dense(matrix[in_order][:, features]).astype(float), axis=0))
        copies.update(features[(steps == rises).all(axis=0) | (steps == -rises).all(axis=0)].tolist())
    return sorted(copies)


def find_label_copies(matrix: Matrix, y: np.ndarray, classes: list[str]) -> list[int]:
    """The features that are the label under any coding: one value for each class, or one-hot columns."""
    labelled = (y >= 0) & present_rows(matrix)
    codes = np.unique(y[labelled])
    if len(codes) < 2:
        return []
    features = np.arange(matrix.shape[1])
    for code in codes:
        low, high = _extremes(matrix[np.flatnonzero(labelled & (y == code))][:, features])
        features = features[~(low < high)]
    varied = np.less(*_extremes(matrix[np.flatnonzero(labelled)][:, features]))

    copies, indicators = [], {}
    for feature in features[varied].tolist():
        column = dense(matrix[:, [feature]]).ravel()
        known = labelled & ~np.isnan(column)
        by_class = dict(zip(y[known].tolist(), column[known].tolist()))
        values, counts = np.unique(list(by_class.values()), return_counts=True)
        is_copy = len(values) == len(by_class)
        literal = is_copy and all(classes[code] == f"{value:g}" for code, value in by_class.items())
        if _log_chance(column, known, 0 if literal else len(values)) > np.log(_FALSE_ALARM / matrix.shape[1]):
            continue
        if is_copy:
            copies.append(feature)
        elif len(values) == 2 and counts[1] == 1:
            indicators[feature] = max(by_class, key=by_class.__getitem__)
    return sorted(copies + (list(indicators) if len(set(indicators.values())) >= len(codes) - 1 else []))


def _extremes(matrix: Matrix) -> tuple[np.ndarray, np.ndarray]:
    if isinstance(matrix, np.ndarray) or not matrix.shape[1]:
        return np.fmin.reduce(dense(matrix), axis=0), np.fmax.reduce(dense(matrix), axis=0)
    return matrix.nanmin(axis=0).toarray().ravel(), matrix.nanmax(axis=0).toarray().ravel()


def _log_chance(column: np.ndarray, known: np.ndarray, n_free_values: int) -> float:
    """How likely the labelled rows' values are by luck, over every way to give the classes `n_free_values` values."""
    values, counts = np.unique(column[~np.isnan(column)], return_counts=True)
    log_shares = np.log(counts / counts.sum())[np.searchsorted(values, column[known])]
    return float(log_shares.sum() + gammaln(len(values) + 1) - gammaln(len(values) - n_free_values + 1))
