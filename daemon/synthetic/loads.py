"""Honest traffic that is heavy, one-way or unanswered."""

from __future__ import annotations

from collections.abc import Sequence

from wirewren.daemon.synthetic import dns, names
from wirewren.daemon.synthetic.clients import Client, Destination, Speech
from wirewren.daemon.synthetic.conversations import CLIENT, Tcp, Udp, ping
from wirewren.daemon.synthetic.dice import DAY, HOUR
from wirewren.daemon.synthetic.frames import RST
from wirewren.daemon.synthetic.scans import UDP_PORTS, WELL_KNOWN_PORTS
from wirewren.daemon.synthetic.scene import Host, Scene, by_name

_PORTS = {
    "http": (80, 80, 8080),
    "tls": (443, 443, 8443, 993),
    "tcp": (3306, 5432, 6379, 25565),
    "udp": (443, 3478, 27015),
}


def served(
    scene: Scene, server: Host, speeches: Sequence[Speech] = ("http", "tls", "tls", "tcp")
) -> Destination:
    dice, speech = scene.dice, scene.dice.choice(speeches)
    name = names.rare_name(dice) if dice.chance(0.7) else None
    return Destination(scene, name, speech, dice.port(_PORTS[speech], 0.3), [server])


def visitors(scene: Scene, count: int) -> list[Client]:
    place = scene.dice.choice((scene.outside, scene.outside, scene.inside))
    return [Client(scene, place(), scene.victim, shows_lookups=False) for _ in range(count)]


def visit(client: Client, service: Destination, time: float, *, answered: bool = True) -> None:
    dice = client.scene.dice
    if answered:
        status = dice.choice((200,) * 12 + (302, 304, 404))
        client.connect(service, time).exchange(
            dice.count(20, 900), dice.count(60, 6000), status
        ).end()
    else:
        client.fail(service, time, dice.randint(1, 4))


def busy_service(scene: Scene) -> None:
    """Many clients, of which a few time out. There may be a rush, which it bears."""
    dice, service = scene.dice, served(scene, scene.victim, ("http", "tls", "tcp", "udp"))
    count, rate, lost = dice.count(200, 1200), dice.spread(0.05, 1000), dice.spread(0.002, 0.08)
    times, clients = dice.arrivals(count, rate), visitors(scene, dice.count(10, count))
    if dice.chance(0.4):
        times += dice.arrivals(count // 2, min(2000, rate * dice.spread(3, 100)), times[-1])
    for time in times:
        visit(dice.choice(clients), service, time, answered=not dice.chance(lost))


def busy_name_server(scene: Scene) -> None:
    dice, clients = scene.dice, visitors(scene, scene.dice.count(5, 2000))
    lost, domain = dice.spread(0.005, 0.12), names.rare_domain(dice)
    asked = [names.host_in(dice, domain) for _ in range(dice.count(2, 40))]
    for time in dice.arrivals(dice.count(500, 6000), dice.spread(1, 5000)):
        udp = Udp(scene, dice.choice(clients).host, scene.victim, 53, time)
        result = dns.Result.SILENCE if dice.chance(lost) else dns.Result.OK
        dns.ask(udp, dice.choice(asked), dns.Type.A, result, dns.record_data(dns.Type.A, 4))


def overloaded_server(scene: Scene) -> None:
    """It stops answering by itself, wholly or in part, and its few clients try harder."""
    dice, service = scene.dice, served(scene, scene.victim)
    clients, lost = visitors(scene, dice.count(1, 25)), dice.choice((1, 1, dice.uniform(0.3, 0.9)))
    period, haste, calls = (
        dice.spread(1, 300),
        dice.spread(1, 10),
        max(6, dice.count(60, 300) // len(clients)),
    )
    fault = dice.choice(("silent", "silent", "closed", "busy"))
    for client in clients:
        before = dice.sleeps(calls, period, 0.5, dice.uniform(0, period))
        for time in before:
            visit(client, service, time)
        for time in dice.sleeps(calls * 2, period / haste, 0.3, calls * period):
            is_lost = dice.chance(lost)
            if fault == "silent" or not is_lost:
                visit(client, service, time, answered=not is_lost)
            elif fault == "closed":
                client.fail(service, time, None)
            else:
                client.connect(service, time).exchange(200, 150, 503).end()


def load_test(scene: Scene) -> None:
    """As fast as a flood, and answered: over a few lasting connections, or a new one each time."""
    dice, service = scene.dice, served(scene, scene.victim, ("http", "http", "tls"))
    testers = [
        Client(scene, scene.inside(), scene.victim, shows_lookups=False)
        for _ in range(dice.count(1, 3))
    ]
    page, rate, errors = dice.count(10, 3000), dice.spread(30, 20_000), dice.choice((0, 0, 0.01))
    if dice.chance(0.5):
        for time in dice.paced(dice.count(400, 2200), rate):
            channel = dice.choice(testers).connect(service, time)
            channel.exchange(0, page, 503 if dice.chance(errors) else 200).end()
        return
    channels = [dice.choice(testers).connect(service, 0) for _ in range(dice.count(2, 200))]
    for time in dice.paced(dice.count(800, 6000), rate):
        dice.choice(channels).at(time).exchange(0, page, 503 if dice.chance(errors) else 200)
    for channel in channels:
        channel.at(time).end()


def one_way_video(scene: Scene) -> None:
    """Cameras or an encoder send RTP to a recorder or to a group."""
    dice, cameras = scene.dice, scene.dice.count(1, 6)
    receiver = (
        scene.host("ff05::1:9" if scene.ipv6 else "239.1.1.9")
        if dice.chance(0.25)
        else scene.anywhere()
    )
    port, rate = dice.port((5004, 1234), 0.7), dice.spread(50, 3000)
    size, is_set_up = dice.choice((1316, 1328, dice.count(200, 1450))), dice.chance(0.5)
    for index in range(cameras):
        camera = scene.inside()
        if is_set_up and receiver.address[0] not in (239, 255):
            Tcp(scene, receiver, camera, 554, 0).open().client(bulk=300).server(bulk=700)
        Udp(scene, camera, receiver, port + 2 * index, 1).stream(
            dice.count(2000, 15_000) // cameras, rate, size
        )


def _export(scene: Scene, usual: Sequence[int], smallest: int, largest: int) -> None:
    dice, collector, senders = scene.dice, scene.inside(), scene.dice.count(1, 100)
    port, rate = dice.port(usual, 0.2), dice.spread(0.05, 3000) / senders
    for _ in range(senders):
        udp, count = (
            Udp(scene, scene.inside(), collector, port, 0),
            5 + dice.count(500, 8000) // senders,
        )
        start = dice.uniform(0, 1 / rate)
        for time in dice.paced(count, rate):
            udp.time = start + time
            udp.client(bulk=dice.randint(smallest, largest))


def syslog_stream(scene: Scene) -> None:
    _export(scene, (514,), 60, scene.dice.count(120, 1200))


def flow_export(scene: Scene) -> None:
    _export(scene, (2055, 4739, 6343, 9995), scene.dice.choice((100, 1300)), 1464)


def udp_throughput_test(scene: Scene) -> None:
    """A control connection agrees on the test, and the receiver reports at the end."""
    dice, ends = scene.dice, (scene.inside(), scene.anywhere())
    port, count = dice.port((5201, 5001), 0.2), dice.count(2000, 20_000)
    control = (
        Tcp(scene, *ends, port, 0).open().client(bulk=150).server(bulk=4)
        if dice.chance(0.7)
        else None
    )
    udp = Udp(scene, *ends, port, 1)
    if control:
        udp.client(bulk=4).server(bulk=4)
    udp.stream(
        count,
        count / dice.spread(1, 60),
        dice.choice((1448, 1470, dice.count(64, 1400))) - 20 * scene.ipv6,
    )
    if control:
        control.wait(udp.time).client(bulk=300).server(bulk=300).close()
    else:
        udp.server(bulk=128)


def background_noise(scene: Scene) -> None:
    """Strangers each send a public server a probe or two, all day long."""
    dice, servers = scene.dice, [scene.victim, *scene.several(scene.dice.choice((0, 0, 2)))]
    service, count = served(scene, scene.victim), dice.count(100, 3000)
    span, is_filtered = dice.spread(max(HOUR / 2, count * 2), 2 * DAY), dice.chance(0.6)
    for client in visitors(scene, dice.count(1, 150)):
        visit(client, service, dice.uniform(0, span))
    for time in dice.arrivals(count, count / span):
        ends, draw = (scene.outside(), dice.choice(servers)), dice.random()
        if draw < 0.05:
            ping(scene, *ends, time, answered=not is_filtered, size=dice.choice((0, 8, 56)))
        elif draw < 0.2:
            Udp(scene, *ends, dice.port(UDP_PORTS, 0.2), time).client(bulk=dice.count(1, 400))
        elif draw < 0.27:
            Tcp(scene, *ends, service.port, time).syn().syn_ack().segment(CLIENT, RST)
        else:
            tcp = Tcp(scene, *ends, dice.port(WELL_KNOWN_PORTS, 0.4), time)
            tcp.ignored(dice.choice((0, 0, 0, 2))) if is_filtered else tcp.refused()


SCENARIOS = by_name(
    busy_service, busy_name_server, overloaded_server, load_test, one_way_video, syslog_stream,
    flow_export, udp_throughput_test, background_noise,
)  # fmt: skip
