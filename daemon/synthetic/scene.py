"""Where a scenario plays: a site, the Internet around it, and a sensor at the site."""

from __future__ import annotations

import contextlib
import ipaddress
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from wirewren.daemon.synthetic import frames
from wirewren.daemon.synthetic.dice import Dice
from wirewren.daemon.synthetic.frames import Datagram, Fragment
from wirewren.daemon.synthetic.traffic import Attack, Flow, Kind, Packet, Traffic, overlay
from wirewren.feature_extraction.schema import Protocol

MTU = 1500

# First octets that hold no private, shared, loopback or link-local network.
_PUBLIC_OCTETS = [n for n in range(1, 224) if n not in (10, 100, 127, 169, 172, 192, 198, 203)]
_PRIVATE = [
    ipaddress.ip_network(n) for n in ("10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", "fc00::/7")
]
_EPHEMERAL_PORTS = (range(32768, 61000), range(49152, 65536), range(1024, 65536))
_SCATTER = 7919  # a prime stride visits every port once, in no evident order


@dataclass
class Host:
    address: bytes
    is_inside: bool
    delay: float  # how long the sensor waits for its answer
    ttl: int
    ports: range
    port_index: int
    port_stride: int

    def __str__(self) -> str:
        return str(ipaddress.ip_address(self.address))

    def next_port(self) -> int:
        self.port_index += self.port_stride
        return self.ports[self.port_index % len(self.ports)]


class Scene:
    """Hands out hosts and collects their packets.

    By default the sensor sees everything. A scenario may set `sees_clients` or `sees_servers` to
    false for a one-sided view, or `capture_loss` for a sensor that drops. `offset` is added to
    the times of later packets, and those that then fall before 0 are missed.
    """

    def __init__(self, dice: Dice, *, ipv6: bool = False) -> None:
        self.dice = dice
        self.ipv6 = ipv6
        self.sees_clients = self.sees_servers = True
        self.capture_loss = 0.0
        self.offset = 0.0
        self.retransmission = 0.0  # share of TCP segments that are lost beyond the sensor
        site = dice.choice(
            [b"\x0a" + dice.randbytes(1), bytes([172, dice.randint(16, 31)]), b"\xc0\xa8"]
        )
        self._site = b"\xfd" + dice.randbytes(6) if ipv6 else site
        self._subnets = dice.sample(range(256), 256)
        self._unused: list[Host] = []
        self._packets: list[Packet] = []
        self._attacks: list[Attack] = []
        self._attack_flows: set[Flow] | None = None
        self.attacker = self.anywhere()
        self.victim = self.inside()

    def host(self, address: str) -> Host:
        """Return a host at a given address."""
        parsed = ipaddress.ip_address(address)
        return self._host(parsed.packed, inside=any(parsed in network for network in _PRIVATE))

    def inside(self) -> Host:
        """Return a new host of the site."""
        if not self._unused:
            self._unused = self.dice.sample(self.subnet(), 254)
        return self._unused.pop()

    def outside(self) -> Host:
        """Return a new host on the Internet."""
        return self._host(self._public_prefix() + bytes([self.dice.randint(1, 254)]), inside=False)

    def anywhere(self) -> Host:
        return self.inside() if self.dice.chance(0.5) else self.outside()

    def insider(self) -> Host:
        """Return the host to compromise: the attacker, if that is of the site."""
        return self.attacker if self.attacker.is_inside else self.inside()

    def controller(self) -> Host:
        """Return its peer on the Internet: the victim, if that is there."""
        return self.outside() if self.victim.is_inside else self.victim

    def several(self, count: int, *, inside: bool = True) -> list[Host]:
        """Return new hosts, scattered over as few new subnets as hold them."""
        hosts = [host for _ in range(0, count, 254) for host in self.subnet(inside=inside)]
        return self.dice.sample(hosts, count)

    def subnet(self, *, inside: bool = True) -> list[Host]:
        """Return the 254 hosts of a new subnet, in order."""
        prefix = self._site + bytes([self._subnets.pop()]) if inside else self._public_prefix()
        return self._members(prefix, inside=inside)

    def block(self, subnets: int) -> list[Host]:
        """Return the hosts of adjacent subnets of the site, a power of two of them."""
        first = self._subnets.pop() // subnets * subnets
        prefixes = [self._site + bytes([number]) for number in range(first, first + subnets)]
        return [host for prefix in prefixes for host in self._members(prefix, inside=True)]

    def broadcast(self, member: Host) -> Host:
        """Return the address that reaches all of a host's subnet."""
        return (
            self.host("ff02::1")
            if self.ipv6
            else self._host(member.address[:3] + b"\xff", inside=True)
        )

    @contextlib.contextmanager
    def attack(
        self,
        name: str,
        kind: Kind,
        attacker: Host | None,
        victim: Host | None,
        *,
        succeeded: bool = False,
        harmful: bool = False,
    ) -> Iterator[None]:
        """Mark the conversations that begin within as one attack."""
        first, self._attack_flows = len(self._packets), set()
        yield
        times = [time for time, _, _ in self._packets[first:]] or [0.0]  # the sensor missed it all
        who, whom = (str(host) if host else None for host in (attacker, victim))
        flows, self._attack_flows = frozenset(self._attack_flows), None
        span = min(times), max(times)
        self._attacks.append(Attack(name, kind, who, whom, *span, flows, succeeded, harmful))

    @contextlib.contextmanager
    def aside(self) -> Iterator[None]:
        """Leave the conversations that begin within out of the present attack."""
        flows, self._attack_flows = self._attack_flows, None
        yield
        self._attack_flows = flows

    def begin(self, flow: Flow) -> None:
        """Note that a host starts something of its own accord, not in reply."""
        if self._attack_flows is not None:
            self._attack_flows.add(flow)

    def send(self, time: float, sender: Host, datagram: Datagram, *, reply: bool = False) -> None:
        """Put a datagram on the link, in fragments if it is too long for one packet."""
        size = len(datagram.content) + datagram.bulk
        room = MTU - (40 if self.ipv6 else 20)
        if size <= room or datagram.protocol == frames.TCP:  # long segments stand for offloading
            self.capture(time, frames.ethernet(datagram, sender.ttl), datagram.bulk, reply)
            return
        room = room - 12 if self.ipv6 else room
        parts = [(offset, min(room, size - offset)) for offset in range(0, size, room)]
        self.send_fragments(time, sender, datagram, parts, reply=reply)

    def send_fragments(
        self,
        time: float,
        sender: Host,
        datagram: Datagram,
        parts: list[tuple[int, int]],
        *,
        reply: bool = False,
    ) -> None:
        """Send the (offset, length) parts of a datagram, whether or not they fit together."""
        identifier = self.dice.getrandbits(16)
        if not reply:  # without its first fragment, a datagram has no ports
            protocol = Protocol.udp if datagram.protocol == frames.UDP else Protocol.icmp
            self.begin(Flow(datagram.src, datagram.dest, 0, 0, protocol))
        for index, (offset, length) in enumerate(parts):
            part = frames.piece(datagram, offset, length)
            frame = frames.ethernet(
                part, sender.ttl, Fragment(identifier, offset, index < len(parts) - 1)
            )
            self.capture(time + index * 2e-5, frame, part.bulk, reply)

    def traffic(self) -> Traffic:
        """Return what the sensor saw."""
        return overlay([Traffic(self._packets, tuple(self._attacks))])

    def capture(self, time: float, frame: bytes, bulk: int, reply: bool) -> None:
        """Show the sensor a frame, which it may miss."""
        time += self.offset
        in_view = (self.sees_servers if reply else self.sees_clients) and time >= 0
        if in_view and not (self.capture_loss and self.dice.chance(self.capture_loss)):
            self._packets.append((time, frame, len(frame) + bulk))

    def _members(self, prefix: bytes, *, inside: bool) -> list[Host]:
        prefix = prefix.ljust(15, b"\0") if self.ipv6 else prefix
        return [self._host(prefix + bytes([last]), inside=inside) for last in range(1, 255)]

    def _public_prefix(self) -> bytes:
        if self.ipv6:
            return self.dice.choice([b"\x24", b"\x26", b"\x2a"]) + b"\x01" + self.dice.randbytes(13)
        return bytes([self.dice.choice(_PUBLIC_OCTETS)]) + self.dice.randbytes(2)

    def _host(self, address: bytes, *, inside: bool) -> Host:
        dice = self.dice
        delay = dice.spread(1e-4, 4e-3) if inside else dice.spread(0.004, 0.25)
        ttl = dice.choice((64, 128)) - (0 if inside else dice.randint(5, 22))
        ports, stride = dice.choice(_EPHEMERAL_PORTS), dice.choice((1, _SCATTER))
        return Host(address, inside, delay, ttl, ports, dice.getrandbits(16), stride)


Scenario = Callable[[Scene], None]


def by_name(*scenarios: Scenario) -> dict[str, Scenario]:
    return {play.__name__: play for play in scenarios}
