import gzip

import numpy as np
import pandas as pd
import pytest

from mvrl import read_data

N = 24
IDS = [f"s{row}" for row in range(N)]
PATIENTS = [f"p{row // 3}" for row in range(N)]
VALUES = np.random.default_rng(0).normal(size=N).round(3)
AGES = np.random.default_rng(0).integers(20, 80, N)


def table(**columns):
    cycled = {name: np.resize(np.array(cells, object), N) for name, cells in columns.items()}
    return pd.DataFrame({"id": IDS} | cycled).to_csv(index=False)


GENES = table(g1=np.sin(range(N)), g2=np.cos(range(N)))


def labelled(folder, cells, **options):
    return read_data(folder(genes_csv=GENES, labels_csv=table(label=cells)), **options)


@pytest.mark.parametrize(
    ("cells", "classes"),
    [
        (["0", "0.0", "1", "1.0"], ["0", "1"]),
        (["1.0", "2.0"], ["1.0", "2.0"]),
        (["7", "007"], ["007", "7"]),
        (["1.1", "1.10"], ["1.1", "1.10"]),
        (["AA", "Aa", "aa"], ["AA", "Aa", "aa"]),
        (["Tumor", "tumor ", "Tumor", "normal"], ["Tumor", "normal"]),
        (["AA", "Aa", "Other", "other", "Other"], ["AA", "Aa", "Other"]),
        (["-1", "-1", "1"], ["-1", "1"]),
        (["a", "b", "?", "NA", "n/a"], ["a", "b"]),
    ],
)
def test_spellings_of_classes(folder, cells, classes):
    data = labelled(folder, cells)
    assert sorted(data.classes) == classes


@pytest.mark.parametrize("word", ["Unknown", "pending", "None", "-1"])
def test_a_word_for_no_label_must_be_settled(folder, word):
    cells = ["0", "1", word, word, word, word]
    with pytest.raises(ValueError, match=r"16 of 24 labels are .*dataset\.unlabelled"):
        labelled(folder, cells)
    assert labelled(folder, cells, unlabelled=[word.lower()]).y[:3].tolist() == [0, 1, -1]
    assert word in labelled(folder, cells, unlabelled=[]).classes


def test_fractions_are_values_and_so_is_minus_one(folder):
    data = labelled(folder, ["-1", "NA", "", *(f"{value}".replace(".", ",") for value in VALUES[3:])])
    assert (data.task, data.classes) == ("regression", [])
    np.testing.assert_array_equal(data.y, [-1, np.nan, np.nan, *VALUES[3:]])


def test_whole_measurements_need_the_task(folder):
    with pytest.raises(ValueError, match="task=regression"):
        labelled(folder, AGES)
    assert labelled(folder, AGES, task="regression").y.tolist() == AGES.tolist()
    assert len(labelled(folder, AGES, task="classification").classes) == len(set(AGES))


@pytest.mark.parametrize(
    ("files", "options"),
    [
        ({"labels_csv": table(Event=[1, 0], time=AGES)}, {}),
        ({"labels_csv": table(days=AGES, dead=["TRUE", "FALSE"])}, {"task": "survival"}),
        ({"clinic_csv": table(time=AGES, event=[1, 0])}, {}),
        ({"clinic_csv": table(dead=[1, 0], days=AGES)}, {"labels": ["days", "dead"]}),
    ],
)
def test_survival(folder, files, options):
    data = read_data(folder(genes_csv=GENES, **files), **options)
    assert (data.task, data.view_names) == ("survival", ["genes"])
    np.testing.assert_array_equal(data.y, np.column_stack([AGES, np.resize([1, 0], N)]))


@pytest.mark.parametrize(
    ("labels", "options", "message"),
    [
        (table(time=-AGES, event=[1]), {}, r"labels\.csv: A time is negative"),
        (table(time=AGES, event=[0]), {}, "no events"),
        (table(time=AGES, event=[1, 2]), {}, r"'1', '2', and nothing says which(.|\n)*event: \['2'\]"),
        (table(target=[2.5]), {"task": "regression"}, "constant"),
        (table(target=["low", *VALUES[1:]]), {}, r"row 2, column 'target'.*dataset\.unlabelled"),
        (table(target=VALUES), {"task": "survival"}, "time and event"),
        (table(target=VALUES), {"task": "ranking"}, "task must be one of"),
        (table(target=VALUES), {"groups": "ward"}, "`groups` is 'ward', which is no file"),
    ],
)
def test_bad_targets_are_named(folder, labels, options, message):
    with pytest.raises(ValueError, match=message):
        read_data(folder(genes_csv=GENES, labels_csv=labels), **options)


@pytest.mark.parametrize(
    ("files", "groups"),
    [
        ({"labels_csv": table(patient=PATIENTS, kind=["a", "b"])}, "Patient"),
        ({"genes_csv": table(g1=VALUES, patient=PATIENTS, g2=AGES)}, "patient"),
        ({"who_csv": table(patient=PATIENTS)}, "who.csv"),
        ({"meta_csv": table(group=PATIENTS, split=["train", "test", "test"])}, "meta"),
    ],
)
def test_groups_are_a_file_or_any_column_and_no_feature(folder, files, groups):
    data = read_data(folder(**{"genes_csv": GENES, "labels_csv": table(kind=["a", "b"])} | files), groups=groups)
    assert (data.groups.tolist(), data.classes) == (PATIENTS, ["a", "b"])
    assert [encoder.features for encoder in data.encoders] == [["g1", "g2"]]


def test_values_and_groups_among_arrays(tmp_path):
    np.savez(tmp_path / "a.npz", u=np.eye(N)[:, :5] + 0.5, v=np.eye(N)[:, 5:] + 0.5, y=VALUES, who=PATIENTS)
    data = read_data(tmp_path / "a.npz", groups="who")
    assert (data.task, data.y.tolist(), data.groups.tolist()) == ("regression", VALUES.tolist(), PATIENTS)


def test_gzipped_tables(folder):
    path = folder(labels_csv=table(target=VALUES))
    (path / "genes.csv.gz").write_bytes(gzip.compress(GENES.encode()))
    (path / "age.tsv.gz").write_bytes(gzip.compress(table(age=AGES).replace(",", "\t").encode()))
    data = read_data(path, views=["genes", "age.tsv.gz"])
    assert (data.view_names, data.views[1].ravel().tolist()) == (["genes", "age"], AGES.tolist())
    (path / "genes.csv.gz").write_bytes(gzip.compress(GENES.encode())[:-20])
    with pytest.raises(ValueError, match=r"genes\.csv\.gz cannot be read"):
        read_data(path)


def test_an_accent_is_one_letter_however_it_is_encoded(folder):
    path = folder(genes_csv="id,g\na,1.5\nb,2.5\nc,0.5\n", labels_csv="id,label\na,sant\u00e9\nb,sante\u0301\nc,mal\n")
    assert read_data(path).y.tolist() == [1, 1, 0]
