"""1 wakes someone, 2 is looked at today, and 3 is for the record."""

import pytest

from support.verdicts import (
    DAY,
    HOST,
    HOUR,
    OUTSIDER,
    SERVER,
    START,
    Judged,
    correlator_of,
    flagging,
    named,
    outside,
)
from wirewren.daemon.detection import severity
from wirewren.daemon.detection.severity import Charge, Dossiers
from wirewren.feature_extraction.schema import SECOND, NameSource

LABELS = [f"{number:x}q{number * 7919:x}" for number in range(40)]
ACTS = {
    "scan": (lambda **ends: Judged().scan(range(50), **ends), 2, 3),
    "guessing": (lambda **ends: Judged().guess(20, **ends), 2, 3),
    "exploit": (lambda **ends: Judged().talk(3, kind="r2l", hot=1, **ends), 2, 3),
    "root": (lambda **ends: Judged().talk(root_shell=1, **ends), 1, 1),
}


def grades(alerts):
    return [(alert.kind, alert.severity) for alert in alerts]


@pytest.mark.parametrize("kind", ACTS)
def test_an_attack_from_inside_is_worse_than_one_from_outside_unless_it_works(kind):
    act, from_inside, from_outside = ACTS[kind]
    assert grades(act().alerts()) == [(kind, from_inside)]
    assert grades(act(src=OUTSIDER).alerts()) == [(kind, from_outside)]


def test_a_host_that_seems_to_be_controlled_is_looked_at_today():
    assert grades(Judged().talk(20, dest=OUTSIDER).alerts(beacon=0)) == [("beacon", 2)]
    tunnel = Judged().ask(f"{label}.quiet-owl.net" for label in LABELS)
    assert grades(tunnel.alerts(dns_tunnel=0)) == [("tunnel", 2)]
    generated = Judged().ask(f"{label}.net" for label in LABELS)
    assert grades(generated.alerts(dga=0)) == [("dga", 2)]


def test_a_flood_wakes_someone_as_soon_as_the_services_clients_get_no_answer():
    judged = Judged()
    for number in range(15_000):
        judged.add("dos", 100 + number / 50, outside(number), failed=1)
    for client in range(30):
        judged.talk(1, client, src=f"10.0.2.{client}")
    assert grades(judged.alerts(flood=100)) == [("flood", 2)]
    for client in range(30):
        judged.scan([80] * 20, 260 + client / 30, pause=1, src=f"10.0.2.{client}")
    paged = next(r for r in judged.reports(correlator_of(flagging(flood=100))) if r.severity == 1)
    assert 260 < paged.time / SECOND - START < 270


def test_two_kinds_against_one_inside_host_wake_someone_and_name_each_other():
    beacon, scan = Judged().talk(200, dest=OUTSIDER).scan(range(50), HOUR).alerts(beacon=0, scan=0)
    assert grades([beacon, scan]) == [("beacon", 1), ("scan", 1)]
    assert (beacon.totals.related, scan.totals.related) == (
        {"scan": scan.id},
        {"beacon": beacon.id},
    )
    assert "other alerts: beacon" in scan.reasons.reason


@pytest.mark.parametrize(
    ("first", "second"),
    [({}, {"second": 2 * DAY}), ({}, {"src": "10.0.0.8"}), ({"src": OUTSIDER}, {"src": OUTSIDER})],
    ids=["days apart", "two hosts", "an outsider"],
)
def test_what_is_not_linked(first, second):
    alerts = Judged().scan(range(50), **first).guess(20, **{"second": 60} | second).alerts()
    assert [(alert.severity > 1, alert.totals.related) for alert in alerts] == [(True, None)] * 2


@pytest.mark.parametrize("addresses", [1, 30])
def test_two_views_of_one_act_are_not_linked(addresses):
    judged = Judged().talk(1, -DAY)
    for number in range(30):
        upload = {"src_bytes": 900_000, **named("up.quiet-owl.net")}
        judged.talk(1, 60 * number, dest=outside(number % addresses), **upload)
    assert sorted(grades(judged.alerts(beacon=0, exfiltration=15))) == [
        ("beacon", 2), ("exfiltration", 2)
    ]  # fmt: skip


def test_two_acts_through_one_proxy_are_linked():
    judged = Judged().talk(1, -DAY).talk(30, **named("a.quiet-owl.net", NameSource.proxy))
    judged.talk(1, 900, src_bytes=10**8, **named("b.loud-owl.net", NameSource.proxy))
    assert grades(judged.alerts(beacon=0, exfiltration=0)) == [("beacon", 1), ("exfiltration", 1)]


def test_a_host_that_was_broken_into_has_that_against_it():
    judged = Judged().talk(src=OUTSIDER, dest=HOST, root_shell=1).scan(range(50), 60, dest=SERVER)
    root, scan = judged.alerts()
    assert (scan.severity, scan.totals.related) == (1, {"break-in": root.id})


def test_dossiers_are_bounded_and_count_what_they_lose(monkeypatch):
    monkeypatch.setattr(severity, "MAX_HOSTS", 3)
    dossiers = Dossiers()
    for host in "abcade":
        dossiers.link(host, "scan", Charge(host, 0, "x"))
    assert (list(dossiers.hosts), dossiers.evicted) == (["a", "d", "e"], 2)
