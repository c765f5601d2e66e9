"""Raising the thresholds of the views that alert too often."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from wirewren.daemon.learning.changes import missing_from
from wirewren.daemon.learning.trial import Episode, Trial
from wirewren.models.model import Model
from wirewren.models.recall import strictest_threshold, with_threshold

_STEPS = 3  # from a judge's own threshold to the strictest that is safe


def stricter_models(trial: Trial) -> list[Model]:
    """Return ever stricter models, or none if no threshold that matters can be raised."""
    judges, raised = trial.model.profiles or {}, {each.view for each in trial.episodes}
    steps = {
        name: np.linspace(judge.ensemble.threshold, highest, _STEPS + 1)[1:].tolist()
        for name, judge in judges.items()
        if name in raised
        and judge.memory
        and (highest := strictest_threshold(judge)) > judge.ensemble.threshold
    }
    return [
        replace(
            trial.model,
            profiles=judges
            | {n: with_threshold(judges[n], each[step]) for n, each in steps.items()},
        )
        for step in range(_STEPS if steps else 0)
    ]


def within_budget(trials: Sequence[Trial], budget: int, attacks: Sequence[Episode]) -> Trial:
    """Take the first of ever stricter trials that meets the budget, but lose none of `attacks`.

    Episodes that even the strictest lets through are taken for attacks, and don't count:
    otherwise a scan in the period would blunt the model for nothing.
    """
    missed = [len(missing_from(trial.episodes, attacks)) for trial in trials]
    safe = [trial for trial, count in zip(trials, missed, strict=True) if count <= missed[0]]
    return next(trial for trial in safe if trial.count <= safe[-1].count + budget)
