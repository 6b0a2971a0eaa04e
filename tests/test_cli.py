import io
import sys

import pytest
from hydra.core.override_parser.overrides_parser import OverridesParser
from hypothesis import example, given
from hypothesis import strategies as st
from omegaconf import OmegaConf

from mvrl.__main__ import as_overrides
from mvrl.experiment.cli import literal_path, plain_errors, run_command


@given(st.text("a1 =,:'\"\\${}[]()*é\n", min_size=1))
@example("null")
@example("C:\\data\\${x}\\")
def test_any_path_passes_through_hydra_unchanged(path):
    value = OverridesParser.create().parse_override(f"path={literal_path(path)}").value()
    assert OmegaConf.create({"path": value}).path == path


def test_plain_arguments_fill_a_commands_paths_in_turn():
    given = as_overrides(("model", "dataset.path"), ["--config-dir", "mine", "out", "output=a.csv", "2024"])
    assert given == ["--config-dir", "mine", "model='out'", "output=a.csv", "dataset.path='2024'"]


def test_a_name_that_the_terminal_cannot_show_is_escaped(monkeypatch):
    terminal = io.TextIOWrapper(io.BytesIO(), encoding="ascii", write_through=True)
    monkeypatch.setattr(sys, "stdout", terminal)
    with plain_errors():
        print("Zürich", end="")
    assert terminal.buffer.getvalue() == rb"Z\xfcrich"


def composed(monkeypatch, setting):
    configs = []
    monkeypatch.setattr(sys, "argv", ["fit", "dataset.path=a.csv", "output=out", setting])
    run_command("fit", configs.append)
    return configs[0]


@pytest.mark.parametrize("heading", ["Survival (months)", "Größe", "dose [mg]", "patient's state", "a=b", "PFS 6m"])
def test_a_heading_needs_no_inner_quotes(monkeypatch, heading):
    assert composed(monkeypatch, f"dataset.labels={heading}").dataset.labels == heading


@pytest.mark.parametrize("setting", ["seed=0,5", "dataset.exclude=[age (y),b]"])
def test_what_is_not_one_value_is_refused_in_the_commands_own_terms(monkeypatch, setting):
    with pytest.raises(SystemExit, match="as one value"):
        composed(monkeypatch, setting)
