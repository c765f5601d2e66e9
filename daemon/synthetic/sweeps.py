"""Scans on any port and at any pace, also shared among sources, and of other things than ports."""

from __future__ import annotations

import dataclasses

from wirewren.daemon.synthetic import dns, names
from wirewren.daemon.synthetic.arp import Segment
from wirewren.daemon.synthetic.clients import Client, Destination
from wirewren.daemon.synthetic.conversations import Icmp, Udp, ping, quote_error, raw_ip
from wirewren.daemon.synthetic.desktops import cover
from wirewren.daemon.synthetic.dice import DAY, Dice
from wirewren.daemon.synthetic.frames import SYN
from wirewren.daemon.synthetic.scans import (
    SWEPT_PORTS,
    UDP_PORTS,
    Scanner,
    Target,
    chosen_hosts,
    chosen_ports,
)
from wirewren.daemon.synthetic.scene import Scene, by_name

_SLOWEST, _SLOW = 1 / 900, 1 / 10
# Those that a sensor reads as something else: transports, tunnels and extension headers.
_NOT_OTHER = {0, 1, 4, 6, 17, 41, 43, 44, 47, 51, 58, 60, 135, 137, 139, 140}


def _count(dice: Dice, most: int = 5000) -> int:
    return dice.size(10, most, least=8, most=1.6 * most)


def _times(dice: Dice, count: int, slowest: float = _SLOW, fastest: float = 10_000) -> list[float]:
    return dice.paced(count, dice.pace(max(slowest, count / (5 * DAY)), fastest))


def _tool(scene: Scene, open_share: float = 0.2) -> tuple[Scanner, int]:
    """Draw a scanner, and a port for it to look for."""
    dice, by_udp = scene.dice, scene.dice.chance(0.2)
    scanner = Scanner.drawn(scene, None if by_udp else SYN, open_share=open_share)
    return scanner, dice.port(UDP_PORTS if by_udp else SWEPT_PORTS, 0.5)


def _run(name: str, scanner: Scanner, targets: list[Target], times: list[float]) -> None:
    """A scanner of the site may be someone's desktop as well."""
    scene = scanner.scene
    with cover(Client.drawn(scene, scanner.host), times[-1], 0.35 * scanner.host.is_inside):
        scene.sees_servers = not scene.dice.chance(0.08)
        scanner.scan(name, targets, times)


def _sweep(scene: Scene, count: int, slowest: float, fastest: float) -> None:
    scanner, port = _tool(scene)
    targets = [(host, port) for host in chosen_hosts(scene, count)]
    _run("host sweep", scanner, targets, _times(scene.dice, count, slowest, fastest))


def _vertical(scene: Scene, count: int, slowest: float, fastest: float) -> None:
    targets = [(scene.victim, port) for port in chosen_ports(scene, count)]
    _run("port scan", _tool(scene, 0.1)[0], targets, _times(scene.dice, count, slowest, fastest))


def any_port_sweep(scene: Scene) -> None:
    _sweep(scene, _count(scene.dice), _SLOW, 10_000)


def patient_sweep(scene: Scene) -> None:
    _sweep(scene, _count(scene.dice, 500), _SLOWEST, _SLOW)


def any_pace_port_scan(scene: Scene) -> None:
    _vertical(scene, _count(scene.dice), _SLOW, 10_000)


def patient_port_scan(scene: Scene) -> None:
    _vertical(scene, _count(scene.dice, 500), _SLOWEST, _SLOW)


def scattered_worm(scene: Scene) -> None:
    dice, scene.attacker = scene.dice, scene.insider()
    scanner, port = _tool(scene, 0.05)
    scanner.filtered_share = dice.uniform(0.7, 1)
    ports = [port] * 4 + [dice.port(SWEPT_PORTS, 0.5) for _ in range(dice.choice((0, 0, 1, 3)))]
    count = dice.size(40, 5000, least=25, most=8000)
    targets = [(scene.outside(), dice.choice(ports)) for _ in range(count)]
    _run("worm", scanner, targets, _times(dice, count, 1 / 60, 2000))


def device_worm(scene: Scene) -> None:
    """An infected gadget tries a few ports on random addresses, through its own TCP stack."""
    dice, scene.attacker = scene.dice, scene.insider()
    scanner = Scanner(scene, scene.attacker, connects=True, retries=dice.randint(0, 3))
    scanner.filtered_share, scanner.open_share = dice.uniform(0.9, 1), dice.uniform(0, 0.01)
    ports = [dice.port(SWEPT_PORTS, 0.4) for _ in range(dice.count(1, 6))]
    count = dice.size(60, 1000, least=40, most=3000)
    targets = [(scene.outside(), dice.choice(ports)) for _ in range(count)]
    _run("worm", scanner, targets, _times(dice, count, 1 / 20, 50))


def glancing_sweep(scene: Scene) -> None:
    """A sweep of the whole Internet meets only a few of a small site's addresses."""
    dice, scene.attacker = scene.dice, scene.outside()
    scanner, port = _tool(scene, 0.05)
    hosts = dice.sample(scene.subnet() + scene.subnet(), dice.size(8, 20, least=7, most=60))
    _run(
        "host sweep",
        scanner,
        [(host, port) for host in hosts],
        _times(dice, len(hosts), 1 / 900, 20),
    )


def sweep_of_public_site(scene: Scene) -> None:
    """An outsider tries a large site's public addresses at random, some of them several times."""
    dice, scene.attacker = scene.dice, scene.outside()
    way, port = dice.choice(("ping", "udp", "dns", "tcp")), dice.port((53, 80, 123, 443), 0.5)
    scanner = Scanner.drawn(scene, None if way == "udp" else SYN, open_share=0.05)
    hosts = [scene.outside() for _ in range(dice.size(30, 800, least=20, most=2000))]
    hosts += dice.choices(hosts, k=len(hosts) * dice.choice((0, 0, 1, 2)))
    dice.shuffle(hosts)
    own_port, asked = scene.attacker.next_port(), names.rare_name(dice)
    with scene.attack("host sweep", "scan", scene.attacker, None):
        for host, time in zip(hosts, _times(dice, len(hosts), 1 / 200, 200), strict=True):
            if way == "ping":
                ping(scene, scene.attacker, host, time, answered=dice.chance(scanner.open_share))
            elif way == "dns":
                udp = Udp(scene, scene.attacker, host, 53, time, own_port)
                dns.ask(udp, asked, dns.Type.TXT, dns.Result.SILENCE)
            else:
                scanner.probe(host, port, time)


def open_port_sweep(scene: Scene) -> None:
    """Nearly every host has the port open, so few probes fail."""
    dice, scanner = scene.dice, Scanner.drawn(scene, open_share=0)
    scanner.open_share, port = dice.uniform(0.8, 1), dice.port(SWEPT_PORTS, 0.5)
    targets = [
        (host, port) for host in chosen_hosts(scene, dice.size(20, 1500, least=12, most=2500))
    ]
    _run("host sweep", scanner, targets, _times(dice, len(targets), 1 / 60, 3000))


def open_port_scan(scene: Scene) -> None:
    """Looks more closely at the ports of one host that are thought to be open."""
    dice, scanner = scene.dice, Scanner.drawn(scene, open_share=0)
    scanner.open_share, scanner.filtered_share = dice.uniform(0.7, 1), 0
    ports = chosen_ports(scene, dice.size(8, 40, least=8, most=120))
    targets = [(scene.victim, port) for port in ports]
    _run("port scan", scanner, targets, _times(dice, len(targets), 1, 3000))


def shared_scan(scene: Scene) -> None:
    """The hosts of one /24 or /64 each take a few of the targets."""
    dice, scene.attacker = scene.dice, scene.outside()
    (tool, port), sources = _tool(scene), scene.several(dice.count(8, 254), inside=False)
    count, is_vertical = min(5000, len(sources) * dice.size(2, 20)), dice.chance(0.4)
    if is_vertical:
        targets = [(scene.victim, port) for port in chosen_ports(scene, count)]
    else:
        targets = [(host, port) for host in chosen_hosts(scene, count)]
    scanners = [dataclasses.replace(tool, host=source) for source in sources]
    with scene.attack("shared scan", "scan", None, scene.victim if is_vertical else None):
        for target, time in zip(targets, _times(dice, count, 1 / 120, 2000), strict=True):
            dice.choice(scanners).probe(*target, time)


def arp_sweep(scene: Scene) -> None:
    dice, segment = scene.dice, Segment(scene, scene.dice.count(3, 120))
    scanner, alive = segment.hosts[0], {host.address for host in (segment.router, *segment.hosts)}
    targets = sorted(
        (segment.router, *segment.hosts[1:], *segment.vacant), key=lambda host: host.address
    )
    targets = targets[: dice.count(30, 253)] if dice.chance(0.3) else targets
    targets += [host for _ in range(dice.choice((0, 0, 0, 1, 3))) for host in scene.subnet()]
    targets = dice.sample(targets, len(targets)) if dice.chance(0.3) else targets
    if dice.chance(0.5):
        scene.offset = dice.spread(60, 20_000)
        segment.chatter(-scene.offset, 0, segment.hosts[1:])
    tries = dice.randint(1, 3)
    with scene.attack("ARP sweep", "scan", scanner, None):
        for host, time in zip(targets, _times(dice, len(targets), 1 / 30, 2000), strict=True):
            if host.address in alive:
                segment.resolve(time, scanner, host)
            else:
                segment.call_in_vain(time, scanner, host, tries)


def ip_protocol_scan(scene: Scene) -> None:
    dice, ends = scene.dice, (scene.attacker, scene.victim)
    numbers = [number for number in range(253) if number not in _NOT_OTHER]
    numbers = dice.sample(numbers, len(numbers) if dice.chance(0.6) else dice.count(20, 200))
    refusals, size, tries = dice.choice((0, 0.05, 1)), dice.choice((0, 0, 8)), dice.randint(1, 2)
    with scene.attack("IP protocol scan", "scan", *ends):
        for number, time in zip(numbers, _times(dice, len(numbers), 1 / 60, 2000), strict=True):
            for second in range(tries):
                probe = raw_ip(scene, *ends, number, time + second, size)
                if dice.chance(refusals):
                    quote_error(
                        scene, scene.victim, Icmp.PROTOCOL_UNREACHABLE, probe, time + second
                    )
                    break


def _guess_paths(scene: Scene, per_connection: int) -> None:
    dice, client = scene.dice, Client.drawn(scene, scene.attacker)
    client.shows_lookups, name = False, dice.choice((None, names.rare_name(dice)))
    service = Destination(
        scene, name, "http", dice.port((80, 80, 8080, 8000), 0.25), [scene.victim]
    )
    count = (
        dice.size(60, 4000, least=30, most=6000)
        if per_connection > 1
        else dice.size(40, 1500, least=25, most=2500)
    )
    times, workers = (
        _times(dice, count, 1 / 30, 2000),
        dice.choice((1, 1, 10, 40)) if count > 400 else 1,
    )
    found, miss, page = (
        dice.spread(0.002, 0.1),
        dice.choice((404, 404, 404, 404, 403)),
        dice.count(20, 3000),
    )
    with scene.attack("web path scan", "scan", scene.attacker, scene.victim):
        for own in (times[worker::workers] for worker in range(workers)):
            for first in range(0, len(own), per_connection):
                channel = client.connect(service, own[first])
                for time in own[first : first + per_connection]:
                    status = dice.choice((200, 301, 403)) if dice.chance(found) else miss
                    size = page if status == miss else dice.count(100, 9000)
                    channel.at(time).exchange(0, size, status, names.url_path(dice))
                channel.end()


def web_path_scan(scene: Scene) -> None:
    _guess_paths(scene, 1)


def kept_alive_path_scan(scene: Scene) -> None:
    _guess_paths(scene, scene.dice.choice((100, 100, 1000, scene.dice.count(10, 5000))))


def one_sided_path_scan(scene: Scene) -> None:
    """The sensor sees only the requests."""
    scene.sees_servers = False
    scene.dice.choice((web_path_scan, kept_alive_path_scan))(scene)


SCENARIOS = by_name(
    any_port_sweep, patient_sweep, any_pace_port_scan, patient_port_scan, scattered_worm,
    open_port_sweep, open_port_scan, device_worm, glancing_sweep,
    sweep_of_public_site,
    shared_scan, arp_sweep, ip_protocol_scan, web_path_scan, kept_alive_path_scan,
    one_sided_path_scan,
)  # fmt: skip
