import base64
import html
import re
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

from mvrl.reporting.sweep.report import write_report
from mvrl.reporting.table import Cell, Table, to_latex, to_markdown

AWKWARD = r"=<b>a</b> & 100% $x^ \input{y} #1_|~"
R2 = {"cca": -0.2, "mine": 0.6}


def written(trials, folder):
    write_report(trials, folder, AWKWARD, tsne=1)
    return {file.name: file.read_text(encoding="utf-8") for file in folder.glob("[!.]*.*")}


@pytest.fixture
def half_done(make_trials):
    runs = [
        make_trials("spreading", [0.6, 0.61, 0.62], AWKWARD),
        make_trials("adaptive", [0.9, 0.91, 0.92], AWKWARD),
        make_trials("[mine]", [0.6, np.nan, 0.63], AWKWARD, error=["", "<i>diverged</i>", ""]),
        make_trials("mvdgat", [0.7], "fox", {"method.weighted": True}, tune="first"),
        make_trials("kcca", [np.nan], "fox", status="skipped", error="too many rows"),
    ]
    return pd.concat(runs, ignore_index=True)


def test_a_half_done_sweep_is_reported_with_its_gaps_and_names_stay_text(half_done, tmp_path):
    files = written(half_done, tmp_path)

    page, markdown = files["index.html"], files["tables.md"]
    assert set(files) == {"index.html", "tables.md", "tables.tex", "paper.tex", "trials.csv"}
    assert "| adaptive | **beats** +0.300 |" in markdown
    assert "| adaptive | **0.910** ± 0.010 | – |" in markdown
    assert "0.615 ± 0.021 (n=2, 1 failed)" in markdown
    assert "| largest class | 0.400 | 0.400 |" in markdown
    for text in (AWKWARD, "<i>diverged</i>", "too many rows", "Absent from fox at 10%", "tuned on the first trial"):
        assert text in html.unescape(page)
    assert not re.search("<b>a|<i>|<script", page + markdown)
    assert all(address.startswith(("#", "data:")) for address in re.findall(r'(?:src|href)="([^"]*)', page))
    (picture,) = re.findall(r"base64,([^\"]*)", page)
    assert "$x^" in "".join(ElementTree.fromstring(base64.b64decode(picture)).itertext())
    assert list(pd.read_csv(tmp_path / "trials.csv")["dataset"]) == [f"'{AWKWARD}"] * 9 + ["fox"] * 2


def test_tasks_warnings_a_reference_and_figure_files(make_trials, tmp_path):
    no_classes = dict.fromkeys(["accuracy", "fused_accuracy", "purity", "nmi", "majority_share"], np.nan)
    runs = [
        make_trials("cca", [0.5, 0.51], warnings="CCA trains on 3 rows."),
        make_trials("mine", [0.9, 0.91]),
        *(make_trials(name, [0, 0], "yield", task="regression", r2=r2, **no_classes) for name, r2 in R2.items()),
    ]
    trials = pd.concat(runs, ignore_index=True)
    write_report(trials, tmp_path, "", reference="mine", formats=["svg", "pdf"])

    page, latex = ((tmp_path / name).read_text(encoding="utf-8") for name in ("index.html", "tables.tex"))
    assert "CCA trains on 3 rows." in page
    assert "R² with 10% labels (19% with validation)" in page
    assert r"Against mine with 10\% labels" in latex
    assert "cca & loses $-$0.400" in latex
    assert (tmp_path / "figures/time.pdf").read_bytes().startswith(b"%PDF")
    assert base64.b64encode((tmp_path / "figures/time.svg").read_bytes()).decode() in page
    assert ElementTree.parse(tmp_path / "figures/ranks_0.1.svg").getroot().tag.endswith("svg")


def test_missing_trials_and_a_copy_of_the_label_are_announced_everywhere(make_trials, tmp_path):
    trials = make_trials("cca", [0.9] * 3, warnings="Few rows.\nThe column 'stage' copies the label.")
    plan = pd.DataFrame({"status": ["ok"] * 3 + ["running"] + ["waiting"] * 20})
    plan = plan.assign(method="cca", dataset="toy", variant="")
    write_report(trials, tmp_path, "", plan=plan)
    for name in ("index.html", "tables.md", "tables.tex", "paper.tex"):
        text = html.unescape((tmp_path / name).read_text(encoding="utf-8"))
        assert "3 of 24 trials have finished (1 running, 20 still to come)" in text
        assert "toy: The column 'stage' copies the label." in text


def test_a_sweep_in_which_everything_failed_is_reported(make_trials, tmp_path):
    trials = make_trials("cca", [np.nan] * 2).drop(columns=["majority_share", "n_train", "n_test", "device"])
    page = written(trials, tmp_path)["index.html"]
    assert "2 trials failed" in page
    assert "RuntimeError: diverged" in page


def test_markdown_cells_cannot_break_their_table():
    table = Table("T", ["a|b", "n"], [[Cell("x\n*y* _z_ best_view [l](u)"), Cell("1", "± 2", "tied")]])
    assert to_markdown([table]).splitlines()[2:] == [
        r"| a\|b | n |",
        "| --- | ---: |",
        r"| x \*y\* \_z\_ best_view \[l\](u) | *1* ± 2 |",
    ]


def test_the_latex_compiles(half_done, tmp_path, compile_latex):
    tables = written(half_done, tmp_path)["tables.tex"]
    assert r"\textbf{0.910} $\pm$ 0.010" in tables
    assert tables.count(r"\label{") == tables.count(r"\begin{table}")
    compile_latex(tables + (tmp_path / "paper.tex").read_text(encoding="utf-8"))


def test_large_tables_are_continued_and_fit_the_page(compile_latex):
    rows = [[Cell(f"method {row}"), *[Cell("0.123", "± 0.456", "best")] * 12] for row in range(90)]
    tables = to_latex([Table("Large", ["Method", *"abcdefghijkl"], rows)] * 7)

    log = compile_latex(tables)

    assert tables.count("0.123") == 7 * 90 * 12
    assert "Overfull" not in log
    assert "too large" not in log


def test_a_report_refreshes_its_own_files_and_no_others(make_trials, tmp_path):
    written(make_trials("cca", [0.7]), tmp_path)
    assert "mine" in written(make_trials("mine", [0.8]), tmp_path)["tables.tex"]
    (tmp_path / "tables.tex").write_text("typed in")
    with pytest.raises(ValueError, match=r"your changes in .*tables\.tex"):
        written(make_trials("cca", [0.7]), tmp_path)
    assert (tmp_path / "tables.tex").read_text() == "typed in"
