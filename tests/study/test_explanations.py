from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import adjusted_rand_score

import mvrl

KIND = np.repeat([0, 1, 2], [50, 40, 30])


def cells(gap):
    """Three kinds of row. Kind k is high in gene k and in protein k."""
    rng, ids = np.random.default_rng(0), pd.Index([f"cell{number}" for number in range(120)], name="id")
    return {
        f"{name}s": pd.DataFrame(gap * np.eye(3, 8)[KIND] + rng.normal(size=(120, 8)), ids).add_prefix(f"<{name}>")
        for name in ("gene", "protein")
    }


def test_a_study_with_no_labels(tmp_path):
    views = cells(gap=8)
    views["proteins"] = views["proteins"].iloc[10:]
    study = mvrl.run_study(
        views, covariates=pd.DataFrame({"site": KIND == 2, "age": np.arange(120) % 7}, views["genes"].index)
    )
    study.save(tmp_path)
    clusters = pd.read_csv(tmp_path / "clusters.csv", index_col="id")["cluster"]
    assert adjusted_rand_score(KIND, clusters) == 1
    assert study.verdict.startswith("The rows fall into 3 clusters. They have 30 to 50 rows")
    assert "The clusters go with 'site', 'missing views'." in study.verdict
    assert "The views share a signal." in study.verdict
    assert clusters[pd.read_csv(tmp_path / "to_label.csv")["id"][:3]].tolist() == [1, 2, 3]
    reliable = pd.read_csv(tmp_path / "features.csv").query("reliable")
    expected = {f"<{name}>{k}": f"higher in cluster {k + 1}" for name in ("gene", "protein") for k in range(3)}
    assert dict(zip(reliable.feature, reliable.direction)) == expected
    page = (tmp_path / "index.html").read_text()
    assert "genes: &lt;gene&gt;2" in page
    assert "<gene>" not in page
    assert (tmp_path / "figures" / "map.svg").exists()


def test_noise_is_not_sold_as_clusters():
    study = mvrl.run_study(cells(gap=0), method="cca")
    assert study.verdict.startswith("The rows are not shown to form separate clusters.")
    assert "not shown to share anything" in study.verdict
    assert not study.features["reliable"].any()


@pytest.mark.parametrize(("n_rows", "n_clusters"), [(4, None), (30, 1)])
def test_tiny_data_one_view_and_one_cluster(n_rows, n_clusters):
    study = mvrl.run_study([cells(gap=0)["genes"][:n_rows]], method=mvrl.SpectralFusion(n_clusters))
    assert len(study.clusters) == n_rows
    assert "not shown to form separate clusters" in study.page


def test_a_study_with_labels_names_its_features(tmp_path):
    study = mvrl.run_study(cells(gap=4), np.where(KIND == 1, "ill", "well"), method="best_view", folds=2)
    study.save(tmp_path)
    top = pd.read_csv(tmp_path / "features.csv").head(2)
    assert set(top.feature) == {"<gene>1", "<protein>1"}
    assert set(top.direction) == {"higher in ill"}
    assert "of the 16 features reliably go with the labels" in study.verdict
    assert "&lt;protein&gt;1" in study.page
    assert (tmp_path / "figures" / "features.pdf").exists()


def test_raw_counts_are_judged_as_the_model_scales_them():
    """The rows differ only in their depth of sequencing, which the model divides out."""
    rng, is_deep = np.random.default_rng(0), np.arange(60) % 2
    rates = np.outer(1 + is_deep / 3, np.tile([0, 5000], 500))
    data = mvrl.MultiViewData({name: pd.DataFrame(rng.poisson(rates)).add_prefix("gene") for name in ("rna", "atac")})
    verdict = mvrl.run_study(data).verdict
    assert "not shown to form separate clusters" in verdict
    assert "not shown to share anything" in verdict
    assert not mvrl.feature_importance(replace(data, y=is_deep, classes=["shallow", "deep"]))["reliable"].any()
