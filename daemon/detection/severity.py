"""How urgent an alert is: by its signature, the harm done, and what else its host has done."""

from __future__ import annotations

from typing import NamedTuple

from wirewren.daemon.detection.kinds.declaration import Signature
from wirewren.feature_extraction.schema import SECOND, NameSource, Row, address_text, name_text

LINKED_FOR = 86_400 * SECOND
MAX_HOSTS = 10_000


class Charge(NamedTuple):
    """A host's latest serious alert of one kind."""

    alert_id: str
    time: int
    target: str  # its names, apart by spaces. Alerts that share one are two views of one act


class Dossiers:
    """The kinds of serious alert that each inside host has had lately."""

    def __init__(self) -> None:
        self.hosts: dict[str, dict[str, Charge]] = {}  # the one touched longest ago comes first
        self.evicted = 0

    def link(self, host: str, kind: str, charge: Charge) -> dict[str, str]:
        """Note an alert, and return the ids of the host's alerts of other kinds, by kind."""
        charges = self.hosts.pop(host, {})
        self.hosts[host] = charges | {kind: charge}
        if len(self.hosts) > MAX_HOSTS:
            oldest = self.hosts.pop(next(iter(self.hosts))).values()
            self.evicted += any(charge.time - each.time < LINKED_FOR for each in oldest)
        return {
            name: other.alert_id
            for name, other in charges.items()
            if name != kind
            and set(other.target.split()).isdisjoint(charge.target.split())
            and charge.time - other.time < LINKED_FOR
        }


def target_of(record: Row) -> str:
    """Name a record's service by address and by domain, of which either may change."""
    source, length = record["name_source"], int(record["domain_length"])
    names = [] if source == NameSource.proxy and length else [address_text(record["dest_ip"])]
    if length and source != NameSource.question:
        names.append(name_text(record["name"])[-length:])
    return " ".join(f"{name}/{record['dest_port']}" for name in names)


def severity_of(
    signature: Signature, from_home: bool, does_harm: bool, is_in_doubt: bool = False
) -> int:
    if is_in_doubt:
        return 3
    if does_harm:
        return 1
    return signature.severity_from_inside if from_home else signature.severity_from_outside
