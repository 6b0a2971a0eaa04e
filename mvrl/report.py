"""``python -m mvrl.report results=DIR``"""

from functools import partial
from pathlib import Path

from omegaconf import DictConfig, ListConfig

from mvrl.experiment.cli import run_command


def report(config: DictConfig) -> None:
    """Write a sweep's report: index.html, paper.tex, every table in Markdown and LaTeX, trials.csv and figures/.

    reference=METHOD compares every method with that one.
    paper=FILE.yaml picks, orders and renames the methods, data sets and metrics of paper.tex and the curves.
    """
    from mvrl.core.checks import check_choice, check_count
    from mvrl.experiment.results import load_history, load_plan, load_results, load_row_scores, load_sample
    from mvrl.reporting.sweep.report import write_report
    from mvrl.reporting.sweep.selection import PaperSelection
    from mvrl.reporting.sweep.summary import Stored

    formats = (
        list(config.figures) if isinstance(config.figures, ListConfig) else [config.figures] * bool(config.figures)
    )
    for kind in formats:
        check_choice("figures", kind, ("svg", "pdf"))
    check_count("tsne", config.tsne, minimum=0)
    selection = None if config.paper is None else PaperSelection.read(str(config.paper))
    results = Path(config.results)
    trials = load_results(results)
    if trials.empty:
        raise ValueError(f"There are no trials in {results}. Give results=DIR, the folder that mvrl.run wrote to.")
    output = Path(config.output or results / "report")
    cautions = write_report(
        trials,
        output,
        title=f"Sweep report: {results.resolve().name}",
        stored=Stored(partial(load_row_scores, results), partial(load_history, results), partial(load_sample, results)),
        tsne=config.tsne,
        reference=None if config.reference is None else str(config.reference),
        formats=formats,
        selection=selection,
        plan=load_plan(results),
    )
    print(*cautions, output / "index.html", sep="\n")


if __name__ == "__main__":
    run_command("report", report)
