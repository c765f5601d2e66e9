import itertools

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from wirewren.models.apriori.counting import Query, local_counter, make_partition
from wirewren.models.apriori.items import Binning, list_items
from wirewren.models.apriori.levels import frequent_itemsets, next_candidates
from wirewren.models.arrays import NONE

BINNING = Binning(np.zeros(4, np.intp), np.tile(np.float32([1, 2]), (4, 1)))
ITEMS = list_items(BINNING, concepts=None)  # item 3c + v: column c has the value v
tables = arrays(np.float32, st.tuples(st.integers(1, 150), st.just(4)), elements=st.integers(0, 2))


def counter(rows, classes, weights, pieces=1):
    parts = np.array_split(np.arange(len(rows)), pieces)
    return local_counter(
        make_partition(ITEMS, BINNING.bins(rows[part]), classes[part], weights[part], 2)
        for part in parts
    )


def holders(rows, itemset):
    return np.all([rows[:, item // 3] == item % 3 for item in itemset if item != NONE], axis=0)


@given(tables, st.integers(1, 30), st.integers(1, 4))
def test_apriori_equals_brute_force_for_any_partitioning(rows, min_weight, pieces):
    weights = 1.0 + np.arange(len(rows)) % 5
    count = counter(rows, np.arange(len(rows)) % 2, weights, pieces)
    mined = {
        tuple(itemset): weight
        for itemsets, held in frequent_itemsets(count, 12, min_weight, 4)
        for itemset, weight in zip(itemsets.tolist(), held, strict=True)
    }
    every = (s for size in range(1, 5) for s in itertools.combinations(range(12), size))
    weighed = {itemset: weights @ holders(rows, itemset) for itemset in every}
    assert mined == {itemset: held for itemset, held in weighed.items() if held >= min_weight}


@given(tables)
def test_covered_rows_are_left_out_of_the_target_class_only(rows):
    classes = np.arange(len(rows)) % 2
    itemsets, covered = np.array([[0, NONE], [0, 4], [5, 9]]), np.array([[3, NONE], [1, 8]])
    counts = counter(rows, classes, np.ones(len(rows)))(Query(itemsets, 1, covered))
    left = (classes == 0) | ~(holders(rows, covered[0]) | holders(rows, covered[1]))
    expected = [np.bincount(classes[left & holders(rows, s)], minlength=2) for s in itemsets]
    assert np.array_equal(counts.rows, expected) and np.array_equal(counts.weights, expected)


def test_a_candidate_needs_all_its_subsets():
    pairs = np.array([[1, 2], [1, 3], [1, 4], [2, 3]])
    assert next_candidates(pairs).tolist() == [[1, 2, 3]]
