"""The shipped model on generated traffic whose seeds it was not trained on."""

import contextlib
import shutil
import sqlite3
import subprocess
from ipaddress import ip_network

import pytest
from scapy.utils import rdpcap

from support.events import check_event
from support.traffic import Wire, udp
from wirewren.daemon.alerts.capture_filter import capture_filter
from wirewren.daemon.alerts.store import AlertStore
from wirewren.daemon.detection.site import Allowance, Site
from wirewren.daemon.scorer import Scorer
from wirewren.daemon.shipped import SHIPPED_MODEL
from wirewren.daemon.shipping.exhibits import records_of_traffic
from wirewren.daemon.synthetic import scenarios
from wirewren.daemon.synthetic.conversations import Tcp
from wirewren.daemon.synthetic.demo import demo_traffic
from wirewren.daemon.synthetic.dice import Dice
from wirewren.daemon.synthetic.scans import Scanner
from wirewren.daemon.synthetic.scene import Scene
from wirewren.feature_extraction.errors import InputError
from wirewren.models.model_file import load_model

UNSEEN = 5000


@pytest.fixture(scope="module")
def model():
    return load_model(SHIPPED_MODEL)


@pytest.fixture(scope="module")
def demo_records():
    return records_of_traffic(demo_traffic())


@pytest.fixture(scope="module")
def demo_alerts(model, demo_records):
    return [alert for alert in Scorer(model).run([demo_records]) if alert.is_closed]


def closed(model, traffic, site=None):
    alerts = list(Scorer(model, site, {"host": "lab"}).run([records_of_traffic(traffic)]))
    for alert in alerts:
        check_event(alert)
    return [alert.event for alert in alerts if alert.is_closed]


def fact(event, name):
    return event["alert"]["metadata"][name][0]


def test_the_shipped_model_is_small():
    assert SHIPPED_MODEL.stat().st_size < 3_000_000


def test_the_demo_gives_one_right_alert_for_each_attack(demo_alerts):
    attacks = demo_traffic().attacks
    assert sorted(alert.kind for alert in demo_alerts) == [
        "flood", "guessing", "guessing", "root", "scan", "scan"
    ]  # fmt: skip
    assert {(alert.kdd_class, alert.subject) for alert in demo_alerts} == {
        (a.kdd_class, a.victim if a.kdd_class == "dos" else a.attacker) for a in attacks
    }


def test_nine_generated_attacks_in_ten_raise_their_kind(model):
    found = 0
    for name in scenarios.ATTACKS:
        traffic = scenarios.build(name, UNSEEN)
        found += traffic.attacks[0].kind in {
            fact(event, "kind") for event in closed(model, traffic)
        }
    assert found >= 0.9 * len(scenarios.ATTACKS)


def test_a_thousand_lone_syns_from_ipv6_sources_are_one_flood_alert(model):
    scene = Scene(Dice("syns"), ipv6=True)
    victim = scene.host("2001:db8:1::1")
    for number in range(1000):
        Tcp(scene, scene.host(f"2001:db8:2::{number + 1:x}"), victim, 443, number / 1000).syn()
    (event,) = closed(model, scene.traffic())
    assert (fact(event, "kdd_class"), event["dest_ip"]) == ("dos", "2001:db8:1::1")


def scans(*starts, attacker="203.0.113.9", ports=5000):
    scene = Scene(Dice("storm"))
    scanner = Scanner(scene, scene.host(attacker), open_share=0)
    targets = [(scene.host("192.168.1.10"), port + 1) for port in range(ports)]
    for start in starts:
        scanner.scan("scan", targets, scene.dice.ticks(ports, 0.01, start))
    return scene.traffic()


def test_two_scans_two_days_apart_are_two_alerts_with_counts_and_sample_ports(model):
    first, second = closed(model, scans(0, 2 * 86_400))
    assert fact(first, "alert_id") != fact(second, "alert_id")
    for context in (first["alert"]["context"], second["alert"]["context"]):
        assert context["connections"] == context["port_count"] == 5000
        assert len(context["ports"]) == 12


@pytest.mark.parametrize(
    ("home", "direction", "severity", "technique"),
    [
        (["192.168.0.0/16"], "inbound", 3, "T1595"),
        (["203.0.113.0/24"], "outbound", 2, "T1046"),
        (["203.0.113.0/24", "192.168.0.0/16"], "internal", 2, "T1046"),
        (["10.0.0.0/8"], "external", 3, "T1595"),
    ],
)
def test_home_networks_set_direction_and_severity(model, home, direction, severity, technique):
    (event,) = closed(model, scans(0, ports=100), Site([ip_network(text) for text in home]))
    told = fact(event, "direction"), event["alert"]["severity"], fact(event, "mitre_technique_id")
    assert told == (direction, severity, technique)


def test_a_digest_fits_the_schema(model):
    scene = Scene(Dice("noise"))
    targets = [(scene.host(f"192.168.1.{last}"), 23) for last in range(1, 60)]
    for number in range(30):
        times = scene.dice.ticks(len(targets), 0.01, 30 * number)
        Scanner(scene, scene.outside(), filtered_share=1).scan("noise", targets, times)
    *alone, digest = closed(model, scene.traffic())
    assert len(alone) == 10
    assert digest["alert"]["context"]["episodes"] == {"probe": 20}
    assert digest["alert"]["context"]["ports"] == [23]


def test_updates_share_an_id_and_the_same_traffic_gives_it_again(model):
    records = records_of_traffic(scans(0))
    alerts = list(Scorer(model).run([records]))
    assert len({alert.id for alert in alerts}) == 1
    assert [fact(alert.event, "update") for alert in alerts] == list(map(str, range(len(alerts))))
    in_pieces = Scorer(model).run(records[at : at + 700] for at in range(0, len(records), 700))
    assert [alert.event for alert in in_pieces] == [alert.event for alert in alerts]


def test_the_allow_list_silences_only_what_it_names(model, demo_records, demo_alerts):
    scorer = Scorer(model, Site(allowances=[Allowance(ip_network("192.168.1.117/32"))]))
    left = {alert.id for alert in scorer.run([demo_records]) if alert.is_closed}
    (silenced,) = (alert for alert in demo_alerts if alert.id not in left)
    assert silenced.event["src_ip"] == "192.168.1.117"
    assert scorer.allowed[0] > 0.9 * silenced.event["alert"]["context"]["connections"]


def test_a_capture_filter_finds_an_episodes_packets(require, demo_alerts, tmp_path):
    require(shutil.which("tcpdump"), "tcpdump")
    traffic = demo_traffic()
    for event in (alert.event for alert in demo_alerts):
        command = ["tcpdump", "-r", "-", "-w", "-", capture_filter(event)]
        found = subprocess.run(command, input=traffic.pcap(), capture_output=True, check=True)
        (tmp_path / "found.pcap").write_bytes(found.stdout)
        count = len(rdpcap(str(tmp_path / "found.pcap")))
        assert event["alert"]["context"]["packets"] <= count < len(traffic.packets) / 2


def test_the_store_keeps_marks_through_updates_and_drops_the_oldest_unmarked(demo_alerts, tmp_path):
    store = AlertStore(tmp_path / "state", limit=2)
    first, second, *later = demo_alerts
    store.save([first, second])
    store.mark(first.id.upper(), False)
    store.save([first, *later])
    (kept,) = store.find(first.id)
    assert kept.is_attack is False and kept.alert.event == first.event
    assert (kept.alert.samples == first.samples).all()
    assert store.dropped == len(later) - 1
    with pytest.raises(InputError, match=f"no alert {second.id}"):
        store.find(second.id)
    assert store.path.stat().st_mode & 0o077 == 0


@pytest.mark.parametrize(
    "damage",
    [
        "event = substr(event, 1, 200)",
        "event = '[]'",
        "event = json_set(event, '$.alert.context.summary', 7)",
        "event = json_remove(event, '$.flow')",
        "event = CAST(x'ff00fe' AS TEXT)",
        "samples = substr(samples, 1, 90)",
        "samples = substr(samples, 1, length(samples) - 9)",
        "samples = x''",
        "samples = 5",
    ],
)
def test_a_damaged_row_is_named_and_spoils_no_other(demo_alerts, tmp_path, caplog, damage):
    store, (first, second, *_) = AlertStore(tmp_path), demo_alerts
    store.save([first, second])
    for alert in first, second:
        store.mark(alert.id, True)
    with contextlib.closing(sqlite3.connect(store.path)) as database, database:
        database.execute(f"UPDATE alerts SET {damage} WHERE id = ?", [first.id])
    with pytest.raises(InputError, match=f"alert '{first.id}' is damaged"):
        store.find(first.id)
    assert [stored.alert.id for stored in store.marked()] == [second.id]
    assert first.id in caplog.text


@pytest.mark.parametrize("step", [30, 900, 86_400])
def test_alerts_are_stamped_by_the_packets_clock_after_it_steps_back(model, step):
    wire = Wire().talk(80, b"", b"GET / HTTP/1.0\r\n\r\n").wait(10).send(udp(), udp()).wait(-step)
    began = wire.now / 1e9
    for port in range(1, 40):
        client, server = wire.ends(port)
        client.syn()
        server.reset()
    wire.wait(4).send(udp(), udp())
    first, *_ = Scorer(model).run([wire.extract().all])
    assert first.time.timestamp() - began == pytest.approx(3, abs=0.1)


def test_a_damaged_or_newer_store_is_named(demo_alerts, tmp_path):
    store = AlertStore(tmp_path)
    store.save(demo_alerts)
    database = sqlite3.connect(store.path)
    database.execute("PRAGMA user_version = 99")
    database.close()
    with pytest.raises(InputError, match="newer version"):
        store.marked()
    store.path.write_bytes(b"something else entirely" * 100)
    with pytest.raises(InputError, match=r"alerts\.sqlite: file is not a database"):
        store.marked()
