"""An exhibit: one recording or generated instance as records, with whose each record is."""

from __future__ import annotations

import ipaddress
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from wirewren.daemon.detection.ends import ends_of_all
from wirewren.daemon.detection.site import Network, Site, within
from wirewren.daemon.shipping.recordings import Recording, Truth
from wirewren.daemon.synthetic.traffic import Attack, Traffic
from wirewren.feature_extraction.capture.files import CaptureFile
from wirewren.feature_extraction.extractor import Extractor
from wirewren.feature_extraction.schema import RECORD, Records

GENERATED = "generated"
ORDINARY, UNKNOWN = -1, -2


class Exhibit(NamedTuple):
    records: Records
    truths: Sequence[Truth]
    owners: Callable[[Records], NDArray[np.intp]]  # a place in `truths`, ORDINARY or UNKNOWN
    publisher: str
    group: str  # of exhibits that are alike, such as one scenario's
    site: Site = Site()
    is_exposed: bool = False  # to the Internet, whose probing nobody has labelled


def of_recording(recording: Recording, records: Records) -> Exhibit:
    """What else a public attack's capture holds is of unknown kind.

    In a log, the inside hosts that its truth does not name are presumed clean.
    """
    truth, is_log = recording.truth, recording.path.is_dir()

    def owners(some: Records) -> NDArray[np.intp]:
        if truth is None:
            return np.full(len(some), ORDINARY)
        is_involved = _among(some["src_ip"], truth.attackers) | _among(
            some["dest_ip"], truth.attackers
        )
        is_known = bool(recording.job) | (is_log & ~is_involved)
        return np.where(covers(truth, some), 0, np.where(is_known, ORDINARY, UNKNOWN))

    truths = [truth] if truth else []
    group = recording.job or recording.publisher
    return Exhibit(records, truths, owners, recording.publisher, group, recording.site, is_log)


def of_traffic(traffic: Traffic, scenario: str) -> Exhibit:
    truths = [truth_of(attack) for attack in traffic.attacks]
    return Exhibit(records_of_traffic(traffic), truths, traffic.attack_of, GENERATED, scenario)


def truth_of(attack: Attack) -> Truth:
    attackers, victims = (
        (ipaddress.ip_network(host),) if host else () for host in (attack.attacker, attack.victim)
    )
    succeeded = attack.succeeded if attack.kind == "guessing" else None
    return Truth((attack.kind,), attackers, victims, succeeded)


def records_of_traffic(traffic: Traffic) -> Records:
    with tempfile.NamedTemporaryFile(suffix=".pcap") as file:
        traffic.write_pcap(Path(file.name))
        batches = [np.zeros(0, RECORD), *Extractor().run(CaptureFile(Path(file.name)).blocks())]
    return np.concatenate(batches, dtype=RECORD)


def covers(truth: Truth, records: Records) -> NDArray[np.bool_]:
    """Say which records go from an attacker to a victim. A spoofer's bear others' addresses."""
    if "spoofing" in truth.kinds:
        return np.ones(len(records), bool)
    attackers, victims, *_ = ends_of_all(records, "flood" in truth.kinds)
    is_named = "scan" not in truth.kinds  # a scan's truth may list only the hosts that answered
    return _among(attackers, truth.attackers) & _among(victims, truth.victims * is_named)


def _among(addresses: NDArray[np.uint64], networks: Sequence[Network]) -> NDArray[np.bool_]:
    return np.asarray(np.any([within(addresses, each) for each in networks or (None,)], axis=0))
