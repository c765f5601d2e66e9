"""Probes: scans of ports and sweeps of hosts."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import Enum, auto

from wirewren.daemon.synthetic.conversations import (
    CLIENT,
    SERVER,
    Icmp,
    Tcp,
    Udp,
    message,
    ping,
    quote_error,
)
from wirewren.daemon.synthetic.dialogues import BANNERS, respond
from wirewren.daemon.synthetic.frames import ACK, FIN, PSH, RST, SYN, URG
from wirewren.daemon.synthetic.scene import Host, Scene

WELL_KNOWN_PORTS = (
    21, 22, 23, 25, 53, 79, 80, 88, 109, 110, 111, 113, 135, 139, 143, 389, 443, 445, 465, 512,
    513, 514, 515, 554, 587, 631, 993, 995, 1080, 1433, 1521, 1723, 2049, 2323, 3128, 3306, 3389,
    5432, 5555, 5900, 6000, 6379, 8000, 8080, 8443, 8888, 9100, 9200, 27017,
)  # fmt: skip
UDP_PORTS = (53, 69, 111, 123, 137, 161, 389, 500, 623, 1434, 1900, 5060, 5353, 11211)
SWEPT_PORTS = (21, 22, 22, 23, 23, 25, 80, 135, 139, 443, 445, 445, 1433, 3306, 3389, 5900, 8080)

Target = tuple[Host, int]


class Port(Enum):
    OPEN = auto()
    CLOSED = auto()
    FILTERED = auto()


@dataclass
class Scanner:
    """A scanning tool, as it was set up for one run."""

    scene: Scene
    host: Host
    flags: int | None = SYN  # None for UDP
    connects: bool = False  # through the operating system, rather than half-open
    grabs_banners: bool = False
    retries: int = 0
    own_port: int | None = None  # raw scanners often keep one source port
    open_share: float = 0.02
    filtered_share: float = 0.0
    payload: int = 0

    @classmethod
    def drawn(cls, scene: Scene, flags: int | None = SYN, *, open_share: float) -> Scanner:
        dice = scene.dice
        connects = flags == SYN and dice.chance(0.4)
        return cls(
            scene,
            scene.attacker,
            flags,
            connects,
            grabs_banners=connects and dice.chance(0.4),
            retries=dice.choice((0, 0, 1, 1, 2)),
            own_port=None if connects or dice.chance(0.3) else dice.randint(1024, 65000),
            open_share=dice.uniform(0, open_share),
            filtered_share=dice.choice((0, 0, 0.02, dice.random(), 0.95, 1)),
            payload=dice.choice((0, 0, dice.size(1, 120))),
        )

    def scan(self, name: str, targets: Sequence[Target], times: Sequence[float]) -> None:
        """Probe each target at its time, as one attack."""
        hosts = {host.address: host for host, _ in targets}
        victim = targets[0][0] if len(hosts) == 1 else None
        with self.scene.attack(name, "scan", self.host, victim):
            for (host, port), time in zip(targets, times, strict=True):
                self.probe(host, port, time)

    def probe(self, host: Host, port: int, time: float) -> None:
        dice = self.scene.dice
        state = Port.FILTERED if dice.chance(self.filtered_share) else Port.CLOSED
        state = Port.OPEN if dice.chance(self.open_share) else state
        if self.connects:
            self._connect(Tcp(self.scene, self.host, host, port, time), port, state)
            return
        for attempt in range(self.retries + 1):
            own_port = self.own_port and self.own_port + attempt
            ends = self.scene, self.host, host, port, time + 1.1 * attempt, own_port
            if self._udp(Udp(*ends), state) if self.flags is None else self._raw(Tcp(*ends), state):
                return

    def _connect(self, tcp: Tcp, port: int, state: Port) -> None:
        if state is Port.FILTERED:
            tcp.ignored(self.retries)
        elif state is Port.CLOSED:
            tcp.refused()
        elif not self.grabs_banners:
            (tcp.open().reset if self.retries else tcp.open().close)()
        elif port in BANNERS:
            tcp.open().server(BANNERS[port]).end()
        else:
            respond(
                tcp.open().wait(tcp.dice.choice((0, 6))).client(b"GET / HTTP/1.0\r\n\r\n"), 400
            ).end()

    def _raw(self, tcp: Tcp, state: Port) -> bool:
        """Send one crafted segment, and tell whether it was answered."""
        assert self.flags is not None
        tcp.segment(CLIENT, self.flags)
        if state is Port.FILTERED or (state is Port.OPEN and not self.flags & (SYN | ACK)):
            return False
        if state is Port.OPEN and self.flags & SYN:
            tcp.syn_ack().segment(CLIENT, RST)
        else:
            tcp.segment(SERVER, RST if self.flags & ACK else RST | ACK)
        return True

    def _udp(self, udp: Udp, state: Port) -> bool:
        udp.client(bytes(self.payload))
        if state is Port.CLOSED:
            udp.error(Icmp.PORT_UNREACHABLE)
        elif state is Port.OPEN:
            udp.server(bulk=udp.dice.count(20, 400))
        return state is not Port.FILTERED


def chosen_ports(scene: Scene, count: int) -> list[int]:
    """Choose ports as tools do: a run of them, the popular ones, or any."""
    dice = scene.dice
    if dice.chance(0.4):
        first = dice.choice((1, 1, 1, 20, dice.randint(1000, 60_000)))
        first = min(first, 65_536 - count)
        ports = list(range(first, first + count))
    else:
        others = dice.sample(range(1, dice.choice((10_000, 65_536))), count)
        ports = list(dict.fromkeys([*dice.sample(WELL_KNOWN_PORTS, 40), *others]))[:count]
    return sorted(ports) if dice.chance(0.4) else dice.sample(ports, count)


def chosen_hosts(scene: Scene, count: int) -> list[Host]:
    """Choose neighbouring hosts, at the site or (for a scanner within it) elsewhere."""
    inside = not scene.attacker.is_inside or scene.dice.chance(0.7)
    hosts = [host for _ in range(0, count, 254) for host in scene.subnet(inside=inside)][:count]
    return hosts if scene.dice.chance(0.6) else scene.dice.sample(hosts, count)


def _vertical(name: str, scanner: Scanner, ports: Sequence[int], rate: float) -> None:
    scene = scanner.scene
    targets = [(scene.victim, port) for port in ports]
    scanner.scan(name, targets, scene.dice.paced(len(targets), rate))


def port_scan(scene: Scene) -> None:
    scanner, dice = Scanner.drawn(scene, open_share=0.04), scene.dice
    _vertical(
        "port scan",
        scanner,
        chosen_ports(scene, dice.size(60, 4000, most=8000)),
        dice.pace(5, 20_000),
    )


def small_port_scan(scene: Scene) -> None:
    scanner, dice = Scanner.drawn(scene, open_share=0.45), scene.dice
    ports = dice.sample(WELL_KNOWN_PORTS, dice.size(12, 45, least=8, most=49))
    _vertical(
        "port scan", scanner, sorted(ports) if dice.chance(0.5) else ports, dice.pace(1, 3000)
    )


def banner_scan(scene: Scene) -> None:
    dice = scene.dice
    scanner = Scanner(scene, scene.attacker, connects=True, grabs_banners=True)
    scanner.open_share, scanner.filtered_share = dice.uniform(0.1, 0.4), dice.choice((0, 0, 1))
    _vertical("service scan", scanner, chosen_ports(scene, dice.size(25, 200)), dice.pace(2, 500))


def slow_scan(scene: Scene) -> None:
    scanner, dice = Scanner.drawn(scene, open_share=0.1), scene.dice
    _vertical("slow scan", scanner, chosen_ports(scene, dice.size(25, 200)), 1 / dice.pace(1, 20))


def slow_sweep(scene: Scene) -> None:
    dice, port = scene.dice, scene.dice.port(SWEPT_PORTS)
    targets = [(host, port) for host in chosen_hosts(scene, dice.size(40, 254))]
    times = dice.paced(len(targets), 1 / dice.pace(1, 12))
    Scanner.drawn(scene, open_share=0.1).scan("slow sweep", targets, times)


def flag_scan(name: str, flags: int, scene: Scene) -> None:
    scanner, dice = Scanner.drawn(scene, flags, open_share=0.05), scene.dice
    _vertical(name, scanner, chosen_ports(scene, dice.size(25, 1500)), dice.pace(3, 10_000))


def udp_scan(scene: Scene) -> None:
    scanner, dice = Scanner.drawn(scene, None, open_share=0.03), scene.dice
    _vertical("UDP scan", scanner, chosen_ports(scene, dice.size(25, 1500)), dice.pace(0.8, 2000))


def udp_sweep(scene: Scene) -> None:
    dice, port = scene.dice, scene.dice.port(UDP_PORTS)
    scanner = Scanner.drawn(scene, None, open_share=0.1)
    scanner.payload = dice.size(8, 120)
    targets = [(host, port) for host in chosen_hosts(scene, dice.size(40, 1000))]
    scanner.scan("UDP sweep", targets, dice.paced(len(targets), dice.pace(3, 3000)))


def host_sweep(scene: Scene) -> None:
    dice, port = scene.dice, scene.dice.port(SWEPT_PORTS)
    targets = [(host, port) for host in chosen_hosts(scene, dice.size(30, 1500))]
    times = dice.paced(len(targets), dice.pace(2, 5000))
    Scanner.drawn(scene, open_share=0.25).scan("host sweep", targets, times)


def block_scan(scene: Scene) -> None:
    """Several ports on each of many hosts."""
    dice = scene.dice
    hosts, ports = (
        chosen_hosts(scene, dice.size(6, 100, least=4)),
        dice.sample(WELL_KNOWN_PORTS, dice.count(5, 25)),
    )
    targets = [(host, port) for host in hosts for port in ports]
    if dice.chance(0.6):
        targets.sort(key=lambda target: target[1])
    times = dice.paced(len(targets), dice.pace(5, 5000))
    Scanner.drawn(scene, open_share=0.15).scan("block scan", targets, times)


def wide_scan(scene: Scene) -> None:
    """Many ports of many hosts in random order, so that neither is seen twice in a row."""
    dice = scene.dice
    hosts, ports = (
        chosen_hosts(scene, dice.count(50, 2000)),
        chosen_ports(scene, dice.count(30, 2000)),
    )
    targets = [
        (dice.choice(hosts), dice.choice(ports)) for _ in range(dice.size(1000, 6000, most=9000))
    ]
    times = dice.paced(len(targets), dice.pace(30, 30_000))
    Scanner.drawn(scene, open_share=0.03).scan("wide scan", targets, times)


def worm(scene: Scene) -> None:
    """An infected host tries random addresses all over the Internet."""
    dice = scene.dice
    ports = dice.choice([(23, 23, 23, 2323), (445,), (22,), (5555,), (3389,), (1433,), (80, 8080)])
    ports = (dice.port(),) if dice.unfamiliar else ports
    targets = [(scene.outside(), dice.choice(ports)) for _ in range(dice.size(100, 2000))]
    scanner = Scanner.drawn(scene, open_share=0.04)
    scanner.filtered_share = dice.uniform(0.8, 1)
    scanner.scan("worm", targets, dice.paced(len(targets), dice.pace(3, 500)))


def ping_sweep(scene: Scene) -> None:
    """Find live hosts by ping, sometimes with the extra probes that nmap sends."""
    dice, scanner = scene.dice, scene.attacker
    hosts, router = chosen_hosts(scene, dice.size(30, 1000)), scene.inside()
    alive, size = dice.spread(0.01, 0.5), dice.choice((0, 0, 8, 32, 56))
    retries, thorough, router_tells = dice.choice((0, 1, 2)), dice.chance(0.25), dice.chance(0.25)
    with scene.attack("ping sweep", "scan", scanner, None):
        for host, time in zip(hosts, dice.paced(len(hosts), dice.pace(1, 2000)), strict=True):
            if dice.chance(alive):
                ping(scene, scanner, host, time, size=size)
                continue
            for attempt in range(retries + 1):
                request = ping(scene, scanner, host, time + attempt, answered=False, size=size)
            if router_tells:
                quote_error(scene, router, Icmp.HOST_UNREACHABLE, request, time + 3)
            if thorough:
                Tcp(scene, scanner, host, 443, time).syn()
                Tcp(scene, scanner, host, 80, time).segment(CLIENT, ACK)
                message(scene, scanner, host, Icmp.TIMESTAMP, time, 12)


SCENARIOS: dict[str, Callable[[Scene], None]] = {
    "port_scan": port_scan,
    "small_port_scan": small_port_scan,
    "banner_scan": banner_scan,
    "slow_scan": slow_scan,
    "slow_sweep": slow_sweep,
    "fin_scan": functools.partial(flag_scan, "FIN scan", FIN),
    "null_scan": functools.partial(flag_scan, "NULL scan", 0),
    "xmas_scan": functools.partial(flag_scan, "Xmas scan", FIN | PSH | URG),
    "ack_scan": functools.partial(flag_scan, "ACK scan", ACK),
    "udp_scan": udp_scan,
    "udp_sweep": udp_sweep,
    "host_sweep": host_sweep,
    "block_scan": block_scan,
    "wide_scan": wide_scan,
    "worm": worm,
    "ping_sweep": ping_sweep,
}
