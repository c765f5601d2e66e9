"""Break-ins that must never be buried, from packets to alerts."""

import json

import numpy as np
import pytest
from scapy.layers.inet import TCP

from support.dialogues import SERVICES
from support.traffic import START, Frame, Wire, block_of, ether, extract_blocks, ip
from support.verdicts import flagging
from wirewren.daemon.detection.findings import add_context
from wirewren.daemon.detection.kinds import KINDS
from wirewren.daemon.detection.kinds.declaration import AlertKind, Signature
from wirewren.daemon.scorer import Scorer
from wirewren.daemon.shipped import SHIPPED_MODEL
from wirewren.feature_extraction.jit import kernel
from wirewren.feature_extraction.schema import SECOND
from wirewren.models.classes import TrafficClass
from wirewren.models.model_file import load_model

OUTSIDER, INSIDER = "203.0.113.9", "10.1.0.66"
LOGIN, THEFT, ROOT = 1990022, 1990024, 1990031


@pytest.fixture(scope="module")
def model():
    return load_model(SHIPPED_MODEL)


def scorer_of(model, **options):
    scorer = Scorer(model, **options)
    scorer.correlator.profiler.judge = flagging(scan=0, guessing=8)
    return scorer


def alerts_of(model, frames, make=scorer_of, **options):
    records = extract_blocks([block_of(sorted(frames))]).all
    return list(make(model, **options).run([records]))


def break_ins(alerts):
    firsts = (a for a in alerts if a.update == 0 and a.signature_id in (LOGIN, THEFT, ROOT))
    return [(a.signature_id, a.severity, a.event["dest_ip"]) for a in firsts]


def syns(count, rate, per_source, first_source):
    """Unanswered SYNs to random low ports; each source tries `per_source` on a host of its own."""
    random, syn = np.random.default_rng(1), bytes(ether() / ip() / TCP(flags="S"))
    packets = np.tile(np.frombuffer(syn, np.uint8), (count, 1))
    sources = np.arange(count) // per_source
    packets[:, 26:30].view(">u4")[:, 0] = first_source + sources
    packets[:, 30:34].view(">u4")[:, 0] = 0x0A020000 + sources * 7 % 60_000
    packets[:, 34:38].view(">u2")[:] = random.integers((32768, 1), (61000, 1024), (count, 2))
    return [
        Frame(START + number * SECOND // rate, packet.tobytes(), len(syn))
        for number, packet in enumerate(packets)
    ]


def outside_scanners():
    return syns(16 * 60, 100, 60, 0xC6336401)


def web(wire, request, status, body):
    asked = b"GET %s HTTP/1.1\r\nHost: www.example.org\r\n\r\n" % request
    answer = b"HTTP/1.1 %s\r\nContent-Length: %d\r\n\r\n%s" % (status, len(body), body)
    return wire.talk(80, b"", asked, answer, client=OUTSIDER, server="10.1.0.80").wait(1)


def ftp_break_in(wire, source, victim, port=21, pause=1.5):
    for number in range(31):
        answer = b"530 Login incorrect.\r\n" if number < 30 else b"230 Login successful.\r\n"
        turns = b"220 FTP\r\n", b"USER backup\r\n", b"331 Password?\r\n", b"PASS %d\r\n" % number
        wire.talk(port, *turns, answer, client=source, server=victim).wait(pause)
    return wire


def ssh(wire, server, *sizes):
    banners = b"SSH-2.0-OpenSSH_9.2p1\r\n", b"SSH-2.0-libssh_0.10.5\r\n"
    opening = 1112, 904, 524, 60, 44, 68, 52, 92
    turns = (bytes(size) for size in (*opening, *sizes))
    return wire.talk(22, *banners, *turns, client=INSIDER, server=server).wait(3)


def test_a_root_shell_over_http(model):
    wire = web(Wire(), b"/up/s.php?cmd=id", b"200 OK", b"uid=0(root) gid=0(root)\n")
    assert break_ins(alerts_of(model, wire.frames)) == [(ROOT, 1, "10.1.0.80")]


def test_a_stolen_file_behind_scanners(model):
    wire, request = Wire().wait(200), b"/view?f=../../../../etc/passwd"
    for _ in range(6):
        web(wire, request, b"404 Not Found", b"no")
    web(wire.wait(100), request, b"200 OK", b"root:x:0:0:root:/root:/bin/bash\n")
    alerts = alerts_of(model, outside_scanners() + wire.frames)
    assert break_ins(alerts) == [(THEFT, 1, "10.1.0.80")]
    assert alerts[-1].kind == "digest" and "r2l" in alerts[-1].totals.episodes


def test_a_break_in_on_an_unusual_port_behind_scanners(model):
    wire = ftp_break_in(Wire().wait(200), OUTSIDER, "10.1.0.21", 2121)
    alerts = alerts_of(model, outside_scanners() + wire.frames)
    assert break_ins(alerts) == [(LOGIN, 1, "10.1.0.21")] and alerts[-1].kind == "digest"


def test_a_second_break_in_by_one_source(model):
    wire = ftp_break_in(ftp_break_in(Wire(), INSIDER, "10.1.0.21").wait(650), INSIDER, "10.1.0.22")
    assert break_ins(alerts_of(model, wire.frames)) == [
        (LOGIN, 1, "10.1.0.21"), (LOGIN, 1, "10.1.0.22")
    ]  # fmt: skip


def test_a_break_in_during_forged_scans(model):
    """3,000 SYNs a second fill the pool for outside scanners several times between two guesses."""
    wire = ftp_break_in(Wire().wait(5), INSIDER, "10.1.0.21", pause=1)
    records = extract_blocks([block_of(sorted(syns(120_000, 3000, 10, 0x64400000) + wire.frames))])
    scorer = scorer_of(model, max_episodes=64)
    assert break_ins(scorer.run([records.all])) == [(LOGIN, 1, "10.1.0.21")]
    assert scorer.correlator.evicted > 10_000


@pytest.mark.parametrize(("server", "found"), [("10.1.0.99", []), ("10.1.0.22", [LOGIN])])
def test_an_honest_login_elsewhere(model, server, found):
    wire = Wire()
    for _ in range(20):
        ssh(wire, "10.1.0.22", 52)
    alerts = alerts_of(model, ssh(wire.wait(30), server, 28, 112, 20_000).frames)
    assert alerts[0].kind == "guessing"
    assert break_ins(alerts) == [(signature, 1, server) for signature in found]


@kernel()
def find_gopher(seen, findings):
    for number in range(len(seen.records)):
        if seen.records[number]["dest_port"] == 70:
            add_context(findings, number).weight = 0.5


def test_a_new_kind_takes_one_declaration(model):
    signature = Signature(1990999, "Gopher", "Potentially Bad Traffic", 2, 3)
    toy = AlertKind("gopher", 20, TrafficClass.probe, (signature,), find=find_gopher, quiet=60)
    wire = Wire().talk(70, b"", b"/\r\n").talk(70, b"", b"/docs\r\n").talk(80, b"", b"GET /\r\n")
    first, last = alerts_of(model, wire.frames, kinds=(*KINDS, toy))
    line = json.loads(json.dumps(last.event))["alert"]
    assert (line["metadata"]["kind"], line["signature_id"], line["severity"]) == (
        ["gopher"], 1990999, 3
    )  # fmt: skip
    assert first.id == last.id and line["context"]["connections"] == 2


@pytest.mark.parametrize("name", ["smb2", "ssh", "http", "smtp", "postgresql", "ldap", "rdp"])
def test_a_login_after_guessing_pages_in_any_protocol_and_on_any_port(model, name):
    wire = Wire()
    for number in range(31):
        turns = SERVICES[name].dialogue(b"alice", b"guess%d" % number, number == 30)
        wire.talk(47001, *turns, client=INSIDER, server="10.1.0.5").wait(1)
    assert break_ins(alerts_of(model, wire.frames)) == [(LOGIN, 1, "10.1.0.5")]


def test_a_loop_of_ssh_logins_with_ever_longer_sessions_is_quiet(model):
    wire = Wire()
    for number in range(30):
        turns = *SERVICES["ssh"].dialogue(b"deploy", b"right", True), bytes(99), bytes(number * 900)
        wire.talk(22, *turns, client=INSIDER, server="10.1.0.5").wait(0.5)
    assert alerts_of(model, wire.frames) == alerts_of(model, wire.frames, Scorer) == []
