"""Weights & Biases. Runs are sent after their results are stored, and no failure here reaches a trial."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from mvrl.experiment.building import Config
from mvrl.experiment.spec import describe
from mvrl.experiment.store import Record

INIT_TIMEOUT = 20
CONFIG_FIELDS = ("dataset", "method", "variant", "label_ratio", "seed", "tune", "config_id", "data_id", "key")


class Tracker:
    """Logs with the settings of the `logger` group. After an outage it stays offline, for `wandb sync` to catch up."""

    def __init__(self, logger: Config, folder: str | Path) -> None:
        self.logger, self.folder = logger, Path(folder)
        self.mode: str | None = None
        self.warned = False

    def log_trial(self, record: Record, history: list[dict[str, float]]) -> None:
        # W&B reads a dot in a key as nesting, which its filters and grouping handle badly.
        config = {name: record[name] for name in CONFIG_FIELDS}
        config |= {key.replace(".", "_"): value for key, value in record["settings"].items()}
        group = f"{record['dataset']}-{record['method']}-{record['label_ratio']}-{record['config_id'][:6]}"
        tags = [record["dataset"], record["method"], record["status"]]
        summary = record["scores"] | {"status": record["status"], "error": record["error"]}
        self.log("trial", describe(record), config, summary, history, group=group, tags=tags)

    def log_sweep(self, table: Any, figures: dict[str, Any]) -> None:
        with self._never_failing():
            import matplotlib.pyplot  # noqa: F401  wandb.Image uses it without importing it
            import wandb

            summary = {name: wandb.Image(figure) for name, figure in figures.items()}
            self.log("summary", "summary", {}, summary | {"comparison": wandb.Table(dataframe=table)}, tags=["summary"])

    def log(
        self,
        job_type: str,
        name: str,
        config: Config,
        summary: Config,
        history: list[dict[str, float]] | None = None,
        group: str | None = None,
        tags: list[str] | None = None,
    ) -> None:
        """Send one whole run."""
        if not self.logger["enabled"]:
            return
        with self._never_failing():
            tags = [str(tag)[:64] for tag in (*(tags or []), *self.logger["tags"])]
            run = self._start(job_type=job_type, name=name, config=config, group=group and group[-128:], tags=tags)
            try:
                run.define_metric("loss/*", step_metric="epoch")
                run.define_metric("validation/*", step_metric="epoch")
                for epoch, terms in enumerate(history or [], start=1):
                    run.log({"epoch": epoch} | terms)
                run.log(summary)
            finally:
                run.finish(exit_code=int(summary.get("status") == "failed"))

    def _start(self, **details: Any) -> Any:
        import wandb

        self.mode = self.mode or _initial_mode()
        self.folder.mkdir(parents=True, exist_ok=True)
        settings = wandb.Settings(
            silent=True,
            console="off",
            disable_git=True,
            x_disable_stats=True,
            x_disable_meta=True,
            x_save_requirements=False,
            init_timeout=INIT_TIMEOUT,
            finish_timeout=INIT_TIMEOUT,
        )
        details |= {"project": self.logger["project"], "entity": self.logger["entity"], "dir": self.folder}
        details |= {"reinit": "create_new", "settings": settings}
        try:
            return wandb.init(mode=self.mode, **details)  # type: ignore[arg-type]
        except Exception as error:
            if self.mode != "online":
                raise
            print(f"W&B cannot be reached ({error}). Runs stay in {self.folder / 'wandb'}.", file=sys.stderr)
            self.mode = "offline"
            return wandb.init(mode="offline", **details)

    @contextmanager
    def _never_failing(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            if not self.warned:
                print(f"W&B logging failed ({error}). The results are stored all the same.", file=sys.stderr)
            self.warned = True


def _initial_mode() -> str:
    """Online needs a key. Without one, W&B would prompt for it or raise."""
    if (mode := os.environ.get("WANDB_MODE", "online")) != "online":
        return mode
    import wandb

    return "online" if wandb.login(prompt=False, verify=False) else "offline"
