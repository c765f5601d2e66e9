"""What the operator says about a network: which addresses are its own, and what to ignore."""

from __future__ import annotations

import functools
import ipaddress
from collections.abc import Sequence
from dataclasses import dataclass
from ipaddress import IPv4Network, IPv6Network
from typing import Any

import numpy as np
from numpy.typing import NDArray

from wirewren.daemon.detection.ends import ends_of
from wirewren.feature_extraction.jit import kernel, step
from wirewren.feature_extraction.schema import IPV4_MAPPED, Protocol, Records, Row, address_halves
from wirewren.models.classes import TrafficClass

Network = IPv4Network | IPv6Network
Ranges = NDArray[np.uint64]  # the first and last stored address of each network

PRIVATE_NETWORKS = tuple(
    ipaddress.ip_network(text)
    for text in (
        "10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", "169.254.0.0/16", "127.0.0.0/8",
        "fc00::/7", "fe80::/10", "::1/128",
    )
)  # fmt: skip


_ANY = -1
_ALLOWANCE = np.dtype(
    [
        ("networks", "u8", (2, 2, 2)),  # ranges, for the attacker and the victim
        ("has_networks", "u1", 2),
        *((name, "i8") for name in ("port", "classes", "expires")),
    ],
    align=True,
)


@dataclass(frozen=True)
class Allowance:
    """Traffic that is no evidence of any attack. A condition left out matches everything."""

    network: Network | None = None  # the attacker's
    victim: Network | None = None
    port: int | None = None
    traffic_class: TrafficClass | None = None
    expires: int | None = None  # nanoseconds since 1970, in traffic time


@dataclass(frozen=True)
class Site:
    home_networks: Sequence[Network] = PRIVATE_NETWORKS
    allowances: Sequence[Allowance] = ()

    @property
    def learns_home(self) -> bool:
        """Unless the operator has named the site's networks, its traffic may show public ones."""
        return tuple(self.home_networks) == PRIVATE_NETWORKS

    def is_home(self, address: NDArray[np.uint64]) -> bool:
        return _is_home(self.home_ranges, address.copy())

    @functools.cached_property
    def home_ranges(self) -> Ranges:
        return np.array([_range_of(network) for network in self.home_networks], np.uint64).reshape(
            -1, 2, 2
        )

    def allowed_classes(self, records: Records) -> tuple[NDArray[np.uint8], NDArray[np.int64]]:
        """Return a bit for each KDD class that a record is no evidence of, and the hits."""
        allowed, hits = np.zeros(len(records), np.uint8), np.zeros(len(self.allowances), np.int64)
        _match(self._allow_list, records, allowed, hits)
        return allowed, hits

    @functools.cached_property
    def _allow_list(self) -> Records:
        rows = np.zeros(len(self.allowances), _ALLOWANCE)
        for row, entry in zip(rows, self.allowances, strict=True):
            for end, network in enumerate((entry.network, entry.victim)):
                if network is not None:
                    row["networks"][end], row["has_networks"][end] = _range_of(network), True
            row["port"] = _ANY if entry.port is None else entry.port
            row["classes"] = 0xFF if entry.traffic_class is None else 1 << entry.traffic_class
            row["expires"] = np.iinfo(np.int64).max if entry.expires is None else entry.expires
        return rows


def within(addresses: NDArray[np.uint64], network: Network | None) -> NDArray[np.bool_]:
    """Say which stored addresses lie in a network; all do in None."""
    if network is None:
        return np.ones(len(addresses), bool)
    first, last = np.array(_range_of(network), np.uint64)
    # An IPv6 network may span the place where IPv4 is stored, yet holds no IPv4 address.
    is_between = ((addresses >= first) & (addresses <= last)).all(axis=1)
    return np.asarray(is_between & (_is_ipv4(addresses.T) == _is_ipv4(first)))


def _is_ipv4(address: NDArray[np.uint64]) -> Any:
    return (address[0] == 0) & (address[1] >> np.uint64(32) == np.uint64(IPV4_MAPPED >> 32))


_is_one_ipv4 = step(forceinline=True)(_is_ipv4)


@step(forceinline=True)
def lies_in(ranges: Ranges, address: NDArray[np.uint64]) -> bool:
    for network in ranges:
        first, last = network[0], network[1]
        between = first[0] <= address[0] <= last[0] and first[1] <= address[1] <= last[1]
        if between and _is_one_ipv4(address) == _is_one_ipv4(first):
            return True
    return False


@step(forceinline=True)
def _covers(entry: Row, record: Row, is_flood: bool) -> bool:
    attacker, victim, port, _ = ends_of(record, is_flood)
    if entry.port != _ANY and (port != entry.port or record.protocol_type >= Protocol.icmp):
        return False
    is_from = not entry.has_networks[0] or lies_in(entry.networks[:1], attacker)
    is_to = not entry.has_networks[1] or lies_in(entry.networks[1:], victim)
    return bool(is_from and is_to and record.end_time < entry.expires)


@kernel()
def _match(
    entries: Records, records: Records, allowed: NDArray[np.uint8], hits: NDArray[np.int64]
) -> None:
    flood = 1 << TrafficClass.dos.value
    for number in range(len(records)):
        record: Row = records[number]
        for place in range(len(entries)):
            classes = _covers(entries[place], record, False) * (0xFF ^ flood)
            classes |= _covers(entries[place], record, True) * flood
            classes &= entries[place]["classes"]
            hits[place] += classes & ~allowed[number] != 0 and not record.revision
            allowed[number] |= classes


@kernel()
def _is_home(ranges: Ranges, address: NDArray[np.uint64]) -> bool:
    return lies_in(ranges, address)


def _range_of(network: Network) -> list[tuple[int, int]]:
    return [
        address_halves(str(end)) for end in (network.network_address, network.broadcast_address)
    ]
