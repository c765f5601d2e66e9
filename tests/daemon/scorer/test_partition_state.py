import io
import json
import time
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.lib import recfunctions

from support.batches import batch, demo_records, records_of, shifted
from support.random_records import random_records
from wirewren.daemon.kafka.wire.batch import LATEST_TIME, check_records
from wirewren.daemon.scorer import Scorer, partition_state, sensor_state, snapshot
from wirewren.daemon.scorer.partition_state import PartitionState, samples_of
from wirewren.daemon.scorer.policy import Policy
from wirewren.daemon.scorer.snapshot import NewerSnapshotError, SnapshotError, zstd
from wirewren.daemon.service.metrics import DRIFT_BASELINE
from wirewren.daemon.settings import ProgramSettings
from wirewren.daemon.synthetic.scenarios import build
from wirewren.daemon.synthetic.traffic import overlay
from wirewren.feature_extraction.schema import SECOND, Protocol, RecordType
from wirewren.feature_extraction.schema.absence import are_in_kdd
from wirewren.models.model_file import save_model

END = {"sequence": None, "end": True}


@pytest.fixture(scope="module")
def policy():
    return Policy(ProgramSettings())


@pytest.fixture(scope="module")
def expected(policy):
    alerts = Scorer(policy.model_of("s"), origin={"host": "s"}).run([demo_records()])
    return [alert.event for alert in alerts]


def fed(state, *batches):
    return [alert.event for each in batches for alert in state.take(each)]


def measured(state, name, *labels):
    samples = [each for each in samples_of([state]) if each.metric.name == name]
    return sum(each.value for each in samples if set(labels) <= set(each.labels))


def edited(state, change):
    arrays = dict(np.load(io.BytesIO(zstd.decompress(state))))
    outline = json.loads(arrays.pop("outline").tobytes())
    change(outline, arrays)
    archive = io.BytesIO()
    np.savez(archive, outline=np.frombuffer(json.dumps(outline).encode(), np.uint8), **arrays)
    return zstd.compress(archive.getvalue())


@settings(max_examples=10)
@given(cuts=st.lists(st.floats(0, 1), max_size=3), overlap=st.integers(0, 500))
def test_snapshots_and_repeats_change_no_alert(policy, expected, cuts, overlap):
    records, state, events, done = demo_records(), PartitionState(policy), [], 0
    for cut in sorted(int(share * len(records)) for share in [*cuts, 1]):
        first = max(done - overlap, 0)
        events += fed(state, batch(records[first:cut], first))
        state, done = PartitionState(policy, state.snapshot()), cut
    assert events + fed(state, batch(**END)) == expected != []


def test_a_checkpoint_from_the_first_release_goes_on(policy):
    """It was taken after the demo's first 1,500 records."""
    state = PartitionState(policy, Path(__file__).with_name("version-1.checkpoint").read_bytes())
    events = fed(state, batch(demo_records()[:1500]), batch(**END))
    assert measured(state, "records_repeated_total") == 1500
    closed = {event["alert"]["metadata"]["alert_id"][0] for event in events}
    assert closed >= {"3665024b64c9", "62c50dd7e4ac"}


def test_a_snapshot_from_another_release_is_read_by_name(policy, expected):
    def age(outline, arrays):
        names = outline["categories"]["service"]
        names.reverse()
        arrays["0.table.samples"]["service"] = len(names) - 1 - arrays["0.table.samples"]["service"]
        arrays["0.table.episodes"] = recfunctions.drop_fields(arrays["0.table.episodes"], "hash")
        arrays["0.table.state"] = recfunctions.append_fields(
            arrays["0.table.state"], "gone", [1], usemask=False
        )

    state = PartitionState(policy)
    events = fed(state, batch(demo_records()))
    state = PartitionState(policy, edited(state.snapshot(), age))
    assert events + fed(state, batch(**END)) == expected


def test_a_newer_or_damaged_snapshot_is_told_apart(policy):
    state = PartitionState(policy).snapshot()
    with pytest.raises(NewerSnapshotError):
        PartitionState(policy, edited(state, lambda o, _: o.update(version=snapshot.VERSION + 1)))
    with pytest.raises(SnapshotError):
        PartitionState(policy, state[:-9])


@settings(max_examples=10)
@given(seed=st.integers(0, 1000), in_order=st.booleans())
def test_whatever_passes_the_wire_can_be_scored(policy, seed, in_order):
    records = random_records(100, seed)
    records["src_packets"] |= records["dst_packets"] == 0
    for name in "start_time", "end_time", "sensor_time":
        records[name] %= LATEST_TIME
    if in_order:
        records["sensor_time"] = np.sort(records["sensor_time"] % (100 * SECOND))
    check_records(records)
    state = PartitionState(policy)
    json.dumps(fed(state, batch(records, end=True)), allow_nan=False)
    assert measured(state, "records_scored_total") == 100


def test_gaps_and_repeats_are_counted_in_records(policy):
    records, state = demo_records(), PartitionState(policy)
    fed(state, batch(records[:10]), batch(records[5:15], 5), batch(records[20:30], 20))
    fed(state, batch(sequence=33))  # a heartbeat shows a gap too
    names = ("records_scored", "records_repeated", "records_missing", "sensor_gaps")
    assert [measured(state, f"{name}_total") for name in names] == [25, 5, 8, 2]


def test_live_episodes_outlast_a_run_and_heartbeats_close_them(policy, expected):
    records, state = demo_records(), PartitionState(policy)
    later = int(records[-1]["sensor_time"]) + 7200 * SECOND
    events = fed(
        state,
        batch(records[:4000], run="first", interface="eth0"),
        batch(records[4000:], run="second", interface="eth0"),
        batch(sequence=len(records) - 4000, run="second", interface="eth0", watermark=later),
    )
    assert {event["in_iface"] for event in events} == {"eth0"}
    assert sorted(json.dumps(e["alert"]) for e in events) == sorted(
        json.dumps(e["alert"]) for e in expected
    )


def test_two_readings_under_one_name_stay_apart(policy, expected):
    records, state, events = demo_records(), PartitionState(policy), {"a": [], "b": []}
    for first in range(0, len(records), 2000):
        for run, own in events.items():
            own += fed(state, batch(records[first : first + 2000], first, run=run))
    for run, own in events.items():
        assert measured(state, "sensor_streaming") == 1
        assert own + fed(state, batch(run=run, **END)) == expected
    assert measured(state, "sensor_streaming") == 0


def test_a_clock_that_starts_over_starts_the_episodes_over(policy, expected):
    unnumbered = batch(demo_records(), sequence=None)
    events = fed(PartitionState(policy), unnumbered, unnumbered, batch(**END))
    assert events[: len(expected)] == expected
    again = [event["alert"] for event in events[len(expected) :]]
    logins = [each["metadata"]["update"] for each in again if each["signature_id"] == 1990022]
    assert logins[0] == ["0"]  # habit never excuses a break-in


def test_each_sensor_has_its_own_model_and_allow_list(policy, tmp_path):
    save_model(deaf := policy.model_of("s").with_threshold(1e9), tmp_path / "deaf")
    own = {"deaf": {"model": tmp_path / "deaf"}, "lax": {"allow": [{"network": "0.0.0.0/0"}]}}
    state = PartitionState(Policy(ProgramSettings(sensors=own)))
    events = fed(state, *(batch(demo_records(), sensor=name) for name in ("deaf", "lax", "s")))
    heard = {(event["host"], event["alert"]["metadata"]["model_version"][0]) for event in events}
    assert heard == {("deaf", deaf.version), ("s", policy.model_of("s").version)}
    assert deaf.version != policy.model_of("s").version
    flagged = {name: measured(state, "verdicts_total", name, "ensemble", "dos") for name in own}
    assert flagged["deaf"] == 0 < flagged["lax"]
    assert measured(state, "model_info", "deaf", deaf.version) == 1
    assert measured(state, "allowed_records_total", "lax") > 1000


def test_what_is_evicted_or_retired_closes_its_episodes(policy, expected, monkeypatch):
    monkeypatch.setattr(partition_state, "MAX_SENSORS", 1)
    monkeypatch.setattr(sensor_state, "MAX_STREAMS", 1)
    state, first = PartitionState(policy), batch(demo_records())
    assert fed(state, first, batch(sensor="other")) == expected
    assert fed(state, first, batch(demo_records()[:1], run="other")) == expected
    assert measured(state, "sensors_evicted_total") == 3

    state = PartitionState(policy)
    events = fed(state, first)
    assert not state.retire_silent()
    state.sensors["s"].heard = time.time() - partition_state.RETIREMENT_SECONDS - 1
    assert events + [alert.event for alert in state.retire_silent()] == expected


def test_a_tap_that_sees_one_direction_shows_but_a_scan_does_not(policy):
    whole, half = demo_records(), demo_records().copy()
    half["dst_packets"] = half["dst_bytes"] = 0
    state = PartitionState(policy)
    fed(state, batch(whole, sensor="whole"), batch(half, sensor="half"))
    one_sided, total = "one_sided_connections_total", "data_connections_total"
    assert measured(state, one_sided, "whole") < 0.05 * measured(state, total, "whole")
    assert measured(state, one_sided, "half") == measured(state, total, "half") > 0


def test_questions_and_arp_are_no_verdicts(policy):
    records = records_of(overlay([build("dns_tunnel", 1), build("arp_sweep", 1)]))
    records["record_type"][np.flatnonzero(records["dest_port"] == 53)[::2]] = RecordType.question
    is_connection = are_in_kdd(records)
    assert records["record_type"].any() and (records["protocol_type"] == Protocol.arp).any()
    state = PartitionState(policy)
    fed(state, batch(records, sensor="all"), batch(records[is_connection], sensor="some"))
    for name in "verdicts_total", "drift_records_total", "data_connections_total":
        assert measured(state, name, "all") == measured(state, name, "some")
    assert measured(state, "records_scored_total", "all") == len(records)


def test_readings_are_counted_by_view_and_only_since_the_takeover(policy):
    state = PartitionState(policy)
    events = fed(state, batch(demo_records()))
    judged, flagged = (measured(state, f"readings{n}_total", "scan") for n in ("", "_flagged"))
    assert judged >= flagged > 0
    kinds = [e["alert"]["metadata"] for e in events if e["alert"]["metadata"]["update"] == ["0"]]
    scans = sum(each["kind"] == ["scan"] for each in kinds)
    assert measured(state, "alerts_by_kind_total", "scan") == scans > 0
    assert 0 < measured(state, "contact_table_use_ratio") < 0.1

    state.sensors["s"]._streams["run r"].correlator.profiler.tables["scan"].state["evicted"] = 7
    assert measured(state, "profiles_evicted_total", "scan") == 7
    assert measured(PartitionState(policy, state.snapshot()), "profiles_evicted_total") == 0
    fed(state, batch(**END))
    assert measured(state, "profiles_evicted_total", "scan") == 7
    assert measured(state, "readings_total", "scan") >= judged


@pytest.mark.parametrize(("networks", "share"), [(["192.168.0.0/16"], 0), (["10.9.0.0/16"], 1)])
def test_a_site_whose_addresses_are_unknown_is_told_once(caplog, networks, share):
    state = PartitionState(Policy(ProgramSettings(home_networks=networks)))
    served = demo_records()[demo_records()["failed"] == 0]
    for number in range(1 + 6000 // len(served) * 2):
        fed(state, batch(shifted(served, 600 * number), sequence=None))
    assert measured(state, "homeless_conversations_ratio") == share
    assert caplog.text.count("list the site's networks in home_networks") == share


def test_drift_is_low_for_the_office_and_high_for_a_flood(policy):
    records, state = demo_records(), PartitionState(policy)
    seconds = (records["start_time"] - records["start_time"].min()) / SECOND
    parts = {"office": records[seconds < 29], "flood": records[records["dst_count"] > 500]}
    fed(state, *(batch(part, sensor=name) for name, part in parts.items()))
    shares = {
        name: measured(state, "drift_records_total", name)
        / measured(state, "verdicts_total", name, "ensemble")
        for name in parts
    }
    assert shares["office"] < 5 * DRIFT_BASELINE < shares["flood"]
