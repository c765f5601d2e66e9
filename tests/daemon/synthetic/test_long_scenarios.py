"""Behaviour over minutes to days, and the application fields that it fills."""

from typing import get_args

import numpy as np
import pytest

from wirewren.daemon.synthetic import beacons, generated_names, names
from wirewren.daemon.synthetic.arp import REPLY, Segment
from wirewren.daemon.synthetic.binary_logins import Imaps, SshKey, WinRm
from wirewren.daemon.synthetic.clients import Client, Destination
from wirewren.daemon.synthetic.conversations import raw_ip
from wirewren.daemon.synthetic.dice import UNFAMILIAR_PORTS, Dice
from wirewren.daemon.synthetic.dns import Result, Type
from wirewren.daemon.synthetic.frames import ESP, GRE
from wirewren.daemon.synthetic.logins import HttpForm, Try
from wirewren.daemon.synthetic.scenarios import ATTACKS, build
from wirewren.daemon.synthetic.scene import Scene
from wirewren.daemon.synthetic.sign_ins import COMPARABLE, SALTED
from wirewren.daemon.synthetic.traffic import EPOCH, Kind
from wirewren.feature_extraction.schema import (
    SECOND,
    DnsResult,
    Echo,
    NameSource,
    RecordType,
    name_text,
)


@pytest.fixture
def scene():
    return Scene(Dice(0))


@pytest.fixture
def own_records(extract):
    def of_the_attack(name, seed=0, **options):
        traffic = build(name, seed, **options)
        records = extract(traffic)
        return records[traffic.attack_of(records) == 0]

    return of_the_attack


def test_every_kind_is_played_and_can_be_unfamiliar():
    kinds = set()
    for name in ATTACKS:
        [attack] = build(name, 1, unfamiliar=True).attacks
        assert attack.flows
        kinds.add(attack.kind)
    assert kinds == set(get_args(Kind))


@pytest.mark.parametrize("name", ["host_sweep", "http_flood", "tls_beacon", "paced_ssh_guessing"])
def test_an_unfamiliar_attack_uses_a_port_that_was_kept_back(name):
    def ports(seed, unfamiliar):
        [attack] = build(name, seed, unfamiliar=unfamiliar).attacks
        return {flow.dest_port in UNFAMILIAR_PORTS for flow in attack.flows}

    for seed in range(3):
        assert (ports(seed, False), ports(seed, True)) == ({False}, {True})


def test_truth_tells_forged_arp_and_one_ip_protocol_from_the_rest(extract, scene):
    segment, forged = Segment(scene, 1), bytes(range(2, 8))
    with scene.attack("mixed", "spoofing", None, None):
        segment.say(0, REPLY, segment.router, segment.hosts[0], forged)
        raw_ip(scene, scene.attacker, scene.victim, ESP, 1, 100)
    segment.say(2, REPLY, segment.router, segment.hosts[0])
    raw_ip(scene, scene.attacker, scene.victim, GRE, 3, 100)
    records = np.sort(extract(scene.traffic()), order="start_time")
    assert scene.traffic().attack_of(records).tolist() == [0, 0, -1, -1]


def test_each_question_on_one_socket_has_its_truth_and_result(extract, scene):
    client = Client.drawn(scene)
    with scene.attack("questions", "tunnel", client.host, client.resolver):
        client.ask(0, "a.example.com", Type.TXT, size=600, own_port=4000)
        client.ask(1, "b.example.com", Type.MX, Result.NXDOMAIN, own_port=4000)
        client.ask(2, "c.example.com", Type.NULL, Result.SILENCE, own_port=4000)
    records = np.sort(extract(scene.traffic()), order="start_time")
    assert scene.traffic().attack_of(records).tolist() == [0, 0, 0]
    assert records[["record_type", "dns_type", "dns_result"]].tolist() == [
        (RecordType.connection, Type.TXT, DnsResult.answered),
        (RecordType.question, Type.MX, DnsResult.nxdomain),
        (RecordType.question, Type.NULL, DnsResult.unanswered),
    ]


@pytest.mark.parametrize(
    ("speech", "by_proxy", "source"),
    [
        ("tls", False, NameSource.tls),
        ("http", False, NameSource.http),
        ("tcp", False, NameSource.resolved),
        ("udp", False, NameSource.resolved),
        ("tls", True, NameSource.proxy),
        ("http", True, NameSource.http),
    ],
)
def test_a_connection_carries_its_services_name(extract, scene, speech, by_proxy, source):
    client = Client(scene, scene.inside(), scene.inside())
    if by_proxy:
        client.use_proxy()
    client.connect(Destination(scene, "api.example.org", speech), 0).exchange(50, 900).end()
    record = np.sort(extract(scene.traffic()), order="start_time")[-1]
    assert (name_text(record["name"]), record["name_source"]) == ("api.example.org", source)


@pytest.mark.parametrize("service", [*COMPARABLE, *SALTED, WinRm, SshKey])
def test_logins_are_counted_in_every_dialect(extract, scene, service):
    wrong = [] if service is SshKey else [Try("erin", f"guess{number}") for number in range(3)]
    for dialect in range(6):
        login = service(scene, scene.inside(), scene.victim)
        login.dialect = dialect
        login.play(100 * dialect, [*wrong, Try("erin", "right", accepted=True)])
    records = extract(scene.traffic())
    if service in (HttpForm, Imaps):  # their outcomes do not show
        assert records["num_login_attempts"].sum() >= 6 * len(wrong)
    else:
        assert records["num_failed_logins"].sum() == 6 * len(wrong)
        assert records["num_accepted_logins"].sum() == 6


@pytest.mark.parametrize("service", COMPARABLE)
def test_a_stale_password_repeats_and_guesses_do_not(extract, own_records, service):
    stale = extract(build(f"stale_{service.name}_password", 0))
    guessed = own_records(f"paced_{service.name}_guessing")
    assert stale["new_secrets"].sum() == 1 < stale["repeated_secrets"].sum()
    assert guessed["new_secrets"].sum() > 5 * guessed["repeated_secrets"].sum()


def test_success_is_a_login_that_the_sensor_sees(own_records):
    outcomes = {
        (
            build("paced_smb_guessing", seed).attacks[0].succeeded,
            own_records("paced_smb_guessing", seed)["num_accepted_logins"].sum(),
        )
        for seed in range(12)
    }
    assert outcomes == {(False, 0), (True, 1)}


@pytest.mark.parametrize("name", generated_names.SCENARIOS)
def test_generated_names_mostly_do_not_exist(own_records, name):
    assert (own_records(name)["dns_result"] == DnsResult.nxdomain).mean() > 0.6


def test_a_tunnels_pings_come_back_changed_and_honest_ones_do_not(extract, own_records):
    assert any(
        (own_records("icmp_tunnel", seed)["icmp_echo"] == Echo.changed).any() for seed in range(3)
    )
    assert Echo.changed not in extract(build("path_mtu_probes", 0))["icmp_echo"]


def test_most_beaconing_hosts_also_visit_popular_sites(extract):
    def browses(name):
        seen = {name_text(stored) for stored in extract(build(name, 0))["name"]}
        return any(each.endswith(tuple(names.POPULAR)) for each in seen)

    assert 0.4 < np.mean([browses(name) for name in beacons.SCENARIOS]) < 1


@pytest.mark.parametrize("name", ["harmful_flood", "harmful_http_flood"])
def test_a_harmful_flood_shuts_real_clients_out(extract, name):
    traffic = build(name, 0)
    records, [attack] = extract(traffic), traffic.attacks
    clients = records[traffic.attack_of(records) < 0]
    times = (clients["start_time"] - EPOCH * SECOND) / SECOND
    assert attack.harmful
    assert clients["failed"][times < attack.start].mean() < 0.1
    assert clients["failed"][(attack.start < times) & (times < attack.end)].mean() > 0.4
