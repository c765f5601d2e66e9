"""Ethernet frames, built with `struct` because scapy is a hundred times too slow for floods.

`bulk` is a number of zero bytes that follow a payload on the wire but are left out of the capture,
as with a short snap length. Lengths and checksums count them.
"""

from __future__ import annotations

import struct
from typing import NamedTuple

ICMP, TCP, UDP, GRE, ESP, ICMP6 = 1, 6, 17, 47, 50, 58
FIN, SYN, RST, PSH, ACK, URG = 1, 2, 4, 8, 16, 32

_IPV6_FRAGMENT = 44
_SHORTEST_FRAME = 60
_IPV4 = struct.Struct("!BBHHHBBH4s4s")
_IPV6 = struct.Struct("!IHBB16s16s")
_TCP = struct.Struct("!HHIIBBH")
_SYN_OPTIONS = bytes.fromhex("020405b4 01010402 01030307")  # MSS 1460, SACK, window scale 7


class Datagram(NamedTuple):
    """What IP carries."""

    src: bytes
    dest: bytes
    protocol: int
    content: bytes
    bulk: int = 0


class Fragment(NamedTuple):
    identifier: int
    offset: int
    more: bool


def tcp(
    src: bytes,
    dest: bytes,
    ports: tuple[int, int],
    numbers: tuple[int, int],
    flags: int,
    payload: bytes = b"",
    bulk: int = 0,
) -> Datagram:
    """Build a segment. `numbers` are its sequence and acknowledgement numbers."""
    options = _SYN_OPTIONS if flags & SYN else b""
    sequence, acknowledged = numbers[0] & 0xFFFFFFFF, numbers[1] & 0xFFFFFFFF if flags & ACK else 0
    window = 0 if flags & RST else 64240
    head = _TCP.pack(*ports, sequence, acknowledged, 20 + len(options) << 2, flags, window)
    return _summed(src, dest, TCP, head, b"\0\0" + options + payload, bulk)


def udp(src: bytes, dest: bytes, ports: tuple[int, int], payload: bytes, bulk: int = 0) -> Datagram:
    head = struct.pack("!HHH", *ports, 8 + len(payload) + bulk)
    return _summed(src, dest, UDP, head, payload, bulk)


def icmp(src: bytes, dest: bytes, kind: tuple[int, int], body: bytes, bulk: int = 0) -> Datagram:
    """Build a message of `kind` (type, code). `body` is all that follows the checksum."""
    return _summed(src, dest, ICMP if len(src) == 4 else ICMP6, bytes(kind), body, bulk)


def ip_packet(datagram: Datagram, ttl: int = 64, fragment: Fragment | None = None) -> bytes:
    src, dest, protocol, content, bulk = datagram
    if len(src) == 16:
        if fragment:
            place = fragment.offset | fragment.more
            content = struct.pack("!BxHI", protocol, place, fragment.identifier) + content
            protocol = _IPV6_FRAGMENT
        return _IPV6.pack(6 << 28, len(content) + bulk, protocol, ttl, src, dest) + content
    identifier, place = 0, 0x4000  # don't fragment
    if fragment:
        identifier, place = fragment.identifier, fragment.more << 13 | fragment.offset >> 3
    length = 20 + len(content) + bulk
    total = (
        0x4500 + length + identifier + place + (ttl << 8 | protocol) + int.from_bytes(src + dest)
    )
    checksum = -total % 0xFFFF
    return (
        _IPV4.pack(0x45, 0, length, identifier, place, ttl, protocol, checksum, src, dest) + content
    )


def ethernet(datagram: Datagram, ttl: int = 64, fragment: Fragment | None = None) -> bytes:
    ethertype = b"\x08\x00" if len(datagram.src) == 4 else b"\x86\xdd"
    frame = mac(datagram.dest) + mac(datagram.src) + ethertype + ip_packet(datagram, ttl, fragment)
    return frame if datagram.bulk else frame.ljust(_SHORTEST_FRAME, b"\0")


def arp(operation: int, claimed: bytes, sender: bytes, target: bytes, to: bytes | None) -> bytes:
    """Build a frame which says that `sender` is at `claimed`, for all unless it is `to` one."""
    head = (
        (to or b"\xff" * 6) + claimed + struct.pack("!HHHBBH", 0x0806, 1, 0x0800, 6, 4, operation)
    )
    return (head + claimed + sender + (to or bytes(6)) + target).ljust(_SHORTEST_FRAME, b"\0")


def piece(datagram: Datagram, offset: int, length: int) -> Datagram:
    """Return the part of a datagram that one fragment carries."""
    content = datagram.content[offset : offset + length]
    return datagram._replace(content=content, bulk=length - len(content))


def _summed(
    src: bytes, dest: bytes, protocol: int, head: bytes, rest: bytes, bulk: int
) -> Datagram:
    """Put the checksum between `head` and `rest`."""
    # 65,536 is 1 modulo 65,535, so a long number's remainder is the sum of its 16-bit words.
    total = int.from_bytes(head + rest) << 8 * (len(rest) & 1)
    if protocol != ICMP:
        total += int.from_bytes(src + dest) + protocol + len(head) + 2 + len(rest) + bulk
    checksum = -total % 0xFFFF or (0 if total and protocol != UDP else 0xFFFF)
    return Datagram(src, dest, protocol, head + checksum.to_bytes(2) + rest, bulk)


def mac(address: bytes) -> bytes:
    if len(address) == 16:
        return (b"\x33\x33" if address[0] == 0xFF else b"\x02\x06") + address[-4:]
    if address[3] == 255:
        return b"\xff" * 6
    if address[0] >> 4 == 14:
        return b"\x01\x00\x5e" + bytes([address[1] & 0x7F]) + address[2:]
    return b"\x02\x04" + address
