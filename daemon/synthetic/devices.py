"""Devices and daemons that call out on a timer and do little else."""

from __future__ import annotations

import struct

from wirewren.daemon.synthetic import names
from wirewren.daemon.synthetic.clients import Client, Destination, public_resolver
from wirewren.daemon.synthetic.conversations import Tcp, Udp, ping, raw_ip
from wirewren.daemon.synthetic.dice import DAY, HOUR
from wirewren.daemon.synthetic.frames import ESP, GRE
from wirewren.daemon.synthetic.polling import Poller, honest_times
from wirewren.daemon.synthetic.scene import Scene, by_name

_TIME_SERVERS = (
    "time.windows.com time.apple.com time.google.com ntp.ubuntu.com time.nist.gov".split()
)
_STUN_COOKIE = 0x2112A442


def keep_time(client: Client, span: float, most: int, servers: int = 1, dead: float = 0.05) -> None:
    scene, dice = client.scene, client.scene.dice
    own_port, period = dice.choice((123, None)), dice.choice((16, 64, 64, 256, 1024, 1024, 2048))
    is_named = dice.chance(0.7)  # else it was looked up long ago, or set by address
    for index in range(servers):
        name = f"{index % 4}.pool.ntp.org" if servers > 1 else dice.choice(_TIME_SERVERS)
        service = Destination(scene, name if is_named else None, "udp", 123, [scene.outside()])
        service.lifetime, answers = 0, not dice.chance(dead)
        times = honest_times(dice, 0, span, most, period)
        host, _ = client.find(service, times[0])
        for time in times:
            udp = Udp(scene, client.host, host, 123, time + 0.4, own_port).client(
                b"\x23" + bytes(47)
            )
            if answers and not dice.chance(0.02):
                udp.server(b"\x24" + bytes(47))


def ntp_pool(scene: Scene) -> None:
    dice, servers = scene.dice, scene.dice.count(3, 24)
    keep_time(
        Client.drawn(scene),
        dice.spread(HOUR, 3 * DAY),
        1200 // servers,
        servers,
        dice.uniform(0, 0.5),
    )


def _web(client: Client, domain: str, span: float, most: int) -> None:
    dice = client.scene.dice
    speech, port = dice.choice(
        (("tls", 443), ("tls", 443), ("tls", 8443), ("http", 80), ("http", 8080))
    )
    name = names.host_in(dice, domain)
    service = Destination(client.scene, name, "tls" if speech == "tls" else "http", port)
    if speech == "tls" and client.shows_lookups and dice.chance(0.3):
        service.told_name, service.lifetime = None, 300  # small TLS libraries send no name
    Poller.drawn(client, service).call(honest_times(dice, 0, span, most // 2))


def _mqtt(client: Client, domain: str, span: float, most: int) -> None:
    scene, dice = client.scene, client.scene.dice
    service = Destination(scene, f"mqtt.{domain}", "tls", dice.choice((8883, 443)))
    times = honest_times(dice, 0, span, most, dice.choice((15, 30, 60, 60, 120, 300)))
    if dice.chance(0.6):
        Poller(client, service, 2, 2, news=dice.spread(0.005, 0.1)).hold(times)
        return
    host, time = client.find(service, times[0])
    tcp = Tcp(scene, client.host, host, 1883, time).open()
    tcp.client(b"\x10\x12\0\4MQTT\4\2\0\x3c\0\6sensor").server(b"\x20\2\0\0")
    for time in times[1:]:
        tcp.time = time
        tcp.client(b"\x30\x20\0\1t", 29) if dice.chance(0.2) else tcp.client(b"\xc0\0").server(
            b"\xd0\0"
        )


def _heartbeat(client: Client, domain: str, span: float, most: int) -> None:
    dice = client.scene.dice
    service = Destination(
        client.scene, names.host_in(dice, domain), dice.choice(("udp", "udp", "tcp"))
    )
    received = dice.count(4, 200) if dice.chance(0.8) else 0
    poller = Poller(client, service, dice.count(4, 200), received)
    poller.hold(honest_times(dice, 0, span, most, dice.spread(5, 180)))


def _stun(client: Client, domain: str, span: float, most: int) -> None:
    scene, dice = client.scene, client.scene.dice
    name, port = (f"stun.{domain}", 3478) if dice.chance(0.6) else ("stun.l.google.com", 19302)
    service, own_port = Destination(scene, name, "udp", port), client.host.next_port()
    for time in honest_times(dice, 0, span, most, dice.spread(10, 600)):
        talk, nonce = client.connect(service, time, own_port).talk, dice.randbytes(12)
        talk.client(struct.pack("!HHI", 1, 0, _STUN_COOKIE) + nonce)
        talk.server(struct.pack("!HHI", 0x101, 12, _STUN_COOKIE) + nonce, 12)


def _check_uplink(client: Client, domain: str, span: float, most: int) -> None:
    scene, dice = client.scene, client.scene.dice
    target, size, asks = (
        public_resolver(scene),
        dice.choice((0, 8, 32, 56, 56, 64)),
        dice.chance(0.3),
    )
    for time in honest_times(dice, 0, span, most):
        if asks:
            client.ask(time, domain)
        else:
            ping(scene, client.host, target, time, answered=dice.chance(0.99), size=size)


def iot_device(scene: Scene) -> None:
    dice, client = scene.dice, Client.drawn(scene)
    domain, span = names.rare_domain(dice), dice.spread(6 * HOUR, 6 * DAY)
    for chore in dice.sample(
        (_web, _web, _mqtt, _heartbeat, _stun, _check_uplink), dice.randint(1, 4)
    ):
        chore(client, domain, span, dice.count(40, 500))
    if dice.chance(0.7):
        keep_time(client, span, 60, dice.choice((1, 1, 4)))


def iot_fleet(scene: Scene) -> None:
    """Several devices of one make."""
    dice, first, count = scene.dice, Client.drawn(scene), scene.dice.count(2, 12)
    service = Destination(scene, names.rare_name(dice), dice.choice(("tls", "tls", "http", "udp")))
    model, period, span = (
        Poller.drawn(first, service),
        dice.spread(10, HOUR),
        dice.spread(HOUR, 4 * DAY),
    )
    for _ in range(count):
        model.client = Client.drawn(scene, like=first)
        model.call(honest_times(dice, 0, min(span, period * 330 / count), 300 // count, period))


def vpn(scene: Scene) -> None:
    """Keep-alives, and now and then some work: over UDP, TLS, ESP or GRE."""
    dice, client = scene.dice, Client.drawn(scene)
    name = dice.choice((None, f"vpn.{names.rare_domain(dice)}", names.dynamic_name(dice)))
    carrier = dice.choice(("udp", "udp", "udp", "tls", ESP, GRE))
    port = 443 if carrier == "tls" else dice.port((1194, 4500, 4500, 51820), 0.15)
    service = Destination(
        scene, name, "tls" if carrier == "tls" else "udp", port, [scene.outside()]
    )
    channel = None if isinstance(carrier, int) else client.connect(service, 0)
    idle, outward, busy = (
        dice.choice((1, 32, 41, 84)),
        dice.uniform(0.1, 0.9),
        dice.spread(0.005, 0.2),
    )
    for time in dice.sleeps(dice.count(30, 500), dice.choice((10, 20, 25, 30)), 0.01, 1):
        sizes = [(idle, idle)]
        for _ in range(dice.count(3, 100) if dice.chance(busy) else 0):
            pair = dice.count(200, 1400), dice.count(80, 200)
            sizes.append(pair if dice.chance(outward) else pair[::-1])
        for index, (sent, received) in enumerate(sizes):
            if channel:
                channel.at(time).exchange(sent, received)
            else:
                ends = client.host, service.hosts[0]
                raw_ip(scene, *ends, int(carrier), time + index / 50, sent + 24)
                raw_ip(scene, *ends[::-1], int(carrier), time + index / 50 + 0.01, received + 24)


SCENARIOS = by_name(ntp_pool, iot_device, iot_fleet, vpn)
