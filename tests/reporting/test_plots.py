import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import silhouette_score

from mvrl.reporting.sweep.plots import embedding_plots, score_plots, summary_figures
from mvrl.reporting.sweep.selection import PaperSelection
from mvrl.reporting.sweep.summary import Stored, Summary

HEAT_MAP = "heatmap_graph_k_graph_metric_mvdgat_toy"


def test_a_grid_gives_curves_at_the_best_validated_values_and_a_heat_map(make_trials):
    runs = [
        make_trials(
            "mvdgat",
            [k / 100 + bonus] * 2,
            settings={"graph.k": k, "graph.metric": metric},
            validation_fused_accuracy=1 - bonus,
        )
        for k in (10, 3, 7)
        for metric, bonus in (("cosine", 0.2), ("euclidean", 0.5))
    ]

    figures = summary_figures(pd.concat(runs, ignore_index=True))

    assert set(figures) == {"sensitivity_graph_k", "sensitivity_graph_metric", HEAT_MAP, "time"}
    assert {figure.get_figwidth() for figure in figures.values()} == {3.3}
    cells = figures[HEAT_MAP].axes[0].collections[0].get_array()
    np.testing.assert_allclose(cells, [[23, 27, 30], [53, 57, 60]])
    (axes,) = figures["sensitivity_graph_k"].axes
    assert [label.get_text() for label in axes.get_xticklabels()] == ["3", "7", "10"]
    np.testing.assert_allclose(axes.lines[0].get_ydata(), [0.23, 0.27, 0.3])


def test_a_sensitivity_curve_borrows_no_run_with_other_epochs_and_no_extra_seed(make_trials):
    cases = [(1, 20, [0.8, 0.8]), (2, 20, [0.7, 0.7, 0.1]), (3, 20, [0.6, 0.6]), (3, 200, [0.9, 0.9])]
    runs = [make_trials("mine", s, settings={"method.k": k, "method.max_epochs": epochs}) for k, epochs, s in cases]
    plots = {plot.key: plot for plot in score_plots(Summary(pd.concat(runs, ignore_index=True)), PaperSelection())}
    assert set(plots) == {"sensitivity_method_k", "sensitivity_method_max_epochs", "time"}
    np.testing.assert_allclose(plots["sensitivity_method_k"].figure.axes[0].lines[0].get_ydata(), [0.8, 0.7, 0.6])
    assert "fixed: max_epochs=20" in plots["sensitivity_method_k"].note


def test_convergence_is_averaged_only_while_every_seed_trains(make_trials):
    def history(key):
        losses = {"0": [4.0, 2.0, 1.0], "1": [2.0, 1.0]}[key[-1]] if key.startswith("deep") else []
        epochs = pd.DataFrame({"epoch": np.arange(len(losses)) + 1, "loss/total": losses, "validation/score": 0.5})
        return epochs if losses else pd.DataFrame()

    trials = pd.concat([make_trials(name, [0.5, 0.6]) for name in ("cca", "deep")], ignore_index=True)
    plot = score_plots(Summary(trials, Stored(history=history)), PaperSelection())[0]
    validation, loss = plot.figure.axes
    assert (plot.key, loss.get_title("left"), plot.figure.get_figwidth()) == ("convergence_toy", "deep", 3.3)
    np.testing.assert_allclose(loss.lines[0].get_xydata(), [[1, 3], [2, 1.5]])
    np.testing.assert_allclose(validation.lines[0].get_ydata(), 0.5)


def test_accuracy_is_drawn_against_the_label_ratio(make_trials):
    runs = [make_trials("cca", [ratio, ratio + 0.2], label_ratio=ratio) for ratio in (0.3, 0.1)]
    (axes,) = summary_figures(pd.concat(runs, ignore_index=True))["label_ratio"].axes
    np.testing.assert_allclose(axes.lines[0].get_xydata(), [[0.1, 0.2], [0.3, 0.4]])


@pytest.mark.parametrize(
    ("setting", "key", "columns"),
    [("missing_rate", "protocol_missing_rate", {}), ("labels_per_class", "labels_per_class", {"label_ratio": np.nan})],
)
def test_a_swept_protocol_gets_a_curve(make_trials, setting, key, columns):
    runs = [make_trials("cca", [value / 20], settings={f"protocol.{setting}": value}, **columns) for value in (10, 2)]
    (axes,) = summary_figures(pd.concat(runs, ignore_index=True))[key].axes
    np.testing.assert_allclose(axes.lines[0].get_xydata(), [[2, 0.1], [10, 0.5]])


def test_a_sweep_without_scores_has_no_plots(make_trials):
    assert summary_figures(make_trials("cca", [np.nan])) == {}


def test_the_papers_figure_comes_first_and_shows_both_spaces(make_trials):
    runs = [
        make_trials(name, [score], "noisy_mnist", label_ratio=0.15) for name, score in [("mvdgat", 0.5), ("cca", 1)]
    ]
    trials = pd.concat([make_trials("cca", [0.9], "course", label_ratio=0.3), *runs], ignore_index=True)
    random, labels = np.random.default_rng(0), np.arange(120) % 2
    sample = {
        "inputs": random.normal(size=(120, 5)),
        "embedding": random.normal(size=(120, 1)) + 20 * labels[:, None],
        "labels": labels,
        "classes": np.array(["no", "yes"]),
    }

    plot = next(embedding_plots(Summary(trials, Stored(sample=lambda key: sample))))

    assert plot.title == "noisy_mnist: mvdgat with 15% labels (19% with validation)"
    dots = [axes.collections[0] for axes in plot.figure.axes]
    before, after = (silhouette_score(side.get_offsets(), side.get_facecolors()[:, 0] > 0.5) for side in dots)
    assert before < 0.1
    assert after > 0.5
