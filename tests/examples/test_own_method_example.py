import runpy
import sys
from pathlib import Path

import mvrl

FOLDER = Path(__file__).parents[2] / "examples" / "own_method"


def test_the_example_is_short_keeps_the_contract_learns_and_is_saved(tmp_path, monkeypatch, capsys):
    assert (
        sum(len(path.read_text().splitlines()) for path in (FOLDER / "barlow.py", FOLDER / "method/barlow.yaml")) < 60
    )
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(FOLDER)
    runpy.run_path(str(FOLDER / "barlow.py"), run_name="__main__")
    assert float(capsys.readouterr().out.split()[-1]) > 0.75
    assert type(mvrl.load("barlow_model")) is sys.modules["barlow"].Barlow


def test_the_variant_of_mvdgat_is_short_pretrains_and_learns_from_its_graph(capsys):
    script = FOLDER.with_name("graph_variant") / "pretrained_gcn.py"
    assert len(script.read_text().splitlines()) < 60
    history = runpy.run_path(str(script), run_name="__main__")["model"].history_
    assert ["loss/agreement" in epoch for epoch in history[9:11]] == [True, False]
    assert float(capsys.readouterr().out.split()[-1]) > 0.8
