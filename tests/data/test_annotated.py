import anndata
import mudata
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp

import mvrl
from mvrl.core.matrices import dense
from mvrl.data.inputs import gather

pytestmark = pytest.mark.filterwarnings("ignore::FutureWarning")

RNG = np.random.default_rng(0)
OBS = pd.DataFrame({"kind": pd.Categorical(["B", "T", None] * 12), "donor": np.arange(36) // 4}).rename("c{}".format)
COUNTS = RNG.poisson(0.5, (36, 120)) + 12 * (OBS["kind"] == "B").to_numpy()[:, None] * (np.arange(120) < 9)
PROTEINS = RNG.normal(size=(36, 4))


def rna(**parts):
    return anndata.AnnData(sp.csr_matrix(COUNTS, dtype=np.float32), OBS.copy(), **parts)


def adt(rows=slice(None)):
    return anndata.AnnData(PROTEINS[rows], OBS[[]].iloc[rows])


def test_an_anndata_gives_the_views_of_its_file(tmp_path):
    cells = rna(obsm={"adt": PROTEINS, "X_umap": PROTEINS[:, :2]}, obsp={"distances": sp.eye(36, format="csr")})
    cells.var["feature_types"] = ["Gene Expression"] * 110 + ["Peaks"] * 10
    cells.write_h5ad(tmp_path / "cells.h5ad")
    read, given = mvrl.read_data(tmp_path / "cells.h5ad", labels="kind"), gather(cells).data
    assert given.view_names == read.view_names == ["Gene Expression", "Peaks", "adt"]
    assert (given.ids, given.feature_names, given.raw["Gene Expression"].counts) == (read.ids, read.feature_names, True)
    for ours, theirs in zip(given.views, read.views):
        np.testing.assert_array_equal(dense(ours), dense(theirs))


def test_a_model_of_a_file_predicts_an_anndata_by_its_genes(tmp_path):
    rna(obsm={"X_pca": PROTEINS}).write_h5ad(tmp_path / "pbmc.h5ad")
    data = mvrl.read_data(tmp_path / "pbmc.h5ad", labels="kind", views=["pbmc", "X_pca"])
    model = mvrl.Concatenation().fit(data)
    new = rna(obsm={"X_pca": PROTEINS, "other": PROTEINS})[:, ::-1]
    np.testing.assert_allclose(model.predict_proba(new), model.predict_proba(data))


@pytest.mark.parametrize("hold", [dict, mudata.MuData])
def test_modalities_are_joined_on_their_cells_and_labels_come_from_obs(hold):
    held = hold({"adt": adt(slice(29, None, -1)), "rna": rna()})
    model = mvrl.Concatenation().fit(held, "kind", groups="donor")
    order = OBS.index.get_indexer(model.ids_)
    views = gather(held).data.views
    np.testing.assert_array_equal(views[0], np.where(order[:, None] < 30, PROTEINS[order], np.nan))
    np.testing.assert_array_equal(dense(views[1]), COUNTS[order])
    assert (model.classes_.tolist(), model.score(held, "kind"), model.scalers_[1].depth > 0) == (["B", "T"], 1, True)
    assert list(model.ids_) == list(getattr(held, "obs_names", model.ids_))
    with pytest.raises(ValueError, match=r"y names 'type', and obs has .*'kind'"):
        model.fit(held, "type")


def test_an_entry_of_obsp_is_a_graph_and_a_layer_stands_in_for_x():
    cells = anndata.AnnData(obs=OBS, layers={"logs": np.log1p(COUNTS), "counts": COUNTS}, shape=COUNTS.shape)
    cells.obsp["contacts"] = sp.eye(36, k=1, format="csr")
    data = gather(cells).data
    np.testing.assert_array_equal(data.views[0], COUNTS)
    assert isinstance(data.raw["contacts"], mvrl.GraphView)
