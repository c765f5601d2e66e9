"""A new run under a live sensor's name: a restart, or a second sensor."""

import json
import time
from itertools import chain, zip_longest

import pytest

from support.batches import batch, demo_records, shifted
from wirewren.daemon.scorer import live_runs
from wirewren.daemon.scorer.partition_state import PartitionState, samples_of
from wirewren.daemon.scorer.policy import Policy
from wirewren.daemon.scorer.sensor_state import SensorState
from wirewren.daemon.settings import ProgramSettings


@pytest.fixture(scope="module")
def policy():
    return Policy(ProgramSettings())


class Partition:
    """A partition's state, on a wall clock that the test moves."""

    def __init__(self, policy, monkeypatch):
        self.policy, self.now, self.alerts = policy, time.time(), []
        self.state = PartitionState(policy, may_clash=True)
        monkeypatch.setattr(time, "time", lambda: self.now)

    def take(self, *batches):
        self.alerts += [alert for each in batches for alert in self.state.take(each)]

    def wait(self, seconds):
        self.now += seconds
        self.alerts += self.state.release_held()

    def move(self):
        self.state = PartitionState(self.policy, self.state.snapshot(), may_clash=True)

    def metric(self, name):
        return sum(each.value for each in samples_of([self.state]) if each.metric.name == name)

    def finish(self):
        return lines(self.alerts + self.state.sensors["s"].finish())


@pytest.fixture
def partition(policy, monkeypatch):
    return Partition(policy, monkeypatch)


def lines(alerts):
    return sorted(json.dumps(alert.event, sort_keys=True) for alert in alerts)


def live(run, records=None, skew=0, size=500, **envelope):
    records = shifted(demo_records() if records is None else records, skew)
    return [
        batch(records[first : first + size], first, run=run, interface="eth0", **envelope)
        for first in range(0, len(records), size)
    ]


def alone(policy, batches):
    state = PartitionState(policy)
    alerts = [alert for each in batches for alert in state.take(each)]
    return lines(alerts + state.sensors["s"].finish())


def alternating(*runs):
    return [each for each in chain(*zip_longest(*runs)) if each is not None]


@pytest.mark.parametrize("skew", [-400, 0, 400, 86_400])
def test_two_sensors_with_one_name_lose_and_split_nothing(policy, partition, caplog, skew):
    first, second = live("a", lock="1"), live("b", skew=skew, lock="2")
    partition.take(*first[:3])
    for number, each in enumerate(alternating(second, first[3:])):
        partition.take(each)
        partition.wait(1)
        if number in (0, 12):
            partition.move()
    assert partition.metric("sensor_name_clash") == 1
    assert caplog.text.count("two live sensors are both named s") == 1
    assert partition.finish() == sorted(alone(policy, first) + alone(policy, second)) != []
    partition.wait(600)
    assert partition.metric("sensor_name_clash") == 0


def test_a_clash_is_seen_in_a_backlog(policy, partition):
    first, second = live("a"), live("b", skew=400)
    partition.take(*alternating(first, second))
    assert partition.metric("records_scored_total") == 2 * len(demo_records())
    assert partition.finish() == sorted(alone(policy, first) + alone(policy, second))


@pytest.mark.parametrize("lock", ["", "same"])
def test_a_restart_goes_on_with_its_episodes(policy, partition, caplog, lock):
    records = demo_records()
    old, new = live("a", records[:4000], lock=lock), live("b", records[4000:], lock=lock)
    partition.take(*old, *new[:2], old[-1], *new[2:])  # a repeat is no sign of life
    assert partition.metric("records_scored_total") == (len(records) if lock else 4000)
    partition.move()
    partition.wait(live_runs.HOLD_SECONDS)
    assert not partition.state.is_holding
    assert (partition.metric("sensor_name_clash"), caplog.text) == (0, "")
    assert partition.finish() == alone(policy, live("a"))


def test_the_old_runs_last_batches_may_trail_the_new_runs_first(policy, partition):
    records = demo_records()
    old, new = live("a", records[:4000]), live("b", records[4000:], size=5000)
    heartbeat = batch(run="b", interface="eth0", watermark=int(records[4000]["sensor_time"]))
    partition.take(*old[:5], heartbeat, *old[5:], *new)
    partition.wait(live_runs.HOLD_SECONDS)
    assert partition.metric("sensor_name_clash") == 0
    assert partition.finish() == alone(policy, live("a"))


def test_one_of_two_namesakes_restarts(policy, partition):
    records, other = demo_records(), live("other", skew=400)
    restarted = live("a", records[:4000]) + live("b", records[4000:])
    partition.take(*alternating(restarted, other))
    partition.wait(live_runs.HOLD_SECONDS)
    assert partition.finish() == sorted(alone(policy, live("a")) + alone(policy, other))


def test_the_episodes_of_a_namesake_that_is_gone_close(policy, partition):
    first, second = live("a"), live("b", skew=400)
    partition.take(*alternating(first, second))
    heartbeat = batch(sequence=len(demo_records()), run="a", interface="eth0")
    before = len(partition.alerts)
    partition.wait(7200)  # as when the broker was away
    partition.take(heartbeat)
    assert len(partition.alerts) == before
    for _ in range(360):
        partition.wait(5)
        partition.take(heartbeat)
    assert set(lines(partition.alerts)) > set(alone(policy, second))


def test_no_more_is_held_than_the_limit(partition, monkeypatch):
    monkeypatch.setattr(live_runs, "MAX_HELD_RECORDS", 999)
    partition.take(live("a")[0], *live("b")[:2])
    assert partition.metric("records_scored_total") == 1500


@pytest.mark.parametrize("run", ["a", "restarted"])
def test_a_checkpoint_that_lists_no_live_runs_goes_on(policy, partition, monkeypatch, run):
    def released_save(state, snapshot):
        return {key: value for key, value in save(state, snapshot).items() if key != "live_runs"}

    batches, save = live("a"), SensorState.save
    monkeypatch.setattr(SensorState, "save", released_save)
    partition.take(*batches[:8])
    partition.move()
    partition.take(*(batches[8:] if run == "a" else live(run, demo_records()[4000:])))
    partition.wait(live_runs.HOLD_SECONDS)
    assert partition.finish() == alone(policy, batches)
