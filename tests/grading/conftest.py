import numpy as np
import pytest

from mvrl.grading.coverage import CoverageGrader

WORDS = "stack queue last first item added removed structure data memory address variable stores location cat two"


@pytest.fixture
def vectors_file(tmp_path):
    rng = np.random.default_rng(0)
    path = tmp_path / "vectors.txt"
    path.write_text("".join(f"{word} {' '.join(map(str, rng.normal(size=50).round(4)))}\n" for word in WORDS.split()))
    return path


@pytest.fixture(scope="session")
def default_grader():
    grader = CoverageGrader()
    try:
        _ = grader.encoder.network
    except ValueError as error:
        pytest.skip(f"The default model cannot be had: {error}")
    return grader
