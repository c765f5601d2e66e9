"""Training a judge on its lesson, as far as that does no harm."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

import numpy as np

from wirewren.daemon.learning.reservoir import Reservoir
from wirewren.daemon.learning.sampling import Lesson
from wirewren.models.classes import TrafficClass
from wirewren.models.model import Judge
from wirewren.models.recall import baseline_of, keeps_known_attacks, with_threshold
from wirewren.models.relearning import Addition, relearn, rows_for

_FEWEST_READINGS = 20  # with fewer, and no mark, training again would add only chance
# Weights, as shares of all that the judge first learned from.
_SITE_SHARE, _CONFIRMED_SHARE, _MARKED_TRUE_SHARE = 0.2, 0.1, 0.05
_STRENGTHS = (1.0, 0.5, 0.25, 0.1)  # of what is taught as normal, tried in turn
_ATTEMPTS = 3  # at each, since chance moves the close calls


def is_for_view(lesson: Lesson) -> bool:
    """Say whether a view has anything to learn."""
    return lesson.has_marks or len(lesson.ordinary.rows) >= _FEWEST_READINGS


def is_for_ensemble(judge: Judge, lesson: Lesson) -> bool:
    """An ensemble of connections is slow to train, so that waits until a mark contradicts it."""
    return _errors(judge, lesson) > 0


def taught(judge: Judge, lesson: Lesson, seed: int) -> Judge | None:
    """Return None if that costs known attacks or, where nothing is marked, adds any alert."""
    for strength in _STRENGTHS if lesson.has_marks else _STRENGTHS[:1]:
        tried = []
        for each in filter(keeps_known_attacks, _attempts(judge, lesson, strength, seed)):
            if not (errors := _errors(each, lesson)):
                return each
            tried.append((errors, each))
        if tried and lesson.has_marks:
            return min(tried, key=lambda attempt: attempt[0])[1]
    return None


def _attempts(judge: Judge, lesson: Lesson, strength: float, seed: int) -> Iterator[Judge]:
    assert judge.memory
    additions = [
        Addition(lesson.ordinary.rows, TrafficClass.normal, strength * _SITE_SHARE),
        Addition(lesson.confirmed.rows, TrafficClass.normal, strength * _CONFIRMED_SHARE),
        *(Addition(each.rows, truth, _MARKED_TRUE_SHARE) for truth, each in lesson.attacks.items()),
    ]
    for attempt in range(_ATTEMPTS):
        trained = relearn(judge, judge.memory, additions, seed ^ attempt, lambda *_: None)
        yield with_threshold(trained, baseline_of(judge).threshold)


def _errors(judge: Judge, lesson: Lesson) -> int:
    def count(samples: Iterable[Reservoir], is_attack: bool) -> int:
        classes = (judge.ensemble.predict(rows_for(judge, each.rows)) for each in samples)
        return sum(int(np.count_nonzero((each > 0) != is_attack)) for each in classes)

    false_alarms = count((lesson.confirmed, lesson.close_calls), is_attack=False)
    return false_alarms + count(lesson.attacks.values(), is_attack=True)
