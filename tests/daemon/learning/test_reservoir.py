from collections import Counter

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from wirewren.daemon.learning.reservoir import Reservoir

ROW = np.dtype([("subject", "u8"), ("number", "i8")])


def sample_of(subjects, batches, size=10, each=3):
    rows = np.array(list(zip(subjects, range(len(subjects)), strict=True)), ROW)
    reservoir = Reservoir(ROW, size, each, seed=0)
    for part in np.array_split(rows, batches):
        reservoir.offer(part, part["subject"])
    return reservoir.rows


@given(st.lists(st.integers(0, 7), max_size=200), st.integers(1, 9))
def test_it_is_as_full_as_its_limits_allow_whatever_the_batches(subjects, batches):
    kept = sample_of(subjects, batches)
    assert len(kept) == min(10, sum(min(count, 3) for count in Counter(subjects).values()))
    assert max(Counter(kept["subject"].tolist()).values(), default=0) <= 3
    assert kept.tolist() == sample_of(subjects, 1).tolist()


def test_late_rows_have_the_same_chance_as_early_ones():
    assert 4500 < sample_of(range(10_000), 50, size=500)["number"].mean() < 5500
