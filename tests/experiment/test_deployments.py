"""The commands inside the Kubernetes Job and the W&B sweep file, run as their schedulers would run them."""

import os
import subprocess
import sys
from pathlib import Path

import yaml
from wandb.sdk.launch.sweeps.utils import create_sweep_command_args

from mvrl.experiment.results import load_results

ROOT = Path(__file__).parents[2]


def test_the_last_kubernetes_pod_runs_the_last_shard(tmp_path):
    _, job = yaml.safe_load_all((ROOT / "docker/kubernetes.yaml").read_text())
    (container,) = job["spec"]["template"]["spec"]["containers"]
    variables = {entry["name"]: entry["value"] for entry in container["env"] if "value" in entry}
    python = tmp_path / "python"
    python.write_text('#!/bin/sh\necho "$@"')
    python.chmod(0o755)
    pods = job["spec"]["completions"]
    variables |= {"JOB_COMPLETION_INDEX": str(pods - 1), "PATH": f"{tmp_path}:{os.environ['PATH']}"}

    command = subprocess.check_output(container["command"] + container["args"], env=variables, text=True)

    assert command.split() == ["-m", "mvrl.run", "-m", *container["args"], f"shard={pods}/{pods}"]


def test_an_agents_command_runs_one_trial_with_the_suggested_settings(tmp_path):
    sweep = yaml.safe_load((ROOT / "integrations/wandb-sweep.yaml").read_text())
    suggested = {
        name: space["values"][0] if "values" in space else space.get("value", space.get("min"))
        for name, space in sweep["parameters"].items()
    }
    macros = create_sweep_command_args({"args": {name: {"value": value} for name, value in suggested.items()}})
    macros |= {"env": [], "interpreter": [sys.executable], "program": [sweep["program"]]}
    command = [word for part in sweep["command"] for word in macros.get(part.strip("${}"), [part])]

    subprocess.run([*command, "method.max_epochs=2", "logger=none"], cwd=tmp_path, check=True)

    (trial,) = load_results(tmp_path / "results").to_dict("records")
    assert {name: trial[name] for name in suggested} == suggested
    assert trial[sweep["metric"]["name"]] > 0.2
