from collections import Counter

from hypothesis import given
from hypothesis import strategies as st

from wirewren.daemon.detection.habits import contacts
from wirewren.daemon.detection.habits.contacts import MEMORY, MOST_VISITS, mix, new_contacts
from wirewren.feature_extraction.jit import kernel


@kernel()
def visit(cells, thing, now):
    cell = contacts.contact(cells, mix(1, thing), now)
    return contacts.visit(cell, now), cell.first


@kernel()
def visits_to(cells, thing):
    return contacts.visits_to(cells, mix(1, thing))


@given(st.lists(st.integers(0, 30)))
def test_with_room_it_remembers_what_a_dictionary_does(things):
    cells, first, last = new_contacts(1 << 12), {}, {}
    for now, thing in enumerate(things, 1):
        assert visit(cells, thing, now) == (last.get(thing, 0), first.setdefault(thing, now))
        last[thing] = now
    assert [visits_to(cells, n) for n in range(31)] == [Counter(things)[n] for n in range(31)]


def test_what_goes_unused_for_a_month_is_new_again():
    cells = new_contacts(64)
    visit(cells, 5, 1)
    assert visit(cells, 5, MEMORY) == (1, 1)
    assert visit(cells, 5, 2 * MEMORY) == (0, 2 * MEMORY)


def test_things_seen_once_do_not_displace_one_that_recurs():
    cells = new_contacts(4)
    for now in 1, 2:
        visit(cells, 0, now)
    for thing in range(1, 1000):
        assert visit(cells, thing, 2 + thing)[0] == 0
    assert visit(cells, 0, 2000) == (2, 1)


def test_visits_do_not_wrap_round():
    cells = new_contacts(4)
    for _ in range(MOST_VISITS + 5):
        visit(cells, 1, 1)
    assert visits_to(cells, 1) == MOST_VISITS
