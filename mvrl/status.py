"""``mvrl status DIR``"""

from datetime import timedelta
from typing import TYPE_CHECKING, Any

from omegaconf import DictConfig

from mvrl.experiment.cli import run_command

if TYPE_CHECKING:
    import pandas as pd

STATES = {"ok": "finished", "skipped": "skipped", "running": "running", "failed": "failed", "waiting": "to come"}
MAX_LISTED = 10


def status(config: DictConfig) -> None:
    """Say which trials of a sweep's folder are finished, running, failed and still to come, and the time left."""
    from mvrl.experiment.results import load_plan

    print(status_text(load_plan(str(config.results))))


def status_text(plan: "pd.DataFrame") -> str:
    """`plan` is what `load_plan` returns."""
    import pandas as pd

    states = plan["status"].map(STATES)
    counts = states.value_counts().reindex(STATES.values(), fill_value=0)
    counts = counts if counts["skipped"] else counts.drop("skipped")
    others = ", ".join(f"{count:,} {state}" for state, count in counts.drop("finished").items())
    lines = [f"{counts['finished']:,} of {len(plan):,} trials finished, {others}.", _time_left(plan)]
    if len(plan):
        table = pd.crosstab([plan["dataset"], plan["method"]], states).reindex(columns=counts.index, fill_value=0)
        lines += ["", table.reset_index().rename_axis(columns=None).to_string(index=False)]
    for state in ("running", "failed"):
        if rows := plan[plan["status"] == state].to_dict("records"):
            lines += ["", f"{state.capitalize()}:", *map(_line, rows[:MAX_LISTED])]
            lines += [f"  and {len(rows) - MAX_LISTED:,} more"] * (len(rows) > MAX_LISTED)
    return "\n".join(lines)


def _time_left(plan: "pd.DataFrame") -> str:
    """Each trial is expected to take as long as its method did on that data, or else elsewhere, or else as any did."""
    left, n_running = plan["status"].isin(["running", "waiting"]), int((plan["status"] == "running").sum())
    if not left.any():
        return "Nothing is left to run."
    seconds = plan["wall_seconds"].where(plan["status"] == "ok")
    expected = seconds.groupby([plan["dataset"], plan["method"]]).transform("mean")
    expected = expected.fillna(seconds.groupby(plan["method"]).transform("mean")).fillna(seconds.mean())
    if expected.isna().all():
        estimate = "The time left is not known until a trial has finished."
    else:
        time = timedelta(seconds=max(1, round(expected[left].sum() / max(1, n_running))))
        estimate = f"About {time} (h:mm:ss) left, at {max(1, n_running)} at a time."
    return estimate if n_running else f"{estimate} Nothing is running: unless jobs are queued, run its commands again."


def _line(row: dict[Any, Any]) -> str:
    variant = f" ({row['variant']})" if row["variant"] else ""
    ratio = f" label_ratio={row['label_ratio']:g}" if row["label_ratio"] >= 0 else ""
    error = f": {row['error']}" if row["status"] == "failed" else ""
    return f"  {row['dataset']} {row['method']}{variant}{ratio} seed={row['seed']} [{row['key']}]{error}"


if __name__ == "__main__":
    run_command("status", status)
