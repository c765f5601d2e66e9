"""Training a judge on its lesson, as far as that does no harm."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from wirewren.daemon.learning.reservoir import Reservoir
from wirewren.daemon.learning.sampling import Lesson
from wirewren.models.classes import TrafficClass
from wirewren.models.model import Judge
from wirewren.models.numeric.arrays import Flags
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
    """Return None if that costs known attacks or, where nothing is marked, changes an alert."""
    for strength in _STRENGTHS if lesson.has_marks else _STRENGTHS[:1]:
        tried = []
        for each in filter(keeps_known_attacks, _attempts(judge, lesson, strength, seed)):
            if not any(faults := (_errors(each, lesson), _side_effects(each, lesson))):
                return each
            tried.append((faults, each))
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
    """Count the marked rows that the judge gets wrong."""
    missed = sum(int((~_flags(judge, each)).sum()) for each in lesson.attacks.values())
    return missed + int(_flags(judge, lesson.confirmed).sum())


def _side_effects(judge: Judge, lesson: Lesson) -> int:
    """Count the subjects whose alerts would come or go, though nobody has marked them."""
    quiet, suspected = lesson.close_calls, lesson.suspected
    lost = np.setdiff1d(suspected.subjects, suspected.subjects[_flags(judge, suspected)])
    return len(lost) + len(np.unique(quiet.subjects[_flags(judge, quiet)]))


def _flags(judge: Judge, sample: Reservoir) -> Flags:
    return np.asarray(judge.ensemble.predict(rows_for(judge, sample.rows)) > 0)
