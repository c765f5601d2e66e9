"""What an alert counts is what happened."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from support.verdicts import (
    HOST,
    OUTSIDER,
    SERVER,
    START,
    UDP,
    Judged,
    correlator_of,
    flagging,
    outside,
    subject,
)
from wirewren.daemon.detection.episodes.distinct import estimate
from wirewren.daemon.detection.profiles.view import About
from wirewren.feature_extraction.schema import SECOND, Protocol


@pytest.mark.parametrize("pause", [0.0001, 0.5])
def test_a_scan_of_9998_ports_says_so_everywhere(pause):
    ports = np.random.default_rng(0).permutation(np.arange(1, 9999))
    (alert,) = Judged().scan(ports, pause=pause).alerts()
    assert alert.totals.port_count == alert.totals.connections == 9998
    assert "9,998 ports" in alert.totals.summary and "9,998 ports" in alert.reasons.reason


def test_the_totals_count_what_came_before_the_alert_but_nothing_unrelated():
    judged = Judged().scan(range(51), pause=0.04).scan([25], second=2.5, dest="10.0.0.77")
    (episode,) = judged.scan([99], second=600, dest="10.0.0.78").closed()
    assert (episode["ports"]["count"], episode["victims"]["count"]) == (51, 1)


def test_a_scan_of_random_targets_counts_nearly_all_of_its_hosts_and_ports():
    judged = Judged()
    for number in range(1000):
        judged.scan([1 + 7 * number], number / 100, dest=f"10.3.{number // 250}.{number % 250}")
    (alert,) = judged.alerts()
    assert 970 <= min(alert.totals.victim_count, alert.totals.port_count) <= 1000


def test_a_scan_of_ip_protocols_has_no_ports():
    judged = Judged()
    for number in range(60, 160):
        judged.scan([0], number / 10, **UDP | {"protocol_type": Protocol.other, "ip_proto": number})
    (alert,) = judged.alerts()
    assert alert.totals.port_count == 0 and "port" not in alert.totals.summary


@pytest.mark.parametrize("reflected", [False, True])
def test_a_flood_is_one_episode_about_its_victim(reflected):
    judged = Judged()
    for number in range(3000):
        ends = {"src": outside(number * 77), "dest": SERVER}
        if reflected:
            ends = {"src": SERVER, "dest": ends["src"], "src_packets": 0, "dst_packets": 1}
        judged.add("dos", number / 1000, failed=1, **ends)
    (episode,) = judged.closed(correlator_of(flagging(flood=100)))
    assert (subject(episode), episode["packets"]) == (SERVER, 3000)
    assert estimate(episode["attackers"], 10**6).number == pytest.approx(3000, rel=0.02)


def test_a_flood_from_random_sources_to_random_ports_counts_both():
    judged = Judged()
    for number in range(2000):
        judged.add("dos", number / 1000, outside(number), dest_port=1 + 7 * number, failed=1)
    (alert,) = judged.alerts(flood=100)
    assert alert.totals.attacker_count == alert.totals.port_count == 2000


@pytest.mark.parametrize("fields", [{"failed": 1}, {"dst_packets": 2, "dst_bytes": 90}])
def test_a_floods_totals_add_up_over_its_profiles_windows(fields):
    judged = Judged()
    for number in range(4500):
        judged.add("dos", number / 50, OUTSIDER, src_packets=3, **fields)
    (alert,) = judged.alerts(flood=100)
    assert (alert.totals.connections, alert.totals.packets) == (4500, 13_500)
    assert "13,500 packets" in alert.totals.summary


def test_the_source_that_dominates_a_flood_is_named_though_another_set_it_off():
    judged = Judged()
    for number in range(1000):
        judged.add("dos", number / 1000, outside(number) if number < 200 else OUTSIDER, failed=1)
    (alert,) = judged.alerts(flood=0)
    assert (alert.event["src_ip"], alert.event["dest_ip"]) == (OUTSIDER, SERVER)
    assert alert.event["community_id"] in alert.totals.community_ids


def test_a_count_of_hosts_that_rests_on_samples_says_so():
    judged = Judged()
    for number in range(500):
        judged.talk(1, number / 100, src=outside(number))
    (alert,) = judged.alerts(correlator_of(flagging([About.victim], flood=0)))
    for text in alert.totals.summary, alert.reasons.reason:
        assert ("at least" in text) == (alert.totals.attacker_count < 500)


def revisions(count, pause, refusals):
    judged, same = Judged(), {"src_port": 5000, "start_time": START * SECOND, "final": 0}
    for revision in range(count):
        so_far = dict.fromkeys(("num_failed_logins", "num_login_attempts"), refusals(revision))
        judged.guess(1, pause * revision, revision=revision, **so_far, **same)
    return judged


def test_a_connection_counts_once_however_many_records_it_has():
    (episode,) = revisions(10, 1, lambda revision: revision + 1).closed()
    assert (episode["connections"], episode["refused_logins"]) == (1, 10)
    assert revisions(100, 60, lambda revision: 3).reports() == []


@settings(max_examples=10)
@given(st.integers(8, 300), st.integers(1, 4), st.sampled_from([1, 40]))
def test_connections_that_are_open_together_are_each_counted_once(count, each, pause):
    judged = Judged()
    for revision in range(each):
        for number in range(count):
            began = START * SECOND + number * SECOND // count
            progress = {"revision": revision, "final": revision == each - 1, "start_time": began}
            progress |= dict.fromkeys(("num_failed_logins", "num_login_attempts"), revision + 1)
            judged.guess(1, 1 + pause * revision + number / count, src_port=number, **progress)
    closed = judged.login(2 + pause * each).closed()
    totals = sorted((subject(e), e["connections"], e["refused_logins"]) for e in closed)
    assert totals == [(HOST, count, each * count), (HOST, count + 1, each * count)]
