"""Two real processes save into one empty folder. Each waits, its files written, until the other has got as far."""

import subprocess
import sys

import pytest

import mvrl

SAVER = """
import sys
import numpy as np
import mvrl
from mvrl.methods import persistence

views = list(np.random.default_rng(0).normal(size=(2, 30, 3)))
model = mvrl.CCA(n_components=int(sys.argv[1]))
saved = {"model": model.fit(views), "study": mvrl.run_study(views, method=model)}

def save_and_wait(*arguments, save=persistence.save_file):
    save(*arguments)
    print(flush=True)
    input()

persistence.save_file = save_and_wait
for kind, result in saved.items():
    try:
        result.save(kind)
        print("saved", flush=True)
    except ValueError:
        print("refused", flush=True)
"""


def test_of_two_saves_at_once_one_is_kept_and_the_other_is_refused(tmp_path):
    for kind in ("model", "study"):
        (tmp_path / kind).mkdir()
    options = {"cwd": tmp_path, "text": True, "stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with (
        subprocess.Popen([sys.executable, "-c", SAVER, "1"], **options) as first,
        subprocess.Popen([sys.executable, "-c", SAVER, "2"], **options) as second,
    ):
        for folder in ("model", "study/model"):
            assert [saver.stdout.readline() for saver in (first, second)] == ["\n", "\n"]
            for saver in (first, second):
                print(file=saver.stdin, flush=True)
            outcomes = [saver.stdout.readline().strip() for saver in (first, second)]
            assert sorted(outcomes) == ["refused", "saved"]
            assert mvrl.load(tmp_path / folder).n_components == outcomes.index("saved") + 1


def test_a_model_does_not_replace_another_programs_file_of_the_same_name(tmp_path):
    (tmp_path / "model.json").write_text('{"layers": []}')
    with pytest.raises(ValueError, match="something other than a saved model"):
        mvrl.CCA().fit(mvrl.load_dataset("digits").views).save(tmp_path)
    assert [file.read_text() for file in tmp_path.iterdir()] == ['{"layers": []}']
