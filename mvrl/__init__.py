"""Multi-view representation learning with few labels."""

from importlib import import_module
from typing import Any

from mvrl.core.threads import set_thread_defaults

__version__ = "0.2.0"

set_thread_defaults()

# Resolved on first use, so that a command does not pay for libraries that it never needs.
_EXPORTS = {
    "CCA": "mvrl.methods.cca.linear",
    "KCCA": "mvrl.methods.cca.kcca",
    "DCCA": "mvrl.methods.neural.dcca",
    "DCCAE": "mvrl.methods.neural.dcca",
    "MDNN": "mvrl.methods.neural.mdnn",
    "MvDGAT": "mvrl.methods.neural.mvdgat",
    "ProbabilisticCCA": "mvrl.methods.cca.pcca",
    "SparseCCA": "mvrl.methods.cca.linear",
    "SpectralFusion": "mvrl.methods.adaptive.spectral",
    "AdaptiveFusion": "mvrl.methods.adaptive.estimator",
    "BestView": "mvrl.methods.baselines.kernels",
    "Concatenation": "mvrl.methods.baselines.kernels",
    "Spreading": "mvrl.methods.baselines.kernels",
    "ElasticNet": "mvrl.methods.baselines.linear",
    "Forest": "mvrl.methods.baselines.ensembles",
    "Boosting": "mvrl.methods.baselines.ensembles",
    "Adapter": "mvrl.methods.adapter",
    "MarkerPanel": "mvrl.methods.panel",
    "MLP": "mvrl.methods.neural.mlp",
    "CoGCN": "mvrl.methods.neural.co_gcn",
    "TMC": "mvrl.methods.neural.tmc",
    "Contrastive": "mvrl.methods.neural.contrastive",
    "MVAE": "mvrl.methods.neural.mvae",
    "DeepMethod": "mvrl.methods.deep",
    "GraphMethod": "mvrl.methods.graph_method",
    "MultiViewModule": "mvrl.nn.base",
    "Encoder": "mvrl.nn.perceptron",
    "Decoder": "mvrl.nn.perceptron",
    "GraphEncoder": "mvrl.nn.graph_encoder",
    "SparseAttention": "mvrl.nn.attention",
    "DiscriminantLoss": "mvrl.nn.losses",
    "discriminant_ratio": "mvrl.nn.losses",
    "total_correlation": "mvrl.nn.losses",
    "info_nce": "mvrl.methods.neural.contrastive",
    "DCCAModule": "mvrl.methods.neural.dcca",
    "DCCAEModule": "mvrl.methods.neural.dcca",
    "MDNNModule": "mvrl.methods.neural.mdnn",
    "MvDGATModule": "mvrl.methods.neural.mvdgat",
    "KNNGraph": "mvrl.graph.neighbours",
    "GraphView": "mvrl.data.graph",
    "MultiViewData": "mvrl.data.multiview",
    "Study": "mvrl.study.study",
    "feature_importance": "mvrl.evaluation.importance",
    "check_method": "mvrl.methods.contract",
    "method_checks": "mvrl.methods.contract",
    "load": "mvrl.methods.persistence",
    "load_dataset": "mvrl.io.catalog",
    "load_history": "mvrl.experiment.results",
    "load_model": "mvrl.experiment.results",
    "load_predictions": "mvrl.experiment.results",
    "load_results": "mvrl.experiment.results",
    "on_epoch": "mvrl.core.epochs",
    "read_data": "mvrl.io.read",
    "run_study": "mvrl.study.running",
}

__all__ = sorted(_EXPORTS)


def __getattr__(name: str) -> Any:
    if name not in _EXPORTS:
        raise AttributeError(f"module 'mvrl' has no attribute {name!r}")
    return getattr(import_module(_EXPORTS[name]), name)


def __dir__() -> list[str]:
    return __all__
