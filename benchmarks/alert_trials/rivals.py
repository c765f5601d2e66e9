"""Other judges for the same profiles, fitted to the same weighted rows as ours."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np
from sklearn.ensemble import HistGradientBoostingClassifier

from wirewren.daemon.detection.profiler import Judging
from wirewren.daemon.shipping.profile_lessons import FEATURES, ProfileLesson
from wirewren.daemon.shipping.profile_training import training_rows
from wirewren.models.corpus.memory import Memory
from wirewren.models.ensemble.scoring import VERDICT

Decide = Callable[[np.ndarray], np.ndarray]
_MOST_THRESHOLDS = 3


def rival(fit: Callable[[str, Memory], Decide], lessons: Sequence[ProfileLesson]) -> Judging:
    deciders = {
        name: fit(name, training_rows([each for each in lessons if each.view == name], 0))
        for name in FEATURES
    }

    def judge(view, readings, columns):
        verdicts = np.zeros(len(readings.heads), VERDICT)
        verdicts["class"] = deciders[view.name](FEATURES[view.name].rows_of(columns))
        return verdicts

    return judge


def boosting(name: str, taught: Memory) -> Decide:
    model = HistGradientBoostingClassifier(
        max_iter=200, min_samples_leaf=10, early_stopping=False, random_state=0
    )
    return model.fit(taught.rows, taught.classes, taught.weights / taught.weights.mean()).predict


def thresholds(name: str, taught: Memory) -> Decide:
    """For each sort of subject, the three limits that together make the fewest errors."""
    has_topics, rows = FEATURES[name].names[0] == "topic", taught.rows
    gains = np.where(taught.classes, taught.weights, -taught.weights)
    topics = rows[:, 0] * has_topics
    limits = {t: _best_limits(rows[topics == t], gains[topics == t]) for t in np.unique(topics)}

    def decide(some: np.ndarray) -> np.ndarray:
        found = [(some[:, 0] * has_topics == t) & _meet(some, own) for t, own in limits.items()]
        return np.any(found, axis=0)

    return decide


def _meet(rows: np.ndarray, limits: Sequence[tuple[int, int, float]]) -> np.ndarray:
    met = [sign * rows[:, column] >= limit for column, sign, limit in limits]
    return np.all([np.ones(len(rows), bool), *met], axis=0)


def _best_limits(rows: np.ndarray, gains: np.ndarray) -> list[tuple[int, int, float]]:
    """Each limit in turn is chosen anew, given the others."""
    limits: list[tuple[int, int, float]] = []
    for _ in range(4 * _MOST_THRESHOLDS):
        limits = limits[1 - _MOST_THRESHOLDS :]
        kept, options = _meet(rows, limits), []
        for column in range(rows.shape[1]):
            for sign in 1, -1:
                values, places = np.unique(sign * rows[kept, column], return_inverse=True)
                above = np.append(np.bincount(places, gains[kept])[::-1].cumsum()[::-1], 0)
                options.append(
                    (above.max(), column, sign, np.append(values, np.inf)[above.argmax()])
                )
        limits.append(max(options)[1:])
    return limits
