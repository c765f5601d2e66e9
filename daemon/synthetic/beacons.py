"""A compromised host checks in with its controller."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator

from wirewren.daemon.synthetic import dns, names
from wirewren.daemon.synthetic.clients import Client, Destination, Speech
from wirewren.daemon.synthetic.conversations import Udp
from wirewren.daemon.synthetic.desktops import cover
from wirewren.daemon.synthetic.dice import DAY, HOUR
from wirewren.daemon.synthetic.polling import ROUND_PERIODS, Poller, timetable
from wirewren.daemon.synthetic.scene import Host, Scene, by_name

_PORTS = {
    "tls": (443, 443, 443, 443, 8443, 993),
    "http": (80, 80, 80, 80, 8080, 8000, 443),
    "tcp": (443, 443, 80, 8080, 53),
    "udp": (443, 53, 123, 500),
}
_ANY_SPEECH: tuple[Speech, ...] = ("tls", "tls", "tls", "http", "http", "http", "tcp", "tcp", "udp")
_WEB: tuple[Speech, ...] = ("tls", "http")


def _controller(
    scene: Scene,
    name: str | None,
    speeches: tuple[Speech, ...] = _ANY_SPEECH,
    host: Host | None = None,
) -> Destination:
    dice, speech = scene.dice, scene.dice.choice(speeches)
    port = dice.port(_PORTS[speech], (0.2 if name else 0.4) if speech in _WEB else 0.75)
    service = Destination(scene, name, speech, port, [host or scene.controller()])
    if name and speech == "tls" and dice.chance(0.15):
        service.told_name = None
    return service


def _maybe_name(scene: Scene) -> str | None:
    return scene.dice.choice(
        (None, None, None, names.rare_name(scene.dice), names.dynamic_name(scene.dice))
    )


@contextlib.contextmanager
def _checking_in(
    client: Client, peer: Host | None, longest: float = HOUR, fewest: int = 10, most: int = 400
) -> Iterator[list[float]]:
    """Give the times of the check-ins, and mark what is played within as the attack."""
    scene, dice = client.scene, client.scene.dice
    period = dice.pace(2, longest)
    if dice.chance(0.4) and not dice.unfamiliar:
        period = min(ROUND_PERIODS, key=lambda round_period: abs(round_period - period))
    count = max(fewest, min(dice.count(fewest, most), int(4 * DAY / period)))
    jitter = dice.choice((0, dice.spread(0.002, 0.1), dice.uniform(0, 0.5), dice.uniform(0, 0.5)))
    times = timetable(dice, count, period, jitter, 0)
    with cover(client, times[-1]), scene.attack("beacon", "beacon", client.host, peer):
        yield times


def _beacon(scene: Scene, service: Destination) -> None:
    client = Client.drawn(scene, scene.insider())
    with _checking_in(client, service.hosts[0] if len(service.hosts) == 1 else None) as times:
        Poller.drawn(client, service).call(times)


def http_beacon(scene: Scene) -> None:
    _beacon(scene, _controller(scene, None, ("http",)))


def tls_beacon(scene: Scene) -> None:
    _beacon(scene, _controller(scene, None, ("tls",)))


def tcp_beacon(scene: Scene) -> None:
    _beacon(scene, _controller(scene, None, ("tcp",)))


def udp_beacon(scene: Scene) -> None:
    _beacon(scene, _controller(scene, None, ("udp",)))


def beacon_to_rare_name(scene: Scene) -> None:
    _beacon(scene, _controller(scene, names.rare_name(scene.dice)))


def beacon_to_dynamic_name(scene: Scene) -> None:
    _beacon(scene, _controller(scene, names.dynamic_name(scene.dice)))


def beacon_to_inside_controller(scene: Scene) -> None:
    _beacon(scene, _controller(scene, None, host=scene.victim))


def beacon_to_changing_addresses(scene: Scene) -> None:
    """One name, behind which the addresses keep changing."""
    dice = scene.dice
    service = _controller(scene, dice.choice((names.rare_name, names.dynamic_name))(dice))
    service.hosts = [scene.outside() for _ in range(dice.count(2, 40))]
    service.lifetime = dice.spread(5, HOUR)
    _beacon(scene, service)


def beacon_to_peer_list(scene: Scene) -> None:
    """A built-in list of addresses, tried in turn or all at each check-in. Some are gone."""
    dice, client = scene.dice, Client.drawn(scene, scene.insider())
    first, count, gone = _controller(scene, None), dice.count(2, 10), dice.uniform(0, 0.7)
    peers = [first] + [
        Destination(scene, None, first.speech, first.port if first.style % 2 else dice.port())
        for _ in range(count - 1)
    ]
    poller, in_turn, gap = Poller.drawn(client, first), dice.chance(0.5), dice.spread(0.01, 1)
    with _checking_in(client, None, fewest=10 * count if in_turn else 10) as times:
        for index, peer in enumerate(peers):
            own = (
                times[index::count] if in_turn else [t + index * gap for t in times[: 500 // count]]
            )
            if index and dice.chance(gone):
                for time in own:
                    client.fail(peer, time, peer.style % 3 or None)
            else:
                poller.service = peer
                poller.call(own)


def peer_to_peer_bot(scene: Scene) -> None:
    """At each wake-up it calls every bot on its list, each on a port of its own."""
    dice, client = scene.dice, Client.drawn(scene, scene.insider())
    speech: Speech = dice.choice(("udp", "udp", "tcp"))
    peers = [Destination(scene, None, speech, dice.port()) for _ in range(dice.count(10, 60))]
    poller, gap, gone = Poller.drawn(client, peers[0]), dice.spread(0.1, 5), dice.uniform(0, 0.6)
    times = timetable(dice, dice.count(12, 80), dice.pace(300, HOUR), dice.spread(0.002, 0.1), 0)
    with cover(client, times[-1]), scene.attack("beacon", "beacon", client.host, None):
        for place, peer in enumerate(peers):
            poller.service, own = peer, [time + place * gap for time in times]
            if not dice.chance(gone):
                poller.call(own)
                continue
            for time in own:
                client.fail(peer, time, 0)


def beacon_through_proxy(scene: Scene) -> None:
    client, service = Client.drawn(scene, scene.insider()), _controller(scene, None, _WEB)
    service.name = service.told_name = _maybe_name(scene) or _maybe_name(scene)
    with _checking_in(client, client.use_proxy()) as times:
        Poller.drawn(client, service).call(times)


def beacon_to_dead_controller(scene: Scene) -> None:
    dice, client = scene.dice, Client.drawn(scene, scene.insider())
    service, retries = _controller(scene, _maybe_name(scene)), dice.choice((None, None, 0, 2, 2, 5))
    with _checking_in(client, service.hosts[0]) as times:
        alive = dice.randrange(len(times) // 2) if dice.chance(0.25) else 0
        Poller.drawn(client, service).call(times[:alive])
        for time in times[alive:]:
            client.fail(service, time, retries)


def web_beacon_to_inside_controller(scene: Scene) -> None:
    client, service = (
        Client.drawn(scene, scene.insider()),
        _controller(scene, None, ("http",), scene.victim),
    )
    with _checking_in(client, scene.victim, longest=120, fewest=15) as times:
        Poller.drawn(client, service).call(times)


def tireless_beacon(scene: Scene) -> None:
    """Hours of quick check-ins. The controller comes and goes, and each failure is tried again."""
    dice, client = scene.dice, Client.drawn(scene, scene.insider())
    service, down = _controller(scene, _maybe_name(scene)), dice.choice((0, 0, 0.5, 0.9, 1, 1))
    poller, retries, again = (
        Poller.drawn(client, service),
        dice.choice((None, 0, 2)),
        dice.choice((0, 0, 2)),
    )
    with _checking_in(client, service.hosts[0], longest=60, fewest=200, most=1500) as times:
        for first in range(0, len(times), 20):
            if not dice.chance(down):
                poller.call(times[first : first + 20])
                continue
            for time in times[first : first + 20]:
                for attempt in range(again + 1):
                    client.fail(service, time + attempt * dice.spread(0.5, 4), retries)


def beacon_in_one_connection(scene: Scene) -> None:
    dice, client = scene.dice, Client.drawn(scene, scene.insider())
    service = _controller(scene, _maybe_name(scene), ("tcp", "tcp", "tls", "tls", "http"))
    sizes, news = (dice.size(4, 600), dice.size(4, 600)), dice.spread(0.005, 0.2)
    with _checking_in(client, service.hosts[0], longest=600, fewest=20) as times:
        Poller(client, service, *sizes, dice.choice((0, 0, 0.2)), news).hold(times)


def dns_beacon(scene: Scene) -> None:
    """Questions for a name or a few, sent straight to the controller and not to a resolver."""
    dice, client, peer = scene.dice, Client.drawn(scene, scene.insider()), scene.controller()
    domain = names.rare_domain(dice)
    asked = [f"{dice.text(names.HEX, dice.size(4, 16))}.{domain}" for _ in range(dice.count(1, 3))]
    kind, size = (
        dice.choice((dns.Type.A, dns.Type.A, dns.Type.TXT, dns.Type.AAAA)),
        dice.size(4, 90),
    )
    with _checking_in(client, peer) as times:
        for time in times:
            records = dns.record_data(kind, size if dice.chance(0.95) else dice.count(50, 400))
            dns.ask(
                Udp(scene, client.host, peer, 53, time), dice.choice(asked), kind, records=records
            )


SCENARIOS = by_name(
    http_beacon, tls_beacon, tcp_beacon, udp_beacon, beacon_to_rare_name, beacon_to_dynamic_name,
    beacon_to_inside_controller, beacon_to_changing_addresses, beacon_to_peer_list,
    beacon_through_proxy, beacon_to_dead_controller, beacon_in_one_connection, dns_beacon,
    web_beacon_to_inside_controller, tireless_beacon, peer_to_peer_bot,
)  # fmt: skip
