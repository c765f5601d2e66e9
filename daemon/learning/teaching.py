"""Training a judge on its lesson, as far as that loses no known attack."""

from __future__ import annotations

from wirewren.daemon.learning.sampling import Lesson
from wirewren.models.classes import TrafficClass
from wirewren.models.model import Judge
from wirewren.models.recall import baseline_of, keeps_known_attacks, with_threshold
from wirewren.models.relearning import Addition, relearn

_FEWEST_READINGS = 20  # with fewer, and no mark, training again would add only chance
# Weights, as shares of all that the judge first learned from.
_SITE_SHARE, _CONFIRMED_SHARE, _MARKED_TRUE_SHARE = 0.2, 0.1, 0.05
_STRENGTHS = (1.0, 0.5, 0.25, 0.1)  # of what is taught as normal, tried in turn


def is_for_view(lesson: Lesson) -> bool:
    """Say whether a view has anything to learn."""
    is_marked = any(len(each.rows) for each in (lesson.confirmed, *lesson.attacks.values()))
    return is_marked or len(lesson.ordinary.rows) >= _FEWEST_READINGS


def is_for_ensemble(judge: Judge, lesson: Lesson) -> bool:
    """An ensemble of connections is slow to train, so that waits until a mark contradicts it."""
    marked = {TrafficClass.normal: lesson.confirmed, **lesson.attacks}
    return any(
        ((judge.ensemble.predict(judge.features.matrix(each.rows)) > 0) != (truth > 0)).any()
        for truth, each in marked.items()
    )


def taught(judge: Judge, lesson: Lesson, seed: int) -> Judge | None:
    """Return None if even a light lesson would cost known attacks."""
    assert judge.memory
    attacks = [Addition(rows.rows, n, _MARKED_TRUE_SHARE) for n, rows in lesson.attacks.items()]
    for attempt, strength in enumerate(_STRENGTHS):
        additions = [
            Addition(lesson.ordinary.rows, TrafficClass.normal, strength * _SITE_SHARE),
            Addition(lesson.confirmed.rows, TrafficClass.normal, strength * _CONFIRMED_SHARE),
            *attacks,
        ]
        trained = relearn(judge, judge.memory, additions, seed ^ attempt, lambda *_: None)
        trained = with_threshold(trained, baseline_of(judge).threshold)
        if keeps_known_attacks(trained):
            return trained
    return None
