import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import mvrl

PAGE = Path(__file__).parents[2] / "docs/to-a-paper.md"


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_the_manual_goes_from_a_methods_file_to_a_compiled_paper(tmp_path):
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    for name, block in re.findall(r"(?:`(\S+)`:\n\n)?```\w+\n(.*?)```", PAGE.read_text(encoding="utf-8"), re.DOTALL):
        if not name:
            done = subprocess.run(["sh", "-ec", block], cwd=tmp_path, env=environment, capture_output=True, text=True)
            assert done.returncode == 0, done.stdout + done.stderr
        else:
            (tmp_path / name).parent.mkdir(exist_ok=True)
            (tmp_path / name).write_text(block, encoding="utf-8")

    assert (tmp_path / "main.pdf").is_file()
    assert not re.search("undefined|Overfull", (tmp_path / "main.log").read_text(errors="replace"))
    figures = {path.name.partition("_")[0] for path in (tmp_path / "report/figures").iterdir()}
    assert figures >= {"convergence", "heatmap", "sensitivity"}
    tables = (tmp_path / "report/paper.tex").read_text(encoding="utf-8")
    assert all(cost in tables for cost in ("Seconds to fit", "Epochs", "Parameters", "Peak memory"))
    trials = mvrl.load_results(tmp_path / "results")
    without = 100 * trials.query("variant == 'no_dropout'")["fused_accuracy"]
    assert re.search(rf"Without dropout & [^&]*{without.mean():.1f}[^&]*{without.std():.1f}", tables)
