"""An alert: one report of an episode, with all that any output shows of it."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import Any, Literal, NamedTuple

import numpy as np

from wirewren.daemon.detection.kinds.declaration import Technique

Severity = Literal[1, 2, 3]
SEVERITIES = {1: "high", 2: "medium", 3: "low"}


class FlowKey(NamedTuple):
    """The connection that stands for an episode, turned so that the attacker is its source."""

    attacker: str
    victim: str
    protocol: str  # as EVE names it
    # ARP and the other IP protocols have none of these.
    src_port: int | None  # or the ICMP type
    dest_port: int | None  # or the ICMP code
    community_id: str | None


@dataclass(frozen=True, kw_only=True)
class Totals:
    """How much happened. What an episode or a digest does not count is None."""

    summary: str
    connections: int
    packets: int | None = None  # the attacker's
    refused_logins: int | None = None
    episodes: dict[str, int] | None = None  # a digest's, by KDD class
    attacker_count: int | None = None
    victim_count: int | None = None
    port_count: int | None = None
    attackers: list[str]  # the first few
    victims: list[str]
    ports: list[int]
    undercounted: list[str] | None = None  # those of the three of which only samples were seen
    attacker_network: str | None = None  # where the alert is about a whole one
    victim_network: str | None = None
    attacker_mac: str | None = None  # that forged ARP gave as its sender's
    community_ids: list[str]
    names: list[str] | None = None  # of the samples' destinations
    carriers: list[str] | None = None  # the senders of the tunnels that the samples came through
    related: dict[str, str] | None = None  # the ids of the same host's other alerts, by kind


class RuleText(NamedTuple):
    name: str
    detector: str
    text: str


@dataclass(frozen=True, kw_only=True)
class Reasons:
    reason: str
    rules: list[RuleText]
    unusual: list[str]
    confidence: float | None = None  # only in alerts that were stored by the first release
    detectors: dict[str, float] | None = None  # the share of verdicts on which each agreed


@dataclass(frozen=True, kw_only=True, eq=False)
class Alert:
    __pydantic_config__ = {"arbitrary_types_allowed": True}  # noqa: RUF012

    id: str  # the same for all updates
    update: int
    is_closed: bool
    time: datetime  # of this report, by the packets' clock
    origin: dict[str, str]  # EVE's `host`, `in_iface` and `pcap_filename`, as far as they apply

    kind: str
    kdd_class: str
    signature_id: int
    title: str
    category: str
    severity: Severity
    technique: Technique | None

    start: datetime
    end: datetime
    direction: str
    connection: FlowKey
    totals: Totals
    reasons: Reasons
    model_version: str
    samples: np.ndarray  # some of its records

    @property
    def is_about_victim(self) -> bool:
        """A flood's sources may be forged, so it goes by its victim's name."""
        return self.kdd_class == "dos" and self.kind != "unusual"

    @property
    def subject(self) -> str:
        return self.connection.victim if self.is_about_victim else self.connection.attacker

    @cached_property
    def event(self) -> dict[str, Any]:
        """The alert as an EVE object."""
        from wirewren.daemon.alerts.eve import to_eve

        return to_eve(self)
