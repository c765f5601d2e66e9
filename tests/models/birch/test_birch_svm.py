import numpy as np
import pytest

from support.labelled import FEATURES, KINDS, examples, records_like
from wirewren.models.birch.classifier import BirchSvmClassifier
from wirewren.models.classes import TrafficClass

LEARNER = BirchSvmClassifier(normal_clusters=100, attack_clusters=30)


def learn(classes=range(5)):
    taught = examples()
    return LEARNER.learn(taught[np.isin(taught.classes, classes)], np.random.default_rng(0))


@pytest.mark.parametrize("classes", [range(5), (0, 2), (0, 1, 4)])
def test_the_fast_svm_equals_scikit_learns(classes):
    detector = learn(classes)
    machine, axes = LEARNER.fit_machine(detector.space, detector.summaries)
    machine.decision_function_shape = "ovo"
    points = detector.space.points(examples(seed=1).rows)
    points = (points + np.roll(points, 1, axis=0)) / 2  # mixtures lie near the boundaries
    inside = points[:, axes].clip(0, detector.svm.ceilings)
    expected = machine.decision_function(inside).reshape(len(points), -1).T
    sign = -1 if len(classes) == 2 else 1
    assert detector.svm.decisions(points) == pytest.approx(sign * expected, abs=1e-4)
    clear = abs(expected).min(axis=0) > 1e-4
    assert np.array_equal(detector.svm.predict(points)[clear], machine.predict(inside)[clear])


def test_novelty_is_the_distance_to_the_nearest_normal_cluster():
    detector, rows = learn(), examples(seed=1).rows
    clusters = detector.summaries[0].clusters
    squares = ((detector.space.points(rows)[:, None] - clusters.centroids) ** 2).sum(axis=2)
    squares += detector.rarity_cost * np.log(clusters.sizes.max() / clusters.sizes)
    assert detector.evidence(rows).novelty ** 2 == pytest.approx(squares.min(axis=1), abs=1e-4)


def test_a_feature_that_says_nothing_is_dropped_from_the_svm_but_not_from_novelty():
    detector = learn()
    kept = {FEATURES.names[column] for column in detector.space.columns[detector.svm.axes]}
    assert "flag" in kept and "urgent" not in kept
    plain, odd = (FEATURES.matrix(records_like(50, urgent=n)) for n in (0, 1))
    assert detector.evidence(odd).novelty.min() > detector.evidence(plain).novelty.max()


def test_a_flood_far_beyond_the_training_range_is_still_a_flood():
    huge = records_like(20, **{**KINDS["neptune"][2], "count": 65_000})
    assert set(learn().predict(FEATURES.matrix(huge))) == {TrafficClass.dos}
