"""Gains, the standing of names, what is remembered of a source, and where home is."""

from ipaddress import ip_network

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from support.verdicts import HOST, OUTSIDER, SERVER, START, Judged, named
from wirewren.daemon.detection.habits import gains
from wirewren.daemon.detection.habits.contacts import seconds_of
from wirewren.daemon.detection.habits.sightings import new_habits, sight
from wirewren.daemon.detection.habits.standing import Standing
from wirewren.daemon.detection.site import Site
from wirewren.feature_extraction.schema import SECOND

COUNTED = {
    "src_packets": gains.SENT_PACKETS,
    "dst_bytes": gains.ANSWER_BYTES,
    "num_failed_logins": gains.REFUSED,
    "requests": gains.REQUESTS,
}
PUBLIC, PUBLIC6 = "192.0.2.80", "2001:db8:1:2::80"


def sightings_of(judged, site=None, habits=None):
    return sight(habits or new_habits(1 << 16), site or Site(), judged.arrays()[0])


@given(st.lists(st.tuples(st.integers(0, 9), st.integers(0, 50)), min_size=1, max_size=80))
def test_the_gains_of_a_connections_records_add_up_to_its_totals(steps):
    judged, totals, revisions = Judged(), np.zeros(10, int), np.zeros(10, int)
    ports = np.array([port for port, _ in steps])
    for second, (port, gain) in enumerate(steps):
        totals[port] += gain
        progress = {"revision": revisions[port], "final": port not in ports[second + 1 :]}
        so_far = dict.fromkeys(COUNTED, totals[port])
        judged.add("normal", second, src_port=port, start_time=START, **progress, **so_far)
        revisions[port] += 1
    sightings = sightings_of(judged)
    for place in COUNTED.values():
        assert (np.bincount(ports, sightings["gains"][:, place], 10) == totals).all()
    assert sightings["is_first"].sum() == len(set(ports))


def test_outsiders_open_connections_displace_none_from_inside():
    own = {"src_port": 5, "start_time": START, "final": 0}
    judged = Judged().talk(dst_bytes=100, **own).talk(3000, 1, 0.001, src=OUTSIDER, final=0)
    judged.talk(1, 10, dst_bytes=130, revision=1, **own)
    assert sightings_of(judged, habits=new_habits(256))[-1]["gains"][gains.ANSWER_BYTES] == 30


@pytest.mark.parametrize(
    ("name", "standing"),
    [
        ("www.google.com", Standing.popular),
        ("google.com.quiet-owl.net", Standing.rare),
        ("notgoogle.com", Standing.rare),
        ("www.example.org", Standing.rare),
        ("owl.duckdns.org", Standing.dynamic),
        ("printer.local", Standing.local),
        ("fileserver", Standing.local),
        ("1.0.0.10.in-addr.arpa", Standing.reverse),
    ],
)
def test_the_standing_of_a_name(name, standing):
    assert sightings_of(Judged().talk(dest=OUTSIDER, **named(name)))["standing"] == standing


def test_a_customers_domain_under_a_popular_cloud_is_rare():
    name = "quiet-owl.azurewebsites.net"
    fields = named(name) | {"domain_length": len(name)}
    assert sightings_of(Judged().talk(dest=OUTSIDER, **fields))["standing"] == Standing.rare


def test_a_peer_is_a_registered_domain_or_else_an_address():
    judged = Judged().talk(dest=OUTSIDER, **named("a.quiet-owl.net"))
    judged.talk(1, 1, dest=PUBLIC, **named("b.quiet-owl.net")).talk(1, 2, dest=PUBLIC)
    first, second, nameless = sightings_of(judged)
    assert first["peer"] == second["peer"] != nameless["peer"]
    assert nameless["standing"] == Standing.nameless


def test_a_sighting_says_what_was_known_before_its_record():
    judged = Judged().login(0).login(10).talk(1, 20).talk(1, 30, src="10.0.0.8")
    sightings, began = sightings_of(judged), seconds_of(START * SECOND)
    assert sightings["service_last"].tolist() == [0, began, 0, 0]
    assert sightings["host_last"].tolist() == [0, began, began + 10, 0]
    assert sightings["had_login"].tolist() == [False, True, False, False]
    assert sightings["users"].tolist() == [1, 1, 1, 2]


def far(number, like=PUBLIC):
    return f"2a00:{number + 1:x}::1" if ":" in like else f"{20 + number}.1.2.3"


def browsing(host, **fields):
    judged = Judged()
    for number in range(40):
        judged.talk(
            1, number, **{"src": host, "dest": far(number, host), "dest_port": 443} | fields
        )
    return judged


def serving(host, **fields):
    judged = Judged()
    for number in range(40):
        judged.talk(1, number, src=far(number, host), dest=host, dest_port=8443, **fields)
    return judged


@pytest.mark.parametrize("host", [PUBLIC, PUBLIC6])
def test_a_public_client_and_a_public_server_are_found_to_be_at_home(host):
    client, server = sightings_of(browsing(host)), sightings_of(serving(host))
    assert client["from_home"][-20:].all() and not client["to_home"].any()
    assert server["to_home"][-20:].all() and not server["from_home"].any()


@pytest.mark.parametrize(
    ("other", "is_home"), [("2001:db8:1:2::beef", True), ("2001:db8:1:3::80", False)]
)
def test_an_ipv6_host_brings_its_64_home(other, is_home):
    judged = browsing(PUBLIC6).talk(1, 99, src=other, dest=far(99, other))
    assert sightings_of(judged)[-1]["from_home"] == is_home


def test_nothing_is_learned_where_the_operator_has_named_the_networks():
    habits = new_habits(1 << 16)
    sightings = sightings_of(browsing(PUBLIC), Site([ip_network("10.0.0.0/8")]), habits)
    assert not sightings["from_home"].any()
    assert habits.state["homeless"] == habits.state["conversations"] == 40


@pytest.mark.parametrize("traffic", [browsing, serving])
def test_nothing_is_learned_from_packets_that_may_be_forged(traffic):
    sightings = sightings_of(traffic(PUBLIC, failed=1))
    assert not (sightings["from_home"] | sightings["to_home"]).any()


def test_an_outside_server_that_the_whole_site_uses_is_not_at_home():
    judged = Judged()
    for number in range(40):
        judged.talk(1, number, src=f"10.{number}.0.1", dest=PUBLIC)
    assert not sightings_of(judged.talk(1, 50, src=HOST, dest=PUBLIC))["to_home"].any()
    assert sightings_of(Judged().talk(dest=SERVER))["to_home"]
