"""Public data sets by name."""

from mvrl.data.catalog.registry import LOADERS, load_dataset

__all__ = ["LOADERS", "load_dataset"]
