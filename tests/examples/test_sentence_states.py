import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd

EXAMPLE = Path(__file__).parents[2] / "examples" / "sentence_states.py"


def test_neighbouring_sentences_share_their_state(tmp_path):
    run = subprocess.run([sys.executable, EXAMPLE], cwd=tmp_path, capture_output=True, text=True, check=True)
    with_next, with_random = map(float, re.findall(r"sentence: (\S+)", run.stdout))
    assert with_next > 0.3
    assert abs(with_random) < 0.1
    states = pd.read_csv(tmp_path / "sentence_states.csv", index_col="sentence")
    assert states.shape[0] > 1000
    assert states.shape[1] == 5
    assert np.isfinite(states).all(axis=None)
