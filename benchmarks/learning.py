"""A generated site whose ordinary work looks like attacks: a day's alerts, and what `learn` does.

Its habits: a monitor that polls a half-empty address range, a backup job that connects to
many hosts of which most are switched off, and a tool that opens SSH connections in bursts.
They come on top of ordinary browsing at 100 connections a second.
"""

from __future__ import annotations

import argparse
import tempfile
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from wirewren.daemon.alerts.alert import Alert
from wirewren.daemon.learning.adaptation import Request, adapt
from wirewren.daemon.learning.period import Period
from wirewren.daemon.scorer import Scorer
from wirewren.daemon.settings import load_settings
from wirewren.daemon.shipped import SHIPPED_MODEL
from wirewren.daemon.synthetic import scenarios
from wirewren.daemon.synthetic.conversations import Tcp, Udp
from wirewren.daemon.synthetic.dice import Dice
from wirewren.daemon.synthetic.everyday import load_page
from wirewren.daemon.synthetic.logins import Ssh
from wirewren.daemon.synthetic.scene import Scene
from wirewren.daemon.synthetic.traffic import EPOCH, Traffic, overlay
from wirewren.feature_extraction.capture.files import CaptureFile
from wirewren.feature_extraction.capture.frames import FrameBlock
from wirewren.feature_extraction.extractor import Extractor
from wirewren.feature_extraction.record_files.writer import write_records
from wirewren.feature_extraction.schema import SECOND, Records
from wirewren.models.model import Model
from wirewren.models.model_file import load_model

SLICE = 600  # seconds of browsing, which are generated once and replayed by other clients
RATE = 100
LEARNING_SLICES, TEST_SLICES = 12, 144
ATTACKS = (
    "port_scan", "host_sweep", "udp_scan", "ping_sweep", "spoofed_syn_flood", "udp_reflection",
    "ftp_guessing", "ssh_guessing", "root_shell", "teardrop",
)  # fmt: skip
_CLIENT_NET = (10, 20)
_HABITS = {"2": "monitor", "3": "backup job", "4": "SSH tool"}  # by the last byte of the source


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=7001)
    parser.add_argument("--model", type=Path, default=SHIPPED_MODEL)
    parser.add_argument("--no-learn", action="store_true", help="try only the model as it is")
    parser.add_argument("--list", action="store_true", help="print each false alert's reason")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        site = StagedSite(arguments.seed, Path(folder))
        models = {"without learn": load_model(arguments.model)}
        if not arguments.no_learn:
            models |= _learned(models["without learn"], site)
        _try_for_a_day(models, site, arguments.list)


class StagedSite:
    def __init__(self, seed: int, folder: Path) -> None:
        self.seed, self.folder = seed, folder
        self._browsing = _block_of(_browsing(seed), folder)

    def records(self, first: int, count: int, attacks: dict[int, Traffic]) -> Iterator[Records]:
        """`attacks` go by their slice, counted from the first."""
        return Extractor().run(
            _slice(self._browsing, number, self.seed, attacks.get(number - first), self.folder)
            for number in range(first, first + count)
        )


def _learned(model: Model, site: StagedSite) -> dict[str, Model]:
    """As an analyst would: learn, confirm the listed episodes that are the site's own, repeat."""
    scans = {n: _attack(name, site.seed - n) for n, name in enumerate(ATTACKS[:3], 2)}
    with write_records(path := site.folder / "site.arrow") as writer:
        for records in site.records(0, LEARNING_SLICES, scans):
            writer.write(records)
    period = Period([path], load_settings(None))
    unattended = adapt(model, period, Request(alerts_per_day=10), lambda *_: None)
    own = {alert.id for alert in unattended.suspects if not _names(alert, scans.values())}
    print(f"learn lists {len(unattended.suspects)} episodes; {len(own)} are the site's own")
    confirmed = adapt(model, period, Request(10, normal_ids=own), lambda *_: None)
    return {"learn, unattended": unattended.model, "learn, confirmed": confirmed.model}


def _try_for_a_day(models: dict[str, Model], site: StagedSite, lists_alerts: bool) -> None:
    attacks = {name: _attack(name, site.seed + n) for n, name in enumerate(ATTACKS)}
    by_slice = {7 + 13 * n: attack for n, attack in enumerate(attacks.values())}
    scorers = {name: Scorer(model) for name, model in models.items()}
    alerts: dict[str, list[Alert]] = {name: [] for name in models}
    connections = 0
    for records in site.records(LEARNING_SLICES, TEST_SLICES, by_slice):
        connections += int(records["final"].sum())
        for name, scorer in scorers.items():
            alerts[name] += scorer.feed(records)
    print(f"the next 24 hours have {connections / (TEST_SLICES * SLICE):.0f} connections a second")
    for name, scorer in scorers.items():
        closed = [alert for alert in alerts[name] + scorer.finish() if alert.is_closed]
        false = [alert for alert in closed if not _names(alert, attacks.values())]
        missed = [n for n, each in attacks.items() if not any(_names(a, [each]) for a in closed)]
        found = f"{len(attacks) - len(missed)} of {len(attacks)} attacks"
        print(f"{name}: {len(false)} false alerts, {found}", *(f"(not {n})" for n in missed))
        for cause, count in Counter(map(_cause, false)).most_common():
            print(f"  {count:4} {cause}")
        for alert in false if lists_alerts else ():
            print(f"    {alert.start:%H:%M} {alert.totals.summary} {alert.reasons.reason}")


def _cause(alert: Alert) -> str:
    *network, _, host = alert.connection.attacker.split(".")
    habit = _HABITS.get(host, "other") if network == ["10", "3"] else "other"
    return f"{habit}: {alert.title}, severity {alert.severity}"


def _attack(name: str, seed: int) -> Traffic:
    """Return an instance that is over within a slice."""
    builds = (scenarios.build(name, seed + 1000 * attempt, ipv6=False) for attempt in range(100))
    return next(traffic for traffic in builds if traffic.duration < SLICE - 10)


def _names(alert: Alert, attacks: Iterable[Traffic]) -> bool:
    attacker, victim = alert.connection[:2]
    return any(
        attacker == attack.attacker if attack.attacker else victim == attack.victim
        for traffic in attacks
        for attack in traffic.attacks
    )


def _browsing(seed: int) -> Traffic:
    scene = Scene(Dice(f"browsing {seed}"))
    dice, resolver = scene.dice, scene.host("10.1.0.53")
    clients = [scene.host(f"10.20.{n // 250}.{n % 250 + 1}") for n in range(500)]
    sites = [scene.outside() for _ in range(2000)]
    connections_a_page = 5 * 3.03  # five sites, each with a look-up and about two connections
    for _ in range(round(RATE * SLICE / connections_a_page)):
        page = [sites[int(len(sites) * dice.random() ** 3)] for _ in range(5)]
        load_page(scene, dice.choice(clients), resolver, page, dice.uniform(0, SLICE))
    return scene.traffic()


def _habits(number: int, seed: int) -> Traffic:
    """Each habit moves from one machine or subnet to the next, as in a large site."""
    scene = Scene(Dice(f"habits {seed} {number}"))
    dice, branch = scene.dice, number % 40
    monitor = scene.host(f"10.3.{branch}.2")
    for last in range(10, 70):
        poll = Udp(scene, monitor, scene.host(f"10.4.{branch}.{last}"), 161, 20 + last / 10)
        poll.client(bulk=45)
        poll.server(bulk=dice.count(50, 900)) if last % 2 else poll.wait(1).client(bulk=45)
    if number % 3 == 0:
        server = scene.host(f"10.3.{branch}.3")
        for last in range(100, 140):
            tcp = Tcp(scene, server, scene.host(f"10.5.{branch}.{last}"), 9102, 100 + last)
            tcp.open().client(bulk=200).server(bulk=9000).close() if last % 4 == 0 else tcp.ignored(
                3
            )
    if number % 4 == 1:
        login, time = Ssh(scene, scene.host(f"10.3.{branch}.4"), scene.host("10.1.0.22")), 300.0
        login.dialect = 0
        for _ in range(dice.count(20, 40)):
            time = login.session(time, "deploy").close().time + 0.3
    return scene.traffic()


def _block_of(traffic: Traffic, folder: Path) -> FrameBlock:
    traffic.write_pcap(folder / "part.pcap")
    blocks = [FrameBlock.joined([block]) for block in CaptureFile(folder / "part.pcap").blocks()]
    return FrameBlock.joined(blocks)


def _slice(
    browsing: FrameBlock, number: int, seed: int, attack: Traffic | None, folder: Path
) -> FrameBlock:
    own = _block_of(overlay([_habits(number, seed), *([attack] if attack else [])]), folder)
    data, frames = browsing.data.copy(), browsing.frames
    frames = frames[frames["time"] < (EPOCH + SLICE) * SECOND]
    for at in (frames["offset"] + 26, frames["offset"] + 30):
        is_client = (data[at] == _CLIENT_NET[0]) & (data[at + 1] == _CLIENT_NET[1])
        data[at[is_client] + 2] += np.uint8(2 * (number % 100))
    data, frames = FrameBlock.joined([FrameBlock(data, frames), own])
    frames["time"] += number * SLICE * SECOND
    return FrameBlock(data, frames.take(np.argsort(frames["time"], kind="stable")))


if __name__ == "__main__":
    main()
