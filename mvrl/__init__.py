"""Multi-view representation learning with few labels."""

from importlib import import_module
from typing import Any

from mvrl.core.threads import set_thread_defaults

set_thread_defaults()

# Resolved on first use, so that a command does not pay for libraries that it never needs.
_EXPORTS = {
    "CCA": "mvrl.methods.cca",
    "KCCA": "mvrl.methods.kcca",
    "DCCA": "mvrl.methods.dcca",
    "DCCAE": "mvrl.methods.dccae",
    "MDNN": "mvrl.methods.mdnn",
    "MvDGAT": "mvrl.methods.mvdgat",
    "ProbabilisticCCA": "mvrl.methods.pcca",
    "SparseCCA": "mvrl.methods.scca",
    "SpectralFusion": "mvrl.methods.spectral",
    "AdaptiveFusion": "mvrl.methods.adaptive",
    "BestView": "mvrl.methods.best_view",
    "Concatenation": "mvrl.methods.concatenation",
    "Spreading": "mvrl.methods.spreading",
    "ElasticNet": "mvrl.methods.elastic_net",
    "Forest": "mvrl.methods.forest",
    "Boosting": "mvrl.methods.boosting",
    "MLP": "mvrl.methods.mlp",
    "CoGCN": "mvrl.methods.co_gcn",
    "TMC": "mvrl.methods.tmc",
    "Contrastive": "mvrl.methods.contrastive",
    "MVAE": "mvrl.methods.mvae",
    "MultiViewModule": "mvrl.nn.base",
    "Encoder": "mvrl.nn.perceptron",
    "DCCAModule": "mvrl.nn.modules",
    "DCCAEModule": "mvrl.nn.modules",
    "MDNNModule": "mvrl.nn.modules",
    "MvDGATModule": "mvrl.nn.modules",
    "KNNGraph": "mvrl.graph.knn",
    "MultiViewData": "mvrl.data.multiview",
    "Study": "mvrl.study.study",
    "feature_importance": "mvrl.evaluation.importance",
    "check_method": "mvrl.methods.contract",
    "method_checks": "mvrl.methods.contract",
    "load": "mvrl.methods.persistence",
    "load_dataset": "mvrl.io.catalog",
    "load_predictions": "mvrl.experiment.predictions",
    "load_results": "mvrl.experiment.store",
    "on_epoch": "mvrl.core.epochs",
    "read_data": "mvrl.io.reading.read",
    "run_study": "mvrl.study.running",
}

__all__ = sorted(_EXPORTS)


def __getattr__(name: str) -> Any:
    if name not in _EXPORTS:
        raise AttributeError(f"module 'mvrl' has no attribute {name!r}")
    return getattr(import_module(_EXPORTS[name]), name)


def __dir__() -> list[str]:
    return __all__
