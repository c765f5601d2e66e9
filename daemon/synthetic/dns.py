"""DNS questions with their answers (RFC 1035)."""

from __future__ import annotations

import struct
from collections.abc import Sequence
from enum import IntEnum

from wirewren.daemon.synthetic.conversations import Udp


class Type(IntEnum):
    A = 1
    NS = 2
    CNAME = 5
    SOA = 6
    NULL = 10
    PTR = 12
    MX = 15
    TXT = 16
    KEY = 25
    AAAA = 28
    SRV = 33
    HTTPS = 65
    PRIVATE = 65399


class Result(IntEnum):
    SILENCE = -1
    OK = 0
    SERVFAIL = 2
    NXDOMAIN = 3
    REFUSED = 5


_OPT = b"\0" + struct.pack("!HHIH", 41, 1232, 0, 0)
_BEFORE_NAME = {Type.CNAME: 0, Type.NS: 0, Type.PTR: 0, Type.MX: 2, Type.SRV: 6}


def encoded(name: str) -> bytes:
    return b"".join(bytes([len(label)]) + label.encode() for label in (*name.split("."), ""))


def dotted(text: str, longest: int = 63) -> str:
    return ".".join(text[start : start + longest] for start in range(0, len(text), longest))


def record_data(kind: Type, size: int) -> list[bytes]:
    """Return well-formed records of a type that hold about `size` bytes together."""
    if kind in (Type.A, Type.AAAA):
        width = 4 if kind is Type.A else 16
        return [bytes([198, 18, index, 1]).ljust(width, b"\1") for index in range(1 + size // 100)]
    if kind in _BEFORE_NAME:
        return [bytes(_BEFORE_NAME[kind]) + encoded(dotted("x" * min(size, 230)))]
    return [encoded(dotted("x" * size, 255))[:-1]]


def ask(
    udp: Udp,
    name: str,
    kind: Type,
    result: Result = Result.OK,
    records: Sequence[bytes] = (),
    *,
    edns: bool = False,
) -> Udp:
    """Ask one question. An answer without records names the zone's authority instead."""
    dice, identifier, extra = udp.dice, udp.dice.getrandbits(16), _OPT * edns
    question = encoded(name) + struct.pack("!HH", kind, 1)
    udp.client(struct.pack("!6H", identifier, 0x0100, 1, 0, 0, edns) + question + extra)
    if result is Result.SILENCE:
        return udp
    body = b"".join(_record(kind, data) for data in records)
    is_denial = not records and result in (Result.OK, Result.NXDOMAIN)
    if is_denial:
        body = _record(Type.SOA, encoded("n" * (8 + len(name) * 7 % 40)) + b"\xc0\x0c" + bytes(20))
    head = struct.pack("!6H", identifier, 0x8180 | result, 1, len(records), is_denial, edns)
    return udp.wait(dice.spread(1e-4, 0.08)).server(head + question + body + extra)


def _record(kind: Type, data: bytes) -> bytes:
    return struct.pack("!HHHIH", 0xC00C, kind, 1, 300, len(data)) + data
