import anndata
import h5py
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st

from mvrl import read_data
from mvrl.core.matrices import dense
from mvrl.data.views import present_rows

GENES = "id,g1,g2\np10,1,2\n007,3,4\nNA,5,6\np2,7,8\n"
PROTEINS = "ID,q\np2,0.5\n007,0.25\np10,0.75\n"
LABELS = "Id,diagnosis\n007,NB\np2,007\np10,\n"
PLAIN = "a,b\n0.1,0.2\n0.3,0.4\n0.5,0.6\n0.7,0.8\n"


def labels_of(data):
    return [data.classes[code] if code >= 0 else None for code in data.y]


def assert_is_the_study(data):
    assert (data.ids, data.view_names) == (["007", "NA", "p2", "p10"], ["genes", "proteins"])
    assert labels_of(data) == ["NB", None, "007", None]
    np.testing.assert_array_equal(data.views[0], [[3, 4], [5, 6], [7, 8], [1, 2]])
    np.testing.assert_array_equal(data.views[1], [[0.25], [np.nan], [0.5], [0.75]])


def test_rows_join_on_ids_which_stay_as_typed(folder, capsys):
    assert_is_the_study(read_data(folder(genes_csv=GENES, proteins_csv=PROTEINS, labels_csv=LABELS, notes_txt="Hi")))
    printed = capsys.readouterr().out
    for fact in ("by id", "genes: 4 x 2", "missing in 1 row", "2 labelled and 2 unlabelled", "NB (1)", "notes.txt"):
        assert fact in printed


@pytest.mark.parametrize("name", ["", "Unnamed: 0", "patient", "sample_id"])
def test_a_first_column_of_names_holds_ids(folder, name):
    files = {"genes_csv": GENES, "proteins_CSV": PROTEINS, "Labels_tsv": LABELS}
    assert_is_the_study(read_data(folder(**{file: name + text[2:] for file, text in files.items()})))


@given(st.permutations(GENES.split()[1:]), st.permutations(PROTEINS.split()[1:]), st.permutations(LABELS.split()[1:]))
def test_the_order_of_rows_changes_nothing(tmp_path_factory, genes, proteins, labels):
    path = tmp_path_factory.mktemp("order")
    for name, rows in {
        "genes": ["id,g1,g2", *genes],
        "proteins": ["id,q", *proteins],
        "labels": ["id,x", *labels],
    }.items():
        (path / f"{name}.csv").write_text("\n".join(rows))
    assert_is_the_study(read_data(path))


def test_a_workbook_has_a_sheet_for_each_view(tmp_path):
    with pd.ExcelWriter(tmp_path / "study.xlsx") as book:
        for name, text in {"About": "Made in May", "genes": GENES, "proteins": PROTEINS, "Labels": LABELS}.items():
            cells = pd.DataFrame([line.split(",") for line in text.splitlines()])
            cells.to_excel(book, sheet_name=name, header=False, index=False)
    assert_is_the_study(read_data(tmp_path / "study.xlsx"))


@pytest.mark.parametrize(
    "views", [{"genes": "G?", "proteins": ["prot*"]}, {"genes": ["g1", "g2"], "proteins": "proteins"}]
)
def test_patterns_cut_one_table_into_views(folder, views):
    text = "id,g1,g2,proteins,site,kind\np10,1,2,.75,a,\n007,3,4,.25,a,NB\nNA,5,6,,b,\np2,7,8,.5,b,007\n"
    data = read_data(folder(all_csv=text) / "all.csv", labels="Kind", views=views)
    assert_is_the_study(data)
    assert "'site'" in data.notes[0]


def test_views_choose_and_order_files_and_labels_may_lie_elsewhere(folder):
    path = folder(genes_csv=GENES, proteins_csv=PROTEINS, broken_xlsx="?")
    data = read_data(path, labels=folder("other", truth_csv=LABELS) / "truth.csv", views=["Proteins", "genes.csv"])
    assert (data.view_names, data.classes) == (["proteins", "genes"], ["007", "NB"])


def test_labels_may_be_a_column_of_any_table(folder):
    path = folder(genes_csv=GENES, clinic_csv="id,age,stage\np2,50,I\n007,60,II\n")
    data = read_data(path, labels="stage")
    assert (labels_of(data), data.views[0].shape) == (["II", None, "I", None], (4, 1))
    assert labels_of(read_data(path, labels="stage", views=["genes"])) == labels_of(data)


def test_one_hot_labels(folder):
    data = read_data(folder(genes_csv=GENES, labels_csv="id,cat,dog\np2,0,1\n007,1,0\nNA,0,0\n"))
    assert labels_of(data) == ["cat", None, "dog", None]


@pytest.mark.parametrize("labels", ["label\nx\n\ny\n\n", 'label\nx\n""\ny\n""\n'])
def test_without_ids_an_empty_row_that_is_needed_is_an_example(folder, labels):
    data = read_data(folder(a_csv=PLAIN.replace("\n", "\n\n"), b_csv="c,d\n1,2\n,\n5,6\n7,9\n", labels_csv=labels))
    assert (data.ids, labels_of(data)) == (["1", "2", "3", "4"], ["x", None, "y", None])
    assert present_rows(data.views[1]).tolist() == [True, False, True, True]


def test_row_numbers_from_pandas_and_from_r_join_by_position(folder):
    data = read_data(folder(a_csv=",a\n0,1.5\n1,2.5\n", b_csv=",b\n1,3.5\n2,4.5\n"))
    np.testing.assert_array_equal(np.hstack(data.views), [[1.5, 3.5], [2.5, 4.5]])


def test_arrays_follow_the_order_of_the_tables(folder):
    path = folder(genes_csv=GENES, labels_csv=LABELS)
    np.save(path / "image.npy", np.arange(8).reshape(4, 2))
    sp.save_npz(path / "words.npz", sp.csr_array(np.diag([1, 2, 3, 4])))
    data = read_data(path)
    assert data.views[1][:, 0].tolist() == [2, 4, 6, 0]
    assert sp.issparse(data.views[2])
    assert data.views[2].sum(axis=1).tolist() == [2, 3, 4, 1]


@pytest.mark.parametrize("suffix", ["parquet", "xlsx"])
def test_durations_are_days(tmp_path, suffix):
    days = np.array([0.25, 1, 30.5, np.nan, 400])
    frame = pd.DataFrame({"id": [*"abcde"], "stay": pd.to_timedelta(days, unit="D"), "x": 0.5})
    if suffix == "parquet":
        frame.to_parquet(tmp_path / "a.parquet")
    else:
        book = pytest.importorskip("openpyxl").Workbook()
        for row in [frame.columns, *frame.astype(object).where(frame.notna(), None).to_numpy()]:
            book.active.append(list(row))
        book.save(tmp_path / "a.xlsx")
    np.testing.assert_array_equal(read_data(tmp_path).views[0][:, 0], days)


def test_a_parquet_column_of_vectors_is_a_column_for_each_entry(folder):
    path = folder(proteins_csv=PROTEINS, labels_csv=LABELS)
    vectors = {"id": ["p10", "007", "NA", "p2"], "embedding": [[1, 2], [3, 4], [5, 6], [7, 8]]}
    pd.DataFrame(vectors).to_parquet(path / "genes.parquet")
    assert_is_the_study(read_data(path))


def test_a_row_with_no_view_is_left_out_and_named(folder):
    data = read_data(folder(genes_csv=GENES, labels_csv=LABELS + "ghost,rare\n"))
    assert (data.empty_ids, data.classes, len(data.ids)) == (["ghost"], ["007", "NB"], 4)


@pytest.mark.parametrize(
    ("files", "options", "message"),
    [
        ({"a_csv": GENES + "007,1,1\n"}, {}, r"a\.csv repeats the id '007', in rows 3 and 6"),
        ({"a_csv": GENES + ",1,1\n"}, {}, "row 6 has no id"),
        ({"a_csv": GENES.replace("5", "high")}, {}, r"a\.csv, row 4, column 'g1': 'high'"),
        ({"a_csv": GENES, "labels_csv": "id,label\n7,x\n2,y\n"}, {}, r"labels\.csv shares no id"),
        ({"a_csv": "id,u,v\ng1,1,2\n", "b_csv": "id,u,v\nq1,1,2\n"}, {}, r"dataset\.transposed=true"),
        ({"a_csv": PLAIN, "b_csv": "c\n0.5\n"}, {}, r"a\.csv has 4, .*b\.csv has 1"),
        ({"a_csv": PLAIN, "labels_csv": LABELS}, {}, "4 rows and no ids"),
        ({"a_csv": "x,y\n1,2\n,\n3,4\n5,6\n", "b_csv": "x,y\n1,7\n3,8\n,\n5,9\n"}, {}, "may be stray"),
        ({"a_csv": "v\n1\n2\n3\n", "b_csv": PROTEINS, "labels_csv": LABELS}, {}, "orders differ"),
        ({"a_csv": GENES, "labels_csv": "id,sex,site\np2,f,x\n"}, {}, "'sex', 'site'. Name one with `labels`"),
        ({"a_csv": PLAIN, "b_csv": "b\nx\ny\nx\ny\n", "c_csv": "c\nu\nu\nv\nv\n"}, {}, "'b', 'c' could be the labels"),
        ({"a_csv": "id,v,label\np,1,x\n", "b_csv": "id,w,label\np,1,y\n"}, {}, "labels id 'p' 'y'"),
        ({"a_csv": GENES, "a_tsv": GENES}, {}, "both called 'a'"),
        ({"a_csv": GENES}, {"labels": "stage"}, "no file, sheet or column"),
        ({"a_csv": GENES, "b_csv": GENES}, {"views": ["c"]}, "the views here are 'a', 'b'"),
        ({"a_csv": GENES}, {"views": {"x": "p*"}}, "No column"),
        ({"a_csv": GENES}, {"views": {"x": "g*", "y": "g2"}}, "matches both views"),
        ({"labels_csv": LABELS}, {}, "holds no view"),
        ({"a_csv": GENES, "labels_csv": "p2,x\np10,y\nNA,x\n"}, {}, "starts with the example 'p2'"),
        ({"a_csv": PLAIN, "labels_csv": "0\n1\n0\n1\n0\n"}, {}, r"first row of .*labels\.csv was read as data"),
        ({"a_pkl": ""}, {}, "holds no data file"),
    ],
)
def test_bad_input_is_named(folder, files, options, message):
    with pytest.raises(ValueError, match=message):
        read_data(folder(**files), **options)


def annotated(ids, values, **obs):
    return anndata.AnnData(values, obs=pd.DataFrame(obs, index=ids))


def test_h5ad_files_in_a_folder(folder):
    path = folder(proteins_csv=PROTEINS, labels_csv=LABELS)
    annotated(["p10", "007", "NA", "p2"], np.arange(1.0, 9).reshape(4, 2)).write_h5ad(path / "genes.h5ad")
    assert_is_the_study(read_data(path))


def test_h5mu(tmp_path):
    ids = ["c1", "c2", "c3", "c4"]
    with h5py.File(tmp_path / "cells.h5mu", "w") as file:
        rna = annotated(ids, sp.csr_matrix(np.eye(4)), batch=pd.Categorical(list("aabb")))
        anndata.io.write_elem(file, "mod/rna", rna)
        anndata.io.write_elem(file, "mod/adt", annotated(["c3", "c1"], np.array([[3.0], [1.0]])))
        anndata.io.write_elem(file, "obs", pd.DataFrame({"kind": pd.Categorical(["T", "B", None, "T"])}, index=ids))
    with pytest.raises(ValueError, match="'kind', 'batch' could be the labels"):
        read_data(tmp_path / "cells.h5mu")
    data = read_data(tmp_path / "cells.h5mu", labels="kind")
    assert (data.view_names, labels_of(data)) == (["adt", "rna"], ["T", "B", None, "T"])
    np.testing.assert_array_equal(data.views[0].ravel(), [1, np.nan, 3, np.nan])
    np.testing.assert_array_equal(dense(data.views[1]), np.eye(4))
    assert read_data(tmp_path / "cells.h5mu", labels=False).classes == []


def test_mfeat_and_nutrimouse(data_dir):
    mfeat = read_data(data_dir / "mfeat")
    assert ([view.shape[1] for view in mfeat.views], np.bincount(mfeat.y).tolist()) == ([76, 64, 6], [200] * 10)
    mice = read_data(data_dir / "nutrimouse", labels="genotype", views=["gene", "lipid"])
    assert ([view.shape for view in mice.views], mice.classes) == ([(40, 120), (40, 21)], ["ppar", "wt"])


@pytest.mark.parametrize(
    ("genes", "labels"),
    [("patient,g\nb,.2\na,.1\n", "id,x\na,u\nb,v\n"), ("case,g\n9,.2\n4,.1\n", "case,x\n4,u\n9,v\n")],
)
def test_ids_under_another_name_do_not_fall_back_to_position(folder, genes, labels):
    data = read_data(folder(genes_csv=genes, labels_csv=labels))
    assert (data.views[0].tolist(), labels_of(data)) == ([[0.1], [0.2]], ["u", "v"])
