"""How much of the attacks in its memory an ensemble finds, and how much of that it may give up.

The limits are shares of what it found when it was first trained, so losses cannot add up.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from wirewren.models.model import Baseline, Judge
from wirewren.models.numeric.arrays import Floats

_WELL_FOUND = 0.5  # a group with less recall than this is not guarded
_KEPT_BY_THRESHOLD = 0.8  # of each group
_KEPT_BY_TRAINING = 0.5  # of each group; training again moves a group of few rows by chance
_KEPT_OVERALL = 0.95


def attack_recall(judge: Judge) -> float:
    """Return the share of remembered attack rows that is flagged, averaged over their groups."""
    return float(_recalls(judge).mean())


def baseline_of(judge: Judge) -> Baseline:
    return judge.baseline or Baseline(judge.ensemble.threshold, _recalls(judge))


def keeps_known_attacks(judge: Judge) -> bool:
    first, now = baseline_of(judge).recalls, _recalls(judge)
    is_lost = (first >= _WELL_FOUND) & (now < _KEPT_BY_TRAINING * first)
    return not is_lost.any() and bool(now.mean() >= _KEPT_OVERALL * first.mean())


def strictest_threshold(judge: Judge) -> float:
    """Return how high the threshold may go before some group of attacks begins to be lost."""
    limits = [
        np.quantile(scores, 1 - _KEPT_BY_THRESHOLD * first, weights=weights, method="inverted_cdf")
        for (scores, weights), first in zip(_groups(judge), baseline_of(judge).recalls, strict=True)
        if first >= _WELL_FOUND
    ]
    own = judge.ensemble.threshold
    return max(own, float(np.nextafter(np.float32(min(limits, default=own)), -np.inf)))


def with_threshold(judge: Judge, threshold: float) -> Judge:
    ensemble = replace(judge.ensemble, threshold=threshold)
    return replace(judge, ensemble=ensemble, baseline=baseline_of(judge))


def _recalls(judge: Judge) -> Floats:
    threshold = judge.ensemble.threshold
    return np.array([np.average(each > threshold, weights=w) for each, w in _groups(judge)], float)


def _groups(judge: Judge) -> Iterator[tuple[Floats, Floats]]:
    """Yield each group's scores and weights."""
    assert judge.memory, "only an ensemble with a memory has known attacks"
    attacks = judge.memory.known_attacks
    scores = judge.ensemble.score(attacks.rows)["score"]
    for group in np.unique(attacks.groups):
        yield scores[attacks.groups == group], attacks.weights[attacks.groups == group]
