"""Checking that the parts of a loaded model fit together, before any record depends on them."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from wirewren.feature_extraction.schema import Kind
from wirewren.models.apriori.rules import AprioriRules
from wirewren.models.birch.detector import BirchSvm
from wirewren.models.classes import CLASSES
from wirewren.models.ensemble.evidence import SIGNALS, SOURCES
from wirewren.models.ensemble.scoring import ALL
from wirewren.models.fuzzy.rules import FuzzyRules
from wirewren.models.model import Judge
from wirewren.models.numeric.arrays import NONE, Integers


def is_sound(judge: Judge, is_of_profiles: bool) -> bool:
    """Only a judge of profiles declares its features, and it also names its classes."""
    declared = judge.features.declared
    if is_of_profiles and not (judge.classes and tuple(declared or ()) == judge.features.names):
        return False
    return (is_of_profiles or declared is None) and all(_checks(judge))


def _within(indices: Integers, end: int, start: int = 0) -> bool:
    return indices.dtype == np.intp and bool(((start <= indices) & (indices < end)).all())


def _checks(judge: Judge) -> Iterator[bool]:
    ensemble, features = judge.ensemble, len(judge.features.names)
    classes = len(ensemble.labels)
    fuzzy, svm, apriori = ensemble.detectors
    names = judge.classes or CLASSES
    yield _within(ensemble.labels, len(names)) and len(ensemble.plain_probabilities) == classes
    yield len(judge.features.fields) == features
    yield all(each.categories or each.kind is not Kind.CATEGORY for each in judge.features.fields)
    yield fuzzy.class_count == svm.svm.class_count == apriori.class_count == classes
    yield 0 <= fuzzy.normal == svm.normal == apriori.normal < classes == len(svm.summaries)
    by_feature = (*fuzzy.scale, *svm.space.scale, svm.space.lengths, *apriori.binning)
    yield all(len(part) == features for part in by_feature)
    yield from _fuzzy_checks(fuzzy, features)
    yield from _svm_checks(svm)
    yield from _apriori_checks(apriori, features)
    yield ensemble.left_out in ensemble.weighings.keys() >= {ALL, *SOURCES}
    if memory := judge.memory:
        yield len(memory.columns) == features and len({part.shape[-1] for part in memory}) == 1
        yield _within(memory.classes, len(names)) and _within(memory.groups, 1 << 24)
        yield memory.from_site.dtype == bool and len(memory.known_attacks.classes) > 0
    if judge.baseline:
        groups = np.unique(memory.known_attacks.groups) if memory else None
        yield groups is not None and judge.baseline.recalls.shape == groups.shape
    for combiner, _ in ensemble.weighings.values():
        yield _within(combiner.classes, classes) and combiner.costs.shape == (classes, classes)
        yield combiner.weights.shape[1:] == combiner.biases.shape == combiner.classes.shape
        yield len(combiner.weights) <= len(SIGNALS) and combiner.normal == fuzzy.normal


def _fuzzy_checks(rules: FuzzyRules, features: int) -> Iterator[bool]:
    yield len(rules.conditions) == len(rules.classes) == len(rules.certainties)
    yield _within(rules.conditions, len(rules.terms.values), NONE)
    yield _within(rules.classes, rules.class_count) and _within(rules.terms.columns, features)


def _svm_checks(detector: BirchSvm) -> Iterator[bool]:
    svm, axes = detector.svm, len(detector.space.columns)
    yield _within(svm.axes, axes) and _within(svm.rivals, svm.class_count)
    yield svm.support_vectors.shape[1:] == svm.axes.shape == svm.ceilings.shape
    yield svm.coefficients.shape == (len(svm.rivals), len(svm.support_vectors))
    yield len(svm.intercepts) == len(svm.rivals)
    for (sizes, linear, square), _ in detector.summaries:
        yield linear.shape == square.shape == (len(sizes), axes)


def _apriori_checks(rules: AprioriRules, features: int) -> Iterator[bool]:
    measures = rules.classes, rules.supports, rules.confidences, rules.lifts
    yield all(len(part) == len(rules.conditions) for part in measures)
    yield _within(rules.conditions, len(rules.items.covers), NONE)
    yield _within(rules.classes, rules.class_count) and _within(rules.items.columns, features)
    yield rules.patterns.shape[1:] == (features, rules.items.covers.shape[1])
