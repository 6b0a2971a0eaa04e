"""The simple methods that every verdict, of a study or of a sweep, sets a method against."""

from typing import Any, NamedTuple

import mvrl


class Baseline(NamedTuple):
    """`export` is the estimator's name in `mvrl`, so that a report need not import it."""

    export: str
    meaning: str

    def build(self, **settings: Any) -> Any:
        return getattr(mvrl, self.export)(**settings)


BASELINES = {
    "best_view": Baseline("BestView", "the best single view"),
    "concatenation": Baseline("Concatenation", "all views alike"),
    "spreading": Baseline("Spreading", "a graph"),
    "elastic_net": Baseline("ElasticNet", "a linear model"),
    "forest": Baseline("Forest", "a random forest"),
    "boosting": Baseline("Boosting", "boosted trees"),
}
