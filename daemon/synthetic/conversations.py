"""TCP, UDP and ICMP between two hosts, with their numbers and timing kept right.

Tcp(scene, laptop, server, 80, time).open().client(b"GET ...").server(bulk=9000).close()
"""

from __future__ import annotations

from enum import Enum
from typing import Self

from wirewren.daemon.synthetic import frames
from wirewren.daemon.synthetic.frames import ACK, FIN, PSH, RST, SYN, Datagram
from wirewren.daemon.synthetic.scene import Host, Scene
from wirewren.daemon.synthetic.traffic import Flow
from wirewren.feature_extraction.schema import Protocol

CLIENT, SERVER = 0, 1
SEGMENT = 1400
MOST_SEGMENTS = 24  # a longer message comes in larger segments, as receive offload delivers it

_LARGEST_SEGMENT = 64_400
_BACK_TO_BACK = 2e-5


class Icmp(Enum):
    """Kinds of message, as (type, code) in IPv4 and in IPv6."""

    ECHO = (8, 0), (128, 0)
    ECHO_REPLY = (0, 0), (129, 0)
    HOST_UNREACHABLE = (3, 1), (1, 3)
    PROTOCOL_UNREACHABLE = (3, 2), (4, 1)
    PORT_UNREACHABLE = (3, 3), (1, 4)
    PROHIBITED = (3, 13), (1, 1)
    TIME_EXCEEDED = (11, 0), (3, 0)
    TIMESTAMP = (13, 0), (139, 0)  # IPv6 has none; a node information query stands in
    NEIGHBOUR = (10, 0), (135, 0)  # router or neighbour solicitation


class Conversation:
    """Two ends and a clock, which shows when the sensor saw the latest packet."""

    protocol: Protocol

    def __init__(
        self,
        scene: Scene,
        client: Host,
        server: Host,
        port: int,
        time: float,
        client_port: int | None = None,
    ) -> None:
        self.scene, self.dice, self.time = scene, scene.dice, time
        self.hosts = client, server
        client_port = client.next_port() if client_port is None else client_port
        self._ports = (client_port, port), (port, client_port)
        self._speaker: int | None = None
        self._latest: Datagram | None = None
        scene.begin(Flow(client.address, server.address, client_port, port, self.protocol))

    def wait(self, seconds: float) -> Self:
        self.time += seconds
        return self

    def error(self, kind: Icmp, sender: Host | None = None) -> Self:
        """Answer the latest packet with an ICMP error, from the server unless `sender` is given."""
        assert self._latest is not None
        quote_error(self.scene, sender or self.hosts[SERVER], kind, self._latest, self.time)
        return self

    def _send(self, side: int, datagram: Datagram) -> None:
        if self._speaker == side:
            self.time += _BACK_TO_BACK
        elif self._speaker is not None:
            self.time += self.hosts[side].delay * (1 + 0.2 * self.dice.random())
        self._speaker, self._latest = side, datagram
        self.scene.send(self.time, self.hosts[side], datagram, reply=side == SERVER)


class Udp(Conversation):
    protocol = Protocol.udp

    def client(self, payload: bytes = b"", bulk: int = 0) -> Self:
        return self._datagram(CLIENT, payload, bulk)

    def server(self, payload: bytes = b"", bulk: int = 0) -> Self:
        return self._datagram(SERVER, payload, bulk)

    def stream(self, packets: int, rate: float, size: int) -> Self:
        """Send evenly spaced datagrams from the client."""
        for time in self.dice.ticks(packets, 1 / rate, self.time):
            self.time = time
            self.client(bulk=size)
        return self

    def _datagram(self, side: int, payload: bytes, bulk: int) -> Self:
        src, dest = self.hosts[side].address, self.hosts[1 - side].address
        self._send(side, frames.udp(src, dest, self._ports[side], payload, bulk))
        return self


class Tcp(Conversation):
    protocol = Protocol.tcp
    _next: list[int] | None = None  # each side's next sequence number

    def segment(self, side: int, flags: int, payload: bytes = b"", bulk: int = 0) -> Self:
        """Send one segment, whatever its flags."""
        numbers = self._next = self._next or [self.dice.getrandbits(32) for _ in self.hosts]
        src, dest = self.hosts[side].address, self.hosts[1 - side].address
        own, other = numbers[side], numbers[1 - side]
        self._send(
            side, frames.tcp(src, dest, self._ports[side], (own, other), flags, payload, bulk)
        )
        numbers[side] += len(payload) + bulk + bool(flags & (SYN | FIN))
        return self

    def repeat(self, times: int = 1, after: float = 1.0) -> Self:
        """Retransmit the latest segment, doubling the pause each time."""
        assert self._speaker is not None and self._latest is not None
        for attempt in range(times):
            self.wait(after * 2**attempt)._send(self._speaker, self._latest)
        return self

    def syn(self) -> Self:
        return self.segment(CLIENT, SYN)

    def syn_ack(self) -> Self:
        return self.segment(SERVER, SYN | ACK)

    def open(self) -> Self:
        self.syn().repeat(self.dice.chance(self.scene.retransmission))
        return self.syn_ack().segment(CLIENT, ACK)

    def refused(self) -> Self:
        return self.syn().reset(SERVER)

    def ignored(self, retries: int) -> Self:
        return self.syn().repeat(retries)

    def client(self, payload: bytes = b"", bulk: int = 0) -> Self:
        return self._message(CLIENT, payload, bulk)

    def server(self, payload: bytes = b"", bulk: int = 0) -> Self:
        return self._message(SERVER, payload, bulk)

    def close(self, side: int = CLIENT) -> Self:
        return self.segment(side, FIN | ACK).segment(1 - side, FIN | ACK).segment(side, ACK)

    def reset(self, side: int = CLIENT) -> Self:
        return self.segment(side, RST | ACK)

    def end(self) -> Self:
        """Finish in one of the ways that ordinary programs do, not all of them tidy."""
        side = SERVER if self.dice.chance(0.35) else CLIENT
        draw = self.dice.random()
        if draw < 0.72:
            return self.close(side)
        if draw < 0.84:
            return self.reset(side)
        if draw < 0.93:
            return self.segment(side, FIN | ACK).segment(1 - side, ACK).segment(side, RST)
        return self.segment(side, FIN | ACK).segment(1 - side, ACK) if draw < 0.96 else self

    def _message(self, side: int, payload: bytes, bulk: int) -> Self:
        total = len(payload) + bulk
        size = min(_LARGEST_SEGMENT, SEGMENT * (1 + total // (SEGMENT * MOST_SEGMENTS)))
        window = 4  # segments before the sender waits; it doubles, as in slow start
        for index, offset in enumerate(range(0, total, size), 1):
            length, part = min(size, total - offset), payload[offset : offset + size]
            is_last = offset + length == total
            self.segment(side, PSH | ACK if is_last else ACK, part, length - len(part))
            self.repeat(self.dice.chance(self.scene.retransmission), after=0.2)
            if index == window or (is_last and self.dice.chance(0.5)):
                self.segment(1 - side, ACK)
                window += min(window, 16)
        return self


def message(
    scene: Scene, sender: Host, target: Host, kind: Icmp, time: float, size: int = 56
) -> Datagram:
    """Send an ICMP message that answers nothing, with `size` bytes after its header."""
    datagram = icmp_datagram(scene, sender, target, kind, size)
    scene.send(time, sender, datagram)
    return datagram


def icmp_datagram(scene: Scene, sender: Host, target: Host, kind: Icmp, size: int) -> Datagram:
    """Begin an ICMP message, for the caller to send."""
    type_and_code = kind.value[scene.ipv6]
    scene.begin(Flow(sender.address, target.address, *type_and_code, Protocol.icmp))
    identifier_and_sequence = sender.address[-2:] + sender.next_port().to_bytes(2)
    captured = min(size, 56)
    body = identifier_and_sequence + bytes(range(captured))
    return frames.icmp(sender.address, target.address, type_and_code, body, size - captured)


def ping(
    scene: Scene, sender: Host, target: Host, time: float, *, answered: bool = True, size: int = 56
) -> Datagram:
    request = message(scene, sender, target, Icmp.ECHO, time, size)
    if answered:
        kind = Icmp.ECHO_REPLY.value[scene.ipv6]
        reply = frames.icmp(request.dest, request.src, kind, request.content[4:], request.bulk)
        scene.send(time + target.delay + size * 2e-8, target, reply, reply=True)
    return request


def echo(
    scene: Scene, sender: Host, target: Host, time: float, sent: bytes, returned: bytes | None
) -> None:
    """Ping with a payload of one's own. The reply, if there is one, may hold another."""
    scene.begin(Flow(sender.address, target.address, *Icmp.ECHO.value[scene.ipv6], Protocol.icmp))
    head = sender.address[-2:] + sender.next_port().to_bytes(2)
    request = frames.icmp(sender.address, target.address, Icmp.ECHO.value[scene.ipv6], head + sent)
    scene.send(time, sender, request)
    if returned is not None:
        kind = Icmp.ECHO_REPLY.value[scene.ipv6]
        reply = frames.icmp(target.address, sender.address, kind, head + returned)
        scene.send(time + target.delay, target, reply, reply=True)


def raw_ip(
    scene: Scene, sender: Host, target: Host, protocol: int, time: float, size: int
) -> Datagram:
    """Send a packet of an IP protocol other than TCP, UDP and ICMP."""
    scene.begin(Flow(sender.address, target.address, 0, 0, Protocol.other, protocol))
    start = bytes(min(size, 8))
    datagram = Datagram(sender.address, target.address, protocol, start, size - len(start))
    scene.send(time, sender, datagram)
    return datagram


def quote_error(scene: Scene, sender: Host, kind: Icmp, cause: Datagram, time: float) -> None:
    """Send an ICMP error about a packet to whoever sent it."""
    quoted = frames.ip_packet(cause)[:96]
    error = frames.icmp(sender.address, cause.src, kind.value[scene.ipv6], bytes(4) + quoted)
    scene.send(time + sender.delay, sender, error, reply=True)
