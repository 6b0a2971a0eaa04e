"""Run every script in benchmarks/ with --quick, and show the output of those that fail."""

import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

FOLDER = Path(__file__).parents[1] / "benchmarks"
OPTIONS = {"gpu_check.py": ["--device", "cpu"]}


def passes(script):
    start, command = time.monotonic(), [sys.executable, script, "--quick", *OPTIONS.get(script.name, [])]
    done = subprocess.run(command, capture_output=True, text=True, env=os.environ | {"WANDB_MODE": "offline"})
    outcome = f"FAILED\n{done.stdout}{done.stderr}" if done.returncode else f"{time.monotonic() - start:.0f} s"
    print(f"{script.name}: {outcome}", flush=True)
    return done.returncode == 0


if __name__ == "__main__":
    scripts = [script for script in sorted(FOLDER.glob("*.py")) if "__main__" in script.read_text(encoding="utf-8")]
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        sys.exit(not all(list(pool.map(passes, scripts))))
