"""Rows of different files are joined only where they are the same example."""

import unicodedata

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mvrl import read_data

N = 24
RNG = np.random.default_rng(0)
ORDER, NUMBERS = RNG.permutation(N), np.arange(N)
IDS = np.array([f"P-{row:02}" for row in NUMBERS])
LABELS = np.where(NUMBERS % 2, "odd", "even")


def assay(ids=IDS, name="who", order=ORDER, **more):
    """Its column `mark` gives each row's number away."""
    return pd.DataFrame({"mark": NUMBERS + 0.001, name: ids, "x": RNG.normal(size=N).round(2)} | more).iloc[order]


def clinic(ids=IDS, name="who", **more):
    return pd.DataFrame({"check": NUMBERS + 0.001, name: ids, "label": LABELS} | more)


def csv(frame, **options):
    return frame.reset_index(drop=True).to_csv(**{"index": False} | options)


def assert_paired(data, n_rows=N):
    marks = data.views[data.view_names.index("rna")][:, 0]
    assert len(data) == n_rows
    assert np.array(data.classes)[data.y].tolist() == LABELS[marks.astype(int)].tolist()
    if "clinic" in data.view_names:
        np.testing.assert_array_equal(data.views[data.view_names.index("clinic")][:, 0], marks)


@settings(max_examples=25)
@given(
    st.sampled_from([IDS, NUMBERS + 83732, (NUMBERS + 83732.0), NUMBERS * 7919 + 1000003, NUMBERS + 1, NUMBERS + 0.25]),
    st.sampled_from([("SEQN", "SEQN"), ("code", "key"), ("patient", "bcr")]),
    st.sampled_from([False, "", "index", "Unnamed: 0"]),
    st.permutations(range(N)),
)
def test_the_column_that_matches_is_the_id_and_row_numbers_never_outrank_it(tmp_path_factory, ids, names, saved, order):
    path, options = tmp_path_factory.mktemp("ids"), {"index": saved is not False, "index_label": saved or None}
    (path / "rna.csv").write_text(csv(assay(ids, names[0], order), **options))
    (path / "clinic.csv").write_text(csv(clinic(ids, names[1]), **options))
    data = read_data(path)
    assert_paired(data)
    assert data.feature_names == [["check"], ["mark", "x"]]


def test_a_running_number_called_id_does_not_outrank_the_patients(folder, read):
    assert_paired(read(folder(rna_csv=csv(assay().assign(id=NUMBERS + 1)), clinic_csv=csv(clinic(id=NUMBERS + 1)))))


def test_numbers_from_one_up_that_are_out_of_order_are_no_row_numbers(folder, read, settled):
    rna, table = assay(NUMBERS + 1, "code"), clinic(NUMBERS + 1, "key")
    assert_paired(read(folder(rna_csv=csv(rna, index=True), clinic_csv=csv(table, index=True))))
    rna, table = (frame.rename(columns={"key": "code"}).assign(id=NUMBERS) for frame in (rna, table))
    assert_paired(settled(folder(rna_csv=csv(rna), clinic_csv=csv(table)), "'id' and 'code'"))


def test_position_never_joins_files_that_have_the_same_values_in_another_order(folder, settled):
    path = folder(rna_csv=csv(assay(NUMBERS + 0.125)), clinic_csv=csv(clinic(NUMBERS + 0.125)))
    assert_paired(settled(path, "'who' in different rows"))


@pytest.mark.parametrize("tubes", [[*map(str, 700 + NUMBERS[1:]), ""], 700 + NUMBERS // 2])
def test_nor_if_those_values_have_a_gap_or_ties(folder, tubes):
    with pytest.raises(ValueError, match=r"different rows|has no id"):
        read_data(folder(rna_csv=csv(assay(tubes, "tube")), clinic_csv=csv(clinic(tubes, "tube"))))


def test_nor_if_pandas_wrote_them_as_floats_beside_a_gap(folder):
    floats = np.r_[np.nan, 700 + NUMBERS[1:]]
    with pytest.raises(ValueError, match=r"different rows|has no id"):
        read_data(folder(rna_csv=csv(assay(floats, "tube")), clinic_csv=csv(clinic(700 + NUMBERS, "tube"))))


def test_a_file_that_has_only_row_numbers_cannot_follow_two_orders(folder):
    files = {"rna_csv": assay(), "clinic_csv": clinic(), "more_csv": pd.DataFrame({"z": RNG.normal(size=N)})}
    with pytest.raises(ValueError, match="orders differ"):
        read_data(folder(**{name: csv(frame, index=True) for name, frame in files.items()}))


def test_whole_measurements_that_meet_by_chance_are_no_ids(folder, read):
    ages, pulses = (np.random.default_rng(seed).choice(np.arange(40, 130), N, replace=False) for seed in range(2))
    data = read(folder(rna_csv=csv(assay(pulses, "pulse", NUMBERS)), clinic_csv=csv(clinic(ages, "years"))))
    assert_paired(data)
    assert data.feature_names == [["check", "years"], ["mark", "pulse", "x"]]


@pytest.mark.parametrize("seed", range(10))
def test_counts_and_the_numbers_in_genes_names_are_no_ids(folder, seed):
    rng, names = np.random.default_rng(seed), [f"gene_{column}" for column in range(100)]
    counts = [pd.DataFrame(rng.integers(0, 100, (12, 100)), columns=names) for _ in range(2)]
    data = read_data(folder(a_csv=csv(counts[0]), b_csv=csv(counts[1].astype(float), index=True)))
    np.testing.assert_array_equal(np.hstack(data.views), np.hstack(counts))


def test_two_columns_that_pair_different_rows_are_refused(folder, settled, read):
    path = folder(rna_csv=csv(assay(mate=np.roll(IDS, 1) + "m")), clinic_csv=csv(clinic(mate=IDS + "m")))
    assert_paired(read(path, id="who"))
    assert_paired(settled(path, "'who' and 'mate'"))


@pytest.mark.parametrize(
    "longer",
    [
        IDS + "-01A",
        "run7/" + IDS + ".bam",
        [f"{name}_S{row}_L001" for row, name in enumerate(IDS)],
        [f"{row * 3} {name}" for row, name in enumerate(IDS)],
        [name + "-redo" * (row % 2) for row, name in enumerate(IDS)],
    ],
)
@pytest.mark.parametrize("layout", ["view", "transposed", "labels"])
def test_ids_that_stand_whole_inside_longer_ones(folder, read, longer, layout):
    rna = assay(IDS if layout == "labels" else longer).set_index("who")
    labels = clinic(longer if layout == "labels" else IDS)[["who", "label"]]
    data = read(folder(rna_csv=(rna.T if layout == "transposed" else rna).to_csv(), labels_csv=csv(labels)))
    assert_paired(data)
    assert data.ids == list(IDS)


def test_numbers_that_are_ids_may_be_written_as_floats_or_be_too_long_for_one(folder, read):
    assert_paired(read(folder(rna_csv=csv(assay(NUMBERS + 83732.0)), clinic_csv=csv(clinic(NUMBERS + 83732)))))
    assert_paired(read(folder(rna_csv=csv(assay(NUMBERS + 2**60)), clinic_csv=csv(clinic(NUMBERS + 2**60)))))


def test_an_id_inside_two_longer_ones_is_refused_with_the_pattern(folder, settled):
    rna = pd.concat([assay(IDS + "-11").assign(mark=0), assay(IDS + "-01")]).set_index("who").T
    assert_paired(settled(folder(rna_txt=rna.to_csv(sep="\t"), clinic_csv=csv(clinic())), r"'P-\d+-11', 'P-\d+-01'"))


def test_an_accent_is_one_letter_in_an_id(folder, read):
    ids = [f"José{row}" if row % 2 else f"Bo{row}" for row in NUMBERS]
    decomposed = [unicodedata.normalize("NFD", name) for name in ids]
    assert_paired(read(folder(rna_csv=csv(assay(decomposed, "id")), clinic_csv=csv(clinic(ids, "id")))))


@pytest.mark.parametrize("names", [("id", "id"), ("mouse", "rat")])
@pytest.mark.parametrize("saved", [False, True])
@pytest.mark.parametrize(("ours", "theirs"), [("mouse{}", "rat{}"), ("José{}", "Jose{}"), ("s{}", "s{:03}")])
def test_other_likenesses_are_refused_with_a_pair(folder, names, saved, ours, theirs):
    rna, table = assay([*map(ours.format, NUMBERS)], names[0]), clinic([*map(theirs.format, NUMBERS)], names[1])
    with pytest.raises(ValueError, match=rf"(?=.*'{ours.format(0)}')(?=.*'{theirs.format(0)}')"):
        read_data(folder(rna_csv=csv(rna, index=saved), clinic_csv=csv(table, index=saved)))


CODES = ["".join(RNG.choice([*"ABCDEFGH"], 6)) for _ in NUMBERS]


@pytest.mark.parametrize("saved", [False, True])
@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        ((CODES, "tube"), (IDS, "code")),
        ((CODES, "tube"), (IDS, "id")),
        ((NUMBERS * 37 + 5000, "sample_id"), (NUMBERS * 11 + 100, "patient_id")),
    ],
)
def test_tables_with_unrelated_codes_join_by_position_only_if_told(folder, settled, new_rows, saved, ours, theirs):
    path = folder(rna_csv=csv(assay(*ours, NUMBERS), index=saved), clinic_csv=csv(clinic(*theirs), index=saved))
    assert_paired(data := settled(path, "shares no id with .* by position"))
    (path / "schema.yaml").unlink()
    assert_paired(new_rows(path, data)[0])


@pytest.mark.parametrize("cells", [pd.date_range("2024-01-01", periods=N), [f"a red coat {code}" for code in CODES]])
def test_dates_and_sentences_are_no_such_codes(folder, read, cells):
    assert len(read(folder(rna_csv=csv(assay(cells, "about", NUMBERS)), clinic_csv=csv(clinic())))) == N


@pytest.mark.parametrize("first", [1, 501])
def test_codes_that_have_the_other_files_numbers_in_order_join_by_position(folder, read, first):
    rna = assay([f"tube{row}" for row in NUMBERS + first], "tube", NUMBERS)
    assert_paired(read(folder(rna_csv=csv(rna), clinic_csv=csv(clinic(NUMBERS + first, "id")))))


def test_labels_of_patients_go_to_all_their_samples(folder, read):
    rna = assay(name="slide", patient=IDS[NUMBERS % 10])
    data = read(
        folder(
            rna_csv=csv(rna.set_index("slide").reset_index()),
            labels_csv=csv(clinic(name="patient")[["patient", "label"]]),
        )
    )
    assert_paired(data)
    assert data.groups.tolist() == IDS[NUMBERS % 10].tolist()


def test_visits_in_two_orders_need_both_columns(folder, settled):
    visits = {"ids": IDS[NUMBERS // 3], "name": "patient", "visit": NUMBERS % 3}
    data = settled(folder(rna_csv=csv(assay(**visits)), clinic_csv=csv(clinic(**visits))), "in different rows")
    assert_paired(data)
    assert data.groups.tolist() == IDS[NUMBERS // 3].tolist()


def long(**more):
    wide = assay(z=NUMBERS / 7).set_index("who")
    return wide.stack().rename_axis(["tube", "analyte"]).rename("level").reset_index().assign(**more)


@pytest.mark.parametrize("columns", [["tube", "analyte", "level"], ["level", "plate", "analyte", "floor", "tube"]])
def test_a_long_table_under_any_headings(folder, read, columns):
    table = long(plate="A", floor=lambda frame: frame["analyte"].str.len() / 3)[columns]
    data = read(folder(rna_csv=csv(table), labels_csv=csv(clinic()[["who", "label"]])))
    assert_paired(data)
    assert data.feature_names == [["mark", "x", "z"]]


def test_a_long_table_of_two_views_with_its_own_labels(folder, read):
    table = pd.concat([long(layer="rna"), long(layer="lipids", level=0.5)]).merge(
        clinic(name="tube")[["tube", "label"]]
    )
    data = read(folder(all_csv=csv(table)))
    assert_paired(data)
    assert data.view_names == ["lipids", "rna"]


def test_a_long_table_with_two_columns_of_values_is_refused(folder, settled):
    table = long(raw=RNG.normal(size=3 * N))[["tube", "analyte", "raw", "level"]]
    assert_paired(settled(folder(rna_csv=csv(table), labels_csv=csv(clinic()[["who", "label"]])), "'raw', 'level'"))


@pytest.mark.parametrize("occasion", [NUMBERS % 3, np.resize(["pre", "mid", "post"], N)])
def test_repeated_measures_are_no_long_table(folder, read, occasion):
    table = assay(IDS[NUMBERS // 3], "subject", stage=occasion, label=LABELS[NUMBERS // 3])
    assert len(read(folder(rna_csv=csv(table)))) == N
