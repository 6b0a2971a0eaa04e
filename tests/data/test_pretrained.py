"""Tiny networks with random weights stand in for the pretrained ones."""

import io
import json
import shutil

import numpy as np
import pandas as pd
import pytest
import torch

import mvrl
from mvrl.core.checks import InputWarning
from mvrl.io.read import read_for_model
from mvrl.preprocessing import embedding, pretrained

transformers, Image = pytest.importorskip("transformers"), pytest.importorskip("PIL.Image")

WORDS = ["red", "blue", "wool", "coat", "hat", "steel", "pan", "pot"]
IDS = pd.Index([f"p{row}" for row in range(16)], name="id")
TEXTS = pd.DataFrame({"review": [" ".join(np.roll(WORDS, row)[: 5 + row // 8]) for row in range(16)]}, IDS)
Y = pd.Series(np.arange(16) % 2, IDS, name="label")
TINY = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1}


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    text, image = tmp_path_factory.mktemp("text"), tmp_path_factory.mktemp("image")
    torch.manual_seed(0)
    (text / "vocab.txt").write_text("\n".join(["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *WORDS]))
    transformers.BertModel(transformers.BertConfig(vocab_size=13, intermediate_size=8, **TINY)).save_pretrained(text)
    transformers.Dinov2Model(transformers.Dinov2Config(patch_size=14, **TINY)).save_pretrained(image)
    (image / "preprocessor_config.json").write_text(json.dumps({"image_processor_type": "BitImageProcessor"}))
    return {"text_encoder": text, "image_encoder": image}


@pytest.fixture
def study(tmp_path, monkeypatch):
    monkeypatch.setenv("MVRL_CACHE", str(tmp_path / "cache"))
    (photos := tmp_path / "study" / "photos").mkdir(parents=True)
    for row, name in enumerate(IDS):
        Image.new("RGB", (30 + row % 3, 20), (200 * (row % 2), 5 * row, 0)).save(photos / f"{name}.png")
    TEXTS.to_csv(photos.parent / "shop.csv")
    Y[:8].to_csv(photos.parent / "labels.csv")
    return photos.parent


def test_text_gains_the_mean_of_its_tokens_beside_its_words(study, models):
    data = mvrl.read_data(study, **models)
    assert data.view_names == ["shop", "photos", "shop.embedding"]
    tokens = transformers.AutoTokenizer.from_pretrained(models["text_encoder"])(
        TEXTS["review"].iloc[0], return_tensors="pt"
    )
    mean = transformers.AutoModel.from_pretrained(models["text_encoder"])(**tokens).last_hidden_state[0].mean(dim=0)
    np.testing.assert_allclose(data.views[2][0], (mean / mean.norm()).detach(), atol=1e-5)


@pytest.mark.parametrize("form", ["photos/{}.png", "photos\\{}.png", "{}.png"])
def test_a_column_of_paths_is_the_folder_of_pictures(study, models, form):
    by_id = mvrl.read_data(study, **models).views[1]
    pd.DataFrame({"file": list(map(form.format, IDS))}, IDS).to_csv(study / "front.csv")
    data = mvrl.read_data(study, **models)
    assert data.view_names == ["front", "shop", "shop.embedding"]
    np.testing.assert_array_equal(data.views[0], by_id)
    assert len(np.unique(by_id, axis=0)) == 16


def test_ids_that_are_file_names(study, models):
    (study / "shop.csv").unlink()
    Y.set_axis(IDS + ".png").rename_axis("filename").to_csv(study / "labels.csv")
    data = mvrl.read_data(study, **models)
    assert (data.view_names, data.views[0].shape, data.y.tolist()) == (["pictures"], (16, 16), Y.tolist())


def test_an_unreadable_picture_is_a_missing_view(study, models):
    (study / "photos" / "p0.png").write_text("half a download")
    data = mvrl.read_data(study, **models)
    assert np.isnan(data.views[1]).all(axis=1).tolist() == [True] + [False] * 15
    assert "Cannot read 1 picture, so their rows lack the view 'photos': 'p0.png'." in data.notes


def test_vectors_are_cached_by_content(study, models, monkeypatch):
    before = mvrl.read_data(study, **models)
    monkeypatch.setattr(embedding, "load_network", None)
    moved = study.rename(study.with_name("moved"))
    np.testing.assert_array_equal(np.hstack(mvrl.read_data(moved, **models).views[1:]), np.hstack(before.views[1:]))
    shutil.copy(moved / "photos" / "p1.png", moved / "photos" / "p0.png")
    np.testing.assert_array_equal(mvrl.read_data(moved, **models).views[1][0], before.views[1][1])


def test_a_saved_model_keeps_to_its_encoder_and_revision(study, models, tmp_path):
    own = shutil.copytree(models["text_encoder"], tmp_path / "own")
    data = mvrl.read_data(study, **models | {"text_encoder": own})
    (model := mvrl.Concatenation().fit(data.views, data.y)).save(tmp_path / "model")
    loaded, expected = mvrl.load(tmp_path / "model"), model.predict_proba(data.views)
    np.testing.assert_array_equal(loaded.predict_proba(read_for_model(study, loaded)[0]), expected)
    frames = {"shop": TEXTS, "photos": pd.DataFrame({"picture": [f"{study}/photos/{name}.png" for name in IDS]}, IDS)}
    np.testing.assert_allclose(loaded.predict_proba(frames), expected)
    (own / "vocab.txt").write_text("other")
    with pytest.raises(ValueError, match="has changed since the model was fitted"):
        loaded.predict(frames)


def test_frames_in_python_are_embedded_as_files_are(study, models, monkeypatch):
    numbers = pd.DataFrame({"price": np.sin(range(16))}, IDS)
    without = mvrl.Concatenation().fit([TEXTS, numbers], Y)
    monkeypatch.setenv("MVRL_TEXT_ENCODER", str(models["text_encoder"]))
    model = mvrl.Concatenation().fit([TEXTS, numbers], Y)
    assert [each.name for each in model.encoders_] == ["view 1", "view 2", "view 1.embedding"]
    numbers.to_csv(study / "tags.csv")
    views = mvrl.read_data(study).views
    assert len(views) == 3
    for fitted in (model, without):
        np.testing.assert_allclose(fitted.predict_proba(views), fitted.predict_proba([TEXTS, numbers]))


def test_no_code_runs_from_a_models_folder(study, models, tmp_path):
    own = shutil.copytree(models["text_encoder"], tmp_path / "own")
    (own / "net.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    custom = {"model_type": "mine", "auto_map": {"AutoConfig": "net.Config", "AutoModel": "net.Net"}}
    (own / "config.json").write_text(json.dumps(custom))
    with pytest.raises(ValueError, match="holds no text encoder"):
        mvrl.read_data(study, text_encoder=own)
    assert not (tmp_path / "ran").exists()


def test_without_the_extra_text_is_words_and_pictures_get_the_command(study, monkeypatch):
    for kind in ("TEXT", "IMAGE"):
        monkeypatch.delenv(f"MVRL_{kind}_ENCODER")
    monkeypatch.setattr(embedding, "is_installed", lambda: False)
    data = mvrl.read_data(study)
    assert (data.view_names, 'pip install ".[encoders]"' in data.notes[0]) == (["shop"], True)


def test_a_download_is_announced_first_and_words_serve_without_it(study, monkeypatch, capsys):
    def offline(name, local_files_only, **_):
        said.append(capsys.readouterr().err)
        raise OSError("no network")

    said = []
    monkeypatch.delenv("MVRL_TEXT_ENCODER")
    monkeypatch.setattr("huggingface_hub.snapshot_download", offline)
    with pytest.warns(InputWarning, match="Only the words count.*no network"):
        assert len(mvrl.Concatenation().fit([TEXTS, np.eye(16)], Y).encoders_) == 2
    assert (said[0], f"Downloading the encoder {embedding.DEFAULT_MODELS['text']}" in said[1]) == ("", True)
    with pytest.raises(ValueError, match="cannot be downloaded"):
        pretrained.locate("some/model")


@pytest.mark.parametrize(("ink", "paper"), [(0, 255), (255, 0)])
@pytest.mark.parametrize("mode", ["RGBA", "LA", "P"])
def test_a_drawing_on_a_transparent_background_stays_visible(mode, ink, paper):
    pixels, file = np.zeros((4, 4, 4), np.uint8), io.BytesIO()
    pixels[1] = ink, ink, ink, 255
    Image.fromarray(pixels).convert(mode).save(file, "png")
    assert np.asarray(pretrained._picture(file.getvalue()))[:, 0, 0].tolist() == [paper, ink, paper, paper]
