import gzip

import anndata
import h5py
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from scipy.io import mmwrite

from mvrl import MultiViewData, read_data
from mvrl.core.matrices import dense

COUNTS = np.random.default_rng(0).poisson(2, (6, 5))
CELLS = [f"AAC{base}-1" for base in ("AA", "AC", "AG", "AT", "CA", "CC")]
NAMES = ["CD3E", "CD4", "MS4A1", "CD4", "CD19"]
TYPES = ["Gene Expression"] * 3 + ["Antibody Capture"] * 2
LABELS = "barcode,label\n" + "".join(f"{cell},{'TB'[row % 2]}\n" for row, cell in enumerate(CELLS[:4]))


def assert_has_both_types(data):
    assert (data.view_names, data.ids) == (["Gene Expression", "Antibody Capture"], CELLS)
    assert (data.encoders[0].features, data.y.tolist()) == (NAMES[:3], [1, 0, 1, 0, -1, -1])
    np.testing.assert_array_equal(np.hstack([dense(view) for view in data.views]), COUNTS)


def write_h5ad(path, types=TYPES, **parts):
    var = pd.DataFrame({"feature_types": types}, [*NAMES[:3], "CD4_ab", "CD19"])
    obs = pd.DataFrame({"label": [*"TBTB", None, None]}, CELLS)
    anndata.AnnData(sp.csr_matrix(COUNTS), obs, var, **parts).write_h5ad(path)
    return path


@pytest.mark.parametrize(("prefix", "ending"), [("", ""), ("filtered/", ".gz"), ("GSM1_", ".gz")])
def test_a_10x_folder(folder, new_rows, prefix, ending):
    path = folder(labels_csv=LABELS)
    (path / "filtered").mkdir()
    features = "".join(f"E{row}\t{name}\t{kind}\n" for row, (name, kind) in enumerate(zip(NAMES, TYPES)))
    opener = gzip.open if ending else open
    with opener(path / f"{prefix}matrix.mtx{ending}", "wb") as file:
        mmwrite(file, sp.coo_array(COUNTS.T))
    for name, text in {"barcodes": "\n".join(CELLS), "features": features}.items():
        with opener(path / f"{prefix}{name}.tsv{ending}", "wt") as file:
            file.write(text)
    data = read_data(path)
    assert_has_both_types(data)
    assert_has_both_types(new_rows(path, data)[0])


def test_a_10x_h5_file(folder):
    path, matrix = folder(labels_csv=LABELS, other_h5="not HDF5"), sp.csc_array(COUNTS.T)
    with h5py.File(path / "filtered_feature_bc_matrix.h5", "w") as file:
        for key in ("data", "indices", "indptr", "shape"):
            file[f"matrix/{key}"] = getattr(matrix, key)
        for key, names in {"barcodes": CELLS, "features/name": NAMES, "features/feature_type": TYPES}.items():
            file[f"matrix/{key}"] = np.array(names, "S")
    assert_has_both_types(read_data(path))


def test_feature_types_are_views_and_an_older_model_still_gets_the_whole_matrix(tmp_path, new_rows):
    data = read_data(path := write_h5ad(tmp_path / "cells.h5ad"))
    assert_has_both_types(data)
    assert_has_both_types(new_rows(path, data)[0])
    columns = [name for encoder in data.encoders for name in encoder.inputs]
    for name in ("cells", "earlier"):
        older = MultiViewData({name: pd.DataFrame(COUNTS, columns=columns)})
        np.testing.assert_array_equal(dense(new_rows(path, older)[1][0]), COUNTS)
    assert read_data(path, views={"cd": "CD*", "rest": "MS*"}).views[0].shape == (6, 4)


def test_obsm_gives_views_unless_derived_and_any_entry_can_be_named(tmp_path, new_rows):
    proteins = pd.DataFrame(COUNTS[:, :2] + 0.5, CELLS, ["CD8", "CD14"])
    parts = {"obsm": {"protein": proteins, "X_umap": COUNTS[:, 3:] / 7}, "layers": {"scaled": COUNTS / 3}}
    path = write_h5ad(tmp_path / "cells.h5ad", ["Gene Expression"] * 5, **parts)
    data = read_data(path)
    assert (data.view_names, data.encoders[1].features) == (["cells", "protein"], ["CD8", "CD14"])
    assert "'scaled', 'X_umap'" in data.notes[0]
    data = read_data(path, views=["scaled", "obsm/X_umap", "cells"])
    for each in (data, new_rows(path.rename(tmp_path / "later.h5ad"), data)[0]):
        np.testing.assert_array_equal(
            np.hstack(list(map(dense, each.views))), np.hstack([COUNTS / 3, COUNTS[:, 3:] / 7, COUNTS])
        )


def test_a_studys_own_predictions_are_no_candidates_for_the_labels(tmp_path):
    obs = pd.DataFrame({"cell_type": [*"TBTBTB"], "mvrl_label": [*"TTTBBB"]}, CELLS)
    anndata.AnnData(COUNTS, obs).write_h5ad(tmp_path / "a.h5ad")
    assert read_data(tmp_path / "a.h5ad").y.tolist() == [1, 0] * 3


def test_a_large_h5ad_is_refused_by_its_shape(tmp_path):
    with h5py.File(tmp_path / "a.h5ad", "w") as file:
        file.create_dataset("X", shape=(200_001, 1000), dtype="f4", chunks=True)
    with pytest.raises(ValueError, match="too large"):
        read_data(tmp_path / "a.h5ad")


@pytest.mark.parametrize("null", [False, True])
def test_layers_without_x(tmp_path, read, null):
    cells = anndata.AnnData(
        obs=pd.DataFrame(index=CELLS), layers={"a_scaled": COUNTS / 3, "counts": COUNTS}, shape=(6, 5)
    )
    cells.write_h5ad(tmp_path / "cells.h5ad")
    if null:
        with h5py.File(tmp_path / "cells.h5ad", "a") as file:
            anndata.io.write_elem(file, "X", None)
    np.testing.assert_array_equal(read(tmp_path / "cells.h5ad").views[0], COUNTS)
    np.testing.assert_array_equal(read(tmp_path / "cells.h5ad", views="a_scaled").views[0], COUNTS / 3)


@pytest.mark.parametrize(("own", "shared"), [(True, True), (True, False), (False, True)])
def test_labels_of_one_modality_under_mudatas_name_for_them(tmp_path, read, own, shared):
    kinds = pd.DataFrame({"celltype": [*"TBTBTB"]}, CELLS)
    with h5py.File(tmp_path / "cells.h5mu", "w") as file:
        anndata.io.write_elem(file, "mod/rna", anndata.AnnData(COUNTS / 2, kinds if own else kinds[[]]))
        anndata.io.write_elem(file, "obs", kinds.add_prefix("rna:") if shared else kinds[[]])
    for labels in ("rna:celltype", None):
        assert read(tmp_path / "cells.h5mu", labels=labels).y.tolist() == [1, 0] * 3
