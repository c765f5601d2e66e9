"""One act is one alert, and a habit is reported once."""

import numpy as np
import pytest

from support.verdicts import (
    DAY,
    HOST,
    HOUR,
    OUTSIDER,
    SERVER,
    START,
    UDP,
    Judged,
    correlator_of,
    flagging,
    outside,
)
from wirewren.daemon.detection.episodes.subjects import GROWTH, PEERS_A_DAY
from wirewren.daemon.detection.kinds import break_in
from wirewren.daemon.detection.profiles.view import About


def days_of(alerts):
    return [int(alert.end.timestamp() - START) // DAY for alert in alerts]


def test_a_carpet_flood_is_one_alert_and_its_sources_are_no_scanners():
    judged, random = Judged(), np.random.default_rng(0)
    for number, (source, host) in enumerate(random.integers((40, 200), size=(8000, 2))):
        ends = outside(1000 * source), f"10.4.{host % 2}.{host}"
        judged.add("dos", number / 1000, *ends, failed=1, **UDP)
    judge = flagging((About.attacker, About.victim, About.victims), flood=32, scan=10)
    (alert,) = judged.alerts(correlator_of(judge))
    totals = alert.totals
    assert (alert.kind, totals.connections, totals.victim_network) == ("flood", 8000, "10.4.0.0/16")
    assert (totals.attacker_count, totals.victim_count) == (40, 200)


def test_a_carpet_flood_hides_no_scanner_inside():
    judged = Judged().scan(range(50), second=2, dest="10.4.0.7")
    for number in range(4000):
        judged.add("dos", number / 1000, outside(number), f"10.4.0.{number % 200}", failed=1)
    judge = flagging((About.attacker, About.victims), flood=32, scan=10)
    assert [alert.kind for alert in judged.alerts(correlator_of(judge))] == ["flood", "scan"]


def test_a_floods_sources_are_no_scanners_and_no_subnet_that_shares_a_scan():
    judged = Judged()
    for number in range(3000):
        source = f"10.5.{number % 30}.{number // 30}"
        judged.add("dos", number / 1000, source, dest_port=1 + number, failed=1)
    judge = flagging(tuple(About), flood=0, scan=0)
    assert [alert.kind for alert in judged.alerts(correlator_of(judge))] == ["flood"]


def shared_scan():
    judged = Judged()
    for number in range(1000):
        ends = {"src": f"203.0.113.{number % 40}", "dest": f"10.4.{number // 250}.{number % 250}"}
        judged.scan([23], number, **ends)
    return judged


def test_a_scan_that_a_subnet_shares_is_one_alert():
    (alert,) = shared_scan().alerts(correlator_of(flagging(tuple(About), scan=10)))
    assert (alert.totals.attacker_network, alert.totals.attacker_count) == ("203.0.113.0/24", 40)
    assert 980 <= alert.totals.victim_count <= alert.totals.connections <= 1000


def test_so_is_one_of_a_single_hosts_ports():
    judged = Judged()
    for number in range(1000):
        judged.scan([1 + number], number / 10, src=f"203.0.113.{number % 40}")
    (alert,) = judged.alerts(correlator_of(flagging(tuple(About), scan=10)))
    assert 980 <= alert.totals.port_count <= 1000


def test_a_neighbour_that_scans_other_ports_has_its_own_alert():
    judged = shared_scan().scan(range(100, 200), 500, src="203.0.113.200", dest="10.77.0.1")
    _, own = judged.alerts(correlator_of(flagging(tuple(About), scan=10)))
    assert (own.event["src_ip"], own.totals.port_count) == ("203.0.113.200", 100)


def test_one_guesser_is_not_also_many_sources_at_the_service():
    judged = Judged().guess(100, src=OUTSIDER)
    for number in range(3):
        judged.guess(1, 20 + number, src=outside(number))
    of_sources, of_services = flagging([About.attacker], guessing=0), flagging(guessing=50)

    def judge(*reading):
        verdicts = of_sources(*reading)
        verdicts["class"] |= of_services(*reading)["class"]
        return verdicts

    (alert,) = judged.alerts(correlator_of(judge))
    assert alert.totals.attackers == [OUTSIDER]


def test_a_guessers_regular_connections_are_no_beacon():
    alerts = Judged().guess(100, pause=10, dest=OUTSIDER).alerts(guessing=0, beacon=20)
    assert [alert.kind for alert in alerts] == ["guessing"]


def test_beyond_three_peers_a_hosts_beacons_share_an_alert():
    judged = Judged()
    for peer in range(PEERS_A_DAY + 4):
        judged.talk(30 + peer, second=60 * peer, dest=outside(peer))
    *single, shared = judged.alerts(beacon=0)
    assert [alert.totals.victims for alert in single] == [[outside(n)] for n in range(PEERS_A_DAY)]
    assert shared.totals.victims == [outside(PEERS_A_DAY + n) for n in range(4)]
    assert shared.totals.connections == pytest.approx(33 + 34 + 35 + 36, abs=4)
    assert "further peers" in shared.reasons.reason


def test_a_habit_alerts_once_is_quiet_the_next_day_and_alerts_again_when_it_grows():
    judged = Judged()
    for day, count in enumerate([20, 20, 30, 20, 20, 200 * GROWTH, 0, 0, 200 * GROWTH]):
        judged.talk(count, second=day * DAY, dest=OUTSIDER)
    correlator = correlator_of(flagging(beacon=0))
    assert days_of(judged.alerts(correlator)) == [0, 5]
    assert correlator.table.state["habitual"] > 0


def test_one_hosts_habit_excuses_neither_another_host_nor_another_peer():
    judged = Judged().talk(20, dest=OUTSIDER).talk(20, DAY, dest=OUTSIDER)
    judged.talk(20, DAY, src="10.0.0.8", dest=OUTSIDER).talk(20, DAY + HOUR, dest=outside(1))
    pairs = [alert.connection[:2] for alert in judged.alerts(beacon=0)]
    assert pairs == [(HOST, OUTSIDER), ("10.0.0.8", OUTSIDER), (HOST, outside(1))]


def test_a_habit_is_reported_again_after_a_month():
    judged = Judged()
    for day in range(33):
        judged.talk(20, second=day * DAY, dest=OUTSIDER)
    assert days_of(judged.alerts(beacon=0)) in ([0, 30], [0, 31])


def test_an_outsider_has_no_habits():
    judged = Judged().guess(20, src=OUTSIDER).guess(20, DAY, src=OUTSIDER)
    assert days_of(judged.alerts()) == [0, 1]


def test_a_habit_never_excuses_a_break_in():
    judged = Judged()
    for day in range(3):
        judged.guess(20, day * DAY).login(day * DAY + 30)
    alerts = judged.alerts()
    assert days_of(a for a in alerts if a.signature_id != break_in.LOGIN) == [0]
    assert days_of(a for a in alerts if a.signature_id == break_in.LOGIN) == [0, 1, 2]


def test_a_host_that_is_infected_from_the_first_packet_is_reported_and_stays_so():
    judged = Judged().talk(3 * 288, pause=300, dest=OUTSIDER).talk(50, pause=7, dest=SERVER)
    alerts = [alert for alert in judged.alerts(beacon=60) if alert.kind == "beacon"]
    assert [(*alert.connection[:2], alert.severity) for alert in alerts] == [(HOST, OUTSIDER, 2)]
    assert alerts[0].end.timestamp() - START > 2.9 * DAY and alerts[0].update <= 16
