"""Which points of a search space to try."""

import warnings
from collections.abc import Callable
from typing import Any

from sklearn.model_selection import ParameterGrid

from mvrl.experiment.building import Config, used_settings
from mvrl.experiment.spec import Trial, Tuning, digest

ROUND = 4  # candidates that are proposed together, so that workers can share them
RANDOM_CANDIDATES = 8
DRAWS_PER_ROUND = 100  # some draws repeat a point, or differ only in settings that the others make idle

Merit = tuple[float, float]


def search(base: Trial, tuning: Tuning, merits_of: Callable[[list[Config]], list[Merit]]) -> list[tuple[Config, Merit]]:
    """Score at most `budget` distinct points: the whole grid if it fits, else those that Optuna's TPE proposes.

    The proposals depend on the merits alone, so a resumed search, or another worker's, asks for the same points.
    """

    def identity(point: Config) -> str:
        return digest(used_settings(base.estimator(point)))

    if len(grid := ParameterGrid(tuning.space)) <= tuning.budget:
        points = list({identity(point): point for point in grid}.values())
        return list(zip(points, merits_of(points)))

    study, scored = _new_study(used_settings(base.estimator()), tuning.space), dict[str, tuple[Config, Merit]]()
    while size := min(ROUND, tuning.budget - len(scored)):
        proposed: dict[str, tuple[Config, Any]] = {}
        for _ in range(DRAWS_PER_ROUND):
            draw = study.ask()  # a repeat is left running, which steers the sampler away from it
            point = {
                key: values[draw.suggest_categorical(key, range(len(values)))] for key, values in tuning.space.items()
            }
            if (key := identity(point)) not in scored:
                proposed.setdefault(key, (point, draw))
            if len(proposed) == size:
                break
        if not proposed:
            break
        for (key, (point, draw)), merit in zip(proposed.items(), merits_of([point for point, _ in proposed.values()])):
            study.tell(draw, merit[0])
            scored[key] = (point, merit)
    return list(scored.values())


def _new_study(configured: Config, space: dict[str, list[Any]]) -> Any:
    """Its first draw has the configured settings, as far as they lie in the space."""
    import optuna

    optuna.logging.set_verbosity(optuna.logging.WARNING)
    with warnings.catch_warnings(action="ignore", category=optuna.exceptions.ExperimentalWarning):
        sampler = optuna.samplers.TPESampler(
            n_startup_trials=RANDOM_CANDIDATES, multivariate=True, constant_liar=True, seed=0
        )
    study = optuna.create_study(direction="maximize", sampler=sampler)
    study.enqueue_trial(
        {key: values.index(configured[key]) for key, values in space.items() if configured.get(key) in values}
    )
    return study
