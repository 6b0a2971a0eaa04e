"""The same small study, stored as labs store it."""

import gzip
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mvrl import read_data
from mvrl.io.formats import files
from mvrl.io.spreadsheet import write_csv

IDS = pd.Index([f"S-{row:02}" for row in range(12)], name="id")
GENES = pd.DataFrame(np.random.default_rng(0).normal(size=(12, 3)).round(2), IDS, ["TP53", "EGFR", "MYC"])
LIPIDS = pd.DataFrame(np.random.default_rng(1).normal(size=(12, 2)).round(2), IDS, ["PC", "PE"])
LABELS = pd.DataFrame({"label": ["a", "b"] * 4}, IDS[2:10])
TURNED = GENES.T.rename_axis("gene")
LONG = pd.concat({"genes": GENES.stack(), "lipids": LIPIDS.stack()}, names=["view", "sample", "feature"]).rename(
    "value"
)


def study(folder, **files):
    return folder(**{"genes_csv": GENES.to_csv(), "lipids_csv": LIPIDS.to_csv(), "labels_csv": LABELS.to_csv()} | files)


def assert_is_the_study(data):
    assert (data.ids, data.y.tolist()) == (list(IDS), [-1, -1, *[0, 1] * 4, -1, -1])
    views = dict(zip(data.view_names, zip(data.views, data.encoders)))
    assert sorted(views) == ["genes", "lipids"]
    for name, frame in {"genes": GENES, "lipids": LIPIDS}.items():
        np.testing.assert_array_equal(views[name][0], frame)
        assert views[name][1].features == list(frame)


@pytest.mark.parametrize("corner", ["gene", "id", ""])
def test_genes_in_rows_are_turned(folder, corner):
    data = read_data(study(folder, genes_csv=TURNED.rename_axis(corner).to_csv()))
    assert_is_the_study(data)
    assert "genes.csv: its columns are 12 examples and its rows 3 features" in data.notes[0]


def test_annotations_of_genes_are_dropped_and_unlabelled_samples_are_not(folder):
    before = pd.DataFrame({"description": ["a guard", "a receptor", ""], "Length": [9, 8, 7]}, TURNED.index)
    turned = pd.concat([before, TURNED], axis=1).assign(biotype="coding")
    data = read_data(study(folder, genes_csv=turned.to_csv(), lipids_csv=LIPIDS.T.to_csv()))
    assert_is_the_study(data)
    assert "'description', 'Length', 'biotype'" in " ".join(data.notes)


def test_a_turned_table_with_its_names_last_or_with_rows_that_are_no_genes(folder):
    assert_is_the_study(read_data(study(folder, genes_csv=TURNED.assign(gene=TURNED.index).to_csv(index=False))))
    np.testing.assert_array_equal(read_data(study(folder, genes_csv=TURNED.to_csv(index=False))).views[0], GENES)
    assert_is_the_study(
        read_data(study(folder, genes_csv=pd.concat([TURNED, TURNED.sum().to_frame("Total").T]).to_csv()))
    )
    with pytest.raises(ValueError, match="row 2 names no feature"):
        read_data(study(folder, genes_csv=TURNED.rename({"TP53": ""}).to_csv()))


def test_the_option_turns_what_nothing_else_settles(folder):
    path = folder(genes_csv=TURNED.to_csv(), lipids_csv=LIPIDS.T.to_csv())
    with pytest.raises(ValueError, match=r"dataset\.transposed"):
        read_data(path)
    for option in (True, ["genes.csv", "Lipids"]):
        np.testing.assert_array_equal(np.hstack(read_data(path, transposed=option).views), np.hstack([GENES, LIPIDS]))
    with pytest.raises(ValueError, match=r"dataset\.transposed"):
        read_data(study(folder, genes_csv=TURNED.rename_axis("id").to_csv()), transposed=False)


def test_a_table_of_likenesses_between_examples_stays_as_it_is(folder):
    likeness = pd.DataFrame(np.arange(144).reshape(12, 12), IDS, IDS)
    np.testing.assert_array_equal(read_data(study(folder, genes_csv=likeness.to_csv())).views[0], likeness)


def test_a_turned_sheet_of_few_genes_is_no_remark(tmp_path):
    with pd.ExcelWriter(tmp_path / "study.xlsx") as book:
        for name, frame in {"genes": TURNED, "lipids": LIPIDS, "labels": LABELS}.items():
            frame.to_excel(book, sheet_name=name)
    assert_is_the_study(read_data(tmp_path / "study.xlsx"))


def test_a_txt_table_counts_if_its_ids_match(folder):
    others = {"genes_txt": TURNED.to_csv(sep="\t"), "readme_txt": "Made\tin\tMay", "key_txt": "a\tb\nx\t1\ny\t2\n"}
    path = folder(labels_csv=LABELS.to_csv(), **others)
    (path / "lipids.txt.gz").write_bytes(gzip.compress(LIPIDS.to_csv(sep="\t").encode()))
    data = read_data(path)
    assert_is_the_study(data)
    assert "key.txt" in " ".join(data.notes)


@given(st.permutations(range(12)))
def test_a_long_table_in_any_order(tmp_path_factory, order):
    long = LONG.reset_index().merge(LABELS, how="left", left_on="sample", right_index=True)
    long = pd.concat([long[long["sample"] == IDS[row]] for row in order])
    long.to_csv(path := tmp_path_factory.getbasetemp() / "long.csv", index=False)
    assert_is_the_study(read_data(path))


def test_gaps_and_repeats_in_a_long_table(folder):
    data = read_data(folder(all_csv=LONG.iloc[1:-2].to_csv()))
    assert np.isnan(np.hstack(data.views)).nonzero()[0].tolist() == [0, 11, 11]
    with pytest.raises(ValueError, match="two values of 'TP53' for 'S-00', in rows 2 and 4"):
        read_data(folder(all_csv=LONG.iloc[[0, 1, 0]].to_csv()))


def test_a_metadata_table_says_which_columns_became_features(folder):
    metadata = pd.DataFrame(
        {"age": range(12), "outcome": ["a", "b"] * 6, "who": np.arange(12) // 2, "sex": [*"ffm"] * 4}, IDS
    )
    data = read_data(folder(genes_csv=GENES.to_csv(), metadata_csv=metadata.to_csv()), labels="outcome", groups="who")
    assert "metadata.csv became features: 'age', 'sex'." in data.notes[0]
    data = read_data(folder("more", genes_csv=GENES.to_csv(), labels_csv=metadata.to_csv()), "outcome", groups="who")
    assert "labels.csv are no features: 'age', 'sex'." in data.notes[0]


@pytest.mark.parametrize("name", ["id", "sample", "code"])
@pytest.mark.parametrize("n_rewritten", [7, 12])
def test_ids_that_r_rewrote_are_shown_as_a_pair(folder, name, n_rewritten):
    ids = pd.Index([*IDS[:n_rewritten].str.replace("-", "."), *IDS[n_rewritten:]], name=name)
    with pytest.raises(ValueError, match=r"'S-00' in .*genes\.csv and 'S\.00' in .*lipids\.csv"):
        read_data(study(folder, lipids_csv=LIPIDS.set_axis(ids).to_csv()))


def test_a_header_that_r_rewrote_and_a_single_near_miss(folder):
    with pytest.raises(ValueError, match=r"'S\.00' in .*genes\.csv and 'S-00'"):
        read_data(study(folder, genes_csv=TURNED.to_csv().replace("S-", "S.")))
    data = read_data(study(folder, genes_csv=GENES.to_csv().replace("S-00", "s_00")))
    assert (len(data.ids), "'s_00'" in data.notes[0]) == (13, True)


@given(st.lists(st.text("'+-=@x6", min_size=1, max_size=4), min_size=2, max_size=4, unique=True))
def test_what_we_write_we_read_back(tmp_path_factory, names):
    path = tmp_path_factory.mktemp("back")
    ids = [f"{name}x{row}" for row, name in enumerate(names)]
    write_csv(pd.DataFrame({"id": ids, "v": 0.5}), path / "view.csv")
    write_csv(pd.DataFrame({"id": ids, "label": [f"{name}ve" for name in names]}), path / "labels.csv")
    data = read_data(path)
    assert dict(zip(data.ids, np.array(data.classes)[data.y])) == {id_: f"{name}ve" for id_, name in zip(ids, names)}


def test_predictions_pasted_among_typed_labels(folder):
    data = read_data(folder(a_csv="id,v\n-x6,.1\nb,.2\nc,.3\n", labels_csv="id,label\n'-x6,'+ve\nb,+ve\nc,'-ve\n"))
    assert (data.ids, data.classes, data.y.tolist()) == (["-x6", "b", "c"], ["+ve", "-ve"], [0, 0, 1])


def test_a_point_that_may_mark_thousands_is_refused_with_an_option(folder):
    path = folder(a_csv="id;area;rooms\na;86.979;3\nb;722;4\n")
    with pytest.raises(ValueError, match=r"row 2, column 'area'.*dataset\.decimal=comma"):
        read_data(path)
    assert read_data(path, decimal="comma").views[0][:, 0].tolist() == [86979, 722]
    assert read_data(path, decimal="point").views[0][:, 0].tolist() == [86.979, 722]
    assert "decimal" not in read_data(folder(a_csv="id;area;rooms\na;86.979;3.5\nb;722;4\n")).notes[0]


@pytest.mark.parametrize("word", ["-inf", "<LOD", "n.d."])
@pytest.mark.parametrize("n_cells", [1, 10])
def test_words_for_missing_values(folder, word, n_cells):
    lipids = LIPIDS.astype(object)
    lipids.iloc[:n_cells, 0] = word
    path = study(folder, lipids_csv=lipids.to_csv())
    with pytest.raises(ValueError, match=rf"row 2, column 'PC': '{word}'.*dataset\.missing"):
        read_data(path)
    data = read_data(path, missing=[-np.inf, "<*", "N.D."])
    np.testing.assert_array_equal(data.views[1][:, 0], [*[np.nan] * n_cells, *LIPIDS["PC"][n_cells:]])


def test_numbers_for_missing_values_in_stored_formats(tmp_path):
    np.save(tmp_path / "a.npy", [[1, -np.inf], [-999, 2]])
    pd.DataFrame({"u": [-np.inf, 1], "v": [3, -999]}).to_parquet(tmp_path / "b.parquet")
    with pytest.raises(ValueError, match=r"dataset\.missing=\[-inf\]"):
        read_data(tmp_path)
    views = read_data(tmp_path, missing=["-inf", -999]).views
    np.testing.assert_array_equal(np.hstack(views), [[1, np.nan, np.nan, 3], [np.nan, 2, 1, np.nan]])


def test_too_many_cells_are_refused_as_they_stream_past(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "MAX_CELLS", 10**6)
    (tmp_path / "a.csv.gz").write_bytes(gzip.compress(b"0,1,2,3\n" * 4 * 10**6, 1))
    tracemalloc.start()
    with pytest.raises(ValueError, match="cells or more, and the limit is 1,000,000"):
        read_data(tmp_path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 10**7


def test_new_files_are_read_as_the_old_ones_were_with_their_labels(folder, new_rows):
    def files(name, rows):
        truth = pd.DataFrame({"outcome": ["a", "?", "b"] * 4, "who": np.arange(12) // 2}, IDS)
        turned = TURNED.astype(object).iloc[:, rows]
        turned.iloc[0, 0] = "<LOD"
        return folder(name, genes_csv=turned.to_csv(), truth_csv=truth.to_csv())

    options = {"labels": "outcome", "groups": "who", "unlabelled": "?", "missing": "<LOD"}
    old = read_data(files("old", slice(9)), **options)
    new, _ = new_rows(files("new", slice(9, 12)), old)
    assert (new.ids, new.y.tolist(), new.groups.tolist()) == (list(IDS[9:]), [0, -1, 1], ["4", "5", "5"])
    assert new.empty_ids == []
    np.testing.assert_array_equal(new.views[0].ravel(), [np.nan, *GENES[9:].to_numpy().ravel()[1:]])


def test_labels_that_cannot_be_read_do_not_stop_a_prediction(folder, new_rows):
    old = read_data(study(folder))
    new, _ = new_rows(folder("new", genes_csv=GENES.to_csv(), labels_csv="id,label\nx,a\n"), old)
    assert (new.ids, new.labelled.any()) == (list(IDS), False)
    assert "The labels are not used" in new.notes[0]
    with pytest.raises(ValueError, match="no file, sheet or column"):
        new_rows(folder("new"), old, labels="outcome")
