"""Pretrained networks for text and pictures: where their files are, and the vector that they give each content."""

import hashlib
import io
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache, lru_cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
import xxhash

Network = Callable[[list[bytes]], list[np.ndarray | None]]  # None for a content that cannot be read

INSTALL = 'pip install ".[encoders]" in a clone of mvrl'
_PATTERNS = ["*.json", "*.txt", "*.model", "*.safetensors"]  # settings, vocabularies and weights: no code, no pickle
_MAX_TOKENS = 256
_SIDES, _MAX_PATCHES = (112, 224), 64  # in pixels of a square of the same area, and along one edge
_SMALLEST_DECODED = (512, 512)  # a camera's JPEG is decoded at a fraction of its size, down to this


def is_installed() -> bool:
    """Whether the extra `encoders` is there, without the seconds that importing it takes."""
    return all(find_spec(package) for package in ("transformers", "PIL"))


def locate(name: str, revision: str | None = None) -> tuple[Path, str]:
    """A model's folder and its revision: the commit for a name on Hugging Face, or a hash of a folder's files."""
    if not is_installed():
        raise ValueError(f"The encoder {name} needs the extra `encoders`. {INSTALL} installs it.")
    if not Path(name).is_absolute():
        folder = _snapshot(name, revision)
        return folder, folder.name
    if not any(Path(name).glob("*.safetensors")):
        raise ValueError(f"The encoder {name} is no folder with .safetensors weights, as save_pretrained writes one.")
    files = sorted(file for pattern in _PATTERNS for file in Path(name).glob(pattern))
    found = xxhash.xxh3_128_hexdigest("".join(_digest(file, file.stat().st_mtime_ns) for file in files).encode())
    if revision not in (None, found):
        raise ValueError(f"The encoder in {name} has changed since the model was fitted. Restore it, or fit again.")
    return Path(name), found


@cache
def _digest(file: Path, modified: int) -> str:
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, xxhash.xxh3_128).hexdigest()


def _snapshot(name: str, revision: str | None) -> Path:
    from huggingface_hub import snapshot_download

    def fetch(local: bool) -> Path:
        only: dict[str, Any] = {"allow_patterns": _PATTERNS, "ignore_patterns": ["*/*"]}
        return Path(snapshot_download(name, revision=revision, local_files_only=local, **only))

    with suppress(OSError, ValueError):
        if any((folder := fetch(local=True)).glob("*.safetensors")):
            return folder
    print(f"Downloading the encoder {name} from Hugging Face, once. None of your data is sent.", file=sys.stderr)
    try:
        return fetch(local=False)
    except Exception as error:  # the hub's client and its HTTP library each have errors of their own
        cause = str(error).strip().partition("\n")[0]
        raise ValueError(f"The encoder {name} is no folder, and cannot be downloaded ({cause}).") from error


@lru_cache(maxsize=2)
def load_network(kind: str, folder: Path, device: str) -> Network:
    """The model in `folder`. Only the classes that transformers ships are built."""
    import torch
    from transformers import AutoImageProcessor, AutoModel, AutoTokenizer
    from transformers.utils.logging import disable_progress_bar

    disable_progress_bar()
    safely: dict[str, Any] = {"trust_remote_code": False, "local_files_only": True}
    try:
        prepare = (AutoTokenizer if kind == "text" else AutoImageProcessor).from_pretrained(folder, **safely)
        model = AutoModel.from_pretrained(folder, use_safetensors=True, **safely)
    except (OSError, ValueError, ImportError) as error:
        cause = str(error).strip().partition("\n")[0]
        raise ValueError(f"{folder} holds no {kind} encoder that transformers can load by itself ({cause})") from error
    # A model of both text and pictures, such as CLIP, has a part for each.
    model = getattr(model, "text_model" if kind == "text" else "vision_model", model)
    model = model.to(device, torch.float32).eval()
    embed = _embed_texts if kind == "text" else _embed_pictures
    return torch.inference_mode()(lambda contents: embed(model, prepare, contents))


def _embed_texts(model: Any, tokenizer: Any, contents: list[bytes]) -> list[np.ndarray | None]:
    """The mean of a text's first tokens, at length one, as in Sentence-BERT (Reimers and Gurevych, 2019)."""
    limit = min(_MAX_TOKENS, tokenizer.model_max_length, getattr(model.config, "max_position_embeddings", _MAX_TOKENS))
    texts = [content.decode() for content in contents]
    tokens = tokenizer(texts, padding=True, truncation=True, max_length=limit, return_tensors="pt").to(model.device)
    sums = (model(**tokens).last_hidden_state * tokens["attention_mask"][..., None]).sum(dim=1)
    return list((sums / sums.norm(dim=1, keepdim=True)).cpu().numpy())


def _embed_pictures(model: Any, processor: Any, contents: list[bytes]) -> list[np.ndarray | None]:
    """A transformer's first token beside the mean of its others (Oquab et al., 2024), or a convolution's mean."""
    pictures = {at: picture for at, content in enumerate(contents) if (picture := _picture(content)) is not None}
    sizes = {at: _own_size(picture, model.config) for at, picture in pictures.items()}
    vectors: dict[int, np.ndarray] = {}
    for size in set(sizes.values()):
        alike = [at for at in pictures if sizes[at] == size]
        whole = {"size": dict(zip(("width", "height"), size)), "do_center_crop": False} if size else {}
        pixels = processor(images=[pictures[at] for at in alike], return_tensors="pt", **whole)["pixel_values"]
        states = model(pixel_values=pixels.to(model.device)).last_hidden_state.cpu().numpy()
        is_grid = states.ndim == 4
        pooled = states.mean(axis=(2, 3)) if is_grid else np.hstack([states[:, 0], states[:, 1:].mean(axis=1)])
        vectors |= dict(zip(alike, pooled))
    return [vectors.get(at) for at in range(len(contents))]


def _own_size(picture: Any, config: Any) -> tuple[int, ...] | None:
    """DINOv2 takes any number of patches, so a picture need not be cropped, and a thumbnail costs a quarter."""
    if not config.model_type.startswith("dinov2"):
        return None
    side = np.sqrt(picture.width * picture.height)
    patches = np.array(picture.size) * np.clip(side, *_SIDES) / side / config.patch_size
    return tuple(int(count) * config.patch_size for count in patches.round().clip(1, _MAX_PATCHES))


def _picture(content: bytes) -> Any:
    from PIL import Image, ImageOps

    try:
        picture: Any = Image.open(io.BytesIO(content))
        picture.draft("RGB", _SMALLEST_DECODED)
        picture = ImageOps.exif_transpose(picture)
        if picture.mode.startswith(("I", "F")):  # a microscope's 16 bits, which Pillow would clip to white
            levels = np.asarray(picture, float)
            picture = Image.fromarray((255 * (levels - levels.min()) / (np.ptp(levels) or 1)).astype(np.uint8))
        return _opaque(picture.convert("RGBA")) if picture.has_transparency_data else picture.convert("RGB")
    except Exception:  # each format's decoder has its own errors
        return None


def _opaque(picture: Any) -> Any:
    """Laid on white as a viewer shows it, or on black if all that is drawn is nearly white."""
    from PIL import Image

    pixels = np.asarray(picture)
    is_white = pixels[pixels[..., 3] > 0, :3].min(initial=255) > 230
    paper = Image.new("RGBA", picture.size, "black" if is_white else "white")
    return Image.alpha_composite(paper, picture).convert("RGB")
