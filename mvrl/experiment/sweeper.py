"""A sweep from overrides to stored results: plan, drop what is done, launch the rest, and print the comparison."""

import shlex
import sys
from dataclasses import replace
from datetime import UTC, datetime
from itertools import compress
from pathlib import Path
from uuid import uuid4

from hydra.core.object_type import ObjectType
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.types import HydraContext, TaskFunction
from omegaconf import DictConfig

from mvrl.core.checks import check_choice, check_count, check_number
from mvrl.experiment.config import resolved
from mvrl.experiment.grid import Grid, expand
from mvrl.experiment.job import Job
from mvrl.experiment.launching import launch
from mvrl.experiment.migrations import as_stored
from mvrl.experiment.planning import Planner, shard_test
from mvrl.experiment.provenance import keep_command
from mvrl.experiment.results import as_frame
from mvrl.experiment.settings import write_tuned
from mvrl.experiment.store import Record, Store
from mvrl.experiment.tracking import Tracker, shareable, take_own_ids
from mvrl.experiment.trial import Trial, describe


def run_sweep(overrides: list[str], first: DictConfig, context: HydraContext, task: TaskFunction) -> None:
    """Run the command line, given as Hydra's `overrides` and the config that it composed `first`."""
    loader, typed = context.config_loader, sys.argv[1:]
    groups = {*loader.get_group_options("", ObjectType.GROUP), "sweeps"}
    parser = OverridesParser.create(config_loader=loader)
    config, grids = expand(overrides, lambda choice: loader.load_sweep_config(first, choice), groups, parser)
    _check_settings(config)
    command = f"{datetime.now(UTC):%Y-%m-%d_%H-%M-%S}_{uuid4().hex[:6]}"
    store = Store(Path(str(config.results)).resolve(), "trials", command, config.rerun, config.keep_models)
    logger, is_mine, planner = resolved(config.logger), shard_test(config.shard), Planner()

    planned = planner.plan(grids)
    whole, cautions = as_stored(planned, store, config.dry_run)
    trials = list(compress(whole, map(is_mine, planned)))
    pending, repeats = what_is_left(trials, _variant_names(grids, store), store)
    n_done = len(trials) - len(pending) - len(repeats)
    reused = f"{len(repeats):,} the same as another variant's, " if repeats else ""
    print(f"{len(trials):,} trials: {n_done:,} finished, {reused}{len(pending):,} to run.", file=sys.stderr)
    for text in [*sorted(planner.warnings), *cautions]:
        print(f"Warning: {text}", file=sys.stderr)
    for text in planner.left_out:
        print(f"Left out: {text}", file=sys.stderr)
    if config.dry_run:
        _list_work(pending)
        return

    store.folder.mkdir(parents=True, exist_ok=True)
    if pending or repeats or typed not in [plan["arguments"] for plan in store.plans()]:
        keep_command(store.command_folder(command), typed, grids, whole)
    take_own_ids(len(trials))
    broken_off = launch(Job(pending, store, logger, config.cache_gb), config, context, task) if pending else []
    copy_repeats(repeats, store)
    records = [record for trial in trials if (record := store.latest(trial.key))]
    is_tuned = any(trial.tuning and trial.tuning.mode == "first" for trial in trials)
    tuned_file = write_tuned(Store(store.results)) if is_tuned else None
    if pending and logger["enabled"] and sum(record["status"] == "ok" for record in records) > 1:
        _log_comparison(records, Tracker(logger, store.results))
    _print_comparison(records, store.results, tuned_file)

    failed = [f"{describe(record)}: {record['error']}" for record in records if record["status"] == "failed"]
    if len(records) < len(trials):
        failed.append(f"{len(trials) - len(records):,} trials did not run.")
    if problems := planner.left_out + broken_off + failed:
        sys.exit("\n".join(["\nFailed:", *problems, "The same command tries these again."]))


def what_is_left(trials: list[Trial], variants: set[str], store: Store) -> tuple[list[Trial], list[tuple[Trial, str]]]:
    """The trials to run, and those that differ from another only in their variant's name, each with that one's key."""
    pending, repeats = dict[str, Trial](), []
    for trial in trials:
        if store.done(trial.key):
            continue
        twins = (replace(trial, variant=name).key for name in sorted({"", *variants} - {trial.variant}))
        if twin := next((key for key in twins if key in pending or store.done(key)), None):
            repeats.append((trial, twin))
        else:  # a damaged sample is made again, whichever seed comes first this time
            pending[trial.key] = replace(trial, keep_sample=True) if store.has_arrays("samples", trial.key) else trial
    return list(pending.values()), repeats


def copy_repeats(repeats: list[tuple[Trial, str]], store: Store) -> None:
    """Store each twin's result under the variant's own name too, so that reports list every variant."""
    for trial, twin in repeats:
        if record := store.latest(twin):
            store.copy(record, {"key": trial.key, "config_id": trial.config_id, "variant": trial.variant})


def _check_settings(config: DictConfig) -> None:
    """Those of the whole sweep, before any data is loaded."""
    for name in ("max_jobs", "workers_per_gpu"):
        check_count(f"hydra.sweeper.{name}", config.hydra.sweeper[name])
    for switch in ("keep_models", "dry_run", "rerun"):
        check_choice(switch, config[switch], (True, False))
    check_number("cache_gb", config.cache_gb)


def _variant_names(grids: list[Grid], store: Store) -> set[str]:
    """Those of this sweep, and of the earlier ones in its folder."""
    names = {str(name) for grid in grids for config in grid.configs for name in config.variants}
    return names | {variant for plan in store.plans() for _, _, _, variant, *_ in plan["trials"]}


def _list_work(pending: list[Trial]) -> None:
    """A line for each trial, with the hyperparameters that differ between the trials of its method."""
    records = [trial.record("waiting") for trial in pending]
    values: dict[tuple[str, str], set[str]] = {}
    for record in records:
        for key, value in record["settings"].items():
            values.setdefault((record["method"], key), set()).add(str(value))
    for record in records:
        swept = [key for key in record["settings"] if len(values[record["method"], key]) > 1]
        shown = [
            f"{key}={record['settings'][key]}" for key in swept if not key.startswith(("protocol.", "dataset.path"))
        ]
        print(describe(record), *shown, *[f"tune={record['tune']}"] * (record["tune"] != "none"))


def _log_comparison(records: list[Record], tracker: Tracker) -> None:
    from mvrl.reporting.sweep.plots import summary_figures
    from mvrl.reporting.sweep.summary import comparison_table

    shared = as_frame(list(map(shareable, records)))
    tracker.log_sweep(comparison_table(shared), summary_figures(shared))


def _print_comparison(records: list[Record], results: Path, tuned_file: Path | None) -> None:
    from mvrl.reporting.sweep.summary import console_table

    trials = as_frame(records)
    print(f"\n{console_table(trials)}\n")
    for (dataset, method, reason), _ in trials[trials["status"] == "skipped"].groupby(["dataset", "method", "error"]):
        print(f"Skipped {method} on {dataset}: {reason}")
    if tuned_file:
        print(f"Tuned:   reuse the chosen settings with {shlex.quote(f'settings={tuned_file}')}")
    print(f"Results: {results}\nReport:  python -m mvrl.report {shlex.quote(f'results={results}')}")
