"""Ordinary work in which much goes unanswered, and whose look-ups the sensor does not see."""

from __future__ import annotations

from wirewren.daemon.synthetic.conversations import Tcp, Udp
from wirewren.daemon.synthetic.dialogues import look_up
from wirewren.daemon.synthetic.dice import DAY, HOUR
from wirewren.daemon.synthetic.scene import Scene, by_name


def cut_off_resolver(scene: Scene) -> None:
    """A resolver's way to many of the name servers is broken, and it keeps asking them."""
    dice, server = scene.dice, scene.inside()
    upstream = [scene.outside() for _ in range(dice.count(20, 1000))]
    reached = set(
        dice.sample(range(len(upstream)), int(len(upstream) * dice.choice((0, 0.5, 0.95))))
    )
    is_readable = dice.chance(0.5)
    for time in dice.arrivals(dice.count(300, 4000), dice.spread(0.5, 300)):
        place = dice.randrange(len(upstream))
        udp = Udp(scene, server, upstream[place], 53, time)
        if is_readable:
            look_up(udp, answered=place in reached)
        elif udp.client(bulk=dice.randint(30, 90)) and place in reached:
            udp.server(bulk=dice.count(60, 1200))


def distant_resolver(scene: Scene) -> None:
    """Several hosts ask a public resolver, and the questions cannot be read."""
    dice, resolver, is_answered = scene.dice, scene.outside(), scene.dice.chance(0.7)
    scene.sees_clients = not is_answered or dice.chance(0.8)
    for _ in range(dice.count(1, 20)):
        host = scene.inside()
        for time in dice.arrivals(dice.count(10, 200), dice.spread(1 / 300, 3)):
            udp = Udp(scene, host, resolver, 53, time).client(bulk=dice.randint(28, 80))
            if is_answered:
                udp.server(bulk=dice.count(45, 500))


def blocked_time_client(scene: Scene) -> None:
    """A clock that gets few answers works its way through a pool of time servers."""
    dice, host, answers = scene.dice, scene.inside(), scene.dice.choice((0, 0.05, 0.2))
    span, period = dice.spread(HOUR, 2 * DAY), dice.spread(16, 600)
    for start in sorted(dice.uniform(0, span) for _ in range(dice.count(8, 200))):
        server, own_port = scene.outside(), dice.choice((123, None))
        for time in dice.ticks(dice.count(1, 12), period, start):
            udp = Udp(scene, host, server, 123, time, own_port).client(b"\x23" + bytes(47))
            if dice.chance(answers):
                udp.server(b"\x24" + bytes(47))


def answered_search(scene: Scene) -> None:
    """A host calls out to its subnet, and each device answers from a port of its own."""
    dice, (seeker, *others) = scene.dice, scene.subnet()
    devices, port = dice.sample(others, dice.count(10, 200)), dice.port((1900, 3702), 0.4)
    sizes, repeats, within = (
        [dice.count(60, 900) for _ in devices],
        dice.count(1, 6),
        dice.spread(0.05, 5),
    )
    for time in dice.ticks(dice.count(2, 8), dice.spread(10, 600)):
        own_port = seeker.next_port()
        Udp(scene, seeker, scene.broadcast(seeker), port, time, own_port).client(bulk=120)
        for device, size in zip(devices, sizes, strict=True):
            udp = Udp(scene, device, seeker, own_port, time + dice.uniform(0.001, within))
            for _ in range(repeats):
                udp.client(bulk=size)


def pool_checks(scene: Scene) -> None:
    """A balancer sees whether one port of each of its back ends accepts, round after round."""
    dice, balancer, port = scene.dice, scene.inside(), scene.dice.port((80, 443, 8080), 0.5)
    pool, period = scene.subnet()[: dice.count(8, 120)], dice.spread(1, 15)
    spread, is_half_open = dice.choice((0.01, 1)) * period, dice.chance(0.5)
    for place, host in enumerate(pool):
        is_down = dice.chance(0.05)
        for time in dice.ticks(max(1500 // len(pool), 6), period, spread * place / len(pool)):
            tcp = Tcp(scene, balancer, host, port, time)
            if is_down:
                tcp.refused() if is_half_open else tcp.ignored(1)
            else:
                tcp.syn().syn_ack().reset() if is_half_open else tcp.open().close()


def moved_services(scene: Scene) -> None:
    """A laptop on another network still tries the few servers and printers that it knows."""
    dice, host, homes = scene.dice, scene.inside(), [scene.subnet() for _ in range(3)]
    ports = (53, 80, 88, 161, 389, 443, 445, 515, 631, 5985, 8080, 9100)
    span = dice.spread(60, DAY)
    for _ in range(dice.count(5, 16)):
        server = scene.outside() if dice.chance(0.4) else dice.choice(dice.choice(homes))
        port, is_udp, start = dice.port(ports, 0.2), dice.chance(0.3), dice.uniform(0, span / 3)
        for time in dice.arrivals(dice.count(1, 10), 10 / span, start):
            if is_udp:
                Udp(scene, host, server, port, time).client(bulk=dice.count(30, 300))
            else:
                Tcp(scene, host, server, port, time).ignored(dice.count(1, 5))


SCENARIOS = by_name(
    cut_off_resolver, distant_resolver, blocked_time_client, answered_search, pool_checks,
    moved_services,
)  # fmt: skip
