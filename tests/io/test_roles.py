"""What each column is taken for, and where the reader stops to ask."""

import numpy as np
import pandas as pd
import pytest

from mvrl import read_data

N = 40
RNG = np.random.default_rng(0)
ROWS = np.arange(N)
X, AGES = RNG.normal(size=N).round(3), RNG.integers(20, 80, N)
SORTED = np.repeat(["ill", "well"], N // 2)
DAYS = pd.date_range("2024-03-01", periods=N // 2).repeat(2)


def table(**columns):
    cycled = {name: np.resize(np.array(cells, object), N) for name, cells in columns.items()}
    return pd.DataFrame({"id": [f"s{row}" for row in ROWS]} | cycled).to_csv(index=False)


@pytest.mark.parametrize(
    ("name", "cells", "n_groups"),
    [
        ("patient_id", 1000 + ROWS // 4, 10),
        ("Subject", ROWS // 4, 10),
        ("donorID", [*"abcde"], 5),
        ("case_id", [f"C{row % 37}" for row in ROWS], 37),
        ("tag", [f"M{row // 2:03}" for row in ROWS], 20),
        ("who", [f"{row % 33 * 7919 + 11:x}z" for row in ROWS], 33),
        ("nr", 5000 + ROWS % 38, 38),
        ("USUBJID", [f"01-701-{row // 2}" for row in ROWS], 20),
    ],
)
def test_a_subjects_id_that_repeats_is_the_groups(folder, read, name, cells, n_groups):
    path = folder(a_csv=table(x=X, **{name: cells}, label=SORTED))
    data = read(path)
    assert (len(set(data.groups)), data.feature_names) == (n_groups, [["x"]])
    assert read(path, groups=False).groups is None
    assert len(set(read(folder(a_csv=table(x=X), labels_csv=table(**{name: cells}, label=SORTED))).groups)) == n_groups


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("job", [f"{kind} clerk" for kind in "abcdefghijkl"]),
        ("source", ["blood", "urine"]),
        ("visits", ROWS // 4),
        ("patients", ROWS // 4),
        ("case", [0, 1]),
        ("PT", 11 + ROWS % 9),
        ("cost_per_patient", AGES),
        ("icd", [f"C{10 + row % 12}" for row in ROWS]),
        ("subject", ["maths", "physics", "art"]),
        ("plate", [f"P{row // 4}" for row in ROWS]),
        ("income", np.sort(RNG.choice(np.arange(9000, 200_000), N, replace=False))),
        ("salary", RNG.integers(30_000, 60_000, N)),
        ("age", 20 + ROWS),
        ("age_at_diagnosis", 50 + ROWS // 3),
        ("Pain score", ROWS // 4),
        ("metformin", 250 * (1 + ROWS % 10)),
        ("seconds", 1_700_000_000 + X),
        ("count", np.where(ROWS < 5, 99, AGES)),
    ],
)
def test_other_columns_stay_features(folder, read, name, cells):
    data = read(folder(a_csv=table(x=X, **{name: cells}, label=SORTED)))
    assert (data.groups, data.raw["a"].columns) == (None, ["x", name])


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("n", ROWS + 1),
        ("entry", np.cumsum(RNG.integers(1, 9, N))),
        ("entry", RNG.permutation(ROWS + 1000 * (ROWS // 20))),
        ("k", RNG.permutation(N) + 500),
        ("chart", 4_100_000 + np.cumsum(RNG.integers(1, 900, N))),
        ("MRN", RNG.choice(10**7, N)),
        ("seen", DAYS.strftime("%Y%m%d")),
        ("seen", (DAYS - pd.Timestamp("1899-12-30")).days),
        ("seen", 34_000.25 + 200 * (ROWS // 2)),
        ("visit_date", 19_000.25 + ROWS // 2),
    ],
)
def test_running_numbers_and_dates_are_no_features_unless_the_schema_says_so(folder, read, name, cells):
    path = folder(a_csv=table(x=X, **{name: cells}, label=SORTED))
    data = read(path)
    assert (data.feature_names, repr(name) in data.notes[0]) == ([["x"]], True)
    assert read(path, schema={"files": {"a.csv": {"columns": {name: "feature"}}}}).feature_names == [["x", name]]


@pytest.mark.parametrize(
    ("cells", "sign"),
    [
        (np.repeat(np.arange(1, 17), [1, 2, 3, 4] * 4), "stand together"),
        (ROWS % 20 + 1, "same number of rows"),
        (np.random.default_rng(1).integers(10**6, 10**7, N)[ROWS % 36], "record numbers"),
        (np.random.default_rng(1).integers(0, 14, N) * 7, "one label"),
    ],
)
def test_numbers_that_repeat_as_subjects_do_are_asked_about(folder, read, settled, cells, sign):
    path = folder(a_csv=table(x=X, pt=cells), labels_csv=table(label=cells % 2))
    assert read(path, groups=False).feature_names == [["x", "pt"]]
    data = settled(path, f"'pt'.*{sign}")
    assert (data.groups.tolist(), data.feature_names) == (list(map(str, cells)), [["x"]])


@pytest.mark.parametrize("seed", range(5))
def test_the_ties_of_counts_and_of_a_telling_score_are_not(folder, seed):
    rng = np.random.default_rng(seed)
    counts = {f"c{top}": rng.integers(0, top, N) for top in range(10, 50)}
    assert read_data(folder(a_csv=table(**counts, label=counts["c14"] > 6))).groups is None


def test_a_table_of_ranks_keeps_its_columns(folder):
    data = read_data(folder(a_csv=table(**{f"g{column}": RNG.permutation(N) for column in range(8)})))
    assert data.views[0].shape == (N, 8)


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"a_csv": table(x=X, time=AGES, event=[0, 1], **{"class": SORTED})}, "'class', 'time' with 'event'"),
        ({"a_csv": table(x=X), "labels_csv": table(label=SORTED, target=X)}, "'label', 'target'"),
        ({"a_csv": table(x=X, sex=[*"fm"]), "b_csv": table(z=AGES, sex=[*"fm"])}, "'sex' could be the labels"),
        ({"a_csv": table(x=X), "smoker_csv": table(smoker=["yes", "no"])}, "'smoker' could be the labels"),
    ],
)
def test_a_target_that_nothing_names_is_not_taken(folder, read, settled, files, message):
    assert not read(folder(**files), labels=False).labelled.any()
    assert len(settled(folder(**files), message).classes) == 2


def test_a_time_and_a_status_beside_covariates_are_suggested_together(folder, settled):
    labels = table(site=[*"uv"], OS_STATUS=[0, 1, 1], OS_MONTHS=AGES)
    assert settled(folder(a_csv=table(x=X), labels_csv=labels), "one column of labels").task == "survival"


def test_files_with_no_candidate_have_no_labels(folder, read):
    assert not read(folder(a_csv=table(x=X, batch=[*"uv"]), b_csv=table(z=AGES, batch=[*"uv"]))).labelled.any()


def test_words_for_no_label(folder, settled):
    data = settled(folder(a_csv=table(x=X, label=["a", "b", "NA", "?", "pending"])), r"'pending'.*unlabelled")
    assert (data.classes, data.labelled.sum()) == (["a", "b"], 16)


@pytest.mark.parametrize("word", ["ND", "n/d", "N.A.", "NE", "not evaluable", "Indeterminate"])
def test_a_result_that_was_not_determined_is_asked_about(folder, settled, word):
    data = settled(folder(a_csv=table(x=X, label=["pos", "neg", word, "pos"])), "unlabelled")
    assert (data.classes, data.labelled.sum()) == (["neg", "pos"], 30)


def test_beside_one_other_class_nd_is_a_class(folder):
    assert read_data(folder(a_csv=table(x=X, label=["ND", "HFD"]))).classes == ["HFD", "ND"]


def test_a_lone_table_without_labels_says_which_columns_could_be_them(folder):
    data = read_data(folder(a_csv=table(x=X, sex=[*"fm"])))
    assert not data.labelled.any()
    assert "name their column with `labels`, such as 'sex'" in data.notes[0]


def test_words_fold_and_short_codes_keep_their_case_unless_the_schema_says_otherwise(folder, read):
    path = folder(a_csv=table(snp=["AA", "Aa", "aa"], site=["Lung", "lung"], label=["Tumor", "tumor", "Tumor", "b"]))
    data = read(path)
    assert (data.feature_names, data.classes) == ([["snp=AA", "snp=Aa", "snp=aa", "site=lung"]], ["b", "Tumor"])
    data = read(path, schema={"files": {"a.csv": {"columns": {"snp": "category", "site": "code", "label": "code"}}}})
    assert (data.feature_names, len(data.classes)) == ([["snp=aa", "site=Lung", "site=lung"]], 3)


@pytest.mark.parametrize("code", [-999, 9999, -99.9, -12345, -9])
@pytest.mark.parametrize("column", ["x", "target"])
def test_a_code_far_outside_a_column_or_the_target(folder, read, settled, code, column):
    path = folder(a_csv=table(**{"x": X, "z": AGES, "target": -X} | {column: np.where(ROWS % 10, X, code)}))
    assert code in np.c_[(data := read(path, missing=[])).views[0], data.y]
    data = settled(path, rf"{code}.*missing")
    assert np.isnan(data.y if column == "target" else data.views[0][:, 0]).sum() == 4


def test_a_missing_value_of_the_features_may_be_a_class(folder):
    assert read_data(folder(a_csv=table(x=X, label=[0, 1])), missing=[0]).classes == ["0", "1"]


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("censorship", [0, 1, 1, 1]),
        ("is_censored", [False, True, True, True]),
        ("alive", ["no", "yes", "yes", "yes"]),
        ("status", ["1:DECEASED", "0:LIVING", "0:LIVING", "0:LIVING"]),
        ("status", ["Dead", "Alive", "alive", "Alive"]),
        ("censored", ["event", "censored", "censored", "censored"]),
        ("dead", [1.0, 0.0, 0.0, 0.0]),
    ],
)
def test_which_value_is_the_event(folder, read, name, cells):
    data = read(folder(a_csv=table(x=X, months=AGES, **{name: cells})), labels=["months", name])
    assert data.y[:, 1].tolist() == [1, 0, 0, 0] * 10


@pytest.mark.parametrize(("name", "cells"), [("cens", [1, 0, 0, 0]), ("status", [2, 1, 1, 1])])
def test_an_event_that_is_coded_both_ways_in_the_field_is_asked_for(folder, settled, name, cells):
    data = settled(folder(a_csv=table(x=X, t=AGES, **{name: cells})), "which is the event", labels=["t", name])
    assert data.y[:, 1].tolist() == [1, 0, 0, 0] * 10


def test_covariates_are_never_features(folder, read):
    path = folder(a_csv=table(x=X, plate=[1, 2]), labels_csv=table(batch=["u", "v", ""], label=SORTED, age=AGES))
    data = read(path)
    assert (list(data.covariates), data.covariates["age"].tolist()) == (["batch", "age"], AGES.tolist())
    assert data.covariates["batch"].isna().tolist()[:3] == [False, False, True]
    data = read(path, covariates=["Plate"])
    assert (list(data.covariates), data.feature_names) == (["plate"], [["x"]])
    assert read(path, covariates=False).covariates is None


def test_the_order_of_the_rows_in_the_file_is_kept(folder):
    assert read_data(folder(a_csv="id,x\nc,.1\na,.2\nb,.3\n")).row_order.tolist() == [1, 2, 0]


def test_exclude_takes_columns_patterns_and_files(folder, read):
    path = folder(a_csv=table(x=X, qc_1=X, qc_2=X, note=["?", 1.5]), b_csv=table(z=X), c_xlsx="broken")
    assert read(path, exclude=["QC_*", "note", "b", "c.xlsx"]).feature_names == [["x"]]
    with pytest.raises(ValueError, match="`exclude` is 'nite'"):
        read_data(path, exclude=["nite", "c"])
