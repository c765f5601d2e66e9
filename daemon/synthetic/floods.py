"""Denial of service, by volume or by malformed packets."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass

from wirewren.daemon.synthetic import frames
from wirewren.daemon.synthetic.conversations import (
    CLIENT,
    SERVER,
    Icmp,
    Tcp,
    Udp,
    icmp_datagram,
    message,
    ping,
)
from wirewren.daemon.synthetic.dialogues import request_head, respond
from wirewren.daemon.synthetic.frames import ACK, FIN, PSH, RST, SYN
from wirewren.daemon.synthetic.scene import Host, Scene

_TARGET_PORTS = (80, 80, 80, 443, 443, 22, 25, 53, 3389, 8080, 25565)
# By port, the sizes of the answers that reflectors are chosen for.
_AMPLIFIERS = {
    19: (200, 1400), 53: (500, 1400), 111: (200, 900), 123: (440, 440), 137: (150, 400),
    161: (100, 1400), 389: (1200, 1450), 500: (100, 500), 1900: (250, 420), 3702: (600, 1200),
    5353: (100, 900), 11211: (1400, 1400), 37810: (600, 900), 47808: (20, 900),
}  # fmt: skip


@dataclass(frozen=True)
class Flood:
    """Who sends, and when."""

    scene: Scene
    times: list[float]
    source: Callable[[], Host]
    attacker: Host | None = None

    @classmethod
    def drawn(cls, scene: Scene, packets: int, *, many: bool, slowest: float = 100) -> Flood:
        """Draw a flood from the attacker, or from `many` sources: forged ones, or a botnet."""
        dice = scene.dice
        # Half last for some seconds at least, so that they fill the longer windows.
        fastest = max(slowest, packets / 5) if dice.chance(0.5) else 100_000
        times = dice.paced(packets, dice.pace(slowest, fastest, least=30))
        if not many:
            return cls(scene, times, lambda: scene.attacker, scene.attacker)
        if dice.chance(0.6):
            return cls(scene, times, scene.outside)
        bots = [scene.outside() for _ in range(dice.count(20, max(20, packets // 4)))]
        return cls(scene, times, lambda: dice.choice(bots))

    def attack(self, name: str) -> AbstractContextManager[None]:
        return self.scene.attack(name, "flood", self.attacker, self.scene.victim)

    def __iter__(self) -> Iterator[tuple[Host, float]]:
        return ((self.source(), time) for time in self.times)


def _target_ports(scene: Scene, random_share: float) -> Callable[[], int]:
    dice = scene.dice
    port = dice.port(_TARGET_PORTS if dice.chance(0.8) else range(1, 65536))
    return (lambda: dice.randint(1, 65535)) if dice.chance(random_share) else lambda: port


def send_syns(
    flood: Flood, ports: Callable[[], int], *, backlog: int, closed: bool = False
) -> None:
    """Flood a victim that answers until its backlog is full, and then only now and then."""
    scene, dice = flood.scene, flood.scene.dice
    resets = flood.attacker is not None and dice.chance(0.5)  # the attacker's own stack objects
    own_port = dice.randint(1, 65535) if not flood.attacker and dice.chance(0.2) else None
    repeats = dice.choice((0, 0, 0, 2))
    with flood.attack("SYN flood"):
        for index, (source, time) in enumerate(flood):
            tcp = Tcp(scene, source, scene.victim, ports(), time, own_port).syn()
            if closed:
                tcp.reset(SERVER)
            elif index < backlog or (backlog and dice.chance(0.02)):
                tcp.syn_ack().segment(CLIENT, RST) if resets else tcp.syn_ack().repeat(repeats)


def syn_flood(scene: Scene, *, many: bool, fewest: int = 300, most: int = 20_000) -> None:
    dice = scene.dice
    flood = Flood.drawn(
        scene, dice.size(fewest, most, least=30, most=25_000), many=many, slowest=40
    )
    # From one source, a flood of random ports is a port scan in all but intent.
    ports = _target_ports(scene, 0.2 if many else 0)
    send_syns(flood, ports, backlog=dice.choice((0, 0, 128, most)), closed=dice.chance(0.15))


def flag_flood(name: str, choices: tuple[int, ...], scene: Scene) -> None:
    dice, many = scene.dice, scene.dice.chance(0.6)
    flood = Flood.drawn(scene, dice.size(300, 10_000, most=15_000), many=many)
    flags, ports = dice.choice(choices), _target_ports(scene, 0.25 if many else 0)
    size = dice.choice((0, 0, dice.size(20, 1400, most=1460))) if not flags & RST else 0
    answered = not flags & RST and dice.chance(0.4)
    with flood.attack(name):
        for source, time in flood:
            tcp = Tcp(scene, source, scene.victim, ports(), time).segment(CLIENT, flags, bulk=size)
            if answered:
                tcp.segment(SERVER, RST)


def udp_flood(scene: Scene) -> None:
    dice = scene.dice
    flood = Flood.drawn(
        scene, dice.size(400, 12_000, most=15_000), many=dice.chance(0.55), slowest=300
    )
    ports = _target_ports(scene, 0.4)
    scattered = ports() != ports()
    # Small datagrams from one source to many ports would be a scan.
    smallest = 400 if scattered and flood.attacker else 1
    size = dice.size(smallest, 1450, least=smallest, most=2900)
    refusals = dice.choice((0, 0, 0.02, 1))
    with flood.attack("UDP flood"):
        for source, time in flood:
            udp = Udp(scene, source, scene.victim, ports(), time).client(bulk=size)
            if dice.chance(refusals):
                udp.error(Icmp.PORT_UNREACHABLE)


def icmp_flood(scene: Scene) -> None:
    dice = scene.dice
    flood = Flood.drawn(scene, dice.size(300, 10_000, most=12_000), many=dice.chance(0.45))
    size, answered = dice.choice((0, 56, dice.size(8, 1400), 4000)), dice.choice((0, 0.5, 1))
    sends_errors = dice.chance(0.15)
    with flood.attack("ICMP flood"):
        for source, time in flood:
            if sends_errors:
                message(scene, source, scene.victim, Icmp.PORT_UNREACHABLE, time, 28)
            else:
                ping(scene, source, scene.victim, time, answered=dice.chance(answered), size=size)


def syn_ack_reflection(scene: Scene) -> None:
    """Servers answer SYNs that were forged in the victim's name."""
    dice = scene.dice
    flood = Flood.drawn(scene, dice.size(200, 10_000, most=12_000), many=True)
    services = dice.choice([(80,), (443,), (80, 443), (80, 443, 22, 179, 21)])
    ports, repeats, objects = _target_ports(scene, 0.7), dice.choice((0, 0, 2)), dice.chance(0.3)
    with flood.attack("SYN-ACK reflection"):
        for reflector, time in flood:
            tcp = Tcp(scene, reflector, scene.victim, ports(), time, dice.choice(services))
            tcp.segment(CLIENT, RST | ACK if dice.chance(0.05) else SYN | ACK)
            tcp.segment(SERVER, RST) if objects else tcp.repeat(repeats)


def udp_reflection(scene: Scene, *, fragmented: bool = False) -> None:
    dice = scene.dice
    flood = Flood.drawn(scene, dice.size(200, 4000, most=5000), many=True)
    service = dice.choice((53, 53, 389, 161, 19) if fragmented else list(_AMPLIFIERS))
    sizes = (1600, 4200) if fragmented else _AMPLIFIERS[service]
    ports, answers = _target_ports(scene, 0.6), dice.choice((1, 1, 3, 8))
    if fragmented:
        scene.capture_loss = dice.choice((0, 0.05, 0.3))  # a full link drops fragments
    with flood.attack("UDP reflection"):
        for reflector, time in flood:
            udp = Udp(scene, reflector, scene.victim, ports(), time, service)
            udp.stream(dice.randint(1, answers), 5000, dice.randint(*sizes))


def single_flow_flood(scene: Scene) -> None:
    """One source, one pair of ports: it all makes a single record."""
    dice = scene.dice
    packets, rate = dice.size(3000, 30_000, most=35_000), dice.pace(1500, 100_000)
    ends = scene, scene.attacker, scene.victim, _target_ports(scene, 0)(), 0.0
    with scene.attack("single-flow flood", "flood", scene.attacker, scene.victim):
        if dice.chance(0.7):
            Udp(*ends).stream(packets, rate, dice.size(1, 1450, most=1452))
        else:
            tcp = Tcp(*ends).syn()
            for _ in range(packets):
                tcp.repeat(after=1 / rate)


def http_flood(scene: Scene) -> None:
    dice = scene.dice
    bots = [scene.outside() for _ in range(dice.count(3, 10))] if dice.chance(0.3) else []
    times = dice.paced(dice.size(600, 1500, most=2500), dice.pace(60, 2000) * max(1, len(bots)))
    port, page, capacity = dice.port((80, 80, 8080)), dice.size(200, 6000), dice.count(100, 3000)
    request = request_head(dice) + b"\r\n"
    with scene.attack("HTTP flood", "flood", None if bots else scene.attacker, scene.victim):
        for index, time in enumerate(times):
            tcp = Tcp(scene, dice.choice(bots or [scene.attacker]), scene.victim, port, time)
            if index < capacity or dice.chance(0.3):
                respond(tcp.open().client(request), 200, bulk=page).end()
            elif dice.chance(0.5):
                respond(tcp.open().client(request), 503).close(SERVER)
            else:
                tcp.ignored(1)


def slow_http(scene: Scene) -> None:
    """Hold a server's connections open with requests that never finish."""
    dice = scene.dice
    port, pause, drips = dice.port((80, 80, 8080)), dice.uniform(5, 15), dice.randint(2, 8)
    head, drip = request_head(dice), b"X-a: 1\r\n"
    if dice.chance(0.3):
        head, drip = head.replace(b"GET", b"POST") + b"Content-Length: 8192\r\n\r\n", b"a"
    capacity = dice.choice((150, 256, 1000))
    with scene.attack("slow HTTP", "flood", scene.attacker, scene.victim):
        for index, time in enumerate(
            dice.paced(dice.size(150, 600, least=100, most=1200), dice.pace(15, 1000))
        ):
            tcp = Tcp(scene, scene.attacker, scene.victim, port, time)
            if index >= capacity:
                tcp.ignored(3)
                continue
            tcp.open().client(head)
            for _ in range(drips):
                tcp.wait(pause).client(drip)


def _malformed_times(scene: Scene, most: int) -> list[float]:
    scene.capture_loss = 0  # each packet counts
    return scene.dice.paced(scene.dice.count(1, most), scene.dice.pace(0.5, 500))


def land(scene: Scene) -> None:
    victim, port = scene.victim, scene.dice.port((23, 79, 80, 135, 139, 445))
    with scene.attack("land", "flood", None, victim):
        for time in _malformed_times(scene, 100):
            Tcp(scene, victim, victim, port, time, port).syn()


def teardrop(scene: Scene) -> None:
    """UDP fragments of which the second lies inside the first."""
    dice, attacker, victim = scene.dice, scene.attacker, scene.victim
    first, port = dice.choice((36, 40, 64, 256)), dice.randint(1, 65535)
    parts = [(0, first), (dice.choice((8, 16, 24)), dice.choice((4, 8)))]
    with scene.attack("teardrop", "flood", attacker, victim):
        for time in _malformed_times(scene, 100):
            ports = attacker.next_port(), port
            Udp(scene, attacker, victim, port, time, ports[0])
            datagram = frames.udp(attacker.address, victim.address, ports, bytes(first - 8))
            scene.send_fragments(time, attacker, datagram, parts)


def ping_of_death(scene: Scene) -> None:
    """An echo request whose fragments add up to more than IP allows."""
    attacker, victim, room = scene.attacker, scene.victim, 1448 if scene.ipv6 else 1480
    parts = [(offset, room) for offset in range(0, 65_529, room)]
    with scene.attack("ping of death", "flood", attacker, victim):
        for time in _malformed_times(scene, 20):
            request = icmp_datagram(scene, attacker, victim, Icmp.ECHO, len(parts) * room - 8)
            scene.send_fragments(time, attacker, request, parts)


def smurf(scene: Scene) -> None:
    """Whole subnets answer pings that were broadcast in the victim's name."""
    dice, victim = scene.dice, scene.victim
    at_amplifier, size = dice.chance(0.3), dice.choice((56, 512, 1024))
    subnets = [
        dice.sample(scene.subnet(inside=at_amplifier), dice.count(15, 150))
        for _ in range(1 if at_amplifier else dice.count(1, 4))
    ]
    with scene.attack("smurf", "flood", None, victim):
        for time in dice.paced(dice.count(15, 40), dice.pace(5, 200)):
            hosts = dice.choice(subnets)
            if at_amplifier:
                message(scene, victim, scene.broadcast(hosts[0]), Icmp.ECHO, time, size)
            for host in hosts:
                message(scene, host, victim, Icmp.ECHO_REPLY, time + host.delay, size)


SCENARIOS: dict[str, Callable[[Scene], None]] = {
    "syn_flood": functools.partial(syn_flood, many=False),
    "spoofed_syn_flood": functools.partial(syn_flood, many=True),
    "small_syn_flood": functools.partial(syn_flood, many=False, fewest=40, most=300),
    "small_spoofed_syn_flood": functools.partial(syn_flood, many=True, fewest=40, most=300),
    "ack_flood": functools.partial(flag_flood, "ACK flood", (ACK, ACK, PSH | ACK, FIN | ACK)),
    "rst_flood": functools.partial(flag_flood, "RST flood", (RST, RST | ACK)),
    "odd_flag_flood": functools.partial(flag_flood, "TCP flood", (0, FIN, SYN | FIN, 0x3F)),
    "udp_flood": udp_flood,
    "icmp_flood": icmp_flood,
    "syn_ack_reflection": syn_ack_reflection,
    "udp_reflection": udp_reflection,
    "fragmented_reflection": functools.partial(udp_reflection, fragmented=True),
    "single_flow_flood": single_flow_flood,
    "http_flood": http_flood,
    "slow_http": slow_http,
    "land": land,
    "teardrop": teardrop,
    "ping_of_death": ping_of_death,
    "smurf": smurf,
}
