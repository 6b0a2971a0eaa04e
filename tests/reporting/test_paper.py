import re

import numpy as np
import pandas as pd
import pytest

from mvrl.reporting.sweep.paper import Paper
from mvrl.reporting.sweep.selection import PaperSelection
from mvrl.reporting.sweep.summary import Summary

NOISE = np.array([-0.01, 0, 0.01])


def latex(runs, selection=None, reference=None):
    summary, selection = Summary(pd.concat(runs, ignore_index=True)), selection or PaperSelection()
    selection.check(summary)
    return Paper(summary, selection, reference).to_latex()


def rows(text, label):
    """The lines of a table, with the markup of the spread and the signs taken off."""
    table = re.search(rf"\\label{{tab:{label}}}.*?\\toprule\n(.*?)\\bottomrule", text, re.DOTALL)[1]
    table = re.sub(r"\{\\scriptsize\$\\pm\$(.*?)\}", r"±\1", table)
    table = re.sub(r"\\rlap\{\$\^\\(\w+)\$\}", r" \1", re.sub(r"\\multicolumn.*?\\textit\{(.*?) \(.*", r"\1", table))
    return [line.removesuffix(r" \\") for line in table.splitlines() if "rule" not in line]


@pytest.fixture
def runs(make_trials):
    scores = {"concatenation": 0.5, "cca": 0.795, "mine": 0.8}
    return [
        make_trials(name, score + ratio + NOISE, data, label_ratio=ratio, n_parameters=12_345 * (name == "mine"))
        for name, score in scores.items()
        for data in ("fox", "cnn")
        for ratio in (0.1, 0.05)
    ]


def test_the_main_table_has_methods_by_data_sets_in_a_block_a_label_ratio(runs):
    text = latex(runs)
    assert re.findall(r"\\label{(.*?)}", text) == ["tab:main", "tab:cost"]
    assert rows(text, "main")[:6] == [
        "Method & cnn & fox",
        r"5\% labels",
        "concatenation & 55.0±1.0 dagger & 55.0±1.0 dagger",
        r"cca & \underline{84.5}±1.0 & \underline{84.5}±1.0",
        r"mine & \textbf{85.0}±1.0 & \textbf{85.0}±1.0",
        r"10\% labels",
    ]
    assert rows(text, "cost")[-3:] == [
        "mine & 1.5 & 1.5",
        r"\multicolumn{3}{l}{\textit{Parameters}}",
        "mine & 12,345 & 12,345",
    ]
    assert rows(latex(runs, reference="concatenation"), "main")[4].endswith("±1.0 ast")
    assert "worse than the best" in latex(runs, PaperSelection(methods={"cca": "", "mine": ""}), "concatenation")


def test_the_cost_shows_the_memory_that_a_fit_added_and_the_workers_only_where_that_is_unknown(make_trials):
    memory = {"cca": 0, "mine": 40, "old": np.nan}
    runs = [make_trials(name, [0.5], added_memory_mb=added, peak_memory_mb=900) for name, added in memory.items()]
    assert rows(latex(runs), "cost")[5:] == [
        "Peak memory added by the fit",
        "cca & 0",
        "mine & 40",
        "Peak memory of the whole process",
        "old & 900",
    ]
    assert "whole process" not in latex(runs[:2])


def test_a_file_picks_orders_and_renames(runs, tmp_path, compile_latex):
    config = "methods: {mine: R&D λ, cca: CCA}\ndatasets: {fox: FOX, cnn: }\nlabels: [0.1]\nmetrics: [nmi, purity]\n"
    (tmp_path / "paper.yaml").write_text(config + r"latex: {CCA: 'CCA~\cite{hotelling}'}", encoding="utf-8")
    text = latex(runs, PaperSelection.read(tmp_path / "paper.yaml"))
    assert [line.split(" & ")[:3] for line in rows(text, "main")] == [
        ["", r"\multicolumn{2}{c}{FOX}", r"\multicolumn{2}{c}{cnn}"],
        ["Method", "NMI", "Purity"],
        [r"10\% labels"],
        [r"R\&D $\lambda$", r"\textbf{90.0}±1.0", r"\textbf{90.0}±1.0"],
        [r"CCA~\cite{hotelling}", r"\underline{89.5}±1.0", r"\underline{89.5}±1.0"],
    ]
    assert "Overfull" not in compile_latex(text)


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ("methods: [cca, mnie]", "methods include 'mnie', but these results have .*'mine'"),
        ("metrics: [r2]", "metrics include 'r2'"),
        ("method: [cca]", "may have the keys methods"),
        ("methods: cca", "must be a list"),
        ("methods: {cca: A, mine: A}", "same display name"),
        ("methods: [cca", "Cannot read"),
    ],
)
def test_a_slip_in_the_file_is_named(runs, tmp_path, config, message):
    (tmp_path / "paper.yaml").write_text(config)
    with pytest.raises(ValueError, match=message):
        latex(runs, PaperSelection.read(tmp_path / "paper.yaml"))


@pytest.mark.parametrize("base", ["", "full", "whole"])
def test_the_ablation_starts_from_the_configuration_that_its_variants_changed(make_trials, base):
    def run(variant, score, **changes):
        return make_trials(
            "mine", score + NOISE, settings={"method.a": 1, "method.b": 1, "method.k": 3} | changes, variant=variant
        )

    changed = [run("no_a", 0.5, **{"method.a": 0}), run("no_b", 0.795, **{"method.b": 0})]
    text = latex([run(base, 0.8), run(base, 0.9, **{"method.k": 7}), *changed])
    assert rows(text, "ablation")[2:] == [
        rf"{base or 'full'} & \textbf{{80.0}}±1.0",
        r"no\_a & 50.0±1.0 dagger",
        r"no\_b & \underline{79.5}±1.0",
    ]
    assert len(rows(text, "main")) == 3


def test_errors_keep_their_unit_and_gaps_show(make_trials):
    def run(name, rmse):
        return make_trials(name, rmse * 0, task="regression", r2=-rmse / 100, rmse=rmse)

    runs = [run("a", 12.345 + NOISE), run("b", 9 + NOISE), run("c", NOISE * np.nan)]
    assert rows(latex(runs, PaperSelection(metrics={"rmse": "", "r2": ""})), "main")[3:] == [
        r"a & \underline{12.3}±0.01 & \underline{$-$12.3}±0.0 dagger",
        r"b & \textbf{9}±0.01 & \textbf{$-$9.0}±0.0",
        "c & failed & failed",
    ]


def test_a_large_sweep_loses_no_cell_and_fits_the_page(make_trials, compile_latex):
    grid = [(f"m{method}", f"d{data}", ratio) for method in range(12) for data in range(9) for ratio in (0.1, 0.2, 0.3)]
    text = latex([make_trials(name, [0.777], data, label_ratio=ratio) for name, data, ratio in grid])
    assert text.count("77.7") == len(grid)
    assert not re.search("Overfull|too large", compile_latex(text))
