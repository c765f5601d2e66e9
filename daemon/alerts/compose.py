"""A correlator's reports become alerts."""

from __future__ import annotations

from datetime import UTC, datetime, timedelta
from typing import NamedTuple, cast

import numpy as np

from wirewren.daemon.alerts import reasons, text
from wirewren.daemon.alerts.alert import Alert, FlowKey, Reasons, Severity, Totals
from wirewren.daemon.detection import kinds
from wirewren.daemon.detection.ends import ends_of_all
from wirewren.daemon.detection.episodes.correlator import DigestReport, EpisodeReport, Report
from wirewren.daemon.detection.episodes.digest import DigestKind
from wirewren.daemon.detection.episodes.table import TYPICAL
from wirewren.daemon.detection.kinds.declaration import Signature
from wirewren.daemon.detection.profiles.view import About
from wirewren.daemon.detection.site import Site
from wirewren.feature_extraction.record_files.community_id import community_ids
from wirewren.feature_extraction.schema import Protocol, Records, Row, address_text
from wirewren.models.classes import CLASSES, TrafficClass
from wirewren.models.model import Model

# As Suricata spells them. The rarer ones go by their number.
_PROTOCOLS = {
    1: "ICMP", 2: "IGMP", 4: "IP-in-IP", 6: "TCP", 17: "UDP", 41: "IPv6", 47: "GRE", 50: "ESP",
    51: "AH", 58: "IPv6-ICMP", 88: "EIGRP", 89: "OSPF", 103: "PIM", 112: "VRRP", 115: "L2TP",
    132: "SCTP", 136: "UDPLite",
}  # fmt: skip
_DOMINANT = 8  # two hosts whose lead is an eighth of an episode's records stand for it
_DIRECTIONS = {
    (True, True): "internal",
    (True, False): "outbound",
    (False, True): "inbound",
    (False, False): "external",
}
_EPOCH = datetime.fromtimestamp(0, UTC)


class _Scene(NamedTuple):
    connection: FlowKey
    from_home: bool
    to_home: bool


class _Content(NamedTuple):
    """What differs between the alert of an episode and that of a digest."""

    id: int
    update: int
    is_closed: bool
    kind: str
    kdd_class: int
    signature: Signature
    severity: int
    period: Row  # with `start_time` and `end_time`
    scene: _Scene
    totals: Totals
    reasons: Reasons
    samples: Records


def compose(report: Report, model: Model, site: Site, origin: dict[str, str]) -> Alert:
    """`origin` has the EVE keys that say where the traffic was seen."""
    if isinstance(report, DigestReport):
        content = _of_digest(report, site)
    else:
        content = _of_episode(report, model)
    signature, (connection, from_home, to_home) = content.signature, content.scene
    return Alert(
        id=f"{content.id:012x}",
        update=content.update,
        is_closed=content.is_closed,
        time=_moment(report.time),
        origin=dict(origin),
        kind=content.kind,
        kdd_class=CLASSES[content.kdd_class],
        signature_id=signature.id,
        title=signature.title,
        category=signature.category,
        severity=cast(Severity, content.severity),
        technique=signature.technique,
        start=_moment(content.period["start_time"]),
        end=_moment(content.period["end_time"]),
        direction=_DIRECTIONS[from_home, to_home],
        connection=connection,
        totals=content.totals,
        reasons=content.reasons,
        model_version=model.version,
        samples=content.samples,
    )


def _of_episode(report: EpisodeReport, model: Model) -> _Content:
    kind, episode, samples = report.kind, report.episode, _distinct_samples(report.samples)
    connection = _connection_of(_representative(report), kind.is_about_victim)
    if episode["about"] == About.attacker:  # a spoofer's records bear another's address
        connection = connection._replace(attacker=address_text(episode["key"][:2].view(np.uint64)))
    scene = _Scene(connection, bool(episode["from_home"]), bool(episode["to_home"]))
    totals = text.totals_of_episode(report, samples)
    return _Content(
        int(episode["id"]), int(episode["reports"]), report.closed, report.kind_name,
        report.kdd_class, report.signature, report.severity, episode, scene, totals,
        reasons.for_episode(report, samples, totals, model), samples,
    )  # fmt: skip


def _representative(report: EpisodeReport) -> Records:
    """Return the first sample, unless other hosts than its own dominate the episode."""
    first, typical = report.samples[:1], report.samples[TYPICAL:]
    is_other = any((first[end] != typical[end]).any() for end in ("src_ip", "dest_ip"))
    lead, observed = report.episode["typical_lead"], report.episode["observed"]
    return typical if is_other and lead > 1 and _DOMINANT * lead >= observed else first


def _of_digest(report: DigestReport, site: Site) -> _Content:
    digest = report.digest
    order = np.argsort(-digest["busiest"], kind="stable")[: np.count_nonzero(digest["busiest"])]
    samples, are_floods = (
        digest["samples"].take(order),
        digest["classes"][order] == TrafficClass.dos,
    )
    kdd_class, is_noise = int(digest["episodes"].argmax()), report.kind == DigestKind.outside_noise
    signature = kinds.NOISE_DIGEST if is_noise else kinds.STORM_DIGEST
    totals = text.totals_of_digest(digest, samples, are_floods)
    ends = ends_of_all(samples[:1], are_floods[0])
    homes = report.kind == DigestKind.inside_storm, site.is_home(ends.victim[0])
    return _Content(
        report.id, 0, True, kinds.DIGEST, kdd_class, signature, signature.severity_from_outside,
        digest, _Scene(_connection_of(samples[:1], are_floods[0]), *homes), totals,
        reasons.for_digest(report.kind), samples,
    )  # fmt: skip


def _connection_of(shown: Records, is_flood: bool) -> FlowKey:
    (attacker,), (victim,), (port,), _ = ends_of_all(shown, is_flood)
    record = shown[0]
    hosts, number = (address_text(attacker), address_text(victim)), int(record["ip_proto"])
    family = Protocol(record["protocol_type"])
    protocol = family.name.upper()
    if family in (Protocol.icmp, Protocol.other):
        protocol = _PROTOCOLS.get(number, f"{number:03}")
    if family > Protocol.icmp:
        return FlowKey(*hosts, protocol, None, None, None)
    ports = int(record["src_port"]), int(record["dest_port"])
    if family != Protocol.icmp and port != ports[1]:
        ports = ports[::-1]
    return FlowKey(*hosts, protocol, *ports, community_ids(shown)[0])


def _distinct_samples(samples: Records) -> Records:
    """Drop the unused places, and all but the fullest record of each connection."""
    fullest: dict[bytes, int] = {}
    for at in np.argsort(samples["revision"], kind="stable").tolist():
        sample = samples[at]
        if sample["sensor_time"] or sample["src_packets"] or sample["dst_packets"]:
            ends = ("start_time", "src_ip", "dest_ip", "src_port", "dest_port")
            fullest[b"".join(sample[name].tobytes() for name in ends)] = at
    return samples.take(sorted(fullest.values()))


def _moment(nanoseconds: int) -> datetime:
    return _EPOCH + timedelta(microseconds=int(nanoseconds) // 1000)
