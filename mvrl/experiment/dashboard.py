"""A W&B workspace that compares a project's trials, with each configuration's seeds aggregated."""

from typing import Any

import wandb_workspaces.reports.v2 as wr
import wandb_workspaces.workspaces as ws

SCORES = {"fused_accuracy": "Fused accuracy", "accuracy": "Accuracy on view 1", "purity": "Purity", "nmi": "NMI"}
MAX_GROUPS = 50


def comparison_workspace(entity: str, project: str, name: str, dataset: str | None = None) -> ws.Workspace:
    """The workspace, not yet saved, for every data set's trials or for one's."""
    filters = [ws.Metric("JobType") == "trial"]
    if dataset is not None:
        filters.append(ws.Config("dataset") == dataset)
    sections: dict[str, list[Any]] = {
        "Scores": _scores(),
        "Labels and time": _costs(),
        "Settings": _settings(),
        "Training": _training(),
    }
    return ws.Workspace(
        entity=entity,
        project=project,
        name=name,
        sections=[
            ws.Section(name=title, panels=panels, is_open=True, layout_settings=ws.SectionLayoutSettings(columns=2))
            for title, panels in sections.items()
        ],
        settings=ws.WorkspaceSettings(max_runs=MAX_GROUPS),
        # A group holds one configuration's seeds at one label ratio. A coarser one would average over settings.
        runset_settings=ws.RunsetSettings(filters=filters, groupby=[ws.Metric("Group")]),
    )


def _scores() -> list[wr.BarPlot]:
    return [
        wr.BarPlot(
            title=f"{title}: mean and standard deviation over seeds",
            metrics=[score],
            groupby="Group",
            groupby_aggfunc="mean",
            groupby_rangefunc="stddev",
            max_bars_to_show=MAX_GROUPS,
        )
        for score, title in SCORES.items()
    ]


def _costs() -> list[wr.ScatterPlot]:
    accuracy = wr.SummaryMetric("fused_accuracy")
    return [
        wr.ScatterPlot(title="Fused accuracy against label ratio", x=wr.Config("label_ratio"), y=accuracy),
        wr.ScatterPlot(title="Fused accuracy against time", x=wr.SummaryMetric("seconds"), y=accuracy, log_x=True),
    ]


def _settings() -> list[wr.ParallelCoordinatesPlot | wr.ParameterImportancePlot]:
    """People choose settings from these panels, so they show validation scores only."""
    score = "validation_fused_accuracy"
    axes: list[Any] = [*map(wr.Config, ("method", "graph_k", "graph_metric", "graph_sigma")), wr.SummaryMetric(score)]
    columns = [wr.ParallelCoordinatesPlotColumn(metric=axis) for axis in axes]
    return [
        wr.ParallelCoordinatesPlot(title="Graph settings against validation accuracy", columns=columns),
        wr.ParameterImportancePlot(with_respect_to=score),
    ]


def _training() -> list[wr.LinePlot]:
    return [
        wr.LinePlot(title="Validation score", x="epoch", y=["validation/score"]),
        wr.LinePlot(title="Loss", x="epoch", y=["loss/total"]),
        wr.LinePlot(title="Terms of the loss", x="epoch", metric_regex="^loss/"),
    ]
