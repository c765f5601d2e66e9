import itertools

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from wirewren.daemon.learning.coverage import LONGEST_PAUSE, Coverage

TICK = LONGEST_PAUSE // 4
connections = st.lists(st.tuples(st.integers(0, 80), st.integers(0, 9)), min_size=1, max_size=5)


@given(st.lists(connections, min_size=1, max_size=4))
def test_only_long_pauses_are_left_out_in_any_order_of_batches(batches):
    coverage, busy = Coverage(), set()
    for batch in batches:
        starts, lengths = np.array(batch).T
        coverage.add(starts * TICK, (starts + lengths) * TICK)
        busy.update(*(range(start, start + length + 1) for start, length in batch))
    steps = [later - earlier for earlier, later in itertools.pairwise(sorted(busy))]
    assert coverage.length == sum(step for step in steps if step <= 4) * TICK
