import csv

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mvrl.io.formats import files, text
from mvrl.io.tables import read_numbers, read_table

CLEAN = "id,größe,note\n007,1.5,a\nNA,-2,b\nc,,c\n"


@pytest.fixture
def table(tmp_path):
    def read(text, encoding="utf-8"):
        (tmp_path / "table.csv").write_bytes(text.encode(encoding))
        return read_table(tmp_path / "table.csv")

    return read


def assert_is_clean(frame):
    assert list(frame) == ["id", "größe", "note"]
    assert [cell.strip() for cell in frame["id"]] == ["007", "NA", "c"]
    np.testing.assert_array_equal(read_numbers(frame, "größe"), [1.5, -2, np.nan])


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_encodings(table, encoding):
    assert_is_clean(table(CLEAN, encoding))


@pytest.mark.parametrize(
    "text",
    [
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace(",", "\t").replace(".", ","),
        CLEAN.replace(",", "|"),
        CLEAN.replace(",", " , "),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", ",\r\n"),
        CLEAN.replace("\n", "\n,,\n\n"),
        CLEAN.replace("-", "−").rstrip(),
        CLEAN.replace("1.5", '"1,5"'),
        "Study of May, by Ann\n" + CLEAN,
        "Study,,\nExported:,May,\n\n" + CLEAN,
        "sep=;\n" + CLEAN.replace(",", ";"),
    ],
)
def test_a_table_as_people_save_it_is_the_clean_one(table, text):
    assert_is_clean(table(text))


def test_workbook_and_parquet(table, tmp_path):
    frame = table(CLEAN).assign(größe=[1.5, -2, np.nan])
    with pd.ExcelWriter(tmp_path / "book.xlsx") as book:
        pd.DataFrame({"read me": ["first"]}).to_excel(book, sheet_name="cover", index=False)
        frame.to_excel(book, sheet_name="data", startrow=2, startcol=1, index=False)
    frame.set_index("id").to_parquet(tmp_path / "table.parquet")
    assert_is_clean(read_table(tmp_path / "table.parquet"))
    assert_is_clean(read_table(tmp_path / "book.xlsx"))
    assert list(read_table(tmp_path / "book.xlsx").index) == [4, 5, 6]
    with pytest.raises(ValueError, match="Its sheets are cover, data"):
        read_table(tmp_path / "book.xlsx", "other")


@pytest.mark.parametrize(
    ("text", "columns", "n_rows"),
    [
        ("0.5,0.2\n0.1,0.7\n", ["column 1", "column 2"], 2),
        ("5e-1  -2e-1\n1e-1 7e-1\n", ["column 1", "column 2"], 2),
        ("0,1,2,0\n5,6,7,1\n", ["0", "1", "2", "0 (2)"], 1),
        ("400,410,420,430,440,450,460,470\n1,3,2,4,5,6,7,8\n", [str(n) for n in range(400, 480, 10)], 1),
        ('"a"\t"b"\n"p1"\t1\t2\n"p2"\t3\t4\n', ["", "a", "b"], 2),
        (",label\np1,x\np2,\n", ["", "label"], 2),
        ("wt\nko\nwt\n", ["column 1"], 3),
        ("weight\n1,5\n2,25\n", ["weight"], 2),
    ],
)
def test_headers(table, text, columns, n_rows):
    frame = table(text)
    assert (list(frame), len(frame)) == (columns, n_rows)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a;b\nx;1.234,5\ny;7", [1234.5, 7]),
        ("a;b\n0,5;1.234\n1,25;950", [1234, 950]),
        ("a;b\nx;1.234\ny;2.345", [1.234, 2.345]),
        ("a;b\nx;1,234\ny;2,345", [1.234, 2.345]),
        ("a;b\n0.5;1.234\n1.25;950", [1.234, 950]),
        ('a,b\nx,"1,234.5"\ny,1 000', [1234.5, 1000]),
        ("a,b\nx,n/a\ny,1E3", [np.nan, 1000]),
    ],
)
def test_numbers(table, text, expected):
    np.testing.assert_array_equal(read_numbers(table(text), "b"), expected)


@pytest.mark.parametrize("cell", ["high", "inf", "1_0", "1e999", '"1,234"', "3 mg"])
def test_a_bad_number_is_located(table, cell):
    with pytest.raises(ValueError, match=r"table\.csv, row 5, column 'b'"):
        read_numbers(table(f"Title\na,b\nx,1\n\ny,{cell}\n"), "b")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no rows"),
        ("a,b\n", "no rows"),
        ('a,b\n1,"open\n2,x\n', "row 2: a quote"),
        ("a,b\n1,2\n1,2\n3,4,5\n", "row 4 has 3 cells"),
    ],
)
def test_broken_files(table, text, message):
    with pytest.raises(ValueError, match=message):
        table(text)


@pytest.mark.parametrize("name", ["x.xlsx", "x.parquet"])
def test_a_damaged_binary_file(tmp_path, name):
    (tmp_path / name).write_bytes(b"not what it says")
    with pytest.raises(ValueError, match="cannot be read as"):
        read_table(tmp_path / name)


def test_limits(table, monkeypatch):
    monkeypatch.setattr(text, "_BLOCK_CELLS", 2)
    assert_is_clean(table(ragged := CLEAN.replace("a\n", "a,\n")))
    monkeypatch.setattr(files, "MAX_CELLS", 5)
    with pytest.raises(ValueError, match="the limit is 5"):
        table(ragged)
    monkeypatch.setattr(text, "MAX_BYTES", 10)
    with pytest.raises(ValueError, match="bytes, and the limit is 10"):
        table(CLEAN)


texts = st.text(st.characters(categories=["L", "N", "P", "S"]) | st.sampled_from(' ,;\t\n"'), max_size=12).map(
    str.strip
)


@given(st.lists(st.tuples(texts, texts), min_size=1, max_size=6), st.sampled_from(",;\t"))
def test_any_text_survives(tmp_path_factory, rows, separator):
    path = tmp_path_factory.getbasetemp() / "text.csv"
    rows = [[f"p{number}", *row] for number, row in enumerate(rows)]
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file, delimiter=separator).writerows([["id", "question", "answer"], *rows])
    assert read_table(path).to_numpy().tolist() == rows


@given(st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=1, max_size=6))
def test_any_number_survives_a_decimal_comma(tmp_path_factory, numbers):
    path = tmp_path_factory.getbasetemp() / "numbers.csv"
    pd.DataFrame({"x": numbers}).to_csv(path, sep=";", decimal=",")
    assert read_numbers(read_table(path), "x").tolist() == numbers


def test_rare_characters_in_utf_8_are_not_taken_for_another_encoding(table):
    assert read_numbers(table("id,x\na,−0.25\nb,1\n"), "x").tolist() == [-0.25, 1]


@pytest.mark.parametrize("odd_row", ["", ",,", 'q,"two\nlines",3', "q,short", 'q, "a,b",3', 'q,5" disk,3'])
def test_long_tables_read_in_bulk_as_they_do_row_by_row(table, monkeypatch, odd_row):
    rows = "".join(f'00{n},"a, b",{n}.5\r\n' for n in range(50))
    text = f"Title\r\n\r\nid,note,x\r\n{rows}{odd_row}\r\nlast,c,1\r\n\r\n"
    in_bulk = table(text)
    monkeypatch.setattr("mvrl.io.formats.text._regular_body", lambda *_: None)
    pd.testing.assert_frame_equal(in_bulk, table(text))
    assert in_bulk.loc[55, "id"] == "last"
