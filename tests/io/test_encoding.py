import numpy as np
import pandas as pd
import pytest
from sklearn.feature_extraction.text import TfidfVectorizer

from mvrl import read_data
from mvrl.core.checks import InputWarning
from mvrl.core.matrices import dense
from mvrl.data.views import present_rows

CLINIC = "id,age,sex,seen\na,50,F,2024-01-01\nb,,m,2024-01-02\nc,70,f ,2024-01-03\nd,,,\ne,40,M,2024-01-05\n"
SENTENCES = ["red wool coat", "blue wool wool hat", "steel frying pan", "cast iron pan, red"]


def test_categories_empty_cells_and_dates(folder):
    data = read_data(folder(clinic_csv=CLINIC, other_csv="id,x\na,1\nd,2\n"))
    expected = [[50, 1, 0], [np.nan, 0, 1], [70, 1, 0], [np.nan] * 3, [40, 0, 1]]
    np.testing.assert_array_equal(data.views[0], expected)
    assert "'seen'" in data.notes[0]


def test_grades_with_a_few_words_are_categories(folder):
    data = read_data(folder(a_csv="id,children\n" + "".join(f"p{n},{'012'[n % 4 :][:1] or '3+'}\n" for n in range(12))))
    assert data.encoders[0].categories == {"children": ["0", "1", "2", "3+"]}


def test_free_text_is_tf_idf_and_a_price_does_not_drown_it(folder):
    rows = "".join(f'{1000 * n},"{text}"\n' for n, text in enumerate(SENTENCES))
    view = dense(read_data(folder(shop_csv="price,text\n" + rows)).views[0])
    np.testing.assert_allclose(view[:, 1:], TfidfVectorizer(sublinear_tf=True).fit_transform(SENTENCES).toarray())
    assert view[:, 0].std() == pytest.approx(1)


def test_new_rows_match_by_name_and_report_what_is_missing(folder, new_rows, capsys):
    fitted = read_data(folder(clinic_csv=CLINIC, genes_csv="id,g,h,i\na,1,2,3\nb,4,5,6\n", scan_csv="id,g\na,1\nb,3\n"))
    path = folder("new", Clinic_tsv="SEX\tid\tage\nx\tz\t9\nf\ty\t8\n", genes_csv="i,id,g,more\n3,y,1,0\n")
    with pytest.warns(InputWarning, match="new categories 'x'"):
        new, views = new_rows(path, fitted)
    assert new.ids == ["y", "z"]
    np.testing.assert_array_equal(views[0], [[8, 1, 0], [9, 0, 0]])
    np.testing.assert_array_equal(views[1], [[1, np.nan, 3], [np.nan] * 3])
    assert not present_rows(views[2]).any()
    printed = capsys.readouterr().out
    for fact in ("column of the view 'genes': 'h'", "'more'", "view 'scan' is missing"):
        assert fact in printed


def test_one_new_row_of_one_table_needs_no_patterns(folder, new_rows):
    rows = "".join(f'{"ab"[n % 2]},"{text} {"!" * n}",{n}.5\n' for n, text in enumerate(SENTENCES * 12))
    fitted = read_data(folder(shop_csv="size,text,price\n" + rows), views={"words": "text", "facts": ["size", "price"]})
    _, views = new_rows(folder("new", more_csv=f"size,price,text\nb,1.5,{SENTENCES[1]} unheard\n"), fitted)
    for before, after in zip(fitted.views, views):
        np.testing.assert_allclose(dense(after), dense(before)[[1]])


def test_new_arrays_match_by_variable_and_width(tmp_path, new_rows):
    views = {"text": np.random.default_rng(0).random((6, 3)), "image": np.random.default_rng(1).random((6, 4))}
    np.savez(tmp_path / "old.npz", **views, y=np.arange(6) % 2)
    np.savez(tmp_path / "new.npz", image=views["image"][:2], text=views["text"][:2])
    np.savez(tmp_path / "bad.npz", image=views["text"])
    fitted = read_data(tmp_path / "old.npz")
    _, new = new_rows(tmp_path / "new.npz", fitted)
    np.testing.assert_array_equal(np.hstack(new), np.hstack(list(views.values()))[:2])
    with pytest.raises(ValueError, match="3 columns, and the view 'image' had 4"):
        new_rows(tmp_path / "bad.npz", fitted)


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"other_csv": "id,x\na,1\n"}, "none of the model's views, 'genes'"),
        ({"genes_csv": "id,g,x\na,1,2\n"}, "lacks 2 columns of the view 'genes': 'h', 'i'"),
        ({"genes_csv": "id,g,h,i\na,1,low,2\n"}, "row 2, column 'h'"),
    ],
)
def test_new_rows_that_do_not_fit(folder, new_rows, files, message):
    fitted = read_data(folder(genes_csv="id,g,h,i\na,1,2,3\nb,4,5,6\n"))
    with pytest.raises(ValueError, match=message):
        new_rows(folder("new", **files), fitted)


@pytest.mark.parametrize("n_dates", [3, 30])
@pytest.mark.parametrize(
    "form", ["%d %b %Y", "%d.%m.%Y", "%Y-%m-%d", "%m/%d/%y", "%B %d, %Y", "%d-%b-%y", "%Y-%m-%dT%H:%M:%S", "%b %Y"]
)
def test_dates_are_treated_alike(folder, form, n_dates):
    dates = pd.date_range("2024-01-01", periods=n_dates, freq="17D").strftime(form)
    data = read_data(folder(a_csv=pd.DataFrame({"x": np.sin(range(30)), "seen": np.resize(dates, 30)}).to_csv()))
    assert (data.encoders[0].features, data.notes[0]) == (["x"], "Left out 'seen' of view 'a': dates.")


PEOPLE = [f"{first} {last}" for first in ("Ann", "José", "Li", "Mary J.") for last in ("O'Neil", "van Dijk", "Wu-Roy")]


@pytest.mark.parametrize(
    ("column", "cells", "kept"),
    [
        ("seen by", PEOPLE, False),
        ("Patient name", [name.lower() for name in PEOPLE], False),
        ("title", [text.title() for text in SENTENCES], True),
        ("goods", SENTENCES, True),
    ],
)
def test_peoples_names_are_left_out(folder, column, cells, kept):
    data = read_data(folder(a_csv=pd.DataFrame({"x": np.sin(range(len(cells))), column: cells}).to_csv()))
    assert (column in data.encoders[0].columns, "people's names" in data.notes[0]) == (kept, not kept)
