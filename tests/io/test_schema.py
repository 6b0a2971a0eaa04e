"""The schema as users see it, edit it and hand it over with a model."""

import gzip
import json
import subprocess
import sys
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import scipy.sparse as sp
import yaml

import mvrl
from mvrl import read_data
from mvrl.io.read import read_for_model
from mvrl.study.absent_columns import require_deciding_columns

N = 30
IDS = pd.Index([f"S{row:02}" for row in range(N)], name="sample")
GENES = pd.DataFrame(np.random.default_rng(0).normal(size=(N, 6)).round(2), IDS, [*"abcdef"])
LABELS = pd.DataFrame({"label": np.where(GENES["a"] > 0, "up", "down")}, IDS)
HEADER, BODY = GENES.to_csv().split("\n", 1)
SUMMARY = GENES.agg(["mean", "std"]).round(3)


def study(folder, name="study", **files):
    return folder(name, **{"labels_csv": LABELS.to_csv()} | (files or {"genes_csv": GENES.to_csv()}))


def transposed(corner="gene", **before):
    return pd.concat([pd.DataFrame(before, GENES.columns), GENES.T], axis=1).rename_axis(corner).to_csv(sep="\t")


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("csv", f"{HEADER}\n{BODY}\n" + SUMMARY.set_axis(["Average", "SD"]).to_csv(header=False)),
        ("csv", f"{HEADER}\n{BODY}" + SUMMARY.set_axis(["Mittelwert", ""]).to_csv(header=False)),
        ("csv", f"{HEADER}\n,mg/l,mg/l,%,%,s,s\n{BODY}"),
        ("csv", f"{HEADER}\nunit,mg/l,,,,,\n{BODY}"),
        ("csv", f"{HEADER}\n#q2:types{',numeric' * 6}\n{BODY}"),
        ("csv", f"#Who{',Gene' * 6}\n#STRING{',NUMBER' * 6}\n#1{',1' * 6}\n{HEADER}\n{BODY}"),
        ("csv", f"# made by a script\n#{HEADER}\n{BODY}"),
        ("txt", "!Title\tx\n" * 60 + "!Sample" + "\tdonor" * N + f"\n!begin\n{transposed('ID_REF')}!end\n"),
        ("gct", f"#1.2\n6\t{N}\n{transposed('Name', Description='na')}"),
    ],
    ids=["summary", "foreign summary", "units", "one unit", "types", "comments", "commented header", "GEO", "GCT"],
)
def test_rows_that_are_no_examples_are_left_out(folder, read, name, text):
    for path in (study(folder, **{f"genes_{name}": text}), folder("alone", **{f"genes_{name}": text})):
        data = read(path)
        assert (data.ids, data.feature_names) == (list(IDS), [list(GENES)])
        np.testing.assert_array_equal(data.views[0], GENES)


def test_people_and_ratings_that_are_called_as_summaries_stay(folder):
    assert len(read_data(folder(a_csv="id,x,z\nAnn,1,5\nBo,2,3\nCy,4,4\nDi,3,1\nEd,7,2\nFay,5,5\nMax,6,1\n"))) == 7
    assert len(read_data(folder(a_csv="rating,x\nGood,1\nPoor,2\nGood,4\nPoor,3\nGood,4\nAverage,7\n"))) == 6


@pytest.mark.parametrize(
    ("encoding", "classes"),
    [
        ("cp1251", ["больной", "здоровый"]),
        ("gbk", ["健康", "患者"]),
        ("cp1252", ["5 µg", "à jeun"]),
        ("cp1252", ["Größe", "año"]),
    ],
)
def test_encodings(folder, read, encoding, classes):
    path = study(folder)
    (path / "labels.csv").write_bytes(LABELS.replace(["up", "down"], classes).to_csv().encode(encoding))
    data = read(path)
    assert (sorted(data.classes), "`encoding`" in data.notes[0]) == (sorted(classes), True)


def test_any_layout_can_be_described_and_nothing_is_then_guessed(folder, read):
    rows = "".join(f"{name}.raw ({n})~{n}.000~x\n" for n, name in enumerate(IDS, 1))
    path = study(folder, odd_txt=f"a~b~c\nfile~mass~note\nblank~0~x\n{rows}QC 1~5~x\n")
    (path / "schema.yaml").write_text(
        "files:\n  odd.txt:\n    separator: '~'\n    header: 2\n    skip_lines: [3]\n    skip: [QC*]\n    decimal: "
        "comma\n"
        "    id: file\n    id_pattern: (\\w+)\\.raw.*\n    columns: {note: ignore, '*': feature number}\n"
    )
    data = read(path)
    assert (data.ids, data.views[0].ravel().tolist()) == (list(IDS), list(range(1000, 1000 * N + 1, 1000)))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("lables: x", "no field 'lables'. Did you mean labels"),
        ("files: [a]", "expected lines"),
        ("files: {a: b: c}", "schema.yaml"),
        ("files: {gene.csv: {header: 1}}", "describes gene.csv, which is not in"),
        ("files: {genes.csv: {columns: {z: ignore}}}", "has the column 'z'"),
        ("files: {genes.csv: {columns: {a: feeture}}}", "'feeture' is no role"),
        ("files: {genes.csv: {id: who}}", "`id` for .* is 'who'"),
        ("files: {genes.csv: {id_pattern: S.*}}", "in brackets"),
        ("files: {genes.csv: {encoding: rot13}}", "no encoding"),
        ("files: {genes.csv: {header: 99}}", "no rows"),
        ("files: {genes.csv: {columns: {a: time}}}", "time and event"),
    ],
)
def test_a_wrong_schema_is_named(folder, text, message):
    with pytest.raises(ValueError, match=message):
        read_data(study(folder, genes_csv=GENES.to_csv(), schema_yaml=text))


def test_the_command_prints_a_short_schema_that_is_obeyed_and_never_overwritten(folder):
    wide = pd.DataFrame(0.5, IDS, [f"G{n}" for n in range(3000)]).assign(**{f"rs{n}": [*"AB"] * 15 for n in range(40)})
    path = study(folder, genes_csv=wide.to_csv())

    def schema(*arguments):
        return subprocess.run(
            [sys.executable, "-m", "mvrl", "schema", path, *arguments], capture_output=True, text=True
        )

    text = schema().stdout
    assert yaml.safe_load(text)["files"]["genes.csv"]["columns"] == {"rs*": "feature category", "*": "feature number"}
    assert (len(text.splitlines()) < 35, text[0]) == (True, "#")
    (path / "schema.yaml").write_text(edited := text.replace("rs*: feature", "rs*: ignore"))
    assert read_data(path).views[0].shape == (N, 3000)
    assert schema(f"output={path}/schema.yaml", "overwrite=true").returncode
    assert (path / "schema.yaml").read_text() == edited


def test_a_models_schema_holds_no_id_and_no_path(folder):
    labels = folder("elsewhere", truth_csv=LABELS.to_csv()) / "truth.csv"
    path = folder(genes_csv=GENES.to_csv(), more_tsv=transposed(), near_csv=GENES.T.corr().to_csv())
    given = {"files": {"genes.csv": {"skip": ["S01"]}, "more.tsv": {"skip": ["S02"]}}}
    kept = json.dumps(read_data(path, labels=labels, schema=given, exclude=["S03"]).schema)
    assert ("S0" in kept, str(path.parent) in kept) == (False, False)


def test_new_files_are_read_by_the_fitted_schema(folder, new_rows):
    def files(name, rows, mass):
        text = "".join(f"LFQ {each};{mass}\n" for each in IDS[rows])
        return folder(name, scale_csv=f"tube;mass\n{text}")

    given = {"files": {"scale.csv": {"id": "tube", "id_pattern": "LFQ (.+)"}}}
    new = files("new", slice(20, 21), "86.979")
    for mass, expected in {"1.086,5": 86979, "86.5": 86.979}.items():
        data, views = new_rows(new, read_data(files("old", slice(20), mass), schema=given))
        assert (data.ids, views[0].tolist()) == (["S20"], [[expected]])
    with pytest.raises(ValueError, match=r"dataset\.decimal"):
        new_rows(new, read_data(files("old", slice(20), "86"), schema=given))


@pytest.mark.parametrize("n_rows", [1, N])
def test_a_model_does_without_a_column_only_if_it_hardly_matters(folder, n_rows):
    model = mvrl.Concatenation().fit(read_data(study(folder)))

    def check(frame):
        require_deciding_columns(model, *read_for_model(folder("new", genes_csv=frame[:n_rows].to_csv()), model))

    check(GENES.drop(columns=["c", "e"]))
    with pytest.raises(ValueError, match=r"lack 'a' of 'genes'.* Is 'a' now called 'a_v2'"):
        check(GENES.drop(columns="e").rename(columns={"a": "a_v2"}))
    check(GENES.assign(c=np.nan))
    if n_rows > 1:
        with pytest.raises(ValueError, match=r"lack 'a' of 'genes'.* Fill in their empty cells"):
            check(GENES.assign(a=np.nan))


RING = sp.csr_array(np.roll(np.eye(N), 1, axis=1) * np.arange(1, N + 1))
EDGES = pd.DataFrame({"source": IDS[RING.tocoo().row], "target": IDS[RING.tocoo().col], "weight": RING.data})


@pytest.mark.parametrize("form", ["edges", "both ways", "named edges", "square", "npz", "sparse", "whole npz", "obsp"])
def test_a_graph_from_files(folder, read, form):
    path, both, options = study(folder, genes_csv=GENES[::-1].to_csv()), RING + RING.T, {}
    backwards = sp.coo_array(both[::-1, ::-1])  # in the order of the file
    arrays = {"edge_index": np.array(backwards.coords), "edge_weight": backwards.data}
    if form in ("edges", "both ways"):
        reverse = EDGES.rename(columns={"source": "target", "target": "source"})
        pd.concat([EDGES, reverse][: 1 + (form == "both ways")]).to_csv(path / "links.csv", index=False)
    elif form == "named edges":
        EDGES.set_axis(["citing", "cited", "n"], axis=1).to_csv(path / "links.csv", index=False)
    elif form == "square":
        pd.DataFrame(both.toarray(), IDS, IDS).iloc[::-1].to_csv(path / "links.csv")
    elif form == "npz":
        np.savez(path / "links.npz", **arrays)
    elif form == "sparse":
        (path / "labels.csv").write_text(LABELS[::-1].to_csv())
        sp.save_npz(path / "links.npz", backwards)
    elif form == "whole npz":
        np.savez(
            path := path / "all.npz", x=GENES[::-1], y=LABELS[::-1]["label"] == "up", ids=list(IDS[::-1]), **arrays
        )
    else:
        cells = pytest.importorskip("anndata").AnnData(GENES, obsp={"links": sp.csr_matrix(both)})
        cells.write_h5ad(path := path / "cells.h5ad")
    data = read(path, **options, graphs="links" if form in ("named edges", "square", "sparse") else None)
    (graph,) = (view for view in data.raw.values() if isinstance(view, mvrl.GraphView))
    assert (data.ids, len(data.raw)) == (list(IDS), 2)
    np.testing.assert_array_equal(graph.adjacency.toarray(), both.toarray())


def test_new_rows_bring_edges_to_fitted_ones(folder, new_rows):
    old = read_data(study(folder, genes_csv=GENES.to_csv(), links_csv=EDGES.to_csv(index=False)))
    new = folder(
        "new", genes_csv=GENES[:1].rename(lambda _: "N1").to_csv(), links_csv="source,target\nS03,N1\nN1,S07\n"
    )
    (new / "labels.csv").write_text(LABELS.to_csv() + "N1,up\n")
    data, views = new_rows(new, old)
    assert (data.ids, views[1].nonzero()[1].tolist()) == (["N1"], [3, 7])


def test_edges_between_other_ids_are_refused(folder):
    with pytest.raises(ValueError, match="ids that no other file has: '0', '1'"):
        read_data(study(folder, genes_csv=GENES.to_csv(), links_csv="source,target\n0,1\n1,2\n"))


def stray_cell(path):
    book = openpyxl.Workbook()
    book.active.append(["id", "x"])
    book.active["CQ1048576"] = 1
    book.save(path := path / "a.xlsx")
    return path


def repeated_text(path):
    book = openpyxl.Workbook()
    book.active.append(["short"])
    book.save(path / "plain.xlsx")
    rows = "<row>" + '<c t="s"><v>0</v></c>' * 100 + "</row>"
    parts = {
        "xl/sharedStrings.xml": f"<sst><si><t>{'a' * 32_000}</t></si></sst>",
        "xl/worksheets/sheet1.xml": f"<worksheet><sheetData>{rows * 1000}</sheetData></worksheet>",
    }
    with (
        zipfile.ZipFile(path / "plain.xlsx") as old,
        zipfile.ZipFile(path / "a.xlsx", "w", zipfile.ZIP_DEFLATED) as new,
    ):
        for name in {*old.namelist(), *parts}:
            new.writestr(name, parts.get(name) or old.read(name))
    return path / "a.xlsx"


def constant_parquet(path):
    pq.write_table(pa.table({"x": np.zeros(3_000_000, np.int8)}), path := path / "a.parquet")
    return path


def long_text_parquet(path):
    texts = pa.DictionaryArray.from_arrays(np.zeros(20_000, np.int32), ["a" * 100_000])
    pq.write_table(pa.table({"x": texts}), path := path / "a.parquet", store_schema=False)
    return path


def endless_line(path):
    (path := path / "a.csv.gz").write_bytes(gzip.compress(b"1," * 5_000_000) * 100)
    return path


@pytest.mark.parametrize("write", [stray_cell, repeated_text, constant_parquet, long_text_parquet, endless_line])
def test_a_small_file_that_would_take_all_memory_is_refused(tmp_path, write):
    with pytest.raises(ValueError, match="too large"):
        read_data(write(tmp_path))
