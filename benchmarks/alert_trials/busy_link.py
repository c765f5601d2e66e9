"""Held-out captures overlaid into one link, with losses, and with attacks merged in."""

from __future__ import annotations

import ipaddress
import random
import subprocess
import sys
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

import make_site
import numpy as np

from alert_trials.judging import Detector, batches_of, brief, naming
from wirewren.daemon.shipping.recordings import Recording, Truth
from wirewren.daemon.synthetic.traffic import Traffic
from wirewren.feature_extraction.schema import RECORD, address_text

SITE_CONNECTIONS = 30_000
_ATTACK_START = 120  # seconds into the link's ten minutes
_ADDRESSED_BYTES = 70  # as far as the addresses that an ICMP error quotes


def try_busy_link(
    detector: Detector, captures: Sequence[Recording], seed: int, folder: Path
) -> Counter[str]:
    site, other = folder / "site.pcap", folder / "other.pcap"
    benign = [capture for capture in captures if capture.truth is None]
    if not benign:
        return Counter()
    connections = sum(int(capture.records()["final"].sum()) for capture in benign)
    copies = min(max(round(SITE_CONNECTIONS / connections), 1), 30)
    options = ["--copies", str(copies), "--seed", str(seed)]
    command = [sys.executable, make_site.__file__, site, *(each.path for each in benign), *options]
    subprocess.run(command, check=True, capture_output=True)
    records = np.concatenate(list(batches_of(site)), dtype=RECORD)
    false = detector.alerts([records])
    print(f"  false: {brief(false, 20)}")
    tally = Counter(connections=int(records["final"].sum()), false=len(false))

    dice = random.Random(seed)
    _write((p for p in make_site.read_packets(site) if dice.random() >= 0.1), other, None)
    lossy = {(alert.kind, alert.subject) for alert in detector.alerts(batches_of(other))}
    tally["added by loss"] = len(lossy - {(alert.kind, alert.subject) for alert in false})

    clients = Counter(map(address_text, records["src_ip"][records["final"] == 1]))
    flagged = {alert.connection.attacker for alert in false}
    busiest = next(a for a, _ in clients.most_common() if a.startswith("10.") and a not in flagged)
    for capture in captures:
        truth = capture.truth
        if truth and naming(detector.alerts(batches_of(capture.path)), truth):
            if next(make_site.read_packets(capture.path), None) is None:
                print(f"  not merged, as it is not plain IP in Ethernet: {capture.name}")
                continue
            for name, address in (("merged", None), ("disguised", busiest)):
                moved = _place(capture, truth, address, other)
                found = bool(naming(detector.alerts(batches_of(site, other)), moved))
                tally[name] += found
                if not found:
                    print(f"  lost when {name}: {capture.name}")
            tally["found alone"] += 1
    return tally


def _place(capture: Recording, truth: Truth, address: str | None, path: Path) -> Truth:
    """Write an attack in the link's time and, if it has one attacker, under another address."""
    packets = list(make_site.read_packets(capture.path))
    if address and len(truth.attackers) == 1:
        old, new = truth.attackers[0].network_address.packed, ipaddress.ip_address(address).packed
        for at, packet in enumerate(packets):
            head, rest = packet.frame[:_ADDRESSED_BYTES], packet.frame[_ADDRESSED_BYTES:]
            packets[at] = packet._replace(frame=head.replace(old, new) + rest)
        truth = replace(truth, attackers=(ipaddress.ip_network(address),))
    _write(packets, path, packets[0].time_us - _ATTACK_START * 10**6)
    return truth


def _write(packets: Iterable[make_site.Packet], path: Path, zero_us: int | None) -> None:
    zero_us = make_site.EPOCH_US if zero_us is None else zero_us
    timed = [((p.time_us - zero_us) / 1e6, p.frame, p.wire_length) for p in packets]
    Traffic(timed).write_pcap(path, make_site.EPOCH_US // 10**6)
