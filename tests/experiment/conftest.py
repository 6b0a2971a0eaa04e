import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

OWN = Path(__file__).parent / "own"


class Sweeps:
    """Runs the real command in a scratch folder, with the user's own method `moody` on offer."""

    def __init__(self, folder):
        self.folder, self.results = folder, folder / "results"

    def start(self, *arguments, limit=None, **environment):
        def prepare():
            signal.signal(signal.SIGINT, signal.SIG_DFL)
            if limit:
                limit()

        return subprocess.Popen(
            [sys.executable, "-m", "mvrl.run", "--config-dir", str(OWN), "-m", "logger=none", *arguments],
            cwd=self.folder,
            env=os.environ | {"PYTHONPATH": str(OWN), "MOODY": str(self.folder)} | environment,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            start_new_session=True,
            preexec_fn=prepare,
        )

    def run(self, *arguments, status=0, **options):
        process = self.start(*arguments, **options)
        output = process.communicate(timeout=400)[0]
        assert process.returncode == status, output
        assert "Traceback" not in output
        return output

    def fits(self):
        """Process, mood, ridge, seed and GPU of each fit of `moody` so far."""
        notes = self.folder / "fits"
        return [line.split() for line in notes.read_text().splitlines()] if notes.exists() else []


@pytest.fixture
def sweeps(tmp_path):
    return Sweeps(tmp_path)
