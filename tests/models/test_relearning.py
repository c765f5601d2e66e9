import numpy as np

from support.labelled import PROFILES, readings_like, small_profile_judge
from wirewren.models.recall import (
    attack_recall,
    keeps_known_attacks,
    strictest_threshold,
    with_threshold,
)
from wirewren.models.relearning import Addition, relearn

HABIT = (150, 250), (0.6, 0.7)


def relearned(judge, readings, share=0.2, seed=0):
    return relearn(judge, judge.memory, [Addition(readings, 0, share)], seed, lambda *_: None)


def flagged(judge, *ranges):
    return judge.ensemble.predict(judge.features.rows_of(readings_like(200, *ranges, 9))).mean()


def test_readings_that_are_taught_as_normal_are_no_longer_flagged():
    before = small_profile_judge()
    after = relearned(before, readings_like(100, *HABIT))
    assert flagged(before, *HABIT) > 0.5 and flagged(after, *HABIT) < 0.05
    assert keeps_known_attacks(after) and after.classes == before.classes


def test_memory_is_bounded_in_rows_and_weight_and_keeps_the_first_training():
    first = judge = small_profile_judge()
    for seed in range(5):
        judge = relearned(judge, readings_like(2500, *HABIT, seed), seed=seed)
    memory = judge.memory
    assert memory.from_site.sum() < 4400
    assert memory.weights[memory.from_site].sum() < 0.45 * first.memory.weights.sum()
    assert all(map(np.array_equal, memory.subset(~memory.from_site), first.memory))
    assert judge.baseline.recalls.mean() == attack_recall(first)


def test_the_guard_sees_that_a_group_of_attacks_was_taught_away():
    sweeps = readings_like(400, *PROFILES["small sweeps"][1:], seed=3)
    assert not keeps_known_attacks(relearned(small_profile_judge(), sweeps, share=5))


def test_raising_the_threshold_again_and_again_goes_no_further_than_once():
    first = small_profile_judge()
    once = with_threshold(first, strictest_threshold(first))
    assert once.ensemble.threshold > first.ensemble.threshold
    assert 0.8 * attack_recall(first) <= attack_recall(once)
    assert strictest_threshold(once) == once.ensemble.threshold
