"""A study's marker panel: how well a few markers predict, with the markers and their number chosen in each fold."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from mvrl.data.labels import hidden
from mvrl.data.multiview import MultiViewData
from mvrl.evaluation.scored import Scored
from mvrl.methods.panel import LinearModel, MarkerPanel
from mvrl.methods.stepwise import SIZES, Candidates, Selection


@dataclass(frozen=True)
class PanelAssessment:
    """`model` is fitted on all labels. `by_size` has the held-out predictions of each size of panel.

    In `held` every fold also chose its own size, among `sizes`, so it is the fair estimate for `model`.
    """

    model: MarkerPanel
    by_size: dict[int, Scored]
    held: Scored
    sizes: list[int]

    @property
    def scores(self) -> pd.DataFrame:
        """The table `panel_scores.csv`."""
        rows = [(size, held.score, *held.interval) for size, held in self.by_size.items()]
        return pd.DataFrame(rows, columns=["n_features", self.held.task.metric, "low", "high"]).round(4)


def assess_panel(model: MarkerPanel, data: MultiViewData, own: Scored) -> PanelAssessment:
    """Cross-validate a fitted panel's method on the folds and rows of `own`, the held-out predictions of another.

    One search in a fold gives the panels of every size, and all folds search one table.
    """
    task, matrices, rng = own.task, data.views, np.random.default_rng(model.random_state)
    candidates = Candidates.of(matrices, data.encoders, data.labelled, rng)
    most = min(model.n_features or SIZES[-1], len(candidates.places))
    sizes = sorted({*(size for size in SIZES if size <= most), most})
    outputs, chosen_sizes = np.zeros((len(sizes) + 1, *own.outputs.shape)), []
    for fold in own.fold_masks:
        labels = task.labels(hidden(data.y, own.rows[fold]), None, len(data), data.groups)
        selection = Selection.fit(candidates.table, labels.take(candidates.rows), model.n_features, rng)
        features = candidates.features(matrices, selection.order)
        for place, size in enumerate([*sizes, selection.size]):
            predicted = LinearModel.fit(features[:, :size], labels)(features[own.rows[fold], :size])
            outputs[place, fold] = task.for_all_classes(predicted, labels.classes, len(data.classes))
        chosen_sizes.append(selection.size)
    *by_size, held = (replace(own, outputs=each) for each in outputs)
    return PanelAssessment(model, dict(zip(sizes, by_size)), held, chosen_sizes)
