"""Weighing profile lessons, and training a judge for each view on them."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from wirewren.daemon.detection.kinds import VIEWS
from wirewren.daemon.shipping.exhibits import GENERATED
from wirewren.daemon.shipping.profile_lessons import FEATURES, ProfileLesson
from wirewren.models.corpus.memory import Memory
from wirewren.models.model import Judge
from wirewren.models.numeric.arrays import Floats, Integers, Matrix
from wirewren.models.training import fit_ensemble

PARAMETERS: dict[str, Any] = {
    "balance": 0.5,
    "unseen_share": 0.05,
    "predetection": False,
    "fuzzy__max_rules": 32,
    "fuzzy__max_conditions": 4,
    "fuzzy__rounds": 2,
    "fuzzy__sample_size": 5000,
    "svm__normal_clusters": 900,
    "svm__attack_clusters": 400,
    "svm__gamma": 0.25,
    "svm__C": 30.0,
    "svm__fraction_length": 1.0,
    "svm__min_relevance": 0.0,
    "svm__size_power": 0.6,
    "svm__efold_length": 0.35,
    "apriori__max_rules": 100,
    "apriori__min_confidence": 0.95,
    "apriori__min_support": 0.003,
    "apriori__min_rows": 8,
    "apriori__level_width": 200,
    "apriori__max_patterns": 1,
}
_MOST_ROWS = 40  # of one lesson
_EARLIEST = 16  # of an attack, readings this many times smaller than its largest are still taught
# Recordings together weigh as much as generated instances, but one is worth at most so many.
_REAL = (16, 8)  # of ordinary work, and of attacks
# All ordinary work weighs this much beside all attacks: more where attacks often look like it.
_ORDINARY = {"scan": 1.3, "guessing": 1.0, "flood": 2.0, "beacon": 4.0, "paths": 2.0}
_ESTABLISHED = 64  # check-ins
_LESSER = 0.3
# Every site has much that resembles these, so a narrow verdict is more often wrong than right.
_EVERYDAY, _THRESHOLD = ("scan", "flood", "guessing", "beacon"), 0.6
_REMEMBERED = 3000  # rows that the model keeps for `learn`


def training_rows(lessons: Sequence[ProfileLesson], seed: int) -> Memory:
    """Each attack counts the same, and ordinary work by the root of its number of subjects."""
    random = np.random.default_rng(seed)
    names = sorted({(lesson.group, lesson.is_attack) for lesson in lessons})
    parts = []
    for lesson in lessons:
        kept, weights = _thinned(_shares(lesson), random)
        weights *= 1.0 if lesson.is_attack else min(len(set(lesson.profiles.tolist())), 16) ** 0.5
        weights *= _worth(lesson, lesson.rows[kept])
        labels = lesson.is_attack, names.index((lesson.group, lesson.is_attack))
        classes, groups = (np.full(len(kept), label, np.intp) for label in labels)
        parts.append(Memory.of(lesson.rows[kept], classes, weights, groups))
    taught = Memory(*(np.concatenate(each, axis=-1) for each in zip(*parts, strict=True)))
    is_real = np.repeat(
        [each.publisher != GENERATED for each in lessons], [len(p.classes) for p in parts]
    )
    for label, most in enumerate(_REAL):
        real, generated = (
            taught.weights[(taught.classes == label) & side].sum() for side in (is_real, ~is_real)
        )
        taught.weights[(taught.classes == label) & is_real] *= np.clip(
            generated / max(real, 1), 1, most
        )
    totals = np.bincount(taught.classes, taught.weights)
    return taught._replace(
        weights=taught.weights
        * (np.array([_ORDINARY.get(lessons[0].view, 1.5), 1]) / totals)[taught.classes]
    )


def train_view(name: str, lessons: Sequence[ProfileLesson], seed: int) -> Judge:
    own = [lesson for lesson in lessons if lesson.view == name]
    classes, taught = ("normal", VIEWS[name][0].name), training_rows(own, seed)
    counts = Counter(classes[label] for label in taught.classes.tolist())
    memory = taught.thinned(np.random.default_rng(seed), _REMEMBERED)
    with threadpool_limits(1):  # sums over several threads would depend on their number
        ensemble, parameters = fit_ensemble(
            FEATURES[name], PARAMETERS, taught, seed, lambda *_: None
        )
    ensemble = replace(ensemble, threshold=_THRESHOLD * (name in _EVERYDAY))
    return Judge(FEATURES[name], ensemble, parameters, dict(counts), memory, classes)


def _worth(lesson: ProfileLesson, rows: Matrix) -> Floats | float:
    """A real beacon goes on, so a short recording of one says little.

    One to an inside host has the lowest severity, so to mistake ordinary polling costs less.
    """
    if lesson.view != "beacon":
        return 1.0
    if lesson.is_attack:
        return math.sqrt(min(lesson.sizes.max() / _ESTABLISHED, 1.0))
    return np.where(rows[:, FEATURES["beacon"].names.index("is_inside")], _LESSER, 1.0)


def _shares(lesson: ProfileLesson) -> Floats:
    """An attack's first readings look like anything, and one that is flagged is enough."""
    _, profiles, readings = np.unique(lesson.profiles, return_inverse=True, return_counts=True)
    shares = readings[profiles] ** -0.5
    if lesson.is_attack:
        shares *= lesson.sizes**0.5 * (lesson.sizes * _EARLIEST >= lesson.sizes.max())
    return np.asarray(shares / shares.sum())


def _thinned(shares: Floats, random: np.random.Generator) -> tuple[Integers, Floats]:
    chance = np.minimum(shares * _MOST_ROWS, 1.0)
    kept = np.flatnonzero(random.random(len(shares)) < chance)
    return kept, shares[kept] / chance[kept]
