"""Goes once mvrl/predict.py imports this from `config`."""

from mvrl.experiment.config import load_data

__all__ = ["load_data"]
