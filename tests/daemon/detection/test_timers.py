from hypothesis import given
from hypothesis import strategies as st

from wirewren.daemon.detection.timers import NEVER, earliest, new_timers, set_timer
from wirewren.feature_extraction.jit import kernel


@kernel()
def set_and_look(timers, owner, due):
    set_timer(timers, owner, due)
    return earliest(timers)


@given(st.integers(2, 13), st.lists(st.tuples(st.integers(0, 99), st.integers(0, 5))))
def test_the_earliest_timer_wins_and_of_equal_ones_the_lowest_owners(owners, changes):
    timers, dues = new_timers(owners), {}
    for number, due in changes:
        dues[number % owners] = due or NEVER
        expected = min((due, owner) for owner, due in dues.items())
        found = set_and_look(timers, number % owners, due)
        assert found == expected or found[0] == expected[0] == NEVER
