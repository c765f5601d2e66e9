"""`wirewren run --netflow`, with real softflowd as the exporter."""

import shutil
import socket
import time

import pytest

from support.daemons import Deployment
from support.netflow import CLIENT, NOW, Exporter, collected, collector, flow


def attacks(events):
    """A flood's packets may be forged, so its victim stands for it."""
    kinds = ((event["alert"]["metadata"]["kind"][0], event) for event in events)
    return {(kind, event["dest_ip" if kind == "flood" else "src_ip"]) for kind, event in kinds}


@pytest.mark.parametrize("version", ["9", "10"])
def test_softflowd_shows_the_scans_and_the_flood_that_the_packets_do(
    require, demo, tmp_path, version
):
    require(shutil.which("softflowd"), "softflowd")
    capture, from_packets = demo
    expected = {each for each in attacks(from_packets) if each[0] in ("scan", "flood")}
    events, log = collected(capture, tmp_path, "-v", version)
    assert len(expected) == 3
    assert expected <= attacks(events) <= attacks(from_packets)
    assert "0 from exporters that are not allowed, 0 dropped" in log and "note:" not in log


def test_an_alert_comes_while_it_runs_and_only_from_an_allowed_exporter(tmp_path):
    now = int(time.time()) - NOW
    with Deployment(tmp_path) as site:
        site.configure('reorder_seconds = 0.5\nnetflow_exporters = "127.0.0.2"')
        daemon, port = collector(site)
        for exporter, scanner in ("127.0.0.1", "192.0.2.9"), ("127.0.0.2", CLIENT):
            router = Exporter()
            probes = [flow(start=now - 5, src=scanner, dest_port=n + 1) for n in range(200)]
            with socket.socket(type=socket.SOCK_DGRAM) as sender:
                sender.bind((exporter, 0))
                for part in router.data(*probes), router.template(probes[0]):
                    sender.sendto(router.message(part, at=now)[0], ("127.0.0.1", port))
                sender.sendto(b"no flows", ("127.0.0.1", port))
        daemon.until(site.events, seconds=60)
        daemon.await_metric("netflow_lost_total", 1, kind="malformed_messages")
        assert daemon.metric("netflow_datagrams_refused_total") == 3
        log = daemon.stop()
        assert "ignoring datagrams from 127.0.0.1" in log and "that were malformed" in log
        assert attacks(site.events()) == {("scan", CLIENT)}
