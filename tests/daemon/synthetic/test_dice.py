from hypothesis import given
from hypothesis import strategies as st

from wirewren.daemon.synthetic.dice import BEYOND, UNFAMILIAR_PORTS, Dice


@given(st.integers(), st.integers(6, 1000), st.integers(0, 10_000))
def test_unfamiliar_dice_draw_outside_the_range_but_not_far(seed, low, width):
    dice, high = Dice(seed), low + width
    assert low <= dice.size(low, high) <= high
    assert dice.port((22, 80), 0.5) not in UNFAMILIAR_PORTS
    dice.unfamiliar = True
    size = dice.size(low, high)
    assert low // BEYOND <= size < low or high < size <= (high + 1) * BEYOND
    assert dice.size(low, high, least=low) > high
    assert dice.size(low, high, most=high) < low
    assert dice.port((22, 80), 0.5) in UNFAMILIAR_PORTS
    with dice.familiar():
        assert dice.port((22,)) == 22
    assert dice.unfamiliar
