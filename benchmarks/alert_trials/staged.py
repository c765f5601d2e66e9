"""Generated situations: Internet noise around two real incidents, and the time to an alert."""

from __future__ import annotations

from datetime import datetime

from alert_trials.judging import Detector
from wirewren.daemon.scorer import Scorer
from wirewren.daemon.shipping.exhibits import records_of_traffic
from wirewren.daemon.synthetic.dice import Dice
from wirewren.daemon.synthetic.floods import Flood, send_syns
from wirewren.daemon.synthetic.intrusions import guess
from wirewren.daemon.synthetic.logins import Ftp
from wirewren.daemon.synthetic.scans import Scanner
from wirewren.daemon.synthetic.scene import Scene
from wirewren.daemon.synthetic.traffic import EPOCH, overlay
from wirewren.models.model import Model

OUTSIDE_SCANNERS = 5000
RATE = 100  # probes a second


def among_scanners(detector: Detector, seed: int) -> str:
    noise, incidents = Scene(Dice(f"noise {seed}")), Scene(Dice(f"incidents {seed}"))
    dice, hosts = noise.dice, [noise.host(f"192.168.7.{last}") for last in range(1, 255)]
    for _ in range(OUTSIDE_SCANNERS):
        port = dice.choice((22, 23, 80, 445, 3389, 8080))
        targets = [(host, port) for host in dice.sample(hosts, dice.count(10, 60))]
        times = dice.ticks(len(targets), dice.spread(0.01, 2), dice.uniform(0, 3000))
        Scanner(noise, noise.outside(), filtered_share=0.7).scan("noise", targets, times)
    laptop, guesser = incidents.host("192.168.7.117"), incidents.host("203.0.113.140")
    targets = [(incidents.host(f"192.168.8.{last}"), 445) for last in range(1, 101)]
    Scanner(incidents, laptop, filtered_share=0.7).scan("sweep", targets, dice.ticks(100, 0.1))
    login = Ftp(incidents, guesser, incidents.host("192.168.7.11"))
    guess(login, 60, at_once=2, per_connection=3, succeeds=True)

    traffic = overlay([noise.traffic(), incidents.traffic().delayed(1500)])
    events = [alert.event for alert in detector.alerts([records_of_traffic(traffic)])]
    titles = {event["src_ip"]: event["alert"]["signature"] for event in events}
    digests = sum("digest" in event["alert"]["signature"] for event in events)
    return (
        f"{len(events)} alerts, {digests} of them digests; the inside scanner: "
        f"{titles.get(str(laptop), 'MISSED')}; the guesser: {titles.get(str(guesser), 'MISSED')}"
    )


def seconds_to_alert(model: Model, seed: int) -> dict[str, float]:
    """Traffic time from the first packet to the first alert, which is when `run` writes it."""
    delays = {}
    for kind in ("port scan", "host sweep", "SYN flood"):
        scene = Scene(Dice(f"{kind} {seed}"))
        times = scene.dice.ticks(20 * RATE, 1 / RATE)
        if kind == "SYN flood":
            send_syns(Flood(scene, times, scene.outside), lambda: 443, backlog=128)
        else:
            hosts = [scene.host(f"10.9.{n // 250}.{n % 250 + 1}") for n in range(len(times))]
            sweep = [(host, 22) for host in hosts]
            targets = [(hosts[0], n + 1) for n in range(len(times))] if "port" in kind else sweep
            Scanner(scene, scene.attacker, filtered_share=0.5).scan(kind, targets, times)
        first = next(Scorer(model).run([records_of_traffic(scene.traffic())]), None)
        written = datetime.fromisoformat(first.event["timestamp"]).timestamp() if first else None
        delays[kind] = round(written - EPOCH, 1) if written else float("inf")
    return delays
