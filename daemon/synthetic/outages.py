"""Floods on any port or protocol, over a whole network, and those that take a service down."""

from __future__ import annotations

from collections.abc import Callable

from wirewren.daemon.synthetic.clients import Client, Destination
from wirewren.daemon.synthetic.conversations import CLIENT, Tcp, Udp, raw_ip
from wirewren.daemon.synthetic.floods import Flood
from wirewren.daemon.synthetic.frames import ACK, ESP, GRE, PSH, SYN
from wirewren.daemon.synthetic.loads import served, visit, visitors
from wirewren.daemon.synthetic.scene import Host, Scene, by_name

Shot = Callable[[Host, Host, float], object]  # sends one packet from a source to a target


def _shot(scene: Scene, port: int, way: str) -> Shot:
    dice, size = scene.dice, scene.dice.size(20, 1400, most=1440)
    if way == "udp":
        return lambda source, target, time: Udp(scene, source, target, port, time).client(bulk=size)
    if way == "reflected":
        service = dice.choice((53, 123, 389, 1900, 11211))
        return lambda source, target, time: Udp(
            scene, source, target, dice.port(), time, service
        ).client(bulk=max(size, 300))
    flags, size = (SYN, 0) if way == "syn" else dice.choice(((ACK, 0), (PSH | ACK, size)))
    return lambda source, target, time: Tcp(scene, source, target, port, time).segment(
        CLIENT, flags, bulk=size
    )


def _flood(scene: Scene, *, many: bool, fewest: int = 500) -> Flood:
    return Flood.drawn(scene, scene.dice.size(fewest, 12_000, least=300, most=20_000), many=many)


def any_port_flood(scene: Scene) -> None:
    dice, flood = scene.dice, _flood(scene, many=scene.dice.chance(0.6))
    shot = _shot(scene, dice.port(), dice.choice(("syn", "syn", "udp", "udp", "ack")))
    with flood.attack("flood"):
        for source, time in flood:
            shot(source, scene.victim, time)


def ip_protocol_flood(scene: Scene) -> None:
    dice, flood = scene.dice, _flood(scene, many=scene.dice.chance(0.7), fewest=1000)
    protocol, size = (
        dice.choice((ESP, ESP, GRE, GRE, dice.randint(61, 130))),
        dice.size(20, 1400, most=1440),
    )
    with flood.attack("IP protocol flood"):
        for source, time in flood:
            raw_ip(scene, source, scene.victim, protocol, time, size)


def carpet_flood(scene: Scene) -> None:
    """Spread over a /24 to a /21, so that no one address gets much."""
    dice, flood = scene.dice, _flood(scene, many=True, fewest=2000)
    targets = scene.block(dice.choice((1, 1, 2, 4, 8)))
    shot = _shot(
        scene,
        dice.port((80, 443, 53), 0.5),
        dice.choice(("syn", "udp", "reflected", "reflected", "ack")),
    )
    with scene.attack("carpet flood", "flood", None, None):
        for source, time in flood:
            shot(source, dice.choice(targets), time)


def _suffer(service: Destination, scene: Scene, duration: float) -> None:
    """Play a service's real clients before, during and after a flood that starts at time 0."""
    dice = scene.dice
    with dice.familiar():
        clients, lost = visitors(scene, dice.count(5, 150)), dice.uniform(0.6, 1)
        during, before = dice.count(15, 150), dice.count(40, 300)
        rate = during / duration
        scene.offset += before / rate
        for time in dice.arrivals(before + during + dice.randint(0, 40), rate, -before / rate):
            is_lost = 0.05 * duration < time < duration and dice.chance(lost)
            visit(dice.choice(clients), service, time, answered=not is_lost)


def harmful_flood(scene: Scene) -> None:
    dice, service = scene.dice, served(scene, scene.victim)
    way, count = (
        dice.choice(("syn", "syn", "syn", "udp", "reflected", "ack")),
        dice.size(1500, 12_000, most=18_000),
    )
    sources = Flood.drawn(scene, count, many=way == "reflected" or dice.chance(0.7))
    times = dice.paced(count, dice.pace(40, max(60, count / 5)))
    _suffer(service, scene, times[-1])
    shot = _shot(scene, service.port, way)
    with scene.attack("flood", "flood", sources.attacker, scene.victim, harmful=True):
        for index, time in enumerate(times):
            if way == "syn" and index < count / 20:  # until the backlog is full
                Tcp(scene, sources.source(), scene.victim, service.port, time).syn().syn_ack()
            else:
                shot(sources.source(), scene.victim, time)


def harmful_http_flood(scene: Scene) -> None:
    dice, service = scene.dice, served(scene, scene.victim, ("http", "http", "tls"))
    hosts = (
        [scene.outside() for _ in range(dice.count(3, 500))]
        if dice.chance(0.7)
        else [scene.attacker]
    )
    bots = [Client(scene, host, scene.victim, shows_lookups=False) for host in hosts]
    count, page = dice.size(600, 1800, least=400, most=2200), dice.size(200, 3000, most=5000)
    times, errors = dice.paced(count, dice.pace(15, count / 4)), dice.choice((0, 0.3, 0.7))
    _suffer(service, scene, times[-1])
    with scene.attack(
        "HTTP flood", "flood", hosts[0] if len(hosts) == 1 else None, scene.victim, harmful=True
    ):
        for index, time in enumerate(times):
            bot = dice.choice(bots)
            if index < count / 15 or dice.chance(0.1):
                bot.connect(service, time).exchange(0, page).end()
            elif dice.chance(errors):
                bot.connect(service, time).exchange(0, 150, 503).end()
            elif dice.chance(0.5):  # the kernel accepts, and the server never reads
                bot.connect(service, time).exchange(0, 0).at(time + 10).end()
            else:
                bot.fail(service, time, 1)


SCENARIOS = by_name(
    any_port_flood, ip_protocol_flood, carpet_flood, harmful_flood, harmful_http_flood
)
