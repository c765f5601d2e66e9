"""The checkpoint of `run`, without the capture in front of it."""

import socket
import threading
import types

import pytest

from support.batches import batch, demo_records
from support.daemons import events_in
from wirewren.daemon.scorer import partition, snapshot
from wirewren.daemon.scorer.checkpoint_file import CheckpointFile
from wirewren.daemon.scorer.local_scoring import LocalScoring
from wirewren.daemon.scorer.partition_state import PartitionState
from wirewren.daemon.service.faults import Component
from wirewren.daemon.service.loop import Service
from wirewren.daemon.service.metrics import Metric
from wirewren.daemon.settings import load_settings
from wirewren.feature_extraction.errors import InputError


@pytest.fixture
def start(tmp_path, monkeypatch):
    monkeypatch.setattr(partition.Partition, "is_due", True)

    def start(**flags):
        usual = {"state_dir": tmp_path / "state", "alerts": [tmp_path / "eve"], "interfaces": ["a"]}
        requests = types.SimpleNamespace(stop=False, reload=False)
        start.service = Service("run", lambda: load_settings(**usual | flags), requests)
        return LocalScoring(start.service)

    return start


def live_batches():
    records = demo_records()
    return [
        batch(records[at : at + 2000], at, interface="a") for at in range(0, len(records), 2000)
    ]


def test_kills_change_no_alert_and_a_stop_closes_every_episode(start, tmp_path):
    steady = start(state_dir=tmp_path / "other", alerts=[tmp_path / "steady"])
    steady.take(live_batches())
    steady.close()
    for each in live_batches():
        scoring = start()
        scoring.take([each])
        scoring.await_checkpoint()
        scoring._file.close()  # all that a kill does
    start().close()
    events = events_in(tmp_path / "eve")
    assert events == events_in(tmp_path / "steady")
    notes = [event["alert"]["metadata"] for event in events]
    closed = [note["alert_id"][0] for note in notes if note["state"] == ["closed"]]
    assert sorted(closed) == sorted({note["alert_id"][0] for note in notes}) != []


def test_scoring_goes_on_while_a_checkpoint_is_written(start, monkeypatch):
    def slow_save(file, snapshot):
        disk.wait(60)
        saved.append(snapshot)

    disk, saved, (first, *rest) = threading.Event(), [], live_batches()
    monkeypatch.setattr(CheckpointFile, "save", slow_save)
    scoring = start()
    for each in first, *rest:
        scoring.take([each])
    assert scoring.alert_count and scoring.stored_records == 0
    disk.set()
    scoring.await_checkpoint()
    assert scoring.stored_records == len(first.records)
    (stored,) = saved
    resumed, steady = PartitionState(scoring.policy, stored), PartitionState(scoring.policy)
    steady.take(first)
    for each in rest:
        assert [a.event for a in resumed.take(each)] == [a.event for a in steady.take(each)]
    scoring.close()


def test_no_checkpoint_covers_an_alert_that_is_not_written(start, tmp_path):
    scoring = start(alerts=["/dev/full"])
    scoring.take(live_batches())
    with pytest.raises(InputError, match="could not be written"):
        scoring.close()
    assert not list(tmp_path.rglob("checkpoint"))


def test_no_checkpoint_covers_an_alert_that_the_broker_lacks(start, tmp_path):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        kafka = {"servers": f"127.0.0.1:{closed.getsockname()[1]}", "alerts_topic": "alerts"}
        scoring = start(kafka=kafka, drain_seconds=0.1)
        scoring.take(live_batches())
        with pytest.raises(InputError, match="could not be written or sent"):
            scoring.close()
    assert events_in(tmp_path / "eve")
    assert not list(tmp_path.rglob("checkpoint"))


def test_a_full_disk_is_reported_and_the_checkpoint_follows_later(start, small_disk):
    scoring = start(state_dir=small_disk)
    (small_disk / "ballast").write_bytes(bytes(1 << 20))
    scoring.take([])
    scoring.await_checkpoint()
    assert "checkpoint: No space left" in start.service.faults.current[Component.state_dir]
    (small_disk / "ballast").unlink()
    scoring.take([])
    scoring.await_checkpoint()
    assert not start.service.faults.current
    assert len(list(small_disk.rglob("checkpoint"))) == 1
    scoring.close()


def test_a_damaged_checkpoint_is_reported_and_replaced(start, tmp_path, caplog):
    start().close()
    (path,) = tmp_path.rglob("checkpoint")
    whole = path.read_bytes()
    for damaged in b"", whole[:-5], bytes(len(whole)):
        path.write_bytes(damaged)
        caplog.clear()
        (scoring := start()).close()
        assert Metric.checkpoints_lost_total.sample(1) in scoring.samples
        assert f"{path}: damaged checkpoint" in caplog.text
    caplog.clear()
    start().close()
    assert "damaged" not in caplog.text


def test_a_newer_checkpoint_stops_the_start_and_is_kept(start, tmp_path, monkeypatch):
    with monkeypatch.context() as later:
        later.setattr(snapshot, "VERSION", snapshot.VERSION + 1)
        start().close()
    (path,) = tmp_path.rglob("checkpoint")
    stored = path.read_bytes()
    with pytest.raises(InputError, match="a newer wirewren wrote it"):
        start()
    assert path.read_bytes() == stored


def test_two_runs_never_share_a_file(tmp_path):
    def claim(sensor, *interfaces):
        return CheckpointFile(
            load_settings(state_dir=tmp_path, sensor=sensor, interfaces=interfaces)
        )

    files = [claim("one", "a", "b"), claim("one", "a"), claim("two", "a")]
    assert len({file.path for file in files}) == 3
    with pytest.raises(InputError, match="another `run`"):
        claim("one", "b", "a")
    for file in files:
        file.close()
