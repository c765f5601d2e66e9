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
from wirewren.daemon.detection.kinds.declaration import Signature
from wirewren.daemon.detection.profiles.view import About
from wirewren.daemon.detection.site import Site
from wirewren.feature_extraction.record_files.community_id import community_ids
from wirewren.feature_extraction.schema import Protocol, Records, Row, address_text
from wirewren.models.classes import CLASSES, TrafficClass
from wirewren.models.model import Model

_PROTOCOLS = {0: "ARP", 1: "ICMP", 6: "TCP", 17: "UDP", 47: "GRE", 50: "ESP", 58: "IPv6-ICMP"}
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
    connection = _connection_of(report.samples[:1], kind.is_about_victim)
    if episode["about"] == About.attacker:  # a spoofer's records bear another's address
        connection = connection._replace(attacker=address_text(episode["key"][:2].view(np.uint64)))
    scene = _Scene(connection, bool(episode["from_home"]), bool(episode["to_home"]))
    totals = text.totals_of_episode(report, samples)
    return _Content(
        int(episode["id"]), int(episode["reports"]), report.closed, report.kind_name,
        kind.kdd_class, report.signature, report.severity, episode, scene, totals,
        reasons.for_episode(report, samples, totals, model), samples,
    )  # fmt: skip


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
    homes = site.is_home(ends.attacker[0]), site.is_home(ends.victim[0])
    return _Content(
        report.id, 0, True, kinds.DIGEST, kdd_class, signature, signature.severity_from_outside,
        digest, _Scene(_connection_of(samples[:1], are_floods[0]), *homes), totals,
        reasons.for_digest(report.kind), samples,
    )  # fmt: skip


def _connection_of(shown: Records, is_flood: bool) -> FlowKey:
    (attacker,), (victim,), (port,), _ = ends_of_all(shown, is_flood)
    record = shown[0]
    ports, number = (int(record["src_port"]), int(record["dest_port"])), int(record["ip_proto"])
    if record["protocol_type"] != Protocol.icmp and port != ports[1]:
        ports = ports[::-1]
    protocol = _PROTOCOLS.get(number, f"{number:03}")  # as Suricata spells one without a name
    if record["protocol_type"] == Protocol.tcp:
        protocol = "TCP"
    return FlowKey(
        address_text(attacker), address_text(victim), protocol, *ports, community_ids(shown)[0]
    )


def _distinct_samples(samples: Records) -> Records:
    """Drop the unused places, and all but the fullest record of each connection."""
    fullest: dict[bytes, int] = {}
    for at in np.argsort(samples["revision"], kind="stable").tolist():
        sample = samples[at]
        if sample["src_packets"] or sample["dst_packets"] or sample["made_from"]:
            ends = ("start_time", "src_ip", "dest_ip", "src_port", "dest_port")
            fullest[b"".join(sample[name].tobytes() for name in ends)] = at
    return samples.take(sorted(fullest.values()))


def _moment(nanoseconds: int) -> datetime:
    return _EPOCH + timedelta(microseconds=int(nanoseconds) // 1000)
