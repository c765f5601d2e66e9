"""Packets with their ground truth."""

from __future__ import annotations

import dataclasses
import operator
import struct
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from wirewren.feature_extraction.schema import Protocol, Records, RecordType

EPOCH = 1_709_283_600  # time 0 in a pcap file: 2024-03-01 09:00 UTC

Packet = tuple[float, bytes, int]  # seconds from the start, the frame as captured, its full length

Kind = Literal[
    "scan", "flood", "guessing", "exploit", "root", "beacon", "tunnel", "dga", "exfiltration",
    "lateral", "spoofing",
]  # fmt: skip

_KDD_CLASSES = {"scan": "probe", "flood": "dos", "root": "u2r"}  # the rest are nearest to r2l
_PCAP_HEADER = struct.pack("<IHHiIII", 0xA1B2C3D4, 2, 4, 0, 0, 262_144, 1)
_PACKET_HEADER = struct.Struct("<IIII")
_MAPPED_PREFIX = bytes(10) + b"\xff\xff"


class Flow(NamedTuple):
    """One direction of a connection. The ports are ICMP's type and code, or ARP's operation."""

    src: bytes
    dest: bytes
    src_port: int
    dest_port: int
    protocol: Protocol
    mark: int = 0  # the hardware address that ARP claims, or the number of another IP protocol


@dataclass(frozen=True)
class Attack:
    """What an alert should say, and which connections are the attack's own.

    A compromised host is the `attacker`, and its controller, resolver or proxy the `victim`.
    """

    name: str
    kind: Kind
    attacker: str | None  # None if the sources are forged or many
    victim: str | None  # None for a sweep of many hosts
    start: float
    end: float
    flows: frozenset[Flow] = dataclasses.field(repr=False)
    succeeded: bool = False  # guessing ended in a login
    harmful: bool = False  # a flood kept a service from answering its real clients

    @property
    def kdd_class(self) -> str:
        return _KDD_CLASSES.get(self.kind, "r2l")


@dataclass(frozen=True)
class Traffic:
    """Packets in time order."""

    packets: list[Packet] = dataclasses.field(repr=False)
    attacks: tuple[Attack, ...] = ()

    @property
    def duration(self) -> float:
        return self.packets[-1][0] if self.packets else 0.0

    def delayed(self, seconds: float) -> Traffic:
        return Traffic(
            [(time + seconds, frame, length) for time, frame, length in self.packets],
            tuple(
                dataclasses.replace(attack, start=attack.start + seconds, end=attack.end + seconds)
                for attack in self.attacks
            ),
        )

    def pcap(self, epoch: int = EPOCH) -> bytes:
        """Return a capture file whose time 0 is `epoch`, in Unix seconds."""
        parts = [_PCAP_HEADER]
        for time, frame, length in self.packets:
            seconds, microseconds = divmod(round(time * 1e6), 1_000_000)
            parts += _PACKET_HEADER.pack(epoch + seconds, microseconds, len(frame), length), frame
        return b"".join(parts)

    def write_pcap(self, path: Path, epoch: int = EPOCH) -> None:
        path.write_bytes(self.pcap(epoch))

    def attack_of(self, records: Records) -> NDArray[np.intp]:
        """Return each record's index in `attacks`, or -1.

        A record is part of an attack only if it holds a packet that the attack sent, so the
        victim's replies alone are not.
        """
        owner = {flow: index for index, attack in enumerate(self.attacks) for flow in attack.flows}
        found = np.full(len(records), -1)
        protocols = records["protocol_type"]
        marks = np.where(protocols == Protocol.other, records["ip_proto"], 0)
        rows = zip(
            _packed(records["src_ip"]),
            _packed(records["dest_ip"]),
            records[["src_port", "dest_port", "protocol_type", "dst_packets"]].tolist(),
            np.where(protocols == Protocol.arp, records["src_mac"], marks).tolist(),
            (records["src_packets"] > 0) | (records["record_type"] == RecordType.question),
            strict=True,
        )
        for row, (src, dest, details, mark, sent) in enumerate(rows):
            src_port, dest_port, protocol, received = details
            forward = Flow(src, dest, src_port, dest_port, protocol, mark)
            backward = Flow(dest, src, dest_port, src_port, protocol, mark)
            if sent and forward in owner:
                found[row] = owner[forward]
            elif received and backward in owner:
                found[row] = owner[backward]
        return found

    def labels(self, records: Records) -> NDArray[np.str_]:
        """Return the class of each record that was extracted from these packets."""
        classes = np.array([*(attack.kdd_class for attack in self.attacks), "normal"])
        return classes[self.attack_of(records)]


def overlay(parts: Iterable[Traffic]) -> Traffic:
    """Merge traffic onto one link. `Traffic.delayed` places each part in time."""
    packets: list[Packet] = []
    attacks: list[Attack] = []
    for part in parts:
        packets += part.packets
        attacks += part.attacks
    return Traffic(sorted(packets, key=operator.itemgetter(0)), tuple(attacks))


def _packed(addresses: NDArray[np.uint64]) -> list[bytes]:
    stored = addresses.astype(">u8").view("V16").ravel().tolist()
    return [address.removeprefix(_MAPPED_PREFIX) for address in stored]
