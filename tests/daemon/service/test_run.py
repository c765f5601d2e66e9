import shutil
import signal
import subprocess
import types

import pytest

from support.archives import archived
from support.batches import records_of
from support.containers import pcap
from support.daemons import Deployment, detected
from support.program import WIREWREN
from support.scans import port_scan
from support.specimens import ftp_login
from support.traffic import SERVER, Wire
from wirewren.daemon.shipped import SHIPPED_MODEL
from wirewren.daemon.synthetic.scenarios import build
from wirewren.daemon.synthetic.traffic import Traffic


@pytest.fixture
def site(lab, tmp_path):
    with Deployment(tmp_path) as deployment:
        yield deployment


def start(site, *options, **streams):
    return site.start("run", "--interface", "cable", *options, **streams).await_ready()


def test_ctrl_c_drains_what_was_just_captured(lab, site):
    with site.alerts.open("w") as printed:
        options = ["--filter", "not host 203.0.113.9", "--archive", site.folder / "archive"]
        daemon = start(site, *options, stdout=printed)
    lab.send(port_scan("203.0.113.9") + port_scan("203.0.113.1"))
    daemon.process.send_signal(signal.SIGINT)
    summary = "400 packets read, 0 skipped, 0 dropped by the kernel, 200 records, 1 alert\n"
    assert summary in daemon.finish()
    assert len(archived(site.folder / "archive", "*")) == 200
    last = site.events()[-1]
    facts = last["alert"]["metadata"]
    assert (last["src_ip"], last["dest_ip"], last["in_iface"]) == ("203.0.113.1", SERVER, "cable")
    assert (facts["kdd_class"], facts["state"]) == (["probe"], ["closed"])
    explain = [WIREWREN, "explain", facts["alert_id"][0], "--state-dir", site.folder / "state"]
    assert b"203.0.113.1" in subprocess.check_output(explain)


def test_a_cable_gives_the_alerts_of_a_file_also_across_a_kill(lab, site):
    def outcome(events):
        return [
            (
                event["src_ip"],
                event["dest_ip"],
                event["alert"]["signature_id"],
                context["connections"],
            )
            for event in events
            if event["alert"]["metadata"]["state"] == ["closed"]
            for context in [event["alert"]["context"]]
        ]

    packets = build("dns_tunnel", 1, ipv6=False, attacker="192.168.1.201").packets[:600]
    frames = [frame.ljust(length, b"\0") for _, frame, length in packets if length <= 1500]
    tunnel = Traffic([(number / 500, frame, len(frame)) for number, frame in enumerate(frames)])
    tunnel.write_pcap(capture := site.folder / "tunnel.pcap")
    from_the_file = detected(capture, "s")
    assert "tunnel" in {event["alert"]["metadata"]["kind"][0] for event in from_the_file}
    daemon = start(site, "--alerts", site.alerts)
    lab.send([types.SimpleNamespace(data=frame) for frame in frames])
    daemon.await_metric("records_scored_total", len(records_of(tunnel)))
    daemon.await_metric("checkpoints_total", daemon.metric("checkpoints_total") + 1)
    daemon.kill()
    start(site, "--alerts", site.alerts).stop()
    assert outcome(site.events()) == outcome(from_the_file)


def test_detection_goes_on_through_a_good_reload_and_a_bad_one(lab, site):
    def alerted():
        firsts = (e for e in site.events() if e["alert"]["metadata"]["update"] == ["0"])
        return {event["src_ip"][-1] for event in firsts}

    model = shutil.copy(SHIPPED_MODEL, site.folder / "site.model")
    daemon = start(site, "--alerts", site.alerts, "--model", model)
    lab.send(port_scan("203.0.113.1"))
    daemon.until(lambda: alerted() == {"1"})

    site.alerts.rename(site.folder / "rotated")
    site.configure('drain_seconds = 1\n[[allow]]\nnetwork = "203.0.113.9"')
    daemon.reload()
    assert "drain_seconds has changed, but that takes a restart" in daemon.log
    lab.send(port_scan("203.0.113.9") + port_scan("203.0.113.2"))
    daemon.until(lambda: alerted() == {"2"})

    model.write_bytes(model.read_bytes()[:1000])
    site.configure()  # refused along with the model
    daemon.reload()
    assert daemon.metric("reloads_total", result="refused") == 1
    lab.send(port_scan("203.0.113.9") + port_scan("203.0.113.3"))
    assert f"reload refused, all stays as it was: {model}" in daemon.stop()
    assert alerted() == {"2", "3"}


def test_a_lost_link_shows_and_unwritten_alerts_fail_the_run(lab, site):
    daemon = start(site, "--alerts", "/dev/full")
    lab.sensor.ip("link set cable down")
    daemon.await_metric("fault", 1, part="interface")
    assert (daemon.get("/ready"), daemon.metric("interface_up")) == ((503, "cable is down\n"), 0)
    lab.sensor.ip("link set cable up")
    daemon.await_ready()
    lab.send(port_scan("203.0.113.1"))
    daemon.process.terminate()
    assert "/dev/full: No space left on device" in daemon.finish(status=1)


@pytest.mark.parametrize("role", ["run --interface cable", "scorer --kafka 127.0.0.1:1"])
def test_alerts_are_never_appended_to_a_capture(site, role):
    (capture := site.folder / "a.pcap").write_bytes(whole := pcap(port_scan("203.0.113.1")))
    assert "which would be lost" in site.start(*role.split(), "--alerts", capture).finish(1)
    assert capture.read_bytes() == whole


def test_a_login_is_tied_to_the_guesses_before_a_kill_or_a_restart(lab, site):
    def guess(source):
        wire = Wire()
        for number in range(20):
            turns = [b"USER root\r\n", b"331 password\r\n", b"PASS %d\r\n" % number, b"530 no\r\n"]
            wire.talk(21, b"220 ready\r\n", *turns, client=source)
        lab.send(wire.frames)

    def sources_of(signature):
        return {e["src_ip"] for e in site.events() if e["alert"]["signature_id"] == signature}

    guessers = ["203.0.113.1", "203.0.113.2"]
    daemon = start(site, "--alerts", site.alerts)
    guess(guessers[0])
    daemon.until(lambda: sources_of(1990021))
    daemon.await_metric("checkpoints_total", 1)
    daemon.kill()

    daemon = start(site, "--alerts", site.alerts)
    guess(guessers[1])
    daemon.stop()

    daemon = start(site, "--alerts", site.alerts)
    for source in guessers:
        lab.send(ftp_login(Wire(), client=source, client_port=50000).frames)
    daemon.stop()
    assert sources_of(1990022) == set(guessers)


@pytest.mark.parametrize(
    ("arguments", "status", "complaint"),
    [
        ("run --interface eth9", 1, "eth9: no such interface"),
        ("run --interface cable --alerts /missing/eve", 1, "/missing/eve: No such file"),
        ("run", 2, "give --interface"),
        ("scorer", 2, "give --kafka"),
        ("sensor --read a --interface cable", 2, "--read goes with neither"),
        ("sensor --read a --kafka 127.0.0.1:1", 1, "a: No such file"),
    ],
)
def test_a_wrong_option_stops_the_start(site, arguments, status, complaint):
    assert complaint in site.start(*arguments.split()).finish(status)
