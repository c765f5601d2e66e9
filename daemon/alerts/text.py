"""What an alert says: what happened, and how much of it."""

from __future__ import annotations

from ipaddress import ip_network
from typing import Any

import numpy as np
from numpy.typing import NDArray

from wirewren.daemon.alerts.alert import Totals
from wirewren.daemon.detection.ends import ends_of_all
from wirewren.daemon.detection.episodes.correlator import EpisodeReport
from wirewren.daemon.detection.episodes.distinct import LISTED, Estimate, estimate
from wirewren.daemon.detection.profiles.view import About
from wirewren.daemon.service.formatting import counted
from wirewren.feature_extraction.record_files.community_id import community_ids
from wirewren.feature_extraction.schema import (
    Opening,
    Protocol,
    Records,
    Row,
    address_text,
    name_text,
)
from wirewren.feature_extraction.schema.absence import has_only_answers
from wirewren.models.classes import CLASSES, TrafficClass

_NAMED_PORTS = 5
_NAMED_SORTS = 3  # of traffic
_ENDS = ("attackers", "victims", "ports")
_HOW = {
    Opening.syn: "SYN",
    Opening.syn_ack: "reflected SYN-ACK",
    Opening.ack: "ACK",
    Opening.fin: "FIN",
    Opening.rst: "RST",
    Opening.odd: "odd TCP flags",
}


def totals_of_episode(report: EpisodeReport, samples: Records) -> Totals:
    episode, kind = report.episode, report.kind
    connections, protocols = int(episode["connections"]), samples["protocol_type"]
    counts = {name: estimate(episode[name], connections) for name in _ENDS}
    undercounted = [name for name in _ENDS if _is_undercounted(episode, name)]
    counts |= {name: Estimate(counts[name].number, "at least ") for name in undercounted}
    attackers, victims, ports = counts.values()
    listed: dict[str, list[Any]] = {
        "attackers": [address_text(value) for value in _listed(episode["attackers"])],
        "victims": [address_text(value) for value in _listed(episode["victims"])],
        "ports": sorted(int(port) for _, port in _listed(episode["ports"])),
    }
    who, whom = _hosts(attackers, listed["attackers"]), _hosts(victims, listed["victims"])
    networks = {
        about: _network_of(episode, about) if episode["about"] == about else None
        for about in (About.attackers, About.victims)
    }
    who, whom = (
        f"{hosts} in {network}" if network else hosts
        for hosts, network in zip((who, whom), networks.values(), strict=True)
    )
    is_arp = (protocols == Protocol.arp).all()
    amount = counted(connections, "message" if is_arp else "connection")
    if kind.is_about_victim and episode["packets"]:  # a log may not count them
        amount += f", {counted(int(episode['packets']), 'packet')}"
    elif episode["refused_logins"]:
        amount += f", {counted(int(episode['refused_logins']), 'refused login')}"
    where = _ports(ports, listed["ports"])
    if not listed["ports"] and ports.number:  # a profile takes a protocol's number for its port
        where, ports = f", {ports} IP protocols", Estimate(0, "")
    is_forged = is_arp and kind.kdd_class != TrafficClass.probe
    names = list(dict.fromkeys(filter(None, map(name_text, samples["name"]))))
    carriers = list(dict.fromkeys(address_text(ip) for ip in samples["carrier_ip"] if ip.any()))
    through = f"; through a tunnel from {', '.join(carriers)}" if carriers else ""
    return Totals(
        summary=f"{_title_of(report)}: {who} to {whom}{where}; {amount} ({_how(samples)}){through}",
        connections=connections,
        packets=int(episode["packets"]),
        refused_logins=int(episode["refused_logins"]),
        attacker_count=attackers.number,
        victim_count=victims.number,
        port_count=ports.number,
        attackers=listed["attackers"],
        victims=listed["victims"],
        ports=listed["ports"],
        undercounted=undercounted or None,
        attacker_network=networks[About.attackers],
        victim_network=networks[About.victims],
        attacker_mac=mac_text(samples[0]["src_mac"]) if is_forged else None,
        community_ids=_community_ids(samples),
        names=names or None,
        carriers=carriers or None,
        related=report.related or None,
    )


def totals_of_digest(digest: Row, samples: Records, are_floods: NDArray[np.bool_]) -> Totals:
    ends = ends_of_all(samples, are_floods)
    episodes = {name: int(n) for name, n in zip(CLASSES, digest["episodes"], strict=True) if n}
    used = np.flatnonzero(digest["ports"])
    ports = used[np.argsort(-digest["ports"][used].astype(int), kind="stable")][:LISTED].tolist()
    classes = " and ".join(f"{count:,} {name}" for name, count in episodes.items())
    summary = f"Digest of {classes} episodes; {counted(int(digest['connections']), 'connection')}"
    if ports:
        summary += f", most often to port {', '.join(map(str, ports[:_NAMED_PORTS]))}"
    return Totals(
        summary=f"{summary}; the busiest is {address_text(ends.attacker[0])}",
        connections=int(digest["connections"]),
        episodes=episodes,
        attackers=[address_text(address) for address in ends.attacker],
        victims=list(dict.fromkeys(address_text(address) for address in ends.victim)),
        ports=ports,
        community_ids=_community_ids(samples),
    )


def mac_text(stored: int) -> str:
    return int(stored).to_bytes(8)[2:].hex(":")


def _title_of(report: EpisodeReport) -> str:
    if report.kind.kdd_class == TrafficClass.normal:
        return f"Traffic that this model was taught to call {CLASSES[report.kdd_class]}"
    return report.signature.title


def _is_undercounted(episode: Row, name: str) -> bool:
    """Where no profile counts them, an episode may know them only from its readings' samples."""
    distinct = episode[name]
    is_sampled = 2 * episode["observed"] < episode["connections"]
    return bool(is_sampled and distinct["count"] > max(distinct["at_least"], 1))


def _network_of(episode: Row, about: About) -> str:
    member = address_text(episode[about.name]["listed"][0].view(np.uint64))
    narrow, wide = (64, 48) if ":" in member else (24, 16)
    return str(ip_network((member, wide if about == About.victims else narrow), strict=False))


def _community_ids(samples: Records) -> list[str]:
    return list(dict.fromkeys(community_ids(samples[samples["protocol_type"] <= Protocol.icmp])))


def _listed(distinct: Row) -> NDArray[np.uint64]:
    count = LISTED if distinct["bitmap"] else distinct["count"]
    return np.asarray(distinct["listed"][:count]).view(np.uint64)


def _hosts(count: Estimate, listed: list[str]) -> str:
    return " and ".join(listed) if count.number == len(listed) <= 2 else f"{count} hosts"


def _ports(count: Estimate, listed: list[int]) -> str:
    if count.qualifier or count.number > min(_NAMED_PORTS, len(listed)):
        return f", {count} ports"
    return f", port {', '.join(map(str, listed))}" if listed else ""


def _how(samples: Records) -> str:
    """Name the kind of traffic, going by the samples."""
    kinds = []
    for sample in samples:
        protocol = Protocol(sample["protocol_type"]).name.upper()
        if sample["protocol_type"] == Protocol.other:
            protocol = f"IP protocol {sample['ip_proto']}"
        if sample["land"]:
            kinds.append("source equal to destination")
        elif sample["wrong_fragment"]:
            kinds.append(f"bad {protocol} fragments")
        elif protocol == "TCP" and sample["failed"]:
            kinds.append(_HOW.get(sample["opening"], protocol))
        else:
            kinds.append(f"{protocol} replies" if has_only_answers(sample) else protocol)
    sorts = list(dict.fromkeys(kinds))
    return ", ".join(sorts[:_NAMED_SORTS]) + (" and others" if len(sorts) > _NAMED_SORTS else "")
