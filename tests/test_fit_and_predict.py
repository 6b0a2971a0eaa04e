import importlib
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import mvrl
from mvrl.experiment.cli import run_command

CLASSES = np.array(["-1", "<script>x</script>", "=1+1"])
TRUTH = np.arange(60) % 3
IDS = np.array([f"{row:03}" for row in range(60)])


def command(name, *arguments):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sys, "argv", [name, *arguments])
        run_command(name, getattr(importlib.import_module(f"mvrl.{name}"), name))


def write_study(folder, n_labels):
    rng = np.random.default_rng(0)
    folder.mkdir()
    genes = pd.DataFrame(rng.normal(4 * np.eye(3)[TRUTH]), columns=list("abc"), index=IDS)
    words = [f"{['red wool', 'steel pan', 'oak desk'][code]} no {rng.integers(99)}" for code in TRUTH]
    notes = pd.DataFrame({"text": words, "site": rng.choice(["north", "south"], 60)}, index=IDS)
    genes.iloc[[58, 59]] = np.nan
    genes.to_csv(folder / "genes.csv")
    notes[:59].to_csv(folder / "notes.csv")
    if n_labels:
        pd.DataFrame({"id": IDS, "label": CLASSES[TRUTH]})[:n_labels].to_csv(folder / "labels.csv", index=False)
    return folder


def read(path):
    return pd.read_csv(path, dtype={"id": str, "label": str}, index_col="id")


@pytest.fixture(scope="module")
def fitted(tmp_path_factory):
    root = tmp_path_factory.mktemp("fit")
    command("fit", f"dataset.path={write_study(root / 'my study (1)', 24)}", f"output={root / 'out'}", "folds=3")
    return root


def test_fit_labels_every_row_and_keeps_text_as_text(fitted):
    predictions = read(fitted / "out/predictions.csv")
    assert predictions.index.tolist() == IDS.tolist()
    assert predictions["given"].tolist() == [True] * 24 + [False] * 36
    assert predictions["label"][:59].tolist() == np.array([*CLASSES[:2], "'=1+1"])[TRUTH[:59]].tolist()
    assert predictions.loc["059", ["label", "confidence"]].isna().all()
    assert read(fitted / "out/embeddings.csv").loc["058"].isna().tolist() == [True] * 10 + [False] * 10
    page = (fitted / "out/index.html").read_text()
    assert "Expect an accuracy of about 100%" in page
    assert ("&lt;script&gt;" in page, "<script>" in page, page.count("<img")) == (True, False, 5)


@pytest.mark.parametrize("name", ["to_label.csv", "predictions.csv", "schema.yaml"])
def test_fit_never_replaces_a_file_that_was_typed_in(fitted, tmp_path, name):
    out = shutil.copytree(fitted / "out", tmp_path / "out")
    (out / name).write_text(typed := (out / name).read_text() + "030,mine\n")
    with pytest.raises(SystemExit, match=f"your changes in .*{name}"):
        command("fit", f"dataset.path={fitted / 'my study (1)'}", f"output={out}", "overwrite=true")
    assert (out / name).read_text() == typed


def test_the_saved_schema_reads_the_files_again_and_the_page_says_that_the_model_holds_rows(fitted):
    data = mvrl.read_data(fitted / "my study (1)", schema=fitted / "out/schema.yaml")
    assert (list(data.raw), data.labelled.sum()) == (["genes", "notes"], 24)
    assert "The saved model holds fitted rows" in (fitted / "out/index.html").read_text()


def test_predict_agrees_with_fit_whatever_the_order_of_rows_and_columns(fitted, tmp_path):
    for name in ("genes.csv", "notes.csv"):
        table = pd.read_csv(fitted / "my study (1)" / name, dtype=str).rename(columns={"Unnamed: 0": "ID"})
        table.iloc[::-1, ::-1].to_csv(tmp_path / name, sep=";", index=False)
    command("predict", f"model={fitted / 'out/model'}", f"dataset.path={tmp_path}", f"output={tmp_path / 'new.csv'}")
    new = read(tmp_path / "new.csv")
    assert list(new) == ["label", "confidence", "unusual", "candidates", *(f"p_{name}" for name in CLASSES)]
    pd.testing.assert_series_equal(new["label"], read(fitted / "out/predictions.csv")["label"])


def test_predict_from_one_view_says_so_and_never_overwrites(fitted, tmp_path, capsys):
    (tmp_path / "notes.csv").write_text("id,text,site\nx,a steel pan,north\n")
    arguments = f"model={fitted / 'out/model'}", f"dataset.path={tmp_path}", f"output={tmp_path / 'new.csv'}"
    command("predict", *arguments)
    assert read(tmp_path / "new.csv").loc["x", "label"] == CLASSES[1]
    assert "The view 'genes' is missing" in capsys.readouterr().out
    with pytest.raises(SystemExit, match="overwrite=true"):
        command("predict", *arguments)


def test_predict_takes_a_model_saved_from_python(tmp_path):
    frames = [pd.DataFrame(np.random.default_rng(v).normal(5 * np.eye(3)[TRUTH]), columns=list("abc")) for v in (0, 1)]
    mvrl.CCA().fit(frames, TRUTH).save(tmp_path / "saved")
    for name, frame in zip("xy", frames):
        frame[list("cab")].to_csv(tmp_path / f"{name}.csv", index=False)
    command("predict", f"model={tmp_path / 'saved'}", f"dataset.path={tmp_path}", f"output={tmp_path / 'new.csv'}")
    assert read(tmp_path / "new.csv")["label"].astype(int).tolist() == TRUTH.tolist()


def test_a_model_of_the_first_release_reads_files_as_it_did_and_says_what_it_cannot_give(tmp_path, capsys):
    release = Path(__file__).parent / "fixtures/release-1"
    command(
        "predict", f"model={release / 'model'}", f"dataset.path={release / 'new'}", f"output={tmp_path / 'new.csv'}"
    )
    then, now = read(release / "new.csv"), read(tmp_path / "new.csv")
    pd.testing.assert_frame_equal(now[then.columns], then, atol=1e-4)
    assert now[["unusual", "candidates"]].isna().all(axis=None)
    assert "no record of its rows" in capsys.readouterr().out


def test_the_mvrl_command_takes_paths_whatever_they_hold(fitted, tmp_path):
    odd = "a=b, [it's] ${x} (é)"
    shutil.copytree(fitted / "my study (1)", tmp_path / odd)
    arguments = ["predict", fitted / "out", odd, f"output={odd}.csv"]
    subprocess.run([Path(sys.executable).with_name("mvrl"), *arguments], cwd=tmp_path, check=True)
    assert read(tmp_path / f"{odd}.csv").index.tolist() == IDS.tolist()


def test_few_labels_no_labels_and_earlier_output(tmp_path, capsys):
    out = tmp_path / "out"
    few = f"dataset.path={write_study(tmp_path / 'few', 4)}", f"output={out}"
    command("fit", *few, "method=cca")
    printed = capsys.readouterr().out
    assert "too few labels to tell" in printed
    assert "trains on the 58 complete rows" in printed
    earlier = (out / "predictions.csv").read_text()

    with pytest.raises(SystemExit, match="overwrite=true"):
        command("fit", *few)
    with pytest.raises(SystemExit, match="folds must be"):
        command("fit", *few, "overwrite=true", "folds=1")
    with pytest.raises(SystemExit, match="holds other files"):
        command("fit", few[0], f"output={tmp_path / 'few'}", "overwrite=true")
    assert (out / "predictions.csv").read_text() == earlier

    command("fit", f"dataset.path={write_study(tmp_path / 'none', 0)}", f"output={out}", "overwrite=true")
    assert "There are no labels" in (out / "index.html").read_text()
    assert ((out / "clusters.csv").exists(), (out / "predictions.csv").exists()) == (True, False)
    assert len(read(out / "embeddings.csv")) == 59


def test_scores_reach_wandb_only_when_asked(fitted, tmp_path):
    assert not list(fitted.rglob("wandb"))
    data = f"dataset.path={fitted / 'my study (1)'}"
    command("fit", data, f"output={tmp_path / 'out'}", "method=best_view", "folds=2", "logger=wandb")
    (run,) = tmp_path.glob("out/wandb/offline-*/*.wandb")
    assert b"accuracy/spreading" in run.read_bytes()
    assert b"steel" not in run.read_bytes()
