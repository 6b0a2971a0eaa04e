"""From each format of saved models to the next. A migration gets every stored object's name and attributes."""

from dataclasses import replace
from typing import Any

import numpy as np

from mvrl.core.storable import Upgrade
from mvrl.data.multiview import unnamed_views
from mvrl.data.raw import numbered_columns
from mvrl.graph.diffusion import FeatureSmoother
from mvrl.linalg.correlations import variate_correlations
from mvrl.methods import reference
from mvrl.methods.missingness import MissingnessOffset
from mvrl.preprocessing.encoders import ViewEncoder
from mvrl.tasks.response import ClassResponse

FORMAT_VERSION = 3


def _own_encoders(name: str, state: dict[str, Any]) -> None:
    """In format 1 only a model from `mvrl.fit` had encoders, as dicts, and every output was a probability."""
    if "scalers_" not in state:
        return
    columns = state.pop("columns_")
    encoders = [ViewEncoder(**attributes) for attributes in state.get("encoders_", [])]
    names = [own or numbered_columns(len(scaler.factor)) for own, scaler in zip(columns, state["scalers_"])]
    plain = [ViewEncoder(view, own, own) for view, own in zip(unnamed_views(len(names)), names)]
    state["encoders_"] = encoders or plain
    if "probabilities_" in state:
        state["outputs_"] = state.pop("probabilities_")


def _class_responses(name: str, state: dict[str, Any]) -> None:
    """Until format 3 a model of classes had no response."""
    scored = ("AdaptiveFusion", "BestView", "Boosting", "Concatenation", "ElasticNet", "Forest", "Spreading")
    attribute = "response" if name == "FusedClassifier" else "response_"
    if (name in (*scored, "FusedClassifier") or attribute in state) and state.get(attribute) is None:
        state[attribute] = ClassResponse()


def _own_schema(name: str, state: dict[str, Any]) -> None:
    """Until format 3 the reader's options rode inside each encoder, and a scaler listed its outliers."""
    if dropped := {"CappedScaler": "wild", "ViewEncoder": "skipped", "EmbeddingEncoder": "skipped"}.get(name):
        state.pop(dropped, None)
    readings = [vars(encoder).pop("reading", None) for encoder in state.get("encoders_", []) if "scalers_" in state]
    if readings and readings[0]:
        options = ("task", "labels", "groups", "unlabelled", "missing", "decimal")
        state["schema_"] = {option: value for option in options if (value := readings[0].get(option)) is not None}
        tables = {readings[0].get(f"{role}_table"): role for role in ("group", "label")}
        state["schema_"]["files"] = {table: role for table, role in tables.items() if table}


def _without_rows(name: str, state: dict[str, Any]) -> None:
    """Until format 3 a model worked some facts out from its rows, and its reference held the rows themselves."""
    if "scalers_" in state:
        state |= {"has_labels_": "outputs_" in state, "ids_": state.get("ids_")}
    if name in ("CCA", "KCCA", "SparseCCA"):
        state["correlations_"] = variate_correlations(state["embeddings_"])
    if name == "Reference":
        rows, groups = state["points"], state.pop("groups")
        state |= {"neighbours": reference.NEIGHBOURS, "limits": {}}
        for pattern in reference.view_patterns(len(rows.matrices)) * (rows.n_rows >= reference.MIN_ROWS):
            able, probes = reference.with_only(rows, pattern)
            found = reference.nearest_points(probes, rows, 2, (groups[able], groups))[1] if len(able) else able
            state["limits"][pattern] = reference.distance_limit(found)


def _kernel_parts(name: str, state: dict[str, Any]) -> None:
    """Until format 3 no view was a graph, and only AdaptiveFusion had offsets for missing views, one for every view."""
    if name == "Absence":
        state["views"] = np.arange(len(state["rates"]))
    if name in ("AdaptiveFusion", "ElasticNet", "Spreading"):
        state["absence_"] = state.get("absence_") or MissingnessOffset()
    if name == "Spreading":
        state |= {"view_weights_": np.ones(len(state["kernels_"].of_view)), "graph_view_": None}
    if name == "SpectralFusion":
        state["nodes_"] = None
    if name == "RidgeClassifier":
        state["validation_score"] = state.pop("merit")


def _adaptive_parts(name: str, state: dict[str, Any]) -> None:
    """Format 1 had three graphs that weighed the views by powers, a k-NN vote apart, and no other base learner."""
    if name != "AdaptiveFusion":
        return
    from mvrl.methods.adaptive.self_training import KnnVote  # it imports the base class, which imports this module

    state["mixtures_"] = state["view_weights_"] ** np.array(state.pop("exponents_", (1, 0, 4, 1)))[:, None]
    state["smoother_"], votes = FeatureSmoother({}, {}), state.pop("votes_", None)
    state["models_"] = [(1.0, KnnVote(votes))] if votes else state.get("models_", [])
    response, ratios = state.pop("response_"), state.pop("share_ratios_", None)
    state["calibration_"] = state.get("calibration_", response)
    if ratios is not None:
        state["calibration_"] = replace(state["calibration_"], prior_ratios=ratios)
    state["use_missingness"] = len(state["absence_"].views) > 0


def _graph_weights(name: str, state: dict[str, Any]) -> None:
    """Until format 3 every view's graph after the first had one weight."""
    if name == "CombinedGraph":
        others = len(state["indexes"]) - 1
        state["weights"], state["units"] = [1.0] + [state.pop("lambda_f")] * others, [1.0] * (others + 1)


MIGRATIONS: dict[int, list[Upgrade]] = {
    1: [_own_encoders],
    2: [_own_schema, _without_rows, _class_responses, _kernel_parts, _adaptive_parts, _graph_weights],
}


def upgrade_from(version: int) -> Upgrade:
    """Every migration between that format and today's, in order."""

    def upgrade(name: str, state: dict[str, Any]) -> None:
        for step in range(version, FORMAT_VERSION):
            for migration in MIGRATIONS[step]:
                migration(name, state)

    return upgrade
