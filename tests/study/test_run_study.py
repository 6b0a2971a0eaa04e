import html

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import adjusted_rand_score

import mvrl
from mvrl.methods.base import MultiViewMethod


def headline(study):
    return study.verdict.splitlines()[0]


@pytest.fixture(scope="module")
def patients():
    """Four close samples of each of 30 patients, whose labels are random."""
    rng, groups = np.random.default_rng(0), np.repeat(np.arange(30), 4)
    views = [rng.normal(size=(30, 20))[groups] + rng.normal(0, 0.3, (120, 20)) for _ in range(2)]
    return views, rng.permutation(np.arange(30) % 2)[groups], groups


def test_with_groups_random_labels_are_said_to_be_chance(patients):
    views, y, groups = patients
    study = mvrl.run_study(views, y, groups, method="concatenation", folds=3)
    assert headline(study).startswith("The predictions are not shown to be better than guessing.")
    assert (study.held_out.groupby("group")["fold"].nunique() == 1).all()
    assert "repeats" not in study.verdict


def test_without_groups_near_copies_are_held_out_together_and_that_figure_leads(patients):
    study = mvrl.run_study(*patients[:2], method="concatenation", folds=3)
    assert headline(study).startswith("The predictions are not shown to be better than guessing.")
    assert adjusted_rand_score(patients[2], study.held_out["group"]) == 1
    assert "Otherwise concatenation scores 100%" in study.verdict
    assert not study.features["reliable"].any()


def test_a_class_whose_labels_are_all_hidden_is_not_a_class_of_the_study(patients):
    views, y, _ = patients
    data = mvrl.MultiViewData(views, ["a", "b"], 2 * y, ["first", "unused", "last"], list(map(str, range(len(y)))))
    study = mvrl.run_study(data, method="concatenation", folds=2)
    assert study.held_out["truth"].tolist() == np.array(["first", "last"])[y].tolist()


def test_a_failed_cross_validation_is_reported_with_its_cause(patients):
    class Fussy(MultiViewMethod):
        def _fit(self, views, labels):
            if not labels.known.all():
                raise ValueError("The matrix is singular.")
            return np.eye(2)[labels.codes]

    verdict = mvrl.run_study(*patients[:2], method=Fussy()).verdict
    assert ("The matrix is singular." in verdict, "too few" in verdict) == (True, False)


def test_a_study_of_frames_keeps_their_ids_and_shows_its_page(tmp_path):
    rng, ids = np.random.default_rng(0), pd.Index([f"p{row}" for row in range(80)])
    kind = pd.Series(["ill", "well"] * 40, ids)
    views = {
        name: pd.DataFrame(rng.normal(3.0 * (kind == "ill").to_numpy()[:, None], size=(80, 3)), ids) for name in "ab"
    }
    study = mvrl.run_study(views, kind[:40][::-1], folds=2)
    assert study.predictions.set_index("id")["label"].to_dict() == kind.to_dict()
    assert list(study.predictions) == ["id", "label", "confidence", "given", "unusual", "candidates", "p_ill", "p_well"]
    assert list(study.scores)[:5] == ["method", "accuracy", "low", "high", "n_rows"]
    assert "Expect an accuracy" in html.unescape(study._repr_html_())

    study.save(tmp_path)
    pd.testing.assert_frame_equal(pd.read_csv(tmp_path / "scores.csv"), study.scores)
    assert (tmp_path / "figures/confusion.pdf").read_bytes().startswith(b"%PDF")
    (tmp_path / "model/notes.txt").write_text("mine")
    with pytest.raises(ValueError, match=r"model/notes\.txt"):
        study.save(tmp_path, overwrite=True)
    assert (tmp_path / "model/notes.txt").read_text() == "mine"


def test_a_wild_cell_is_named_by_its_rows_id():
    genes = pd.DataFrame(np.random.default_rng(0).normal(size=(40, 2)), [f"s{row}" for row in range(40)], ["a", "b"])
    genes.loc["s7", "b"] = 999
    (note,) = mvrl.run_study({"genes": genes}, pd.Series(["x", "y"] * 2, genes.index[:4]), method="forest").notes
    assert "999 in 'b', row s7" in note
