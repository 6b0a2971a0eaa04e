"""``mvrl dashboard project=NAME``: a W&B workspace that compares a project's trials, with seeds aggregated."""

from importlib.util import find_spec
from typing import Any

from omegaconf import DictConfig

from mvrl.experiment.cli import run_command

SCORES = {"fused_accuracy": "Fused accuracy", "accuracy": "Accuracy on view 1", "purity": "Purity", "nmi": "NMI"}
MAX_GROUPS = 50


def dashboard(config: DictConfig) -> None:
    """Save a view that compares the trials of a W&B project, and print its address. Run `wandb login` first."""
    if not find_spec("wandb_workspaces"):
        raise ValueError("The dashboard needs one more package: pip install wandb-workspaces")
    import wandb

    dataset = None if config.only_dataset is None else str(config.only_dataset)
    try:
        entity = config.entity or wandb.Api().default_entity
        if not entity:
            raise ValueError("your account has no default team, so give entity=TEAM.")
        print(comparison_workspace(str(entity), str(config.project), str(config.name), dataset).save().url)
    except Exception as error:  # W&B's errors have no common base class
        raise ValueError(f"W&B did not save the dashboard: {error}") from error


def comparison_workspace(entity: str, project: str, name: str, dataset: str | None = None) -> Any:
    """The workspace, not yet saved, for every data set's trials or for one's."""
    import wandb_workspaces.workspaces as ws

    filters = [ws.Metric("JobType") == "trial"]
    if dataset is not None:
        filters.append(ws.Config("dataset") == dataset)
    return ws.Workspace(
        entity=entity,
        project=project,
        name=name,
        sections=[
            ws.Section(name=title, panels=panels, is_open=True, layout_settings=ws.SectionLayoutSettings(columns=2))
            for title, panels in _panels().items()
        ],
        settings=ws.WorkspaceSettings(max_runs=MAX_GROUPS),
        # A group holds one configuration's seeds at one label ratio. A coarser one would average over settings.
        runset_settings=ws.RunsetSettings(filters=filters, groupby=[ws.Metric("Group")]),
    )


def _panels() -> dict[str, list[Any]]:
    """By section. People choose hyperparameters from "Settings", so it shows validation scores only."""
    import wandb_workspaces.reports.v2 as wr

    accuracy, validation = wr.SummaryMetric("fused_accuracy"), "validation_fused_accuracy"
    axes: list[Any] = list(map(wr.Config, ("method", "graph_k", "graph_metric", "graph_sigma")))
    columns = [wr.ParallelCoordinatesPlotColumn(metric=axis) for axis in (*axes, wr.SummaryMetric(validation))]
    return {
        "Scores": [
            wr.BarPlot(
                title=f"{title}: mean and standard deviation over seeds",
                metrics=[score],
                groupby="Group",
                groupby_aggfunc="mean",
                groupby_rangefunc="stddev",
                max_bars_to_show=MAX_GROUPS,
            )
            for score, title in SCORES.items()
        ],
        "Labels and time": [
            wr.ScatterPlot(title="Fused accuracy against label ratio", x=wr.Config("label_ratio"), y=accuracy),
            wr.ScatterPlot(title="Fused accuracy against time", x=wr.SummaryMetric("seconds"), y=accuracy, log_x=True),
        ],
        "Settings": [
            wr.ParallelCoordinatesPlot(title="Graph settings against validation accuracy", columns=columns),
            wr.ParameterImportancePlot(with_respect_to=validation),
        ],
        "Training": [
            wr.LinePlot(title="Validation score", x="epoch", y=["validation/score"]),
            wr.LinePlot(title="Loss", x="epoch", y=["loss/total"]),
            wr.LinePlot(title="Terms of the loss", x="epoch", metric_regex="^loss/"),
        ],
    }


if __name__ == "__main__":
    run_command("dashboard", dashboard)
