import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.preprocessing import StandardScaler, normalize

import mvrl
from mvrl.core.matrices import dense
from mvrl.data.views import present_rows
from mvrl.preprocessing.scalers import Scaler

RNG = np.random.default_rng(0)
COUNTS = RNG.poisson(0.1, (50, 40)).astype(float)
REAL = np.c_[RNG.normal(5, 3, (50, 4)), np.full(50, 0.1)]
READS = RNG.lognormal(3, 2, (50, 4)).round()


@pytest.mark.parametrize("storage", [np.asarray, sp.csr_array])
@pytest.mark.parametrize(
    ("matrix", "expected"),
    [
        (COUNTS, TfidfTransformer().fit_transform(np.log1p(COUNTS))),
        (COUNTS * 0.3, sp.csr_array(normalize(COUNTS))),
        (REAL, StandardScaler().fit_transform(REAL)),
        (READS, StandardScaler().fit_transform(np.log1p(READS))),
    ],
    ids=["sparse counts", "sparse reals", "dense reals", "heavy-tailed counts"],
)
def test_auto_suits_each_kind_of_view_however_it_is_stored(matrix, expected, storage):
    stored = storage(matrix)
    scaled = Scaler.fit(stored, "auto").transform(stored, present_rows(stored))
    assert sp.issparse(scaled) == sp.issparse(expected)
    np.testing.assert_allclose(dense(scaled), dense(expected), atol=1e-12)


def test_empty_cells_get_the_mean_and_missing_rows_do_not_count():
    matrix = np.array([[1, 10], [3, np.nan], [np.nan, np.nan], [5, 30]])
    scaled = Scaler.fit(matrix, "none").transform(matrix, present_rows(matrix))
    assert scaled.tolist() == [[1, 10], [3, 20], [0, 0], [5, 30]]


@pytest.mark.parametrize("level", [0.05, 1.0])
def test_raw_counts_are_scaled_by_depth_and_then_logged(level):
    rng = np.random.default_rng(0)
    counts = rng.poisson(level * rng.lognormal(size=120) * rng.lognormal(size=(40, 1))).astype(float)
    counts[:, 0] += 10
    frame, y = pd.DataFrame(counts).add_prefix("gene"), np.arange(40) % 2
    model = mvrl.Concatenation().fit({"rna": frame, "flags": frame.clip(0, 2)}, y)
    assert [scaler.depth for scaler in model.scalers_] == [np.median(counts.sum(axis=1)), 0]
    np.testing.assert_allclose(model.predict_proba({"rna": 7 * frame}), model.predict_proba({"rna": frame}), atol=1e-5)
    if not (scaler := model.scalers_[0]).sparse:
        logged = np.log1p(counts / counts.sum(axis=1, keepdims=True) * scaler.depth)
        np.testing.assert_allclose(scaler.offset, logged.mean(axis=0), rtol=1e-4)


@pytest.mark.parametrize("method", [mvrl.Concatenation, mvrl.ElasticNet])
@pytest.mark.parametrize("form", ["measurements", "whole numbers", "mostly zeros", "sparse"])
def test_an_offset_of_a_column_changes_no_prediction(method, form):
    rng, y = np.random.default_rng(0), np.arange(80) % 2
    view = (
        rng.normal(size=(80, 30))
        if form == "measurements"
        else rng.poisson(0.05 if form != "whole numbers" else 9, (80, 30))
    )
    view = np.column_stack([8 * y + rng.integers(3, size=80), view]).astype(float)
    store = sp.csr_array if form == "sparse" else np.array
    plain, moved = store(view), store(view + 1_700_000_000 * (np.arange(31) == 0))
    expected, model = method().fit([plain[:60]], y[:60]).predict_proba([plain[60:]]), method().fit([moved[:60]], y[:60])
    np.testing.assert_allclose(model.predict_proba([moved[60:]]), expected, atol=1e-4)
    np.testing.assert_allclose(model.predict_proba([moved[[61]]]), expected[[1]], atol=1e-4)
    assert model.unusual([moved[60:]]).mean() < 0.3


def test_an_offset_among_counts_does_not_set_the_rows_totals():
    rng, y = np.random.default_rng(0), np.arange(80) % 2
    counts = pd.DataFrame(rng.poisson(0.5, (80, 120))).add_prefix("g").assign(day=1_700_000_000 + 20 * y)
    assert mvrl.ElasticNet().fit([counts[:60]], y[:60]).score([counts[60:]], y[60:]) == 1


def test_a_slice_of_raw_counts_is_scaled_as_the_whole_would_be():
    counts = np.random.default_rng(0).poisson(0.7, (40, 120)).astype(float)
    counts[0, 0] = 50  # the only value that tells counts from ratings
    data = mvrl.MultiViewData({"rna": pd.DataFrame(counts).add_prefix("g")}, y=np.arange(40) % 2, classes=["a", "b"])
    rows = np.arange(10, 40)
    for views in (data.take(rows), data.take(rows).views, [view[rows].copy() for view in data.views]):
        assert mvrl.Concatenation().fit(views, data.y[rows]).scalers_[0].depth == np.median(counts[rows].sum(axis=1))
