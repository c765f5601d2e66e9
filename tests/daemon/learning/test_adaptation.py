from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from support.labelled import (
    PROFILES,
    labelled_table,
    quick_model,
    readings_like,
    small_model,
    small_profile_judge,
)
from support.periods import (
    MONITOR,
    SCANNER,
    SERVER,
    adapted,
    capture,
    polling,
    port_scan,
    requests,
)
from wirewren.daemon.alerts.store import Stored
from wirewren.daemon.learning import teaching
from wirewren.daemon.learning.budget import stricter_models, within_budget
from wirewren.daemon.learning.sampling import Lesson
from wirewren.daemon.scorer import Scorer
from wirewren.daemon.shipped import SHIPPED_MODEL
from wirewren.daemon.shipping.exhibits import records_of_traffic
from wirewren.daemon.synthetic import scenarios
from wirewren.daemon.synthetic.dice import Dice
from wirewren.daemon.synthetic.intrusions import guess
from wirewren.daemon.synthetic.logins import Ftp
from wirewren.daemon.synthetic.scene import Scene
from wirewren.feature_extraction.schema.table import RecordTable
from wirewren.models.model_file import load_model, save_model
from wirewren.models.recall import attack_recall, keeps_known_attacks, with_threshold

pytestmark = pytest.mark.lengthy(120)
SHIPPED = load_model(SHIPPED_MODEL)


@pytest.fixture(scope="module")
def monday(tmp_path_factory):
    return capture(tmp_path_factory.mktemp("days") / "monday.pcap", polling(), port_scan())


@pytest.fixture(scope="module")
def unattended(monday):
    return adapted(monday)


def subjects(alerts):
    return {alert.subject for alert in alerts}


def raised(trial):
    return subjects(each.alert for each in trial.episodes)


def alert_of(result, host):
    return next(alert for alert in result.suspects if alert.subject == host)


def test_unattended_it_loses_nothing_and_leaves_idle_judges_alone(unattended):
    assert subjects(unattended.suspects) == raised(unattended.after) == {MONITOR, SCANNER}
    assert not (unattended.confirmed or unattended.gained or unattended.lost)
    old, new = unattended.before.model, unattended.model
    assert new.sensor is old.sensor and new.flows is old.flows
    assert new.profiles["guessing"] is old.profiles["guessing"]


def test_it_lists_what_a_confirmation_loses_and_what_a_retrained_judge_gains(monday, unattended):
    result = adapted(monday, normal_ids={alert_of(unattended, MONITOR).id})
    assert subjects(result.lost) == {MONITOR} and not (result.gained or result.still_raised)

    judge = SHIPPED.profiles["scan"]
    scores = judge.ensemble.score(judge.memory.rows)["score"]
    deaf = SHIPPED.profiles | {"scan": with_threshold(judge, float(scores.max()) + 50)}
    marks = [Stored(alert_of(unattended, SCANNER), True)]
    crowd = [scenarios.build("browsing", seed) for seed in range(12)]
    busy = capture(monday.with_name("busy.pcap"), port_scan(), *crowd)
    result = adapted(busy, replace(SHIPPED, profiles=deaf), marks=marks)
    assert SCANNER in subjects(result.gained) - raised(result.before)


def test_an_episode_marked_true_is_taught_as_an_attack(monday, unattended):
    result = adapted(monday, marks=[Stored(alert_of(unattended, SCANNER), True)], all_normal=True)
    memory = result.model.profiles["scan"].memory
    assert set(memory.classes[memory.from_site]) == {0, 1} and raised(result.after) == {SCANNER}


def test_another_sensors_marks_change_nothing(monday, unattended):
    marks = [Stored(replace(a, origin={"host": "far"}), False) for a in unattended.suspects]
    assert adapted(monday, marks=marks).model.version == unattended.model.version


def test_all_normal_leaves_out_a_break_in_and_the_guessing_before_it(tmp_path):
    scene = Scene(Dice("break-in"))
    login = Ftp(scene, scene.host(SCANNER), scene.host(SERVER))
    guess(login, 80, at_once=2, per_connection=3, succeeds=True)
    result = adapted(capture(tmp_path / "day.pcap", scene.traffic(), polling()), all_normal=True)
    assert {alert.signature_id for alert in result.suspects} == {1990021, 1990022}
    assert subjects(result.confirmed) == {MONITOR} and "guessing" not in result.lessons


def test_a_confirmed_exploit_retrains_its_ensemble_and_no_other_sensors_mark_does(tmp_path):
    viewer = requests(MONITOR, "/view?file=../../../etc/passwd", 12)
    path = capture(tmp_path / "day.pcap", viewer)
    (alert,) = (first := adapted(path)).suspects
    assert alert.kind == "exploit" and "sensor" not in first.lessons
    foreign = Stored(replace(alert, origin={"host": "far"}), False)
    assert "sensor" not in adapted(path, marks=[foreign]).lessons
    assert "sensor" not in adapted(path, marks=[Stored(alert, True)]).lessons
    few = SHIPPED.sensor.memory.thinned(np.random.default_rng(0), 4000)  # to train quickly
    model = replace(SHIPPED, sensor=replace(SHIPPED.sensor, memory=few))
    result = adapted(path, model, marks=[Stored(alert, False)])
    assert not result.after.episodes and "flows" not in result.lessons
    assert keeps_known_attacks(result.model.sensor)


def test_learning_again_and_again_erodes_nothing_and_stays_bounded(monday, unattended):
    first = model = SHIPPED
    marks = [Stored(alert_of(unattended, MONITOR), False)]
    for seed in range(4):
        result = adapted(monday, model, alerts_per_day=0, marks=marks, seed=seed)
        model = result.model
        assert raised(result.after) == {SCANNER}
    old, new = first.profiles["scan"], model.profiles["scan"]
    assert attack_recall(new) >= 0.8 * attack_recall(old) and new.baseline.recalls.mean() == (
        attack_recall(old)
    )
    assert np.array_equal(new.memory.known_attacks.columns, old.memory.known_attacks.columns)


def test_a_lesson_is_lightened_or_refused_rather_than_cost_known_attacks(monkeypatch):
    judge, sweeps = small_profile_judge(), readings_like(400, *PROFILES["small sweeps"][1:], seed=3)
    lesson = Lesson.of(sweeps.dtype, [1], len(sweeps), 1, 0)
    lesson.confirmed.offer(sweeps, np.arange(len(sweeps), dtype=np.uint64))
    monkeypatch.setattr(teaching, "_CONFIRMED_SHARE", 0.8)
    trained = teaching.taught(judge, lesson, 0)
    share = trained.memory.weights[trained.memory.from_site].sum() / judge.memory.weights.sum()
    assert keeps_known_attacks(trained) and share < 0.5
    monkeypatch.setattr(teaching, "_CONFIRMED_SHARE", 50)
    assert teaching.taught(judge, lesson, 0) is None


@pytest.mark.parametrize(
    ("sample", "turned"), [("close_calls", "large sweeps"), ("suspected", "crawling")]
)
def test_without_marks_a_judge_may_neither_gain_nor_lose_an_alert(sample, turned):
    judge, browsing = small_profile_judge(), readings_like(50, *PROFILES["browsing"][1:], seed=3)
    lesson, keys = Lesson.of(browsing.dtype, [1], 100, 1, 0), np.arange(50, dtype=np.uint64)
    lesson.ordinary.offer(browsing, keys)
    lesson.close_calls.offer(browsing, keys)
    assert teaching.taught(judge, lesson, 0).memory.from_site.sum() == 50
    getattr(lesson, sample).offer(readings_like(50, *PROFILES[turned][1:]), keys + 50)
    assert teaching.taught(judge, lesson, 0) is None


def test_only_views_that_alert_get_a_stricter_threshold(unattended):
    judges = SHIPPED.profiles | {"scan": with_threshold(SHIPPED.profiles["scan"], -30.0)}
    models = stricter_models(replace(unattended.before, model=replace(SHIPPED, profiles=judges)))
    thresholds = [model.profiles["scan"].ensemble.threshold for model in models]
    assert len(thresholds) > 1 and thresholds == sorted(set(thresholds)) and thresholds[0] > -30
    assert all(model.profiles["flood"] is judges["flood"] for model in models)


def test_the_budget_spares_clear_attacks_and_those_marked_true(unattended):
    both = unattended.before.episodes
    kept = (both, 30), (both, 12), (both[:1], 6), (both[:1], 5)
    trials = [replace(unattended.before, episodes=each, count=count) for each, count in kept]
    assert [within_budget(trials, budget, []).count for budget in (25, 7, 1, 0)] == [30, 12, 6, 5]
    assert within_budget(trials, 0, both[1:]).count == 12


@pytest.mark.parametrize("name", ["version 1", "trained", "only kdd"])
def test_a_model_without_judges_of_profiles_borrows_them(name, monday, unattended, tmp_path):
    model = {
        "version 1": load_model(Path(__file__).parents[2] / "released/version-1/small.model"),
        "trained": small_model(),
        "only kdd": replace(small_model(), sensor=None),
    }[name]
    result = adapted(monday, model, normal_ids={alert_of(unattended, MONITOR).id})
    scans = subjects(each.alert for each in result.after.episodes if each.alert.kind == "scan")
    assert scans == {SCANNER} and result.model.kdd is model.kdd
    save_model(result.model, tmp_path / "site.model")
    loaded = load_model(tmp_path / "site.model")
    assert loaded.version == result.model.version != model.version
    assert loaded.profiles["scan"].memory.from_site.any()
    assert Scorer(loaded).correlator.taught == Scorer(model).correlator.taught


def test_what_a_users_own_ensemble_raises_can_be_confirmed(tmp_path):
    (status := requests(MONITOR, "/status", 120)).write_pcap(path := tmp_path / "day.pcap")
    records = records_of_traffic(status)
    unwanted = RecordTable(records[::10], np.full(len(records[::10]), "r2l:status"))
    model = quick_model([labelled_table(has_context=True), unwanted])
    first = adapted(path, model)
    assert raised(first.after) == {MONITOR} and "sensor" not in first.lessons
    lesson = adapted(path, model, all_normal=True).lessons["sensor"]
    assert len(lesson.confirmed.rows) > 100 and not len(lesson.ordinary.rows)
