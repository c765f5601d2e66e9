"""An episode's life: when it is raised, updated, folded and given up."""

import numpy as np
import pytest

from support.verdicts import (
    DAY,
    HOST,
    HOUR,
    OUTSIDER,
    PROBES,
    SERVER,
    START,
    Judged,
    correlator_of,
    flagging,
    outside,
    subject,
)
from wirewren.daemon.detection.episodes.correlator import DigestReport, EpisodeReport
from wirewren.daemon.detection.episodes.distinct import estimate
from wirewren.daemon.detection.kinds import break_in
from wirewren.feature_extraction.schema import SECOND, Opening, Protocol
from wirewren.feature_extraction.schema.services import SERVICES

TELNET = SERVICES.index("telnet")
EAGER = flagging(scan=0)


def inside(number, second_byte=9):
    return f"10.{second_byte}.{number // 250}.{number % 250}"


def test_an_episode_alerts_on_the_record_whose_reading_is_flagged():
    assert Judged().scan(range(PROBES - 1)).reports() == []
    first, *_, closing = Judged().scan(range(100), pause=0.01).reports()
    seen = first.episode["connections"]
    assert PROBES <= seen <= 2 * PROBES and not first.closed
    assert first.time == START * SECOND + (seen - 1) * SECOND // 100
    assert (closing.episode["connections"], closing.closed) == (100, True)


def test_flagged_connections_alone_raise_no_scan_flood_or_guessing():
    judged = Judged().scan(range(100)).guess(30, kind="r2l").talk(500, pause=0.001, kind="dos")
    assert judged.reports(correlator_of(flagging())) == []


def test_no_judge_vetoes_an_extreme_count():
    (alert,) = Judged().scan(range(5000), pause=0.001).alerts(correlator_of(flagging()))
    assert (alert.kind, alert.reasons.detectors) == ("scan", None)


def test_a_storm_is_one_episode_with_few_updates_and_a_later_one_alerts_again():
    judged = Judged().scan(range(5000), pause=0.02, src=OUTSIDER)
    judged.scan(range(5000), second=2 * DAY, pause=0.02, src=OUTSIDER)
    assert len(judged.reports()) <= 10
    totals = [(e["connections"], estimate(e["ports"], 5000)) for e in judged.closed()]
    assert totals == [(5000, (5000, ""))] * 2


def test_retrying_one_target_is_no_scan():
    assert Judged().scan([443] * 500).reports(correlator_of(EAGER)) == []


def test_a_lone_closed_port_is_no_part_of_a_later_scan():
    (episode,) = Judged().scan([113]).scan(range(30), second=60).closed()
    assert episode["start_time"] == (START + 60) * SECOND


def test_old_evidence_fades():
    assert len(Judged().talk(2, pause=10, kind="r2l", hot=1).closed()) == 1
    assert Judged().talk(100, pause=900, kind="r2l", hot=1).reports() == []


def test_novelty_alone_needs_more_evidence_and_is_only_unusual():
    assert Judged().talk(4, pause=1, kind="r2l", hot=1, novel=True).reports() == []
    alerts = Judged().talk(10, pause=1, kind="r2l", hot=1, novel=True).alerts()
    assert [(alert.kind, alert.severity) for alert in alerts] == [("unusual", 3)]


@pytest.mark.parametrize(
    "fields",
    [{"wrong_fragment": 3, "opening": Opening.odd, "protocol_type": Protocol.udp}, {"land": 1}],
)
def test_one_crafted_packet_is_a_fact(fields):
    (alert,) = Judged().add("normal", 0, **fields).alerts()
    assert (alert.signature_id, alert.reasons.detectors) == (1990013, None)


@pytest.mark.parametrize("verdict", ["normal", "u2r"])
def test_root_at_a_terminal_counts_only_if_an_ordinary_user_got_it_without_su(verdict):
    def alerts(**fields):
        usual = {"root_shell": 1, "service": TELNET, "num_root": 1}
        return len(Judged().add(verdict, 0, **usual | fields).closed())

    assert alerts() == 1
    assert alerts(num_root=0) == 0  # `su` may have been missed
    assert alerts(opening=Opening.data) == 0  # the login was not captured
    assert alerts(is_host_login=1) == 0
    assert alerts(su_attempted=2) == 0


@pytest.mark.parametrize(
    "fields",
    [{"opening": Opening.reply}, {"opening": Opening.rst}, {"src_packets": 0, "dst_packets": 1}],
)
def test_answers_are_no_scan(fields):
    assert Judged().scan(range(100), **fields).reports(correlator_of(EAGER)) == []


def test_a_flooded_hosts_errors_are_no_flood_of_its_own():
    judged = Judged()
    for number in range(400):
        judged.add("dos", number / 1000, OUTSIDER, SERVER, failed=1)
        judged.add("dos", number / 1000, SERVER, OUTSIDER, failed=1, opening=Opening.unsolicited)
    assert list(map(subject, judged.closed(correlator_of(flagging(flood=100))))) == [SERVER]


@pytest.mark.parametrize("noise", ["scan", "flood", "guessing"])
@pytest.mark.parametrize("forged_inside", [False, True])
def test_noise_never_evicts_a_guesser_inside(noise, forged_inside):
    judged = Judged().guess(7).guess(3, 30, pause=30).login(100)
    is_inside = forged_inside and noise != "guessing"  # a refused login cannot be forged
    for number in range(1500):
        ends = {"src": inside(number, 7) if is_inside else outside(number), "dest": inside(number)}
        if noise == "scan":
            judged.scan(range(8), second=number / 15, **ends)
        elif noise == "flood":
            judged.add("dos", number / 15, land=1, **ends)
        else:
            judged.guess(1, number / 15, num_failed_logins=9, num_login_attempts=9, **ends)
    correlator = correlator_of(flagging(scan=0, guessing=0), max_episodes=8)
    own = [e for e in judged.closed(correlator) if subject(e) == HOST]
    assert [(e["signature"], e["refused_logins"]) for e in own] == [(0, 10), (break_in.LOGIN, 10)]
    assert correlator.evicted > 1000


def test_every_success_is_reported_when_their_pool_is_full_and_the_hour_is_stormy():
    judged = Judged()
    for number in range(1200):
        judged.add("normal", number, dest=inside(number), root_shell=1)
    closed = judged.closed(correlator_of(flagging(), max_episodes=8))
    assert len({episode["id"] for episode in closed}) == 1200


def test_a_storm_outside_folds_no_attacker_inside():
    judged = Judged().scan(range(50), second=1500)
    for number in range(1200):
        judged.add("dos", number, outside(number), inside(number), land=1)
    assert HOST in map(subject, judged.closed())


def test_the_totals_follow_within_seconds_of_an_attacks_end():
    first, update, *_, closing = Judged().scan(range(1000), pause=0.001).reports(until=HOUR)
    assert update.episode["connections"] == closing.episode["connections"] == 1000
    assert not update.closed and update.time - first.time < 7 * SECOND


def test_a_long_attack_is_updated_every_few_minutes_at_first_and_then_four_times_a_day():
    times = np.array([r.time for r in Judged().scan(range(17_280), pause=20).reports()]) / SECOND
    ages, pauses = times[1:] - times[0], np.diff(times)
    assert pauses[ages < 1200].max() <= 300 and pauses.max() <= 6 * HOUR
    assert (ages < DAY).sum() <= 28 and 11 <= (ages > DAY).sum() <= 13


def test_a_slow_attack_is_one_alert_though_its_profile_starts_again_each_day():
    (episode,) = Judged().guess(432, pause=600, src=OUTSIDER).closed()
    assert episode["refused_logins"] == 432


def noisy_hours(hours, scanners_an_hour):
    judged = Judged()
    for number in range(hours * scanners_an_hour):
        judged.scan(range(8), second=number * HOUR / scanners_an_hour, src=outside(number))
    return judged


def test_outside_noise_folds_into_a_digest_an_hour_and_real_incidents_stand_out():
    judged = noisy_hours(3, 200).scan(range(20), second=5000, src="10.0.0.77")
    judged.guess(12, second=6000, src=OUTSIDER).login(6020, src=OUTSIDER)
    reports = judged.reports(correlator_of(flagging(scan=0, guessing=0)))
    alone = [subject(r.episode) for r in reports if isinstance(r, EpisodeReport) and r.closed]
    digests = [report.digest for report in reports if isinstance(report, DigestReport)]
    assert sorted(alone) == sorted([*map(outside, range(10)), "10.0.0.77", OUTSIDER])
    assert len(digests) == 3
    assert sum(digest["connections"] for digest in digests) == 590 * 8 + 12


def test_a_little_outside_noise_is_not_folded():
    assert len(noisy_hours(3, 8).closed(correlator_of(EAGER))) == 24


def test_a_full_table_keeps_alerted_episodes_and_counts_what_it_drops():
    judged = Judged().talk(100, pause=0.1, kind="r2l", hot=1, src=outside(9999))
    for number in range(2000):
        judged.add("r2l", 1 + number / 1000, src=outside(number), hot=1)
    correlator = correlator_of(max_episodes=32)
    assert [episode["connections"] for episode in judged.closed(correlator)] == [100]
    assert correlator.evicted == 2001 - 32


def test_when_every_slot_is_alerted_the_oldest_close_early_and_nothing_is_lost():
    judged = Judged()
    for number in range(100):
        judged.scan(range(20), second=6 * number, src=f"10.2.0.{number}")
    closed = judged.closed(correlator_of(EAGER, max_episodes=16))
    counts = [episode["connections"] for episode in closed]
    assert len(counts) == 100 and counts[:16] == [20] * 16
    assert set(counts) <= {19, 20}  # a source's first attempt takes no room in a full table


def test_a_resumed_correlator_remembers_the_hours_allowance():
    first, second = correlator_of(EAGER), correlator_of(EAGER)
    noisy_hours(1, 25).reports(first)
    assert first.arrivals["outside_noise"] == sorted(first.arrivals["outside_noise"])
    second.resume(first.arrivals)
    assert second.arrivals == first.arrivals and len(second.arrivals["outside_noise"]) == 10
    late = Judged().scan(range(8), second=3590, src=outside(99))
    assert [type(report) for report in late.reports(second)] == [DigestReport]
