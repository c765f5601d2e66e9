"""What a live sensor's scorer has learned outlasts all that ends its episodes."""

import functools
import time
import types

import pytest

from support.batches import batch, records_of, shifted
from support.daemons import events_in
from wirewren.daemon.scorer import partition_state, sensor_state
from wirewren.daemon.scorer.local_scoring import LocalScoring
from wirewren.daemon.scorer.partition_state import PartitionState, samples_of
from wirewren.daemon.scorer.policy import Policy
from wirewren.daemon.service.loop import Service
from wirewren.daemon.service.metrics import Metric
from wirewren.daemon.settings import ProgramSettings, load_settings
from wirewren.daemon.synthetic.scenarios import build
from wirewren.feature_extraction.schema import SECOND

DAY = 86_400


@pytest.fixture(scope="module")
def policy():
    return Policy(ProgramSettings())


@functools.cache
def beacon():
    return records_of(build("tcp_beacon", 1, attacker="10.20.30.40"))


def live(run, days, **envelope):
    return batch(shifted(beacon(), int(days * DAY)), run=run, interface="eth0", **envelope)


def heartbeat(run, days, **envelope):
    watermark = int(beacon()[0]["sensor_time"]) + days * DAY * SECOND
    return batch(sequence=None, run=run, interface="eth0", watermark=watermark, **envelope)


def raised(state, each):
    return [alert.kind for alert in state.take(each) if alert.update == 0]


def with_a_habit(policy, **options):
    state = PartitionState(policy, **options)
    assert "beacon" in raised(state, live("first", 0))
    state.take(heartbeat("first", 3))
    return state


def stays_quiet(state, days):
    alerts = raised(state, live("second", days)) + [a.kind for a in state.release_held()]
    passed = [
        each.value
        for each in samples_of([state])
        if each.metric is Metric.suspicions_habitual_total
    ]
    return "beacon" not in alerts and sum(passed) > 0


def test_a_checkpoint_and_a_new_run(policy):
    assert stays_quiet(PartitionState(policy, with_a_habit(policy).snapshot()), 4)


def test_a_reload(policy):
    state = with_a_habit(policy)
    state.follow(Policy(ProgramSettings(allow=[{"port": 1}], home_networks=["10.0.0.0/8"])))
    assert stays_quiet(state, 4)


def test_a_live_run_that_says_it_has_ended(policy):
    state = with_a_habit(policy)
    state.take(heartbeat("first", 3, end=True))
    assert not state.sensors["s"].streaming
    assert stays_quiet(state, 4)


@pytest.mark.parametrize("days", [2.9, -0.5, -400, -19_000])
def test_a_clock_that_is_set_back(policy, days):
    assert stays_quiet(with_a_habit(policy), days)


def test_a_habit_from_before_a_setback_still_fades(policy):
    state = with_a_habit(policy)
    state.take(batch(shifted(beacon()[:1], -400 * DAY), run="set back", interface="eth0"))
    assert "beacon" in raised(state, live("second", -360))


def test_a_namesake_that_was_given_up_and_returns(policy, monkeypatch):
    def hear(run, seconds):
        for _ in range(seconds // 5):
            clock.now += 5
            state.take(heartbeat(run, 3))

    clock = types.SimpleNamespace(now=time.time())
    monkeypatch.setattr(time, "time", lambda: clock.now)
    state = with_a_habit(policy, may_clash=True)
    for run, seconds in ("other", 10), ("first", 5), ("other", 2000), ("second", 10), ("other", 5):
        hear(run, seconds)
    assert stays_quiet(state, 4)


def test_files_that_are_read_under_the_same_name_or_others(policy, monkeypatch):
    monkeypatch.setattr(partition_state, "MAX_SENSORS", 2)
    state = with_a_habit(policy)
    for number in range(sensor_state.MAX_STREAMS + 1):
        state.take(batch(beacon()[:1], run=f"file {number}"))
    for name in "ab":
        state.take(batch(beacon()[:1], sensor=name, end=True))
    assert stays_quiet(state, 4)


def test_a_file_learns_nothing_from_an_earlier_one(policy):
    state = PartitionState(policy)
    for days in 0, 4:
        assert "beacon" in raised(
            state, batch(shifted(beacon(), days * DAY), run=str(days), end=True)
        )


def test_a_stop_and_a_start_of_run(tmp_path):
    def kinds_in_a_run(name, days):
        flags = {"state_dir": tmp_path, "alerts": [tmp_path / name], "interfaces": ["eth0"]}
        requests = types.SimpleNamespace(stop=False, reload=False)
        scoring = LocalScoring(Service("run", lambda: load_settings(**flags), requests))
        scoring.take([live(name, days)])
        scoring.close()
        return [event["alert"]["metadata"]["kind"][0] for event in events_in(tmp_path / name)]

    assert "beacon" in kinds_in_a_run("first", 0)
    assert "beacon" not in kinds_in_a_run("second", 4)
