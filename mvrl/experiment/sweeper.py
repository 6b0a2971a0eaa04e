"""A sweep from overrides to stored results: plan, drop what is done, launch the rest."""

import sys
from dataclasses import dataclass, replace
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
from mvrl.experiment.job import JobOptions
from mvrl.experiment.launching import launch
from mvrl.experiment.planning import as_stored, plan_trials, shard_test
from mvrl.experiment.provenance import keep_command
from mvrl.experiment.settings import write_tuned
from mvrl.experiment.store import Record, Store
from mvrl.experiment.tracking import take_own_ids
from mvrl.experiment.trial import Trial, describe


@dataclass(frozen=True)
class Finished:
    """`problems` lists every failed trial, and whatever kept others from running."""

    records: list[Record]
    problems: list[str]
    n_launched: int
    options: JobOptions
    tuned_file: Path | None


def run_sweep(
    typed: list[str], overrides: list[str], config: DictConfig, context: HydraContext, task: TaskFunction
) -> Finished | None:
    """Run a command line, given as it was `typed` and as Hydra's `overrides`. A dry run returns None."""
    loader, first = context.config_loader, config
    groups = {*loader.get_group_options("", ObjectType.GROUP), "sweeps"}
    parser = OverridesParser.create(config_loader=loader)
    config, grids = expand(overrides, lambda choice: loader.load_sweep_config(first, choice), groups, parser)
    options, is_mine = _options(config), shard_test(config.shard)
    store = options.store
    planned, problems, warnings = plan_trials(grids)
    whole, older = as_stored(planned, store, config.dry_run)
    trials = list(compress(whole, map(is_mine, planned)))
    pending, repeats = what_is_left(trials, _variant_names(grids, store), options)
    n_done = len(trials) - len(pending) - len(repeats)
    reused = f"{len(repeats):,} the same as another variant's, " if repeats else ""
    print(f"{len(trials):,} trials: {n_done:,} finished, {reused}{len(pending):,} to run.", file=sys.stderr)
    for note in [*(f"Warning: {text}" for text in warnings + older), *(f"Left out: {text}" for text in problems)]:
        print(note, file=sys.stderr)
    if config.dry_run:
        _list_work(pending)
        return None

    store.folder.mkdir(parents=True, exist_ok=True)
    if pending or repeats or typed not in [plan["arguments"] for plan in store.plans()]:
        keep_command(store.command_folder(options.command), typed, grids, whole)
    take_own_ids(len(trials))
    if pending:
        problems += launch(pending, options, config, context, task)
    copy_repeats(repeats, store)
    records = [record for trial in trials if (record := store.latest(trial.key))]
    problems += [f"{describe(r)}: {r['error']}" for r in records if r["status"] == "failed"]
    if len(records) < len(trials):
        problems.append(f"{len(trials) - len(records):,} trials did not run.")
    tuned = any(trial.tuning and trial.tuning.mode == "first" for trial in trials)
    return Finished(records, problems, len(pending), options, write_tuned(Store(store.results)) if tuned else None)


def what_is_left(
    trials: list[Trial], variants: set[str], options: JobOptions
) -> tuple[list[Trial], list[tuple[Trial, str]]]:
    """The trials to run, and those that differ from another only in their variant's name, each with that one's key."""
    store, pending, repeats = options.store, dict[str, Trial](), []
    for trial in trials:
        if store.done(trial.key, options.keep_models):
            continue
        twins = (replace(trial, variant=name).key for name in sorted({"", *variants} - {trial.variant}))
        if twin := next((key for key in twins if key in pending or store.done(key, options.keep_models)), None):
            repeats.append((trial, twin))
        else:  # a damaged sample is made again, whichever seed comes first this time
            pending[trial.key] = replace(trial, keep_sample=True) if store.has_arrays("samples", trial.key) else trial
    return list(pending.values()), repeats


def copy_repeats(repeats: list[tuple[Trial, str]], store: Store) -> None:
    """Store each twin's result under the variant's own name too, so that reports list every variant."""
    for trial, twin in repeats:
        if record := store.latest(twin):
            store.copy(record, {"key": trial.key, "config_id": trial.config_id, "variant": trial.variant})


def _options(config: DictConfig) -> JobOptions:
    """The settings of the whole sweep, checked before any data is loaded."""
    for name in ("max_jobs", "workers_per_gpu"):
        check_count(f"hydra.sweeper.{name}", config.hydra.sweeper[name])
    for switch in ("keep_models", "dry_run", "rerun"):
        check_choice(switch, config[switch], (True, False))
    check_number("cache_gb", config.cache_gb)
    results, command = Path(str(config.results)).resolve(), f"{datetime.now(UTC):%Y-%m-%d_%H-%M-%S}_{uuid4().hex[:6]}"
    return JobOptions(str(results), command, resolved(config.logger), config.cache_gb, config.keep_models, config.rerun)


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
