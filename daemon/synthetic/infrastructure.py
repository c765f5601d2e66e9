"""Benign traffic of servers, faults and sensors. Each looks like an attack in some way."""

from __future__ import annotations

import functools
from collections.abc import Callable

from wirewren.daemon.synthetic.conversations import CLIENT, SERVER, Icmp, Tcp, Udp, ping
from wirewren.daemon.synthetic.dialogues import (
    BANNERS,
    http,
    look_up,
    request_head,
    respond,
    tls,
    web_visit,
)
from wirewren.daemon.synthetic.everyday import browsing, load_page, quic_streaming
from wirewren.daemon.synthetic.frames import ACK, RST
from wirewren.daemon.synthetic.scene import Host, Scene

_BACKEND_PORTS = (80, 443, 389, 445, 1433, 1883, 3306, 5432, 5672, 6379, 8080, 8443, 9092, 9200)


def busy_web_server(scene: Scene, server: Host | None = None) -> None:
    dice, server = scene.dice, server or scene.inside()
    port, connections = dice.choice((80, 443, 443)), dice.count(300, 3000)
    clients = [scene.outside() for _ in range(dice.count(30, connections))]
    for time in dice.arrivals(connections, dice.spread(10, 1500)):
        client = dice.choice(clients)
        if dice.chance(0.015):  # the client went away, or won the race by another path
            Tcp(scene, client, server, port, time).syn().syn_ack().segment(CLIENT, RST)
        else:
            web_visit(scene, client, server, port, time)


def backend_calls(scene: Scene) -> None:
    """A proxy or application without a connection pool: one source, one port, at a high rate."""
    dice, client, port = scene.dice, scene.inside(), scene.dice.choice(_BACKEND_PORTS)
    servers = [scene.inside() for _ in range(dice.count(1, 4))]
    for time in dice.arrivals(dice.count(200, 2000), dice.spread(2, 60)):
        tcp = Tcp(scene, client, dice.choice(servers), port, time).open()
        if port in (80, 8080):
            http(tcp, largest=8000).close()
        else:
            for _ in range(dice.count(1, 3)):
                tcp.client(bulk=dice.count(20, 600)).server(bulk=dice.count(10, 5000))
            tcp.close()


def resolver(scene: Scene) -> None:
    """Answers its clients, and asks name servers everywhere, of which some never reply."""
    dice, server = scene.dice, scene.inside()
    clients = [scene.inside() for _ in range(dice.count(1, 200))]
    upstream = [scene.outside() for _ in range(dice.choice((2, 50, 400)))]
    misses, silent = dice.uniform(0.1, 0.7), dice.spread(0.005, 0.12)
    for time in dice.arrivals(dice.count(500, 6000), dice.spread(10, 2000)):
        query = look_up(Udp(scene, dice.choice(clients), server, 53, time))
        if dice.chance(0.005):  # the answer came after the client had closed its socket
            query.error(Icmp.PORT_UNREACHABLE, query.hosts[CLIENT])
        if dice.chance(misses):
            udp = Udp(scene, server, dice.choice(upstream), 53, time)
            look_up(
                udp, answered=not dice.chance(silent), largest=3000 if dice.chance(0.1) else 500
            )


def public_udp_server(scene: Scene) -> None:
    """A time or name server that very many clients each ask once."""
    dice, server, port = scene.dice, scene.inside(), scene.dice.choice((53, 123))
    for time in dice.arrivals(dice.count(500, 6000), dice.spread(20, 3000)):
        udp = Udp(scene, scene.outside(), server, port, time, 123 if dice.chance(0.1) else None)
        look_up(udp) if port == 53 else udp.client(b"\x23" + bytes(47)).server(b"\x24" + bytes(47))


def nat_gateway(scene: Scene, gateway: Host | None = None) -> None:
    """A whole office behind one address."""
    dice, gateway, name_server = scene.dice, gateway or scene.anywhere(), scene.outside()
    sites = [scene.outside() for _ in range(300)]
    for time in dice.arrivals(dice.count(30, 120), dice.spread(0.5, 30)):
        load_page(scene, gateway, name_server, dice.sample(sites, dice.count(1, 12)), time)
        if dice.chance(0.4):
            port = dice.choice((993, 5222, 5223, 5228, 8443, dice.randint(1025, 65535)))
            tcp = Tcp(scene, gateway, scene.outside(), port, time)
            tcp.ignored(2) if dice.chance(0.2) else tls(tcp.open()).end()


def health_checks(scene: Scene) -> None:
    """A balancer or monitor tries the same ports over and over. A few are down."""
    dice, monitor = scene.dice, scene.inside()
    ports = dice.sample([*_BACKEND_PORTS, 22, 25], dice.count(1, 6))
    targets = [(host, port) for host in scene.subnet()[: dice.count(1, 30)] for port in ports]
    style, period = dice.choice(("connect", "reset", "half-open", "request")), dice.spread(1, 30)
    in_step = dice.chance(0.5)
    for host, port in targets:
        down, start = dice.chance(0.06), dice.uniform(0, 0.05 if in_step else period)
        for time in dice.ticks(min(80, 900 // len(targets)), period, start):
            tcp = Tcp(scene, monitor, host, port, time)
            if down:
                tcp.refused()
            elif style == "half-open":
                tcp.syn().syn_ack().segment(CLIENT, RST)
            elif style != "request":
                tcp.open().reset() if style == "reset" else tcp.open().close()
            elif port in BANNERS:
                tcp.open().server(BANNERS[port]).close()
            else:
                respond(
                    tcp.open().client(request_head(dice, "/health") + b"\r\n"), 200, b"ok"
                ).close()


def monitoring(scene: Scene) -> None:
    """Pings and SNMP polls of known hosts, of which nearly all answer."""
    dice, monitor = scene.dice, scene.inside()
    hosts = dice.sample(scene.subnet(), dice.count(1, 150))
    period = dice.spread(0.2, 2) if len(hosts) < 4 else dice.spread(5, 60)
    size, polls, spacing = (
        dice.choice((32, 56, 56, 1472, 3000)),
        dice.chance(0.4),
        dice.spread(0.001, 0.1),
    )
    for index, host in enumerate(hosts):
        up = not dice.chance(0.07)
        for time in dice.ticks(min(200, 800 // len(hosts)), period, index * spacing):
            ping(scene, monitor, host, time, answered=up and not dice.chance(0.01), size=size)
            if polls:
                udp = Udp(scene, monitor, host, 161, time).client(bulk=45)
                udp.server(bulk=dice.count(50, 900)) if up else udp.wait(1).client(bulk=45)


def dead_server(scene: Scene) -> None:
    """Clients keep retrying a service that is down."""
    dice, server, router = scene.dice, scene.anywhere(), scene.inside()
    port, fault = dice.choice(_BACKEND_PORTS), dice.choice(("closed", "silent", "unreachable"))
    clients, retries = dice.count(1, 40), dice.randint(1, 5)
    period = dice.spread(0.3, 10) if clients < 4 else dice.spread(4, 30)
    for client in [scene.inside() for _ in range(clients)]:
        for time in dice.ticks(min(150, 600 // clients), period, dice.uniform(0, period)):
            tcp = Tcp(scene, client, server, port, time)
            if fault == "closed":
                tcp.refused()
            elif fault == "silent":
                tcp.ignored(retries)
            else:
                tcp.syn().error(Icmp.HOST_UNREACHABLE, router)


def outage(scene: Scene) -> None:
    """The uplink fails, so that everything which anyone tries goes unanswered."""
    dice, name_server, router = scene.dice, scene.outside(), scene.inside()
    clients = [scene.inside() for _ in range(dice.count(1, 30))]
    sites = [scene.outside() for _ in range(dice.count(10, 80))]
    times = dice.arrivals(dice.count(100, 600), len(clients) * dice.spread(0.2, 2))
    fails_at, router_tells = times[len(times) // 5], dice.chance(0.3)
    for time in times:
        client, site = dice.choice(clients), dice.choice(sites)
        if time < fails_at:
            load_page(scene, client, name_server, [site], time)
        elif dice.chance(0.55):
            look_up(
                look_up(Udp(scene, client, name_server, 53, time), answered=False).wait(2),
                answered=False,
            )
        else:
            tcp = Tcp(scene, client, site, dice.choice((443, 443, 443, 443, 80, 993, 5223)), time)
            tcp.ignored(dice.randint(2, 5))
            if router_tells:
                tcp.error(Icmp.HOST_UNREACHABLE, router)


def backups(scene: Scene) -> None:
    """A few connections that move a great deal, fast."""
    dice, store, port = (
        scene.dice,
        scene.anywhere(),
        scene.dice.choice((22, 443, 445, 873, 2049, 9103)),
    )
    for time in dice.arrivals(dice.count(1, 4), 0.5):
        tcp = Tcp(scene, scene.inside(), store, port, time).open().client(bulk=300).server(bulk=900)
        send = tcp.client if dice.chance(0.7) else tcp.server
        chunk, pause = dice.choice((30_000, 30_000, 1_500_000)), dice.spread(1e-4, 0.3)
        for _ in range(dice.count(20, 150)):
            send(bulk=chunk).wait(pause)
        tcp.end()


def telemetry(scene: Scene) -> None:
    """Syslog, NetFlow and statistics: UDP to a collector that never replies."""
    dice, collector = scene.dice, scene.inside()
    port, largest = dice.choice([(514, 300), (2055, 1464), (4739, 1400), (6343, 1300), (8125, 80)])
    senders, new_sockets = dice.count(1, 80), dice.chance(0.3)
    for sender in [scene.inside() for _ in range(senders)]:
        udp = Udp(scene, sender, collector, port, 0)
        rate = dice.spread(0.05, 2) if new_sockets else dice.spread(0.1, 300 / senders)
        for time in dice.arrivals(dice.count(5, 2500 // senders), rate, dice.uniform(0, 30)):
            udp = Udp(scene, sender, collector, port, time) if new_sockets else udp
            udp.time = time
            udp.client(bulk=dice.randint(largest // 4, largest))


def tunnel(scene: Scene) -> None:
    """A VPN: one UDP flow at a high rate, both ways, whose larger datagrams are fragmented."""
    dice = scene.dice
    udp = Udp(scene, scene.inside(), scene.outside(), dice.choice((1194, 4500, 51820)), 0)
    rate, largest, outward = (
        dice.spread(50, 8000),
        dice.choice((1420, 1420, 1560)),
        dice.uniform(0.2, 0.8),
    )
    for index, time in enumerate(dice.arrivals(dice.count(500, 5000), rate)):
        udp.time = time
        (udp.client if not index or dice.chance(outward) else udp.server)(
            bulk=dice.choice((96, largest))
        )


def mirror_port(scene: Scene, *, outbound: bool) -> None:
    """The sensor gets one direction of the link: all that the site sends, or all it gets."""
    scene.sees_clients, scene.sees_servers = outbound, not outbound
    scene.dice.choice((browsing, nat_gateway, quic_streaming))(scene)
    scene.sees_clients, scene.sees_servers = not outbound, outbound
    if scene.dice.chance(0.6):
        busy_web_server(scene)


def mid_stream(scene: Scene) -> None:
    """The capture starts while hundreds of connections are under way."""
    dice = scene.dice
    scene.offset = -100
    hub, hub_serves, period = scene.inside(), dice.chance(0.5), dice.spread(0.5, 45)
    for _ in range(dice.count(40, 400)):
        ends = (scene.anywhere(), hub) if hub_serves else (hub, scene.outside())
        port = 443 if dice.chance(0.8) else dice.choice(_BACKEND_PORTS)
        tcp = Tcp(scene, *ends, port, 0).open()
        tcp.time, idle = dice.uniform(-0.1, period) - scene.offset, dice.chance(0.4)
        for _ in range(dice.randint(0, 3)):
            if idle:  # keep-alives
                tcp.segment(CLIENT, ACK).segment(SERVER, ACK).wait(period)
            else:
                tcp.server(bulk=dice.count(30, 9000)).client(bulk=dice.count(30, 500)).wait(period)
        tcp.end()


SCENARIOS: dict[str, Callable[[Scene], None]] = {
    play.__name__: play
    for play in (
        busy_web_server, backend_calls, resolver, public_udp_server, nat_gateway, health_checks,
        monitoring, dead_server, outage, backups, telemetry, tunnel, mid_stream,
    )
} | {
    "mirror_outbound": functools.partial(mirror_port, outbound=True),
    "mirror_inbound": functools.partial(mirror_port, outbound=False),
}  # fmt: skip
