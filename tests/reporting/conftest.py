import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest


@pytest.fixture
def compile_latex(tmp_path):
    """Runs pdflatex on text in a plain article with booktabs, and gives its log."""
    if not shutil.which("pdflatex"):
        pytest.skip("needs pdflatex")

    def run(text):
        source = f"\\documentclass{{article}}\\usepackage{{booktabs}}\\begin{{document}}\n{text}\n\\end{{document}}"
        (tmp_path / "main.tex").write_text(source, encoding="utf-8")
        command = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "main.tex"]
        result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, errors="replace")
        assert result.returncode == 0, result.stdout
        return result.stdout

    return run


@pytest.fixture
def make_trials():
    """Builds the trials of one configuration, as load_results gives them: a seed for each score."""

    def make(method, scores, dataset="toy", settings=None, **columns):
        scores, settings = np.asarray(scores, dtype=float), settings or {}
        defaults = {
            "dataset": dataset,
            "method": method,
            "variant": "",
            "label_ratio": 0.1,
            "seed": range(len(scores)),
            "status": np.where(np.isnan(scores), "failed", "ok"),
            "error": np.where(np.isnan(scores), "RuntimeError: diverged", ""),
            **dict.fromkeys(["accuracy", "fused_accuracy", "purity", "nmi"], scores),
            **dict.fromkeys(["validation_accuracy", "validation_fused_accuracy"], scores),
            "seconds": 1.5,
            "majority_share": 0.4,
            "n_train": 90,
            "n_validation": 100,
            "n_test": 810,
            "data_id": f"id-{dataset}",
            "config_id": f"{method}{dataset}{settings}",
            "tune": "none",
            "tuned": "",
            "device": "cpu",
            "versions.mvrl": "0.1.0",
            "protocol.validation_ratio": 0.1,
        }
        trials = pd.DataFrame(defaults | settings | columns)
        return trials.assign(key=trials["config_id"] + trials["label_ratio"].astype(str) + trials["seed"].astype(str))

    return make
