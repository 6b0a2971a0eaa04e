import os
import re
import subprocess
import sys
from pathlib import Path

import pandas as pd

ROOT = Path(__file__).parents[1]


def test_the_tutorial_runs_from_start_to_end(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    printed = ""
    for language, block in re.findall(r"```(\w+)\n(.*?)```", (ROOT / "docs/tutorial.md").read_text(), re.DOTALL):
        if language == "python":
            exec(block, {})
        elif language == "bash":
            done = subprocess.run(block, shell=True, env=environment, capture_output=True, text=True)
            assert (done.returncode, done.stderr) == (0, "")
            printed = done.stdout
        else:
            assert block in printed

    unlabelled, new = map(float, re.findall(r"([\d.]+) right", capsys.readouterr().out))
    promised = pd.read_csv("out/scores.csv", index_col="method").loc["adaptive"]
    assert max(0.9, promised["low"]) < unlabelled < promised["high"]
    assert new > 0.88
    assert not list(tmp_path.rglob("wandb"))
