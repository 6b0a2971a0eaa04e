"""Model folders: a JSON description and a safetensors file of arrays. Loading runs no code from either."""

import json
import pkgutil
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load_file, save_file

import mvrl
import mvrl.methods
from mvrl.core.atomic import atomic_folder, strangers
from mvrl.core.cache import fingerprint
from mvrl.core.storable import flatten, rebuild, unknown_classes
from mvrl.methods.migrations import FORMAT_VERSION, upgrade_from

FILES = DESCRIPTION, ARRAYS = "model.json", "arrays.safetensors"


def save(model: Any, folder: str | Path) -> None:
    """Write into a new or empty folder, or in place of a saved model that is as it was written."""
    folder = Path(folder)
    refusal = f"{folder} holds something other than a saved model. Save to a new folder."
    if folder.is_file() or strangers(folder, FILES):
        raise ValueError(refusal)
    with atomic_folder(folder, FILES) as draft:
        if strangers(folder):
            try:
                _read(folder)
            except ValueError:
                raise ValueError(refusal) from None
        arrays: list[np.ndarray] = []
        state = flatten(model, arrays)
        description = {
            "format_version": FORMAT_VERSION,
            "mvrl_version": mvrl.__version__,
            "checksum": fingerprint([json.dumps(state, sort_keys=True), arrays]),
            "model": state,
        }
        (draft / DESCRIPTION).write_text(json.dumps(description))
        save_file({str(i): np.asarray(array, order="C") for i, array in enumerate(arrays)}, draft / ARRAYS)
        (draft / ARRAYS).chmod((draft / DESCRIPTION).stat().st_mode)  # safetensors ignores the umask


def load(folder: str | Path) -> Any:
    """Open a saved model, of this release or an earlier one.

    Parameters
    ----------
    folder : str or Path
        What a model's `save` wrote, or the folder `model` of a study.

    Returns
    -------
    The fitted estimator. It predicts as it did before saving.

    Examples
    --------
    >>> import tempfile, mvrl
    >>> folder = tempfile.mkdtemp()
    >>> mvrl.CCA(n_components=2).fit(mvrl.load_dataset("digits").views).save(folder)
    >>> mvrl.load(folder)
    CCA(n_components=2)
    """
    description, arrays = _read(Path(folder))
    _import_our_classes(description["model"])
    return rebuild(description["model"], arrays, upgrade_from(description["format_version"]))


def _read(folder: Path) -> tuple[dict[str, Any], list[np.ndarray]]:
    """A model's description and arrays, checked against their checksum."""
    if not (folder / DESCRIPTION).is_file():
        raise ValueError(f"{folder} is not a saved model: it has no {DESCRIPTION}.")
    damaged = f"The model in {folder} is damaged ({{}}). Copy it again, or fit it again."
    try:
        description = json.loads((folder / DESCRIPTION).read_bytes())
        if (found := description["format_version"]) > FORMAT_VERSION:
            raise ValueError(f"The model in {folder} has the newer format version {found}. Upgrade mvrl to open it.")
        stored = load_file(folder / ARRAYS)
        arrays = [stored[str(i)] for i in range(len(stored))]
        if fingerprint([json.dumps(description["model"], sort_keys=True), arrays]) != description["checksum"]:
            raise ValueError(damaged.format("its checksum does not match"))
    except (json.JSONDecodeError, UnicodeError, KeyError, TypeError, SafetensorError, FileNotFoundError) as error:
        raise ValueError(damaged.format(f"{type(error).__name__}: {error}")) from None
    return description, arrays


def _import_our_classes(state: Any) -> None:
    """Importing registers the storable classes. Exported ones come first, since most models then need no torch."""
    for name in unknown_classes(state) & set(mvrl.__all__):
        getattr(mvrl, name)
    if unknown_classes(state):
        for module in pkgutil.walk_packages(mvrl.methods.__path__, "mvrl.methods."):
            import_module(module.name)
