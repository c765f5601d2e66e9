"""An alert of each kind in each output. A stand-in flags the one view that should show it."""

import functools
import html
import re
import shutil
import subprocess
from dataclasses import replace

import numpy as np
import pytest

from support.events import SCHEMA, check_event
from support.verdicts import OF_ONE_HOST, UDP, Judged, flagging, named, shipped
from wirewren.daemon.alerts.capture_filter import capture_filter
from wirewren.daemon.alerts.display import print_table
from wirewren.daemon.alerts.eve import from_eve
from wirewren.daemon.alerts.page import write_alerts_page
from wirewren.daemon.alerts.store import AlertStore
from wirewren.daemon.cli.alert_commands import Mark, explain, mark
from wirewren.daemon.detection.kinds import SIGNATURES
from wirewren.daemon.detection.profiles.view import About
from wirewren.daemon.scorer import Scorer
from wirewren.daemon.shipping.exhibits import records_of_traffic
from wirewren.daemon.synthetic import scenarios
from wirewren.feature_extraction.capture.files import CaptureFile
from wirewren.feature_extraction.extractor import Extractor
from wirewren.feature_extraction.schema import RECORD, Protocol, are_complete

VIEW_OF = {
    "port_scan": "scan", "ping_sweep": "scan", "arp_sweep": "scan", "ip_protocol_scan": "scan",
    "shared_scan": "scan", "web_path_scan": "paths", "small_spoofed_syn_flood": "flood",
    "carpet_flood": "flood", "ip_protocol_flood": "flood", "teardrop": "", "bind_shell": "",
    "web_file_theft": "", "ftp_guessing": "guessing", "beacon_to_rare_name": "beacon",
    "beacon_to_dead_controller": "beacon", "dns_tunnel": "dns_tunnel", "random_dga": "dga",
    "address_dns_tunnel": "dns_tunnel", "icmp_tunnel": "icmp_tunnel", "lateral_ssh": "lateral",
    "bulk_exfiltration": "exfiltration", "poisoning_by_requests": "spoofing",
}  # fmt: skip
OF_A_NETWORK = {"shared_scan": [About.attackers], "carpet_flood": [About.victims]}
each_scenario = pytest.mark.parametrize("name", VIEW_OF)


@functools.cache
def played(name):
    """Return the traffic, and the last state of the alert that has most of it."""
    traffic, scorer = scenarios.build(name, 5000), Scorer(shipped())
    about = OF_A_NETWORK.get(name, OF_ONE_HOST)
    scorer.correlator.profiler.judge = flagging(about, **{VIEW_OF[name]: 0})
    alerts = list(scorer.run([records_of_traffic(traffic)]))
    for alert in alerts:
        check_event(alert)
    own = (alert for alert in alerts if alert.is_closed and alert.kind == traffic.attacks[0].kind)
    return traffic, max(own, key=lambda alert: alert.totals.connections)


def test_the_schema_and_these_tests_know_every_kind():
    listed = SCHEMA["properties"]["alert"]["properties"]["metadata"]["properties"]["kind"]
    assert set(listed["items"]["enum"]) == set(SIGNATURES.values())
    assert {played(name)[1].kind for name in VIEW_OF} | {"unusual", "digest"} == set(
        SIGNATURES.values()
    )


@each_scenario
def test_it_names_the_attacker_and_its_victim_in_whole_sentences(name):
    traffic, alert = played(name)
    attack, event, reason = traffic.attacks[0], alert.event, alert.reasons.reason
    assert attack.attacker in (None, event["src_ip"])
    assert attack.victim in (None, event["dest_ip"]) or attack.kind == "spoofing"
    assert "confidence" not in event["alert"]["context"]
    assert re.fullmatch(r"[A-Z\d].*\.", reason)
    assert not re.search(r"\b(None|nan|inf)\b|  |\(\)", f"{alert.totals.summary} {reason}")


@pytest.mark.parametrize(
    ("name", "protocol"),
    [("arp_sweep", "ARP"), ("poisoning_by_requests", "ARP"), ("ip_protocol_flood", "ESP")],
)
def test_what_has_no_ports_has_none_in_eve(name, protocol):
    event = played(name)[1].event
    assert event["proto"] == protocol and not event["alert"]["context"]["community_ids"]
    assert not event.keys() & {"src_port", "dest_port", "community_id"}


@pytest.mark.parametrize(("number", "protocol"), [(0, "000"), (132, "SCTP"), (200, "200")])
def test_no_ip_protocol_is_taken_for_arp(number, protocol):
    fields = UDP | {"protocol_type": Protocol.other, "ip_proto": number, "src_packets": 90_000}
    (alert,) = Judged().add("normal", 0, failed=1, **fields).alerts(flood=0)
    check_event(alert)
    assert alert.event["proto"] == protocol


@each_scenario
def test_it_is_stored_marked_and_explained(name, tmp_path, capsys):
    alert = played(name)[1]
    AlertStore(tmp_path).save([alert])
    mark(alert.id, Mark.true, state_dir=tmp_path)
    ((kept, is_attack),) = AlertStore(tmp_path).marked()
    assert (kept.event, is_attack) == (alert.event, True) and (kept.samples == alert.samples).all()
    explain(alert.id, state_dir=tmp_path)
    shown = capsys.readouterr().out
    assert alert.totals.summary in shown and alert.reasons.reason in shown
    assert shown.count("\nSample ") == len(alert.samples) > 0


def test_the_table_and_the_page_show_them_all(tmp_path, capsys):
    alerts = [played(name)[1] for name in VIEW_OF]
    print_table(alerts)
    write_alerts_page(tmp_path / "alerts.html", alerts, ["all.pcap"], [], "model")
    table, page = capsys.readouterr().out, html.unescape((tmp_path / "alerts.html").read_text())
    for alert in alerts:
        assert alert.id in table and f"{alert.kind}, " in table
        assert alert.totals.summary in page and alert.reasons.reason in page


@each_scenario
def test_its_capture_filter_keeps_the_attack(require, name, tmp_path):
    require(shutil.which("tcpdump"), "tcpdump")
    traffic, alert = played(name)
    command = ["tcpdump", "-r", "-", "-w", "-", capture_filter(alert.event)]
    found = subprocess.run(command, input=traffic.pcap(), capture_output=True, check=True)
    (tmp_path / "found.pcap").write_bytes(found.stdout)
    batches = Extractor().run(CaptureFile(tmp_path / "found.pcap").blocks())
    kept, whole = (
        np.count_nonzero(are_complete(records) & (traffic.attack_of(records) == 0))
        for records in (np.concatenate(list(batches), dtype=RECORD), records_of_traffic(traffic))
    )
    assert kept >= 0.95 * whole > 0


@each_scenario
def test_in_a_rule_what_was_found_comes_before_what_was_not(name):
    for rule in played(name)[1].reasons.rules:
        are_empty = [bool(re.search(r": (0%?|no)( \[|$)", part)) for part in rule.text.split("; ")]
        assert are_empty == sorted(are_empty)


def test_an_alert_of_the_first_release_keeps_its_confidence():
    alert = played("port_scan")[1]
    event = replace(alert, reasons=replace(alert.reasons, confidence=0.93)).event
    assert from_eve(event, alert.samples).event["alert"]["context"]["confidence"] == 0.93


def test_text_from_packets_stays_text(tmp_path, capsys):
    name = "<img src=x>[bold]\x1b[2J.quiet-owl.net"
    (alert,) = Judged().talk(20, dest="203.0.113.5", **named(name)).alerts(beacon=0)
    AlertStore(tmp_path).save([alert])
    print_table([alert])
    write_alerts_page(tmp_path / "alerts.html", [alert], ["one.pcap"], [], "model")
    shown, page = capsys.readouterr().out, (tmp_path / "alerts.html").read_text()
    explain(alert.id, state_dir=tmp_path)
    explained = capsys.readouterr().out
    assert "\x1b" not in shown + explained + page and "<img" not in page
    assert "[bold]" in shown and "[bold]" in explained and "&lt;img" in page
