"""Public data sets by name."""

import inspect
import os
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import platformdirs

from mvrl.data.multiview import MultiViewData
from mvrl.io.catalog import loaders

LOADERS: dict[str, Callable[..., MultiViewData]] = {
    "digits": loaders.load_digit_halves,
    "course": loaders.load_course,
    "ads12": partial(loaders.load_ads, ("url", "origurl")),
    "ads13": partial(loaders.load_ads, ("url", "ancurl")),
    "ads23": partial(loaders.load_ads, ("origurl", "ancurl")),
    "fox": partial(loaders.load_news, "fox"),
    "cnn": partial(loaders.load_news, "cnn"),
    "noisy_mnist": loaders.load_noisy_mnist,
    "handwritten": loaders.load_handwritten,
    "bbcsport": loaders.load_bbcsport,
    "3sources": loaders.load_3sources,
    "100leaves": loaders.load_100leaves,
    "citeseer": loaders.load_citeseer,
    "msrc_v1": loaders.load_msrc_v1,
}


def load_dataset(name: str, data_dir: str | os.PathLike[str] | None = None, **options: Any) -> MultiViewData:
    """Load a named data set, downloading the files that `data_dir` lacks.

    Parameters
    ----------
    name : str
        As in `dataset=` of a sweep.
    data_dir : str or Path, optional
        By default `$MVRL_DATA`, else the user's cache folder. It may be read-only if it has the files.
    **options
        The set's own settings, such as `n_rows` of "noisy_mnist".

    Examples
    --------
    >>> load_dataset("digits").view_names
    ['left', 'right']
    """
    if name not in LOADERS:
        raise ValueError(f"There is no data set named {name!r}. Choose from: {', '.join(LOADERS)}.")
    loader = LOADERS[name]
    accepted = list(inspect.signature(loader).parameters)[1:]
    if unknown := sorted(options.keys() - accepted):
        raise ValueError(f"{name} has no option {unknown[0]!r}. Its options: {', '.join(accepted) or 'none'}.")
    folder = data_dir or os.environ.get("MVRL_DATA") or platformdirs.user_cache_dir("mvrl")
    return loader(Path(folder).expanduser(), **options)
