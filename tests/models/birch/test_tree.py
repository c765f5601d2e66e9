import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from wirewren.models.birch.tree import CFTree


def cloud(count, seed=0):
    random = np.random.default_rng(seed)
    points = random.integers(0, 4, (count, 5)) + random.normal(0, 0.05, (count, 5))
    return points.astype(np.float32), random.integers(1, 4, count).astype(float)


def grown(points, weights, cuts=(), **settings):
    tree = CFTree(points.shape[1], **settings)
    for piece, piece_weights in zip(np.split(points, cuts), np.split(weights, cuts), strict=True):
        tree.add(piece, piece_weights)
    return tree.summary()


@given(st.integers(0, 99), st.integers(1, 300), st.integers(2, 20), st.floats(0, 1))
def test_nothing_is_lost_and_no_limit_is_passed(seed, max_clusters, branching, threshold):
    points, weights = cloud(400, seed)
    clusters, risen = grown(
        points, weights, threshold=threshold, max_clusters=max_clusters, branching=branching
    )
    assert len(clusters.sizes) <= max_clusters
    assert clusters.sizes.sum() == weights.sum()
    assert clusters.linear_sums.sum(axis=0) == pytest.approx(weights @ points)
    assert clusters.square_sums.sum(axis=0) == pytest.approx(weights @ points.astype(float) ** 2)
    assert risen >= threshold and clusters.radii.max() <= risen + 1e-5


@given(st.lists(st.integers(0, 600), max_size=5).map(sorted))
def test_pieces_give_the_same_tree_as_the_whole(cuts):
    whole, pieces = (grown(*cloud(600), at, max_clusters=40) for at in ([], cuts))
    assert whole.threshold == pieces.threshold
    assert all(map(np.array_equal, whole.clusters, pieces.clusters))


def test_well_separated_groups_become_one_cluster_each():
    centres = 10 * np.eye(4, dtype=np.float32)
    noise = np.random.default_rng(0).normal(0, 0.05, (400, 4)).astype(np.float32)
    summary = grown(np.tile(centres, (100, 1)) + noise, np.ones(400), threshold=0.5)
    assert summary.clusters.centroids == pytest.approx(centres, abs=0.03)


def test_a_far_point_does_not_vanish_into_a_large_cluster():
    points = np.array([[0.0], [5.0]], np.float32)
    assert len(grown(points, np.array([1e6, 1]), threshold=0.5).clusters.sizes) == 2


def test_summaries_of_partitions_merge_and_can_be_continued():
    tree = CFTree(5, max_clusters=60)
    for seed in (1, 2):
        tree.merge(grown(*cloud(500, seed), max_clusters=50))
    tree.add(*cloud(500, 3))
    clusters, threshold = tree.summary()
    assert clusters.sizes.sum() == sum(cloud(500, seed)[1].sum() for seed in (1, 2, 3))
    assert len(clusters.sizes) <= 60 and clusters.radii.max() <= threshold + 1e-5


def test_points_of_another_width_are_refused():
    with pytest.raises(ValueError, match="axes"):
        CFTree(3).add(*cloud(2))
